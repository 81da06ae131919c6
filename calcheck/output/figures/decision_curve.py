"""The decision curve."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from matplotlib.axes import Axes

from calcheck.messages.labels import get_row_noun
from calcheck.output.figures import layout, style
from calcheck.results.assess import AssessResult
from calcheck.results.assessment import Assessment, DecisionCurve
from calcheck.results.rules import Rule
lazy from calcheck.results.recalibrate import RecalibrateResult

FIXED_LEGEND_ENTRY_COUNT = 4  # The band, the two default strategies and the thresholds.
_LAST_THRESHOLD_RATIO = 0.99  # The last threshold divided by the axis maximum.
_NEGATIVE_AXIS_RATIO = 0.25  # Of the maximum benefit: shows harm, but clips the treat-all line.
_DENOMINATORS = (1, 1000, 100_000)
_MIN_AXIS_SPAN = 0.05  # A shorter axis would need ticks with three decimals.
_MARGIN_FACTOR = 1.08  # Keeps the extremes off the panel's edge.


def draw_figure(result: AssessResult | RecalibrateResult, axes: Axes | None = None) -> Axes:
    """Draw the net benefit of the models, rules and default strategies of `result`.

    Return `axes`, or the axes of a new figure if it is None.
    """
    models, settings = result.models, result.settings
    rules = result.rules if isinstance(result, AssessResult) else []
    entry_count = len(models) + len(rules) + FIXED_LEGEND_ENTRY_COUNT
    axes = axes or layout.create_single_panel(layout.compute_legend_height(entry_count))
    entries = draw_net_benefit(axes, models, rules, settings)
    axes.set_xlabel("Risk threshold")
    low, high = axes.get_ylim()
    _label_benefit_axis(axes, high - low, get_row_noun(models[0]))
    layout.add_legend_above(axes, entries)
    return axes


def draw_net_benefit(
    axes: Axes, models: Sequence[Assessment], rules: Sequence[Rule], settings: Mapping[str, Any]
) -> list[style.LegendEntry]:
    """Draw `models`, `rules` and the default strategies on `axes`, over the ranges in `settings`.

    Return the legend entries.
    """
    curves = [model.decision_curve for model in models if model.decision_curve]
    entries = _draw_models(axes, models, curves) + _draw_rules(axes, rules)
    colour = style.GREY if len(models) > 1 else style.COLOURS[0]
    if any(curve.lower for curve in curves):
        entries.append(style.build_band_entry(colour, settings["level"]))
    # Each curve has its own thresholds, as disclosure control omits some.
    points = (zip(curve.threshold, curve.treat_all, strict=True) for curve in curves)
    treat_all = dict(sorted(chain.from_iterable(points)))
    thresholds = list(treat_all)
    (line,) = axes.plot(thresholds, list(treat_all.values()), color=style.GREY, lw=1, ls="--")
    entries += [(line, "Treat all"), (axes.axhline(0, color="black", lw=0.9), "Treat none")]
    entries += style.mark_thresholds(axes, settings["threshold"])
    low, high = _compute_threshold_range(thresholds, settings)
    style.set_percent_ticks(axes.xaxis, low, high)
    all_curves = [*curves, *(rule.decision_curve for rule in rules)]
    requested_range = settings.get("net_benefit_range")
    benefit_range = requested_range or _compute_benefit_range(models, all_curves, low, high)
    axes.set(xlim=(low, high), ylim=benefit_range)
    return entries


def _draw_models(
    axes: Axes, models: Sequence[Assessment], curves: Sequence[DecisionCurve]
) -> list[style.LegendEntry]:
    entries = list[style.LegendEntry]()
    for index, (model, curve) in enumerate(zip(models, curves, strict=True)):
        if curve.lower and curve.upper:
            limits = curve.lower, curve.upper
            style.draw_band(axes, curve.threshold, limits, style.COLOURS[index], len(models))
        (line,) = axes.plot(curve.threshold, curve.model, **style.get_line_style(index))
        entries.append((line, style.format_label(model.name) if len(models) > 1 else "Model"))
    return entries


def _draw_rules(axes: Axes, rules: Sequence[Rule]) -> list[style.LegendEntry]:
    """Draw `rules` in colours from the end of the palette, and return their legend entries."""
    entries = list[style.LegendEntry]()
    for rule, colour in zip(rules, reversed(style.COLOURS), strict=False):
        curve = rule.decision_curve
        (line,) = axes.plot(curve.threshold, curve.model, color=colour, lw=1.3, ls="-.")
        entries.append((line, style.format_label(f"Rule: {rule.name}")))
    return entries


def _label_benefit_axis(axes: Axes, span: float, row_noun: str) -> None:
    """Label the y axis, per 1,000 or 100,000 of `row_noun` if `span` would need leading zeros."""
    denominator = next((n for n in _DENOMINATORS if span * n >= _MIN_AXIS_SPAN), _DENOMINATORS[-1])
    unit = f" per {denominator:,} {row_noun}s" if denominator > 1 else ""
    axes.set_ylabel(f"Net benefit{unit}")
    if denominator > 1:
        axes.yaxis.set_major_formatter(lambda benefit, _: f"{benefit * denominator:z.6g}")


def _compute_threshold_range(
    thresholds: Sequence[float], settings: Mapping[str, Any]
) -> tuple[float, float]:
    """Return the `risk_range` setting, widened to include every prespecified threshold."""
    if not settings.get("risk_range"):
        return 0, max(thresholds, default=_LAST_THRESHOLD_RATIO) / _LAST_THRESHOLD_RATIO
    bounds = [*settings["risk_range"], *settings["threshold"]]
    return min(bounds), max(bounds)


def _compute_benefit_range(
    models: Sequence[Assessment], curves: Sequence[DecisionCurve], low: float, high: float
) -> tuple[float, float]:
    """Return y limits from any harm at a prespecified threshold to the maximum visible benefit."""

    def select_visible(curve: DecisionCurve, values: list[float]) -> list[float]:
        return [y for x, y in zip(curve.threshold, values, strict=True) if low <= x <= high]

    visible_benefits = [
        value
        for curve in curves
        for values in (curve.treat_all, curve.upper or curve.model)
        for value in select_visible(curve, values)
    ]
    # If no visible benefit is positive, the event rate sets the scale.
    max_benefit = max([0, *visible_benefits]) or models[0].event_rate.upper or 1
    harms = [benefit.model.estimate or 0 for model in models for benefit in model.net_benefit]
    harms += [max(select_visible(curve, curve.model), default=0) for curve in curves[: len(models)]]
    minimum = min([-_NEGATIVE_AXIS_RATIO * max_benefit, *(_MARGIN_FACTOR * harm for harm in harms)])
    return minimum, _MARGIN_FACTOR * max_benefit
