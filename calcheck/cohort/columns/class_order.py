"""Rejecting class probabilities whose columns are plainly in the wrong order."""

import numpy as np

from calcheck.cohort.classes import Classes, ClassPrediction
from calcheck.errors import CalcheckError
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Ints, as_array
from calcheck.text import format_list, quote_value

_MAX_SAMPLE_CELLS = 500_000
_MIN_CLASS_ROWS = 10
_MIN_Z = 4.0
_MIN_EFFECT_SIZE = 0.5  # In standard deviations of the column's square roots.
_MAX_OWN_EFFECT_SHARE = 0.5


def reject_permuted_columns(classes: Classes) -> None:
    """Reject a model of `classes` if some of its columns each predict another one's class.

    A poor model is not rejected: the columns must form a cycle, in which each clearly marks the
    next class and does so at least twice as well as that class's own column. Or a class's own
    column must clearly point away from it, while another clearly marks it.
    """
    for prediction in classes.predictions:
        step = -(-prediction.probabilities.size // _MAX_SAMPLE_CELLS)
        probabilities, class_index = (
            prediction.probabilities[:, ::step],
            classes.class_index[::step],
        )
        is_known = (class_index >= 0) & ~np.isnan(probabilities[0])
        if is_known.sum() < 2 * _MIN_CLASS_ROWS:
            continue
        if better := _find_better_columns(probabilities[:, is_known], class_index[is_known]):
            raise _build_order_error(classes, prediction, better)


def _find_better_columns(probabilities: Floats, class_index: Ints) -> dict[int, int]:
    """Return, by class, the row of `probabilities` that plainly belongs to it instead."""
    counts = np.bincount(class_index, minlength=len(probabilities))
    effects = _compute_effect_sizes(probabilities, class_index, counts)
    standard_errors = np.sqrt(1 / counts.clip(min=1) + 1 / (counts.sum() - counts).clip(min=1))
    best, own = effects.max(axis=0), effects.diagonal()
    is_better = (counts >= _MIN_CLASS_ROWS) & (best > _MIN_EFFECT_SIZE)
    is_better &= (own < _MAX_OWN_EFFECT_SHARE * best) & (best - own > _MIN_Z * standard_errors)
    better = {int(index): int(effects[:, index].argmax()) for index in np.flatnonzero(is_better)}
    is_inverse = is_better & (-own > np.maximum(_MIN_EFFECT_SIZE, _MIN_Z * standard_errors))
    return better if is_inverse.any() else {index: better[index] for index in _find_cycle(better)}


def _compute_effect_sizes(probabilities: Floats, class_index: Ints, counts: Ints) -> Floats:
    """Return each column's standardised mean difference between each class and the rest."""
    roots = np.sqrt(probabilities)  # These are far less skewed in a rare class.
    sums = np.stack([np.bincount(class_index, row, len(counts)) for row in roots])
    rest = (sums.sum(axis=1, keepdims=True) - sums) / (counts.sum() - counts).clip(min=1)
    deviations = roots.std(axis=1, keepdims=True).clip(min=1e-12)
    return as_array((sums / counts.clip(min=1) - rest) / deviations)


def _find_cycle(successors: dict[int, int]) -> list[int]:
    """Return the keys of `successors` that lie on a cycle."""
    remaining = set(successors)
    while (reached := remaining & {successors[key] for key in remaining}) != remaining:
        remaining = reached
    return sorted(remaining)


def _build_order_error(
    classes: Classes, prediction: ClassPrediction, better: dict[int, int]
) -> CalcheckError:
    findings = (
        f"{quote_value(prediction.columns[column])} predicts {quote_value(classes.names[index])}"
        for index, column in better.items()
    )
    return CalcheckError(
        "The class probabilities seem to be in the wrong order: "
        f"{format_list(findings, max_count=6)}. Correct the columns' names, or give the classes in "
        f"the columns' order with {format_setting('category')} (in scikit-learn, `classes_`). To "
        f"assess a column as it is, use {format_setting('one_vs_rest')} with "
        f"{format_setting('event')}."
    )
