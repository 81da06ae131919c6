"""The shared style of all figures, and encoding a figure as PNG, TIFF, SVG or PDF."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from calcheck.messages.numbers import format_exact_percent
from calcheck.output.files import SIGNATURE
from calcheck.text import strip_control_characters, truncate_middle

type LegendEntry = tuple[Artist, str]

# Okabe and Ito's colour-blind-safe palette, then two of Tol's.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#000000", "#999999", "#882255", "#999933"),
)
MARKERS = "os^vPXph*H"  # No diamond or arrowhead, which mean other things in a forest plot.
GREY = "#555555"
PALE_GREY = "#999999"
REFERENCE_LINE_STYLE: dict[str, Any] = {"color": GREY, "lw": 0.8, "ls": (0, (5, 3))}
FONT_SIZE, SMALL_FONT_SIZE = 10.5, 9.5  # Points: 11 and 10 px when a figure is shown 360 px wide.
_MAX_LABEL_LENGTH = 18  # The characters that fit one legend column.
_BAND_ALPHA = 0.18  # Light enough for curves to show through overlapping bands.
# Dash patterns distinguish models in greyscale. The dotted pattern is reserved for sparse data.
_DASHES = ("-", (0, (6, 1)), (0, (4, 1, 1, 1)), (0, (2.5, 1)), (0, (6, 1, 1, 1, 1, 1)))
# matplotlib's own font has no Chinese, Japanese or Korean; these come with the usual systems.
_CJK_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")
_RC_PARAMS: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "text.parse_math": False,  # A label such as $x$ stays text.
    "text.usetex": False,
    "text.hinting": "none",  # At 300 dpi it costs time and changes nothing that can be seen.
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": SMALL_FONT_SIZE,
    "pdf.fonttype": 42,
    "svg.hashsalt": "calcheck",
}
_METADATA: dict[str, dict[str, Any]] = {
    "svg": {"Creator": SIGNATURE, "Date": None},
    "pdf": {"Creator": SIGNATURE, "CreationDate": None},
}


@contextmanager
def use_figure_style() -> Iterator[None]:
    """Apply calcheck's rcParams in place of the caller's, and suppress missing-glyph warnings."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        matplotlib.rcdefaults()
        installed_fonts = fontManager.get_font_names()
        fonts = ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed_fonts)]
        matplotlib.rcParams.update(_RC_PARAMS | {"font.family": fonts})
        yield


def load_fonts() -> None:
    """Render a line of text, which fills matplotlib's font caches for later figures."""
    with use_figure_style():
        figure = Figure((1, 1))
        figure.text(0, 0, "Risk")
        encode_figure(figure, "png")


def get_line_style(model_index: int) -> dict[str, Any]:
    """Return the line properties for `model_index`. Markers would be mistaken for risk groups."""
    return {"color": COLOURS[model_index], "ls": _DASHES[model_index % len(_DASHES)], "lw": 1.8}


def compute_band_alpha(model_count: int) -> float:
    """Return an opacity at which `model_count` overlapping bands are no darker than two."""
    return _BAND_ALPHA * min(1, 2 / model_count)


def draw_band(
    axes: Axes, x: ArrayLike, limits: Sequence[ArrayLike], colour: str, model_count: int = 1
) -> Artist:
    """Fill `axes` between the two `limits` over `x`, in `colour` paled for `model_count`."""
    alpha = compute_band_alpha(model_count)
    return axes.fill_between(x, limits[0], limits[1], color=colour, alpha=alpha, lw=0)


def build_band_entry(colour: str, confidence_level: float) -> LegendEntry:
    """Return the legend entry for a band of `colour` at `confidence_level`."""
    label = f"{format_exact_percent(confidence_level)} pointwise band"
    return Patch(color=colour, alpha=_BAND_ALPHA, lw=0), label


def format_label(text: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Return the user's `text` without control characters, truncated to `max_length`."""
    # Legends skip a label that starts with an underscore.
    label = truncate_middle(strip_control_characters(text), max_length)
    return f"\u200b{label}" if label.startswith("_") else label


def format_subgroup_label(column: str, category: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Return "`column`: `category`" within `max_length` characters, truncating `column` first."""
    name = format_label(column, max(max_length - len(category) - 2, 7))
    return f"{name}: {format_label(category, max_length - len(name) - 2)}"


def format_stream_label(column: str | None, category: str | None, max_length: int) -> str:
    """Return the label of `category` of `column` within `max_length`, or of everyone for None."""
    return format_subgroup_label(column, category or "", max_length) if column else "All patients"


def set_percent_ticks(axis: Axis, low: float, high: float, max_intervals: int = 6) -> None:
    """Set round percentage ticks on `axis` from `low` to `high`, with at most `max_intervals`.

    Less round steps are used if the roundest give fewer than three ticks.
    """
    for steps, min_count in [([1, 2, 5, 10], 2), ([1, 1.5, 2, 3, 4, 5, 10], 3)]:
        locator = MaxNLocator(max_intervals, steps=steps, min_n_ticks=min_count)
        ticks = [x for x in locator.tick_values(low, high) if low - 1e-12 <= x <= high + 1e-12]
        if len(ticks) >= 3:
            break
    axis.set_ticks(ticks, [format_percent_tick(tick) for tick in ticks])


def format_percent_tick(risk: float) -> str:
    """Return `risk` as a percentage without an exponent or trailing zeros."""
    return f"{100 * risk:z.10f}".rstrip("0").rstrip(".") + "%"


def mark_thresholds(axes: Axes, thresholds: Sequence[float]) -> list[LegendEntry]:
    """Draw a vertical line on `axes` at each of `thresholds`; return at most one legend entry."""
    lines = [axes.axvline(risk, color=PALE_GREY, lw=0.7, zorder=1) for risk in thresholds]
    name = "Threshold " + ", ".join(map(format_exact_percent, sorted(thresholds)))
    return [(line, name if len(name) <= _MAX_LABEL_LENGTH else "Thresholds") for line in lines[:1]]


def write_panel_message(axes: Axes, message: str) -> None:
    """Write `message` in the centre of `axes`, in place of data."""
    axes.text(0.5, 0.5, message, ha="center", va="center", color=GREY, transform=axes.transAxes)


def encode_figure(figure: Figure, extension: str) -> bytes:
    """Return `figure` in the file format `extension`, signed as calcheck's."""
    stream = io.BytesIO()
    if extension in _METADATA:
        figure.savefig(stream, format=extension, metadata=_METADATA[extension])
        return stream.getvalue()
    image, dpi = _rasterise_figure(figure), (figure.dpi, figure.dpi)
    if extension == "tiff":
        image.save(stream, "tiff", compression="tiff_lzw", dpi=dpi, software=SIGNATURE)
    else:
        metadata = PngInfo()
        metadata.add_text("Software", SIGNATURE)
        image.save(stream, "png", pnginfo=metadata, dpi=dpi, compress_level=1)
    return stream.getvalue()


def _rasterise_figure(figure: Figure) -> Image.Image:
    """Return `figure` in RGB. `savefig` would keep an alpha channel, which journals refuse."""
    width = figure.get_figwidth()
    # Agg truncates the pixel width, so it is rounded here.
    figure.set_figwidth((round(width * figure.dpi) + 1e-6) / figure.dpi)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    pixels = canvas.buffer_rgba()  # type: ignore[no-untyped-call]
    image = Image.frombytes("RGB", canvas.get_width_height(), pixels, "raw", "RGBX")
    figure.set_figwidth(width)
    FigureCanvasBase(figure)  # Detaches the Agg canvas, whose pixel buffer can then be freed.
    return image
