"""The limits of a calibration plot, which are the same for both axes."""

from collections.abc import Sequence

from calcheck.stats.curves.summary import Curve
from calcheck.stats.distribution import Distribution
from calcheck.stats.numerics import round_risk_up

_MAX_EXTENSION_FACTOR = 1.5  # The required range keeps two thirds of the axis.
_ROUNDING_ERROR = 1e-12  # Prevents 0.1 + 0.2 from rounding up to the step after 0.3.


def compute_axis_range(
    curves: Sequence[Curve], distributions: Sequence[Distribution], thresholds: Sequence[float] = ()
) -> tuple[float, float]:
    """Return limits that include `distributions`, the `curves` over them, and `thresholds`.

    Sparse segments and the intervals of observed rates extend the range by at most half.
    """
    required, optional = list(thresholds), list[float]()
    for curve, distribution in zip(curves, distributions, strict=True):
        low, high = distribution.edges[0], distribution.edges[-1]
        required += [low, high]
        is_discrete = curve.method == "observed_rates"
        if is_discrete and curve.lower and curve.upper:
            optional += curve.lower + curve.upper
        for risk, observed, is_sparse in zip(
            curve.predicted, curve.observed, curve.sparse, strict=True
        ):
            if low <= risk <= high:
                (optional if is_sparse and not is_discrete else required).append(observed)
    if all(distribution.edges[0] > 0 for distribution in distributions):
        span = _compute_upper_limit([1 - x for x in required], [1 - x for x in optional])
        return round(1 - span, 12), 1.0
    return 0.0, _compute_upper_limit(required, optional)


def _compute_upper_limit(required: list[float], optional: list[float]) -> float:
    return round_risk_up(
        min(max(required + optional), _MAX_EXTENSION_FACTOR * max(required)) - _ROUNDING_ERROR
    )


def compute_log_axis_minimum(
    curves: Sequence[Curve], distributions: Sequence[Distribution], thresholds: Sequence[float]
) -> float:
    """Return the first positive bin edge of `distributions`, lowered to include `thresholds`.

    It is also lowered by up to a factor of ten to include the dense segments of `curves`.
    """
    first_edge = min(
        distribution.edges[0] or distribution.edges[1] for distribution in distributions
    )
    observed = [
        rate
        for curve in curves
        for risk, rate, is_sparse in zip(curve.predicted, curve.observed, curve.sparse, strict=True)
        if risk >= first_edge and rate > 0 and not is_sparse
    ]
    return min([max(min([first_edge, *observed]), first_edge / 10), *thresholds])
