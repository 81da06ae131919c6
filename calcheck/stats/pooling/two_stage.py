"""Random-effects pooling of estimates that are about normal in each centre."""

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.estimate import Estimate
from calcheck.stats.pooling.pool import MIN_CENTRE_COUNT, PooledMeasure, fit_random_effects
from calcheck.stats.pooling.random_effects import ScoreTable

# A normal score is linear, so two points beyond every standardised estimate define it.
_GRID = np.array([-1e3, 1e3])
# Estimates that differ by less than this differ by rounding alone.
_TOLERANCE = 1e-12
_MIN_RELATIVE_VARIANCE = 1e-6


def pool_estimates(values: Floats, variances: Floats, *, confidence_level: float) -> PooledMeasure:
    """Return the centres' `values`, with sampling `variances`, pooled at `confidence_level`.

    This is the normal-normal model, fitted by maximum likelihood (Hardy and Thompson 1996).
    """
    if len(values) < MIN_CENTRE_COUNT:
        return PooledMeasure(len(values))
    if np.abs(values).max() < _TOLERANCE and variances.max() < _TOLERANCE**2:
        zero = Estimate(0.0, 0.0, 0.0)
        return PooledMeasure(len(values), zero, zero, 0.0)
    origin, unit = float(values.mean()), float(np.sqrt(values.var() + variances.mean()))
    unit = max(unit, _TOLERANCE)
    weights = 1 / (variances / unit**2).clip(_MIN_RELATIVE_VARIANCE)
    scores = ((values[:, None] - origin) / unit - _GRID) * weights[:, None]
    return fit_random_effects(ScoreTable(_GRID, scores), origin, unit, confidence_level)
