"""The result of `monitor` for several targets."""

from dataclasses import dataclass, field
from typing import Literal

from calcheck.results.assessment import Assessment, Comparison
from calcheck.results.base import Context, GatedResult
from calcheck.results.episodes import EpisodeCurve, FeedSeries
from calcheck.results.gates import Gate
from calcheck.results.input import Input
from calcheck.results.monitor import Alarm, CusumChart, MonitoredInterval, MonitorResult, Period
from calcheck.results.notes import Note
from calcheck.results.targets import NamedTargetResult


@dataclass(frozen=True, kw_only=True)
class TargetAlarm(Alarm):
    """An alarm of the target `target`, which is None for a feed alarm that all targets share."""

    target: str | None
    version: str | None = None


@dataclass(frozen=True, kw_only=True)
class MonitoredTarget(NamedTargetResult):
    """One target's periods, charts and alarms, including the feed alarms that it shares.

    `false_alarm` is its part of that setting. `monitored` is None if it could not be charted.
    """

    input: Input
    overall: Assessment
    periods: list[Period]
    cusum: list[CusumChart]
    slope_cusum: list[CusumChart]
    monitored: MonitoredInterval | None
    alarms: list[Alarm]
    false_alarm: float
    gated_period: str | None = None
    subgroup_charts: list[CusumChart] = field(default_factory=list)
    episode_curves: list[EpisodeCurve] = field(default_factory=list)
    feed_series: list[FeedSeries] = field(default_factory=list)
    version: str | None = None

    @property
    def label(self) -> str:
        """The name, with its kind or as a version."""
        return f"version {self.name}" if self.name == self.version else super().label


@dataclass(frozen=True, kw_only=True)
class ModelVersion:
    """A value of `model_column`, with the first and last dates that it scored.

    It is `retired` if it stopped while another went on. `false_alarm` is its part of that setting.
    """

    name: str
    start: str
    end: str
    retired: bool
    false_alarm: float


@dataclass(frozen=True, kw_only=True)
class VersionComparison:
    """Two versions on the dates, from `start` to `end`, on which both ran.

    `differences` are the later version minus the earlier one. They are `paired` if both scored the
    same patients. `target` is set for several targets.
    """

    start: str
    end: str
    paired: bool
    target: str | None
    differences: Comparison


@dataclass(frozen=True, kw_only=True)
class MultiTargetMonitorResult(GatedResult):
    """The result of `monitor` for several classes, labels, horizons or model versions.

    With `versions`, `targets` has an entry for each version of each target.
    """

    command: Literal["monitor"] = "monitor"
    input: Input
    context: Context
    every: str
    targets: list[MonitoredTarget]
    alarms: list[TargetAlarm]
    findings: list[Note]
    gates: list[Gate]
    versions: list[ModelVersion] = field(default_factory=list)
    comparisons: list[VersionComparison] = field(default_factory=list)

    def build_single_result(self, target: MonitoredTarget) -> MonitorResult:
        """Return `target` as the result of a single-target run, without findings or gates."""
        own_fields = {"name", "kind", "false_alarm", "version"}
        return MonitorResult(
            **{key: value for key, value in vars(target).items() if key not in own_fields},
            settings=self.settings,
            context=self.context,
            every=self.every,
            findings=[],
        )
