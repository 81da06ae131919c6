"""Decision curve analysis (Vickers and Elkin 2006), which treats at or above a threshold.

Each quantity is a sum or a ratio of proportions of patients. Its limits are recovered from their
Wilson limits, so they remain valid where a proportion has very few patients.
"""

from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, minimum
from calcheck.stats.curves.fitted import FittedCurve
from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.perfect_information import StrategyMoments
from calcheck.stats.measures.proportions import EstimateSeries, MultinomialProportions, Term
from calcheck.stats.numerics import iter_block_slices
from calcheck.stats.outcomes.censoring_weights import CensoredDesign
from calcheck.stats.sample import Sample


class DecisionAnalysis:
    """The consequences of treating at each of some ascending thresholds."""

    def __init__(self, sample: Sample, thresholds: Floats, *, confidence_level: float) -> None:
        self._has_variance = sample.has_both_outcomes and not sample.design.has_dominant_row
        if sample.design.is_simple:  # Counts between the thresholds are sufficient.
            starts = np.unique(np.r_[0, np.searchsorted(sample.table.risk, thresholds)])
            sample = Sample.from_table(sample.table.sum_bins(starts[starts < len(sample.table)]))
        bins = sample.assign_bins(np.r_[0, np.searchsorted(sample.table.risk, thresholds)])
        cell = np.arange(2 * len(thresholds) + 2)
        is_treated, is_event = cell // 2 > np.arange(len(thresholds))[:, None], cell % 2 == 1
        self._sample, self._bin_index, self._cell_index = sample, bins, sample.assign_cells(bins)
        self._cells = MultinomialProportions.from_cells(
            sample.design, self._cell_index, len(cell), confidence_level
        )
        self._event_rate = sample.event_rate
        self._tp, self._fp = is_treated & is_event, is_treated & ~is_event
        self._fn, self._tn = ~is_treated & is_event, ~is_treated & ~is_event
        self.odds = thresholds / (1 - thresholds)
        self._net_benefit_terms: list[Term] = [(1, self._tp), (-self.odds, self._fp)]
        self._gain_over_all_terms: list[Term] = [(self.odds, self._tn), (-1, self._fn)]

    def estimate_true_positives(self) -> EstimateSeries:
        """Return the proportion of patients who are treated and have the event."""
        return self._cells.estimate_sum((1, self._tp))

    def estimate_false_positives(self) -> EstimateSeries:
        """Return the proportion of patients who are treated and do not have the event."""
        return self._cells.estimate_sum((1, self._fp))

    def estimate_sensitivity(self) -> EstimateSeries:
        """Return the proportion treated among patients with the event, or NaN if there are none."""
        events, _ = self._cells.design.count_effective_by_outcome(self._cells.is_event)
        return self._cells.estimate_fraction(self._tp, self._fn, events)

    def estimate_specificity(self) -> EstimateSeries:
        """Return the proportion untreated among those without the event, or NaN if none."""
        _, non_events = self._cells.design.count_effective_by_outcome(self._cells.is_event)
        return self._cells.estimate_fraction(self._tn, self._fp, non_events)

    def estimate_ppv(self) -> EstimateSeries:
        """Return the proportion with the event among the treated, or NaN if there are none."""
        return self._cells.estimate_fraction_across_outcomes(self._tp, self._fp)

    def estimate_npv(self) -> EstimateSeries:
        """Return the proportion without the event among the untreated, or NaN if there are none."""
        return self._cells.estimate_fraction_across_outcomes(self._tn, self._fn)

    def estimate_treated_proportion(self) -> EstimateSeries:
        """Return the proportion treated, which needs no censoring weights."""
        cells, sampling = self._cells, self._sample.sampling
        if sampling.known_rate:
            proportions = cells.estimate_sum((1, self._tp), (1, self._fp))
            return EstimateSeries(*np.clip(proportions, 0, 1))
        if isinstance(cells.design, CensoredDesign):
            cells = MultinomialProportions.from_cells(
                sampling, self._cell_index, len(cells.proportion), cells.confidence_level
            )
        is_treated = self._tp | self._fp
        return cells.estimate_fraction(is_treated, ~is_treated, sampling.effective_patient_count)

    def count_flagged_patients(self) -> Ints:
        """Return the unweighted number of patients with any treated row."""
        sampling, max_bin_index = self._sample.sampling, self._bin_index
        if sampling.patient is not None:
            max_bin_index = np.zeros_like(self._bin_index, shape=sampling.patient_count)
            np.maximum.at(max_bin_index, sampling.patient, self._bin_index)
        bin_counts = np.bincount(max_bin_index, sampling.count, len(self.odds) + 1)
        return np.asarray(bin_counts[:0:-1].cumsum()[::-1], np.int64)

    def estimate_net_benefit(self) -> EstimateSeries:
        """Return the model's net benefit, which is also its gain over treating nobody."""
        return self._cells.estimate_sum(*self._net_benefit_terms)

    def estimate_treat_all_benefit(self) -> EstimateSeries:
        """Return the net benefit of treating everyone."""
        rate = self._cells.estimate_sum((1, self._tp | self._fn))
        if known_rate := self._cells.design.known_rate:
            rate = EstimateSeries(*np.full((3, len(self.odds)), known_rate))
        return EstimateSeries(*(values - (1 - values) * self.odds for values in rate))

    def estimate_gain_over_treat_all(self) -> EstimateSeries:
        """Return the model's gain in net benefit over treating everyone."""
        return self._cells.estimate_sum(*self._gain_over_all_terms)

    def estimate_gain_over_best_default(self) -> EstimateSeries:
        """Return the smaller of the two gains, whose lower limit is positive only if both are."""
        gains = self.estimate_net_benefit(), self.estimate_gain_over_treat_all()
        return EstimateSeries(*minimum(*gains))

    def estimate_standardised_benefit(self) -> EstimateSeries:
        """Return net benefit divided by the event rate, allowing for the error in both."""
        if self._event_rate == 0:
            return EstimateSeries(*np.full((3, len(self.odds)), np.nan))
        ratio = self.estimate_net_benefit().estimate / self._event_rate
        terms = (1 - ratio, self._tp), (-self.odds, self._fp), (-ratio, self._fn)
        error = self._cells.estimate_sum(*terms)
        lower, upper = (ratio + limit / self._event_rate for limit in error[1:])
        return EstimateSeries(ratio, lower, minimum(upper, 1))

    def estimate_strategy_moments(self) -> list[StrategyMoments]:
        """Return the moments of the three strategies' net benefits at each threshold.

        The covariance is NaN if the sample has one outcome or a dominant row.
        """
        odds = self.odds[:, None]
        model = self._tp - odds * self._fp
        gains = np.stack([np.zeros_like(model), model, model + self._fn - odds * self._tn], axis=1)
        means = gains @ self._cells.proportion
        centred = gains - means[..., None]
        covariances = centred @ self._cells.products @ centred.swapaxes(1, 2)
        if not self._has_variance:
            covariances[:] = np.nan
        return list(map(StrategyMoments, means, covariances, strict=True))


def tabulate_paired_decisions(
    first: Sample, second: Sample, threshold: float, confidence_level: float
) -> MultinomialProportions:
    """Return the eight cells of two models' decisions at `threshold`, at `confidence_level`.

    From the highest, the bits of a cell's index are: `first` treats, `second` treats, and event.
    """
    cell = first.assign_cells(2 * (first.risk >= threshold) + (second.risk >= threshold))
    return MultinomialProportions.from_cells(first.design, cell, 8, confidence_level)


def estimate_net_benefit_difference(
    first: Sample, second: Sample, threshold: float, *, confidence_level: float
) -> Estimate:
    """Return the net benefit of `first` minus that of `second` at `threshold`.

    The limits at `confidence_level` depend only on the rows that the models treat differently.
    """
    if np.array_equal(first.risk, second.risk):  # One model treats no patient differently.
        return Estimate.from_values(0, 0, 0)
    odds = threshold / (1 - threshold)
    gains = {0b101: 1, 0b100: -odds, 0b011: -1, 0b010: odds}
    terms = [(gain, np.arange(8)[None] == index) for index, gain in gains.items()]
    cells = tabulate_paired_decisions(first, second, threshold, confidence_level)
    return cells.estimate_sum(*terms).get_estimate(0)


class ThresholdDisagreement(NamedTuple):
    """Rows whose predicted and observed risks lie on opposite sides of a threshold."""

    overtreated: int
    undertreated: int
    proportion: Estimate


def estimate_threshold_disagreement(
    curve: FittedCurve, threshold: float, *, confidence_level: float
) -> ThresholdDisagreement:
    """Return the rows whose prediction and `curve` lie on opposite sides of `threshold`.

    The limits of their proportion use the two edges of the band at `confidence_level`.
    """
    sample, table = curve.sample, curve.sample.table
    fitted_at_bins, *limits = curve.predict_with_band(curve.bins, confidence_level)
    row_counts, weights = np.zeros(2), np.zeros(3)
    for block in iter_block_slices(len(table)):
        risk, observed = table.risk[block], curve.at_predictions[block]
        lower, upper = (
            observed + np.interp(risk, curve.bins.risk, limit - fitted_at_bins) for limit in limits
        )
        is_treated = risk >= threshold
        is_discordant = is_treated != (observed >= threshold)
        is_certain = np.where(is_treated, upper < threshold, lower >= threshold)
        is_possible = np.where(is_treated, lower < threshold, upper >= threshold)
        masks = np.array([is_discordant & is_treated, is_discordant & ~is_treated])
        row_counts += masks @ sample.count_table.total[block]
        weights += np.array([is_discordant, is_certain, is_possible]) @ table.total[block]
    proportion = Estimate.from_values(*weights / sample.design.total_weight)
    return ThresholdDisagreement(round(row_counts[0]), round(row_counts[1]), proportion)
