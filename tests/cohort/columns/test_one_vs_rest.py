"""One class of several."""

import numpy as np
import pytest

import calcheck
from calcheck import CalcheckError
from tests.support import simulate, tabulate_metrics

OUTCOME, RISK = simulate(200)
OTHER = np.arange(200) % 40


@pytest.mark.parametrize(
    ("classes", "event"),
    [
        (np.where(OUTCOME, "Sepsis", np.where(OTHER % 2, "flu", "none")), "sepsis"),
        (np.where(OUTCOME, 0, 1 + OTHER), 0),
    ],
)
def test_equals_the_recoded_outcome(classes, event):
    with pytest.raises(CalcheckError, match="one_vs_rest=True"):
        calcheck.assess(classes, RISK, event=event)
    result = calcheck.assess(classes, RISK, event=event, one_vs_rest=True)
    assert tabulate_metrics(result.metrics) == pytest.approx(
        tabulate_metrics(calcheck.assess(OUTCOME, RISK).metrics)
    )


@pytest.mark.parametrize(
    ("classes", "event", "pattern"),
    [
        ([0, 1, 2, 3], None, "event="),
        ([0, 1, 2, 3], 4, "no events"),
        ([0, 1, 2, -99], 1, "missing=-99"),
        ([0, 1, 2, 2.5], 1, "not classes"),
    ],
)
def test_refusals(classes, event, pattern):
    with pytest.raises(CalcheckError, match=pattern):
        calcheck.assess(classes, RISK[:4], event=event, one_vs_rest=True)
