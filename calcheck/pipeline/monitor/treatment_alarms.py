"""Marking the alarms that treatment of flagged patients could explain."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calcheck.pipeline.monitor.chart_input import ChartInput, build_alarm_mask
from calcheck.results.monitor import Alarm
from calcheck.settings.fields import Settings
from calcheck.stats.monitoring.threshold_step import find_threshold_step
from calcheck.stats.sample import Sample

# Fewer events at high risks lower the level, the slope and the AUC.
_TREATMENT_DIRECTIONS = {"overprediction", "too_extreme", "auc_drop"}


def mark_possible_treatment(
    alarms: Sequence[Alarm], chart_input: ChartInput, settings: Settings
) -> list[Alarm]:
    """Return `alarms`, with `treatment_threshold` where their rows in `chart_input` show a step.

    With `settings.treated`, the treated rows are already excluded, so nothing is marked.
    """
    marked, sample = list(alarms), chart_input.sample
    for index, alarm in enumerate(alarms):
        if settings.treated or alarm.direction not in _TREATMENT_DIRECTIONS:
            continue
        if len(rows := np.flatnonzero(build_alarm_mask(alarm, chart_input))):
            # `Sample.select_rows` would rank the log odds, which takes three times as long.
            outcome, sampling = sample.outcome.select_rows(rows), sample.sampling.select_rows(rows)
            episode = Sample.from_arrays(outcome, sample.risk[rows], sampling)
            step = find_threshold_step(episode, settings.threshold)
            marked[index] = replace(alarm, treatment_threshold=step)
    return marked
