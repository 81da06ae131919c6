"""R's default loess: local quadratics at a few vertices, joined by cubic interpolation.

Cleveland and Grosse (1991), Computational methods for local regression.
"""

from bisect import bisect_left
from dataclasses import dataclass
from math import floor

import numpy as np

from calcheck.stats.arrays import Floats, as_array, maximum
from calcheck.stats.numerics import apply_blockwise
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.undefined import UndefinedError, UndefinedReason

# These constants must equal R's for the curves to agree. A k-d tree cell is split while it holds
# more than span * _CELL_PROPORTION of the rows. The outer vertices lie _MARGIN of the range beyond
# the data. _FLOOR_TOLERANCE keeps n * span from rounding to just below an integer.
_CELL_PROPORTION, _MARGIN, _FLOOR_TOLERANCE = 0.2, 0.005, 1e-5
# A quadratic has three coefficients, so it needs three distinct risks with weight.
_COEFFICIENT_COUNT = 3
# A row at the very edge of a neighbourhood can get a weight below this from rounding alone.
_NEGLIGIBLE_WEIGHT = 1e-26


@dataclass(frozen=True)
class Loess:
    """A loess curve, given by its local `fits` at `vertices`."""

    vertices: Floats
    fits: list[_LocalFit]
    method: str = "loess"

    def predict(self, table: PredictionTable) -> Floats:
        """Return the cubic Hermite interpolant at `table`, which may lie outside [0, 1]."""
        values, derivatives = np.array([fit.value_and_derivative for fit in self.fits]).T
        return apply_blockwise(
            lambda x: _interpolate_hermite(self.vertices, values, derivatives, x), table.risk
        )

    def compute_null_standard_errors(self, bins: PredictionTable, design_effect: Floats) -> Floats:
        """Return the exact standard errors at `bins` if calibrated, under `design_effect`."""
        values, derivatives = np.stack([fit.compute_kernel(bins.risk) for fit in self.fits], axis=2)
        weights = _interpolate_hermite(self.vertices, values, derivatives, bins.risk)
        event_variance = design_effect * bins.total * bins.risk * (1 - bins.risk)
        return as_array(np.sqrt(event_variance @ weights**2))


def fit_loess(table: PredictionTable, *, span: float) -> Loess:
    """Return R's `loess(outcome ~ risk, span = span)` for `table`; undefined if singular.

    At each vertex of a k-d tree, a quadratic is fitted by least squares to the nearest proportion
    `span` of the rows, with tricube weights and no robustness iterations. Where the true curve is
    not locally quadratic, the bias does not shrink with more rows. Austin and Steyerberg (2014,
    Stat Med 33:517) study it as a calibration curve.
    """
    vertices, fits = _find_vertices(table.risk, table.ranks, span), []
    neighbour_count = floor(table.ranks[-1] * span + _FLOOR_TOLERANCE)
    for vertex in vertices:
        bandwidth = _find_bandwidth(table.risk, table.ranks, vertex, neighbour_count)
        fits.append(_LocalFit.from_table(table, vertex, bandwidth))
    return Loess(vertices, fits)


def _find_vertices(risk: Floats, ranks: Floats, span: float) -> Floats:
    """Return the edges of the k-d tree's cells."""
    max_cell_size = max(floor(ranks[-1] * (span * _CELL_PROPORTION)), 1)
    # As in R, a floor on the range keeps the vertices apart when the risks are all but equal.
    margin = _MARGIN * max(risk[-1] - risk[0], 1e-10 * risk[-1] + 1e-30)
    vertices = [risk[0] - margin, risk[-1] + margin]
    cells = [(1, int(ranks[-1]), *vertices)]
    while cells:
        first, last, low, high = cells.pop()
        if last - first + 1 <= max_cell_size:
            continue
        middle = _find_split_row(ranks, first, last)
        cut = risk[np.searchsorted(ranks, middle)]
        if low < cut < high:
            vertices.append(cut)
            cells += [(first, middle, low, cut), (middle + 1, last, cut, high)]
    return np.sort(vertices)


def _find_split_row(ranks: Floats, first: int, last: int) -> int:
    """Return the middle row, moved to the nearest end of its run of ties if the cell has room."""
    middle = (first + last) // 2
    index = np.searchsorted(ranks, middle)
    up = int(ranks[index]) - middle
    down = middle - (int(ranks[index - 1]) if index else 0)
    if up <= down:
        return middle + up if middle + up < last else middle
    return middle - down if middle + down < last and middle - down >= first else middle


def _find_bandwidth(risk: Floats, ranks: Floats, vertex: float, neighbour_count: int) -> float:
    """Return the distance from `vertex` to its `neighbour_count`-th nearest row."""

    def measure_distances(first_row: int) -> tuple[float, float]:
        low, high = risk[ranks.searchsorted((first_row, first_row + neighbour_count - 1))]
        return vertex - low, high - vertex

    def is_right_farther(first_row: int) -> bool:
        left, right = measure_distances(first_row)
        return right >= left

    windows = range(1, int(ranks[-1]) - max(neighbour_count, 1) + 2)
    index = bisect_left(windows, True, key=is_right_farther)
    return min(max(measure_distances(row)) for row in windows[max(index - 1, 0) : index + 1])


@dataclass(frozen=True)
class _LocalFit:
    """A tricube-weighted quadratic around one vertex.

    It is built on polynomials that are orthogonal under the weights, because the normal
    equations lose most of their digits when the risks are very skewed. `recurrence` holds the
    constants of their three-term recurrence (Forsythe 1957). `coefficient_map` turns the outcomes'
    projections on them into the value and the derivative at the vertex.
    """

    vertex: float
    bandwidth: float
    recurrence: tuple[float, float, float]
    coefficient_map: Floats
    value_and_derivative: Floats

    @classmethod
    def from_table(cls, table: PredictionTable, vertex: float, bandwidth: float) -> _LocalFit:
        local = table[table.find_slice(vertex - bandwidth, vertex + bandwidth)]
        if bandwidth <= 0:
            raise UndefinedError(UndefinedReason.SINGULAR_LOESS)
        x = (local.risk - vertex) / bandwidth
        tricube = apply_blockwise(_compute_tricube, x)
        if np.count_nonzero(tricube > _NEGLIGIBLE_WEIGHT) < _COEFFICIENT_COUNT:
            raise UndefinedError(UndefinedReason.SINGULAR_LOESS)
        weight, events = tricube * local.total, np.multiply(tricube, local.events, out=tricube)
        norm0 = weight.sum()
        centre = weight @ x / norm0
        x -= centre
        quadratic = x * x
        norm1 = weight @ quadratic
        skew, spread = np.einsum("i,i,i", weight, quadratic, x) / norm1, norm1 / norm0
        quadratic -= skew * x + spread
        norms = np.array([norm0, norm1, np.einsum("i,i,i", weight, quadratic, quadratic)])
        if not (norms > 0).all():
            raise UndefinedError(UndefinedReason.SINGULAR_LOESS)
        values = [1, -centre, centre * (centre + skew) - spread]
        derivatives = np.array([0, 1, -2 * centre - skew]) / bandwidth
        coefficient_map = np.array([values, derivatives]) / norms
        projections = np.array([events.sum(), events @ x, events @ quadratic])
        recurrence = centre, skew, spread
        return cls(vertex, bandwidth, recurrence, coefficient_map, coefficient_map @ projections)

    def compute_kernel(self, risk: Floats) -> Floats:
        """Return the effect of one event at each `risk` on the value and on the derivative."""
        centre, skew, spread = self.recurrence
        distance = np.clip((risk - self.vertex) / self.bandwidth, -1, 1)
        x = distance - centre
        polynomials = np.array([np.ones_like(x), x, x * (x - skew) - spread])
        return as_array(self.coefficient_map @ polynomials * _compute_tricube(distance))


def _compute_tricube(x: Floats) -> Floats:
    inner = maximum(1 - np.abs(x * x * x), 0)
    return as_array(inner * inner * inner)


def _interpolate_hermite(
    vertices: Floats, values: Floats, derivatives: Floats, x: Floats
) -> Floats:
    """Interpolate at `x` the `values` and `derivatives` that are given along the last axis."""
    cell = np.clip(np.searchsorted(vertices, x) - 1, 0, len(vertices) - 2)
    width = np.diff(vertices)[cell]
    t = (x - vertices[cell]) / width
    left, right = values[..., cell], values[..., cell + 1]
    curvature = derivatives[..., cell] * (1 - t) - derivatives[..., cell + 1] * t
    return as_array(left + (right - left) * t * t * (3 - 2 * t) + curvature * width * t * (1 - t))
