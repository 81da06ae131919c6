"""Batched intercepts and slopes, against the one-group estimators and statsmodels."""

from dataclasses import astuple

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import logit
from scipy.stats import chi2

import calcheck
from calcheck.stats.calibration_line import JOINT_MODEL, OFFSET_MODEL
from calcheck.stats.design import Design
from calcheck.stats.measures import weak_calibration
from calcheck.stats.measures.weak_calibration import estimate_line_coefficients
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.sample import Sample
from tests.support import estimate_interval, list_codes, simulate

# Several groups share a padded batch, and the largest is fitted on bins first.
GROUPS = [
    simulate(row_count, intercept=seed / 10, slope=0.6 + seed / 10, mean=-0.7, seed=seed)
    for seed, row_count in enumerate([70, 5000, 40, 100, 127, 64, 33, 600])
]


def build_sample(outcome, risk, **design):
    return Sample.from_arrays(Outcome(outcome == 1), risk, Design.from_arrays(len(risk), **design))


def fit_glm(outcome, terms, offset=None):
    return sm.GLM(outcome, terms, sm.families.Binomial(), offset=offset).fit(tol=1e-12)


def test_estimates_errors_and_profile_limits_match_statsmodels():
    samples = [build_sample(*group) for group in GROUPS]
    intercepts = estimate_line_coefficients(samples, OFFSET_MODEL, 0.9)
    lines = estimate_line_coefficients(samples, JOINT_MODEL, 0.9)
    for (outcome, risk), (intercept,), line in zip(GROUPS, intercepts, lines, strict=True):
        ones, log_odds = np.ones(len(risk)), logit(risk)
        offset_fit, fit = fit_glm(outcome, ones, log_odds), fit_glm(outcome, np.c_[ones, log_odds])
        estimates, errors = np.transpose(
            [(result.interval.estimate, result.standard_error) for result in (intercept, *line)]
        )
        assert estimates == pytest.approx(np.r_[offset_fit.params, fit.params], abs=1e-7)
        assert errors == pytest.approx(np.r_[offset_fit.bse, fit.bse], rel=1e-5)
        for limit in (line[1].interval.lower, line[1].interval.upper):
            deviance_increase = fit_glm(outcome, ones, limit * log_odds).deviance - fit.deviance
            assert deviance_increase == pytest.approx(chi2.ppf(0.9, 1), rel=1e-3)


@pytest.mark.parametrize("free", [OFFSET_MODEL, JOINT_MODEL])
def test_a_batch_of_mixed_designs_equals_its_groups_fitted_alone(free):
    samples = [
        build_sample(outcome, risk, **design)
        for outcome, risk in GROUPS
        for design in ({}, {"weight": 1 + risk}, {"patient": np.arange(len(risk)) // 2})
    ]
    for sample, results in zip(
        samples, estimate_line_coefficients(samples, free, 0.95), strict=True
    ):
        (expected_results,) = estimate_line_coefficients([sample], free, 0.95)
        for actual, expected in zip(results, expected_results, strict=True):
            assert astuple(actual.interval) == pytest.approx(astuple(expected.interval), abs=1e-9)


def test_subgroups_are_fitted_in_one_batch_and_keep_their_own_undefined_reasons(monkeypatch):
    batch_sizes = []

    def record_batch(samples, *arguments):
        batch_sizes.append(len(samples))
        return estimate_line_coefficients(samples, *arguments)

    monkeypatch.setattr(weak_calibration, "estimate_line_coefficients", record_batch)
    spread_risks, sorted_outcome = np.linspace(0.1, 0.9, 80), np.arange(80) // 40
    undefined = {
        "separation": (sorted_outcome, spread_risks),
        "constant_prediction": (sorted_outcome, np.full(80, 0.4)),
        "one_outcome": (np.zeros(80, int), spread_risks),
    }
    groups = {f"group {index}": GROUPS[index] for index in (0, 3, 4)} | undefined
    outcome, risk = map(np.concatenate, zip(*groups.values(), strict=True))
    names = np.repeat(list(groups), [len(group[0]) for group in groups.values()])
    subgroups = calcheck.assess(outcome, risk, by=names, draws=100).subgroups
    assert len(subgroups) == max(batch_sizes) == len(groups)
    for subgroup in subgroups:
        if subgroup.level in undefined:
            assert subgroup.metrics.slope.estimate is None
            assert subgroup.level in list_codes(subgroup.notes)
        else:
            expected = estimate_interval("slope", *groups[subgroup.level])
            assert astuple(subgroup.metrics.slope) == pytest.approx(astuple(expected), abs=1e-9)
