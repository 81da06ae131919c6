"""Detecting stacked rows and training rows by their structure."""

import numpy as np
import pytest
from scipy.special import expit, logit

from calcheck.cohort.arguments import read_cohort_from_arguments
from calcheck.cohort.detectors.sample import MAX_SAMPLE_ROWS
from calcheck.errors import CalcheckError
from tests.support import simulate

LARGE = 2 * MAX_SAMPLE_ROWS


def read_columns(data, **settings):
    return read_cohort_from_arguments("assess", data, {"outcome": "y", **settings})[0]


def stack_models(patient_count, order, labels=("a", "b", "c")):
    outcome, risk = simulate(patient_count)
    patients = np.tile(np.arange(patient_count), len(labels))
    models = np.repeat(np.arange(len(labels)), patient_count)
    noise = np.random.default_rng(1).normal(0, 0.3, len(models))
    risks = expit(logit(risk[patients]) * (1 + models / 2) + noise)
    rows = {
        "blocks": np.arange(len(models)),
        "interleaved": np.argsort(patients, kind="stable"),
        "shuffled": np.random.default_rng(2).permutation(len(models)),
        "ranked": np.lexsort((risks, models)),
        "incomplete": np.flatnonzero(np.random.default_rng(3).random(len(models)) < 0.95),
    }[order]
    data = {"y": outcome[patients], "p": risks, "x1": np.array(labels)[models]}
    if order not in {"blocks", "interleaved"}:
        data["x2"] = patients
    return {name: values[rows] for name, values in data.items()}


@pytest.mark.parametrize("patient_count", [100, LARGE])
@pytest.mark.parametrize("order", ["blocks", "interleaved", "shuffled", "ranked"])
def test_models_are_detected_in_any_order(order, patient_count):
    data = stack_models(patient_count, order)
    with pytest.raises(CalcheckError, match=r"'x1' has 3 values.*--model-column x1"):
        read_columns(data)
    assert read_columns(data, model_column="x1").design.row_count == patient_count


def test_models_are_detected_if_some_predictions_are_absent():
    with pytest.raises(CalcheckError, match="'x1' has 3 values"):
        read_columns(stack_models(300, "incomplete"))


def test_an_identifier_does_not_excuse_numbered_models():
    with pytest.raises(CalcheckError, match="--model-column x1"):
        read_columns(stack_models(300, "shuffled", (1, 2)), id="x2")


def test_repeats_are_refused_until_their_identifier_is_named():
    data = stack_models(100, "shuffled")
    with pytest.raises(CalcheckError, match="--id x2"):
        read_columns(data, ignore=["x1"])
    assert read_columns(data, ignore=["x1"], id="x2").design.patient_count == 100


def test_visits_with_one_outcome_are_clustered():
    data = stack_models(100, "ranked", (1, 2, 3))
    data["visit"], data["patient_id"] = data.pop("x1"), data.pop("x2")
    assert read_columns(data).design.patient_count == 100


def test_horizons_with_their_own_outcomes_are_detected():
    rng = np.random.default_rng(0)
    hazard, horizon = rng.lognormal(-2, 0.7, (200, 1)), np.array([1, 3, 5])
    data = {
        "y": (rng.exponential(1 / hazard) < horizon).ravel(),
        "p": -np.expm1(-hazard * horizon).ravel(),
        "x1": np.tile(horizon, 200),
    }
    with pytest.raises(CalcheckError, match="horizons"):
        read_columns(data)


@pytest.mark.parametrize(
    "outcome",
    [
        np.tile([1, 0, 0], 200),  # Matched sets.
        np.repeat([1, 0], [120, 480]),  # Sorted by the outcome.
        np.isin(np.arange(600), [10, 11, 310, 311]),  # Rare, and equal by coincidence.
    ],
)
def test_designed_and_rare_outcomes_are_no_stack(outcome):
    rows = np.arange(600)
    data = {"y": outcome, "p": simulate(600)[1], "a": rows % 2, "b": rows // 300, "c": rows // 3}
    assert read_columns(data, complete_follow_up=True).design.patient_count == 600


@pytest.mark.parametrize("row_count", [300, LARGE])
@pytest.mark.parametrize(
    ("name", "labels", "held_out"),
    [("x1", ["Train set", "hold-out"], "hold-out"), ("is_train", [1, 0], "0")],
)
def test_training_rows_are_detected_by_their_labels(name, labels, held_out, row_count):
    outcome, risk = simulate(row_count)
    data = {"y": outcome, "p": risk, name: np.repeat(labels, [row_count - 100, 100])}
    condition = f"{name} == '{held_out}'"
    with pytest.raises(CalcheckError, match=condition):
        read_columns(data)
    assert read_columns(data, where=[condition]).design.row_count == 100


def test_training_rows_are_detected_by_their_optimism():
    outcome, risk = simulate(900)
    is_training = np.arange(900) % 3 > 0
    data = {"y": outcome, "p": risk, "x1": np.where(is_training, "train", "car")}
    assert read_columns(data).design.row_count == 900
    data["p"] = expit(logit(risk) + 3 * is_training * (outcome - risk))
    with pytest.raises(CalcheckError, match="x1 == 'car'"):
        read_columns(data)
