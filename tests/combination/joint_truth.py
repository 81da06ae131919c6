"""True values of the joint measures, computed without any code of calcheck.

`predicted` and `true` have a row for each class or horizon, and a column for each patient.
"""

from itertools import combinations

import numpy as np
from scipy.special import softmax

from tests.combination.truth import TrueDistribution


def compute_class_metrics(predicted, true, *, is_ordinal):
    """Return the true value of each key of the joint `metrics` that applies to classes."""
    metrics = {
        "log_loss": -(true * np.log(predicted)).sum(axis=0).mean(),
        "brier": _compute_brier_scores(predicted, true).sum(),
        "pdi": np.mean([_compute_class_pdi(predicted[k], true, k) for k in range(len(true))]),
    }
    if is_ordinal:
        expected_class = np.arange(len(true)) @ predicted
        pairs = (TrueDistribution(expected_class, high, low) for low, high in combinations(true, 2))
        metrics["orc"] = np.mean([pair.compute_auc() for pair in pairs])
        cumulative = (values.cumsum(axis=0)[:-1] for values in (predicted, true))
        metrics["rps"] = _compute_brier_scores(*cumulative).mean()
    return metrics


def compute_integrated_brier(predicted, true, horizons):
    """Return the mean Brier score up to the last of `horizons`, by the trapezoid rule from 0."""
    scores = _compute_brier_scores(predicted, true)
    return np.trapezoid([0, *scores], [0, *horizons]) / horizons[-1]


def fit_multinomial_coefficients(predicted, true):
    """Return the true `intercepts` and `slopes` of each class after the first."""
    log_odds = np.log(predicted / predicted[0])
    count = len(true) - 1
    indicators = np.eye(len(true))[:, None, 1:] * np.ones((1, true.shape[1], 1))
    with_slopes = np.concatenate([indicators, indicators * log_odds[..., None]], axis=2)
    return {
        "intercepts": _fit_multinomial(indicators, true, log_odds),
        "slopes": _fit_multinomial(with_slopes, true, 0)[count:],
    }


def _fit_multinomial(design, true, offset):
    """`design` is indexed by class, patient and coefficient."""
    coefficients = np.zeros(design.shape[2])
    for _ in range(7):
        fitted = softmax(offset + design @ coefficients, axis=0)[..., None]
        centred = design - (fitted * design).sum(axis=0)
        information = np.tensordot(fitted * centred, centred, [(0, 1), (0, 1)])
        coefficients += np.linalg.solve(information, np.tensordot(true, centred, 2))
    return coefficients


def _compute_brier_scores(predicted, true):
    return (true * (1 - predicted) ** 2 + (1 - true) * predicted**2).mean(axis=1)


def _compute_class_pdi(prediction, true, class_index):
    """Return the chance that, of one patient from each of 3 classes, its own ranks highest."""
    codes = np.unique(prediction, return_inverse=True)[1]
    masses = [np.bincount(codes, values) / values.sum() for values in true]
    own = masses.pop(class_index)
    (first, second), (below_first, below_second) = masses, [m.cumsum() - m for m in masses]
    two_way_ties = first * below_second + below_first * second
    return own @ (below_first * below_second + two_way_ties / 2 + first * second / 3)
