"""Edge-case inputs, each with the behaviour that tests/data/cases/cases.json states."""

import json
import re

import pytest

from tests.support import CASES

ENTRIES = json.loads((CASES / "cases.json").read_text())
EXPECTED_TEXT = {
    "wrong_class.csv": "probability of the other class",
    "outcome_yes_no.csv": "the event is readmitted = Yes",
    "exact_0_and_1.csv": "73 predictions are exactly 0 and 8 exactly 1; the outcome contradicts 5",
    "missing_values.csv": "55 rows: 40 without the outcome and 20 without a prediction (5 for",
    "separation.csv": "separation",
    "repeated_rows.csv": "200 patients in 1,402 rows",
}


def parametrize_cases(key):
    selected = [entry for entry in ENTRIES if key in entry]
    return pytest.mark.parametrize("case", selected, ids=[entry["file"] for entry in selected])


@parametrize_cases("result")
def test_is_read(case, run_json, run_cli):
    (model,) = run_json(CASES / case["file"], *case["args"])["models"]
    for key, value in case["result"].items():
        actual = model[key] if key in model else model["metrics"][key]["estimate"]
        assert actual == pytest.approx(value, abs=1e-6)
    for key, error in case.get("se", {}).items():
        assert model["standard_errors"][key] == pytest.approx(error, abs=1e-6)
    if "says" in case:
        summary = run_cli("assess", CASES / case["file"], *case["args"], "--no-plots").stdout
        assert EXPECTED_TEXT[case["file"]] in " ".join(summary.split())


@parametrize_cases("refusal")
def test_is_refused(case, run_refused):
    message = run_refused(CASES / case["file"], *case["args"], "--no-plots")
    for pattern in case["refusal"]:
        assert re.search(pattern, message, re.IGNORECASE)
