"""Resizing a drawn figure to a journal's width and resolution."""

from math import ceil, floor, sqrt

from matplotlib.artist import getp
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text

from calcheck.errors import CalcheckError
from calcheck.output.figures.layout import compute_text_scale
from calcheck.output.figures.specification import DEFAULT_DPI, MM_PER_INCH, FigureSpecification
from calcheck.output.figures.style import SMALL_FONT_SIZE
from calcheck.settings.names import format_setting

_MIN_FONT_SIZE = 5  # Points. Smaller text is illegible in print.
_MAX_PIXEL_COUNT = 120_000_000  # About 1 GB while encoding; 174 mm at 1200 dpi fits.


def resize_figure(figure: Figure, name: str, width: float) -> None:
    """Make `figure`, called `name`, `width` millimetres wide, and keep its aspect ratio.

    Text shrinks with a narrower figure, and keeps its size in a wider one.
    """
    layout_width, layout_height = map(float, figure.get_size_inches())
    min_width = ceil(layout_width * MM_PER_INCH * _MIN_FONT_SIZE / SMALL_FONT_SIZE)
    if width < min_width:
        raise CalcheckError(
            f"{format_setting('figure_width', f'{width:g}')} would make the text of the figure "
            f"'{name}' smaller than {_MIN_FONT_SIZE} points. It needs at least {min_width} mm."
        )
    if (scale := compute_text_scale(layout_width, width)) < 1:
        _scale_artists(figure, scale)
    inches = width / MM_PER_INCH
    figure.set_size_inches(inches, inches * layout_height / layout_width)


def set_resolution(figure: Figure, name: str, specification: FigureSpecification) -> None:
    """Give `figure`, called `name`, the dpi of `specification`, or refuse too many pixels."""
    if specification.width is None and specification.dpi == DEFAULT_DPI:
        return  # `Canvas` has chosen a resolution that limits the pixel count.
    area = float(figure.get_figwidth() * figure.get_figheight())
    if (pixel_count := area * specification.dpi**2) > _MAX_PIXEL_COUNT:
        raise CalcheckError(
            f"At {specification.dpi} dpi the figure '{name}' would have {pixel_count / 1e6:,.0f} "
            f"million pixels, and the limit is {_MAX_PIXEL_COUNT // 10**6} million. Lower "
            f"{format_setting('dpi')} to {floor(sqrt(_MAX_PIXEL_COUNT / area))} or less, or set a "
            f"smaller {format_setting('figure_width')}. "
            f"{format_setting('figure_format', 'pdf')} is sharp at any size."
        )
    figure.set_dpi(specification.dpi)


def _scale_artists(figure: Figure, scale: float) -> None:
    """Multiply the sizes that are in points, which resizing `figure` leaves as is, by `scale`."""
    # A legend is built at its final font size, from which it derives its spacing.
    legend_texts = {text for legend in figure.findobj(Legend) for text in legend.get_texts()}
    for text in set(figure.findobj(Text)) - legend_texts:
        text.set_fontsize(float(text.get_fontsize()) * scale)
    for line in set(figure.findobj(Line2D)):
        line.set(linewidth=line.get_linewidth() * scale, markersize=line.get_markersize() * scale)
    for axes in set(figure.findobj(Axes)):
        for axis in (axes.xaxis, axes.yaxis):
            axis.labelpad *= scale
            for tick in axis.get_major_ticks()[:1]:
                pad = getp(tick, "pad") * scale
                axis.set_tick_params(pad=pad, length=tick.tick1line.get_markersize())
