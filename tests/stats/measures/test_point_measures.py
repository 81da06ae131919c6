"""The Brier score's split, the ECI and the expected value of perfect information."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from sklearn.isotonic import IsotonicRegression

from calcheck.stats.isotonic_pooling import fit_isotonic_steps
from calcheck.stats.measures.perfect_information import StrategyMoments, estimate_evpi
from calcheck.stats.prediction_table import PredictionTable

THRESHOLD = 0.1
BASE_ARGUMENTS = ["--outcome=y", "--prediction=p", f"--threshold={THRESHOLD}"]


def simulate_rows(row_count=400, seed=3):
    rng = np.random.default_rng(seed)
    risk = rng.beta(2, 5, row_count).round(3).clip(0.001)
    outcome = (rng.random(row_count) < 0.1 + 0.6 * risk).astype(int)
    return pd.DataFrame({"y": outcome, "p": risk, "w": rng.uniform(0.5, 2, row_count)})


def compute_gains(rows):
    gain = np.where(rows.y, 1, -THRESHOLD / (1 - THRESHOLD))
    return np.array([gain * (rows.p >= THRESHOLD), gain])


def integrate_evpi(mean, covariance):
    """Return E[max(0, X, Y)] - max(0, E[X], E[Y]), by integrating the normal loss given Y."""
    slope, y_sd = covariance[0, 1] / covariance[1, 1], covariance[1, 1] ** 0.5
    sd = (covariance[0, 0] - slope * covariance[0, 1]) ** 0.5

    def compute_integrand(z):
        rival = max(mean[1] + y_sd * z, 0)
        score = (mean[0] + slope * y_sd * z - rival) / sd
        density, score_density = np.exp(-np.square([z, score]) / 2) / np.sqrt(2 * np.pi)
        return density * (rival + sd * (score * stats.norm.cdf(score) + score_density))

    kink = np.clip(-mean[1] / y_sd, -8, 8)
    return integrate.quad(compute_integrand, -9, 9, points=[kink], epsabs=1e-11)[0] - max(0, *mean)


@pytest.fixture
def assess_rows(run_json, tmp_path):
    def assess(rows, *arguments):
        rows.to_csv(path := tmp_path / "rows.csv", index=False)
        return run_json(str(path), *BASE_ARGUMENTS, *arguments)["models"][0]

    return assess


@pytest.mark.parametrize("shape", ["binary", "decreasing", "late_drop", "one_level"])
def test_isotonic_steps_equal_scikit_learn(shape):
    rng = np.random.default_rng(1)
    risk = np.linspace(0.01, 0.99, {"binary": 150_000, "one_level": 1}.get(shape, 500))
    total = rng.uniform(0.1, 3, len(risk))
    rates = {"decreasing": 1 - risk, "late_drop": np.r_[risk[:-1], 0]}.get(
        shape, rng.random(len(risk)) < risk
    )
    total[-1] = 200
    steps = fit_isotonic_steps(PredictionTable(risk, risk, rates * total, total))
    fitted = (steps.events / steps.total)[steps.risk.searchsorted(risk, "right") - 1]
    expected = IsotonicRegression().fit_transform(risk, rates, sample_weight=total)
    np.testing.assert_allclose(fitted, expected, atol=1e-10)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_brier_split_equals_scikit_learn_and_adds_up(assess_rows, is_weighted):
    rows = simulate_rows()
    metrics = assess_rows(rows, *["--weight=w"] * is_weighted)["metrics"]
    weight = rows.w if is_weighted else None
    fitted = IsotonicRegression().fit_transform(rows.p, rows.y, sample_weight=weight)
    brier, isotonic, null = (
        np.average((rows.y - risk) ** 2, weights=weight)
        for risk in (rows.p, fitted, np.average(rows.y, weights=weight))
    )
    expected = {"miscalibration": brier - isotonic, "discrimination": null - isotonic}
    for key, value in expected.items():
        assert metrics[f"brier_{key}"] == {
            "estimate": pytest.approx(value),
            "lower": None,
            "upper": None,
        }
    assert metrics["brier_uncertainty"]["estimate"] == pytest.approx(null)
    assert metrics["brier"]["estimate"] == pytest.approx(brier)


def test_eci_of_a_score_is_100_times_the_mean_squared_error_of_its_levels(assess_rows):
    rows = simulate_rows()
    rows["p"] = np.where(rows.p < 0.2, 0.05, np.where(rows.p < 0.35, 0.3, 0.5))
    expected = 100 * ((rows.groupby("p").y.transform("mean") - rows.p) ** 2).mean()
    assert assess_rows(rows)["metrics"]["eci"]["estimate"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("mean", "correlation"), [((0.3, -0.2), 0.7), ((-1, 0.5), -0.6), ((1, 1.01), 0.999)]
)
def test_evpi_equals_numerical_integration(mean, correlation):
    covariance = np.array([[1, 1.1 * correlation], [1.1 * correlation, 1.21]])
    moments = StrategyMoments(np.r_[0, mean], np.pad(covariance, (1, 0)))
    assert estimate_evpi(moments).estimate == pytest.approx(integrate_evpi(mean, covariance))


def test_evpi_of_a_model_that_treats_all_is_the_normal_loss():
    moments = StrategyMoments(np.array([0, 0.5, 0.5]), np.pad(np.ones((2, 2)), (1, 0)))
    expected = stats.norm.pdf(0.5) - 0.5 * stats.norm.sf(0.5)
    assert estimate_evpi(moments).estimate == pytest.approx(expected)


def test_evpi_uses_the_covariance_of_the_net_benefits(assess_rows):
    gains = compute_gains(rows := simulate_rows())
    expected = integrate_evpi(gains.mean(axis=1), np.cov(gains, bias=True) / len(rows))
    assert assess_rows(rows)["net_benefit"][0]["evpi"]["estimate"] == pytest.approx(expected)


@pytest.mark.slow
def test_evpi_includes_the_variance_between_imputations(assess_rows):
    rows, rng = simulate_rows().reset_index(), np.random.default_rng(0)
    copies = [
        rows.assign(copy=index, p=(rows.p * rng.lognormal(0, 0.3, len(rows))).clip(upper=0.99))
        for index in (1, 2, 3)
    ]
    gains = list(map(compute_gains, copies))
    means = np.mean(gains, axis=2)
    within = np.mean([np.cov(gain, bias=True) for gain in gains], axis=0) / len(rows)
    expected = integrate_evpi(means.mean(axis=0), within + 4 / 3 * np.cov(means.T))
    model = assess_rows(pd.concat(copies), "--imputation=copy", "--id=index")
    assert model["net_benefit"][0]["evpi"]["estimate"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("gate_on", "code", "verdict"), [("interval", 3, "inconclusive"), ("estimate", 0, "pass")]
)
def test_gate_without_limits_needs_the_estimate(run_json, gate_on, code, verdict):
    simulate_rows().to_csv("rows.csv", index=False)
    gates = ["eci<50", "brier_miscalibration<0.5", "brier_discrimination>0", "evpi@0.1<0.5"]
    flags = [f"--gate-on={gate_on}", *(f"--gate={gate}" for gate in gates)]
    result = run_json("rows.csv", *BASE_ARGUMENTS, *flags, code=code)
    assert [gate["verdict"] for gate in result["gates"]] == [verdict] * len(gates)
    assert "no_interval" not in [note["code"] for note in result["models"][0]["notes"]]


def test_fitted_squares_are_withheld_with_a_merged_level(assess_rows):
    rows = simulate_rows()
    rows["p"] = np.where(rows.p < 0.2, 0.05, np.where(rows.p < 0.35, 0.3, 0.5))
    rows.loc[0, "p"] = 0.9
    metrics = assess_rows(rows)["metrics"]
    for key in ["eci", "brier_miscalibration", "brier_discrimination"]:
        assert metrics[key]["estimate"] is None
