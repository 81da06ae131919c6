"""The departures from the diagonal that the calibration intercept and slope do not explain."""

from collections.abc import Sequence

import numpy as np

from calcheck.stats.curves.summary import Curve, Departure
from calcheck.stats.measures.registry import Metrics
from calcheck.stats.numerics import expit
from calcheck.stats.prediction_table import compute_finite_log_odds

# A departure with a larger proportion of the rows describes the whole range.
_MAX_ROW_PROPORTION = 0.5


def select_local_departures(
    departures: Sequence[Departure], curve: Curve | None, metrics: Metrics
) -> list[Departure]:
    """Return the `departures` that the logistic calibration line of `metrics` does not explain.

    Such a departure has a point at which the band of `curve` lies beyond the line, in the
    departure's direction, and at which the data are not sparse.
    """
    intercept, slope = metrics.joint_intercept.estimate, metrics.slope.estimate
    if curve is None or curve.lower is None or intercept is None or slope is None:
        return []
    risk, is_dense = np.array(curve.predicted), ~np.array(curve.sparse)
    line = expit(intercept + slope * compute_finite_log_odds(risk))
    is_beyond = {"too_low": line < np.array(curve.lower), "too_high": line > np.array(curve.upper)}
    return [
        departure
        for departure in departures
        if departure.share <= _MAX_ROW_PROPORTION
        and (is_beyond[departure.direction] & is_dense)[
            (departure.low <= risk) & (risk <= departure.high)
        ].any()
    ]
