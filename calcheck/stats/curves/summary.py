"""The stored form of a fitted curve: its points, its largest error and its departures."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial
from itertools import groupby
from typing import Literal

import numpy as np

from calcheck.stats.arrays import Floats, Mask
from calcheck.stats.curves.fitted import FittedCurve
from calcheck.stats.distribution import compute_plot_range
from calcheck.stats.estimate import Estimate
from calcheck.stats.numerics import expit, logit
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.risk_groups import MIN_GROUP_PATIENT_COUNT, GroupedRates, RiskGroup
from calcheck.stats.rounded_risks import round_for_disclosure
from calcheck.stats.sample import Sample

# A point is sparse with under 10 rows within 5% of the plotted range on either side.
_MIN_NEARBY_ROWS, _NEARBY_RADIUS = 10, 0.05
_PEAK_PROPORTION = 0.75  # Errors around the largest are reported down to this proportion of it.


@dataclass(frozen=True, kw_only=True)
class Curve:
    """The calibration curve and its pointwise band.

    `sparse` marks the points with fewer than 10 rows within 5% of the plotted range.
    `lower` and `upper` are None if one row holds nearly all the weight.
    """

    method: str
    predicted: list[float]
    observed: list[float]
    lower: list[float] | None
    upper: list[float] | None
    sparse: list[bool]


@dataclass(frozen=True, kw_only=True)
class LargestError:
    """Where Emax lies. From `low` to `high`, with `n` rows, the error is at least 3/4 of it."""

    predicted: float
    observed: Estimate
    low: float
    high: float
    n: int


@dataclass(frozen=True, kw_only=True)
class Departure:
    """A range of risks where the band excludes the diagonal; `share` is its proportion of rows."""

    low: float
    high: float
    direction: Literal["too_high", "too_low"]
    share: float
    mean_error: float


def interpolate_curve(curve: Curve, risks: Floats) -> Floats:
    """Return three rows: `curve` at `risks`, and its lower and upper limits (or NaN)."""
    missing = np.full(len(risks), np.nan)
    lines = curve.observed, curve.lower, curve.upper
    return np.array([np.interp(risks, curve.predicted, y) if y else missing for y in lines])


def find_error_peak(error: Floats) -> tuple[int, slice]:
    """Return the index of the largest `error`, and the slice around it with at least 3/4 of it."""
    index = int(error.argmax() if error.max() > -error.min() else error.argmin())
    cutoff = _PEAK_PROPORTION * error[index]
    is_outside = np.r_[True, error < cutoff if cutoff > 0 else error > cutoff, True]
    before, after = is_outside[index::-1].argmax(), is_outside[index + 2 :].argmax()
    return index, slice(index - int(before), index + 1 + int(after))


def tabulate_curve(curve: FittedCurve, confidence_level: float) -> Curve:
    """Return `curve` and its `confidence_level` band on grids of risk, log odds and percentiles."""
    sample, table = curve.sample, curve.sample.table
    low, high = compute_plot_range(table)
    if has_disclosive_point(curve):
        return _tabulate_merged_rates(sample, confidence_level)
    if curve.is_discrete:
        risks, radius = np.unique(table.risk), 0.0
    else:
        percentiles = round_for_disclosure(table.compute_quantiles(np.arange(21) / 20), table)
        first, last = percentiles[[0, -1]]
        visible = np.linspace(max(low, first), min(high, last), 101)
        full_grid = np.linspace(first, last, 51)
        inner = np.clip(logit(percentiles[[0, -1]]), *curve.bins.log_odds[[0, -1]])
        tails = round_for_disclosure(expit(np.linspace(inner[0], inner[1], 51)[1:-1]), table)
        unplotted = full_grid[(full_grid < low) | (full_grid > high)]
        risks = np.unique(np.r_[visible, unplotted, tails, percentiles])
        radius = _NEARBY_RADIUS * (high - low)
    observed, lower, upper = curve.predict_with_band(table.build_grid(risks), confidence_level)
    nearby_rows = (
        sample.rows_before[np.searchsorted(table.risk, risks + radius, "right")]
        - sample.rows_before[np.searchsorted(table.risk, risks - radius)]
    )
    return Curve(
        method=curve.smoother.method,
        predicted=risks.tolist(),
        observed=observed.tolist(),
        lower=lower.tolist(),
        upper=upper.tolist(),
        sparse=(nearby_rows < _MIN_NEARBY_ROWS).tolist(),
    )


def has_disclosive_point(curve: FittedCurve) -> bool:
    """Return whether a point of `curve` would disclose the risk and outcome of too few patients."""
    return curve.is_discrete and bool(_flag_small_cells(curve.sample).any())


def _flag_small_cells(sample: Sample) -> Mask:
    is_large = partial(sample.has_min_patients, MIN_GROUP_PATIENT_COUNT)
    return np.array([not is_large(index, index + 1) for index in range(len(sample.table))])


def _tabulate_merged_rates(sample: Sample, confidence_level: float) -> Curve:
    """Return observed rates, with small cells merged so that no point is one patient."""
    grouped = GroupedRates.from_sample(sample, np.arange(len(sample.table)))
    critical_value = sample.design.compute_critical_value(confidence_level)
    return build_rate_curve(grouped.to_risk_groups(critical_value))


def build_rate_curve(groups: Sequence[RiskGroup]) -> Curve:
    """Return the curve that has one point for each of `groups`."""
    observed, lower, upper = np.array([astuple(group.observed) for group in groups], float).T
    return Curve(
        method="observed_rates",
        predicted=[group.predicted for group in groups],
        observed=observed.tolist(),
        lower=lower.tolist(),
        upper=upper.tolist(),
        sparse=[group.n < _MIN_NEARBY_ROWS for group in groups],
    )


def estimate_observed_risk(curve: FittedCurve, risk: float, confidence_level: float) -> Estimate:
    """Return `curve` at `risk` with `confidence_level` limits; undefined outside its domain."""
    table = curve.sample.table
    if not table.risk[0] <= risk <= table.risk[-1] or (
        curve.is_discrete and risk not in table.risk
    ):
        return Estimate()
    band = curve.predict_with_band(table.build_grid(np.array([risk])), confidence_level)
    return Estimate.from_values(*(values[0] for values in band))


def locate_largest_error(curve: FittedCurve, confidence_level: float) -> LargestError | None:
    """Return where `curve` has its Emax, with `confidence_level` limits; None if disclosive."""
    index, span = find_error_peak(curve.at_predictions - curve.sample.table.risk)
    risk, rows_before = curve.sample.table.risk, curve.sample.rows_before
    if has_disclosive_point(curve) and _flag_small_cells(curve.sample)[index]:
        return None
    indices = [index, span.start, span.stop - 1]
    predicted, low, high = _round_unless_discrete(curve, risk[indices]).tolist()
    return LargestError(
        predicted=predicted,
        observed=estimate_observed_risk(curve, predicted, confidence_level),
        low=low,
        high=high,
        n=int(rows_before[span.stop] - rows_before[span.start]),
    )


def find_departures(curve: FittedCurve, confidence_level: float) -> list[Departure]:
    """Return the ranges where the `confidence_level` band of `curve` excludes the diagonal."""
    if has_disclosive_point(curve):
        return []
    labels = _round_unless_discrete(curve, curve.bins.risk)
    band = curve.predict_with_band(curve.bins, confidence_level)
    return find_band_departures(curve.bins, *band, labels=labels)


def _round_unless_discrete(curve: FittedCurve, risks: Floats) -> Floats:
    """Round `risks` against disclosure. A points score's values are shared by many patients."""
    return risks if curve.is_discrete else round_for_disclosure(risks, curve.sample.table)


def find_band_departures(
    grid: PredictionTable, observed: Floats, lower: Floats, upper: Floats, *, labels: Floats
) -> list[Departure]:
    """Return the ranges of `grid` where the band from `lower` to `upper` excludes the diagonal.

    `observed` is the curve on the grid, and `labels` are the grid's risks as results give them.
    """
    side = (lower > grid.risk).astype(int) - (upper < grid.risk)
    errors = np.abs(observed - grid.risk)
    runs = [(sign, list(run)) for sign, run in groupby(range(len(grid)), side.item) if sign]
    return [
        Departure(
            low=float(labels[bins[0]]),
            high=float(labels[bins[-1]]),
            direction="too_low" if sign > 0 else "too_high",
            share=float(grid.total[bins].sum() / grid.total.sum()),
            mean_error=float(np.average(errors[bins], weights=grid.total[bins])),
        )
        for sign, bins in runs
    ]
