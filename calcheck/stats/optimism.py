"""The optimism of a model's performance on the rows that trained it."""

from collections.abc import Callable, Iterable

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array

# Bounds the weight of a fold whose model is nearly constant, as after a lasso that keeps no term.
_MAX_VARIANCE_RATIO = 2


def estimate_optimism(
    resamples: Iterable[Ints],
    train: Callable[[Ints], Floats],
    performance: Callable[[Ints, Floats], Floats],
    *,
    measure_count: int,
) -> Floats:
    """Return each measure's mean excess in the bootstrap `resamples` over the original rows.

    `train` repeats the whole modelling on a resample's rows and predicts all the original rows.
    `performance` maps row indices and their risks to `measure_count` values. A resample is left out
    of a measure that is undefined in it, and the optimism is NaN if all are. The two sets of rows
    overlap, so the estimate is too small for a model that memorises rows (Efron 1983; Harrell, Lee
    and Mark 1996).
    """
    excesses = []
    for rows in resamples:
        risk = train(rows)
        excesses.append(performance(rows, risk[rows]) - performance(np.arange(len(risk)), risk))
    means = np.ma.masked_invalid(np.reshape(excesses, (-1, measure_count))).mean(axis=0)
    return as_array(np.ma.filled(means, np.nan))


def compute_fold_weights(variances: Floats) -> Floats:
    """Return the weight of each fold in the cross-validated calibration slope.

    `variances` are those of each fold's model's log odds, on one common set of rows. An unweighted
    regression gives each fold an influence proportional to that variance. The variance is largest
    when the held-out rows contradict the others, so the pooled slope is biased downward. Inverse
    weights give every fold the same influence, and do not depend on its held-out outcomes.
    The method is calcheck's own, and unpublished.
    """
    if (median := np.median(variances)) == 0:
        return np.ones(len(variances))
    return as_array(1 / np.clip(variances / median, 1 / _MAX_VARIANCE_RATIO, _MAX_VARIANCE_RATIO))
