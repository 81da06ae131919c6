"""The rows at risk at each event time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.undefined import UndefinedError, UndefinedReason


@dataclass(frozen=True)
class RiskSets:
    """The distinct event times, indexed from 0, and how many of them each row survived.

    An event's time index is therefore its `survived_count`. At a tied time, events come before
    censoring. A competing event stays at risk until the horizon (Wolbers et al. 2009).
    """

    survived_count: Ints
    is_event: Mask
    is_censored: Mask
    weight: Floats
    time_count: int

    @classmethod
    def from_outcome(cls, outcome: CensoredOutcome, weight: Floats | None) -> RiskSets:
        """Return the risk sets of `outcome` under `weight`; undefined if there is no event."""
        if not outcome.is_event.any():
            raise UndefinedError(UndefinedReason.ONE_OUTCOME)
        exit_rows = np.flatnonzero(outcome.is_event | outcome.is_censored)
        times, rank = np.unique(outcome.time[exit_rows], return_inverse=True)
        is_event = outcome.is_event[exit_rows]
        elapsed = np.cumsum(np.bincount(rank[is_event], minlength=len(times)) > 0)
        survived = np.full(len(outcome.time), elapsed[-1], np.int32)
        survived[exit_rows] = elapsed[rank] - is_event
        weight = np.broadcast_to(1.0, len(survived)) if weight is None else weight
        return cls(survived, outcome.is_event, outcome.is_censored, weight, int(elapsed[-1]))

    @cached_property
    def event_rows(self) -> Ints:
        """The indices of the rows with the event."""
        return np.flatnonzero(self.is_event)

    @cached_property
    def event_time_index(self) -> Ints:
        """The time index of each of `event_rows`."""
        return self.survived_count[self.event_rows]

    def sum_over_events(self, values: Floats) -> Floats:
        """Return, for each time, the sum of `values` over the rows with the event then."""
        return np.asarray(np.bincount(self.event_time_index, values[self.event_rows]), float)

    def sum_over_survivors(self, values: Floats) -> Floats:
        """Return, for each time, the sum of `values` over the rows that survive it."""
        exits = np.bincount(self.survived_count, values, self.time_count + 1)
        return np.asarray(np.cumsum(exits[:0:-1])[::-1], float)

    def sum_over_survived_times(self, values: Floats) -> Floats:
        """Return, for each row, the sum of `values` over the times that it survives."""
        return as_array(np.r_[0, np.cumsum(values)][self.survived_count])

    def estimate_censoring_survival(self) -> Floats:
        """Return the reverse Kaplan-Meier probability of no censoring before each time."""
        censored = np.bincount(
            self.survived_count[self.is_censored], self.weight[self.is_censored], self.time_count
        )
        at_risk = self.sum_over_events(self.weight) + self.sum_over_survivors(self.weight)
        return as_array(np.cumprod(at_risk / (at_risk + censored[: self.time_count])))
