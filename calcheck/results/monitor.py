"""The result of `monitor`."""

from dataclasses import dataclass, field
from typing import Literal

from calcheck.results.assessment import Assessment, NetBenefit
from calcheck.results.base import Context, GatedResult
from calcheck.results.episodes import EpisodeCurve, FeedSeries
from calcheck.results.gates import Gate
from calcheck.results.input import Input
from calcheck.results.notes import Note

InterceptDirection = Literal["underprediction", "overprediction"]
SlopeDirection = Literal["too_extreme", "too_moderate"]
FeedDirection = Literal[
    "missing",
    "stuck",
    "stopped",
    "score_shift",
    "volume",
    "duplicated",
    "outcomes_stopped",
    "outcomes_pending",
    "stale",
]
AlarmDirection = Literal[InterceptDirection, SlopeDirection, FeedDirection, "auc_drop"]
AlarmKind = Literal["level", "slope", "discrimination", "feed"]


@dataclass(frozen=True)
class FlaggedProportion:
    """The proportion of predictions that are at least `threshold`."""

    threshold: float
    share: float


@dataclass(frozen=True, kw_only=True)
class PredictionSummary:
    """A period's predictions, with or without outcomes; empty for fewer than 5 patients.

    `shift` is the change in the mean log odds from the first periods, in their standard deviations.
    """

    mean: float | None = None
    flagged: list[FlaggedProportion] = field(default_factory=list)
    shift: float | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Period(Assessment):
    """The assessment of one period, from its first day to the next period's.

    `volume` counts all its rows, whatever they lack. Of those, `outcomes_not_due` are within the
    outcome delay, and `set_aside` are from dates that lack too many outcomes to raise an alarm.
    A period is `complete` once it has ended and its outcomes are in.
    """

    period: str
    start: str
    end: str
    missing_outcomes: int
    missing_predictions: int
    volume: int | None = None
    outcomes_not_due: int = 0
    set_aside: int = 0
    complete: bool | None = None
    predictions: PredictionSummary = field(default_factory=PredictionSummary)

    def get_alert_rate(self, threshold: float) -> float | None:
        """Return the proportion of the period's predictions that are at least `threshold`."""
        return next(
            (entry.share for entry in self.predictions.flagged if entry.threshold == threshold),
            None,
        )

    def get_net_benefit(self, threshold: float) -> NetBenefit | None:
        """Return the net benefit at `threshold`, or None if the period has no outcomes."""
        return next(
            (benefit for benefit in self.net_benefit if benefit.threshold == threshold), None
        )


@dataclass(frozen=True, kw_only=True)
class Alarm:
    """One alarm episode, with its kind, subgroup, onset and end.

    `time` is when it was signalled. `ended` is None while it lasts. `column` and `level` name its
    subgroup. `size` is the odds ratio of observed to expected for the kind `level`, and the
    calibration slope for `slope` and `discrimination`. Underprediction is more events than
    predicted. Where the size changed within the episode, `changed` is the last such date and
    `size` holds from then. An episode is `past` if it ended before `since`. Where `size` is a
    slope and the level is clearly off too, `odds_ratio` is that of observed to expected.
    Where the AUC fell materially, `auc_before` is that of the reference period or the earlier rows,
    and `auc_after` that of the episode. For the direction `auc_drop`, `size` is their difference.
    For `score_shift`, `size` is the change of the mean log odds in earlier standard deviations, and
    `spread_ratio` the ratio of the standard deviations. For `volume`, `size` is the ratio to the
    usual row count, and for `duplicated` the proportion of rows that are copies.
    `treatment_threshold` is the risk at which an overprediction begins, as it would if patients
    above it were treated.
    """

    time: str
    direction: AlarmDirection
    kind: AlarmKind = "level"
    onset: str | None = None
    ended: str | None = None
    column: str | None = None
    level: str | None = None
    size: float | None = None
    odds_ratio: float | None = None
    changed: str | None = None
    auc_before: float | None = None
    auc_after: float | None = None
    spread_ratio: float | None = None
    past: bool = False
    treatment_threshold: float | None = None


@dataclass(frozen=True, kw_only=True)
class MonitoredInterval:
    """The first and last dates charted, after any reference period.

    A shift in everyone's odds by `detectable_odds`, up or down, that lasted from `detectable_from`
    to the end would be signalled in 90% of runs. It is None if even a tenfold shift would not be.
    """

    start: str
    end: str
    detectable_odds: float | None
    detectable_from: str


@dataclass(frozen=True, kw_only=True)
class CusumChart:
    """One direction's statistic: its maximum over the interval that ends at each of `times`.

    For an e-process, it is the log evidence, floored at 0. `column` and `level` name a subgroup.
    """

    direction: Literal[InterceptDirection, SlopeDirection]
    limit: float
    times: list[str]
    values: list[float]
    column: str | None = None
    level: str | None = None
    method: Literal["cusum", "e_process"] = "cusum"


@dataclass(frozen=True, kw_only=True)
class MonitorResult(GatedResult):
    """The result of `monitor`."""

    command: Literal["monitor"] = "monitor"
    input: Input
    context: Context
    every: str
    overall: Assessment
    periods: list[Period]
    cusum: list[CusumChart]
    alarms: list[Alarm]
    findings: list[Note]
    gates: list[Gate] = field(default_factory=list)
    gated_period: str | None = None
    slope_cusum: list[CusumChart] = field(default_factory=list)
    monitored: MonitoredInterval | None = None
    subgroup_charts: list[CusumChart] = field(default_factory=list)
    episode_curves: list[EpisodeCurve] = field(default_factory=list)
    feed_series: list[FeedSeries] = field(default_factory=list)

    def select_priority_alarms(self, max_count: int) -> list[Alarm]:
        """Return up to `max_count` alarms in order, preferring ongoing and then recent ones."""
        return select_priority_alarms(self.alarms, max_count)


def select_priority_alarms[A: Alarm](alarms: list[A], max_count: int) -> list[A]:
    """Return up to `max_count` of `alarms` in order, preferring ongoing and then recent ones."""
    selected = sorted(alarms, key=lambda alarm: (alarm.ended is None, alarm.time))[-max_count:]
    return [alarm for alarm in alarms if alarm in selected]
