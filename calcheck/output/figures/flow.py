"""The manuscript's flow diagram of participants, from the ledger of rows."""

from collections.abc import Mapping
from textwrap import wrap

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from calcheck.output.figures import layout, style
from calcheck.output.manuscript.flow import list_omissions
from calcheck.output.manuscript.study import StudyResult, list_inputs
from calcheck.results.input import Input
from calcheck.text import strip_control_characters

# In inches.
_MAIN_LEFT, _MAIN_WIDTH, _SIDE_LEFT, _SIDE_WIDTH = 0.05, 2.1, 1.5, 3.25
_ARROW_X = _MAIN_LEFT + _MAIN_WIDTH / 2
_GAP, _MIN_ARROW_LENGTH = 0.14, 0.3
_LINE_LENGTH = 40  # The characters that fit a side box.


def draw_figure(result: StudyResult, axes: Axes | None = None) -> Axes:
    """Draw the flow of each data set of `result` on `axes` or a new figure; return the axes."""
    inputs = list_inputs(result)
    flows = [
        _list_boxes(source, role if len(inputs) > 1 else "") for role, source in inputs.items()
    ]
    height = sum(map(_compute_flow_height, flows)) + _GAP * (2 * len(flows) - 1)
    width = layout.FIGURE_WIDTH
    axes = layout.Canvas(width, height, axes).add_panel(0, 0, width, height)
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    top = _GAP / 2
    for boxes in flows:
        _draw_flow(axes, boxes, top)
        top += _compute_flow_height(boxes) + 2 * _GAP
    return axes


def _list_boxes(source: Input, role: str) -> list[list[str]]:
    """Return the lines of the first box, of each box of omitted rows, and of the last box."""
    heading = [role.capitalize()] if role else []
    omissions = [
        ("Excluded by design", source.rows_excluded, source.excluded),
        ("Incomplete or unusable", source.rows_dropped, source.dropped),
    ]
    suffix = [f"in each of {source.imputations} imputations"] if source.imputations else []
    return [
        [*heading, "Records available", f"n = {source.rows_read:,}"],
        *(_describe_omissions(*omission) for omission in omissions if omission[1]),
        ["Records analysed", f"n = {source.rows_used:,}", *suffix],
    ]


def _describe_omissions(title: str, total: int, counts: Mapping[str, int]) -> list[str]:
    items = [f"{count:,} {phrase}" for phrase, count in list_omissions(counts)]
    if several_count := counts.get("several_reasons"):
        items.append(f"({several_count:,} for more than one reason)")
    lines = [f"{title}: n = {total:,}"]
    for item in map(strip_control_characters, items):
        lines += wrap(item, _LINE_LENGTH, initial_indent="  ", subsequent_indent="    ")
    return lines


def _compute_box_height(lines: list[str]) -> float:
    return len(lines) * layout.LINE_HEIGHT + 2 * layout.PADDING


def _compute_flow_height(boxes: list[list[str]]) -> float:
    return sum(map(_compute_box_height, boxes)) + max(_GAP * (len(boxes) - 1), _MIN_ARROW_LENGTH)


def _draw_flow(axes: Axes, boxes: list[list[str]], top: float) -> None:
    first, *omissions, last = boxes
    last_top = top + _compute_flow_height(boxes) - _compute_box_height(last)
    _draw_box(axes, first, top, is_main=True)
    _draw_box(axes, last, last_top, is_main=True)
    top += _compute_box_height(first)
    _draw_arrow(axes, (_ARROW_X, top), (_ARROW_X, last_top))
    for lines in omissions:
        height = _compute_box_height(lines)
        middle = top + _GAP + height / 2
        _draw_box(axes, lines, top + _GAP, is_main=False)
        _draw_arrow(axes, (_ARROW_X, middle), (_SIDE_LEFT, middle))
        top += _GAP + height


def _draw_box(axes: Axes, lines: list[str], top: float, *, is_main: bool) -> None:
    left, width = (_MAIN_LEFT, _MAIN_WIDTH) if is_main else (_SIDE_LEFT, _SIDE_WIDTH)
    height = _compute_box_height(lines)
    axes.add_patch(Rectangle((left, top), width, height, fill=False, ec=style.GREY, lw=0.8))
    x, alignment = (_ARROW_X, "center") if is_main else (left + layout.PADDING, "left")
    for index, line in enumerate(lines):
        y = top + layout.PADDING + (index + 0.5) * layout.LINE_HEIGHT
        axes.text(x, y, line, ha=alignment, va="center_baseline", size=style.SMALL_FONT_SIZE)


def _draw_arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    properties = {"arrowstyle": "-|>", "color": style.GREY, "lw": 0.8, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", end, start, arrowprops=properties)
