"""The factor that discounts the likelihood of weighted or repeated rows, from earlier rows only."""

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, maximum
from calcheck.stats.design import Design
from calcheck.stats.monitoring.streams import MonitoredRows
from calcheck.stats.numerics import MIN_DIVISOR, expit

# The whole history is slow to reflect a new design, so the latest steps give a second estimate.
_WINDOW_STEP_COUNT = 60


def estimate_step_scales(design: Design, monitored: MonitoredRows, rows: Ints) -> Floats:
    """Return, for each step, the factor that gives the likelihood of `rows` a binomial's variance.

    It is the inverse of the effect of `design` (Rao and Scott 1984, Ann Stat 12:46) on the score of
    `monitored`, estimated from the rows up to that step. The largest effect counts: that on the
    level or the slope, in the whole history or the latest steps, with or without clustering.
    """
    step_count = monitored.step_count
    if design.patient is None and design.patient_weight is None:
        return np.ones(step_count)
    if design.patient is not None:
        rows = rows[np.argsort(design.patient[rows] * np.int64(step_count) + monitored.step[rows])]
    step, weight, log_odds = monitored.step[rows], monitored.weight[rows], monitored.log_odds[rows]
    patient_weight = 1 if design.patient_weight is None else design.patient_weight[rows]

    def accumulate_by_step(values: Floats) -> Floats:
        return as_array(np.bincount(step, values, step_count).cumsum())

    risk = expit(log_odds)
    information, residual = weight * risk * (1 - risk), monitored.outcome[rows] - risk
    centre = accumulate_by_step(information * log_odds)
    centre /= maximum(accumulate_by_step(information), MIN_DIVISOR)
    effect = np.zeros(step_count)
    # Where all predictions are equal, unrounded deviations would be rounding errors.
    for score in (residual, residual * (log_odds - centre[step]).round(9)):
        squares = weight * score**2
        variances = [patient_weight * squares]
        if design.patient is not None:
            variances.append(_compute_cluster_increments(design.patient[rows], weight * score))
        binomial = _add_window_sums(accumulate_by_step(squares))
        for variance in variances:
            ratios = _add_window_sums(accumulate_by_step(variance)) / maximum(binomial, MIN_DIVISOR)
            effect = maximum(effect, ratios.max(axis=0))
    return as_array(1 / np.where(effect > MIN_DIVISOR, effect, 1))


def _compute_cluster_increments(patient: Ints, score: Floats) -> Floats:
    """Return what each row adds to the square of its patient's total; `patient` is sorted."""
    before = score.cumsum() - score
    starts = np.flatnonzero(np.r_[True, patient[1:] != patient[:-1]])
    before -= np.repeat(before[starts], np.diff(starts, append=len(score)))
    return as_array(score * (score + 2 * before))


def _add_window_sums(cumulative: Floats) -> Floats:
    """Return `cumulative` stacked on its increase over the latest `_WINDOW_STEP_COUNT` steps."""
    lagged = np.r_[np.zeros(_WINDOW_STEP_COUNT), cumulative][: len(cumulative)]
    return np.array([cumulative, cumulative - lagged])
