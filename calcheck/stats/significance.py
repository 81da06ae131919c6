"""Significance tests of calibration. All assume independent, unweighted rows."""

from math import erfc, sqrt

import numpy as np
lazy from scipy.special import chdtrc

from calcheck.stats.calibration_line import require_overlap
from calcheck.stats.estimate import Significance, to_finite_or_none
from calcheck.stats.logistic import build_line_basis, evaluate_likelihood, fit_logistic
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.risk_groups import compute_quantile_starts
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError, UndefinedReason

_GROUP_COUNT = 10  # Hosmer and Lemeshow's deciles of risk.


def run_likelihood_ratio_test(sample: Sample) -> Significance:
    """Return the likelihood ratio test of intercept 0 and slope 1 in `sample` (Cox 1958).

    The statistic is chi-squared on 2 degrees of freedom.
    """
    table = _require_simple_table(sample)
    require_overlap(table)
    fitted = fit_logistic(table, build_line_basis, np.zeros(2), [0, 1])
    ideal = evaluate_likelihood(table, build_line_basis, np.array([0.0, 1.0]))
    statistic = 2 * float(fitted.log_likelihood - ideal.log_likelihood)
    return _build_chi_squared_result(max(statistic, 0), 2)


def run_spiegelhalter_test(sample: Sample) -> Significance:
    """Return the z test of the Brier score of `sample` under calibration (Spiegelhalter 1986)."""
    table = _require_simple_table(sample)
    residual_weight = 1 - 2 * table.risk
    variance = table.total @ (residual_weight**2 * table.risk * (1 - table.risk))
    if variance == 0:
        raise UndefinedError(UndefinedReason.NO_VARIANCE)
    z_score = float((table.events - table.total * table.risk) @ residual_weight) / sqrt(variance)
    return Significance(z_score, None, erfc(abs(z_score) / sqrt(2)))


def run_hosmer_lemeshow_test(sample: Sample, *, is_development_data: bool) -> Significance:
    """Return the test of observed against expected events by risk decile of `sample`.

    It is chi-squared on 8 df if `is_development_data`, else on 10 (Hosmer and Lemeshow 1980).
    """
    table = _require_simple_table(sample)
    starts = compute_quantile_starts(table, _GROUP_COUNT)
    deciles = table.compute_quantiles(np.arange(_GROUP_COUNT + 1) / _GROUP_COUNT)
    if len(starts) < _GROUP_COUNT or not np.diff(deciles).all():
        raise UndefinedError(UndefinedReason.NO_DECILES)
    groups = table.merge_bins(starts)
    expected = groups.total * groups.risk
    variance = expected * (1 - groups.risk)
    if not variance.all():
        raise UndefinedError(UndefinedReason.NO_VARIANCE)
    statistic = float(((groups.events - expected) ** 2 / variance).sum())
    return _build_chi_squared_result(statistic, _GROUP_COUNT - (2 if is_development_data else 0))


def _require_simple_table(sample: Sample) -> PredictionTable:
    if not sample.design.is_simple:
        raise UndefinedError(UndefinedReason.NOT_INDEPENDENT)
    return sample.table


def _build_chi_squared_result(statistic: float, df: int) -> Significance:
    return Significance(to_finite_or_none(statistic), df, float(chdtrc(df, statistic)))
