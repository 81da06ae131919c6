"""The estimates of a result in long format, as the rows of measures.csv."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from calcheck.results.assess import AssessResult
from calcheck.results.assessment import Assessment, Comparison, NetBenefit, PooledEstimate
from calcheck.results.audit import AuditResult
from calcheck.results.monitor import MonitorResult, Period
from calcheck.results.monitor_targets import MultiTargetMonitorResult
from calcheck.results.recalibrate import UpdateResult
from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult
from calcheck.results.replay import Replay
from calcheck.results.reportable import ReportableResult, ResultWithTargets, SingleTargetResult
from calcheck.results.rules import Rule
from calcheck.results.targets import MultiTargetResult, TargetAssessments, TargetResult
from calcheck.stats.estimate import Estimate

# Outside their entry in JSON, these field names would be ambiguous.
_THRESHOLD_MEASURE_NAMES = {
    "model": "net_benefit",
    "treat_all": "net_benefit_treat_all",
    "gain": "net_benefit_gain",
    "standardised": "standardised_net_benefit",
}


class MeasureRow(NamedTuple):
    """An estimate and its identifiers. In a difference, `minus_...` names what is subtracted."""

    model: str | None = None
    column: str | None = None
    level: str | None = None
    period: str | None = None
    risk_group: int | None = None
    measure: str = ""
    threshold: float | None = None
    minus_model: str | None = None
    minus_level: str | None = None
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    n: int | None = None
    events: int | None = None

    def fill_measure(self, measure: str, value: Estimate | float | None) -> MeasureRow:
        """Return a copy of this row with the name `measure` and the estimate `value`."""
        value = value if isinstance(value, Estimate) else Estimate(value)
        return self._replace(measure=measure, **vars(value))


type _TargetRow = tuple[str | None, str, MeasureRow]
"""A target's name, its kind or `joint`, and a row."""


def iter_measure_table(result: ReportableResult) -> Iterator[tuple[object, ...]]:
    """Yield the header of measures.csv for `result`, and then its rows.

    A result with several targets has the additional columns `target` and `kind`.
    """
    version = result.calcheck_version
    if isinstance(
        result, MultiTargetResult | MultiTargetRecalibrateResult | MultiTargetMonitorResult
    ):
        yield ("target", "kind", *MeasureRow._fields, "calcheck_version")
        yield from ((name, kind, *row, version) for name, kind, row in _iter_target_rows(result))
    else:
        yield (*MeasureRow._fields, "calcheck_version")
        yield from ((*row, version) for row in iter_measure_rows(result))


def _iter_target_rows(result: ResultWithTargets) -> Iterator[_TargetRow]:
    if isinstance(result, MultiTargetMonitorResult):
        for target in result.targets:
            rows = iter_measure_rows(result.build_single_result(target))
            yield from ((target.name, target.kind, row) for row in rows)
        for comparison in result.comparisons:
            rows = _iter_comparison_rows(comparison.differences)
            yield from ((comparison.target, "versions", row) for row in rows)
    elif isinstance(result, MultiTargetRecalibrateResult):
        yield from _iter_assessed_target_rows(result.evaluation)
        yield from ((None, "joint", row) for row in _iter_coefficient_rows(result))
    else:
        yield from _iter_assessed_target_rows(result)


def _iter_assessed_target_rows(result: TargetAssessments) -> Iterator[_TargetRow]:
    for target in result.targets:
        yield from ((target.name, target.kind, row) for row in _iter_model_rows(target))
    class_names = [target.name for target in result.targets if target.kind == "class"]
    for model in result.joint:
        template = MeasureRow(model=model.name)
        yield from ((None, "joint", row) for row in _iter_field_rows(model.metrics, template))
        for measure, values in (("intercept", model.intercepts), ("slope", model.slopes)):
            for name, value in zip(class_names[1:], values, strict=False):
                yield name, "joint", template.fill_measure(f"multinomial_{measure}", value)
        for group in model.subgroups:
            base = template._replace(column=group.column, level=group.level, n=group.n)
            yield from ((None, "joint", row) for row in _iter_field_rows(group.metrics, base))
    for comparison in result.joint_comparisons:
        template = MeasureRow(model=comparison.first, minus_model=comparison.second)
        for row in _iter_field_rows(comparison.metrics, template, "difference."):
            yield None, "joint", row


def _iter_model_rows(result: AssessResult | TargetResult) -> Iterator[MeasureRow]:
    for model in result.models:
        yield from _iter_assessment_rows(model, MeasureRow())
    for comparison in result.comparisons:
        yield from _iter_comparison_rows(comparison)
    for rule in result.rules:
        yield from _iter_rule_rows(rule)


def iter_measure_rows(result: SingleTargetResult) -> Iterator[MeasureRow]:
    """Yield a row for each estimate in `result`, except the points of curves."""
    if isinstance(result, AuditResult):
        yield from _iter_audit_rows(result)
        return
    if isinstance(result, MonitorResult):
        yield from _iter_assessment_rows(result.overall, MeasureRow())
        for period in result.periods:
            yield from _iter_assessment_rows(period, MeasureRow(period=period.period))
            yield from _iter_prediction_rows(period)
        return
    if isinstance(result, AssessResult):
        yield from _iter_model_rows(result)
        return
    for model in result.models:
        yield from _iter_assessment_rows(model, MeasureRow())
    if result.evaluation:
        yield from _iter_comparison_rows(result.evaluation.difference)
    yield from _iter_coefficient_rows(result)
    if result.replay:
        yield from _iter_replay_rows(result.replay)


def _iter_replay_rows(replay: Replay) -> Iterator[MeasureRow]:
    for policy in replay.policies:
        template = MeasureRow(model=f"policy.{policy.name}")
        yield template.fill_measure("update_count", len(policy.updates))
        yield from _iter_field_rows(policy, template)
        for entry in policy.net_benefit:
            row = template._replace(threshold=entry.threshold)
            yield row.fill_measure("net_benefit", entry.value)
    for pair in replay.differences:
        template = MeasureRow(model=f"policy.{pair.first}", minus_model=f"policy.{pair.second}")
        yield from _iter_field_rows(pair, template, "difference.")
        for entry in pair.net_benefit:
            row = template._replace(threshold=entry.threshold)
            yield row.fill_measure("difference.net_benefit", entry.value)


def _iter_coefficient_rows(result: UpdateResult) -> Iterator[MeasureRow]:
    for term in result.coefficients:
        yield MeasureRow(model="update").fill_measure(f"coefficient.{term.term}", term.value)


def _iter_assessment_rows(assessment: Assessment, template: MeasureRow) -> Iterator[MeasureRow]:
    template = template._replace(model=assessment.name, n=assessment.n, events=assessment.events)
    yield template.fill_measure("mean_prediction", assessment.mean_prediction)
    for source in (assessment, assessment.metrics, assessment.follow_up):
        yield from _iter_field_rows(source, template)
    yield template.fill_measure("ici_noise_floor", assessment.ici_noise_floor)
    for benefit in assessment.net_benefit:
        yield from _iter_threshold_rows(benefit, template._replace(threshold=benefit.threshold))
    for alerts in assessment.alerts:
        row = template._replace(threshold=alerts.threshold)
        yield from _iter_field_rows(alerts, row, "alerts.")
        for key in ("encounters", "event_encounters", "alert_count"):
            yield row.fill_measure(f"alerts.{key}", getattr(alerts, key))
    if risk_range := assessment.risk_range:
        yield from _iter_field_rows(
            risk_range, template._replace(n=risk_range.n, events=risk_range.events), "range."
        )
    for rank, risk_group in enumerate(assessment.risk_groups, 1):
        row = template._replace(risk_group=rank, n=risk_group.n, events=risk_group.events)
        yield row.fill_measure("predicted", risk_group.predicted)
        yield from _iter_field_rows(risk_group, row)
    yield from _iter_pooled_rows(assessment.pooled, template, "pooled")
    for group in assessment.subgroups:
        row = template._replace(column=group.column, level=group.level, n=None, events=None)
        yield from _iter_assessment_rows(group, row)
        for entry in group.differences:
            difference_row = row._replace(minus_level=entry.minus, threshold=entry.threshold)
            yield difference_row.fill_measure(f"difference.{entry.measure}", entry.difference)


def _iter_audit_rows(result: AuditResult) -> Iterator[MeasureRow]:
    """Yield the rows of `result`. A subgroup's `level` is its condition, and it has no `column`."""
    template = MeasureRow(model=result.model)
    overall = template._replace(n=result.n, events=result.events)
    yield overall.fill_measure("predicted", result.predicted)
    yield from _iter_field_rows(result, overall)
    for group in result.subgroups:
        row = template._replace(level=group.where, n=group.n, events=group.events)
        yield row.fill_measure("predicted", group.predicted)
        yield from _iter_field_rows(group, row)
        for change in group.decisions:
            for key in ("newly_treated", "no_longer_treated"):
                yield row._replace(threshold=change.threshold).fill_measure(
                    key, getattr(change, key)
                )
    for trend in result.trends:
        row = template._replace(
            column=trend.column, level=f"{trend.high:g}", minus_level=f"{trend.low:g}"
        )
        yield from _iter_field_rows(trend, row, "trend.")
    for profile in result.profiles:
        for point in profile.points:
            row = template._replace(column=profile.column, level=point.label, n=point.n)
            yield from _iter_field_rows(point, row, "profile.")
    for limit in result.detection_limits:
        row = template._replace(level=f"{limit.proportion:g}")
        yield row.fill_measure("detection_limit", limit.odds_ratio)


def _iter_prediction_rows(period: Period) -> Iterator[MeasureRow]:
    template = MeasureRow(model=period.name, period=period.period)
    yield template.fill_measure("volume", period.volume)
    yield template.fill_measure("predictions.mean", period.predictions.mean)
    yield template.fill_measure("predictions.shift", period.predictions.shift)
    for entry in period.predictions.flagged:
        yield template._replace(threshold=entry.threshold).fill_measure(
            "predictions.flagged", entry.share
        )


def _iter_threshold_rows(benefit: NetBenefit, template: MeasureRow) -> Iterator[MeasureRow]:
    for row in _iter_field_rows(benefit, template):
        yield row._replace(measure=_THRESHOLD_MEASURE_NAMES.get(row.measure, row.measure))


def _iter_rule_rows(rule: Rule) -> Iterator[MeasureRow]:
    for benefit in rule.net_benefit:
        yield from _iter_threshold_rows(
            benefit, MeasureRow(model=rule.name, threshold=benefit.threshold)
        )
        for entry in benefit.differences:
            row = MeasureRow(
                model=entry.first, minus_model=entry.second, threshold=benefit.threshold
            )
            yield row.fill_measure("difference.net_benefit", entry.difference)
    if not rule.net_benefit:
        yield from _iter_field_rows(rule, MeasureRow(model=rule.name))


def _iter_comparison_rows(comparison: Comparison) -> Iterator[MeasureRow]:
    template = MeasureRow(model=comparison.first, minus_model=comparison.second)
    yield from _iter_field_rows(comparison, template, "difference.")
    for entry in comparison.net_benefit:
        row = template._replace(threshold=entry.threshold)
        yield row.fill_measure("difference.net_benefit", entry.difference)
        for key, value in vars(entry).items():
            if key not in {"threshold", "difference"}:
                yield row.fill_measure(f"difference.{key}", value)
    for alerts in comparison.alerts:
        row = template._replace(threshold=alerts.threshold)
        yield from _iter_field_rows(alerts, row, "difference.alerts.")
    yield from _iter_pooled_rows(comparison.pooled, template, "pooled.difference")


def _iter_pooled_rows(
    entries: Sequence[PooledEstimate], template: MeasureRow, prefix: str
) -> Iterator[MeasureRow]:
    for entry in entries:
        row = template._replace(column=entry.column, threshold=entry.threshold)
        yield from _iter_field_rows(entry, row, f"{prefix}.{entry.measure}.")
        for key in ("tau", "i_squared"):
            yield row.fill_measure(f"{prefix}.{entry.measure}.{key}", getattr(entry, key))


def _iter_field_rows(
    source: object, template: MeasureRow, prefix: str = ""
) -> Iterator[MeasureRow]:
    """Yield a row for each `Estimate` field of `source`, so that new fields need no code here."""
    for name, value in (vars(source) if source else {}).items():
        if isinstance(value, Estimate):
            yield template.fill_measure(prefix + name, value)
