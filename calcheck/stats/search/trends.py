"""Smooth errors along one numeric feature: a line, or a restricted cubic spline."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calcheck.stats.arrays import Floats, Mask, as_array
from calcheck.stats.curves.spline import build_restricted_cubic_basis
from calcheck.stats.search.binning import BinnedFeatures
from calcheck.stats.search.features import Feature
from calcheck.stats.search.findings import TrendShape
from calcheck.stats.search.rules import RULE_SHARE
from calcheck.stats.search.shifts import ShiftFit, Term, fit_shift
from calcheck.stats.search.testing import Tester

_MIN_CUT_COUNT = 3
_PROPOSAL_COUNT = 3
# The screen ignores a feature's correlation with the risk, so it understates the deviance. A trend
# is fitted if its statistic is this proportion of the deviance that it needs.
_SCREEN_PROPORTION = 0.5
# Looking up the columns on a grid is several times faster than computing them for each row.
_GRID_SIZE = 1 << 13
# Values are clipped to the outer knots, which limits the leverage of outliers. Knots further in
# would make the tails straight, and bias the comparison of a curve's ends.
_KNOT_QUANTILES = (0.002, 0.15, 0.5, 0.85, 0.998)
_COMPARISON_QUANTILES = (0.05, 0.275, 0.5, 0.725, 0.95)
# Half of a feature's share is for the line; half for 2 splines, each with 10 possible comparisons.
_LINE_SHARE, _SPLINE_SHARE = 1 / 2, 1 / 40
# A spline replaces a simpler shape if each added coefficient gains this much deviance.
_DEVIANCE_PER_COEFFICIENT = 4
# A curve is U-shaped if its shorter arm has this proportion of the height of the longer.
_MIN_ARM_PROPORTION = 0.3


@dataclass(frozen=True, kw_only=True)
class Trend:
    """A smooth shift along a feature, which is tested by comparing its values `high` and `low`.

    Values are clipped to `bounds`, and `cuts` define the levels. Without `knots` it is a line.
    A curve that turns at one of `inner_points` has a `turning_shape`.
    """

    feature_index: int
    cuts: tuple[float, ...]
    bounds: tuple[float, float]
    low: float
    high: float
    inner_points: tuple[float, ...]
    log_share: float
    knots: tuple[float, ...] = ()
    turning_shape: TrendShape | None = None

    @property
    def feature_indices(self) -> list[int]:
        """The features that the trend reads."""
        return [self.feature_index]

    def get_shape(self, shift: float) -> TrendShape:
        """Return the shape, given the `shift` from `low` to `high`."""
        return self.turning_shape or ("increasing" if shift > 0 else "decreasing")

    def build_term(self, features: Sequence[Feature]) -> Term:
        """Return the trend's columns in `features`. A missing value takes each column's mean."""
        values = features[self.feature_index].values
        (lower, upper), is_missing = self.bounds, np.isnan(values)
        position = (np.fmin(np.fmax(values, lower), upper) - lower) * (_GRID_SIZE / (upper - lower))
        grid = self.build_columns(np.linspace(lower, upper, _GRID_SIZE + 1))
        columns = grid.take(np.rint(position).astype(np.intp), axis=1)
        if is_missing.any():
            columns[:, is_missing] = columns[:, ~is_missing].mean(axis=1, keepdims=True)
        return Term(np.searchsorted([*self.cuts, np.nan], values, "right"), list(columns))

    def build_columns(self, values: Floats) -> Floats:
        """Return a basis at `values` whose last coefficient is the shift from `low` to `high`."""
        columns = self._build_basis(values)
        at_low, at_high = self._build_basis(np.array([self.low, self.high])).T
        columns -= at_low[:, None]
        # The linear column always differs between `low` and `high`.
        line = columns[0] / (at_high - at_low)[0]
        return np.vstack([columns[1:] - np.outer((at_high - at_low)[1:], line), line])

    def _build_basis(self, values: Floats) -> Floats:
        if not self.knots:
            return as_array(values[None].copy())
        span = self.knots[-1] - self.knots[0]
        return build_restricted_cubic_basis(np.array(self.knots) / span, values / span)[1:]


def propose_trends(
    tester: Tester,
    binned: BinnedFeatures,
    search_terms: tuple[Floats, Floats],
    adjustment: Floats | None,
    rival_margin: float,
) -> Iterator[Trend]:
    """Yield the most promising trends of `binned`, with shapes fitted on top of `adjustment`.

    `search_terms` are the first imputation's residuals and variances. Nothing is fitted if the
    trends together cannot reach the `rival_margin` of a rule.
    """
    statistics = _screen_features(binned, search_terms)
    log_share = math.log((1 - RULE_SHARE) / max(len(statistics), 1))
    indices = sorted(statistics, key=lambda index: -statistics[index])[:_PROPOSAL_COUNT]
    if sum(statistics[index] for index in indices) < _SCREEN_PROPORTION * rival_margin:
        return
    critical_value = tester.compute_critical_value(log_share + math.log(_LINE_SHARE))
    min_statistic = _SCREEN_PROPORTION * critical_value**2
    for index in indices:
        if statistics[index] > min_statistic:
            trends = _list_shapes(binned, index, log_share)
            terms = (trend.build_term(binned.features) for trend in trends)
            fits = [fit_shift(tester.baselines[0], term, adjustment) for term in terms]
            merits = [f.deviance - _DEVIANCE_PER_COEFFICIENT * len(f.term.columns) for f in fits]
            best = int(np.argmax(merits))
            yield _locate_turn(trends[best], fits[best])


def _screen_features(
    binned: BinnedFeatures, search_terms: tuple[Floats, Floats]
) -> dict[int, float]:
    """Return each numeric feature's penalised score statistic for a polynomial in its bins."""
    if not binned.bins:
        return {}
    sums = binned.sum_bins(np.arange(len(search_terms[0])), *search_terms)
    histograms = np.split(sums, np.cumsum([bins.count for bins in binned.bins])[:-1], axis=1)
    statistics = {}
    for index, (bins, histogram) in enumerate(zip(binned.bins, histograms, strict=True)):
        residual, variance, _ = histogram[:, :-1][:, histogram[1, :-1] > 0]
        if len(bins.cuts) >= _MIN_CUT_COUNT and len(variance) > _MIN_CUT_COUNT:
            powers = np.vander(np.linspace(-1, 1, len(variance)), 4, increasing=True)
            basis = np.linalg.qr(powers * np.sqrt(variance)[:, None]).Q[:, 1:]
            gains = np.cumsum((residual / np.sqrt(variance) @ basis) ** 2)
            statistics[index] = float(np.max(gains - _DEVIANCE_PER_COEFFICIENT * np.arange(3)))
    return statistics


def compute_quantiles(
    binned: BinnedFeatures, index: int, probabilities: Sequence[float], rows: Mask | None = None
) -> list[float]:
    """Return quantiles at `probabilities` of the known values of feature `index` in `rows`."""
    values = binned.features[index].values
    rows = ~np.isnan(values) if rows is None else rows
    count = None if binned.count is None else binned.count[rows]
    quantiles = np.quantile(values[rows], probabilities, method="inverted_cdf", weights=count)
    return [float(quantile) for quantile in quantiles]


def _list_shapes(binned: BinnedFeatures, index: int, log_share: float) -> list[Trend]:
    """Return the line of feature `index`, and its splines with 3 and 5 knots."""
    quantiles = compute_quantiles(binned, index, _KNOT_QUANTILES + _COMPARISON_QUANTILES)
    knots, points = quantiles[: len(_KNOT_QUANTILES)], quantiles[len(_KNOT_QUANTILES) :]
    lower, upper = knots[0], knots[-1]
    if lower == upper:
        lower, upper = compute_quantiles(binned, index, [0, 1])
    low, high = (points[0], points[-1]) if points[0] < points[-1] else (lower, upper)
    line = Trend(
        feature_index=index,
        cuts=binned.bins[index].cuts,
        bounds=(lower, upper),
        low=low,
        high=high,
        inner_points=tuple(points[1:-1]),
        log_share=log_share + math.log(_LINE_SHARE),
    )
    knot_sets = dict.fromkeys(tuple(sorted(set(subset))) for subset in (knots[::2], knots))
    spline = replace(line, log_share=log_share + math.log(_SPLINE_SHARE))
    return [line, *(replace(spline, knots=subset) for subset in knot_sets if len(subset) > 2)]


def _locate_turn(trend: Trend, fit: ShiftFit) -> Trend:
    """Return `trend`, compared along its longer arm if its `fit` turns at an inner point."""
    if not trend.knots:
        return trend
    points = [trend.low, *trend.inner_points, trend.high]
    curve = fit.term_coefficients @ trend.build_columns(np.array(points))
    depth, height = curve[[0, -1]].min() - curve.min(), curve.max() - curve[[0, -1]].max()
    if max(depth, height) <= _MIN_ARM_PROPORTION * np.ptp(curve):
        return trend
    low, high = sorted(points[index] for index in (curve.argmin(), curve.argmax()))
    shape: TrendShape = "u_shaped" if depth > height else "inverted_u"
    return replace(trend, low=low, high=high, turning_shape=shape)
