import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from scipy.special import expit, logit

from calcheck.stats.pooling.two_stage import pool_estimates
from tests.support import ROOT

DIRECTORY = ROOT / "tests/data/reference/designs"
HELD_OUT = ("--centre", "centre", "--leave-centre-out", "--draws", "100")


@pytest.fixture
def frame():
    return pd.read_csv(DIRECTORY / "centres.csv")


@pytest.fixture
def run_held_out(run_json):
    def get_result(frame, *args, method="logistic"):
        frame.to_csv("data.csv", index=False)
        return run_json("data.csv", *HELD_OUT, "--method", method, *args, command="recalibrate")

    return get_result


def get_ratios(result):
    groups = result["evaluation"]["after"]["subgroups"]
    return {group["level"]: group["metrics"]["oe_ratio"]["estimate"] for group in groups}


def predict_held_out(training, held_out):
    weights = training.get("w")
    columns = sm.add_constant(logit(training.prediction))
    fit = sm.GLM(training.outcome, columns, sm.families.Binomial(), var_weights=weights).fit()
    return expit(fit.params.iloc[0] + fit.params.iloc[1] * logit(held_out.prediction))


@pytest.mark.slow
def test_held_out_ratios_equal_r(frame, run_held_out):
    result = run_held_out(frame)
    expected = json.loads((DIRECTORY / "centres.expected.json").read_text())
    assert get_ratios(result) == pytest.approx({k: v["oe_ratio"] for k, v in expected.items()})
    assert result["evaluation"]["design"] == "leave_centre_out"
    assert "8 held-out centres" in " ".join(result["headline"])
    assert all(0 <= entry["i_squared"] < 1 for entry in result["evaluation"]["after"]["pooled"])


@pytest.mark.slow
def test_overall_ratio_has_the_jackknife_interval(frame, run_held_out):
    ratio = run_held_out(frame)["evaluation"]["after"]["metrics"]["oe_ratio"]
    totals = np.array(
        [
            [rows.outcome.sum(), predict_held_out(frame[frame.centre != name], rows).sum()]
            for name, rows in frame.groupby("centre")
        ]
    )
    replicates = np.divide(*(totals.sum(axis=0) - totals).T)
    margin = stats.t.ppf(0.975, 7) * np.sqrt(7 * replicates.var())
    assert ratio["upper"] == pytest.approx(ratio["estimate"] * np.exp(margin / ratio["estimate"]))


@pytest.mark.slow
def test_training_rows_exclude_shared_patients_and_missing_centres(frame, run_held_out):
    frame["w"] = np.random.default_rng(0).uniform(0.5, 2, len(frame))
    frame["id"] = np.arange(len(frame)) % 1500
    frame.loc[400:450, "centre"] = None
    frame.loc[frame.centre == "D", "outcome"] = 0
    result = run_held_out(frame, "--id", "id", "--weight", "w")
    rows = frame[frame.centre == "A"]
    risk = predict_held_out(frame[frame.centre.notna() & ~frame.id.isin(rows.id)], rows)
    assert get_ratios(result)["A"] == pytest.approx(rows.w @ rows.outcome / (rows.w @ risk))
    codes = {note["code"] for note in result["notes"]}
    assert {"rows_without_centre", "patients_in_several_centres"} <= codes


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    ["intercept", "spline", "isotonic", "auto", "revision", "cox", "multicalibration"],
)
def test_held_out_centre_equals_test_data(frame, run_held_out, run_json, method):
    rng = np.random.default_rng(1)
    frame = frame[frame.centre < "E"].copy()
    frame["marker"] = (rng.normal(size=len(frame)) + frame.outcome).round(2)
    args = {"revision": ["--covariate", "marker"], "cox": ["--follow-up", "t", "--at", "2"]}
    if method == "cox":
        frame["t"] = rng.uniform(0.1, 6 - 3.5 * frame.outcome)
    result = run_held_out(frame, *args.get(method, []), method=method)
    for name, rows in frame.drop(columns="centre").groupby(frame.centre == "A"):
        rows.to_csv("test.csv" if name else "training.csv", index=False)
    options = "--test", "test.csv", "--draws", "100", "--method", method, *args.get(method, [])
    expected = run_json("training.csv", *options, command="recalibrate")["evaluation"]["after"]
    assert get_ratios(result)["A"] == pytest.approx(expected["metrics"]["oe_ratio"]["estimate"])


@pytest.mark.slow
def test_identical_imputations_give_the_complete_data_ratios(frame, run_held_out):
    frame = frame[frame.centre < "D"]
    stacked = pd.concat([frame.assign(imp=index) for index in (1, 2)])
    result = run_held_out(stacked, "--imputation", "imp", "--threshold", "0.2")
    assert get_ratios(result) == pytest.approx(get_ratios(run_held_out(frame)))


@pytest.mark.parametrize(
    ("centres", "args", "expected"),
    [
        ("AB", [], "at least 3 centres"),
        ("ABC", ["--method", "revision", "--covariate", "centre"], "no coefficient"),
        ("ABC", ["--test", "data.csv"], "cannot be combined with --test"),
    ],
)
def test_unsupported_designs_are_refused(frame, run_refused, centres, args, expected):
    frame[frame.centre.isin(list(centres))].to_csv("data.csv", index=False)
    message = run_refused("data.csv", *HELD_OUT, *args, command="recalibrate")
    assert expected in " ".join(message.split())


@pytest.mark.slow
def test_cross_validation_gives_no_range_in_a_new_centre(run_json):
    args = "--centre", "centre", "--method", "logistic", "--threshold", "0.2", "--resamples", "20"
    evaluation = run_json(DIRECTORY / "centres.csv", *args, command="recalibrate")["evaluation"]
    entries = evaluation["after"]["pooled"] + evaluation["difference"]["pooled"]
    assert {"net_benefit", "brier"} <= {entry["measure"] for entry in entries}
    assert all(entry["new_centre"]["lower"] is None for entry in entries)


@pytest.mark.slow
def test_difference_between_models_is_pooled(frame, run_json):
    frame["other"] = 0.1 + frame.prediction / 2
    frame.to_csv("data.csv", index=False)
    models = "--prediction", "prediction", "--prediction", "other"
    (comparison,) = run_json("data.csv", *models, "--centre", "centre")["comparisons"]
    pooled = next(entry for entry in comparison["pooled"] if entry["measure"] == "brier")
    change = (frame.prediction - frame.outcome) ** 2 - (frame.other - frame.outcome) ** 2
    centres = change.groupby(frame.centre)
    mean, _ = fit_normal_model(centres.mean(), change.var() / centres.size())
    assert pooled["mean"]["estimate"] == pytest.approx(mean, abs=2e-5)
    assert pooled["new_centre"]["lower"] < pooled["mean"]["lower"] < mean


def fit_normal_model(values, variances):
    def compute_mean(tau):
        return np.average(values, weights=1 / (variances + tau**2))

    def compute_deviance(tau):
        return -stats.norm.logpdf(values, compute_mean(tau), np.sqrt(variances + tau**2)).sum()

    bounds, options = (0, np.ptp(values)), {"xatol": 1e-9}
    tau = optimize.minimize_scalar(compute_deviance, bounds=bounds, options=options).x
    return compute_mean(tau), tau


def test_pooled_estimates_maximise_the_normal_likelihood():
    values = np.array([0.01, 0.05, -0.02, 0.08, 0.03, 0.06])
    variances = np.array([1, 4, 2, 3, 9, 1]) * 1e-4
    pooled = pool_estimates(values, variances, confidence_level=0.95)
    mean, tau = fit_normal_model(values, variances)
    weights = 1 / variances
    typical_variance = 5 * weights.sum() / (weights.sum() ** 2 - weights @ weights)
    # The SD is located on a grid, to 0.4% of itself.
    expected = mean, tau, tau**2 / (tau**2 + typical_variance)
    assert (pooled.mean.estimate, pooled.tau, pooled.i_squared) == pytest.approx(expected, rel=4e-3)
