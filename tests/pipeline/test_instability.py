"""The instability of individual risks over bootstrap refits."""

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy.special import expit
from scipy.stats import binom

import calcheck
from calcheck.stats.instability import InstabilityAccumulator

CATEGORY = np.repeat([0, 1], 100)
OUTCOME = np.r_[np.arange(100) < 20, np.arange(100) < 60]


def fit_category_rates(features, outcome):
    rates = np.bincount(features[:, 0], outcome) / np.bincount(features[:, 0])
    return lambda new: rates[new[:, 0]]


def validate_rates(fit=fit_category_rates, **settings):
    return calcheck.validate_internally(fit, CATEGORY[:, None], OUTCOME, draws=100, **settings)


@pytest.mark.slow
def test_the_instability_of_a_rate_follows_the_binomial_distribution():
    actual = validate_rates(instability=True, resamples=2000, threshold=0.245).instability
    rates, counts = np.array([0.2, 0.6]), np.arange(101)[:, None]
    errors = (binom.pmf(counts, 100, rates) * np.abs(counts / 100 - rates)).sum(axis=0)
    assert actual.risk == [0.2, 0.6]
    assert actual.mape_by_risk == pytest.approx(errors, rel=0.06)
    assert actual.mape == pytest.approx(errors.mean(), rel=0.05)
    assert actual.lower == pytest.approx(binom.ppf(0.025, 100, rates) / 100, abs=0.012)
    assert actual.upper == pytest.approx(binom.ppf(0.975, 100, rates) / 100, abs=0.012)
    (classification,) = actual.classification
    assert classification.by_risk == pytest.approx([binom.sf(24, 100, 0.2), 0], abs=0.025)
    assert classification.mean == pytest.approx(classification.by_risk[0] / 2)


@pytest.mark.parametrize(
    ("settings", "fit_count", "has_instability"),
    [
        ({}, 11, False),
        ({"instability": True, "resamples": 20}, 31, True),
        ({"design": "bootstrap", "resamples": 20}, 21, True),
    ],
)
def test_only_requested_refits_are_made(settings, fit_count, has_instability):
    calls = []
    result = validate_rates(lambda *data: calls.append(1) or fit_category_rates(*data), **settings)
    assert len(calls) == fit_count
    assert (result.instability is not None) == has_instability


def test_instability_does_not_change_the_cross_validation():
    assert validate_rates(instability=True, resamples=20).metrics == validate_rates().metrics


@pytest.mark.parametrize("rows_per_patient", [1, 8])
def test_each_grid_point_averages_at_least_the_minimum_patient_count(rows_per_patient):
    patient = np.arange(95).repeat(rows_per_patient)
    risk = expit(np.sort(np.random.default_rng(0).normal(-2, 2, len(patient))))
    for index in range(95):
        accumulator = InstabilityAccumulator(risk, patient, [], min_group_size=10, has_grid=True)
        accumulator.add_refit(risk + (patient == index))
        summary = accumulator.summarise(0.95)
        # One patient's share of a group's rows, where its other patients have at least one each.
        assert max(summary.mape_by_risk) <= rows_per_patient / (rows_per_patient + 9) + 1e-9
    assert 5 <= len(summary.risk) <= 10
    assert not np.isin(summary.risk, risk).any()


def test_fewer_than_five_patients_have_no_instability():
    assert validate_rates(id=np.arange(200) % 4, instability=True, resamples=20).instability is None


def test_fewer_than_twenty_patients_have_no_grid():
    result = validate_rates(id=np.arange(200) % 19, instability=True, resamples=20, threshold=0.2)
    assert result.instability.risk == result.instability.classification[0].by_risk == []
    with pytest.raises(calcheck.CalcheckError, match="at least 20 patients"):
        result.plot()


@pytest.mark.slow
def test_the_plots_draw_the_grid():
    result = validate_rates(instability=True, resamples=20, threshold=0.25)
    axes = result.plot()
    assert pyplot.gcf() is axes.figure
    pyplot.close(axes.figure)
    assert list(axes.lines[1].get_ydata()) == result.instability.upper
    axes = result.plot("classification_instability", Figure().add_subplot())
    assert list(axes.lines[0].get_ydata()) == result.instability.classification[0].by_risk


@pytest.mark.parametrize(
    ("settings", "kind", "pattern"),
    [
        ({}, "instability", "instability=True"),
        ({"instability": True, "resamples": 20}, "classification_instability", "threshold="),
        ({}, "calibration", "kind is"),
    ],
)
def test_an_unavailable_plot_is_rejected(settings, kind, pattern):
    with pytest.raises(calcheck.CalcheckError, match=pattern):
        validate_rates(**settings).plot(kind)
