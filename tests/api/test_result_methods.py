"""Immutability of results, `plot` on the caller's axes, and `apply` to a frame."""

import copy
import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import calcheck
from tests.support import QUICK, ROOT, simulate


@pytest.fixture(scope="module")
def frame():
    outcome, prediction = simulate(2000, intercept=0.6)
    age = np.random.default_rng(1).normal(60, 10, 2000)
    return pd.DataFrame({"age": age, "outcome": outcome, "prediction": prediction})


@pytest.mark.parametrize("command", ["assess", "recalibrate", "monitor", "samplesize"])
def test_results_reject_new_attributes(command):
    result = calcheck.load(ROOT / f"tests/stored/v1/{command}.result.json")
    for instance in (result, result.notes[0]):
        with pytest.raises(FrozenInstanceError):
            instance.reviewer = "me"


def test_copies_keep_the_output_settings(frame):
    result = calcheck.assess(data=frame, details=True, draws=100)
    for duplicate in (copy.deepcopy(result), pickle.loads(pickle.dumps(result))):
        assert duplicate == result
        assert str(duplicate) == result.summary(details=True)


@pytest.mark.parametrize("log_axes", [False, True])
def test_the_calibration_curve_is_drawn_on_the_given_axes(frame, log_axes):
    result = calcheck.assess(data=frame, log_axes=log_axes, draws=100)
    figure = Figure()
    axes = figure.subplots()
    assert result.plot("calibration", ax=axes) is axes
    figure.draw_without_rendering()
    assert figure.axes == [axes]
    assert axes.axison
    assert axes.get_xlabel().startswith("Predicted risk")
    assert axes.get_xticklabels()
    plotted_values = np.concatenate([line.get_ydata() for line in axes.lines])
    assert np.isin(result.curve.observed, plotted_values).all()


@pytest.mark.parametrize("settings", [{}, {"method": "revision", "covariate": "age"}])
def test_an_update_applies_to_a_positional_table(frame, settings):
    update = calcheck.recalibrate(data=frame, **settings, **QUICK)
    expected = update.apply(data=frame)
    columns = frame.to_dict("list")
    frame.to_csv("new.csv", index=False)
    for table in (frame, pl.DataFrame(columns), columns, "new.csv"):
        np.testing.assert_allclose(update.apply(table), expected, rtol=1e-12)
