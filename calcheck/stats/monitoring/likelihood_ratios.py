"""Risk-adjusted likelihood ratios for level and slope (Steiner et al. 2000, Biostatistics 1:441).

Each stream has four charts: the odds higher and lower than expected, and the slope steeper and
flatter. A chart is a mixture of alternatives, which are changes of several sizes. Ratios are summed
by time step, so the order of rows within a date has no effect.
"""

from statistics import NormalDist

import numpy as np

from calcheck.stats.arrays import Floats, as_array, maximum
from calcheck.stats.monitoring.reference import compute_margins
from calcheck.stats.monitoring.streams import BinnedCounts
from calcheck.stats.numerics import MIN_DIVISOR, expit, softplus

POWER = 0.9
"""The probability with which the smallest detectable odds ratio is signalled."""

CHART_ALTERNATIVES = (slice(0, 3), slice(3, 6), slice(6, 8), slice(8, 10))
"""The indices of each chart's alternatives, smallest change first."""

CHART_SHARES = np.array([0.35, 0.35, 0.15, 0.15])
"""Each chart's share of its stream's false-alarm probability."""

LOG_ALTERNATIVE_WEIGHTS = np.log([*(0.55, 0.37, 0.08) * 2, *(0.5, 0.5) * 2])[:, None]
"""Each alternative's weight in its chart. A small change has most, as its delay gains most."""

# The level's alternatives are these powers of the configured odds ratio: 1.3, 2 and 3.4 for 1.5.
_ODDS_RATIO_POWERS = np.array([2 / 3, 5 / 3, 3])
_LOG_SLOPES = np.log([1.3, 2])
# A reference of equal predictions has an unbounded slope error, which would overflow.
_MAX_MARGIN = 10.0
# The candidates for the smallest detectable odds ratio, 2% apart.
_ODDS_RATIO_GRID = np.geomspace(1.02, 10, 116)


def compute_log_ratios(
    counts: BinnedCounts, step_count: int, odds_ratio: float, errors: Floats | None = None
) -> Floats:
    """Return the log likelihood ratios of `counts`, by alternative and by each of `step_count`.

    A row with outcome y scores y (x' - x) - log(1 + exp(x')) + log(1 + exp(x)), where x is its
    expected log odds and x' those of the alternative. The level's alternatives are powers of
    `odds_ratio`. `errors` are the standard errors of a reference period's level and slope.
    """
    log_odds, centre = counts.log_odds, _compute_running_centre(counts)
    level_error, slope_error = (0, 0) if errors is None else errors
    expected = counts.events * log_odds - counts.total * softplus(log_odds)

    def shift_level(shift: float) -> Floats:
        return log_odds + shift

    def scale_slope(log_slope: float) -> Floats:
        return as_array(centre + np.exp(log_slope) * (log_odds - centre))

    def compute_log_likelihood(values: Floats) -> Floats:
        return as_array(counts.events * values - counts.total * softplus(values))

    ratios = []
    for transform, sizes, error in [
        (shift_level, np.log(odds_ratio) * _ODDS_RATIO_POWERS, level_error),
        (scale_slope, _LOG_SLOPES, slope_error),
    ]:
        for size in np.r_[sizes, -sizes]:
            margin = float(np.sign(size)) * min(float(compute_margins(error, size)), _MAX_MARGIN)
            null = compute_log_likelihood(transform(margin)) if margin else expected
            ratio = compute_log_likelihood(transform(margin + size)) - null
            ratios.append(np.bincount(counts.step, ratio, step_count))
    return np.array(ratios, float)


def _compute_running_centre(counts: BinnedCounts) -> Floats:
    """Return `BinnedCounts.centre` for each bin, from the predictions up to its step."""
    information = counts.information
    total, moment = (
        np.bincount(counts.step, values).cumsum()[counts.step]
        for values in (information, information * counts.log_odds)
    )
    return as_array(moment / maximum(total, MIN_DIVISOR))


def find_detectable_odds_ratio(
    counts: BinnedCounts, limit: float, odds_ratio: float, level_error: float = 0
) -> float | None:
    """Return the smallest odds ratio, up or down, that `counts` signal with probability `POWER`.

    The charts are tuned to `odds_ratio`, `limit` is their log limit minus the log start weight, and
    `level_error` is the standard error of the expected level. A chart is at least the weighted
    ratio of one alternative, whose log is taken as normal, so the result is conservative. It is
    None above 10.
    """
    counts, is_detected = counts.pool_steps(), np.ones(len(_ODDS_RATIO_GRID), bool)
    sizes = np.log(odds_ratio) * _ODDS_RATIO_POWERS[:, None]
    for sign in (1, -1):
        risk = expit(counts.log_odds + sign * np.log(_ODDS_RATIO_GRID)[:, None])
        null = counts.log_odds + sign * compute_margins(level_error, sizes)
        normaliser = (softplus(null + sign * sizes) - softplus(null)) @ counts.total
        mean = sign * sizes * (risk @ counts.total) - normaliser[:, None]
        information = (risk * (1 - risk)) @ counts.total
        sd = sizes * np.sqrt(information * (1 + information * level_error**2))
        bound = mean - NormalDist().inv_cdf(POWER) * sd
        is_detected &= (bound + LOG_ALTERNATIVE_WEIGHTS[CHART_ALTERNATIVES[0]] > limit).any(axis=0)
    return float(_ODDS_RATIO_GRID[is_detected][0]) if is_detected.any() else None
