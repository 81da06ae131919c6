"""The statistic by which a search ranks subgroups."""

from dataclasses import dataclass

import numpy as np

from calcheck.stats.arrays import Floats, as_array, maximum
from calcheck.stats.search.cuts import MIN_ROW_COUNT

# The least sum of variances on either side of a rule: about five expected events and non-events.
MIN_INFORMATION = 5.0


@dataclass(frozen=True)
class Scorer:
    """Scores subgroups from their sums of residual, variance and count, along axis 0.

    `totals` has those sums over all rows, and `skew` is the residuals' third moment over their
    second. Only a log odds ratio beyond `log_tolerance` counts.
    """

    totals: Floats
    skew: float
    log_tolerance: float

    def compute_excess(self, sums: Floats) -> Floats:
        """Return the residual in `sums`, less the subgroup's share of the total residual."""
        return as_array(sums[0] - sums[1] * (self.totals[0] / self.totals[1]))

    def compute_statistic(self, sums: Floats) -> Floats:
        """Return an approximate likelihood ratio statistic for `sums`, negative within tolerance.

        It is -inf if either side of the subgroup is too small. The squared z score alone favours
        a few events among low risks, so it is divided by the skew term of Bernstein's inequality.
        """
        outside = self.totals[1] - sums[1]
        # The overall curve was fitted to the same rows, which removes a share of the variance.
        information = maximum(sums[1] * outside / self.totals[1], 1e-9)
        excess = self.compute_excess(sums)
        beyond = np.abs(excess) - self.log_tolerance * information
        skew_term = self._estimate_skew(sums) * np.sign(excess) * maximum(beyond, 0) / information
        statistic = beyond * np.abs(beyond) / information / (1 + maximum(skew_term, -1) / 3)
        is_valid = (sums[1] >= MIN_INFORMATION) & (outside >= MIN_INFORMATION)
        is_valid &= (sums[2] >= MIN_ROW_COUNT) & (self.totals[2] - sums[2] >= MIN_ROW_COUNT)
        return as_array(np.where(is_valid, statistic, -np.inf))

    def _estimate_skew(self, sums: Floats) -> Floats:
        """Return the third cumulant of the excess over its variance, mostly the smaller side's."""
        share = sums[1] / self.totals[1]
        variance = np.where(share < 0.5, sums[1], self.totals[1] - sums[1])
        row_count = np.where(share < 0.5, sums[2], self.totals[2] - sums[2])
        # At a common risk p, the ratio is 1 - 2p, whose square is 1 - 4p(1 - p).
        squared = maximum(1 - 4 * variance / maximum(row_count, 1), self.skew**2)
        return as_array(np.sign(self.skew) * np.sqrt(squared) * (1 - 2 * share))


def build_scorer(
    residual: Floats, variance: Floats, count: Floats | None, log_tolerance: float
) -> Scorer:
    """Return the scorer for rows whose `residual` and `variance` are sums over `count` patients."""
    mean_residual = residual if count is None else residual / maximum(count, 1)
    row_count = len(residual) if count is None else count.sum()
    squared = residual * mean_residual
    skew = float((squared * mean_residual).sum()) / max(float(squared.sum()), 1e-9)
    return Scorer(np.array([residual.sum(), variance.sum(), row_count]), skew, log_tolerance)
