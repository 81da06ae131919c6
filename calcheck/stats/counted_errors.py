"""The type of `counted_errors`, which only results stored by earlier releases contain."""

from dataclasses import dataclass

from calcheck.stats.estimate import Estimate


@dataclass(frozen=True, kw_only=True)
class CountedError:
    """The `n` rows with a prediction from `low` to under `high`, and their event rate.

    The range was chosen for its error, so the gap is biased upward. New results have
    `percentile_risks` instead.
    """

    low: float
    high: float
    n: int
    predicted: float
    observed: Estimate
