"""`model_column`, against the same predictions in one column for each model."""

import shlex

import numpy as np
import pandas as pd
import pytest

import calcheck

ROW_COUNT = 300
MODELS = ["tree", "logit"]


@pytest.fixture
def wide():
    generator = np.random.default_rng(8)
    risk = generator.uniform(0.1, 0.8, ROW_COUNT)
    return pd.DataFrame(
        {
            "y": generator.binomial(1, risk),
            "tree": (risk + generator.uniform(-0.1, 0.1, ROW_COUNT)).round(4),
            "logit": risk.round(4),
            "day": pd.date_range("2024-01-01", periods=ROW_COUNT // 2).repeat(2),
        }
    )


def stack_models(wide):
    shared = [name for name in wide if name not in MODELS]
    return wide.melt(shared, MODELS, var_name="method", value_name="p")


def assert_same_comparison(stacked, wide, **settings):
    actual = calcheck.assess(data=stacked, model_column="method", **settings)
    expected = calcheck.assess(data=wide, prediction=MODELS, **settings)
    assert [model.name for model in actual.models] == MODELS
    assert actual.input.rows_dropped == expected.input.rows_dropped
    actual_auc, expected_auc = (result.comparisons[0].auc for result in (actual, expected))
    assert actual_auc.estimate == pytest.approx(expected_auc.estimate)
    assert actual_auc.lower == pytest.approx(expected_auc.lower)


def test_models_are_matched_by_position(wide):
    assert_same_comparison(stack_models(wide), wide)


@pytest.mark.parametrize("name", ["patient_id", "nummer"])
def test_identifier_overrides_an_order_in_which_outcomes_agree(wide, name):
    wide[name] = np.arange(ROW_COUNT)
    stacked = stack_models(wide).sort_values(["method", "y", "p"], ascending=False)
    assert_same_comparison(stacked, wide)


def test_repeated_patients_stay_clustered(wide):
    wide["patient_id"] = np.arange(ROW_COUNT) // 3
    assert_same_comparison(stack_models(wide), wide)


def test_patient_without_a_models_row_is_dropped(wide):
    wide["patient_id"] = np.arange(ROW_COUNT)
    wide.loc[:4, "tree"] = wide.loc[10:12, "logit"] = np.nan
    assert_same_comparison(stack_models(wide).dropna(), wide)


def test_filter_precedes_unstacking(wide):
    assert_same_comparison(stack_models(wide), wide, where="day >= '2024-02-01'")


def test_unmatched_models_are_refused(wide, run_refused):
    stacked = stack_models(wide)
    stacked.sample(frac=1, random_state=1).to_csv("shuffled.csv", index=False)
    stacked[1:].to_csv("short.csv", index=False)
    assert "'y' differs between line" in run_refused("shuffled.csv", "--model-column", "method")
    assert "299 and 300 rows" in run_refused("short.csv", "--model-column", "method")


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("recalibrate", ["--test", "test.csv"]),
        ("samplesize", []),
        ("audit", []),
    ],
)
def test_hint_of_single_model_commands_works(wide, run_json, run_refused, command, extra):
    stack_models(wide).to_csv("data.csv", index=False)
    stack_models(wide.assign(tree=wide.tree * 0.9)).to_csv("test.csv", index=False)
    arguments = ["data.csv", "--model-column", "method", *extra]
    _, hint = run_refused(*arguments, command=command).split("as with ")
    result = run_json(*arguments, *shlex.split(hint.strip().removesuffix(".")), command=command)
    assert result["input"]["rows_used"] == ROW_COUNT
    assert result["input"]["where"] == ["method == 'tree'"]
