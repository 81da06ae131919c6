"""The range, scale and ticks of risk axes."""

from collections.abc import Mapping, Sequence
from math import ceil, floor, log10
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import NullLocator

from calcheck.output.axis_limits import compute_axis_range, compute_log_axis_minimum
from calcheck.output.figures import style
from calcheck.results.assessment import Assessment

_MARGIN_RATIO = 0.01  # Of the range, so that a curve along an edge is not hidden by the axis.
_MAX_TICK_INTERVALS = 5  # For a full-width axis.


class RiskScale(NamedTuple):
    """The range of risks on an axis, and whether the axis is logarithmic."""

    low: float
    high: float
    is_log: bool = False

    def compute_padded_limits(self) -> tuple[float, float]:
        """Return `low` and `high`, each extended by a margin."""
        if self.is_log:
            factor = (self.high / self.low) ** _MARGIN_RATIO
            return self.low / factor, self.high * factor
        margin = (self.high - self.low) * _MARGIN_RATIO
        return self.low - margin, self.high + margin


def choose_risk_scale(assessments: Sequence[Assessment], settings: Mapping[str, Any]) -> RiskScale:
    """Return the axis range in `settings`, or else one that fits the curves of `assessments`."""
    is_log = bool(settings.get("log_axes"))
    if requested_range := settings.get("axis_range"):
        return RiskScale(requested_range[0], requested_range[1], is_log)
    curves = [assessment.curve for assessment in assessments if assessment.curve]
    distributions = [
        assessment.distribution for assessment in assessments if assessment.distribution
    ]
    low, high = compute_axis_range(curves, distributions, settings["threshold"])
    if is_log and not low:
        low = compute_log_axis_minimum(curves, distributions, settings["threshold"])
    return RiskScale(low, high, is_log)


def configure_square_axes(
    axes: Axes, scale: RiskScale, max_intervals: int = _MAX_TICK_INTERVALS
) -> Artist:
    """Apply `scale` to both dimensions of `axes`, and draw and return the diagonal.

    Each visible axis gets at most `max_intervals` intervals between ticks.
    """
    configure_risk_x_axis(axes, scale, max_intervals)
    if scale.is_log:
        axes.set_yscale("log")
    _set_ticks(axes.yaxis, scale, max_intervals)
    axes.set_ylim(scale.compute_padded_limits())
    return axes.plot(
        [scale.low, scale.high], [scale.low, scale.high], **style.REFERENCE_LINE_STYLE
    )[0]


def configure_risk_x_axis(
    axes: Axes, scale: RiskScale, max_intervals: int = _MAX_TICK_INTERVALS
) -> None:
    """Apply `scale` to the x axis of `axes`, with at most `max_intervals` tick intervals."""
    if scale.is_log:
        axes.set_xscale("log")
    _set_ticks(axes.xaxis, scale, max_intervals)
    axes.set_xlim(scale.compute_padded_limits())


def _set_ticks(axis: Axis, scale: RiskScale, max_intervals: int) -> None:
    if not axis.get_visible():
        return
    axis.set_minor_locator(NullLocator())
    ticks = _choose_log_ticks(scale, max_intervals) if scale.is_log else []
    if len(ticks) > 1:
        axis.set_ticks(ticks, [style.format_percent_tick(tick) for tick in ticks])
        axis.set_tick_params(labelsize=style.SMALL_FONT_SIZE)  # These labels have many zeros.
    else:
        style.set_percent_ticks(axis, scale.low, scale.high, max_intervals)


def _choose_log_ticks(scale: RiskScale, max_count: int) -> list[float]:
    """Return powers of ten, subdivided or thinned to at most `max_count` ticks."""
    powers = range(floor(log10(scale.low)), ceil(log10(scale.high)) + 1)
    low, high = scale.compute_padded_limits()
    for steps in [(1, 2, 5), (1, 3), (1,)]:
        ticks = [
            tick
            for power in powers
            for step in steps
            if low <= (tick := step * 10.0**power) <= high
        ]
        if len(ticks) <= max_count:
            return ticks
    return ticks[:: ceil(len(ticks) / max_count)]
