"""Withholding the segments of a smooth calibration curve that rest on too few patients."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from calcheck.assessment.disclosure import redaction
from calcheck.assessment.disclosure.cuts import RiskOrder
from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.messages.disclosure import SEGMENT_WITHHELD
from calcheck.messages.notes import build_errors_withheld_note
from calcheck.results.assessment import Assessment
from calcheck.stats.estimate import Estimate

# From about this multiple of the mean patient's weight, one patient visibly bends the curve.
_DOMINANT_WEIGHT_RATIO = 3

type _Segment = tuple[int, int]
"""The rank of a segment's first row, and the rank after its last."""


def protect_smooth_curve[T: Assessment](part: T, order: RiskOrder) -> T:
    """Return `part` without a largest error or a departure that has too few patients in `order`.

    A smoother mostly ignores a few rows. But it follows a few patients who have many rows or much
    weight, so a segment of such patients also loses its points and the errors read from them.
    """
    segments = _find_tail_segments(order)
    if largest := part.largest_error:
        segment = _locate_segment(order, largest.low, largest.n)
        if order.count_patients(*segment) < MIN_PATIENT_COUNT:
            segments.append(segment)
            part = replace(part, largest_error=None)
    departures = []
    for departure in part.departures:
        start, stop = _locate_segment(order, departure.low, round(departure.share * part.n))
        segment = start, max(stop, order.get_rank(departure.high, "right"))
        if order.count_patients(*segment) < MIN_PATIENT_COUNT:
            segments.append(segment)
        else:
            departures.append(departure)
    part = replace(part, departures=departures)
    dominant = [segment for segment in segments if _is_dominant(order, segment)]
    return _redact_segments(part, order, dominant) if dominant else part


def _find_tail_segments(order: RiskOrder) -> list[_Segment]:
    """Return the longest segment at each end that has too few patients."""
    ranks, end = range(order.row_count + 1), order.row_count
    lower = bisect_left(ranks, MIN_PATIENT_COUNT, key=lambda n: order.count_patients(0, n)) - 1
    upper = bisect_left(ranks, MIN_PATIENT_COUNT, key=lambda n: order.count_patients(end - n, end))
    # Tied rows are fitted together, so a tie that crosses the boundary is not in the tail.
    start = order.get_rank(order.get_risk(max(end - upper, 0)), "right")
    return [(0, order.get_rank(order.get_risk(lower))), (start, end)]


def _locate_segment(order: RiskOrder, low: float, row_count: int) -> _Segment:
    """Return the `row_count` rows from the prediction nearest to `low`, which is rounded."""
    rank = order.get_rank(low)
    nearest = min(map(order.get_risk, (max(rank - 1, 0), rank)), key=lambda risk: abs(risk - low))
    start = order.get_rank(nearest)
    return start, min(start + max(row_count, 1), order.row_count)


def _is_dominant(order: RiskOrder, segment: _Segment) -> bool:
    """Return whether a patient in `segment` has `_DOMINANT_WEIGHT_RATIO` times the mean weight."""
    (start, stop), design = segment, order.design
    if stop <= start or design.is_simple:
        return False
    rows = np.flatnonzero(
        order.mark_side(start, is_upper=True) & order.mark_side(stop, is_upper=False)
    )
    weights = np.ones(len(rows)) if design.patient_weight is None else design.patient_weight[rows]
    if design.patient is not None:
        weights = np.bincount(design.patient[rows], weights)
    group_weight = order.row_count if design.weight is None else design.weight[order.rows].sum()
    patient_count = order.count_side_patients(0)[1]
    return bool(weights.max(initial=0) * patient_count >= _DOMINANT_WEIGHT_RATIO * group_weight)


def _redact_segments[T: Assessment](part: T, order: RiskOrder, segments: list[_Segment]) -> T:
    """Remove the curve between the rows on each side of each of `segments`."""
    assert part.curve
    bounds = [
        (order.get_risk(start - 1) if start else -np.inf, order.get_risk(stop))
        for start, stop in segments
    ]

    def is_withheld(risk: float) -> bool:
        return any(low < risk < high for low, high in bounds)

    is_kept = [not is_withheld(risk) for risk in part.curve.predicted]
    errors = np.abs(np.subtract(part.curve.observed, part.curve.predicted))
    largest_kept = errors[is_kept].max(initial=0)
    keys = [
        key
        for key in redaction.POINTWISE_ERRORS
        if errors.max() > largest_kept and (getattr(part.metrics, key).estimate or 0) > largest_kept
    ]
    in_range = bool(
        keys and part.risk_range and (part.risk_range.emax.estimate or 0) > largest_kept
    )
    largest = part.largest_error
    part = replace(
        redaction.redact_errors(part, keys, in_range=in_range),
        curve=redaction.select_curve_points(part.curve, is_kept) if sum(is_kept) > 1 else None,
        largest_error=None if largest and is_withheld(largest.predicted) else largest,
        net_benefit=[
            replace(benefit, observed_risk=Estimate())
            if is_withheld(benefit.threshold)
            else benefit
            for benefit in part.net_benefit
        ],
    )
    part = redaction.add_note(part, SEGMENT_WITHHELD)
    return redaction.add_note(part, build_errors_withheld_note(keys)) if keys else part
