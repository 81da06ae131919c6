"""The joint measures of classes, against R, enumeration and finite differences."""

import csv
import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special, stats

from benchmarks.joint_study import JointScenario, simulate_coverage
from calcheck.assessment.joint import assess_class_rows
from calcheck.assessment.joint_imputations import pool_joint_comparisons, pool_joint_models
from calcheck.cohort.classes import Classes, ClassPrediction
from calcheck.cohort.columns.groups import Grouping
from calcheck.stats.design import Design
from calcheck.stats.estimate import Estimate
from calcheck.stats.multiclass.discrimination import estimate_pdi
from calcheck.stats.multiclass.measures import CLASS_MEASURES
from calcheck.stats.multiclass.sample import ClassSample
from calcheck.stats.outcomes.counted import CountedDesign
from calcheck.stats.rubin import RubinRules

REFERENCE_DIRECTORY = Path(__file__).parents[1] / "data/reference/targets"


def simulate_classes(row_count=300, class_count=3, seed=0, *, is_tied=False):
    rng = np.random.default_rng(seed)
    shape = class_count, row_count
    scores = rng.integers(3, size=shape) if is_tied else rng.normal(size=shape)
    return (scores + rng.gumbel(size=shape)).argmax(axis=0), special.softmax(scores, axis=0)


def assess_models(class_index, *models, design=None, groupings=(), is_ordinal=True):
    predictions = [ClassPrediction(f"m{index}", [], model) for index, model in enumerate(models)]
    names = [f"c{index}" for index in range(len(models[0]))]
    classes = Classes(names, class_index, predictions, is_ordinal)
    return assess_class_rows(classes, design or Design(len(class_index)), 0.95, groupings)


def assess_model(class_index, probabilities, **options):
    return assess_models(class_index, probabilities, **options)[0][0]


def tabulate_estimates(model):
    metrics = [getattr(model.metrics, key) for key in CLASS_MEASURES]
    return np.array([e.to_tuple() for e in metrics + model.intercepts + model.slopes], float)


def get_note_codes(result):
    return {note.code for note in result.notes}


@pytest.mark.parametrize("name", ["triage", "pbc_stage"])
def test_estimates_match_r(name):
    expected = json.loads((REFERENCE_DIRECTORY / f"{name}.expected.json").read_text())
    _, *rows = csv.reader((REFERENCE_DIRECTORY / f"{name}.csv").read_text().splitlines())
    class_index = np.array([expected["categories"].index(row[0]) for row in rows])
    probabilities = np.array([row[1:] for row in rows], float).T
    model = assess_model(class_index, probabilities / probabilities.sum(axis=0))
    values = [expected[key] for key in CLASS_MEASURES] + expected["intercepts"] + expected["slopes"]
    assert tabulate_estimates(model)[:, 0] == pytest.approx(values, abs=1e-8)
    assert not model.notes


def test_pdi_with_ties_matches_enumeration():
    class_index, probabilities = simulate_classes(28, 4, is_tied=True)
    credits = []
    for rows in product(*(np.flatnonzero(class_index == index) for index in range(4))):
        risks = probabilities[:, rows].round(12)
        is_highest = risks == risks.max(axis=1, keepdims=True)
        credits.append(is_highest.diagonal() / is_highest.sum(axis=1))
    pdi = assess_model(class_index, probabilities).metrics.pdi
    assert pdi.estimate == pytest.approx(np.mean(credits), abs=1e-11)


def test_pdi_of_constant_probabilities_is_chance_for_100_classes():
    sample = ClassSample(np.arange(200) % 100, 100, Design(200))
    assert estimate_pdi(sample, np.full((100, 200), 0.01)).value == pytest.approx(0.01, abs=1e-11)


@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize("key", CLASS_MEASURES)
def test_influence_is_derivative_by_row_weight(key, is_tied):
    class_index, probabilities = simulate_classes(40, 4, is_tied=is_tied)
    weight, measure = np.linspace(1, 2, 40), CLASS_MEASURES[key]

    def estimate_statistic(weight):
        return measure.estimator(ClassSample(class_index, 4, Design(40, weight)), probabilities)

    statistic = estimate_statistic(weight)
    changes = [estimate_statistic(weight + s).value - statistic.value for s in np.eye(40) * 1e-4]
    expected = np.array(changes) * 1e4 * weight.sum()
    if measure.min_class_count:
        counts = np.bincount(class_index, weight) ** 2 / np.bincount(class_index, weight**2)
        expected *= np.sqrt(counts / (counts - 1))[class_index]
    assert statistic.influence == pytest.approx(expected, abs=1e-4)


def test_slope_limits_match_numerical_sandwich():
    class_index, probabilities = simulate_classes()
    class_index, probabilities = class_index.repeat(3), probabilities.repeat(3, axis=1)
    log_ratios = np.log(probabilities / probabilities[0])

    def compute_row_losses(coefficients):
        intercepts, slopes = np.insert(coefficients.reshape(2, 2), 0, 0, axis=1)[..., None]
        fitted = special.log_softmax(intercepts + slopes * log_ratios, axis=0)
        return -fitted[class_index, np.arange(900)]

    def compute_scores(coefficients):
        steps = np.eye(4) * 1e-4
        changes = [
            compute_row_losses(coefficients + s) - compute_row_losses(coefficients - s)
            for s in steps
        ]
        return np.array(changes) / 2e-4

    fit = optimize.root(lambda x: compute_scores(x).sum(axis=1), np.ones(4)).x
    hessian = optimize.approx_fprime(fit, lambda x: compute_scores(x).sum(axis=1), 1e-5)
    influences = np.linalg.solve(hessian, compute_scores(fit).reshape(4, 300, 3).sum(axis=2))
    counts = np.bincount(class_index) / 3
    df = np.minimum(counts[1:], counts[0]) - 1
    margins = np.linalg.norm(influences[2:], axis=1) * stats.t.ppf(0.975, df) * np.sqrt(1 + 1 / df)
    design = Design.from_arrays(900, patient=np.arange(900) // 3)
    slopes = assess_model(class_index, probabilities, design=design).slopes
    assert [slope.upper for slope in slopes] == pytest.approx(fit[2:] + margins, abs=1e-4)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_table_of_counts_equals_expanded_rows(is_weighted):
    class_index, probabilities = simulate_classes(90)
    count, weight = np.arange(90) % 4 + 1, np.arange(90) % 3 * is_weighted + 1.0
    design = CountedDesign.from_counts(count.astype(float), weight)
    counted = assess_model(class_index, probabilities, design=design)
    rows = np.arange(90).repeat(count)
    design = Design.from_arrays(len(rows), weight[rows])
    expanded = assess_model(class_index[rows], probabilities[:, rows], design=design)
    assert tabulate_estimates(counted) == pytest.approx(tabulate_estimates(expanded))


def test_large_sample_of_copies_keeps_estimates():
    class_index, probabilities = simulate_classes()
    large = assess_model(np.tile(class_index, 200), np.tile(probabilities, 200))
    expected = tabulate_estimates(assess_model(class_index, probabilities))[:, 0]
    assert tabulate_estimates(large)[:, 0] == pytest.approx(expected)


def test_nominal_classes_have_no_ordinal_measures():
    model = assess_model(*simulate_classes(), is_ordinal=False)
    assert model.metrics.orc == model.metrics.rps == Estimate()
    assert not model.notes


def test_absent_class_leaves_other_coefficients():
    class_index, probabilities = simulate_classes()
    model = assess_model(
        np.where(class_index, class_index + 1, 0), np.insert(probabilities * 0.9, 1, 0.1, axis=0)
    )
    assert model.metrics.pdi == model.metrics.orc == model.slopes[0] == Estimate()
    expected = assess_model(class_index, probabilities)
    assert model.slopes[2].to_tuple() == pytest.approx(expected.slopes[1].to_tuple())
    assert "No multinomial slope for 'c1': a class has no rows." in [n.message for n in model.notes]


def test_absent_reference_keeps_scores():
    class_index, probabilities = simulate_classes()
    model = assess_model(np.maximum(class_index, 1), probabilities)
    assert model.intercepts == model.slopes == [Estimate()] * 2
    assert model.metrics.brier.lower > 0
    assert "absent_reference" in get_note_codes(model)


def test_separated_class_of_one_row_has_no_slope_or_limits():
    class_index, probabilities = simulate_classes()
    class_index = np.minimum(class_index, 1)
    class_index[(probabilities[2] / probabilities[0]).argmax()] = 2
    model = assess_model(class_index, probabilities)
    assert model.slopes[1] == Estimate()
    assert model.slopes[0].lower > 0
    assert model.metrics.pdi.estimate > 0
    assert model.metrics.pdi.lower is model.intercepts[1].lower is None
    assert get_note_codes(model) == {"class_separation", "too_few_for_interval"}


@pytest.mark.parametrize("seed", range(5))
def test_complete_separation_has_no_slopes(seed):
    _, probabilities = simulate_classes(seed=seed)
    model = assess_model(probabilities.argmax(axis=0), probabilities)
    assert model.slopes == [Estimate()] * 2
    assert "no_convergence" in get_note_codes(model)


def test_constant_probabilities_have_intercepts_but_no_slopes():
    model = assess_model(np.repeat([0, 1, 2], [10, 20, 40]), np.full((3, 70), 1 / 3))
    assert [value.estimate for value in model.intercepts] == pytest.approx(np.log([2, 4]))
    assert model.slopes == [Estimate()] * 2
    assert "constant_ratio" in get_note_codes(model)


def test_only_a_contradicted_zero_makes_log_loss_null():
    class_index, probabilities = simulate_classes()
    probabilities[:, 0] = np.eye(3)[class_index[0]]
    assert assess_model(class_index, probabilities).metrics.log_loss.lower > 0
    probabilities[:, 0] = np.roll(probabilities[:, 0], 1)
    model = assess_model(class_index, probabilities)
    assert model.metrics.log_loss == Estimate()
    assert np.isfinite(tabulate_estimates(model)[1:]).all()
    assert get_note_codes(model) == {"zero_probability", "exact_0_or_1"}


def test_degenerate_samples_explain_every_null():
    rng = np.random.default_rng(0)
    for _ in range(60):
        row_count, class_count = rng.integers(1, 25), rng.integers(2, 5)
        scores = rng.integers(3, size=(class_count, row_count)) * rng.choice([1, 40, 360, 900])
        class_index = np.where(rng.random(row_count) < rng.random(), scores.argmax(axis=0), 1)
        weight = rng.lognormal(0, rng.choice([0, 3]), row_count)
        design = Design.from_arrays(row_count, weight, rng.integers(99, size=row_count))
        model = assess_model(class_index, special.softmax(scores, axis=0), design=design)
        value, lower, upper = (table := tabulate_estimates(model)).T
        assert not ((lower > value) | (value > upper)).any()
        assert model.notes or np.isfinite(table).all()


def test_differences_are_paired():
    class_index, first = simulate_classes()
    second = special.softmax(2 * np.log(first), axis=0)
    models, (different, identical, _) = assess_models(class_index, first, second, first)
    assert identical.metrics.pdi == identical.metrics.log_loss == Estimate(0, 0, 0)
    scores, difference = [model.metrics.brier for model in models], different.metrics.brier
    assert difference.estimate == pytest.approx(scores[0].estimate - scores[1].estimate)
    assert difference.upper - difference.lower < (scores[1].upper - scores[1].lower) / 2


def test_subgroups_equal_their_rows_and_omit_small_groups():
    class_index, probabilities = simulate_classes()
    grouping = Grouping("site", ["a", "b", "(missing)"], (np.arange(300) >= 297).astype(int))
    large, small = assess_model(class_index, probabilities, groupings=[grouping]).subgroups
    assert large.metrics == assess_model(class_index[:297], probabilities[:, :297]).metrics
    assert (small.n, small.metrics.brier) == (3, Estimate())
    assert get_note_codes(small) == {"too_few_patients"}


def test_imputations_widen_limits_and_match_subgroups_by_name():
    results = []
    for seed in range(3):
        class_index, probabilities = simulate_classes(seed=seed)
        codes = (np.arange(300) >= 30 * seed).astype(int)
        groupings = [Grouping("site", ["a", "b", "(missing)"], codes)]
        models = probabilities, probabilities[::-1]
        results.append(assess_models(class_index, *models, groupings=groupings))
    rubin = RubinRules(300, 0.95)
    pooled = pool_joint_models([models[0] for models, _ in results], rubin)
    tables = np.array([tabulate_estimates(models[0]) for models, _ in results])
    assert tabulate_estimates(pooled)[5:, 0] == pytest.approx(tables[:, 5:, 0].mean(axis=0))
    assert (np.ptp(tabulate_estimates(pooled), axis=1) > np.ptp(tables, axis=2).mean(axis=0)).all()
    subgroups = {subgroup.level: subgroup for subgroup in pooled.subgroups}
    assert (subgroups["a"].n, subgroups["a"].metrics.pdi) == (30, Estimate())
    assert subgroups["b"].metrics.pdi.lower > 1 / 3
    difference = pool_joint_comparisons([pairs[0] for _, pairs in results], rubin).metrics.brier
    expected = np.mean([pairs[0].metrics.brier.estimate for _, pairs in results])
    assert difference.estimate == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("design", ["weights", "repeated"])
def test_intervals_cover_the_truth(design):
    counts = simulate_coverage(JointScenario("3 balanced", design, 200), 400, seed=7)
    assert all(covered >= 0.9 * 400 for covered, _ in counts.values())


def write_classes(path, *, imputation_count=1):
    """Write 300 patients, of whom three form site b. Imputations differ in their predictions."""
    class_index, probabilities = simulate_classes()
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["id", "imputation", "site", "outcome", "p_x", "p_y", "p_z"])
        for imputation in range(1, imputation_count + 1):
            risks = special.softmax(np.log(probabilities) / imputation, axis=0)
            for row, index in enumerate(class_index):
                site = "b" if row < 3 else "ac"[row >= 100]
                writer.writerow([row, imputation, site, "xyz"[index], *risks[:, row]])
    return path


def test_command_does_not_disclose_small_subgroup_by_subtraction(run_json, tmp_path):
    path = write_classes(tmp_path / "classes.csv")
    (model,) = run_json(path, "--prediction", "p_{}", "--by", "site")["joint"]
    scores = {g["level"]: g["metrics"]["log_loss"]["estimate"] for g in model["subgroups"]}
    assert scores["a"] is scores["b"] is None
    assert scores["c"] > 0


def test_command_pools_imputations(run_json, tmp_path):
    path = write_classes(tmp_path / "classes.csv", imputation_count=3)
    arguments = "--prediction", "p_{}", "--imputation", "imputation", "--id", "id"
    (model,) = run_json(path, *arguments)["joint"]
    # Dividing the log ratios by 1, 2 and 3 doubles the mean slope.
    expected = [2 * slope.estimate for slope in assess_model(*simulate_classes()).slopes]
    assert [slope["estimate"] for slope in model["slopes"]] == pytest.approx(expected)
