"""Gates on differences in accuracy between models, and on differences between subgroups."""

from itertools import permutations

import numpy as np
import pytest
from scipy.special import expit, logit
from statsmodels.stats.proportion import confint_proportions_2indep

from tests.support import simulate, write_csv

FAST = ("--draws", 100)
ACCURACY_MEASURES = ["sensitivity", "specificity", "ppv", "npv"]


def format_gates(*expressions):
    return [f"--gate={expression}" for expression in expressions]


def get_values(gate):
    return [list(check["value"].values()) for check in gate["checks"]]


def compute_accuracies(outcome, is_treated, weight):
    """Return `ACCURACY_MEASURES` for each row of the matrix `weight`."""
    tp, fp, fn, tn = (weight @ ((is_treated == a) & (outcome == b)) for a in (1, 0) for b in (1, 0))
    return np.array([tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)])


def simulate_two_models(row_count):
    outcome, risk = simulate(row_count)
    noise = np.random.default_rng(1).normal(0.6, 0.7, row_count)
    return {"outcome": outcome, "a": risk, "b": expit(logit(risk) + noise)}


@pytest.mark.parametrize("design", ["plain", "weights", "repeated_rows"])
def test_paired_differences_match_a_bootstrap_of_patients(design, run_json):
    columns, rng = simulate_two_models(2000), np.random.default_rng(2)
    weight = rng.integers(1, 5, 2000) if design == "weights" else np.ones(2000, int)
    rows = np.arange(2000).repeat(3 if design == "repeated_rows" else 1)
    table = {name: values[rows] for name, values in (columns | {"w": weight}).items()}
    gates = format_gates(*(f"difference.{key}@0.2>-1" for key in ACCURACY_MEASURES))
    flags = ["--prediction=a", "--prediction=b", "--weight=w", "--id=patient", *FAST]
    result = run_json(write_csv(**table, patient=rows), *flags, *gates)

    weights = np.vstack([weight, weight * rng.poisson(1, (1500, 2000))]).astype(float)
    first, second = (
        compute_accuracies(columns["outcome"], columns[x] >= 0.2, weights) for x in "ab"
    )
    for gate, (expected, *draws) in zip(result["gates"], first - second, strict=True):
        ((estimate, *limits),) = get_values(gate)
        assert estimate == pytest.approx(expected)
        assert limits == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=np.std(draws) / 2)


def test_models_that_agree_in_a_small_sample_do_not_pass(run_json):
    outcome, risk = simulate(100)
    path = write_csv(outcome=outcome, a=risk, b=risk * 0.99999)
    gate = "--gate=difference.sensitivity@0.2>-0.02"
    result = run_json(path, "--prediction=a", "--prediction=b", gate, *FAST, code=3)
    assert get_values(result["gates"][0])[0][0] == 0


def test_a_negative_difference_survives_pooling_over_imputations(run_json):
    columns, flags = simulate_two_models(1500), ["--prediction=a", "--prediction=b", *FAST]
    flags.append("--gate=difference.sensitivity@0.2>0")
    single = run_json(write_csv(**columns), *flags, code=1)
    stacked = {name: np.tile(values, 3) for name, values in columns.items()}
    path = write_csv(**stacked, copy=np.arange(1, 4).repeat(1500))
    pooled = run_json(path, *flags, "--imputation=copy", code=1)
    expected = get_values(single["gates"][0])[0]
    assert get_values(pooled["gates"][0])[0] == pytest.approx(expected, abs=0.002)


def test_an_update_is_compared_with_the_original_model(run_json):
    outcome, risk = simulate(2000, intercept=-1)
    gates = format_gates("difference.specificity@0.2>0", "difference.sensitivity@0.2>-0.05")
    flags = ["--method=intercept", "--resamples=20", *FAST, *gates]
    result = run_json(write_csv(outcome=outcome, risk=risk), *flags, command="recalibrate", code=1)
    assert [gate["verdict"] for gate in result["gates"]] == ["pass", "fail"]


def test_a_withheld_accuracy_has_no_difference(run_json):
    columns = simulate_two_models(500)
    threshold = np.sort(columns["a"])[-2:].mean()  # Model `a` treats one patient.
    gate = f"--gate=difference.ppv@{threshold}>=-1"
    result = run_json(write_csv(**columns), "--prediction=a", "--prediction=b", gate, *FAST, code=3)
    (entry,) = result["comparisons"][0]["net_benefit"]
    assert [entry[key]["estimate"] for key in ACCURACY_MEASURES] == [None] * 4


def simulate_sites(row_count=3000):
    """Return columns in which site C has lower predictions than sites A and B."""
    outcome, risk = simulate(row_count)
    site = np.resize(["A", "B", "C"], row_count)
    return {"outcome": outcome, "risk": expit(logit(risk) - (site == "C")), "site": site}


def compute_newcombe_interval(columns, first, second, alpha):
    """Return the sensitivity at 20% of site `first` minus that of `second`, with its limits."""
    a, b = (
        columns["risk"][(columns["site"] == site) & (columns["outcome"] == 1)] >= 0.2
        for site in (first, second)
    )
    limits = confint_proportions_2indep(a.sum(), len(a), b.sum(), len(b), "newcomb", alpha=alpha)
    return a.mean() - b.mean(), *limits


def test_subgroup_differences_match_newcombes_intervals(run_json):
    columns = simulate_sites()
    gates = format_gates(
        "subgroup[site].difference.sensitivity@0.2<=0.1",
        "subgroup[site=C].difference.sensitivity@0.2<0",
        "subgroup.difference.sensitivity@0.2>=-0.1",
        "-0.6<=subgroup.difference.sensitivity@0.2<=0.7",
        "subgroup.difference.intercept<=0.5",
    )
    result = run_json(write_csv(**columns), "--by=site", "--level=0.9", *gates, *FAST, code=1)
    assert [gate["verdict"] for gate in result["gates"]] == ["fail", "pass", "fail", "pass", "fail"]

    ordinary, simultaneous = (
        np.max([compute_newcombe_interval(columns, *p, alpha) for p in permutations("ABC", 2)], 0)
        for alpha in (0.1, 0.1 / 3)
    )
    ((estimate, lower, upper),) = get_values(result["gates"][0])
    assert [estimate, upper] == pytest.approx(ordinary[[0, 2]])
    assert lower == pytest.approx(simultaneous[1], abs=0.002)
    expected = [compute_newcombe_interval(columns, "C", other, 0.1 / 2) for other in "AB"]
    assert get_values(result["gates"][1]) == pytest.approx(np.array(expected), abs=0.002)


def test_subgroups_that_share_patients_allow_for_any_correlation(run_json):
    patient = np.random.default_rng(0).integers(1500, size=900)
    path = write_csv(**simulate_sites(900), patient=patient)
    flags = ["--by=site", "--id=patient", "--where=site != 'C'", *FAST]
    result = run_json(path, *flags, "--gate=subgroup[site=A].difference.auc<0.5")
    first, second = (group["metrics"]["auc"] for group in result["models"][0]["subgroups"])
    expected = [first["lower"] - second["upper"], first["upper"] - second["lower"]]
    assert get_values(result["gates"][0])[0][1:] == pytest.approx(expected)


@pytest.mark.parametrize(("limit", "code"), [(0.9, 3), (0.05, 1)])
def test_a_withheld_subgroup_prevents_a_pass_but_not_a_failure(limit, code, run_json):
    columns = simulate_sites()
    columns["site"][:3] = "D"
    gate = f"--gate=subgroup.difference.sensitivity@0.2<={limit}"
    result = run_json(write_csv(**columns), "--by=site", gate, *FAST, code=code)
    assert get_values(result["gates"][0])[-1] == [None] * 3


def test_a_single_subgroup_is_inconclusive(run_json):
    flags = ["--by=site", "--where=site == 'A'", "--gate=subgroup.difference.auc<0.5", *FAST]
    run_json(write_csv(**simulate_sites()), *flags, code=3)


@pytest.mark.slow
def test_monitor_compares_the_subgroups_of_the_latest_complete_period(run_json):
    date = np.datetime64("2021-01-01") + (np.arange(3000) * 740 // 3000).astype("m8[D]")
    path = write_csv(**simulate_sites(), date=date, year=date.astype("M8[Y]").astype(int) + 1970)
    flags = ["--by=site", "--gate=subgroup.difference.sensitivity@0.2<=0.05", *FAST]
    monitored = run_json(path, *flags, "--time=date", "--every=year", command="monitor", code=1)
    assessed = run_json(path, *flags, "--where=year == 2022", code=1)
    assert get_values(monitored["gates"][0]) == get_values(assessed["gates"][0])
