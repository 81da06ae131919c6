"""The paired difference between AUCs."""

import pytest

import calcheck
from tests.support import FLCHAIN, load_expected

EXTENDED = load_expected("extended")


def test_auc_difference_matches_r_proc():
    (comparison,) = calcheck.assess(
        data=FLCHAIN, prediction=["prediction", "prediction_b"]
    ).comparisons
    assert list(vars(comparison.auc).values()) == pytest.approx(
        EXTENDED["auc_difference"], abs=1e-8
    )
