"""Proper scoring rules for several classes: the log loss, Brier and ranked probability scores."""

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.multiclass.sample import ClassSample, RowStatistic
from calcheck.stats.undefined import UndefinedError, UndefinedReason


def estimate_log_loss(sample: ClassSample, probabilities: Floats) -> RowStatistic:
    """Return the mean of minus the log of the observed class's `probabilities` in `sample`.

    Raises `UndefinedError` if an observed class has probability 0, as the loss is then infinite.
    """
    observed = _select_observed(sample, probabilities)
    if not observed.all():
        raise UndefinedError(UndefinedReason.ZERO_PROBABILITY)
    return _estimate_mean(sample, -np.log(observed))


def estimate_brier(sample: ClassSample, probabilities: Floats) -> RowStatistic:
    """Return the mean in `sample` of the squared errors of `probabilities`, summed over classes."""
    losses = np.zeros(sample.design.row_count)
    for index, risk in enumerate(probabilities):
        losses += (risk - (sample.class_index == index)) ** 2
    return _estimate_mean(sample, losses)


def estimate_rps(sample: ClassSample, probabilities: Floats) -> RowStatistic:
    """Return the ranked probability score in `sample`: the cumulative `probabilities`' Brier score.

    It is the mean over the K - 1 cuts between the K ordered classes.
    """
    cumulative, losses = np.zeros((2, sample.design.row_count))
    for index, risk in enumerate(probabilities[:-1]):
        cumulative += risk
        losses += (cumulative - (sample.class_index <= index)) ** 2
    return _estimate_mean(sample, losses / (sample.class_count - 1))


def _select_observed(sample: ClassSample, probabilities: Floats) -> Floats:
    return probabilities[sample.class_index, np.arange(sample.design.row_count)]


def _estimate_mean(sample: ClassSample, losses: Floats) -> RowStatistic:
    mean = sample.design.compute_mean(losses)
    return RowStatistic(mean, losses - mean)
