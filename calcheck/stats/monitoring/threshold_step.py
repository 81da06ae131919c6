"""Finding a downward step in a calibration curve, as left by treatment above a threshold."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.logistic import evaluate_columns
from calcheck.stats.newton import LikelihoodPoint, maximise_likelihood
from calcheck.stats.sample import Sample

_BIN_COUNT = 50
_MIN_EXPECTED_EVENTS = 10  # On each side of a threshold.
_MIN_STEP = 0.2  # In log odds.
# Likelihood ratio statistics of a step against a straight line: a one-sided p of 0.005 for a
# declared threshold, and of 0.005 / _BIN_COUNT for one that is searched for.
_DECLARED_STATISTIC, _SEARCHED_STATISTIC = 6.63, 13.8
_SEARCH_MARGIN = 4  # Over the cubic, as choosing the threshold also improves the fit.


def find_threshold_step(
    sample: Sample, thresholds: Sequence[float], *, searches: bool = True
) -> float | None:
    """Return the risk from which `sample` has abruptly fewer events than predicted, if any.

    The declared `thresholds` are tested first and then, if it `searches`, quantiles of the risks.
    A step must also fit better than a cubic in the log odds, which excludes smooth curvature.
    """
    table, design = sample.table, sample.design
    cumulative = np.cumsum(table.total) / table.total.sum()
    quantile_starts = np.searchsorted(cumulative, np.arange(_BIN_COUNT) / _BIN_COUNT)
    threshold_starts = np.searchsorted(table.risk, thresholds)
    starts = np.unique(np.r_[quantile_starts, threshold_starts[threshold_starts < len(table)]])
    total, events, expected, log_odds_sum = (
        np.add.reduceat(values, starts)
        for values in (
            table.total,
            table.events,
            table.total * table.risk,
            table.total * table.log_odds,
        )
    )
    if len(starts) < 4 or not total.all():
        return None
    log_odds = log_odds_sum / total
    scale = design.effective_patient_count / total.sum()  # Weights and repeats add no information.
    fit = partial(_fit_columns, log_odds, events * scale, total * scale)
    line_likelihood = float(fit().log_likelihood)

    def compute_statistic(start: int) -> float:
        is_above = starts >= start
        above, below = expected[is_above].sum(), expected[~is_above].sum()
        if min(above, below) * scale < _MIN_EXPECTED_EVENTS or events[is_above].sum() >= above:
            return 0
        point = fit(is_above.astype(float))
        statistic = 2 * (float(point.log_likelihood) - line_likelihood)
        return statistic if point.coefficients[-1] < -_MIN_STEP else 0

    bend = 2 * (float(fit(log_odds**2, log_odds**3).log_likelihood) - line_likelihood)
    declared = [compute_statistic(start) for start in threshold_starts.tolist()]
    if max(declared, default=0) > max(_DECLARED_STATISTIC, bend):
        return thresholds[int(np.argmax(declared))]
    searched = [compute_statistic(start) for start in starts.tolist() if searches]
    if max(searched, default=0) <= max(_SEARCHED_STATISTIC, bend + _SEARCH_MARGIN):
        return None
    risk = table.risk[starts[np.argmax(searched)]]
    return float(f"{risk:.2g}")


def _fit_columns(
    log_odds: Floats, events: Floats, total: Floats, *extra: Floats
) -> LikelihoodPoint:
    """Return the logistic fit of `events` in `total` on `log_odds` and the `extra` columns."""
    columns = as_array(np.stack([np.ones(len(log_odds)), log_odds, *extra]))
    evaluate = partial(evaluate_columns, columns, events, total)
    return maximise_likelihood(
        evaluate, evaluate(np.zeros(len(columns))), range(len(columns))
    ).optimum
