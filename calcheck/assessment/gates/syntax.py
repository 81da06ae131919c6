"""Parsing of gate expressions, which are matched against a grammar and never evaluated."""

import re
from dataclasses import dataclass, fields, replace
from math import isfinite

from calcheck.errors import CalcheckError
from calcheck.messages.decisions import ACCURACY_LABELS
from calcheck.results.alerts import ALERT_MEASURES
from calcheck.results.targets import JointMetrics
from calcheck.settings.fields import Settings
from calcheck.stats.measures.accuracy_differences import PAIRED_ACCURACY_MEASURES
from calcheck.stats.measures.registry import CensoredMetrics, get_measures, get_paired_measures
from calcheck.text import NUMBER_PATTERN, format_list, quote_value, suggest_closest

ROW_COUNT_MEASURES = ("rows_read", "rows_used", "rows_dropped", "rows_excluded")
THRESHOLD_MEASURE_FIELDS = {
    "net_benefit": "model",
    "net_benefit_gain": "gain",
    "standardised_net_benefit": "standardised",
    "true_positives_per_100": "true_positives_per_100",
    "false_positives_per_100": "false_positives_per_100",
    "avoided_per_100": "avoided_per_100",
    "evpi": "evpi",
    "observed_risk": "observed_risk",
    "wrong_side_share": "wrong_side_share",
    **{key: key for key in (*ACCURACY_LABELS, "patients_flagged")},
}
ALERT_GATE_MEASURES = tuple(f"alerts.{key}" for key in ALERT_MEASURES)
THRESHOLD_MEASURES = (*THRESHOLD_MEASURE_FIELDS, *ALERT_GATE_MEASURES)
_MODEL_MEASURES = (
    *get_measures(CensoredMetrics),
    "n",
    "events",
    "patients",
    "event_rate",
    "mean_prediction",
    *THRESHOLD_MEASURES,
)
_PROPORTION_MEASURES = {
    *(key for key, measure in get_measures(CensoredMetrics).items() if measure.is_proportion),
    *("event_rate", "net_benefit", "net_benefit_gain", "observed_risk", "wrong_side_share"),
    *("alerts.sensitivity", "alerts.ppv", "mean_prediction", "evpi"),
    *ACCURACY_LABELS,
}
_JOINT_MEASURES = tuple(field.name for field in fields(JointMetrics))
_JOINT_PROPORTIONS = {"pdi", "orc", "rps", "integrated_brier"}
_RISK_RANGE_MEASURES = ("n", "events", "oe_ratio", "ici", "emax")
_DIFFERENCE_MEASURES = (
    *get_paired_measures(CensoredMetrics),
    "net_benefit",
    *PAIRED_ACCURACY_MEASURES,
    *ALERT_GATE_MEASURES,
)
_SUBGROUP_DIFFERENCE_MEASURES = tuple(
    key
    for key in _MODEL_MEASURES
    if key not in {"n", "events", "patients", "patients_flagged", "mean_prediction"}
)

_GATE_PATTERN = re.compile(
    rf"(?:(?P<first>{NUMBER_PATTERN})\s*(?P<first_sign>[<>]=?)\s*)?"
    r"(?:model\[(?P<leading_model>.+?)\]\.)?"
    r"(?:target\[(?P<target>.+?)\]\.|(?P<joint>joint)\.)?"
    r"(?(leading_model)|(?:model\[(?P<model>.+?)\]\.)?)"
    r"(?P<subgroup>subgroups?(?:\[(?P<selector>.+?)\])?\.)?"
    r"(?:(?P<scope>range|risk_range|difference)\.)?"
    rf"(?P<measure>(?:alerts\.)?[a-z_][a-z_\d]*)(?:\s*@\s*(?P<threshold>{NUMBER_PATTERN}))?"
    rf"(?:\s*(?P<sign>[<>]=?)\s*(?P<limit>{NUMBER_PATTERN}))?",
    re.IGNORECASE,
)
# Expressions pasted from a paper have typographic operators.
_UNICODE_OPERATORS = str.maketrans({"\u2265": ">=", "\u2264": "<=", "\u2212": "-"})
_MAX_EXPRESSION_LENGTH = 300  # Exceeds any real gate, and bounds the pattern's backtracking.
_EXAMPLES = (
    "slope>=0.8, 0.8<=slope<=1.2, range.ici<=0.03, subgroup.auc>0.7, net_benefit@0.1>0, "
    "difference.auc>0 or rows_dropped<=10"
)


@dataclass(frozen=True)
class Bound:
    """A minimum or maximum. A value that equals it satisfies it unless `is_strict`."""

    value: float
    is_strict: bool


@dataclass(frozen=True)
class GateCondition:
    """A parsed gate. `subgroup` is "" for every subgroup, a column, or `column=category`.

    `is_difference` compares models, and `is_subgroup_difference` the subgroups of one model.
    `target` names one of several targets, and `is_joint` selects their joint measures.
    `confidence_level` is that of the intervals that the gate will be given.
    """

    expression: str
    model: str | None
    subgroup: str | None
    is_in_risk_range: bool
    is_difference: bool
    is_subgroup_difference: bool
    measure: str
    threshold: float | None
    minimum: Bound | None
    maximum: Bound | None
    confidence_level: float = Settings.level
    target: str | None = None
    is_joint: bool = False


def parse_gate(expression: str) -> GateCondition:
    """Return the condition that `expression` states, or raise `CalcheckError`.

    The grammar is `[target[NAME].|joint.][model[NAME].][subgroup[COL=LEVEL].]` and then
    `[range.|difference.]MEASURE[@T]`, with a limit on one or both sides. The model may come first.
    """
    text = expression.strip().translate(_UNICODE_OPERATORS)
    match = _GATE_PATTERN.fullmatch(text) if len(text) <= _MAX_EXPRESSION_LENGTH else None
    if not match or not (match["sign"] or match["first_sign"]):
        raise build_gate_error(expression, f"cannot be read. Write it in quotes, like {_EXAMPLES}.")
    scope = (match["scope"] or "").lower()
    minimum, maximum = _parse_bounds(match, expression)
    condition = GateCondition(
        expression=expression,
        model=match["leading_model"] or match["model"],
        target=match["target"],
        is_joint=bool(match["joint"]),
        subgroup=(match["selector"] or "") if match["subgroup"] else None,
        is_in_risk_range=scope.endswith("range"),
        is_difference=scope == "difference" and not match["subgroup"],
        is_subgroup_difference=scope == "difference" and bool(match["subgroup"]),
        measure=match["measure"].lower(),
        threshold=float(match["threshold"]) if match["threshold"] else None,
        minimum=minimum,
        maximum=maximum,
    )
    if problem := _find_problem(condition):
        raise build_gate_error(expression, problem)
    # A selector with "=" may be a category or a column's name, which only the data can tell.
    if condition.is_subgroup_difference and "=" not in (condition.subgroup or ""):
        return bound_absolute_difference(condition)
    return condition


def bound_absolute_difference(condition: GateCondition) -> GateCondition:
    """Return `condition` as a maximum for the absolute difference between any two subgroups.

    Each pair is taken in both orders, so a minimum of -x is a maximum of x.
    """
    bounds = [condition.maximum] if condition.maximum else []
    if condition.minimum:
        bounds.append(replace(condition.minimum, value=-condition.minimum.value))
    maximum = min(bounds, key=lambda bound: (bound.value, not bound.is_strict))
    if maximum.value <= 0:
        raise build_gate_error(
            condition.expression,
            "compares every two subgroups in both orders, so it needs a maximum above 0, as in "
            "subgroup.difference.auc<=0.05. To put one subgroup first, write "
            "subgroup[COLUMN=LEVEL]. Models are compared on all rows, as in difference.auc>0.",
        )
    return replace(condition, minimum=None, maximum=maximum)


def build_gate_error(expression: str, problem: str) -> CalcheckError:
    """Return an error that quotes the gate `expression` and continues with `problem`."""
    return CalcheckError(f"Gate {quote_value(expression)} {problem}")


def _parse_bounds(match: re.Match[str], expression: str) -> tuple[Bound | None, Bound | None]:
    sides = [(match["first"], match["first_sign"], "<"), (match["limit"], match["sign"], ">")]
    parsed = [
        (sign[0] == minimum_sign, Bound(float(value), is_strict="=" not in sign))
        for value, sign, minimum_sign in sides
        if sign
    ]
    bounds = dict(parsed)
    minimum, maximum = bounds.get(True), bounds.get(False)
    if len(bounds) < len(parsed) or (minimum and maximum and minimum.value > maximum.value):
        raise build_gate_error(
            expression, "has limits that conflict. Write a range as 0.8<=slope<=1.2."
        )
    if not all(isfinite(bound.value) for bound in bounds.values()):
        raise build_gate_error(expression, "has a limit that is not a finite number.")
    return minimum, maximum


def _find_problem(condition: GateCondition) -> str | None:
    """Return why `condition` is invalid, as the end of an error message, or None."""
    if condition.is_joint and (condition.is_in_risk_range or condition.is_subgroup_difference):
        return "needs a target: joint measures have no risk range and no subgroup differences."
    measure, valid = condition.measure, _get_valid_measures(condition)
    if measure not in valid and measure in _JOINT_MEASURES and not condition.is_joint:
        return f"names a measure of all targets together. Write joint.{measure}."
    if measure not in valid:
        choices = format_list(valid, conjunction="or", max_count=len(valid))
        hint = suggest_closest(measure, valid) or f" Use {choices}."
        return f"names no measure that exists there.{hint}"
    limits = [abs(bound.value) for bound in (condition.minimum, condition.maximum) if bound]
    proportions = _JOINT_PROPORTIONS if condition.is_joint else _PROPORTION_MEASURES
    if measure in proportions and max(limits) > 1:
        return f"has a limit above 1, but {measure} is a proportion. For 3%, write 0.03."
    if condition.threshold is not None and measure not in THRESHOLD_MEASURES:
        return f"has a threshold, but {measure} does not depend on one."
    if condition.threshold is not None and not 0 < condition.threshold < 1:
        return "needs a threshold between 0 and 1. For 10%, write @0.1."
    return None


def _get_valid_measures(condition: GateCondition) -> tuple[str, ...]:
    if condition.is_joint:
        has_coefficients = condition.subgroup is None and not condition.is_difference
        return (*_JOINT_MEASURES, "intercept", "slope") if has_coefficients else _JOINT_MEASURES
    if condition.is_in_risk_range:
        return _RISK_RANGE_MEASURES
    if condition.is_difference:
        return _DIFFERENCE_MEASURES
    if condition.is_subgroup_difference:
        return _SUBGROUP_DIFFERENCE_MEASURES
    is_unscoped = condition.model is None and condition.subgroup is None
    return _MODEL_MEASURES + ROW_COUNT_MEASURES if is_unscoped else _MODEL_MEASURES
