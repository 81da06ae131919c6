import json
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import calcheck
from tests.assessment.imputations.support import IMPUTED, load_mice_frame, simulate_imputations
from tests.support import (
    OUTPUT_DIRECTORY,
    REFERENCE,
    get_interval_width,
    list_codes,
    tabulate_metrics,
)

ALL_OPTIONS = {
    "prediction": ["prediction", "rival"],
    "threshold": [0.2],
    "risk_range": [0.1, 0.4],
    "by": ["high"],
    "draws": 100,
}


def test_pooled_estimates_match_mice(run_json):
    expected = json.loads((REFERENCE / "imputed.expected.json").read_text())
    result = run_json(IMPUTED)
    model, source = result["models"][0], result["input"]
    assert (model["n"], source["imputations"], source["rows_dropped"]) == (700, 10, 0)
    for key, reference in expected["metrics"].items():
        actual = model["metrics"][key]
        assert actual["estimate"] == pytest.approx(reference["estimate"], abs=1e-6)
        assert actual["lower"] == pytest.approx(reference["lower"], abs=0.01)
        assert actual["upper"] == pytest.approx(reference["upper"], abs=0.01)
        # The Brier score's standard error has a variance floor, unlike R's.
        tolerance = 0.02 if key == "brier" else 1e-4
        fraction = model["missing_information"][key]
        assert fraction == pytest.approx(reference["missing_information"], abs=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("design", [{}, {"weight": "w", "id": "family"}])
def test_identical_imputations_give_the_result_of_one(design):
    single = simulate_imputations(imputation_count=1).drop(columns=".imp")
    stack = pd.concat([single.assign(_Imputation_=imputation) for imputation in (1, 2)])
    plain, pooled = (
        calcheck.assess(data=data, **ALL_OPTIONS, **design).models[0] for data in (single, stack)
    )
    assert (pooled.n, pooled.events, pooled.patients) == (plain.n, plain.events, plain.patients)
    # Student's t on Barnard and Rubin's degrees of freedom widens the limits by about 1%.
    for expected, actual in zip(
        [plain, *plain.subgroups], [pooled, *pooled.subgroups], strict=True
    ):
        assert tabulate_metrics(actual.metrics) == pytest.approx(
            tabulate_metrics(expected.metrics), abs=0.02
        )
        assert actual.curve.observed == pytest.approx(expected.curve.observed)
        assert actual.curve.lower == pytest.approx(expected.curve.lower, abs=0.005)
        assert actual.distribution == expected.distribution
    assert pooled.decision_curve.lower == pytest.approx(plain.decision_curve.lower, abs=0.005)
    assert pooled.ici_noise_floor == pytest.approx(plain.ici_noise_floor)


@pytest.mark.slow
def test_every_part_is_the_mean_of_the_imputations_with_wider_limits():
    stack = simulate_imputations()
    options = ALL_OPTIONS | {"centre": "site"}
    pooled = calcheck.assess(data=stack, **options)
    results = [
        calcheck.assess(data=imputation.drop(columns=".imp"), **options)
        for _, imputation in stack.groupby(".imp")
    ]
    for get_estimate in [
        lambda result: result.models[0].net_benefit[0].model,
        lambda result: result.models[0].risk_groups[4].observed,
        lambda result: result.models[0].risk_range.ici,
        lambda result: result.models[0].subgroups[0].metrics.slope,
        lambda result: result.models[0].pooled[0].mean,
        lambda result: result.comparisons[0].brier,
        lambda result: result.comparisons[0].net_benefit[0].difference,
    ]:
        assert get_estimate(pooled).estimate == pytest.approx(
            np.mean([get_estimate(result).estimate for result in results])
        )
        assert get_interval_width(get_estimate(pooled)) > np.mean(
            [get_interval_width(get_estimate(result)) for result in results]
        )
    index = pooled.models[0].decision_curve.threshold.index(0.2)
    band = [
        getattr(pooled.models[0].decision_curve, line)[index]
        for line in ("model", "lower", "upper")
    ]
    assert band == pytest.approx(astuple(pooled.models[0].net_benefit[0].model))
    assert pooled.models[0].metrics.ici.lower == 0


@pytest.mark.slow
def test_censoring_is_estimated_in_each_imputation():
    stack, options = (
        simulate_imputations(),
        {"follow_up": "seen", "at": 5, "draws": 100, "by": ["high"]},
    )
    pooled = calcheck.assess(data=stack, **options)
    slopes = [
        calcheck.assess(data=imputation.drop(columns=".imp"), **options).metrics.slope.estimate
        for _, imputation in stack.groupby(".imp")
    ]
    assert pooled.metrics.slope.estimate == pytest.approx(np.mean(slopes))
    assert pooled.missing_information.keys() == pooled.standard_errors.keys()


def test_a_category_that_some_imputations_lack_has_no_measures():
    stack = simulate_imputations()
    stack.loc[(stack[".imp"] == 2) & (stack[".id"] < 30), "site"] = "e"
    result = calcheck.assess(data=stack, by=["site"], draws=100)
    rare = result.subgroups[-1]
    assert (rare.level, rare.n, rare.metrics.auc.estimate) == ("e", 10, None)
    assert "level_not_in_every_imputation" in list_codes(result.notes)


def test_a_points_score_is_pooled_at_its_levels():
    stack = simulate_imputations()
    stack["prediction"] = stack["prediction"].clip(0.1, 0.7).round(1)
    result = calcheck.assess(data=stack, draws=100)
    rates = stack.groupby(["prediction", ".imp"])["outcome"].mean().groupby("prediction").mean()
    assert result.curve.observed == pytest.approx(rates.to_numpy())
    assert sum(group.n for group in result.risk_groups) == pytest.approx(400, abs=4)


def test_gates_and_the_report_use_the_pooled_result(run_cli):
    load_mice_frame(10).to_csv("data.csv", index=False)
    process = run_cli("assess", "data.csv", "--gate", "slope>=0.65", "--draws", 100, "--details")
    assert process.exit_code == 3
    assert "fraction of missing information" in process.stdout
    report = (OUTPUT_DIRECTORY / "report.md").read_text(encoding="utf-8")
    assert "Barnard-Rubin" in report
    assert "700 of 700 rows used in each of 10 imputations" in report


def test_a_model_file_is_computed_from_each_imputations_predictors(tmp_path):
    (tmp_path / "model.yaml").write_text("intercept: -1\nterms:\n  age: 0.1\n")
    stack = simulate_imputations().drop(columns="prediction")
    original = stack[stack[".imp"] == 1].assign(**{".imp": 0, "age": np.nan})
    result = calcheck.assess(data=pd.concat([original, stack]), model="model.yaml", draws=100)
    assert (result.n, result.input.rows_dropped) == (400, 0)
    assert result.mean_prediction == pytest.approx(expit(0.1 * stack["age"] - 1).mean())


def test_a_known_prevalence_stays_known():
    result = calcheck.assess(data=simulate_imputations(), population_prevalence=0.1, draws=100)
    assert astuple(result.event_rate) == pytest.approx((0.1, 0.1, 0.1))


def test_counted_rows_give_the_result_of_their_patients():
    stack = simulate_imputations()[[".imp", "outcome", "prediction"]].round(1)
    stack["prediction"] = stack["prediction"].clip(0.1, 0.7)
    table = stack.value_counts().reset_index(name="patients")
    rows, counted = calcheck.assess(data=stack), calcheck.assess(data=table, count="patients")
    assert counted.n == 400
    assert tabulate_metrics(counted.metrics) == pytest.approx(tabulate_metrics(rows.metrics))
    with pytest.raises(calcheck.CalcheckError, match="one row for each patient"):
        calcheck.recalibrate(data=table, count="patients")
