"""Pooling over centres."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import calcheck
from benchmarks.centre_study import CentreScenario, simulate_pooling
from calcheck.stats.design import Design
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.pooling.pool import POOLING_MODELS, pool_measures
from calcheck.stats.pooling.random_effects import (
    ScoreTable,
    compute_coarse_profile,
    compute_posterior_limits,
)
from calcheck.stats.sample import Sample
from tests.support import (
    REFERENCE,
    get_interval_width,
    list_codes,
    load_columns,
    load_expected,
    simulate,
)

LME4 = load_expected("centres")


def build_sample(outcome, risk, weight=None, patient=None):
    design = Design.from_arrays(len(risk), weight, patient)
    return Sample.from_arrays(Outcome(np.asarray(outcome, bool)), np.asarray(risk, float), design)


def load_centres(name):
    data = load_columns(name)
    parts = [data[data["centre"] == centre] for centre in np.unique(data["centre"])]
    return [(part["outcome"], part["prediction"]) for part in parts]


def pool_centres(centres):
    return pool_measures([build_sample(*centre) for centre in centres], confidence_level=0.95)


@pytest.mark.parametrize(
    ("name", "measure", "tolerance"),
    [
        ("small_centres", "intercept", 0.003),
        ("large_centres", "intercept", 0.003),
        # lme4 estimates each centre's level, and pooling conditions on it.
        ("large_centres", "slope", 0.01),
    ],
)
def test_pooling_matches_lme4(name, measure, tolerance):
    actual, reference = pool_centres(load_centres(name))[measure], LME4[name][measure]
    assert actual.mean.estimate == pytest.approx(reference["estimate"], abs=tolerance)
    assert actual.tau == pytest.approx(reference["tau"], abs=tolerance)


def test_the_oe_ratio_is_lme4s_poisson_model_with_a_smaller_dispersion(monkeypatch):
    centres, reference = load_centres("small_centres"), LME4["small_centres"]["oe_ratio"]
    # Poisson's variance is too large for binary outcomes, and so hides some of the spread.
    assert pool_centres(centres)["oe_ratio"].tau > reference["tau"] + 0.03
    monkeypatch.setitem(
        POOLING_MODELS, "oe_ratio", POOLING_MODELS["oe_ratio"]._replace(is_quasi=False)
    )
    actual = pool_centres(centres)["oe_ratio"]
    assert [np.log(actual.mean.estimate), actual.tau] == pytest.approx(
        [*reference.values()], abs=0.005
    )


def test_small_centres_with_one_slope_agree_with_conditional_logistic_regression():
    actual = pool_centres(load_centres("small_centres"))["slope"].mean.estimate
    assert actual == pytest.approx(LME4["small_centres"]["common_slope"], abs=0.01)


def test_identical_centres_give_their_own_values():
    outcome, risk = simulate(2000, intercept=0.3, slope=0.8)
    single = calcheck.assess(outcome, risk, draws=100).metrics
    for measure, actual in pool_centres([(outcome, risk)] * 5).items():
        assert actual.mean.estimate == pytest.approx(getattr(single, measure).estimate, abs=0.003)
        assert actual.tau == 0
        assert get_interval_width(actual.new_centre) > 1.2 * get_interval_width(actual.mean) > 0


@pytest.mark.slow
def test_intercepts_of_tiny_centres_do_not_bias_the_slope():
    # Fitting an intercept to each centre of ten would give about 1.2.
    centres = [simulate(10, intercept=seed % 3 - 1, mean=0, seed=seed) for seed in range(600)]
    assert pool_centres(centres)["slope"].mean.estimate == pytest.approx(1, abs=0.08)


def test_precise_centres_give_students_limits():
    values, grid = np.array([-0.4, 0.1, 0.2, 0.5, 0.9]), np.linspace(-5, 5, 11)
    table = ScoreTable(grid, 1e6 * (values[:, None] - grid))
    for actual, variance_factor in zip(
        compute_posterior_limits(table, compute_coarse_profile(table), 0.95),
        [0.2, 1.2],
        strict=True,
    ):
        reference = stats.t.interval(
            0.95, 4, values.mean(), values.std(ddof=1) * np.sqrt(variance_factor)
        )
        assert actual == pytest.approx(reference, abs=0.005)


def test_centre_without_events_is_pooled():
    result = calcheck.assess(data=REFERENCE / "eventless_centre.csv", centre="c", draws=100)
    intercept, slope, oe_ratio, auc = result.pooled
    assert [p.measure for p in result.pooled] == ["intercept", "slope", "oe_ratio", "auc"]
    assert [p.centres for p in result.pooled] == [8, 7, 8, 7]
    assert intercept.mean.estimate == pytest.approx(LME4["eventless_centre"]["estimate"], abs=0.01)
    assert intercept.tau == pytest.approx(LME4["eventless_centre"]["tau"], abs=0.02)
    assert oe_ratio.tau > 1
    assert max(slope.tau, auc.tau) < 0.3
    assert list_codes(result.models[0].notes).count("centres_left_out") == 2


def test_centres_too_small_for_their_own_measures_are_pooled():
    outcome, risk = simulate(160, mean=0)
    result = calcheck.assess(outcome, risk, centre=np.arange(160) // 4, draws=100)
    assert result.pooled[0].centres == 40
    assert result.pooled[0].mean.compare_to(0) == 0 < get_interval_width(result.pooled[0].mean)


def test_duplicated_rows_of_a_patient_add_no_information():
    centres = load_centres("large_centres")
    duplicated = [(y.repeat(3), p.repeat(3), None, np.arange(len(y)).repeat(3)) for y, p in centres]
    for once, thrice in zip(
        pool_centres(centres).values(), pool_centres(duplicated).values(), strict=True
    ):
        assert thrice.mean.estimate == pytest.approx(once.mean.estimate, abs=0.01)
        assert get_interval_width(thrice.mean) == pytest.approx(
            get_interval_width(once.mean), rel=0.05
        )


def test_a_centre_predicted_without_error_does_not_take_all_the_weight():
    centres, outcome = [simulate(400, seed=seed) for seed in range(10)], np.arange(100) < 50
    separated = (outcome, np.where(outcome, 0.9999, 0.0001))
    baseline, with_separated = (
        pool_centres(inputs)["oe_ratio"].mean for inputs in (centres, [*centres, separated])
    )
    assert (
        0.8 * get_interval_width(baseline)
        < get_interval_width(with_separated)
        < get_interval_width(baseline)
    )


def test_small_centres_share_a_dispersion_as_their_own_would_bias_the_mean():
    ratio = pool_centres([simulate(60, mean=-3, seed=seed) for seed in range(100)])["oe_ratio"]
    assert ratio.mean.compare_to(1) == 0
    assert ratio.tau < 0.15


def test_centres_whose_scores_do_not_vary_keep_the_models_dispersion():
    auc = pool_centres([(np.arange(80) % 2, np.full(80, 0.5))] * 4)["auc"].mean
    assert auc.estimate == pytest.approx(0.5)
    assert 0.1 < get_interval_width(auc) < 0.3


def test_a_lone_case_in_a_case_control_study_does_not_set_the_spread():
    rng, centres = np.random.default_rng(0), []
    for seed in range(20):
        outcome, risk = simulate(2000, mean=-5, sd=1, seed=seed)
        is_sampled = (outcome == 1) | (rng.random(2000) < 0.02)
        centres.append(
            (outcome[is_sampled], risk[is_sampled], np.where(outcome[is_sampled], 1.0, 50.0))
        )
    assert pool_centres([*centres, ([1], [0.02])])["intercept"].tau < 0.3


@pytest.mark.parametrize("events", [0, 20])
def test_one_centre_with_events_cannot_bound_the_spread(events):
    outcome, risk = np.arange(200) < events, simulate(200)[1]
    actual = pool_centres(zip(np.split(outcome, 5), np.split(risk, 5), strict=True))
    assert all(entry.mean.estimate is None and entry.tau is None for entry in actual.values())


def simulate_degenerate_centre(rng):
    row_count = rng.choice([1, 2, 5, 40, 3000])
    log_odds = rng.normal(rng.choice([-30, -3, 0, 5]), rng.choice([0, 1e-6, 1, 40]), row_count)
    risk = expit(log_odds).round(rng.choice([1, 300]))
    outcome = [rng.random(row_count) < risk, risk > np.median(risk), rng.random(row_count) < 0.3]
    weight = [None, rng.lognormal(0, 4, row_count)][rng.integers(2)]
    patient = [None, rng.integers(3, size=row_count)][rng.integers(2)]
    return outcome[rng.integers(3)], risk, weight, patient


@pytest.mark.slow
def test_degenerate_centres_give_ordered_limits_or_none():
    rng = np.random.default_rng(0)
    for count in rng.integers(0, 8, 25):
        for actual in pool_centres(
            [simulate_degenerate_centre(rng) for _ in range(count)]
        ).values():
            for value in (actual.mean, actual.new_centre):
                bounds = [x for x in (value.lower, value.estimate, value.upper) if x is not None]
                assert bounds == sorted(bounds)
            assert (actual.tau is None) == (actual.mean.estimate is None)


@pytest.mark.slow
def test_intervals_cover_in_a_case_control_study():
    actual = simulate_pooling(CentreScenario(8, 400, -3, 0.3, 0.15, "case-control"), 40)
    for mean_coverage, new_centre_coverage, _, _ in actual.values():
        assert min(mean_coverage, new_centre_coverage) >= 0.85  # Three simulation errors below 95%.
