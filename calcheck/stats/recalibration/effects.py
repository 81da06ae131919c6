"""The effects of an update on the predictions and on their scores."""

from typing import Literal

import numpy as np

from calcheck.stats.arrays import Floats, Ints
from calcheck.stats.design import count_selected_rows, select_at_ranks
from calcheck.stats.estimate import Estimate
from calcheck.stats.numerics import compute_ranked_quantiles, expit, logit
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.update import Update
from calcheck.stats.rounded_risks import round_for_disclosure
from calcheck.stats.sample import Sample

# Enough for a smooth line in a figure: points even in risk, and more for the two tails.
_RISK_GRID_SIZE, _LOG_ODDS_GRID_SIZE = 200, 50
# A group's outer deciles then lie inside its extremes, which are single patients' risks.
_MIN_GROUP_SIZE = 20
# More groups than this add noise to a figure, and no detail.
_MAX_GROUP_COUNT = 50
# The kernel's SD as a proportion of the range: it keeps curvature, but not one group's noise.
_RELATIVE_BANDWIDTH = 0.15
# A change in a mean score that is this small comes from rounding.
_SCORE_TOLERANCE = 1e-12


def count_threshold_crossings(
    old: Floats, new: Floats, threshold: float, count: Floats | None = None
) -> tuple[int, int]:
    """Return the `count`-weighted rises and falls across `threshold`, from `old` to `new`."""
    was_positive, is_positive = old >= threshold, new >= threshold
    rise_count = count_selected_rows(is_positive & ~was_positive, count)
    return rise_count, count_selected_rows(was_positive & ~is_positive, count)


def classify_score_changes(
    brier: Estimate, log_loss: Estimate
) -> Literal["better", "unclear", "worse", "unchanged"]:
    """Return the verdict on an update from the changes in `brier` and `log_loss`, after - before.

    It is better if both fell and one interval lies below 0. It is worse if one interval lies
    above 0 and the other does not lie below it. Each false verdict needs one of two one-sided
    errors, so its rate is at most 1 minus the confidence level.
    """
    changes = [brier.estimate or 0, log_loss.estimate or 0]
    if max(map(abs, changes)) < _SCORE_TOLERANCE:
        return "unchanged"
    sides = {brier.compare_to(0), log_loss.compare_to(0)}
    if 1 in sides and -1 not in sides:
        return "worse"
    return "better" if max(changes) < 0 and -1 in sides else "unclear"


def tabulate_mapping(update: Update, table: PredictionTable) -> tuple[Floats, Floats]:
    """Return a grid of risks over the range of `table`, and their values under `update`."""
    ends = logit(round_for_disclosure(table.risk[[0, -1]], table))
    # Where a risk is 0 or 1, its log odds stand in for it.
    low, high = np.where(np.isfinite(ends), ends, table.log_odds[[0, -1]].round())
    grid = np.r_[
        np.linspace(low, high, _LOG_ODDS_GRID_SIZE),
        logit(np.linspace(expit(low), expit(high), _RISK_GRID_SIZE)),
    ]
    log_odds = np.unique(np.clip(grid, low, high))
    return expit(log_odds), expit(update(log_odds))


def tabulate_mapping_percentiles(update: Update, sample: Sample, covariates: TermMatrix) -> Floats:
    """Return four rows: a grid of old risks, and the 10th, 50th and 90th percentiles of new risks.

    `update` is applied to the unweighted rows of `sample` with their `covariates`. On the log odds
    scale, the percentiles are taken about a linear trend in groups of old risk, and smoothed with a
    normal kernel (Nadaraya and Watson). Its weights are positive, so the lines cannot cross.
    """
    old, count = sample.table.log_odds[sample.prediction_index], sample.sampling.apply_counts()
    new = update(old, covariates)
    covariance = np.cov(old, new, aweights=count, ddof=0)
    trend = covariance[0, 1] / covariance[0, 0] if np.ptp(old) else 0.0
    residual, summaries = new - trend * old, []
    for group in _group_rows_by_risk(sample.risk, count):
        rows = group[np.argsort(residual[group])]
        percentiles = compute_ranked_quantiles(
            residual[rows], count[rows].cumsum(), np.array([0.1, 0.5, 0.9])
        )
        summaries.append([np.average(old[rows], weights=count[rows]), *percentiles])
    centres, *group_percentiles = np.array(summaries).T
    grid = np.unique(np.linspace(centres[0], centres[-1], _LOG_ODDS_GRID_SIZE))
    bandwidth = _RELATIVE_BANDWIDTH * np.ptp(centres) or 1.0
    kernel = np.exp(-0.5 * ((centres[:, None] - grid) / bandwidth) ** 2)
    smoothed = np.array(group_percentiles) @ kernel / kernel.sum(axis=0)
    return expit(np.vstack([grid, trend * grid + smoothed]))


def _group_rows_by_risk(risk: Floats, count: Floats) -> list[Ints]:
    """Return row indices in groups of ascending risk that keep ties and disclose no patient."""
    order, patient_count = np.argsort(risk), round(count.sum())
    ordered, cumulative = risk[order], np.r_[0, count[order].cumsum()]
    group_count = min(patient_count // _MIN_GROUP_SIZE, _MAX_GROUP_COUNT)
    ranks = np.arange(1, group_count) * patient_count // max(group_count, 1)
    cuts = np.searchsorted(ordered, select_at_ranks(ordered, count[order], ranks))
    return np.split(order, cuts[np.diff(cumulative[cuts], prepend=0) >= _MIN_GROUP_SIZE])
