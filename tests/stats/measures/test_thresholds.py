"""The treatment decision for a risk equal to the threshold."""

import numpy as np
import pytest

import calcheck

OUTCOME = [0, 1, 0, 1, 1, 0] * 2


@pytest.mark.parametrize("risk", [["7.3%", "70%"] * 6, np.array([0.073, 0.7] * 6, np.float32)])
def test_a_risk_on_the_threshold_is_treated(risk):
    low, high = calcheck.assess(OUTCOME, risk, threshold=[0.073, 0.7]).net_benefit
    assert low.model.estimate == pytest.approx(low.treat_all.estimate)
    assert high.true_positives_per_100.estimate == pytest.approx(100 / 3)
