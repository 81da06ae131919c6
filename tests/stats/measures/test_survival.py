"""Harrell's C, Uno's C and the Cox slope, against R's survival and their definitions."""

import json
from pathlib import Path

import numpy as np
import pytest
from jsonschema import validate

from calcheck.assessment.single_sample import build_estimation_context
from calcheck.results.schemas import build_json_schema
from calcheck.settings.fields import Settings
from calcheck.stats.design import Design
from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.inference import estimate_measure, estimate_paired_difference
from calcheck.stats.measures.survival import COX_SLOPE, HARRELL_C, UNO_C
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.outcomes.counted import CountedDesign
from calcheck.stats.sample import Sample
from calcheck.stats.survival.inversions import count_inversions
from calcheck.stats.undefined import UndefinedError, UndefinedReason
from tests.support import (
    FLCHAIN,
    REFERENCE,
    ROOT,
    get_interval_width,
    load_columns,
    load_expected,
    write_csv,
)

SURVIVAL = {"harrell_c": HARRELL_C, "uno_c": UNO_C, "cox_slope": COX_SLOPE}
BREAST = ROOT / "sample_data/breast.csv"
TIED = [REFERENCE / "survival.csv", "--prediction=prediction", "--at=8"]
STATUS = ["--outcome=status", "--follow-up=follow_up"]


def build_context(time, status, risk, *, horizon=8, sampling=None):
    time, status, risk = np.array(time, float), np.array(status), np.array(risk)
    outcome = CensoredOutcome.from_follow_up(
        time, status == 1, status == 2, horizon=horizon, score=risk, by_risk=False
    )
    return build_estimation_context(
        Sample.from_arrays(outcome, risk, sampling or Design(len(risk))), Settings()
    )


@pytest.mark.parametrize("name", ["breast", "dropout", "mgus"])
def test_the_command_gives_the_reference_values(name, run_json):
    reference = json.loads((REFERENCE / f"censored/{name}.expected.json").read_text())
    path = BREAST if name == "breast" else REFERENCE / f"censored/{name}.csv"
    competing = ["--competing=2"] if reference["competing"] else []
    (model,) = run_json(path, *STATUS, f"--at={reference['horizon']}", *competing)["models"]
    for key in SURVIVAL:
        actual = {
            "estimate": model["metrics"][key]["estimate"],
            "se": model["standard_errors"][key],
        }
        assert actual == pytest.approx(reference[key] or dict.fromkeys(actual), abs=1e-7)
    assert ("competing_events" in [note["code"] for note in model["notes"]]) == bool(competing)


@pytest.mark.parametrize("design", ["plain", "weight", "id", "weight_id"])
def test_ties_weights_and_repeated_rows_match_r(design):
    data, reference = load_columns("survival"), load_expected("survival")[design]
    weight, patient = (data[name] if name in design else None for name in ("weight", "id"))
    sampling = Design.from_arrays(len(data), weight, patient)
    first, second = (
        build_context(data["follow_up"], data["status"], data[name], sampling=sampling)
        for name in ("prediction", "other")
    )
    for key, measure in SURVIVAL.items():
        interval, error = estimate_measure(measure, first)
        actual = {"estimate": interval.estimate, "se": error}
        if measure.is_paired:
            difference = estimate_paired_difference(measure, first, second)
            actual["difference"] = difference.estimate
            actual["difference_se"] = (
                get_interval_width(difference) / 2 / first.sampling_critical_value
            )
            assert estimate_paired_difference(measure, first, first) == Estimate(0, 0, 0)
        assert actual == pytest.approx(reference[key], abs=1e-7)


@pytest.mark.parametrize("multiplier", [1, 500])
def test_table_of_counts_equals_its_expanded_rows(multiplier):
    data = load_columns("survival")
    count = multiplier * (data["id"] % 3 + 1)
    rows = [data[name] for name in ("follow_up", "status", "prediction")]
    counted = build_context(*rows, sampling=CountedDesign.from_counts(count.astype(float)))
    expanded = build_context(*(np.repeat(values, count) for values in rows))
    for measure in SURVIVAL.values():
        assert measure.estimator(counted).value == pytest.approx(measure.estimator(expanded).value)


@pytest.mark.parametrize("key_count", [1, 2, 7, 64, 1000])
def test_inversions_equal_a_count_of_every_pair(key_count):
    rng = np.random.default_rng(key_count)
    key, (first, second) = rng.integers(key_count, size=150), rng.random((2, 150))
    inverted = np.triu(key[:, None] > key)
    totals = count_inversions(key, [first], [second])
    np.testing.assert_allclose(totals, [first @ inverted, inverted @ second], atol=1e-10)


@pytest.mark.parametrize(
    ("measure", "status", "risk", "reason"),
    [
        (HARRELL_C, [0, 0, 0, 0], [0.4, 0.3, 0.2, 0.1], UndefinedReason.ONE_OUTCOME),
        (COX_SLOPE, [0, 0, 0, 0], [0.4, 0.3, 0.2, 0.1], UndefinedReason.ONE_OUTCOME),
        (UNO_C, [0, 0, 0, 1], [0.4, 0.3, 0.2, 0.1], UndefinedReason.NO_PAIRS),
        (COX_SLOPE, [0, 0, 0, 1], [0.4, 0.3, 0.2, 0.1], UndefinedReason.NO_PAIRS),
        (COX_SLOPE, [1, 0, 1, 0], [0.2, 0.2, 0.2, 0.2], UndefinedReason.CONSTANT_PREDICTION),
        (COX_SLOPE, [1, 0, 1, 0], [0.4, 0.4, 0.2, 0.1], UndefinedReason.MONOTONE_LIKELIHOOD),
        (COX_SLOPE, [1, 0, 1, 0], [0.1, 0.5, 0.2, 0.3], UndefinedReason.MONOTONE_LIKELIHOOD),
        (UNO_C, [1, 2, 1, 0], [0.3, 0.4, 0.1, 0.2], UndefinedReason.COMPETING_EVENTS),
    ],
)
def test_undefined_measure_raises_with_its_reason(measure, status, risk, reason):
    with pytest.raises(UndefinedError, match=reason):
        estimate_measure(measure, build_context([1, 2, 3, 8], status, risk))


def test_risks_of_0_and_1_move_inward_as_for_the_logit():
    rows = [1, 2, 3, 4, 8, 8], [1, 1, 0, 1, 0, 0]
    exact, moved = (
        COX_SLOPE.estimator(
            build_context(*rows, [0.6, 1 - boundary_risk, 0.3, boundary_risk, 0.4, 0.2])
        ).value
        for boundary_risk in (0, 0.005)
    )
    assert exact == pytest.approx(moved)


@pytest.mark.slow
def test_survival_measures_reach_tables_gates_subgroups_comparisons_and_the_schema(run_json):
    data = load_columns("survival")
    site = np.where(np.arange(len(data)) < 2, "tiny", "large")
    path = write_csv(site=site, **{name: data[name] for name in data.dtype.names})
    gates = [f"--gate=subgroup[site=large].{key}>0.1" for key in SURVIVAL]
    gates += ["--gate=difference.uno_c>-0.5"]
    result = run_json(path, *TIED[1:], *STATUS, "--prediction=other", "--by=site", *gates)
    validate(result, schema := build_json_schema("result"))
    assert "uno_c" in schema["$defs"]["CensoredComparison"]["properties"]
    assert [gate["verdict"] for gate in result["gates"]] == ["pass"] * 4
    assert all(
        SURVIVAL.keys() < subgroup["metrics"].keys()
        for subgroup in result["models"][0]["subgroups"]
    )
    difference = load_expected("survival")["plain"]["harrell_c"]["difference"]
    assert result["comparisons"][0]["harrell_c"]["estimate"] == pytest.approx(difference)
    report = Path("calcheck-results/assess/report.md").read_text().replace("\\", "")
    assert report.index("| Uno's C") < report.index("| Intercept") < report.index("| Cox slope")
    assert "Efron" in report


def test_binary_result_has_no_survival_measures(run_json, run_refused):
    result = run_json(FLCHAIN, "--prediction=prediction", "--prediction=prediction_b")
    assert not any(key in json.dumps(result) for key in SURVIVAL)
    assert "needs --follow-up COL" in run_refused(FLCHAIN, "--gate=harrell_c>0.7")


@pytest.mark.slow
@pytest.mark.parametrize("competing", [False, True])
def test_cross_validation_preserves_the_concordance_of_a_monotonic_update(competing, run_json):
    data = [REFERENCE / "censored/mgus.csv", "--at=120", "--competing=2"] if competing else TIED
    options = ["--method=logistic", "--resamples=20", "--draws=100"]
    evaluation = run_json(*data, *STATUS, *options, command="recalibrate")["evaluation"]
    for key in ("harrell_c", "uno_c"):
        assert evaluation["after"]["metrics"][key] == evaluation["before"]["metrics"][key]
    assert evaluation["difference"]["harrell_c"]["estimate"] == 0
    assert evaluation["difference"]["uno_c"]["estimate"] == (None if competing else 0)
