"""No subtraction between targets reveals the outcomes of a few patients."""

from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

import calcheck
from tests.assessment.disclosure.subtraction import (
    MIN_PATIENT_COUNT,
    check_sums,
    collect_binned_sums,
    collect_histogram_sums,
    collect_sums,
)

NAMES = ["a", "b", "c"]


def simulate_classes(row_count, seed, sd=1.5):
    rng = np.random.default_rng(seed)
    probabilities = softmax(rng.normal(0, sd, (row_count, 3)), axis=1)
    return (rng.random((row_count, 1)) > probabilities.cumsum(axis=1)).sum(axis=1), probabilities


def assess_classes(class_index, probabilities, **settings):
    outcome = np.array(NAMES)[class_index]
    return calcheck.assess(outcome, probabilities, category=NAMES, draws=100, **settings)


def list_upper_sides(model, outcome, risk):
    """Return each set of rows above a cut whose events `model` gives, checked against `outcome`."""
    sums = [*collect_sums(model, np.ones(len(risk), bool), risk), *collect_binned_sums(model, risk)]
    masks = check_sums([*sums, *collect_histogram_sums(model, risk)], outcome)
    masks = [mask for mask in masks if mask.any()]
    cuts = {risk[mask].min() for mask in masks} | {
        risk[risk > risk[mask].max()].min(initial=2) for mask in masks
    }
    return np.array([risk >= cut for cut in cuts])


def assert_distinct_by_enough(first, second):
    distances = (first[:, None] ^ second).sum(axis=2)
    assert not np.any((distances > 0) & (distances < MIN_PATIENT_COUNT))


@pytest.mark.parametrize("seed", range(2))
def test_grade_does_not_complete_its_complement(seed):
    class_index, probabilities = simulate_classes(403, seed)
    result = assess_classes(class_index, probabilities, ordinal=True, threshold=[0.3, 0.695])
    lowest = list_upper_sides(result["a"].models[0], class_index == 0, probabilities[:, 0])
    higher = list_upper_sides(result[">=b"].models[0], class_index > 0, 1 - probabilities[:, 0])
    assert min(len(lowest), len(higher)) > 8
    assert_distinct_by_enough(lowest, ~higher)


def test_horizons_share_their_cuts():
    rng = np.random.default_rng(0)
    hazard = rng.lognormal(-1.5, 0.8, 400)
    time = rng.exponential(1 / hazard)
    risks = {at: 1 - np.exp(-hazard * at) for at in (2, 3)}
    result = calcheck.assess(
        np.ones(400), np.column_stack(list(risks.values())), follow_up=time, at=[2, 3], draws=100
    )
    assert_distinct_by_enough(
        *(list_upper_sides(result[at].models[0], time <= at, risk) for at, risk in risks.items())
    )


@pytest.mark.parametrize(("seed", "sd"), [(0, 1.5), (1, 3), (2, 6), (3, 6)])
def test_top_class_minus_the_classes_leaves_enough_patients(seed, sd):
    class_index, probabilities = simulate_classes(300, seed, sd)
    result = assess_classes(class_index, probabilities, threshold=0.5)
    top_index = probabilities.argmax(axis=1)
    sides = [
        list_upper_sides(result[name].models[0], class_index == index, probabilities[:, index])
        for index, name in enumerate(NAMES)
    ]
    top_model = result["top_class"].models[0]
    for top_side in list_upper_sides(
        top_model, top_index == class_index, probabilities.max(axis=1)
    ):
        distances = [
            set((side ^ (top_side & (top_index == index))).sum(axis=1).clip(max=MIN_PATIENT_COUNT))
            for index, side in enumerate(sides)
        ]
        assert not any(0 < sum(parts) < MIN_PATIENT_COUNT for parts in product(*distances))


def test_joint_measures_are_withheld_with_a_subgroup():
    site = np.repeat(["large", "medium", "tiny"], [200, 97, 3])
    result = assess_classes(*simulate_classes(300, 0), by={"site": site})
    for target in result.targets:
        assert [group.level for group in target.subgroups if group.events] == ["large"]
    groups = result.joint[0].subgroups
    assert [group.level for group in groups if group.metrics.brier.estimate] == ["large"]


@pytest.mark.parametrize("seed", range(6))
def test_small_leaf_of_a_tree_is_isolated_by_no_targets(seed):
    rng = np.random.default_rng(seed)
    leaf = np.repeat(range(7), [2, *[60] * 6])
    probabilities = rng.dirichlet([3, 3, 3], 7)[leaf]
    class_index = (rng.random((len(leaf), 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    result = assess_classes(class_index, probabilities)
    outcomes = [
        *(class_index == np.arange(3)[:, None]),
        class_index == probabilities.argmax(axis=1),
    ]
    risks = [*probabilities.T, probabilities.max(axis=1)]
    models = [target.models[0] for target in result.targets]
    sides = np.vstack(list(map(list_upper_sides, models, outcomes, risks, strict=True)))
    cell_sizes = np.unique(sides, axis=1, return_counts=True)[1]
    assert sorted(cell_sizes) == [*[60] * 5, 62]
