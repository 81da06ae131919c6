"""One update for all imputations: fitted to their stacked rows, with Rubin's intervals."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import fmean

import numpy as np

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.imputed import list_imputation_rows, list_imputations
from calcheck.results.recalibrate import Term
from calcheck.stats.estimate import Estimate
from calcheck.stats.logistic import evaluate_likelihood
from calcheck.stats.measures.weak_calibration import (
    compute_design_effect,
    estimate_calibration_line,
)
from calcheck.stats.recalibration.regression import RegressionUpdate
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.update import Update, build_training_table
from calcheck.stats.rubin import ImputationVariance, RubinRules
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError


def estimate_stacked_design_effect(
    cohort: Cohort, stacked: Sample, confidence_level: float
) -> float:
    """Return the divisor of the deviances of `stacked`, the sample of all imputations of `cohort`.

    Each patient counts once, times one minus the proportion of the calibration line's variance
    that is due to missing values (Wood, White and Royston 2008).
    """
    samples = _list_samples(cohort)
    effect = fmean(
        compute_design_effect(sample) * stacked.design.total_weight / sample.design.total_weight
        for sample in samples
    )
    with suppress(UndefinedError):
        lines = [estimate_calibration_line(s, confidence_level=confidence_level) for s in samples]
        estimates = np.array([[term.interval.estimate for term in line] for line in lines], float)
        errors = np.array([[term.standard_error for term in line] for line in lines], float)
        if np.isfinite(estimates).all() and np.isfinite(errors).all():
            variance = ImputationVariance.from_estimates(estimates, errors)
            effect /= 1 - float(variance.added_proportion.mean())
    return effect


def pool_coefficients(
    update: Update,
    cohort: Cohort,
    covariates: TermMatrix | None,
    names: Sequence[str],
    confidence_level: float,
) -> list[Term]:
    """Return the terms `names` of `update`, with Rubin's intervals over `cohort`'s imputations."""
    if not isinstance(update, RegressionUpdate):
        return []
    by_imputation = [
        _estimate_in_imputation(
            update,
            sample,
            None if covariates is None else covariates[rows],
            len(names),
            confidence_level,
        )
        for sample, rows in zip(_list_samples(cohort), list_imputation_rows(cohort), strict=True)
    ]
    designs = [
        imputation.outcome.build_design(imputation.design)
        for imputation in list_imputations(cohort)
    ]
    rules = RubinRules.from_designs(designs, confidence_level)
    pooled = map(rules.pool_estimates, zip(*by_imputation, strict=True))
    values = list(map(recentre_estimate, pooled, update.coefficients, strict=False))
    return list(map(Term, names, update.convert_coefficients(values), strict=False))


def _list_samples(cohort: Cohort) -> list[Sample]:
    imputations = list_imputations(cohort)
    return [imputation.to_sample(imputation.predictions[0]) for imputation in imputations]


def _estimate_in_imputation(
    update: RegressionUpdate,
    sample: Sample,
    covariates: TermMatrix | None,
    term_count: int,
    confidence_level: float,
) -> list[Estimate]:
    """Return the coefficients after one Newton step on `sample`, which keeps the update's knots."""
    coefficients, table = update.coefficients.copy(), build_training_table(sample, covariates)
    free = np.flatnonzero(coefficients[:term_count])
    fit = evaluate_likelihood(table, update.build_basis, coefficients)
    coefficients[free] += np.linalg.pinv(fit.information[np.ix_(free, free)]) @ fit.score[free]
    try:
        limits = update.estimate_coefficients(sample, covariates, confidence_level=confidence_level)
    except UndefinedError:
        return [Estimate()] * term_count
    return list(map(recentre_estimate, limits, coefficients[:term_count], strict=True))


def recentre_estimate(value: Estimate, centre: float) -> Estimate:
    """Return `value` with its limits moved so that its estimate is `centre`."""
    return replace(value.shift(float(centre) - (value.estimate or 0)), estimate=float(centre))
