"""A run with several targets lists them all, and each agrees with its true values."""

import io
import re
import shlex

import numpy as np
import pandas as pd

from tests.combination.checks.disclosure import check_disclosure
from tests.combination.checks.estimates import assert_consistent, list_estimates
from tests.combination.checks.rows import check_group_sizes, check_row_counts
from tests.combination.joint_truth import (
    compute_class_metrics,
    compute_integrated_brier,
    fit_multinomial_coefficients,
)
from tests.combination.population import HORIZON_DAYS
from tests.combination.settings import THRESHOLD
from tests.combination.target_execution import (
    TargetExecution,
    get_target_assessments,
    predict_probabilities,
)
from tests.combination.targets import (
    CLASS_LEVELS,
    EARLY_HORIZON_DAYS,
    compute_probabilities,
    list_column_targets,
)

# The true joint values of this many patients are precise to a third of a standard error.
_JOINT_PATIENT_COUNT = 30_000


def _split_by_target(execution):
    parts = get_target_assessments(execution.result)["targets"]
    return [TargetExecution(execution, part) for part in parts]


def check_target_names(execution):
    names = [target.name for target in _split_by_target(execution)]
    expected = list_column_targets(execution.case)
    assert names[: len(expected)] == expected
    assert (">=moderate" in names) == (execution.case.targets == "ordered_classes")
    if execution.case.command == "assess":
        assert ("top_class" in names) == (execution.case.targets in CLASS_LEVELS)


def check_target_estimates(execution):
    assert_consistent(
        (f"{target.name}: {name}", *values)
        for target in _split_by_target(execution)
        for name, *values in list_estimates(target)
    )


def check_target_rows(execution):
    for target in _split_by_target(execution):
        check_row_counts(target)
        check_group_sizes(target)


def check_target_disclosure(execution):
    for target in _split_by_target(execution):
        check_disclosure(target)


def check_target_effects(execution):
    """Each setting that adds a part to a result adds it to every target."""
    case, settings = execution.case, execution.settings
    columns = {*settings.get("by", []), *([settings["centre"]] if "centre" in settings else [])}
    for target in _split_by_target(execution):
        has_two_models = case.command == "recalibrate" or case.models != "one_model"
        assert len(target.assessments) == 1 + has_two_models
        for model in target.assessments.values():
            if case.command != "monitor":
                assert {group["column"] for group in model["subgroups"]} == columns
                assert bool(model["pooled"]) == ("centre" in settings)
            if target.name != "top_class":
                thresholds = [entry["threshold"] for entry in model["net_benefit"]]
                assert (THRESHOLD in thresholds) == ("threshold" in settings)
        if target.name != "top_class":
            assert bool(target.result.get("comparisons")) == has_two_models
    expressions = {gate["expression"] for gate in execution.result["gates"]}
    assert expressions >= set(settings.get("gate", []))
    assert any(execution.output_directory.glob("*.png")) == settings.get("plots", True)
    if "method" in settings:
        assert execution.result["method"] == settings["method"]


def check_joint_estimates(execution):
    if execution.case.command != "monitor" and execution.case.targets != "labels":
        assert_consistent(_list_joint_estimates(execution))


def _list_joint_estimates(execution):
    case, assessments = execution.case, get_target_assessments(execution.result)
    patients = execution.target.patients.tail(_JOINT_PATIENT_COUNT)
    true, true_metrics = compute_probabilities(case, patients, "true_risk"), {}
    assert len(assessments["joint"]) == len(assessments["targets"][0]["models"])
    for joint in assessments["joint"]:
        name = joint["name"]
        predicted = predict_probabilities(case, execution.result, name, patients)
        true_metrics[name] = _compute_joint_metrics(case, predicted, true)
        for key, true_value in true_metrics[name].items():
            yield f"{name} joint.{key}", joint["metrics"][key], true_value, True
        if case.targets in CLASS_LEVELS:
            for key, true_values in fit_multinomial_coefficients(predicted, true).items():
                for estimate, true_value in zip(joint[key], true_values, strict=True):
                    yield f"{name} joint.{key}", estimate, true_value, True
    assert len(assessments["joint_comparisons"]) == len(true_metrics) - 1
    for comparison in assessments["joint_comparisons"]:
        first, second = true_metrics[comparison["first"]], true_metrics[comparison["second"]]
        for key in first:
            is_required = case.command == "assess"  # An update may leave the ranks unchanged.
            true_value = first[key] - second[key]
            yield f"joint.difference.{key}", comparison["metrics"][key], true_value, is_required


def _compute_joint_metrics(case, predicted, true):
    if case.targets == "horizons":
        horizons = [EARLY_HORIZON_DAYS, HORIZON_DAYS]
        return {"integrated_brier": compute_integrated_brier(predicted, true, horizons)}
    return compute_class_metrics(predicted, true, is_ordinal=case.targets == "ordered_classes")


def check_target_next_command(execution):
    """A suggested `recalibrate` runs, and a suggested `apply` gives the update's predictions."""
    match = re.search(r"^Next: calcheck (.*)", execution.process.stdout, re.MULTILINE | re.DOTALL)
    if not match:
        return
    case, arguments = execution.case, shlex.split(match[1].replace("\\\n", " "))
    if arguments[0] == "recalibrate":
        process = execution.run(*arguments, "--resamples=20", "--folds=5", "--no-plots")
        assert process.exit_code in {0, 1, 3}, process.output
        return
    patients = execution.target.patients.head(5)
    old = compute_probabilities(case, patients, "risk")
    columns = [f"risk_{name}" for name in list_column_targets(case)]
    table = pd.DataFrame((1 - old if case.scale == "survival" else old).T, columns=columns)
    table.to_csv("NEW_DATA.csv", index=False)
    process = execution.run(*arguments)
    assert process.exit_code == 0, process.output
    updated = pd.read_csv(io.StringIO(process.stdout)).filter(like="recalibrated")
    expected = predict_probabilities(case, execution.result, "after", patients)
    np.testing.assert_allclose(updated.T, expected, rtol=1e-6)
