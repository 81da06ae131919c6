"""The decision curve and the risk range."""

import numpy as np
import pytest

import calcheck
from tests.support import list_codes, load_columns, simulate

DATA = load_columns("flchain")
OUTCOME, RISK = DATA["outcome"], DATA["prediction"]


def test_findings_state_the_gain_over_the_best_default():
    outcome, risk = simulate(3000)
    assert "net_harm" in list_codes(calcheck.assess(outcome, risk / 5, threshold=0.05).findings)
    assert "no_gain" in list_codes(calcheck.assess(outcome, risk, threshold=0.0001).findings)
    assert "net_benefit_gain" in list_codes(calcheck.assess(outcome, risk, threshold=0.2).findings)


def test_the_risk_range_uses_the_curve_of_all_rows():
    full_range = calcheck.assess(OUTCOME, RISK, risk_range=(0, 1))
    assert full_range.risk_range.ici.estimate == pytest.approx(full_range.metrics.ici.estimate)
    low, high = (
        calcheck.assess(OUTCOME, RISK, risk_range=limits).risk_range
        for limits in [(0, 0.3), (0.3, 1)]
    )
    assert (high.n, high.events) == ((RISK >= 0.3).sum(), OUTCOME[RISK >= 0.3].sum())
    assert high.oe_ratio.estimate == pytest.approx(
        OUTCOME[RISK >= 0.3].sum() / RISK[RISK >= 0.3].sum()
    )
    mean = np.average([low.ici.estimate, high.ici.estimate], weights=[low.n, high.n])
    assert mean == pytest.approx(full_range.metrics.ici.estimate)
    empty = calcheck.assess(OUTCOME, RISK, risk_range=(0.9, 1))
    assert (empty.risk_range.n, empty.risk_range.ici.estimate) == (0, None)
    assert "empty_risk_range" in list_codes(empty.notes)
