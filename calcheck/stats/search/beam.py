"""Beam search for the conjunctions of conditions with the largest residuals."""

import math
from dataclasses import dataclass, replace

import numpy as np

from calcheck.stats.arrays import Floats, Ints
from calcheck.stats.search.binning import BinnedFeatures
from calcheck.stats.search.features import Condition
from calcheck.stats.search.scoring import MIN_INFORMATION, Scorer, build_scorer
from calcheck.stats.search.splits import Split, SplitFinder

MAX_CONDITION_COUNT = 3
_BEAM_WIDTH = 8
_LOCAL_SEARCH_ROUND_COUNT = 4
# A larger conjunction is the complement of several small subgroups, which are reported separately.
_MAX_CONJUNCTION_SHARE = 2 / 3

# Splits of distinct features, in ascending order.
type _Rule = tuple[Split, ...]


@dataclass(frozen=True)
class Candidate:
    """A subgroup that a search proposes for a test.

    `rows` has the ascending indices of the rows that meet all `conditions`. `statistic` ranks them,
    and is no test. exp(-`log_hypothesis_count`) sums to at most 1 over all rules that the search
    could propose, so a test of each at that share of alpha is a weighted Bonferroni test.
    """

    conditions: tuple[Condition, ...]
    rows: Ints
    log_hypothesis_count: float
    statistic: float


def find_candidates(
    binned: BinnedFeatures,
    residual: Floats,
    variance: Floats,
    *,
    candidate_count: int = 5,
    log_tolerance: float = 0.0,
) -> list[Candidate]:
    """Return up to `candidate_count` subgroups of `binned`, best first; they may overlap.

    `residual` and `variance` are each row's score and information for a shift in the log odds,
    with any weights applied. The rank is by `statistic - 2 * log_hypothesis_count`, where only a
    log odds ratio beyond `log_tolerance` counts. A rule that ranks no higher than it would
    without one of its conditions is omitted.
    """
    scorer = build_scorer(residual, variance, binned.count, log_tolerance)
    if not binned.bins or scorer.totals[1] < 2 * MIN_INFORMATION:
        return []
    search = _Search(binned, residual, variance, scorer)
    # The parents of a subgroup beyond the tolerance may be within it, so search without it too.
    for tolerance in sorted({0.0, log_tolerance}):
        search.run_beam(replace(scorer, log_tolerance=tolerance))
    search.run_local_search()
    return search.build_candidates(candidate_count)


def _count_hypotheses(rule: _Rule) -> float:
    """Return the log count of `rule`: each length has an equal weight, and order is irrelevant."""
    log_length_count = math.log(MAX_CONDITION_COUNT / math.factorial(len(rule)))
    return log_length_count + sum(split.log_count for split in rule)


def _list_parents(rule: _Rule) -> list[_Rule]:
    return [rule[:index] + rule[index + 1 :] for index in range(len(rule))]


class _Search:
    """The rules visited so far, with caches of their sums, rows and histograms."""

    def __init__(
        self, binned: BinnedFeatures, residual: Floats, variance: Floats, scorer: Scorer
    ) -> None:
        self._binned, self._scorer = binned, scorer
        self._weights = residual, variance
        self._finder = SplitFinder(binned.bins)
        self._rows: dict[_Rule, Ints] = {(): np.arange(len(residual))}
        root_histogram = binned.sum_bins(self._rows[()], residual, variance)
        self._histograms: dict[_Rule, Floats] = {(): root_histogram}
        self._children: dict[tuple[_Rule, float], list[_Rule]] = {}
        self._sums: dict[_Rule, Floats] = {}

    def run_beam(self, scorer: Scorer) -> None:
        """Visit the children of the best rules of each length, as ranked by `scorer`."""
        beam: list[_Rule] = [()]
        for _ in range(MAX_CONDITION_COUNT):
            children = [child for rule in beam for child in self._expand_rule(rule, scorer)]
            beam = self._rank_rules(children, scorer)[:_BEAM_WIDTH]

    def run_local_search(self) -> None:
        """Replace, drop or add one condition of the best rule, while that improves it."""
        previous = None
        for _ in range(_LOCAL_SEARCH_ROUND_COUNT):
            best = self._rank_rules(list(self._sums), self._scorer)[:1]
            if not best or best == previous:
                return
            previous = best
            for rule in _list_parents(best[0]) + best:
                if len(rule) < MAX_CONDITION_COUNT:
                    self._expand_rule(rule, self._scorer)

    def build_candidates(self, candidate_count: int) -> list[Candidate]:
        """Return the best `candidate_count` rules that have no redundant condition."""
        candidates: list[Candidate] = []
        # A rule with a redundant condition ranks below a shorter rule, which is seen first.
        seen: list[set[Split]] = []
        for rule in self._rank_rules(list(self._sums), self._scorer)[: 4 * candidate_count]:
            if not any(splits < set(rule) for splits in seen) and not self._is_redundant(rule):
                candidates.append(self._build_candidate(rule))
            seen.append(set(rule))
            if len(candidates) == candidate_count:
                break
        return candidates

    def _is_redundant(self, rule: _Rule) -> bool:
        parents = [parent for parent in _list_parents(rule) if parent]
        for parent in parents:
            self._record_sums(parent)
        return self._rank_rules([*parents, rule], self._scorer)[0] != rule

    def _build_candidate(self, rule: _Rule) -> Candidate:
        return Candidate(
            tuple(split.build_condition(self._binned.bins[split.feature_index]) for split in rule),
            self._find_rows(rule),
            _count_hypotheses(rule),
            float(self._scorer.compute_statistic(self._sums[rule])),
        )

    def _rank_rules(self, rules: list[_Rule], scorer: Scorer) -> list[_Rule]:
        rules = list(dict.fromkeys(rules))
        sums = np.array([self._sums[rule] for rule in rules]).reshape(-1, 3).T
        log_counts = np.array([_count_hypotheses(rule) for rule in rules])
        merit = scorer.compute_statistic(sums) - 2 * log_counts
        # A subgroup and its complement have the same statistic: the smaller ranks first.
        merit -= 1e-4 * sums[2] / scorer.totals[2]
        order = np.argsort(-merit, kind="stable")
        return [rules[index] for index in order[np.isfinite(merit[order])]]

    def _expand_rule(self, rule: _Rule, scorer: Scorer) -> list[_Rule]:
        """Return the best rules that add one condition to `rule`, and record their sums."""
        key = rule, scorer.log_tolerance
        if key not in self._children:
            self._record_sums(rule)
            used = {split.feature_index for split in rule}
            max_row_count = scorer.totals[2] * (_MAX_CONJUNCTION_SHARE if rule else 1)
            histogram = self._compute_histogram(rule)
            children = {
                tuple(sorted((*rule, split))): sums
                for split, sums in self._finder.find_splits(histogram, scorer, max_row_count)
                if split.feature_index not in used
            }
            self._sums |= children
            self._children[key] = list(children)
        return self._children[key]

    def _record_sums(self, rule: _Rule) -> None:
        if rule and rule not in self._sums:
            self._sums[rule] = self._binned.sum_rows(self._find_rows(rule), *self._weights)

    def _compute_histogram(self, rule: _Rule) -> Floats:
        if rule in self._histograms:
            return self._histograms[rule]
        parents = [parent for parent in _list_parents(rule) if parent in self._histograms]
        parent = min(parents, key=lambda parent: len(self._find_rows(parent)), default=())
        if 2 * self._sums[rule][2] > self._sums.get(parent, self._scorer.totals)[2]:
            # Summing the parent's other rows and subtracting them takes fewer operations.
            others = self._filter_rows(parent, rule, is_inverted=True)
            histogram = self._histograms[parent] - self._binned.sum_bins(others, *self._weights)
        else:
            histogram = self._binned.sum_bins(self._find_rows(rule), *self._weights)
        self._histograms[rule] = histogram
        return histogram

    def _find_rows(self, rule: _Rule) -> Ints:
        if rule not in self._rows:
            parents = [parent for parent in _list_parents(rule) if parent in self._rows]
            parent = min(parents, key=lambda parent: len(self._rows[parent]), default=())
            self._rows[rule] = self._filter_rows(parent, rule)
        return self._rows[rule]

    def _filter_rows(self, parent: _Rule, rule: _Rule, *, is_inverted: bool = False) -> Ints:
        """Return the rows of `parent` that meet `rule`, or fail it if `is_inverted`."""
        rows = self._find_rows(parent)
        is_match = np.ones(len(rows), bool)
        for split in set(rule) - set(parent):
            is_member = np.zeros(self._binned.bins[split.feature_index].count, bool)
            is_member[list(split.bin_indices)] = True
            codes = self._binned.codes[split.feature_index]
            is_match &= is_member.take(codes.take(rows) if parent else codes)
        indices = np.flatnonzero(is_match != is_inverted)
        return rows.take(indices) if parent else indices
