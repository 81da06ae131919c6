"""Each target's intercept and slope, by period."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from calcheck.output.figures import style
from calcheck.output.figures.intervals import MEASURE_PANELS, compute_limits_for_estimates
from calcheck.output.figures.target_time_panels import create_target_panels
from calcheck.output.figures.time_axis import label_periods, merge_periods
from calcheck.output.figures.time_panels import draw_series, shade_episodes
from calcheck.results.monitor_targets import MultiTargetMonitorResult

_MEASURES = ("intercept", "slope")


def draw_figure(result: MultiTargetMonitorResult, axes: Axes | None = None) -> Axes:
    """Draw the intercept and slope of each target of `result`, within any `axes`.

    Return the first panel.
    """
    blocks = create_target_panels(result, len(_MEASURES), axes)
    periods = merge_periods(target.periods for target in result.targets)
    last_panel = blocks[-1][1][-1]
    for target, panels in blocks:
        for style_index, (panel, measure) in enumerate(zip(panels, _MEASURES, strict=True)):
            title, ideal = MEASURE_PANELS[measure]
            values = [getattr(period.metrics, measure) for period in target.periods]
            draw_series(panel, target.periods, values, style_index)
            shade_episodes(panel, target.alarms, target.periods)
            panel.axhline(ideal or 0, **style.REFERENCE_LINE_STYLE)
            panel.set(ylabel=title, ylim=compute_limits_for_estimates([values], ideal))
            panel.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
            label_periods(panel, periods, show_labels=panel is last_panel)
    return blocks[0][1][0]
