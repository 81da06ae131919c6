"""Uniform access to the episodes of a `monitor` result, for one target or several."""

from collections.abc import Iterator

from calcheck.messages.headline.monitor_targets import rank_targets
from calcheck.messages.targets import format_target_label
from calcheck.results.monitor import MonitorResult
from calcheck.results.monitor_targets import MultiTargetMonitorResult


def iter_monitored_parts(
    result: MonitorResult | MultiTargetMonitorResult,
) -> Iterator[tuple[str | None, MonitorResult]]:
    """Yield each target's label and result, the worst of `result` first. One has no label."""
    if isinstance(result, MonitorResult):
        yield None, result
        return
    for target in rank_targets(result):
        yield format_target_label(target), result.build_single_result(target)
