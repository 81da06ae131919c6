"""The value of each gate on a difference lies within four standard errors of its true value."""

import re

from tests.combination.checks.estimates import is_consistent
from tests.combination.settings import THRESHOLD


def check_difference_gates(execution):
    for gate in execution.result.get("gates", []):
        if match := re.match(r"(subgroup\.)?difference\.(\w+)", gate["expression"]):
            compute = _compute_largest_difference if match[1] else _compute_model_difference
            for check in gate["checks"]:
                if check["value"]["estimate"] is None:
                    assert check["verdict"] == "inconclusive", check
                    assert _may_be_undefined(execution), check
                elif (truth := compute(execution, match[2], check["subject"])) is not None:
                    assert is_consistent(check["value"], truth, is_required=False), (check, truth)


def _may_be_undefined(execution):
    """A degenerate group, or an update that moves few patients, causes withholding."""
    return execution.case.degenerate != "regular" or execution.case.command == "recalibrate"


def _compute_measure(execution, model_name, measure, labels=None):
    distribution = execution.get_distribution(model_name, labels)
    is_metric = measure in (metrics := distribution.metrics)
    return (metrics if is_metric else distribution.compute_decision_measures(THRESHOLD))[measure]


def _compute_model_difference(execution, measure, subject):
    names = re.match(r"(\w+) minus (\w+)", subject).groups()
    first, second = (_compute_measure(execution, name, measure) for name in names)
    return first - second


def _compute_largest_difference(execution, measure, subject):
    """Return None where a degenerate group, which has no true value, may be among the pairs."""
    if execution.case.degenerate != "regular":
        return None
    model_name = next((name for name in execution.assessments if subject.startswith(name)), "risk")
    column = re.search(r"(\w+)=", subject)[1]
    values = [
        _compute_measure(execution, model_name, measure, {column: category})
        for category in execution.target.patients[column].unique()
    ]
    return max(values) - min(values)
