"""Rules as hypotheses: proposing them, and describing those that are confirmed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calcheck.stats.arrays import Floats, Mask
from calcheck.stats.design import count_selected_rows
from calcheck.stats.estimate import Estimate
from calcheck.stats.intervals import compute_wilson_limits
from calcheck.stats.numerics import expit
from calcheck.stats.search.beam import MAX_CONDITION_COUNT, Candidate
from calcheck.stats.search.binning import BinnedFeatures, Bins
from calcheck.stats.search.cuts import MIN_ROW_COUNT
from calcheck.stats.search.features import Condition, Feature, match_conditions
from calcheck.stats.search.findings import SubgroupFinding
from calcheck.stats.search.refinement import refine_cuts
from calcheck.stats.search.shifts import ShiftFit, Term
from calcheck.stats.search.testing import Tester

# The proportion of the family-wise error rate that rules receive. Trends receive the rest.
RULE_SHARE = 0.8
# A rule with a larger proportion of the rows is better described by the rows outside it.
_MAX_PROPORTION = 2 / 3


@dataclass(frozen=True)
class Rule:
    """A constant shift in the rows that meet all `conditions`."""

    conditions: tuple[Condition, ...]
    log_share: float

    @property
    def feature_indices(self) -> list[int]:
        """The features that the rule reads."""
        return [condition.feature_index for condition in self.conditions]

    @property
    def cut_count(self) -> int:
        """The number of bounds in the rule's conditions."""
        return sum((x.lower is not None) + (x.upper is not None) for x in self.conditions)

    def build_term(self, features: Sequence[Feature]) -> Term:
        """Return the indicator of the rule in `features`."""
        is_member = match_conditions(self.conditions, features)
        return Term(is_member.astype(np.intp), [is_member.astype(float)])


def propose_rules(
    tester: Tester,
    binned: BinnedFeatures,
    candidates: list[Candidate],
    search_terms: tuple[Floats, Floats],
    adjustments: Sequence[Floats | None],
) -> Iterator[Rule]:
    """Yield the `candidates` that `tester` confirms on top of `adjustments`, with refined cuts.

    `search_terms` are the residuals and variances from which `binned` gave the candidates.
    """
    for candidate in candidates:
        rule = Rule(candidate.conditions, math.log(RULE_SHARE) - candidate.log_hypothesis_count)
        if not _has_comparable_rows(tester.baselines[0].log_odds, rule, binned.features):
            continue
        if tester.estimate_shift(rule, tester.fit_hypothesis(rule, adjustments)) is not None:
            tolerance = tester.log_tolerance
            refined = refine_cuts(binned, candidate, *search_terms, log_tolerance=tolerance)
            yield replace(rule, conditions=refined.conditions)
            yield rule


def estimate_log_share(binned: BinnedFeatures, condition_count: int) -> float:
    """Return the typical log share of a rule with up to `condition_count` conditions."""
    choice_count = max(sum(2 * (bins.count - 2) for bins in binned.bins), 1)
    rule_count = math.comb(choice_count, min(condition_count, len(binned.bins), choice_count))
    return math.log(RULE_SHARE / MAX_CONDITION_COUNT / rule_count)


def split_complement(binned: BinnedFeatures, rule: Rule) -> list[Rule]:
    """Return rules of one condition that cover the rows outside `rule`, if it has most rows."""
    is_member = match_conditions(rule.conditions, binned.features)
    if np.average(is_member, weights=binned.count) <= _MAX_PROPORTION:
        return []
    return [
        Rule((part,), estimate_log_share(binned, 1))
        for condition in rule.conditions
        for part in _negate_condition(condition, binned.bins[condition.feature_index])
        if count_selected_rows(match_conditions([part], binned.features), binned.count)
        >= MIN_ROW_COUNT
    ]


def _negate_condition(condition: Condition, bins: Bins) -> list[Condition]:
    """Return disjoint conditions for the values in `bins` that fail `condition`."""
    index = condition.feature_index
    parts: list[Condition] = []
    if condition.lower is not None:
        parts.append(Condition(index, upper=condition.lower))
    if condition.upper is not None:
        parts.append(Condition(index, lower=condition.upper))
    if condition.category_indices == ():
        parts.append(Condition(index))
    elif condition.category_indices and bins.category_indices:
        others = tuple(sorted(set(bins.category_indices) - set(condition.category_indices)))
        parts.append(Condition(index, category_indices=others))
    if not condition.includes_missing:
        parts.append(Condition(index, category_indices=(), includes_missing=True))
    return parts


def _has_comparable_rows(log_odds: Floats, rule: Rule, features: Sequence[Feature]) -> bool:
    """Return whether the rows in and outside `rule` each have a prediction in the other's range."""
    is_member = match_conditions(rule.conditions, features)
    inside, outside = log_odds[is_member], log_odds[~is_member]
    return all(
        len(first) and ((second >= first.min()) & (second <= first.max())).any()
        for first, second in ((inside, outside), (outside, inside))
    )


def describe_subgroup(
    tester: Tester, rule: Rule, fits: list[ShiftFit], shift: Floats
) -> SubgroupFinding:
    """Return the finding of `rule`, from its `fits` and its `shift` with limits."""
    masks = [fit.term.level == 1 for fit in fits]
    pairs = list(zip(fits, masks, strict=True))
    critical_value = tester.compute_critical_value(rule.log_share)
    intervals = np.array([_estimate_observed(*pair, critical_value) for pair in pairs])
    predicted = [_average_predictions(*pair) for pair in pairs]
    log_odds = fits[0].compute_curve()[masks[0]] + fits[0].shift
    return SubgroupFinding(
        conditions=rule.conditions,
        rows=masks[0],
        predicted=float(np.mean(predicted)),
        observed=Estimate.from_values(*tester.pool_intervals(intervals, rule.log_share).clip(0, 1)),
        odds_ratio=Estimate.from_values(*np.exp(shift)),
        corrected_risk=expit(log_odds),
    )


def _average_predictions(fit: ShiftFit, rows: Mask) -> float:
    sample = fit.baseline.sample
    return sample.sampling.compute_mean(sample.risk * rows) / sample.sampling.compute_mean(rows)


def _estimate_observed(fit: ShiftFit, rows: Mask, critical_value: float) -> Floats:
    """Return the event rate in `rows` with Wilson's limits at `critical_value`."""
    sample = fit.baseline.sample.select_rows(rows)
    design, rate = sample.design, sample.event_rate
    error = design.compute_standard_error(sample.get_outcome_values() - rate)
    limits = compute_wilson_limits(
        np.array(rate),
        np.array(error**2),
        sample_size=design.effective_patient_count,
        critical_value=critical_value,
    )
    return np.array([rate, *limits])
