"""Removing from a result the fields that the disclosure pass has decided to withhold."""

from collections.abc import Iterable, Sequence
from dataclasses import MISSING, fields, replace
from math import ceil, floor, log10, sqrt
from typing import Any

from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.results.alerts import ALERT_MEASURES, AlertMeasures
from calcheck.results.assessment import (
    Accuracy,
    Assessment,
    Comparison,
    DecisionCurve,
    NetBenefit,
    NetBenefitDifference,
    Subgroup,
)
from calcheck.results.monitor import Period
from calcheck.results.notes import Note
from calcheck.results.rules import Rule
from calcheck.stats.estimate import Estimate

POINTWISE_ERRORS = ("e50", "e90", "emax")
"""Each is the error at one row, or between two. The ICI is a mean over all rows."""
FITTED_SQUARES = ("eci", "brier_miscalibration", "brier_discrimination")
"""Each sums squared fitted rates, so it can give the event rate of a level that is withheld."""

# None is a sum over rows. The slopes say nothing about the number of events.
_SLOPES = ("slope", "cox_slope")
# These are not sums either, but their last digits determine the number of events: an AUC is a
# fraction with that number in its denominator, and an intercept is nearly linear in it.
_ROUNDED_MEASURES = (
    *("intercept", "joint_intercept", "auc", "harrell_c", "uno_c"),
    *("ici", *POINTWISE_ERRORS),
)
# These depend on the predictions alone, or on the group's totals.
_OUTCOME_FREE_FIELDS = {"treated_share", "treat_all"}
_ASSESSMENT_FIELDS = {field.name for field in fields(Assessment)}


def add_note[T: Assessment](part: T, note: Note) -> T:
    """Return `part` with `note` appended, unless it already has that note."""
    return part if note in part.notes else replace(part, notes=[*part.notes, note])


def redact_totals[T: Assessment](part: T, note: Note, *, keep_non_additive: bool) -> T:
    """Return only the identity and size of `part`, with `note` as the reason.

    Fields are kept by name, so a new field is withheld by default. `keep_non_additive` also keeps
    the measures that are not sums, mostly rounded, if the group has a smooth curve.
    """
    kept: dict[str, Any] = {
        field.name: getattr(part, field.name)
        for field in fields(part)
        if (field.default is MISSING and field.default_factory is MISSING)
        or (isinstance(part, Period) and field.name not in _ASSESSMENT_FIELDS)
    }
    kept |= {"events": None, "metrics": type(part.metrics)(), "notes": [note]}
    if keep_non_additive and part.curve and part.curve.method != "observed_rates":
        rarer_count = min(part.events or 0, part.n - (part.events or 0)) * part.patients / part.n
        values = {
            key: value if key in _SLOPES else _round_estimate(value, rarer_count)
            for key, value in vars(part.metrics).items()
            if key in _SLOPES + _ROUNDED_MEASURES
        }
        kept["metrics"] = replace(kept["metrics"], **values)
        kept["standard_errors"] = {
            key: error for key, error in part.standard_errors.items() if key in _SLOPES
        }
    return type(part)(**kept)


def redact_errors[T: Assessment](part: T, keys: Iterable[str], *, in_range: bool) -> T:
    """Return `part` without the measures `keys`, and if `in_range` without the range's Emax."""
    risk_range = part.risk_range
    return replace(
        part,
        metrics=replace(part.metrics, **dict.fromkeys(keys, Estimate())),
        risk_range=replace(risk_range, emax=Estimate()) if risk_range and in_range else risk_range,
    )


def redact_curve_readings[T: Assessment](part: T) -> T:
    """Return `part` without the values that are read from single points of its curve."""
    benefits = [
        replace(
            benefit,
            observed_risk=Estimate(),
            overtreated=None,
            undertreated=None,
            wrong_side_share=Estimate(),
        )
        for benefit in part.net_benefit
    ]
    return replace(part, largest_error=None, departures=[], net_benefit=benefits)


def redact_decision[T: Accuracy](decision: T) -> T:
    """Return `decision` without the estimates that depend on the flagged patients' outcomes."""
    withheld: dict[str, Any] = {
        name: Estimate()
        for name, value in vars(decision).items()
        if isinstance(value, Estimate) and name not in _OUTCOME_FREE_FIELDS
    }
    if isinstance(decision, NetBenefit):
        withheld |= {"overtreated": None, "undertreated": None}
    return replace(decision, **withheld)


def select_curve_points[T](curve: T, is_kept: Sequence[bool]) -> T:
    """Return the calibration or decision `curve` with only the points that `is_kept` marks."""
    lines = {
        name: [value for value, keep in zip(values, is_kept, strict=True) if keep]
        for name, values in vars(curve).items()
        if isinstance(values, list)
    }
    return type(curve)(**(vars(curve) | lines))


def redact_subgroup_differences(groups: Sequence[Subgroup]) -> list[Subgroup]:
    """Return `groups` without each difference for which either group's value is withheld."""
    by_name = {(group.column, group.level): group for group in groups}
    redacted = []
    for group in groups:
        differences = []
        for entry in group.differences:
            pair = group, by_name[group.column, entry.minus]
            is_published = all(_has_estimate(side, entry.measure, entry.threshold) for side in pair)
            differences.append(entry if is_published else replace(entry, difference=Estimate()))
        redacted.append(replace(group, differences=differences))
    return redacted


def redact_comparison[T: Comparison](comparison: T, models: Sequence[Assessment]) -> T:
    """Return `comparison` without each difference for which one of `models` withholds its value."""
    pair = [model for model in models if model.name in {comparison.first, comparison.second}]
    benefits = [
        entry
        if all(_has_estimate(model, "net_benefit", entry.threshold) for model in pair)
        else NetBenefitDifference(threshold=entry.threshold, difference=Estimate())
        for entry in comparison.net_benefit
    ]
    if any(model.mean_prediction is None for model in pair):
        comparison = type(comparison)(
            first=comparison.first, second=comparison.second, net_benefit=[]
        )
    alerts = [_redact_alert_differences(entry, pair) for entry in comparison.alerts]
    return replace(comparison, net_benefit=benefits, alerts=alerts)


def _redact_alert_differences(entry: AlertMeasures, models: Sequence[Assessment]) -> AlertMeasures:
    withheld: dict[str, Any] = {
        key: Estimate()
        for key in ALERT_MEASURES
        if not all(_has_estimate(model, f"alerts.{key}", entry.threshold) for model in models)
    }
    return replace(entry, **withheld)


def redact_rule(rule: Rule, models: Sequence[Assessment], *, is_published: bool) -> Rule:
    """Return `rule` without its differences from the withheld values of `models`.

    Unless `is_published`, the rule also loses every estimate that depends on outcomes.
    """
    if not is_published:
        rule = replace(
            redact_decision(rule),
            net_benefit=list(map(redact_decision, rule.net_benefit)),
            decision_curve=DecisionCurve(threshold=[], model=[], lower=[], upper=[], treat_all=[]),
        )
    benefits = [
        replace(
            benefit,
            differences=[
                entry
                if is_published and _has_estimate(model, "net_benefit", benefit.threshold)
                else replace(entry, difference=Estimate())
                for entry, model in zip(benefit.differences, models, strict=True)
            ],
        )
        for benefit in rule.net_benefit
    ]
    return replace(rule, net_benefit=benefits)


def _round_estimate(value: Estimate, rarer_count: float) -> Estimate:
    """Round to about the influence of `MIN_PATIENT_COUNT` patients, and the limits outward.

    One patient's influence is about the standard error over the root of `rarer_count`, the number
    of patients with the rarer outcome. An interval is about four standard errors wide.
    """
    if value.estimate is None or value.lower is None or value.upper is None:
        return Estimate()
    influence = (value.upper - value.lower) / 4 / sqrt(max(rarer_count, 1))
    if not 0 < MIN_PATIENT_COUNT * influence <= 1:
        return Estimate()
    # A step of up to 1 divides 1, so a proportion stays between 0 and 1.
    unit = 10.0 ** floor(log10(MIN_PATIENT_COUNT * influence))
    step = next(k * unit for k in (2, 5, 10) if k * unit >= MIN_PATIENT_COUNT * influence)
    multiples = round(value.estimate / step), floor(value.lower / step), ceil(value.upper / step)
    return Estimate(*(round(multiple * step, 12) for multiple in multiples))


def _has_estimate(part: Assessment, measure: str, threshold: float | None) -> bool:
    return part.get_estimate(measure, threshold).estimate is not None
