"""The calibration curve of each subgroup that alarmed, during its episode."""

from collections.abc import Sequence

import numpy as np

from calcheck.assessment.disclosure.jobs import protect_sample
from calcheck.assessment.disclosure.minimum_sizes import MIN_CURVE_PATIENT_COUNT, MIN_PATIENT_COUNT
from calcheck.assessment.single_sample import add_curve, build_estimation_context
from calcheck.messages.alarm_priority import select_plotted_alarms
from calcheck.pipeline.monitor.chart_input import ChartInput, build_alarm_mask
from calcheck.pipeline.monitor.periods import Calendar
from calcheck.results.assessment import Assessment
from calcheck.results.episodes import EpisodeCurve
from calcheck.results.monitor import Alarm, Period
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Ints, Mask
from calcheck.stats.sample import Sample


def build_episode_curves(
    alarms: Sequence[Alarm],
    charted: ChartInput,
    calendar: Calendar,
    periods: Sequence[Period],
    settings: EstimationSettings,
) -> list[EpisodeCurve]:
    """Return a curve of the `charted` rows for the main calibration `alarms`, one per subgroup.

    `periods` are the published periods of `calendar`. No curve uses a period whose totals are
    withheld, or lets the totals of fewer than 5 patients be found by subtraction.
    """
    selected = select_plotted_alarms([alarm for alarm in alarms if alarm.kind != "feed"])
    if not selected:
        return []
    cell_index = calendar.find_period_indices(charted.days).astype(np.int64)
    is_published = np.array([period.events is not None for period in periods])[cell_index]
    curves = []
    for alarm in selected:
        mask = build_alarm_mask(alarm, charted) & is_published
        mask = _drop_disclosive_cells(mask, cell_index, charted.sample)
        cell_index = 2 * cell_index + mask
        assessment = _assess_curve(charted.sample, np.flatnonzero(mask), settings)
        curves.append(
            EpisodeCurve(
                **vars(assessment),
                column=alarm.column,
                level=alarm.level,
                onset=alarm.onset or alarm.time,
                ended=alarm.ended,
            )
        )
    return curves


def _drop_disclosive_cells(mask: Mask, cell_index: Ints, sample: Sample) -> Mask:
    """Return `mask`, without the cells that it splits if it differs from whole cells by too little.

    A cell is the rows of one period that the same earlier curves hold, so its totals may be known.
    """
    inside = np.bincount(cell_index, mask)
    outside = np.bincount(cell_index) - inside
    is_minority = mask == (inside <= outside)[cell_index]
    rows = np.flatnonzero(is_minority)
    if len(rows) and sample.sampling.select_rows(rows).patient_count < MIN_PATIENT_COUNT:
        is_whole: Mask = (outside == 0)[cell_index]
        return is_whole
    return mask


def _assess_curve(sample: Sample, rows: Ints, settings: EstimationSettings) -> Assessment:
    name = "episode"
    if not len(rows) or sample.sampling.select_rows(rows).patient_count < MIN_CURVE_PATIENT_COUNT:
        return Assessment(name=name, n=len(rows), events=None, patients=0)
    sample = sample.select_rows(rows)
    totals = Assessment(
        name=name,
        n=sample.design.expanded_row_count,
        events=sample.event_count,
        patients=sample.design.patient_count,
    )
    context = build_estimation_context(sample, settings)
    return protect_sample(add_curve(totals, context, log_axes=settings.log_axes), sample, settings)
