"""Paired differences between two models in their classification accuracy at a threshold."""

import numpy as np

from calcheck.stats.arrays import Mask
from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.net_benefit import tabulate_paired_decisions
from calcheck.stats.measures.proportions import MultinomialProportions
from calcheck.stats.sample import Sample

_CELLS = np.arange(8)
_IS_EVENT = _CELLS & 0b001 > 0
_IS_TREATED = np.array([_CELLS & 0b100 > 0, _CELLS & 0b010 > 0])  # One row for each model.
# The cells in the numerator of each measure, and the other cells of its denominator.
_FRACTIONS = {
    "sensitivity": (_IS_TREATED & _IS_EVENT, ~_IS_TREATED & _IS_EVENT),
    "specificity": (~_IS_TREATED & ~_IS_EVENT, _IS_TREATED & ~_IS_EVENT),
    "ppv": (_IS_TREATED & _IS_EVENT, _IS_TREATED & ~_IS_EVENT),
    "npv": (~_IS_TREATED & ~_IS_EVENT, ~_IS_TREATED & _IS_EVENT),
}
PAIRED_ACCURACY_MEASURES = tuple(_FRACTIONS)


def estimate_accuracy_differences(
    first: Sample, second: Sample, threshold: float, *, confidence_level: float
) -> dict[str, Estimate]:
    """Return `first` minus `second` at `threshold`, in each of `PAIRED_ACCURACY_MEASURES`.

    The delta method makes each difference a sum over the cells of the paired decisions. Their
    Wilson limits at `confidence_level` give it a width even if no sampled patient is treated
    differently. Identical models differ by exactly 0, and an empty denominator gives null.
    """
    cells = tabulate_paired_decisions(first, second, threshold, confidence_level)
    differences = {key: _estimate_difference(cells, *masks) for key, masks in _FRACTIONS.items()}
    if np.array_equal(first.risk, second.risk):
        return {
            key: value if value.estimate is None else Estimate(0.0, 0.0, 0.0)
            for key, value in differences.items()
        }
    return differences


def _estimate_difference(
    cells: MultinomialProportions, numerator: Mask, complement: Mask
) -> Estimate:
    values, influences = cells.linearise_fraction(numerator, complement)
    if np.isnan(values).any():
        return Estimate()
    gradient = influences[0] - influences[1]
    error = cells.estimate_sum(*((gradient[cell], (cell == _CELLS)[None]) for cell in _CELLS))
    return Estimate.from_values(0, error.lower[0], error.upper[0]).shift(
        float(values[0] - values[1]), -1, 1
    )
