"""Treatment, model versions, the replay of update policies and faults, with every other level."""

from dataclasses import replace

import numpy as np
import pytest

from tests.combination.checks.verdict import check_verdict
from tests.combination.dataset import FIRST_DATE
from tests.combination.execution import assert_refused, execute_case, parametrize_cases
from tests.combination.factors import CENSORED, FACTORS, FORBIDDEN, Refusal
from tests.combination.reshaping import FAULT_DAY, PREDICTION_COLUMNS
from tests.combination.target_factors import build_case, draw_cases
from tests.combination.test_combinations import CHECKS

FAULTS = ["auc_drop", "score_shift", "volume", "stale"]
FAULT_PATIENT_COUNT = 20_000
# These take the rows that `auc_drop` keeps, so the later dates would be set aside as incomplete.
MID_RANGE_LOSSES = [{"loss": ["lost_outcomes"]}, {"join": ["lossy_join"]}]
REPLAY_UNSUPPORTED = [
    Refusal({"design": ["case_control"]}, ["replay", "population.prevalence"]),
    Refusal({"design": ["imputations"]}, ["replay", "imputations"]),
    Refusal({"method": ["multicalibration"]}, ["replay", "multicalibration"]),
    Refusal({"outcome": CENSORED, "delay": ["no_delay"]}, ["replay", "outcome.delay"]),
]


def list_cases(command, history, forbidden=(), **levels):
    """Return cases of `command` and `history` with `levels`, which cover the factors' others."""
    # Figures and file formats do not interact with the history, and would add cases and time.
    fixed = {"command": command, "plots": "no_plots", "file_format": "csv"} | levels
    seed = sum(map(ord, command + history))
    cases = draw_cases(fixed, [*FORBIDDEN, *forbidden], seed, FACTORS)
    return [(replace(case, history=history),) for case in cases]


@pytest.fixture
def execute(run_cli, tmp_path_factory):
    directory = tmp_path_factory.getbasetemp() / "results"
    return lambda case, *args: execute_case(case, run_cli, directory, *args)


def run_checks(execution, subtests):
    for check in CHECKS:
        with subtests.test(check.__name__):
            check(execution)


@parametrize_cases(
    "case",
    quick=[],
    slow=[
        case for command in ["monitor", "recalibrate"] for case in list_cases(command, "treated")
    ],
)
def test_treated_rows_change_no_result(case, execute, subtests):
    run_checks(execute(case), subtests)


@parametrize_cases(
    "case",
    quick=[],
    slow=list_cases(
        "recalibrate", "replay", [refusal.levels for refusal in REPLAY_UNSUPPORTED], source="flags"
    ),
)
def test_replay_fits_only_on_known_outcomes(case, execute, subtests):
    execution = execute(case)
    policies = {policy["name"]: policy for policy in execution.result["replay"]["policies"]}
    assert policies["scheduled"]["updates"]
    assert not policies["never"]["updates"]
    assert bool(policies["after_alarm"]["updates"]) == (case.calibration == "miscalibrated")
    delay = np.timedelta64(execution.settings.get("outcome_delay", 0), "D")
    for update in (update for policy in policies.values() for update in policy["updates"]):
        assert np.datetime64(update["fitted_until"]) + delay < np.datetime64(update["date"])
    before = execution.assessments["before"]["metrics"]["brier"]["estimate"]
    assert policies["never"]["brier"]["estimate"] == pytest.approx(before)
    run_checks(execution, subtests)


@parametrize_cases(
    ("case", "expected"),
    quick=[],
    slow=[
        (build_case(command="recalibrate", history="replay", **levels), refusal)
        for refusal in REPLAY_UNSUPPORTED
        for levels in [{name: values[0] for name, values in refusal.levels.items()}]
    ],
)
def test_unsupported_replay_is_refused_by_name(case, expected, run_refused):
    assert_refused(case, expected, run_refused)


@parametrize_cases(
    "case",
    quick=[],
    slow=list_cases("monitor", "steady", loss="no_loss", gates="passing", degenerate="regular"),
)
def test_each_version_is_assessed_as_if_alone(case, execute):
    expected = execute(case).result["overall"]
    execution = execute(replace(case, models="stacked_models"))
    check_verdict(execution)
    result = execution.result
    assert {version["name"] for version in result["versions"]} == set(PREDICTION_COLUMNS)
    (comparison,) = result["comparisons"]
    assert comparison["differences"]
    aucs = [target["overall"]["metrics"]["auc"]["estimate"] for target in result["targets"]]
    assert max(aucs) == pytest.approx(expected["metrics"]["auc"]["estimate"])
    assert [target["overall"]["n"] for target in result["targets"]] == [expected["n"]] * 2


@parametrize_cases(
    "case",
    quick=[],
    slow=[
        case
        for fault in FAULTS
        for case in list_cases(
            "monitor",
            fault,
            MID_RANGE_LOSSES if fault == "auc_drop" else [],
            calibration="calibrated",
            gates="fail_on_detection",
            degenerate="regular",
        )
    ],
)
def test_fault_is_signalled_once(case, execute):
    execution = execute(case, FAULT_PATIENT_COUNT)
    alarms = execution.result["alarms"]
    (alarm,) = (alarm for alarm in alarms if alarm["direction"] == case.history)
    assert (execution.process.exit_code, alarm["column"], alarm["ended"]) == (1, None, None)
    if case.history != "stale":
        onset_day = (np.datetime64(alarm["onset"]) - FIRST_DATE).astype(int)
        # Censored outcomes are dated at the end of their block of weights, about a month long.
        block_days = 31 if case.outcome in CENSORED and case.history == "auc_drop" else 0
        assert FAULT_DAY - 14 <= onset_day <= FAULT_DAY + 14 + block_days
