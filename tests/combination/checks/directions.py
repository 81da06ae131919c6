"""Each direction in a sentence agrees with the numbers beside it."""

import re

NUMBER = r"\d[\d,]*(?:\.\d+)?"
# In each pattern, `value` is above `reference` (default 1) if the direction is low or moderate.
PATTERNS = [
    rf"(?P<value>{NUMBER}) in [\d,]+(?: rows)? had the event where the model "
    rf"expected (?P<reference>{NUMBER})"
    r"(?: \(|, so on average the )risks (?:are )?too (?P<direction>low|high)",
    rf"is (?P<value>{NUMBER}): they are too (?P<direction>moderate|extreme)",
    rf"too (?P<direction>low|high)[^.(]*\([^)]*?event odds (?P<value>{NUMBER}) times",
    rf"too (?P<direction>moderate|extreme)[^.(]*\(slope (?P<value>{NUMBER})",
]


def check_directions(execution):
    if execution.case.command in {"samplesize", "audit"}:
        return
    texts = [*_list_strings(execution.result), execution.read_output("report.md")]
    text = "\n".join([*texts, " ".join(execution.process.stdout.split())])
    matches = [match for pattern in PATTERNS for match in re.finditer(pattern, text)]
    for match in matches:
        value = float(match["value"].replace(",", ""))
        reference = float(match.groupdict().get("reference", "1").replace(",", ""))
        is_above = match["direction"] in {"low", "moderate"}
        assert value > reference if is_above else value < reference, match[0]
    if execution.case.calibration == "miscalibrated":
        assert matches, "No sentence gives the direction of the error; PATTERNS may be outdated."
    _check_model_ranking(execution, text)
    _check_update_verdict(execution)
    _check_subgroup_directions(execution)


def _list_strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            if not isinstance(item, float):
                yield from _list_strings(item)


def _check_model_ranking(execution, text):
    for names in re.findall(r"'(\w+)' does better than '(\w+)' on the Brier", text):
        better, worse = (execution.assessments[name]["metrics"]["brier"] for name in names)
        assert better["estimate"] < worse["estimate"], names


def _check_update_verdict(execution):
    if not (evaluation := execution.result.get("evaluation")):
        return
    changes = [evaluation["difference"][key] for key in ["brier", "log_loss"]]
    if evaluation["verdict"] == "better":
        assert any(change["upper"] < 0 for change in changes), changes
    if evaluation["verdict"] == "worse":
        assert any(change["lower"] > 0 for change in changes), changes


def _check_subgroup_directions(execution):
    """The miscalibrated model's errors differ between the sexes by an odds ratio of 2.5."""
    if execution.case.command != "assess":
        return
    groups = execution.assessments["risk"]["subgroups"]
    for group in groups:
        if group["stands_out"] in {"too_low", "too_high"}:
            is_too_low = group["event_rate"]["estimate"] > group["mean_prediction"]
            assert is_too_low == (group["stands_out"] == "too_low"), group["level"]
    sexes = {group["level"]: group for group in groups if group["column"] == "sex"}
    is_published = sexes and all(sexes[level]["events"] is not None for level in "FM")
    if is_published and execution.case.calibration == "miscalibrated":
        assert sexes["F"]["stands_out"] == "too_high"
