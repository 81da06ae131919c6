"""Interval width against sample size."""

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from calcheck.messages.labels import CRITERION_LABELS
from calcheck.messages.numbers import format_exact_percent
from calcheck.output.figures import layout, style
from calcheck.results.samplesize import SampleSizeResult

_DASHES = ("-", "--", "-", "-.", ":")


def draw_figure(result: SampleSizeResult, axes: Axes | None = None) -> Axes:
    """Draw each criterion of `result` and its target on `axes` or a new figure; return the axes."""
    criteria = {key: criterion for key, criterion in vars(result.criteria).items() if criterion}
    axes = axes or layout.create_single_panel(layout.compute_legend_height(len(criteria) + 2))
    entries: list[style.LegendEntry] = []
    for index, (key, criterion) in enumerate(criteria.items()):
        colour, dashes = style.COLOURS[index], _DASHES[index]
        (line,) = axes.plot(result.sizes, criterion.widths, color=colour, lw=1.5, ls=dashes)
        axes.plot(criterion.n_for_target, criterion.target_width, "o", color=colour, ms=5)
        entries.append((line, CRITERION_LABELS[key]))
    entries.append((Line2D([], [], color=style.GREY, marker="o", ms=5, ls=""), "Target reached"))
    entries.append((axes.axvline(result.n, color=style.PALE_GREY, lw=0.8), f"n = {result.n:,}"))
    axes.set(xscale="log", yscale="log", xlim=(result.sizes[0], result.sizes[-1]))
    rows = f" (about {result.rows / result.n:.1f} rows each)" if result.rows else ""
    axes.set_xlabel(f"Patients{rows}")
    axes.set_ylabel(f"Full width of the {format_exact_percent(result.settings['level'])} interval")
    # Counts have long labels, so their axis has fewer ticks.
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:,.0f}")
    axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
    axes.minorticks_off()
    layout.add_legend_above(axes, entries)
    return axes
