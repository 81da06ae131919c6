"""The data behind the figures of alarm episodes."""

from dataclasses import dataclass

from calcheck.results.assessment import Assessment


@dataclass(frozen=True, kw_only=True, repr=False)
class EpisodeCurve(Assessment):
    """The calibration curve of one subgroup's charted rows from `onset` until `ended`.

    `column` and `level` are None for everyone. The measures are not estimated.
    """

    column: str | None
    level: str | None
    onset: str
    ended: str | None


@dataclass(frozen=True, kw_only=True)
class FeedSeries:
    """The supply of rows to one subgroup, or to everyone if `column` is None.

    Point `i` covers the days from `edges[i]` until `edges[i + 1]`. Means are rounded, and are None
    where a point has too few patients. The shares are of the point's rows.
    """

    column: str | None
    level: str | None
    edges: list[str]
    rows_per_day: list[float]
    mean_prediction: list[float | None]
    log_odds_sd: list[float | None]
    share_without_prediction: list[float | None]
    share_without_outcome: list[float | None]
