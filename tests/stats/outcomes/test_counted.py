"""A frequency table gives the same result as its expansion to one row per patient."""

import json
import math

import numpy as np
import pytest
from scipy.special import expit, logit

import calcheck
from calcheck import CalcheckError
from tests.support import QUICK, ROOT, write_csv

EXPORTS = ROOT / "tests/data/exports"
DECISIONS = {"threshold": [0.1, 0.3], "risk_range": (0.05, 0.4)}


def simulate_table(seed, row_count=120, decimals=2):
    """Return rows with missing values, zero risks, zero counts and suppressed subgroups."""
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-1.3, 1.2, row_count)).round(decimals)
    outcome = (rng.random(row_count) < 0.1 + 0.8 * risk).astype(float)
    count = rng.poisson(rng.choice([2, 30], row_count))
    ward = rng.choice(list("abcdef"), row_count)
    ward[:3], count[:3] = list("xyz"), [4, 19, 20]
    risk[3], risk[4], outcome[5], count[6] = 0, np.nan, np.nan, 0
    return {
        "outcome": outcome,
        "risk": risk,
        "other": np.clip(risk + rng.normal(0, 0.1, row_count), 0.01, 0.99).round(2),
        "ward": ward,
        "age": rng.integers(40, 90, row_count),
        "w": rng.choice([1, 2.3456, 7.1], row_count),
        "day": np.datetime64("2021-01-01") + rng.integers(0, 150, row_count).astype("m8[D]"),
        "count": count,
    }


def expand_counts(columns):
    return {name: x.repeat(columns["count"]) for name, x in columns.items() if name != "count"}


def flatten_json(value, path=""):
    if isinstance(value, list):
        value = dict(enumerate(x for x in value if not str(x).startswith("{'code': 'counts'")))
    if not isinstance(value, dict):
        return {path: value}
    kept = (key for key in value if key not in {"settings", "total", "read_as"})
    return {p: x for key in kept for p, x in flatten_json(value[key], f"{path}.{key}").items()}


def is_equivalent(actual, expected):
    """Compare floats to single precision, in which curves are drawn, and all else exactly."""
    if isinstance(actual, float) and isinstance(expected, float):
        return math.isclose(actual, expected, rel_tol=1e-5, abs_tol=1e-7)
    return actual == expected


def assert_same_result(counted, expanded):
    actual, expected = (
        flatten_json(json.loads(result.to_json())) for result in (counted, expanded)
    )
    assert actual.keys() == expected.keys()
    assert not [
        (key, x, expected[key]) for key, x in actual.items() if not is_equivalent(x, expected[key])
    ]


def assert_matches_expanded(job, columns, **settings):
    assert_same_result(
        job(data=columns, count="count", **settings), job(data=expand_counts(columns), **settings)
    )


DESIGNS = pytest.mark.parametrize(
    ("seed", "design"),
    list(enumerate([{}, {"weight": "w"}, {"population_prevalence": 0.1, "weight": "w"}])),
)


@DESIGNS
@pytest.mark.parametrize("decimals", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_assess_matches_expanded_rows(seed, design, decimals):
    assert_matches_expanded(
        calcheck.assess,
        simulate_table(seed, decimals=decimals),
        prediction=["risk", "other"],
        centre="ward",
        gate=["rows_dropped<=3", "subgroup.auc>0.5", "slope>=0.5"],
        significance_tests=True,
        draws=100,
        **DECISIONS,
        **design,
    )


@pytest.mark.parametrize(
    ("seed", "settings"),
    list(
        enumerate(
            [
                {"method": "auto", "by": "age:65"},
                {"method": "isotonic", "folds": 7},
                {"method": "revision", "covariate": ["age"], "weight": "w"},
                {"method": "logistic", "population_prevalence": 0.1},
            ]
        )
    ),
)
@pytest.mark.slow
def test_recalibrate_matches_expanded_rows(seed, settings):
    assert_matches_expanded(
        calcheck.recalibrate, simulate_table(seed), **settings, **DECISIONS, **QUICK
    )


@DESIGNS
@pytest.mark.slow
def test_monitor_matches_expanded_rows(seed, design):
    assert_matches_expanded(calcheck.monitor, simulate_table(seed), time="day", draws=100, **design)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "settings"),
    [
        (calcheck.assess, {"prediction": ["risk", "other"], "by": "age:65", **DECISIONS}),
        (calcheck.assess, {"weight": "w"}),
        (calcheck.recalibrate, {"method": "logistic", "resamples": 20}),
        (calcheck.monitor, {"time": "day", "every": "quarter"}),
    ],
)
def test_life_table_matches_expanded_rows(job, settings):
    columns = simulate_table(5, row_count=500)
    columns["months"] = np.random.default_rng(5).integers(1, 2000, 500)
    assert_matches_expanded(job, columns, follow_up="months", at=1400, draws=100, **settings)


def test_imputed_tables_match_expanded_rows():
    first = simulate_table(6) | {"imputation": np.full(120, 1)}
    second = first | {"imputation": np.full(120, 2), "risk": first["risk"] ** 1.1}
    columns = {name: np.r_[first[name], second[name]] for name in first}
    assert_matches_expanded(calcheck.assess, columns, imputation="imputation", draws=100)


def test_pilot_data_match_expanded_rows():
    assert_matches_expanded(calcheck.samplesize, simulate_table(7), threshold=[0.2])


def test_events_out_of_a_total():
    _, risk, n, events = np.loadtxt(EXPORTS / "events_and_totals.csv", delimiter=",", skiprows=1).T
    count = np.r_[events, n - events].astype(int)
    assert_same_result(
        calcheck.assess(events, risk, total=n, **DECISIONS),
        calcheck.assess(
            np.repeat([1, 0], 7).repeat(count), np.tile(risk, 2).repeat(count), **DECISIONS
        ),
    )


def test_totals_through_the_command(run_cli):
    process = run_cli("assess", EXPORTS / "events_and_totals.csv", "--total", "n", "--no-plots")
    assert "n = 1,733, events = 94 (5.4%); events counts the events out of n" in process.stdout


def test_frequency_table_matches_reference_values(run_json):
    (model,) = run_json(EXPORTS / "frequency_table.csv", "--count", "count")["models"]
    assert (model["n"], model["events"]) == (20113, 1652)
    values = {"intercept": 0.60569792, "slope": 0.82437129, "auc": 0.75968864, "brier": 0.06868701}
    for key, value in values.items():
        assert model["metrics"][key]["estimate"] == pytest.approx(value, abs=1e-6)
    for key, error in {"intercept": 0.02798819, "slope": 0.02150237}.items():
        assert model["standard_errors"][key] == pytest.approx(error, abs=1e-6)


def test_billions_of_patients():
    risk = np.linspace(0.01, 0.6, 50)
    total = np.full(50, 10**8)
    events = np.rint(total * expit(0.2 + 0.8 * logit(risk)))
    update = calcheck.recalibrate(events, risk, total=total, method="logistic", **QUICK)
    assert update.parameters == pytest.approx({"a": 0.2, "b": 0.8}, abs=1e-6)
    after = update.evaluation.after
    assert after.n == sum(group.n for group in after.risk_groups) == 5 * 10**9
    assert 0.999 < after.metrics.slope.lower < 1 < after.metrics.slope.upper < 1.001


@pytest.mark.parametrize(
    ("n", "flags", "expected_message"),
    [
        ([5, 2.5, 4], ["--count", "n"], "not whole numbers: '2.5' (line 3)"),
        ([5, 2, -4], ["--count", "n"], "negative or infinite counts: '-4' (line 4)"),
        ([5, "", 4], ["--count", "n"], "no number of patients at line 3"),
        ([5, 0, 4], ["--total", "n"], "more events than 'n' has patients: '1' (line 3)"),
        ([5, 1e10, 4], ["--count", "n"], "10,000,000,000 patients, the limit"),
        ([0, 0, 0], ["--count", "n"], "no patients"),
        ([5, 2, 4], ["--count", "n", "--id", "risk"], "cannot be combined with --id"),
        ([5, 2, 4], ["--count", "n", "--total", "n"], "cannot be combined with --total"),
        ([5, 2, 4], ["--count", "outcome"], "both --outcome and --count"),
    ],
)
def test_invalid_counts_are_refused(run_refused, n, flags, expected_message):
    path = write_csv(outcome=[0, 1, 1], risk=[0.1, 0.2, 0.3], n=n)
    assert expected_message in " ".join(run_refused(path, *flags).split())


def test_counts_given_as_weights_are_refused(run_refused, run_json):
    arguments = EXPORTS / "frequency_table.csv", "--weight", "count"
    message = " ".join(run_refused(*arguments).split())
    assert "--count count" in message
    assert run_json(*arguments, "--sampling-weights")["input"]["weight"] == "count"


@pytest.mark.parametrize("name", ["n", "Freq", "_FREQ_", "n_patients", "patientCount", "fweight"])
def test_integer_weights_named_like_counts_are_refused(name):
    data = {"outcome": [0, 1, 0, 1], "risk": [0.1, 0.2, 0.3, 0.4]}
    with pytest.raises(CalcheckError, match="sampling_weights=True"):
        calcheck.assess(data=data | {name: [9, 1, 9, 1]}, weight=name)
    assert calcheck.assess(data=data | {name: [9.5, 1, 9, 1]}, weight=name).n == 4


@pytest.mark.parametrize("name", ["weight", "w", "county_wt", "n_represented", "total_weight"])
def test_whole_sampling_weights_are_accepted(name):
    data = {"outcome": [0, 1, 0, 1], "risk": [0.1, 0.2, 0.3, 0.4], name: [9, 1, 9, 1]}
    assert calcheck.assess(data=data, weight=name).event_rate.estimate == pytest.approx(0.1)
