"""The search recovers planted rules, and its rows and multiplicities are right."""

import math
from itertools import combinations

import numpy as np
import pytest

from calcheck.stats.search.beam import find_candidates
from calcheck.stats.search.binning import bin_features
from calcheck.stats.search.cuts import MIN_ROW_COUNT
from calcheck.stats.search.features import Condition, Feature, match_conditions
from calcheck.stats.search.refinement import refine_cuts

ROW_COUNT = 20_000
RNG = np.random.default_rng(7)
FEATURES = [
    Feature("age", np.sort(RNG.normal(56, 13, ROW_COUNT))),
    Feature("lab", np.where(RNG.random(ROW_COUNT) < 0.1, np.nan, RNG.normal(size=ROW_COUNT))),
    Feature("flag", RNG.integers(2, size=ROW_COUNT).astype(float), ["no", "yes"]),
    Feature("site", RNG.integers(300, size=ROW_COUNT).astype(float), list(map(str, range(300)))),
    Feature("dose", RNG.lognormal(0, 2, ROW_COUNT) * (RNG.random(ROW_COUNT) < 0.1)),
    Feature("stage", RNG.integers(1, 5, ROW_COUNT).astype(float)),
    Feature("constant", np.ones(ROW_COUNT)),
    Feature("empty", np.full(ROW_COUNT, np.nan)),
]
BINNED = bin_features(FEATURES)


def simulate_residuals(is_planted, planted_risk=0.8, risk=0.2, seed=1):
    uniform = np.random.default_rng(seed).random(len(is_planted))
    outcome = uniform < np.where(is_planted, planted_risk, risk)
    return outcome - risk, np.full(len(outcome), risk * (1 - risk))


@pytest.mark.parametrize(
    "planted",
    [
        (Condition(0, lower=78),),
        (Condition(0, lower=45, upper=52),),
        (Condition(0, lower=65), Condition(1, upper=-0.5)),
        (Condition(0, upper=50), Condition(2, category_indices=(1,)), Condition(5, lower=3)),
        (Condition(1, category_indices=(), includes_missing=True),),
        (Condition(1, lower=1.5, includes_missing=True),),
        (Condition(1, upper=-1, includes_missing=True),),
        (Condition(3, category_indices=(3, 77, 256, 299)),),
        (Condition(4, lower=5),),
    ],
)
def test_recovers_the_planted_rule_exactly(planted):
    is_planted = match_conditions(planted, FEATURES)
    weights = simulate_residuals(is_planted)
    refined = refine_cuts(BINNED, find_candidates(BINNED, *weights)[0], *weights)
    assert refined.conditions == planted
    np.testing.assert_array_equal(refined.rows, np.flatnonzero(is_planted))


@pytest.mark.parametrize("seed", range(4))
def test_rows_match_the_conditions_and_the_minimum_size(seed):
    binned = BINNED.select_rows(np.arange(ROW_COUNT) % 25 == seed)
    weights = simulate_residuals(binned.features[0].values > 80, 1.0, 0.4, seed)
    candidates = find_candidates(binned, *weights, candidate_count=10)
    assert candidates
    for candidate in candidates + [refine_cuts(binned, c, *weights) for c in candidates]:
        expected = np.flatnonzero(match_conditions(candidate.conditions, binned.features))
        np.testing.assert_array_equal(candidate.rows, expected)
        assert MIN_ROW_COUNT <= len(expected) <= len(weights[0]) - MIN_ROW_COUNT


def test_histograms_equal_direct_sums():
    rows = np.flatnonzero(FEATURES[2].values)
    residual, variance = simulate_residuals(np.zeros(ROW_COUNT, bool))
    expected = [
        (weights[rows] * (codes[rows] == index)).sum()
        for weights in (residual, variance, np.ones(ROW_COUNT))
        for bins, codes in zip(BINNED.bins, BINNED.codes, strict=True)
        for index in range(bins.count)
    ]
    actual = BINNED.sum_bins(rows, residual, variance).ravel()
    np.testing.assert_allclose(actual, expected, atol=1e-8)


def test_bins_do_not_depend_on_row_order():
    order = np.random.default_rng(2).permutation(ROW_COUNT)
    assert bin_features([feature.select_rows(order) for feature in FEATURES]).bins == BINNED.bins


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1, 1e12, 1e300])
def test_codes_agree_with_cuts_at_extreme_values(scale):
    values = np.concatenate([np.random.default_rng(3).normal(size=500) * scale, [np.inf, -np.inf]])
    binned = bin_features([Feature("x", values)])
    assert len(binned.bins[0].cuts) >= 9
    np.testing.assert_array_equal(binned.codes[0], np.digitize(values, binned.bins[0].cuts))


def test_weights_of_all_sets_of_levels_fit_the_share_of_one_condition():
    levels = np.arange(3000) % 6
    binned = bin_features([Feature("ward", levels.astype(float), list("abcdef"))])
    total = 0
    for size in (1, 2, 3):
        for members in combinations(range(6), size):
            weights = simulate_residuals(np.isin(levels, members), 1.0, 0.2)
            weight = math.exp(-find_candidates(binned, *weights)[0].log_hypothesis_count)
            # The complement has the same weight; sets of three already include theirs.
            total += weight * (2 if size < 3 else 1)
    assert 0.3 < total <= 1 / 3


def test_rare_categories_are_never_named():
    levels = np.where(np.arange(2000) < 4, 2, np.arange(2000) % 2).astype(float)
    binned = bin_features([Feature("ward", levels, ["a", "b", "rare"])])
    candidates = find_candidates(binned, *simulate_residuals(levels > 0))
    assert {c.conditions[0].category_indices for c in candidates} == {(0,), (1,)}


def test_tolerance_prefers_the_larger_odds_ratio():
    is_large, is_small = FEATURES[2].values == 1, FEATURES[4].values >= 5
    weights = simulate_residuals(is_large | is_small, np.where(is_small, 0.5, 0.3))
    assert find_candidates(BINNED, *weights)[0].conditions[0].feature_index == 2
    best = find_candidates(BINNED, *weights, log_tolerance=math.log(2))[0]
    assert [condition.feature_index for condition in best.conditions] == [4]


@pytest.mark.parametrize("features", [[], FEATURES[-2:]])
def test_no_candidates_without_a_varying_feature(features):
    weights = simulate_residuals(np.zeros(ROW_COUNT, bool))
    assert find_candidates(bin_features(features), *weights) == []


@pytest.mark.parametrize("age_step", [1, 20])
def test_a_table_of_counts_gives_the_result_of_its_rows(age_step):
    age, flag = FEATURES[0].values // age_step * age_step, FEATURES[2].values
    residual, variance = simulate_residuals((age >= 60) & (flag == 1), 0.3)
    rows = np.array([age, flag, residual, variance])
    results = []
    for table, count in ((rows, None), np.unique(rows, axis=1, return_counts=True)):
        features = [Feature("age", table[0]), Feature("flag", table[1], ["no", "yes"])]
        binned, weights = bin_features(features, count), table[2:] * (1 if count is None else count)
        best = refine_cuts(binned, find_candidates(binned, *weights)[0], *weights)
        results.append((binned.bins, best.conditions, round(best.statistic, 6)))
    assert results[0] == results[1]
    assert results[0][1] == (Condition(0, lower=60), Condition(1, category_indices=(1,)))
