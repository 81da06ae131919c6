"""Choosing the `monitor` job that suits a cohort's targets and model versions."""

from dataclasses import replace

from calcheck.cohort.cohort import Cohort
from calcheck.pipeline.monitor.job import check_monitor_settings, monitor_cohort, require_one_series
from calcheck.pipeline.monitor.targets import monitor_targets
from calcheck.pipeline.monitor.version_lifetimes import compute_version_budget
from calcheck.results.monitor import MonitorResult
from calcheck.results.monitor_targets import MultiTargetMonitorResult
from calcheck.settings.fields import Settings
lazy from calcheck.pipeline.monitor.versions import monitor_versions


def run_monitor(cohort: Cohort, settings: Settings) -> MonitorResult | MultiTargetMonitorResult:
    """Return the result of `monitor` for every target and version of `cohort` under `settings`."""
    check_monitor_settings(settings)
    assert cohort.timeline
    if versions := cohort.timeline.versions:
        cohort = replace(cohort, input=replace(cohort.input, model_column=versions.column))
        if len(versions.categories) > 1:
            require_one_series(cohort, settings)
            return monitor_versions(cohort, versions, settings)
    # A sole version keeps the budget that it will have once it has a successor.
    budget = compute_version_budget(settings.false_alarm, 0) if versions else settings.false_alarm
    run_pipeline = monitor_targets if len(cohort.targets) > 1 else monitor_cohort
    result = run_pipeline(cohort, replace(settings, false_alarm=budget))
    return replace(result, settings=result.settings | {"false_alarm": settings.false_alarm})
