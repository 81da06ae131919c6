"""Case-control samples, weighted to a prevalence that has no sampling error."""

import numpy as np
import pytest

import calcheck
from calcheck.stats.design import Design
from calcheck.stats.outcomes.known_prevalence import KnownPrevalenceDesign
from tests.support import QUICK, ROOT, get_interval_width

CASE_CONTROL = ROOT / "tests/data/exports/case_control.csv"
OUTCOME, RISK = np.loadtxt(CASE_CONTROL, delimiter=",", skiprows=1).T
CASES = OUTCOME == 1
WEIGHT = np.where(CASES, 1, 19)


def test_case_control_export_matches_reference_values(run_json):
    (model,) = run_json(CASE_CONTROL, "--threshold", 0.05, "--population-prevalence", 0.05)[
        "models"
    ]
    assert (model["n"], model["events"]) == (500, 250)
    values = {"intercept": 0.09870785, "slope": 1.1977384, "auc": 0.821872, "brier": 0.04222447}
    for key, value in values.items():
        assert model["metrics"][key]["estimate"] == pytest.approx(value, abs=1e-6)
    (benefit,) = model["net_benefit"]
    assert benefit["model"]["estimate"] == pytest.approx(0.0236, abs=1e-6)
    assert set(model["event_rate"].values()) == {0.05}
    assert "the data allow 0.96 to 1.24 events for each expected" in model["findings"][0]["message"]
    assert benefit["treat_all"]["lower"] == benefit["treat_all"]["upper"]


def test_errors_are_those_of_two_independent_samples():
    result = calcheck.assess(OUTCOME, RISK, population_prevalence=0.05)

    def compute_stratified_error(values):
        return np.sqrt((0.05**2 * values[CASES].var() + 0.95**2 * values[~CASES].var()) / 250)

    expected = np.average(RISK, weights=WEIGHT)
    assert result.standard_errors["oe_ratio"] == pytest.approx(
        compute_stratified_error(RISK) * 0.05 / expected**2
    )
    # The variance floor may raise it, but not to that of a sample with random outcomes.
    assert (
        0.999
        < result.standard_errors["brier"] / compute_stratified_error((OUTCOME - RISK) ** 2)
        < 1.6
    )


def test_intervals_are_narrower_than_under_the_same_weights_alone():
    known, weighted = (
        calcheck.assess(OUTCOME, RISK, threshold=[0.05], **design)
        for design in ({"population_prevalence": 0.05}, {"weight": WEIGHT})
    )
    assert known.curve.observed == pytest.approx(weighted.curve.observed)
    assert get_interval_width(known.metrics.intercept) < 0.8 * get_interval_width(
        weighted.metrics.intercept
    )
    assert get_interval_width(known.net_benefit[0].model) < 0.8 * get_interval_width(
        weighted.net_benefit[0].model
    )
    assert get_interval_width(known.net_benefit[0].observed_risk) < 0.9 * get_interval_width(
        weighted.net_benefit[0].observed_risk
    )
    assert known.ici_noise_floor < weighted.ici_noise_floor


def test_a_subgroup_keeps_the_weights_of_the_whole_sample():
    high = RISK > 0.04
    _, group = calcheck.assess(OUTCOME, RISK, by=high, population_prevalence=0.05).subgroups
    assert group.event_rate.estimate == pytest.approx(np.average(CASES[high], weights=WEIGHT[high]))
    assert group.event_rate.lower < group.event_rate.estimate


def test_a_subgroup_under_weights_and_repeated_rows_has_the_infinitesimal_jackknife():
    rng = np.random.default_rng(1)
    patient, weight, values = rng.integers(0, 40, 120), rng.uniform(1, 3, 120), rng.random(120)
    is_event, in_subgroup = rng.random(120) < 0.4, rng.random(120) < 0.5

    def compute_subgroup_mean(row_weight):
        row_weight = row_weight * np.where(
            is_event, 0.1 / row_weight[is_event].sum(), 0.9 / row_weight[~is_event].sum()
        )
        return np.average(values[in_subgroup], weights=row_weight[in_subgroup])

    derivatives = [
        (
            compute_subgroup_mean(weight * (1 + 1e-6 * (patient == i)))
            - compute_subgroup_mean(weight)
        )
        / 1e-6
        for i in range(40)
    ]
    design = KnownPrevalenceDesign.from_sampling(
        Design.from_arrays(120, weight, patient), is_event, 0.1
    ).select_rows(in_subgroup)
    influence = values[in_subgroup] - compute_subgroup_mean(weight)
    assert design.compute_standard_error(influence) == pytest.approx(
        np.linalg.norm(derivatives), rel=1e-4
    )
    products = design.compute_cell_products(np.arange(design.row_count) % 3, influence, 3)
    assert products.sum() / design.total_weight**2 == pytest.approx(
        np.dot(derivatives, derivatives), rel=1e-4
    )


def test_refits_keep_the_prevalence():
    known, weighted = (
        calcheck.recalibrate(OUTCOME, RISK, method="intercept", **design, **QUICK).evaluation.after
        for design in ({"population_prevalence": 0.05}, {"weight": WEIGHT})
    )
    assert get_interval_width(known.metrics.intercept) < 0.8 * get_interval_width(
        weighted.metrics.intercept
    )


def test_identical_imputations_keep_the_prevalence_in_cross_validation():
    settings = {"method": "intercept", "population_prevalence": 0.05, **QUICK}
    imputations = np.tile(OUTCOME, 2), np.tile(RISK, 2)
    stack = calcheck.recalibrate(*imputations, imputation=np.repeat([1, 2], 500), **settings)
    assert stack.parameters["a"] == pytest.approx(0.09870785, abs=1e-6)
    one = calcheck.recalibrate(OUTCOME, RISK, **settings)
    stacked, single = (
        get_interval_width(result.evaluation.after.metrics.intercept) for result in (stack, one)
    )
    # The two runs assign their patients to different resamples.
    assert stacked == pytest.approx(single, rel=0.2)


def test_a_constant_prediction_has_an_exact_ratio():
    ratio = calcheck.assess(OUTCOME, np.full(500, 0.1), population_prevalence=0.05).metrics.oe_ratio
    assert ratio.estimate == pytest.approx(0.5)
    assert ratio.lower is None or ratio.lower == pytest.approx(0.5)
