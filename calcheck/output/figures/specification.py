"""The file formats, width and resolution that figures are saved with."""

from typing import NamedTuple

MM_PER_INCH = 25.4
DEFAULT_DPI = 300


class FigureSpecification(NamedTuple):
    """File `formats`, a `width` in millimetres (None keeps each figure's own), and `dpi`."""

    formats: tuple[str, ...] = ("png",)
    width: float | None = None
    dpi: int = DEFAULT_DPI
    has_flow_diagram: bool = False  # Only a manuscript shows it.
