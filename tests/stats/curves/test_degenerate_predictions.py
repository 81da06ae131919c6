"""Curves of points scores, heavy ties and ranges without events."""

import numpy as np
import pytest

import calcheck
from tests.support import list_codes, load_columns, simulate


def test_a_points_score_uses_the_observed_rates():
    data = load_columns("score")
    result = calcheck.assess(data["outcome"], data["prediction"])
    risks, risk_index = np.unique(data["prediction"], return_inverse=True)
    rates = np.bincount(risk_index, data["outcome"]) / np.bincount(risk_index)
    assert (result.curve.method, result.curve.predicted) == ("observed_rates", list(risks))
    assert result.curve.observed == pytest.approx(rates)
    assert result.metrics.ici.estimate == pytest.approx(np.abs(rates - risks)[risk_index].mean())


@pytest.mark.parametrize("curve", ["adaptive", "loess", "spline"])
@pytest.mark.parametrize("common", [0.0, 0.2])
def test_one_dominant_prediction_gives_an_accurate_curve(curve, common):
    outcome, risk = simulate(20_000, mean=-0.5)
    risk[:17_000] = common
    outcome[:17_000] = np.random.default_rng(1).random(17_000) < common
    result = calcheck.assess(outcome, risk, curve=curve)
    assert result.curve.method == "adaptive"
    assert ("curve_method" in list_codes(result.notes)) == (curve != "adaptive")
    assert result.metrics.ici.estimate < 0.01
    assert result.metrics.emax.estimate < 0.1


@pytest.mark.parametrize("seed", [14, 94, 110])
def test_spline_band_has_positive_width_in_a_range_without_events(seed):
    result = calcheck.assess(*simulate(2000, mean=-4.7, seed=seed), curve="spline")
    assert result.curve.method == "spline"
    assert min(result.curve.observed) < 1e-6
    # Even no events in all 2,000 rows would allow a risk of 3 in 2,000.
    assert min(result.curve.upper) > 3 / 2000
