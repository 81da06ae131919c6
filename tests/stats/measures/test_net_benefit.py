"""Net benefit, and the consequences of treating at a threshold."""

import numpy as np
import pytest

import calcheck
from tests.support import load_columns

DATA = load_columns("flchain")
OUTCOME, RISK = DATA["outcome"], DATA["prediction"]


def test_consequences_at_a_threshold_follow_their_definitions():
    result = calcheck.assess(OUTCOME, RISK, threshold=[0.3, 0.02])
    curve_at_rows = np.interp(RISK, result.curve.predicted, result.curve.observed)
    assert [benefit.best_default for benefit in result.net_benefit] == ["treat_none", "treat_all"]
    for benefit in result.net_benefit:
        threshold = benefit.threshold
        odds, model, treat_all = (
            threshold / (1 - threshold),
            benefit.model.estimate,
            benefit.treat_all.estimate,
        )
        assert benefit.gain.estimate == pytest.approx(model - max(treat_all, 0))
        assert benefit.standardised.estimate == pytest.approx(model / OUTCOME.mean())
        assert benefit.avoided_per_100.estimate == pytest.approx(100 * (model - treat_all) / odds)
        # The stored curve is a polyline, which may move the crossing by a few patients.
        assert benefit.undertreated == pytest.approx(
            ((threshold > RISK) & (curve_at_rows >= threshold)).sum(), abs=15
        )
        assert benefit.overtreated == pytest.approx(
            ((threshold <= RISK) & (curve_at_rows < threshold)).sum(), abs=15
        )
        curve_index = result.decision_curve.threshold.index(threshold)
        assert result.decision_curve.lower[curve_index] == pytest.approx(benefit.model.lower)


def test_net_benefit_limits_agree_with_a_bootstrap():
    rng, odds, is_treated = np.random.default_rng(0), 0.1 / 0.9, RISK >= 0.1
    cells = np.bincount(2 * is_treated + OUTCOME) / len(OUTCOME)
    tn, fn, fp, tp = rng.multinomial(len(OUTCOME), cells, 20_000).T / len(OUTCOME)
    (benefit,) = calcheck.assess(OUTCOME, RISK, threshold=0.1).net_benefit
    draws = {
        "model": tp - odds * fp,
        "standardised": (tp - odds * fp) / (tp + fn),
        "avoided_per_100": 100 * (tn - fn / odds),
    }
    for name, replicates in draws.items():
        actual = getattr(benefit, name)
        # Score limits differ from the percentile ones by a small fraction of a standard error.
        assert [actual.lower, actual.upper] == pytest.approx(
            np.quantile(replicates, [0.025, 0.975]), abs=0.2 * replicates.std()
        )
