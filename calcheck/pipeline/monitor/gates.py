"""Evaluating the gates of `monitor`, on the latest complete period and on the alarms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calcheck.assessment.alert_analysis import analyse_alerts
from calcheck.assessment.alerts import add_subgroup_alerts
from calcheck.assessment.disclosure.jobs import protect_period_subgroups
from calcheck.assessment.gates.alarms import build_alarm_gate
from calcheck.assessment.gates.preparation import prepare_gates
from calcheck.assessment.gates.syntax import GateCondition, build_gate_error, parse_gate
from calcheck.assessment.gates.verdicts import (
    downgrade_gates_for_dropped_rows,
    evaluate_gate,
    select_worst_verdict,
)
from calcheck.assessment.subgroups import assess_subgroups, mark_independent_subgroups
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.dates import Days
from calcheck.cohort.ledger import EXCLUSION_REASONS, RowLedger, RowTotals, select_usable_rows
from calcheck.pipeline.monitor.latest_rows import (
    PeriodSpan,
    assess_latest_predictions,
    may_be_withheld,
    select_latest_span,
)
from calcheck.pipeline.monitor.period_assessment import build_empty_assessment
from calcheck.pipeline.monitor.periods import Calendar, build_calendar, parse_date_setting
from calcheck.pipeline.monitor.staleness import explain_stale_period
from calcheck.results.assessment import Assessment, Subgroup
from calcheck.results.gates import Gate, GateCheck
from calcheck.results.input import Input
from calcheck.results.monitor import Alarm, Period
from calcheck.results.notes import Note
from calcheck.settings.fields import Settings
from calcheck.settings.names import format_command
from calcheck.stats.arrays import Mask
from calcheck.stats.estimate import Estimate
from calcheck.text import quote_value

_OUTCOME_FREE_PREDICTION_MEASURES = ("mean_prediction", "treated_share", "patients_flagged")
_OUTCOME_FREE_ROW_COUNTS = ("rows_read", "rows_dropped")
_OUTCOME_REASONS = ("missing_outcome", "missing_follow_up", "outcome_not_due", "window_incomplete")


def skip_inapplicable_gates(
    settings: Settings, config_gates: Sequence[str]
) -> tuple[Settings, list[Note]]:
    """Return `settings` without the `config_gates` that only `assess` supports, and their notes."""
    skipped = _select_unsupported(config_gates)
    notes = [
        Note("gate_not_judged", f"The config's gate {quote_value(gate)} does not apply to monitor.")
        for gate in skipped
    ]
    return replace(settings, gate=tuple(g for g in settings.gate if g not in skipped)), notes


def prepare_period_gates(settings: Settings) -> tuple[list[GateCondition], Settings]:
    """Return `prepare_gates(settings)`, after rejecting gates that `monitor` does not support."""
    if unsupported := _select_unsupported(settings.gate):
        problem = f"cannot be judged by monitor. Use {format_command('assess')}."
        raise build_gate_error(unsupported[0], problem)
    return prepare_gates(settings)


def _select_unsupported(expressions: Sequence[str]) -> list[str]:
    conditions = map(parse_gate, expressions)
    return [
        gate.expression
        for gate in conditions
        if gate.is_in_risk_range or gate.is_difference or gate.is_joint
    ]


def evaluate_period_gates(
    conditions: Sequence[GateCondition], cohort: Cohort, period: Period | None, settings: Settings
) -> list[Gate]:
    """Return the gates of `conditions` on `cohort`, under `settings`.

    A gate that needs outcomes judges `period`, and is inconclusive if that is None or stale. The
    others judge the latest rows.
    """
    assert cohort.timeline
    if not conditions:
        return []
    calendar = build_calendar(cohort.timeline, settings.every)
    gates = _evaluate_complete_period(conditions, cohort, period, settings)
    if reason := _explain_staleness(cohort, period, settings):
        gates = [_mark_stale(gate, reason) for gate in gates]
    for index, condition in enumerate(conditions):
        if (span := _select_outcome_free_span(condition, cohort, calendar, settings)) is None:
            continue
        is_same_period = period is not None and span.label == period.period
        latest = gates[index]
        if latest.reason or not is_same_period:
            latest = _evaluate_latest_rows(condition, conditions, cohort, calendar, span, settings)
        if reason := explain_stale_period(
            cohort.timeline, span.stop, calendar.every, settings, needs_outcomes=False
        ):
            latest = _mark_stale(latest, reason)
        if condition.measure != "rows_dropped":
            gates[index] = latest
        elif not is_same_period:  # This limit also replaces the rule on the lost rows of `period`.
            gates[index] = merge_gates([gates[index], latest])
    return gates


def merge_gates(gates: Sequence[Gate]) -> Gate:
    """Return the worst of `gates`, which have one condition, with the checks of all of them."""
    verdict = select_worst_verdict(gate.verdict for gate in gates)
    worst = next(gate for gate in gates if gate.verdict == verdict)
    return replace(worst, checks=[check for gate in gates for check in gate.checks])


def _select_outcome_free_span(
    condition: GateCondition, cohort: Cohort, calendar: Calendar, settings: Settings
) -> PeriodSpan | None:
    """Return the latest periods that `condition` can judge without outcomes, or else None."""
    assert cohort.timeline
    measure = condition.measure
    if measure not in _OUTCOME_FREE_ROW_COUNTS + _OUTCOME_FREE_PREDICTION_MEASURES:
        return None
    is_count = measure in {*_OUTCOME_FREE_ROW_COUNTS, "patients_flagged"}
    span = select_latest_span(cohort.timeline, calendar, is_count=is_count)
    if span is None or measure in _OUTCOME_FREE_ROW_COUNTS:
        return span
    if settings.population_prevalence:  # Its weights depend on the outcomes.
        return None
    return None if may_be_withheld(cohort.timeline, calendar, span) else span


def _evaluate_latest_rows(
    condition: GateCondition,
    conditions: Sequence[GateCondition],
    cohort: Cohort,
    calendar: Calendar,
    span: PeriodSpan,
    settings: Settings,
) -> Gate:
    """Return the gate of `condition`, one of `conditions`, on the rows of `cohort` in `span`."""
    summary = _count_rows_between(cohort, span.start, span.stop, _OUTCOME_REASONS)
    model = assess_latest_predictions(cohort, calendar, span, settings)
    models = [_add_absent_subgroups(model, cohort, condition)]
    use_estimate = settings.gate_on == "estimate"
    gate = evaluate_gate(condition, models, [], summary, use_estimate=use_estimate)
    gate = _label_with_period(gate, span.label)
    return downgrade_gates_for_dropped_rows([gate], conditions, summary)[0]


def _mark_stale(gate: Gate, reason: str) -> Gate:
    checks = [replace(check, verdict="inconclusive") for check in gate.checks]
    return replace(gate, verdict="inconclusive", checks=checks, reason=reason)


def _evaluate_complete_period(
    conditions: Sequence[GateCondition], cohort: Cohort, period: Period | None, settings: Settings
) -> list[Gate]:
    assert cohort.timeline
    model: Assessment = period or build_empty_assessment(cohort)
    summary = _count_rows_between(cohort, period.start, period.end) if period else cohort.input
    if period and period.n and any(condition.subgroup is not None for condition in conditions):
        is_in_period = _is_between(cohort.timeline.days, period.start, period.end)
        selected = cohort.select_rows(is_in_period)
        subgroups = assess_subgroups(selected, selected.predictions[0], settings)
        subgroups = protect_period_subgroups(period, subgroups, selected, settings)
        alerts = analyse_alerts(cohort, cohort.predictions[0], settings)
        subgroups = add_subgroup_alerts(subgroups, alerts, cohort.groupings, is_in_period)
        model = replace(model, subgroups=mark_independent_subgroups(subgroups, [selected]))
    use_estimate, gates = settings.gate_on == "estimate", []
    for condition in conditions:
        models = [_add_absent_subgroups(model, cohort, condition)]
        gate = evaluate_gate(condition, models, [], summary, use_estimate=use_estimate)
        gates.append(_label_with_period(gate, period.period if period else None))
    return downgrade_gates_for_dropped_rows(gates, conditions, summary)


def evaluate_alarm_gate(
    alarms: Sequence[Alarm],
    conditions: Sequence[GateCondition],
    cohort: Cohort,
    latest_period: Period | None,
    settings: Settings,
) -> list[Gate]:
    """Return the `fail_on_alarm` gate for `alarms`, as a list.

    It cannot pass if `cohort` lost more rows than `conditions` allow between `settings.since` and
    the end of `latest_period`, or if that period is stale. Later rows may be waiting for outcomes.
    """
    start = parse_date_setting("since", settings.since)
    summary = _count_rows_between(
        cohort, str(start.start) if start else None, latest_period.end if latest_period else None
    )
    gate = build_alarm_gate(alarms)
    if gate.verdict == "pass" and (reason := _explain_staleness(cohort, latest_period, settings)):
        return [replace(gate, verdict="inconclusive", reason=reason)]
    return downgrade_gates_for_dropped_rows([gate], conditions, summary)


def _explain_staleness(cohort: Cohort, period: Period | None, settings: Settings) -> str | None:
    """Return why the complete `period` of `cohort` is stale, or else None."""
    assert cohort.timeline
    if period is None:
        return None
    every = build_calendar(cohort.timeline, settings.every).every
    return explain_stale_period(cohort.timeline, period.end, every, settings, needs_outcomes=True)


def _is_between(days: Days, start: str | None, stop: str | None) -> Mask:
    mask = ~np.isnat(days)
    if start:
        mask &= days >= np.datetime64(start)
    if stop:
        mask &= days < np.datetime64(stop)
    return mask


def _count_rows_between(
    cohort: Cohort, start: str | None, stop: str | None, ignored_reasons: Sequence[str] = ()
) -> Input:
    """Return the counts of the rows from `start` to before `stop`, apart from `ignored_reasons`.

    Dropped rows without a date could belong to any period, so each period counts all of them if
    they are a material part of the whole file.
    """
    assert cohort.timeline
    rows = cohort.timeline.unfiltered_rows
    in_range = _is_between(rows.days, start, stop)
    masks_by_reason = {
        reason: [mask[in_range] for mask in masks]
        for reason, masks in rows.masks_by_reason.items()
        if reason not in ignored_reasons
    }
    weight = None if rows.weight is None else rows.weight[in_range]
    _, ledger = select_usable_rows(
        masks_by_reason, rows.is_event[in_range], rows.row_counts[in_range], weight
    )
    is_undated = np.isnat(rows.days) & ~rows.get_omitted_mask(*EXCLUSION_REASONS)
    undated = RowTotals.from_mask(is_undated, rows.is_event, rows.count, rows.weight)
    undated += cohort.unmatched_outcomes
    if not RowLedger(used=cohort.ledger.used, dropped=undated).has_material_loss:
        return ledger.update_input(cohort.input)
    summary = ledger.add_dropped("missing_time", undated).update_input(cohort.input)
    return replace(summary, has_material_loss=True)


def _add_absent_subgroups(
    model: Assessment, cohort: Cohort, condition: GateCondition
) -> Assessment:
    """Return `model` with an empty subgroup for `condition.subgroup` if this period lacks it.

    If `model` has no subgroups, it gains an empty one for every category of `cohort`.
    """
    present = {(subgroup.column, subgroup.level) for subgroup in model.subgroups}
    requested = (condition.subgroup or "").strip().casefold()
    absent = [
        Subgroup(**vars(build_empty_assessment(cohort)), column=grouping.column, level=category)
        for grouping in cohort.groupings
        for category in grouping.categories
        if (grouping.column, category) not in present
        and (not present or requested == f"{grouping.column}={category}".casefold())
    ]
    return replace(model, subgroups=[*model.subgroups, *absent])


def _label_with_period(gate: Gate, period: str | None) -> Gate:
    """Prefix each check's subject with `period`. A gate without checks becomes inconclusive."""
    if period is None or not gate.checks:
        subject = period or "want of a complete period"
        check = GateCheck(subject=subject, value=Estimate(), verdict="inconclusive")
        return replace(gate, verdict="inconclusive", checks=[check])
    checks = [
        replace(check, subject=f"{period}, {check.subject}".removesuffix(", overall"))
        for check in gate.checks
    ]
    return replace(gate, checks=checks)
