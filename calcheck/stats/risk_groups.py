"""Observed against predicted risk in groups, as validation papers tabulate it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, minimum
from calcheck.stats.estimate import Estimate
from calcheck.stats.influence import ByOutcome
from calcheck.stats.intervals import compute_wilson_limits
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.sample import Sample

MIN_GROUP_PATIENT_COUNT = 5
"""A group of fewer patients would publish their predictions and outcomes."""


@dataclass(frozen=True, kw_only=True)
class RiskGroup:
    """`n` and `events` count rows. `predicted` is their mean prediction."""

    n: int
    events: int
    predicted: float
    observed: Estimate


@dataclass(frozen=True)
class GroupedRates:
    """The event rates in bins of predictions that begin at `starts`, with their uncertainty."""

    sample: Sample
    starts: Ints
    groups: PredictionTable
    rate: Floats
    covariance: Floats

    @classmethod
    def from_sample(cls, sample: Sample, starts: Ints) -> GroupedRates:
        """Return the rates of `sample` in bins that begin at `starts`, after merging small bins."""
        starts = starts[merge_small_bins(sample, np.append(starts, len(sample.table)))]
        groups = sample.table.merge_bins(starts)
        rate = minimum(groups.events / groups.total, 1)
        products = sample.compute_bin_products(starts, ByOutcome(1 - rate, -rate))
        return cls(sample, starts, groups, rate, products / np.outer(groups.total, groups.total))

    def compute_limits(self, critical_value: float) -> tuple[Floats, Floats]:
        """Return Wilson's lower and upper limits for each rate, at `critical_value`."""
        design = self.sample.design
        size = design.effective_patient_count * self.groups.total / design.total_weight
        return compute_wilson_limits(
            self.rate, np.diag(self.covariance), sample_size=size, critical_value=critical_value
        )

    def to_risk_groups(self, critical_value: float) -> list[RiskGroup]:
        """Return one entry for each group in ascending risk, with limits at `critical_value`."""
        counts = self.sample.count_table.sum_bins(self.starts)
        limits = self.compute_limits(critical_value)
        observed = map(Estimate.from_values, self.rate, *limits, strict=True)
        return [
            RiskGroup(n=round(n), events=round(events), predicted=float(risk), observed=rate)
            for n, events, risk, rate in zip(
                counts.total, counts.events, self.groups.risk, observed, strict=True
            )
        ]


def compute_quantile_starts(table: PredictionTable, group_count: int) -> Ints:
    """Return the start indices of `group_count` quantile bins of `table`, or fewer under ties.

    The bins are closed on the right, as by R's `cut`.
    """
    cuts = table.compute_quantiles(np.arange(1, group_count) / group_count)
    starts = np.unique(np.r_[0, np.searchsorted(table.risk, cuts, "right")])
    return as_array(starts[starts < len(table)])


def merge_small_bins(sample: Sample, cuts: Ints) -> Ints:
    """Return the indices of the bins that start a group, after merging bins with too few patients.

    Bin `i` holds the distinct predictions of `sample` from `cuts[i]` up to `cuts[i + 1]`.
    """
    retained, (*starts, end) = [0], cuts.tolist()
    is_large_enough = partial(sample.has_min_patients, MIN_GROUP_PATIENT_COUNT)
    for index, start in enumerate(starts[1:], 1):
        if is_large_enough(starts[retained[-1]], start) and is_large_enough(start, end):
            retained.append(index)
    return np.array(retained)
