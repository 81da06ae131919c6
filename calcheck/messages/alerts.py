"""Sentences on early-warning scores: their labels, and the alerts that they raise."""

from collections.abc import Iterator, Mapping
from typing import Any

from calcheck.messages.numbers import format_exact_percent, format_number, format_percent
from calcheck.results.alerts import Alerts
from calcheck.results.assessment import Assessment

ALERT_LABELS = {
    "sensitivity": "Caught (%)",
    "ppv": "True (%)",
    "alerts_per_100_days": "Per 100 days",
    "median_lead_hours": "Lead time (h)",
}
"""The table heading of each estimate of `Alerts`, by its key."""
ALERT_DIFFERENCE_LABELS = {
    "sensitivity": "Events caught (points)",
    "ppv": "True alerts (points)",
    "alerts_per_100_days": "Alerts per 100 patient-days",
    "median_lead_hours": "Median lead time (h)",
}


def describe_alerts(model: Assessment, name: str) -> str:
    """Return a clause on the alerts of `model`, called `name`, at its first published threshold.

    The clause is empty if no threshold has a published sensitivity.
    """
    entry = next((item for item in model.alerts if item.sensitivity.estimate is not None), None)
    if entry is None:
        return ""
    prefix = f"at the {format_exact_percent(entry.threshold)} threshold, {name}"
    if entry.alert_count == 0:
        return f"{prefix} raises no alerts"
    clause = f"{prefix} catches {_format_proportion(entry.sensitivity.estimate or 0)} of events"
    if (lead_hours := entry.median_lead_hours.estimate) is not None:
        clause += f", a median of {format_number(lead_hours, 1)} hours ahead"
    return clause + _describe_burden(entry)


def _describe_burden(entry: Alerts) -> str:
    burden, ppv = entry.alerts_per_100_days.estimate, entry.ppv.estimate
    if burden is None:
        return ""
    rate = f"{burden:,.0f}" if burden >= 10 else f"{burden:.2g}"
    clause = f", with {rate} alerts per 100 patient-days"
    return clause if ppv is None else f"{clause}, of which {_format_proportion(ppv)} are true"


def _format_proportion(proportion: float) -> str:
    """Return `proportion` as a whole percentage, or with decimals if under 10% or nearly 100%."""
    is_extreme = 0 < proportion < 0.1 or 0.995 <= proportion < 1
    return format_percent(proportion) if is_extreme else f"{proportion:.0%}"


def iter_early_warning_methods(settings: Mapping[str, Any], model: Assessment) -> Iterator[str]:
    """Yield the methods of labelling scores under `settings`, and of `model`'s alerts."""
    if not (within := settings.get("within")):
        return
    as_of = settings.get("as_of")
    open_windows = f", as were those whose window ran past {as_of}" if as_of else ""
    yield (
        "Each row was one score, whose outcome was whether its encounter's first event followed "
        f"within {within}. Scores at or after that event were excluded{open_windows}."
    )
    if not model.alerts:
        return
    snooze = settings.get("snooze")
    spacing = f" that came at least {snooze} after the encounter's previous alert" if snooze else ""
    yield (
        f"An alert was a score at or above the threshold{spacing}, and it was true if its outcome "
        "was an event. An event was caught if any score in the window before it reached the "
        "threshold, and its lead time ran from the first such score. An event without a score "
        "in its window was missed. Patient time ran from an encounter's first score to its last, "
        "plus the median interval between scores or any shorter time to the event. The share of "
        "events caught, the share of true alerts and the alert rate are ratios of totals, with "
        "variances clustered by patient. The median lead time has the interval of Woodruff 1952."
    )
