"""The size and location of a model's errors, in values free of selection bias."""

from collections.abc import Sequence

from calcheck.messages.numbers import format_exact_percent
from calcheck.stats.curves.summary import Departure
from calcheck.stats.percentile_risks import MIN_HEADLINE_PATIENT_COUNT, PercentileRisk

NO_CALIBRATION_INTERVAL = "calibration cannot be judged, as its measures have no intervals"


def describe_percentile_risks(risks: Sequence[PercentileRisk], *, with_limits: bool = False) -> str:
    """Return a clause such as `a predicted 5% means about 6.1%` for each of `risks`."""
    *clauses, last = (_describe_percentile_risk(risk, with_limits=with_limits) for risk in risks)
    return ", ".join([*clauses, f"and {last}"]) if clauses else last


def describe_departures(departures: Sequence[Departure], patient_count: int) -> str:
    """Return a clause on the largest of `departures` in each direction, or an empty string.

    The ranges are selected for their errors, so the clause does not state the errors' sizes.
    Ranges that hold few of the sample's `patient_count` patients are omitted.
    """
    candidates = [
        departure
        for departure in sorted(departures, key=lambda item: item.share * item.mean_error**2)
        if departure.share * patient_count >= MIN_HEADLINE_PATIENT_COUNT
    ]
    largest = {departure.direction: departure for departure in candidates}
    clauses = [
        f"{departure.direction.replace('_', ' ')} for {_describe_range(departure)}"
        for departure in sorted(largest.values(), key=lambda departure: departure.low)
    ]
    return f"risks are {', and '.join(clauses)}" if clauses else ""


def _describe_percentile_risk(risk: PercentileRisk, *, with_limits: bool) -> str:
    observed = risk.observed
    predicted_text, observed_text = _format_percentages(risk.predicted, observed.estimate or 0)
    clause = f"a predicted {predicted_text} means about {observed_text}"
    if with_limits and observed.lower is not None and observed.upper is not None:
        return f"{clause} ({' to '.join(_format_percentages(observed.lower, observed.upper))})"
    return clause


def _describe_range(departure: Departure) -> str:
    low, high = _format_percentages(departure.low, departure.high)
    return f"a prediction of {low}" if low == high else f"predictions of {low} to {high}"


def _format_percentages(*risks: float) -> list[str]:
    """Return each risk as a percentage, with two significant digits of its distance from 0 or 1."""
    distances = [float(f"{min(risk, 1 - risk):.2g}") for risk in risks]
    return [
        format_exact_percent(distance if risk <= 0.5 else 1 - distance)
        for risk, distance in zip(risks, distances, strict=True)
    ]
