"""The tabulated and threaded refits of large samples equal the serial ones."""

import numpy as np
import pytest
from scipy.special import expit

from calcheck.stats.design import Design
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.recalibration import refitting
from calcheck.stats.recalibration.procedure import UpdateProcedure
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.update import build_training_table
from calcheck.stats.sample import Sample

ROW_COUNT = 2000
RNG = np.random.default_rng(5)
X, AGE, WEIGHT = (
    RNG.normal(-1, 1, ROW_COUNT),
    RNG.normal(size=ROW_COUNT),
    RNG.uniform(1, 3, ROW_COUNT),
)
SAMPLE = Sample.from_arrays(
    Outcome(RNG.random(ROW_COUNT) < expit(X + AGE)), expit(X), Design.from_arrays(ROW_COUNT, WEIGHT)
)


def compute_refit_mean_risks(method, covariates):
    procedure = UpdateProcedure(method, SAMPLE, knot_count=4)
    fitted = procedure, procedure(build_training_table(SAMPLE, covariates))
    refits = refitting.ProcedureRefitter(SAMPLE, covariates, fitted, np.random.default_rng(0))
    return [refit.mean_risk for refit in refits.iter_bootstrap_refits(20)]


@pytest.mark.parametrize(
    ("threshold", "method", "covariates"),
    [
        ("_MIN_TABULATED_ROWS", "logistic", None),
        ("MIN_PARALLEL_SIZE", "revision", TermMatrix.from_covariates([AGE])),
    ],
)
def test_large_sample_path_gives_the_same_refits_in_order(
    monkeypatch, threshold, method, covariates
):
    expected = compute_refit_mean_risks(method, covariates)
    assert len(set(expected)) == 20
    monkeypatch.setattr(refitting, threshold, 0)
    assert compute_refit_mean_risks(method, covariates) == pytest.approx(expected, abs=1e-12)
