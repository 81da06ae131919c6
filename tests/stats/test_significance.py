"""The significance tests equal R's."""

import pytest

import calcheck
from tests.support import SMOOTH_DATASETS, get_dataset_path, load_expected


@pytest.mark.parametrize("name", SMOOTH_DATASETS)
def test_significance_tests_match_r(name):
    expected = load_expected(f"{name}.expected")
    tests = calcheck.assess(data=get_dataset_path(name), significance_tests=True).significance_tests
    assert tests["hosmer_lemeshow"].p == pytest.approx(
        expected["hosmer_lemeshow"]["p_df10"], rel=1e-6
    )
    assert tests["likelihood_ratio"].p == pytest.approx(
        expected["weak_calibration_lr_test"]["p"], rel=1e-6
    )
    assert tests["spiegelhalter"].statistic == pytest.approx(expected["spiegelhalter"]["z"])
    apparent = calcheck.assess(
        data=get_dataset_path(name), significance_tests=True, validation="apparent"
    )
    assert apparent.significance_tests["hosmer_lemeshow"].p == pytest.approx(
        expected["hosmer_lemeshow"]["p_df8"], rel=1e-6
    )
