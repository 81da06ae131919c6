"""A calibration plot for each target."""

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from calcheck.messages.numbers import format_exact_percent
from calcheck.output.figures import style
from calcheck.output.figures.curves import draw_risk_groups
from calcheck.output.figures.histograms import draw_marginal_histograms
from calcheck.output.figures.risk_axes import choose_risk_scale
from calcheck.output.figures.subgroup_curves import compute_histogram_height, draw_small_curves
from calcheck.output.figures.targets.grid import PANEL_SIZE, TargetGrid, draw_empty_panel
from calcheck.output.targets import TargetedResult, list_targets


def draw_figure(result: TargetedResult, axes: Axes | None = None) -> Axes:
    """Draw a panel per target of `result`, within any `axes`, and return the first panel."""
    targets, settings = list_targets(result), result.settings
    names = [style.format_label(model.name) for model in targets[0].models]
    histogram_height = compute_histogram_height(len(names))
    caption = [
        f"Shaded: {format_exact_percent(settings['level'])} pointwise band. Dotted: sparse data.",
        "Diagonal: ideal. Bars: the distribution of predicted risks.",
    ]
    grid = TargetGrid(
        targets,
        settings,
        axes,
        legend_entry_count=len(names) if names[1:] else 0,
        caption=caption,
        histogram_height=histogram_height,
    )
    handles: dict[int, Artist] = {}
    for panel, target in zip(grid.panels, grid.targets, strict=True):
        if not any(model.curve for model in target.models):
            draw_empty_panel(panel)
            continue
        scale = choose_risk_scale(target.models, settings)
        handles |= draw_small_curves(panel, target.models, scale)
        row_height = histogram_height / len(names) / PANEL_SIZE
        draw_marginal_histograms(panel, target.models, scale, row_height)
        style.mark_thresholds(panel, [item.threshold for item in target.models[0].net_benefit])
        for index, model in enumerate(target.models if settings.get("plot_groups") else []):
            draw_risk_groups(panel, model.risk_groups, index)
    suffix = " (log scales)" if settings.get("log_axes") else ""
    grid.label_axes(f"Predicted risk{suffix}", "Observed risk")
    grid.add_legend([(handles[index], names[index]) for index in sorted(handles) if names[1:]])
    return grid.panels[0]
