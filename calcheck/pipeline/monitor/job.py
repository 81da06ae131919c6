"""The `monitor` job."""

from dataclasses import replace

from calcheck.assessment.alert_analysis import analyse_alerts
from calcheck.assessment.alerts import add_overall_alerts, add_partition_alerts
from calcheck.assessment.disclosure.charts import protect_charts
from calcheck.assessment.disclosure.jobs import protect_periods
from calcheck.assessment.gates.verdicts import combine_gate_verdicts
from calcheck.assessment.run_summary import build_study_context, collect_run_notes
from calcheck.assessment.single_sample import assess_sample
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.stages.unstack import require_one_stacked_model
from calcheck.errors import CalcheckError
from calcheck.messages.cautions import iter_model_warnings
from calcheck.messages.headline.monitor import build_monitor_headline
from calcheck.messages.monitoring import iter_incomplete_outcome_notes, iter_monitor_findings
from calcheck.messages.notes import merge_group_notes
from calcheck.pipeline.monitor.detection import detect_alarms
from calcheck.pipeline.monitor.duplicated_loads import drop_copies
from calcheck.pipeline.monitor.episode_curves import build_episode_curves
from calcheck.pipeline.monitor.feed_series import build_feed_series
from calcheck.pipeline.monitor.gates import (
    evaluate_alarm_gate,
    evaluate_period_gates,
    prepare_period_gates,
)
from calcheck.pipeline.monitor.period_assessment import assess_periods
from calcheck.pipeline.monitor.periods import build_calendar, parse_date_setting
from calcheck.results.monitor import MonitorResult
from calcheck.settings.fields import Settings
from calcheck.settings.names import Metavar, format_command, format_setting
from calcheck.settings.validation import require_one_model
from calcheck.stats.arrays import Mask


def check_monitor_settings(settings: Settings) -> None:
    """Raise `CalcheckError` unless `settings` describe a run over time."""
    if not settings.time:
        example = format_setting("time", Metavar("COLUMN"))
        raise CalcheckError(f"monitor needs the column of dates: add {example}.")
    parse_date_setting("reference_until", settings.reference_until)
    parse_date_setting("since", settings.since)
    prepare_period_gates(settings)


def require_one_series(cohort: Cohort, settings: Settings) -> None:
    """Refuse a `cohort` that `settings` give several models or imputations."""
    require_one_stacked_model(cohort, "monitor follows")
    if cohort.targets[0].predictions[1:]:  # Several columns may be one model of several targets.
        require_one_model(settings, "monitor follows")
    if cohort.imputed:
        raise CalcheckError(
            "monitor cannot pool imputations: a chart and its alarms follow one series of "
            "predictions. Monitor the predictions that were made in practice, or compare periods "
            f"with {format_command('assess', by=Metavar('PERIOD'))}."
        )


def monitor_cohort(
    cohort: Cohort, settings: Settings, is_incomplete: Mask | None = None
) -> MonitorResult:
    """Return the periods, control charts, alarms and gates of `cohort` under `settings`.

    `is_incomplete` is as in `detect_alarms`.
    """
    check_monitor_settings(settings)
    require_one_series(cohort, settings)
    conditions, settings = prepare_period_gates(settings)
    timeline = cohort.timeline
    assert timeline
    calendar = build_calendar(timeline, settings.every)
    alarms, feed, drift, charted, is_complete, complete, sample = detect_alarms(
        cohort, settings, is_incomplete
    )
    if feed.is_copy.any():
        is_complete = is_complete[~feed.is_copy[timeline.unfiltered_rows.is_used]]
        cohort = drop_copies(cohort, feed.is_copy)
        timeline = cohort.timeline or timeline
    periods = list(assess_periods(cohort, calendar, feed.is_incomplete, settings))
    (prediction,) = complete.predictions
    period_indices = calendar.find_period_indices(timeline.days)
    overall, periods = protect_periods(
        assess_sample(prediction.name, sample, settings)[0],
        periods,
        cohort,
        period_indices=period_indices,
        overall_sample=sample,
        is_overall=is_complete,
        settings=settings,
    )
    alerts = analyse_alerts(cohort, cohort.predictions[0], settings)
    periods = add_partition_alerts(periods, alerts, period_indices)
    overall = add_overall_alerts(
        overall, alerts if complete is cohort else analyse_alerts(complete, prediction, settings)
    )
    charts = protect_charts([*drift.cusum, *drift.slope_cusum], charted.days, charted.sample.design)

    overall = replace(
        overall, notes=[*iter_model_warnings(overall, cohort.targets[0].kind), *overall.notes]
    )
    latest = next((period for period in reversed(periods) if period.complete), None)
    gates = evaluate_period_gates(conditions, cohort, latest, settings)
    if settings.fail_on_alarm:
        gates += evaluate_alarm_gate(alarms, conditions, complete, latest, settings)
    result = MonitorResult(
        settings=settings.to_record("monitor"),
        notes=[
            *iter_incomplete_outcome_notes(periods),
            *collect_run_notes(complete, [overall], settings),
            *drift.notes,
            *merge_group_notes({period.period: period for period in periods}),
        ],
        input=complete.input,
        context=build_study_context(settings),
        every=calendar.every,
        overall=overall,
        periods=periods,
        cusum=charts[: len(drift.cusum)],
        slope_cusum=charts[len(drift.cusum) :],
        subgroup_charts=drift.subgroup_charts,
        monitored=drift.monitored,
        alarms=alarms,
        episode_curves=build_episode_curves(alarms, charted, calendar, periods, settings),
        feed_series=build_feed_series(alarms, timeline.unfiltered_rows, feed.streams, calendar),
        gates=gates,
        gated_period=latest.period if conditions and latest else None,
        verdict=combine_gate_verdicts(gates),
        findings=list(iter_monitor_findings(alarms, drift.monitored, settings)),
    )
    return replace(result, headline=build_monitor_headline(result))
