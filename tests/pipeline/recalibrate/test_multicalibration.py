"""`recalibrate --method multicalibration`, against the known risks of simulated patients."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

import calcheck
from benchmarks import multicalibration_study as study
from calcheck.formula.terms import evaluate_terms
from calcheck.pipeline.recalibrate.multicalibration import format_term
from calcheck.stats.multicalibration.terms import ProductTerm, Ramp
from calcheck.stats.search.features import LOG_ODDS_NAME, Condition, Feature

ARGUMENTS = ("--method", "multicalibration", "--folds", 3, "--resamples", 20)
KEYWORDS = {"method": "multicalibration", "folds": 3, "resamples": 20}


def compute_rule_error(frame):
    return 1.3 * ((frame.age >= 70) & (frame.ward == "B"))


def simulate_patients(row_count, compute_error=compute_rule_error, seed=0):
    """Return the patients and their true log odds."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(30, 95, row_count),
            "ward": rng.choice(list("ABC"), row_count),
            "sodium": rng.normal(140, 4, row_count).round(1),
            "risk": expit(rng.normal(-1.2, 0.9, row_count)).round(3),
        }
    )
    truth = logit(frame.risk) + compute_error(frame)
    return frame.assign(outcome=(rng.random(row_count) < expit(truth)).astype(int)), truth


def get_note_text(result, code):
    return " ".join(note["message"] for note in result["notes"] if note["code"] == code)


@pytest.mark.slow
def test_recovers_a_rule_and_leaves_out_a_column_that_reveals_the_outcome(run_json):
    frame, _ = simulate_patients(6000)
    frame.assign(discharge=np.where(frame.outcome, "Died", "Home")).to_csv("a.csv", index=False)
    result = run_json("a.csv", *ARGUMENTS, command="recalibrate")
    assert result["recalibrator"]["terms"] == ["age >= 70 and ward == 'B'"]
    assert [item["column"] for item in result["recalibrator"]["covariates"]] == ["age", "ward"]
    assert "'discharge'" in get_note_text(result, "columns_left_out")
    assert result["evaluation"]["verdict"] == "better"
    columns = np.c_[np.ones(len(frame)), logit(frame.risk), compute_rule_error(frame) > 0]
    expected = sm.Logit(frame.outcome, columns).fit(disp=0)
    values = [item["value"] for item in result["coefficients"]]
    estimates = np.array([value["estimate"] for value in values])
    assert (np.abs(estimates - expected.params) < expected.bse / 4).all()
    # The limits of a selected term are wider than those of a planned one.
    margins = np.array([value["upper"] - value["estimate"] for value in values]) / expected.bse
    assert margins.to_numpy()[:2] == pytest.approx(1.96, abs=0.01)
    assert margins.iloc[2] > 3.5


def test_smooth_interaction_with_missing_values_is_removed_on_test_data():
    def compute_error(frame):
        frame.loc[::10, "sodium"] = np.nan
        return (0.008 * (frame.age - 62) * (frame.sodium - 140)).fillna(0)

    (frame, _), (test, truth) = (simulate_patients(8000, compute_error, seed) for seed in (1, 2))
    result = calcheck.recalibrate(data=frame, test=test, method="multicalibration")
    updated = logit(calcheck.apply(result, data=test))
    before, after, best = (
        study.compute_log_loss(truth.to_numpy(), np.array(log_odds))
        for log_odds in (logit(test.risk), updated, truth)
    )
    assert (before - after) / (before - best) > 0.9
    assert result.evaluation.design == "test_data"
    assert result.evaluation.after.n == len(test)
    observed_loss = np.mean(np.logaddexp(0, updated) - test.outcome * updated)
    assert result.evaluation.after.metrics.log_loss.estimate == pytest.approx(observed_loss)


def test_test_data_may_come_from_one_ward_and_a_named_column_may_not_reveal_the_outcome(run_json):
    frame, test = simulate_patients(3000)[0], simulate_patients(900, seed=3)[0]
    frame.assign(status=frame.outcome).to_csv("a.csv", index=False)
    test[test.ward == "B"].assign(status=test.outcome).to_csv("b.csv", index=False)
    columns = "--covariate", "age", "--covariate", "ward", "--covariate", "status"
    result = run_json("a.csv", *ARGUMENTS[:2], *columns, "--test", "b.csv", command="recalibrate")
    assert result["recalibrator"]["terms"] == ["age >= 70 and ward == 'B'"]
    assert "'status'" in get_note_text(result, "columns_left_out")
    assert result["evaluation"]["after"]["n"] == (test.ward == "B").sum()


@pytest.mark.parametrize(
    ("compute_error", "method"),
    [
        (lambda frame: 0, "none"),
        (lambda frame: 0.5, "intercept"),
        (lambda frame: -0.4 * logit(frame.risk), "logistic"),
    ],
)
def test_without_a_local_error_the_update_has_no_term(compute_error, method):
    frame, _ = simulate_patients(3000, compute_error)
    result = calcheck.recalibrate(data=frame, **KEYWORDS)
    assert (result.method, result.recalibrator.terms) == (method, [])
    is_unchanged = np.array_equal(calcheck.apply(result, data=frame), frame.risk)
    assert is_unchanged == (method == "none")


def test_interval_covers_an_update_whose_term_no_fold_selects():
    frame, truth = simulate_patients(700, seed=2)
    result = calcheck.recalibrate(data=frame, **{**KEYWORDS, "folds": 2})
    change = result.evaluation.difference.log_loss
    assert result.recalibrator.terms
    assert (change.estimate, result.evaluation.verdict) == (0, "unclear")
    before, after = (
        study.compute_log_loss(truth.to_numpy(), logit(np.array(risk)))
        for risk in (frame.risk, calcheck.apply(result, data=frame))
    )
    assert change.lower < after - before < change.upper


@pytest.mark.slow
def test_row_order_changes_nothing():
    frame, _ = simulate_patients(3000)
    first, second = (calcheck.recalibrate(data=rows, **KEYWORDS) for rows in (frame, frame[::-1]))
    assert first.equation == second.equation
    expected = first.evaluation.difference.log_loss
    assert second.evaluation.difference.log_loss.lower == pytest.approx(expected.lower)


def test_table_of_counts_gives_the_update_of_its_expanded_rows():
    frame, _ = simulate_patients(6000)
    frame = frame.drop(columns="sodium").assign(
        age=np.where(frame.age < 70, 50, 80), risk=np.where(frame.risk < 0.23, 0.14, 0.36)
    )
    counts = frame.value_counts().rename("patients").reset_index()
    expected = calcheck.recalibrate(data=frame, **KEYWORDS)
    result = calcheck.recalibrate(data=counts, count="patients", **KEYWORDS)
    assert expected.recalibrator.terms
    assert result.equation == expected.equation
    assert result.evaluation.verdict == "better"


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["id", "imputation"])
def test_copies_of_a_patient_add_no_evidence(setting):
    frame, _ = simulate_patients(2500)
    copies = pd.concat([frame.assign(copy=index + 1) for index in range(3)])
    copies["copy"] = copies.index if setting == "id" else copies["copy"]
    expected = calcheck.recalibrate(data=frame, **KEYWORDS).coefficients[-1]
    result = calcheck.recalibrate(data=copies, **{setting: "copy"}, **KEYWORDS).coefficients[-1]
    assert result.term == expected.term
    assert result.value.lower == pytest.approx(expected.value.lower, abs=0.05)


@pytest.mark.parametrize(
    "factors",
    [
        (Ramp(0, -1.5, 2, -0.5),),
        (Ramp(0, 0, 2, 0), Ramp(0, 0, 2, 0)),
        (Ramp(0, -1, 1, 0.2), Ramp(2, -2, 0, -1)),
        (Condition(1, category_indices=(1,)), Ramp(0, -1, 1, 0.2)),
        (Condition(1, category_indices=(0,)), Condition(0, lower=0.5, includes_missing=True)),
    ],
)
def test_expression_has_the_values_that_were_fitted(factors):
    rng = np.random.default_rng(0)
    numbers, log_odds = rng.normal(size=(2, 200))
    numbers[::7] = np.nan
    codes = rng.choice([0, 1, np.nan], 200)
    features = [Feature("heart rate", numbers), Feature("sex", codes, ["F", "M"])]
    term, searched = ProductTerm(factors), [*features, Feature(LOG_ODDS_NAME, log_odds)]
    matrix = evaluate_terms([format_term(term, searched)], features, expit(log_odds), log_odds)
    assert matrix.to_dense()[0] == pytest.approx(term.evaluate(searched))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "minimum"),
    [("Rule of two conditions", 0.95), ("Two rules", 0.95), ("Saturating product", 0.7)],
)
def test_excess_log_loss_is_removed_on_new_rows(name, minimum):
    rng = np.random.default_rng(5)
    runs = [study.measure_removed_loss(study.SHAPES[name], 100_000, rng)[0] for _ in range(3)]
    assert np.mean(runs) > minimum


@pytest.mark.slow
def test_calibrated_model_is_rarely_updated_under_any_design():
    rng = np.random.default_rng(6)
    selectors = (study.simulate_calibrated(design, 1500, rng) for design in study.DESIGNS * 30)
    assert np.mean([len(selector.select_model().coefficients) > 0 for selector in selectors]) < 0.07
