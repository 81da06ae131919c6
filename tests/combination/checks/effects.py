"""Every setting has an effect on the result. A setting without an entry here fails the check."""

import docx
import pytest

from tests.combination.dataset import IMPUTATION_COUNT
from tests.combination.reshaping import PREDICTION_COLUMNS
from tests.combination.settings import JUNIT_PATH, SUBGROUP_GATE

# Ignoring one of these moves the estimates or the row counts, which other checks compare.
CHECKED_BY_VALUES = {
    *("at", "competing", "count", "join", "outcome_delay", "time", "where", "scale", "origin"),
    *("event_time", "within", "encounter", "as_of", "treated"),
}
# These only reduce the run time, and result.json must record them.
RECORDED_ONLY = {"draws", "resamples", "folds"}
RECORDED_IN_INPUT = {
    "outcome",
    "id",
    "weight",
    "population_prevalence",
    "follow_up",
    "strata",
    "psu",
}


def check_setting_effects(execution):
    for name, value in execution.settings.items():
        if name in RECORDED_ONLY:
            assert execution.result["settings"][name] == value, name
        elif name in RECORDED_IN_INPUT:
            assert execution.result["input"][name] == value, name
        elif name not in CHECKED_BY_VALUES:
            assert EFFECTS[name](execution, value), f"{name}={value} had no effect."


def _has_models(execution, names):
    if execution.case.command == "assess" and "model_column" not in execution.settings:
        return list(execution.assessments) == names
    return execution.result["settings"]["prediction"] == names


def _has_subgroups(execution, columns):
    """Whether each model's subgroups of each of `columns` partition its rows."""
    if execution.case.command == "monitor":
        return _has_monitored_subgroups(execution, columns)
    return all(
        model["n"] == sum(group["n"] for group in model["subgroups"] if group["column"] == column)
        for model in execution.assessments.values()
        for column in columns
    )


def _has_monitored_subgroups(execution, columns):
    """The result of monitor shows subgroups only in its gates and alarms."""
    result = execution.result
    for gate in result["gates"]:
        if gate["expression"] == SUBGROUP_GATE:
            subjects = " ".join(check["subject"] for check in gate["checks"])
            assert all(column in subjects for column in columns), subjects
    if execution.case.calibration == "miscalibrated" and "sex" in columns:
        assert any(alarm["column"] == "sex" for alarm in result["alarms"]), result["alarms"]
    return result["settings"]["by"] == columns


def _has_pooled_centres(execution, column):
    return _has_subgroups(execution, [column]) and all(
        {pooled["measure"] for pooled in assessment["pooled"] if pooled["column"] == column}
        == {"intercept", "slope", "oe_ratio", "auc"}
        | ({"net_benefit"} if "threshold" in execution.settings else set())
        for assessment in execution.assessments.values()
    )


def _has_thresholds(execution, thresholds):
    if execution.case.command == "samplesize":
        return [execution.result["criteria"]["net_benefit"]["threshold"]] == thresholds
    if execution.case.command == "audit":
        return all(
            [entry["threshold"] for entry in subgroup["decisions"]] == thresholds
            for subgroup in execution.result["subgroups"]
        )
    return all(
        [entry["threshold"] for entry in assessment["net_benefit"]] == thresholds
        for assessment in execution.assessments.values()
    )


def _has_gates(execution, expressions):
    return set(expressions) <= {gate["expression"] for gate in execution.result["gates"]}


def _has_repaired_sexes(execution, method):
    """Whether the update has a term in sex exactly if the model's error depends on it."""
    terms = execution.result["recalibrator"]["terms"]
    assert (execution.result["method"] == method) == bool(terms)
    return any("sex" in term for term in terms) == (execution.case.calibration == "miscalibrated")


def _has_period_length(execution, period):
    return (execution.result.get("replay") or execution.result)["every"] == period


def _has_held_out_centres(execution, _):
    return execution.result["evaluation"]["design"] == "leave_centre_out"


def _has_manuscript(execution, _):
    """Whether the Word file and the LaTeX tables both show the first model's AUC."""
    auc = next(iter(execution.assessments.values()))["metrics"]["auc"]["estimate"]
    document = docx.Document(str(execution.output_directory / "manuscript.docx"))
    cells = [cell.text for table in document.tables for row in table.rows for cell in row.cells]
    return all(
        f"{auc:.3f}" in text for text in [" ".join(cells), execution.read_output("tables.tex")]
    )


def _has_characteristics(execution, columns):
    table = execution.result["characteristics"]
    assert table["n"][0] == next(iter(execution.assessments.values()))["n"]
    assert table["columns"][0]["summaries"][0]["quartiles"] == pytest.approx([50, 60, 70], abs=2)
    return [entry["column"] for entry in table["columns"]] == columns


EFFECTS = {
    "leave_centre_out": _has_held_out_centres,
    "manuscript": _has_manuscript,
    "describe": _has_characteristics,
    "method": _has_repaired_sexes,
    "fail_on_finding": lambda execution, _: _has_gates(execution, ["fail_on_finding"]),
    "prediction": _has_models,
    "model_column": lambda execution, _: list(execution.assessments) == PREDICTION_COLUMNS,
    "by": _has_subgroups,
    "centre": _has_pooled_centres,
    "threshold": _has_thresholds,
    "gate": _has_gates,
    "fail_on_alarm": lambda execution, _: _has_gates(execution, ["fail_on_alarm"]),
    "rule": lambda execution, names: [rule["name"] for rule in execution.result["rules"]] == names,
    "outcomes": lambda execution, name: execution.result["input"]["join"]["name"] == name,
    "imputation": lambda execution, _: execution.result["input"]["imputations"] == IMPUTATION_COUNT,
    "every": _has_period_length,
    "junit": lambda *_: JUNIT_PATH.exists(),
    "plots": lambda execution, plots: any(execution.output_directory.glob("*.png")) == plots,
}
