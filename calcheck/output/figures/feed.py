"""The volume and scores over time of each subgroup with a feed alarm."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from calcheck.messages.feed_alarms import is_spread_change
from calcheck.output.episodes import iter_monitored_parts
from calcheck.output.figures import layout, style
from calcheck.output.figures.layout import LEFT_MARGIN, LINE_HEIGHT, PADDING, PANEL_WIDTH
from calcheck.output.figures.time_axis import label_periods, merge_periods, to_day_numbers
from calcheck.output.figures.time_panels import shade_episodes
from calcheck.results.episodes import FeedSeries
from calcheck.results.monitor import Alarm, MonitorResult
from calcheck.results.monitor_targets import MultiTargetMonitorResult

_PANEL_HEIGHT, _PANEL_GAP = 0.85, 0.15  # Inches: three ticks, and a gap between panels' labels.
_MAX_PANEL_COUNT = 6
_MAX_TITLE_LENGTH = 20
_TITLES = {
    "rows_per_day": "rows per day",
    "mean_prediction": "mean prediction",
    "log_odds_sd": "spread (SD) of the log odds",
    "share_without_prediction": "rows without a prediction",
    "share_without_outcome": "rows without an outcome",
}
# The field that shows an alarm. The other directions show in the volume.
_FIELDS_BY_DIRECTION = {
    "missing": "share_without_prediction",
    "score_shift": "mean_prediction",
    "outcomes_stopped": "share_without_outcome",
}


class _PanelSpec(NamedTuple):
    title: str
    series: FeedSeries
    field: str
    alarms: list[Alarm]


def draw_figure(result: MonitorResult | MultiTargetMonitorResult, axes: Axes | None = None) -> Axes:
    """Draw the feed series of `result` that show its alarms, within any `axes`.

    Return the first panel.
    """
    specs = _list_panel_specs(result)[:_MAX_PANEL_COUNT]
    periods = merge_periods(part.periods for _, part in iter_monitored_parts(result))
    step = LINE_HEIGHT + _PANEL_HEIGHT + _PANEL_GAP
    bottom = PADDING + len(specs) * step - _PANEL_GAP + layout.TICK_HEIGHT
    canvas, panels = layout.Canvas(layout.FIGURE_WIDTH, bottom + LINE_HEIGHT + PADDING, axes), []
    for index, spec in enumerate(specs):
        top = PADDING + index * step
        canvas.add_text(LEFT_MARGIN, top, spec.title)
        panel = canvas.add_panel(LEFT_MARGIN, top + LINE_HEIGHT, PANEL_WIDTH, _PANEL_HEIGHT)
        _draw_values(panel, spec)
        shade_episodes(panel, spec.alarms, periods, (spec.series.column, spec.series.level))
        label_periods(panel, periods, show_labels=spec is specs[-1])
        panels.append(panel)
    caption = "Shaded: a feed alarm. A gap has too few patients for a mean."
    canvas.add_text(PADDING, bottom, caption, color=style.GREY)
    return panels[0]


def _list_panel_specs(result: MonitorResult | MultiTargetMonitorResult) -> list[_PanelSpec]:
    """Return a panel for each series of `result` that shows an alarm, without repeats."""
    specs: dict[tuple[object, ...], _PanelSpec] = {}
    for label, part in iter_monitored_parts(result):
        for series in part.feed_series:
            subgroup = series.column, series.level
            alarms = [
                alarm
                for alarm in part.alarms
                if alarm.kind == "feed" and (alarm.column, alarm.level) == subgroup
                if alarm.direction not in {"stale", "outcomes_pending"}  # No series shows these.
            ]
            fields = set(map(_get_field, alarms))
            if not specs:  # The worst alarm's volume and scores give the context.
                fields |= {"rows_per_day", "mean_prediction"}
            name = style.format_stream_label(*subgroup, _MAX_TITLE_LENGTH)
            for field in sorted(fields, key=list(_TITLES).index):
                is_shared = not label or field == "rows_per_day"
                names = [] if is_shared else [style.format_label(label or "")]
                subject = ", ".join([*names, name] if series.column or is_shared else names)
                shown = [alarm for alarm in alarms if _get_field(alarm) == field]
                spec = _PanelSpec(f"{subject}, {_TITLES[field]}", series, field, shown)
                specs.setdefault((*subgroup, field, *getattr(series, field)), spec)
    return sorted(specs.values(), key=lambda spec: not spec.alarms)


def _get_field(alarm: Alarm) -> str:
    if alarm.direction == "stuck" or is_spread_change(alarm):
        return "log_odds_sd"
    return _FIELDS_BY_DIRECTION.get(alarm.direction, "rows_per_day")


def _draw_values(axes: Axes, spec: _PanelSpec) -> None:
    values = np.array(getattr(spec.series, spec.field), float)
    axes.stairs(values, to_day_numbers(spec.series.edges), baseline=None, color=style.COLOURS[0])
    high = 1.1 * float(np.nan_to_num(values).max()) or 1
    if spec.field in {"rows_per_day", "log_odds_sd"}:
        axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    else:
        style.set_percent_ticks(axes.yaxis, 0, min(high, 1), 3)
    axes.set_ylim(-0.05 * high, high)
