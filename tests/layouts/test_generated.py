"""The generated extracts and traps of benchmarks/layout_study.py."""

import pytest

from benchmarks.layout_study import FILE_COUNTS, build_layout, run_trials
from benchmarks.layouts.execution import classify_process, extract_hints, run_assess
from benchmarks.layouts.extracts import EXTRACTS
from benchmarks.layouts.traps import TRAPS
from benchmarks.layouts.vocabulary import NAMES, POOLS, list_names

MAX_REFUSAL_RATE, MIN_DETECTION_RATE = 0.01, 0.95


@pytest.fixture(
    scope="module", params=[pytest.param(pool, marks=pytest.mark.slow) for pool in POOLS]
)
def trials(request):
    """Two files of each kind from the development pool, or the whole held-out pool."""
    is_quick = request.param == "development"
    return run_trials(dict.fromkeys(FILE_COUNTS, 2) if is_quick else FILE_COUNTS, request.param)


def test_ordinary_extracts_are_rarely_refused(trials):
    extracts = [trial for trial in trials if trial.kind in EXTRACTS]
    failures = [trial.log for trial in extracts if not trial.is_success]
    assert len(failures) <= MAX_REFUSAL_RATE * len(extracts), "\n".join(failures)


def test_traps_are_caught(trials):
    traps = [trial for trial in trials if trial.kind in TRAPS]
    failures = [f"{trial.kind} {trial.index}" for trial in traps if not trial.is_success]
    assert 1 - len(failures) / len(traps) >= MIN_DETECTION_RATE, failures


def test_every_hint_gives_true_values(trials):
    assert any(trial.hint_statuses for trial in trials)
    logs = [trial.log for trial in trials if set(trial.hint_statuses) - {"right"}]
    assert not logs, "\n".join(logs)


@pytest.mark.parametrize(
    "kind", [kind for kind in TRAPS if build_layout(kind, 0, "development").remedy]
)
def test_remedy_gives_true_values(kind):
    layout = build_layout(kind, 0, "development")
    layout.table.to_csv("data.csv", index=False)
    process = run_assess("data.csv", layout.flags | layout.remedy)
    assert classify_process(process, layout) == "right", process.stderr


def test_pools_share_no_name():
    first, second = ({name for role in NAMES for name in list_names(role, pool)} for pool in POOLS)
    assert not first & second


def test_hints_are_extracted_with_quotes_and_placeholders():
    message = (
        "Add --follow-up 'Fu days' --at T, or --where \"set == 'test'\". Check that --event is"
        " right. For log odds, add --scale logit. Otherwise add --ignore set."
    )
    assert extract_hints(message, {"--at": 5}) == [
        {"--follow-up": "Fu days", "--at": 5},
        {"--where": "set == 'test'"},
        {"--scale": "logit"},
    ]
