"""Layouts of other tools, each with the behaviour that tests/data/layouts/cases.json states."""

import json
import re

import pytest

from benchmarks.layouts.execution import extract_hints
from tests.support import ROOT

LAYOUTS = ROOT / "tests/data/layouts"
ENTRIES = json.loads((LAYOUTS / "cases.json").read_text())
# For these files, `says` accepts a refusal that suggests the flag.
ACCEPTED_HINTS = {"repeated_seeds_sample_index.csv": "--id Sample_Index"}


def parametrize_cases(key):
    selected = [entry for entry in ENTRIES if key in entry]
    return pytest.mark.parametrize("case", selected, ids=[entry["file"] for entry in selected])


def get_values(model, keys):
    return {key: model[key] if key in model else model["metrics"][key]["estimate"] for key in keys}


def list_right_values(file_name):
    """Return the values of every right analysis of `file_name`."""
    entries = [entry for entry in ENTRIES if entry["file"] == file_name and "result" in entry]
    return [
        values
        for entry in entries
        for values in entry.get("models", {"": entry["result"]}).values()
    ]


@parametrize_cases("result")
def test_is_read(case, run_json, run_refused):
    arguments = [LAYOUTS / case["file"], *case["args"]]
    if flag := ACCEPTED_HINTS.get(case["file"]):
        assert flag in run_refused(*arguments)
        arguments += flag.split()
    models = run_json(*arguments)["models"]
    if "models" in case:
        assert [model["name"] for model in models] == list(case["models"])
    for model, expected in zip(
        models, case.get("models", {"": case["result"]}).values(), strict=True
    ):
        assert get_values(model, expected) == pytest.approx(expected, abs=1e-6)
    # For G clusters, these cases multiply the variance by G / (G - 1). `standard_errors` does not.
    cluster_count = models[0]["patients"]
    factor = (cluster_count / (cluster_count - 1)) ** 0.5 if cluster_count < models[0]["n"] else 1
    for key, error in case.get("se", {}).items():
        assert factor * models[0]["standard_errors"][key] == pytest.approx(error, abs=1e-6)


@parametrize_cases("refusal")
def test_is_refused_and_each_hint_gives_right_values(case, run_refused, run_json):
    arguments = [LAYOUTS / case["file"], *case["args"]]
    message = " ".join(run_refused(*arguments, "--no-plots").split())
    for pattern in case["refusal"]:
        assert re.search(pattern, message, re.IGNORECASE), message
    flags = dict(zip(case["args"][::2], case["args"][1::2], strict=True))
    hints = extract_hints(message, {"--at": "365"} | flags)
    assert hints or not any("--" in pattern for pattern in case["refusal"]), message
    for hint in hints:
        if hint.items() <= flags.items():
            continue
        words = [f"{flag}={value}" for flag, value in (flags | hint).items()]
        for model in run_json(arguments[0], *words)["models"]:
            assert any(
                get_values(model, expected) == pytest.approx(expected, abs=1e-6)
                for expected in list_right_values(case["file"])
            ), hint
