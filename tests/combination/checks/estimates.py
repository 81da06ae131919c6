"""Each estimate lies within four standard errors of its true value."""

import numpy as np
import pytest

from tests.combination.dataset import DEGENERATE_LABEL, PATIENT_COUNT
from tests.combination.settings import THRESHOLD

MAX_STANDARD_ERRORS = 4
Z_95 = 1.959964
# Below this size the normal approximation does not hold four standard errors into the tail.
MIN_CHECKED_PATIENT_COUNT = 150
# An inflated interval would contain any value. These bounds hold for all rows of any design.
MAX_INTERVAL_WIDTHS = {"oe_ratio": 0.4, "slope": 0.7, "auc": 0.16}


def check_estimates(execution):
    if execution.case.command == "samplesize":
        _check_sample_size(execution)
        return
    assert_consistent(list_estimates(execution))
    if execution.case.study == "held_out_centres":
        return  # Its intervals rest on the variance between three centres.
    for name in execution.assessments.keys() - {"comparator", "after"}:
        for key, max_width in MAX_INTERVAL_WIDTHS.items():
            estimate = execution.assessments[name]["metrics"][key]
            assert estimate["upper"] - estimate["lower"] < max_width, (name, key)


def assert_consistent(estimates):
    """Check each (name, estimate, true value, whether it must be defined) of `estimates`."""
    errors = [
        f"{name}: {estimate}, but the true value is {true_value:.4f}"
        for name, estimate, true_value, is_required in estimates
        if not is_consistent(estimate, true_value, is_required)
    ]
    assert not errors, "\n".join(errors)


def is_consistent(estimate, true_value, is_required):
    """The standard error comes from the confidence limit on the side of `true_value`."""
    if estimate["estimate"] is None or estimate["lower"] is None:
        return not is_required
    error = true_value - estimate["estimate"]
    limit = estimate["upper" if error > 0 else "lower"]
    return abs(error) <= MAX_STANDARD_ERRORS * abs(limit - estimate["estimate"]) / Z_95 + 1e-9


def list_estimates(execution):
    """Yield (name, estimate, true value, whether the estimate must be defined)."""
    distributions = {}
    # Disclosure control may withhold a large group's values, to protect those of a small one.
    has_singleton = execution.used_rows.is_singleton.any()
    for model_name in execution.assessments:
        distributions[model_name] = execution.get_distribution(model_name)
        for labels, cell in execution.list_cells(model_name):
            row_count = execution.used_rows["count"][execution.match_rows(labels)].sum()
            if DEGENERATE_LABEL in labels.values() or row_count < MIN_CHECKED_PATIENT_COUNT:
                continue
            # The population does not change over time, so periods share their true values.
            groups = {column: label for column, label in labels.items() if column != "period"}
            distribution = execution.get_distribution(model_name, groups)
            has_small_cell = _may_withhold_decisions(execution, model_name, cell)
            for key, estimate, true_value in _pair_with_truth(cell, distribution):
                is_optional = has_singleton or (
                    has_small_cell and key.startswith(("net_benefit", "alerts"))
                )
                yield (
                    f"{model_name} {labels} {key}",
                    estimate,
                    true_value,
                    not (labels and is_optional),
                )
    for name, estimate, true_value in _list_model_level_estimates(execution, distributions):
        yield name, estimate, true_value, True


def _may_withhold_decisions(execution, model_name, cell):
    """Whether a note withholds the decision measures of `cell`, in a case that can justify it.

    Fewer than 5 patients may lie on one side of the threshold in a small centre, or cross it in
    an update. Subtraction would then reveal their outcomes. Ordered grades are protected in one
    pass, which may withhold the values before the update instead of those after it.
    """
    updated = {"before", "after"} if execution.case.targets == "ordered_classes" else {"after"}
    can_have_small_cell = execution.case.degenerate.startswith("centre_") or model_name in updated
    return can_have_small_cell and "threshold_withheld" in [note["code"] for note in cell["notes"]]


def _pair_with_truth(cell, distribution):
    yield "event_rate", cell["event_rate"], distribution.event_rate
    for key, true_value in distribution.metrics.items():
        yield key, cell["metrics"][key], true_value
    yield from _pair_decisions_with_truth(cell, distribution)
    for entry in cell.get("percentile_risks", []):
        true_risk = distribution.compute_observed_risk(entry["predicted"])
        yield f"risk at percentile {entry['percentile']}", entry["observed"], true_risk


def _pair_decisions_with_truth(cell, distribution):
    for entry in cell["net_benefit"]:
        if entry["threshold"] == THRESHOLD:
            for key, true_value in distribution.compute_decision_measures(THRESHOLD).items():
                yield f"net_benefit.{key}", entry[key], true_value
    # Each encounter has one score before its event, so its alerts are the rows at the threshold.
    for entry in cell.get("alerts", []):
        if entry["threshold"] == THRESHOLD:
            true_values = distribution.compute_decision_measures(THRESHOLD)
            for key in ["sensitivity", "ppv"]:
                yield f"alerts.{key}", entry[key], true_values[key]


def _list_model_level_estimates(execution, distributions):
    result, target = execution.result, execution.target
    metrics = {name: value.metrics for name, value in distributions.items()}
    for comparison in result.get("comparisons", []):
        first, second = metrics[comparison["first"]], metrics[comparison["second"]]
        for key in ["auc", "intercept", "slope", "brier", "log_loss"]:
            yield f"difference.{key}", comparison[key], first[key] - second[key]
    for rule in result.get("rules", []):
        distribution = target.get_distribution(target.patients[rule["name"]])
        true_values = distribution.compute_decision_measures(THRESHOLD)
        for key in ["sensitivity", "specificity", "ppv"]:
            yield f"rule.{key}", rule[key], true_values[key]
        yield "rule.net_benefit", rule["net_benefit"][0]["model"], true_values["model"]
    if result.get("method") == "logistic":
        keys = ["joint_intercept", "slope"]
        for coefficient, key in zip(result["coefficients"], keys, strict=True):
            yield f"coefficient {coefficient['term']}", coefficient["value"], metrics["before"][key]
    yield from _list_pooled_estimates(execution, distributions)


def _list_pooled_estimates(execution, distributions):
    """The sites are equally large, so their mean is close to the value of all patients."""
    for name, assessment in execution.assessments.items():
        for pooled in assessment["pooled"]:
            key, distribution = pooled["measure"], distributions[name]
            if key != "net_benefit":
                yield f"{name} pooled {key}", pooled["mean"], distribution.metrics[key]
            elif pooled["threshold"] == THRESHOLD and pooled["mean"]["estimate"] is not None:
                true_value = distribution.compute_decision_measures(THRESHOLD)["model"]
                yield f"{name} pooled {key}", pooled["mean"], true_value


def _check_sample_size(execution):
    """A pilot's estimates have no intervals, so use binomial standard errors at a third of n."""
    result, target = execution.result, execution.target
    distribution = target.get_distribution(target.patients.risk)
    true_values = {
        "prevalence": distribution.event_rate,
        "mean_risk": distribution.mean_prediction,
        "auc": distribution.metrics["auc"],
    }
    for key, true_value in true_values.items():
        standard_error = np.sqrt(true_value * (1 - true_value) / (PATIENT_COUNT / 3))
        tolerance = MAX_STANDARD_ERRORS * standard_error
        assert result["assumptions"][key] == pytest.approx(true_value, abs=tolerance), key
    # Riley et al. 2021, equation 2, for an O:E ratio of 1.
    prevalence, criterion = result["assumptions"]["prevalence"], result["criteria"]["oe_ratio"]
    standard_error = np.arcsinh(criterion["target_width"] / 2) / Z_95
    expected_size = (1 - prevalence) / (prevalence * standard_error**2)
    expected_size *= criterion["design_effect"]
    # Student's quantile adds a few patients under any design but a simple random sample.
    tolerance = 0.05 * expected_size if result["design"] else 1
    assert criterion["n_for_target"] == pytest.approx(expected_size, abs=tolerance)
