"""The observed risk at fixed percentiles of the predictions, corrected for selection bias.

The percentiles do not depend on the outcomes. But the values are reported only if a test rejects
calibration, and estimates that pass a significance filter are biased away from the null.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from calcheck.stats.arrays import Floats, as_array, maximum, minimum
from calcheck.stats.curves.summary import Curve, interpolate_curve
from calcheck.stats.estimate import Estimate

MIN_HEADLINE_PATIENT_COUNT = 30
"""The minimum size of a sample, range or subgroup that a headline describes."""

PERCENTILES = (10, 50, 90)
# This far above the critical value, the selection probability is 1 to six decimals.
_MAX_Z_EXCESS = 5
_GRID_SIZE = 401


@dataclass(frozen=True, kw_only=True)
class PercentileRisk:
    """The `observed` risk at `predicted`, which is the rounded `percentile` of the predictions."""

    percentile: int
    predicted: float
    observed: Estimate


def estimate_percentile_risks(
    curve: Curve, quantiles: Floats, shrinkage: float
) -> list[PercentileRisk]:
    """Evaluate `curve` at `quantiles`, the predictions at `PERCENTILES`.

    Each gap between the curve and the diagonal is multiplied by `shrinkage`. Each interval is the
    union of the band and the band shifted by that correction.

    Returns:
        One entry for each distinct prediction, in ascending order.
    """
    predicted, indices = np.unique(_round_to_curve(curve, quantiles), return_index=True)
    observed, lower, upper = interpolate_curve(curve, predicted)
    shift = (shrinkage - 1) * (observed - predicted)
    estimates = np.clip(
        [observed + shift, lower + minimum(shift, 0), upper + maximum(shift, 0)], 0, 1
    )
    return [
        PercentileRisk(
            percentile=PERCENTILES[index], predicted=risk, observed=Estimate.from_values(*values)
        )
        for index, risk, values in zip(indices, predicted.tolist(), estimates.T, strict=True)
    ]


def compute_shrinkage(z_score: float, critical_value: float) -> float:
    """Return the conditional maximum likelihood estimate of a normal mean, divided by `z_score`.

    The likelihood is that of `z_score`, given that its absolute value exceeds `critical_value`
    (Zhong and Prentice 2008; Ghosh, Zou and Wright 2008).
    """
    if z_score > critical_value + _MAX_Z_EXCESS:
        return 1.0
    factors, cdf = np.linspace(0, 1, _GRID_SIZE), NormalDist().cdf
    means = factors * z_score
    power = [cdf(mean - critical_value) + cdf(-mean - critical_value) for mean in means]
    return float(factors[np.argmin((z_score - means) ** 2 / 2 + np.log(power))])


def _round_to_curve(curve: Curve, risks: Floats) -> Floats:
    """Return the nearest points of a discrete `curve`, or else `risks` to two significant digits.

    Above 0.5 the digits are those of `1 - risk`, so that 0.998 does not become 1.
    """
    points = np.array(curve.predicted)
    if curve.method == "observed_rates":
        return points[np.abs(points - risks[:, None]).argmin(axis=1)]
    distance = np.clip(minimum(risks, 1 - risks), 1e-9, None)
    scale = 10 ** (1 - np.floor(np.log10(distance)))
    return as_array(np.clip(np.rint(risks * scale) / scale, points[0], points[-1]))
