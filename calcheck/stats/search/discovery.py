"""Stepwise discovery of the subgroups and trends in which the risks are wrong.

Each step tests the best candidates on top of the overall curve and the earlier findings. The
family-wise error rate is divided among all the hypotheses that the search could propose, so the
same rows serve for the search and for the test.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from calcheck.stats.arrays import Floats, as_array, maximum
from calcheck.stats.estimate import Estimate
from calcheck.stats.numerics import MIN_DIVISOR, expit
from calcheck.stats.sample import Sample
from calcheck.stats.search.baseline import Baseline
from calcheck.stats.search.beam import find_candidates
from calcheck.stats.search.binning import BinnedFeatures, bin_features
from calcheck.stats.search.censoring import compute_search_terms
from calcheck.stats.search.detection import PROPORTIONS, compute_detection_limits
from calcheck.stats.search.features import Feature, match_conditions
from calcheck.stats.search.findings import Discovery, TrendFinding
from calcheck.stats.search.profiles import build_profile
from calcheck.stats.search.rules import Rule, describe_subgroup, propose_rules, split_complement
from calcheck.stats.search.shifts import ShiftFit, fit_log_odds
from calcheck.stats.search.testing import Tester
from calcheck.stats.search.trends import Trend, propose_trends

_MAX_STEP_COUNT = 8
_CANDIDATE_COUNT = 3
# Rules whose indicators have a larger absolute correlation describe the same error.
_MAX_CORRELATION = 0.5


class _Selection(NamedTuple):
    """A confirmed `hypothesis` with its `margin`, and its log odds `effects` by imputation."""

    hypothesis: Rule | Trend
    margin: float
    effects: list[Floats]

    @classmethod
    def from_fits(cls, tester: Tester, hypothesis: Rule | Trend, fits: list[ShiftFit]) -> Self:
        margin = tester.compute_margin(hypothesis, fits)
        return cls(hypothesis, margin, [fit.compute_effect() for fit in fits])


def discover_errors(
    samples: Sequence[Sample],
    features: Sequence[Sequence[Feature]],
    *,
    tolerance: float = 1.0,
    confidence_level: float = 0.95,
    describes: bool = True,
) -> Discovery:
    """Return the subgroups and trends whose odds ratio is beyond `tolerance` or its reciprocal.

    `samples` and `features` have one element for each imputation; the first proposes candidates,
    and all test them. Without any such error, the probability of a finding is at most
    1 - `confidence_level`. Profiles and detection limits are omitted unless `describes`.
    """
    if not features[0] or not all(sample.has_both_outcomes for sample in samples):
        return Discovery(detection_limits=dict.fromkeys(PROPORTIONS))
    baselines = [Baseline.from_sample(sample) for sample in samples]
    tester = Tester(baselines, features, 1 - confidence_level, math.log(tolerance))
    binned = bin_features(features[0], samples[0].sampling.count)
    selections: list[_Selection] = []
    for _ in range(_MAX_STEP_COUNT):
        if (selection := _select_next(tester, binned, selections)) is None:
            break
        selections = _refit_selections(tester, [*selections, selection])
    hypotheses = [selection.hypothesis for selection in selections]
    return _describe_hypotheses(tester, binned, hypotheses, describes=describes)


def _sum_effects(tester: Tester, selections: list[_Selection]) -> list[Floats | None]:
    if not selections:
        return [None] * len(tester.baselines)
    by_imputation = zip(*(selection.effects for selection in selections), strict=True)
    return [np.sum(effects, axis=0) for effects in by_imputation]


def _compute_residuals(baseline: Baseline, adjustment: Floats | None) -> tuple[Floats, Floats]:
    """Return the residuals, centred in each stratum of predicted risk, and their variances."""
    residual, variance = compute_search_terms(baseline, expit(fit_log_odds(baseline, adjustment)))
    score, information = (np.bincount(baseline.stratum, x) for x in (residual, variance))
    shift = score / maximum(information, MIN_DIVISOR)
    return residual - variance * shift[baseline.stratum], variance


def _select_next(
    tester: Tester, binned: BinnedFeatures, selections: list[_Selection]
) -> _Selection | None:
    """Return the confirmed rule or trend that adds most to `selections`, if there is one."""
    adjustments = _sum_effects(tester, selections)
    terms = _compute_residuals(tester.baselines[0], adjustments[0])
    candidates = find_candidates(
        binned, *terms, candidate_count=_CANDIDATE_COUNT, log_tolerance=tester.log_tolerance
    )
    rules = propose_rules(tester, binned, candidates, terms, adjustments)
    rule = next(_confirm_hypotheses(tester, rules, adjustments), None)
    trends = propose_trends(tester, binned, terms, adjustments[0], rule.margin if rule else 0)
    confirmed = list(_confirm_hypotheses(tester, trends, adjustments))
    trend = max(confirmed, key=lambda selection: selection.margin, default=None)
    if rule is None or trend is None:
        return rule or trend
    # A rule can imitate the sum of trends in its features, so it must do better than that sum.
    assert isinstance(rule.hypothesis, Rule)
    indices = rule.hypothesis.feature_indices
    additive_margin = sum(x.margin for x in confirmed if x.hypothesis.feature_indices[0] in indices)
    # Each refined cut point is a parameter, with Akaike's penalty like a spline's coefficient.
    rule_margin = rule.margin - 2 * rule.hypothesis.cut_count
    return rule if rule_margin > max(trend.margin, additive_margin) else trend


def _confirm_hypotheses(
    tester: Tester, hypotheses: Iterable[Rule | Trend], adjustments: list[Floats | None]
) -> Iterator[_Selection]:
    for hypothesis in hypotheses:
        fits = tester.fit_hypothesis(hypothesis, adjustments)
        if tester.estimate_shift(hypothesis, fits) is not None:
            yield _Selection.from_fits(tester, hypothesis, fits)


def _refit_selections(tester: Tester, selections: list[_Selection]) -> list[_Selection]:
    """Refit each of `selections` given the others, and drop those that the others explain."""
    if len(selections) == 1:
        return selections
    kept: list[_Selection] = []
    for index, (hypothesis, _, _) in enumerate(selections):
        others = kept + selections[index + 1 :]
        fits = tester.fit_hypothesis(hypothesis, _sum_effects(tester, others))
        if (selection := _Selection.from_fits(tester, hypothesis, fits)).margin > 0:
            kept.append(selection)
    return kept


def _is_duplicate(new: Rule | Trend, earlier: Rule | Trend, features: list[Feature]) -> bool:
    """Return whether `new` only amends the shape of the `earlier` finding."""
    if isinstance(new, Trend) or isinstance(earlier, Trend):
        return set(new.feature_indices) == set(earlier.feature_indices)
    masks = [match_conditions(rule.conditions, features) for rule in (new, earlier)]
    return bool(abs(as_array(np.corrcoef(masks))[0, 1]) > _MAX_CORRELATION)


def _estimate_alone(
    tester: Tester, binned: BinnedFeatures, hypothesis: Rule | Trend
) -> list[tuple[Rule | Trend, list[ShiftFit], Floats]]:
    """Return `hypothesis` with its fits and shift, if it holds against the overall curve alone.

    A rule that has most of the rows is replaced by the parts of its complement that hold.
    """
    parts = split_complement(binned, hypothesis) if isinstance(hypothesis, Rule) else []
    estimates: list[tuple[Rule | Trend, list[ShiftFit], Floats]] = []
    for alternatives in (parts, [hypothesis]):
        for alternative in alternatives:
            fits = tester.fit_hypothesis(alternative)
            if (shift := tester.estimate_shift(alternative, fits)) is not None:
                estimates.append((alternative, fits, shift))
        if estimates:
            break
    return estimates


def _describe_hypotheses(
    tester: Tester, binned: BinnedFeatures, hypotheses: list[Rule | Trend], *, describes: bool
) -> Discovery:
    """Return the distinct `hypotheses` that also hold against the overall curve alone."""
    discovery = Discovery()
    reported: list[Rule | Trend] = []
    estimates = (x for found in hypotheses for x in _estimate_alone(tester, binned, found))
    for hypothesis, fits, shift in estimates:
        if any(_is_duplicate(hypothesis, earlier, binned.features) for earlier in reported):
            continue
        reported.append(hypothesis)
        if isinstance(hypothesis, Rule):
            discovery.subgroups.append(describe_subgroup(tester, hypothesis, fits, shift))
        else:
            discovery.trends.append(_describe_trend(hypothesis, shift))
    if describes:
        indices = dict.fromkeys(index for found in reported for index in found.feature_indices)
        discovery.profiles.extend(build_profile(tester, binned, index) for index in indices)
        discovery.detection_limits.update(compute_detection_limits(tester, binned))
    return discovery


def _describe_trend(trend: Trend, shift: Floats) -> TrendFinding:
    return TrendFinding(
        feature_index=trend.feature_index,
        shape=trend.get_shape(shift[0]),
        low=trend.low,
        high=trend.high,
        odds_ratio=Estimate.from_values(*np.exp(shift)),
    )
