"""The alerts that repeated scores raise within encounters."""

from dataclasses import dataclass, field

from calcheck.stats.estimate import Estimate

ALERT_MEASURES = ("sensitivity", "ppv", "alerts_per_100_days", "median_lead_hours")


@dataclass(frozen=True, kw_only=True)
class AlertMeasures:
    """The alert measures at `threshold`, or their paired differences between two models."""

    threshold: float
    sensitivity: Estimate = Estimate()
    ppv: Estimate = Estimate()
    alerts_per_100_days: Estimate = Estimate()
    median_lead_hours: Estimate = Estimate()


@dataclass(frozen=True, kw_only=True)
class LeadTimeBin:
    """The number of detected events whose lead time is in (`low_hours`, `high_hours`]."""

    low_hours: float
    high_hours: float
    count: int


@dataclass(frozen=True, kw_only=True)
class Alerts(AlertMeasures):
    """The alerts at one threshold. Counts are unweighted.

    `event_encounters` is null if it is withheld. `lead_times` is empty in subgroups and periods,
    and a bin of too few patients is merged with the next.
    """

    encounters: int
    event_encounters: int | None
    alert_count: int | None
    lead_times: list[LeadTimeBin] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class AlertCurve:
    """Sensitivity per encounter and the alert rate, over increasing thresholds."""

    threshold: list[float]
    sensitivity: list[float]
    alerts_per_100_days: list[float]
