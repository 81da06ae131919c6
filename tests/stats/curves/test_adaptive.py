"""The adaptive curve agrees with mgcv, and follows the true curve."""

import numpy as np
import pytest
from scipy.special import expit, logit

import calcheck
from benchmarks.curve_shapes import CurveScenario
from benchmarks.curve_study import simulate_curve_coverage
from calcheck.stats.curves.fitting import SmoothingOptions, fit_curve
from calcheck.stats.curves.penalised_spline import SplineBasis, fit_penalised
from calcheck.stats.logistic import evaluate_columns
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.sample import Sample
from tests.support import (
    FLCHAIN,
    get_dataset_path,
    list_codes,
    load_columns,
    load_expected,
    simulate,
)

MGCV = load_expected("adaptive")


def interpolate_curve_field(curve, field, risk):
    return np.interp(risk, curve.predicted, getattr(curve, field))


def test_fit_standard_errors_and_evidence_match_mgcv():
    data = load_columns("flchain")
    rows = PredictionTable(
        data["prediction"], logit(data["prediction"]), data["outcome"], np.ones(len(data))
    )
    basis, evidence = SplineBasis(np.array(MGCV["knots"]), 0, 1, np.zeros((2, 6))), []
    for reference in MGCV["same_model"]:
        penalty, row_basis = (
            np.r_[1e-10, 1e-10, np.full(6, reference["sd"] ** -2)],
            basis(rows.log_odds),
        )
        point = evaluate_columns(row_basis.T, rows.events, rows.total, np.zeros(8))
        for _ in range(3):  # Each restart adds a Newton step.
            fit = fit_penalised(row_basis, rows, penalty, point)
            point = fit.mode
        design = basis(np.array(MGCV["at"], float))
        assert design @ point.coefficients == pytest.approx(reference["log_odds"], abs=1e-6)
        errors = np.sqrt((design @ fit.covariance * design).sum(axis=1))
        assert errors == pytest.approx(reference["se"], abs=1e-6)
        evidence.append(fit.log_evidence - reference["evidence"])
    assert evidence[0] == pytest.approx(evidence[1], abs=1e-5)


@pytest.mark.parametrize("name", MGCV["usual"])
def test_default_curve_is_within_one_standard_error_of_mgcv(name):
    reference, curve = MGCV["usual"][name], calcheck.assess(data=get_dataset_path(name)).curve
    assert curve.method == "adaptive"
    assert (
        np.abs(
            interpolate_curve_field(curve, "observed", reference["predicted"])
            - reference["observed"]
        )
        < reference["se"]
    ).all()


def test_class_weighted_model_is_fitted_and_loess_bias_is_noted():
    outcome, risk = simulate(300_000, intercept=-3.5, mean=-1, sd=1.8)
    truth = expit(logit(0.97) - 3.5)
    default, loess = (
        calcheck.assess(outcome, risk, threshold=0.97, **settings)
        for settings in ({}, {"curve": "loess"})
    )
    assert default.net_benefit[0].observed_risk.estimate == pytest.approx(truth, abs=0.02)
    assert loess.net_benefit[0].observed_risk.estimate < truth - 0.1
    for result in (default, loess):
        assert not result.net_benefit[0].observed_risk.compare_to(truth)
        assert ("curve_departs" in list_codes(result.notes)) == (result is loess)


def test_span_selects_loess():
    result = calcheck.assess(data=get_dataset_path("pima"), span=0.9)
    assert (result.curve.method, result.settings["curve"]) == ("loess", "loess")
    assert "unused_setting" not in list_codes(result.notes)


@pytest.mark.slow
def test_undersmoothing_keeps_a_peak_inside_the_band():
    band = simulate_curve_coverage(CurveScenario("bump", 1700), 40)["band"]
    assert band.min() >= 0.85


def test_band_stays_narrow_in_the_sparse_lower_tail():
    result = calcheck.assess(data=FLCHAIN)
    assert result.curve.upper[0] < 0.25
    assert result.metrics.emax.upper < 0.4


def test_binning_bias_is_negligible_in_a_large_sample():
    risk = expit(np.linspace(-19, 13, 20_000))
    total = np.ceil(1e7 * np.exp(-((logit(risk) + 3) ** 2) / 32) / 6000)
    truth = expit(0.45 * logit(risk))
    curve = fit_curve(
        Sample.from_table(PredictionTable(risk, logit(risk), total * truth, total)),
        SmoothingOptions(),
    )
    lower, upper = curve.predict_with_band(curve.sample.table, 0.5)[1:]
    assert ((lower < truth) & (truth < upper)).all()


def test_outlying_predictions_do_not_change_the_rest_of_the_curve():
    data = load_columns("flchain")
    risk, clean = data["prediction"].copy(), calcheck.assess(data=FLCHAIN)
    risk[[np.flatnonzero(data["outcome"] == y)[0] for y in (0, 1)]] = 1e-300, 1e-200
    contaminated = calcheck.assess(data["outcome"], risk)
    risks = [0.02, 0.05, 0.2, 0.4]
    assert interpolate_curve_field(contaminated.curve, "observed", risks) == pytest.approx(
        interpolate_curve_field(clean.curve, "observed", risks), rel=0.08
    )


@pytest.mark.slow
@pytest.mark.parametrize("design", ["repeated", "case-control"])
def test_the_band_allows_for_the_design(design):
    assert (
        simulate_curve_coverage(CurveScenario("overconfident", 600, design), 25)["band"].mean()
        >= 0.92
    )
