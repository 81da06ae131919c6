"""An event by a horizon, in patients who are not all followed that long."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, minimum
from calcheck.stats.design import Design, select_at_ranks
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.outcomes.censoring_score import compute_censoring_score
from calcheck.stats.outcomes.censoring_weights import CensoredDesign

# Tenths of risk follow censoring that depends on it, at no cost in precision where it does not.
_RISK_GROUP_COUNT = 10
# A smaller group's Kaplan-Meier curve would add more noise than it removes.
_MIN_GROUP_SIZE = 50


@dataclass(frozen=True)
class CensoredOutcome(Outcome):
    """Follow-up `time` cut at the `horizon`, ended by an event, a competing event or censoring.

    Censoring is estimated separately in up to `max_group_count` groups of `score`, which orders the
    rows by risk. With several models `score` has a column of log odds for each, and the groups
    follow a Cox model of censoring on those columns.
    """

    time: Floats
    is_competing: Mask
    is_censored: Mask
    horizon: float
    score: Floats
    max_group_count: int

    @classmethod
    def from_follow_up(
        cls,
        time: Floats,
        is_event: Mask,
        is_competing: Mask,
        *,
        horizon: float,
        score: Floats,
        by_risk: bool,
    ) -> CensoredOutcome:
        """Return the outcome at `horizon` of follow-up to `time`, `is_event` or `is_competing`.

        Reaching the horizon is not censoring. If `by_risk`, censoring may depend on `score`.
        """
        is_within, has_ended = time <= horizon, is_event | is_competing
        return cls(
            is_event & is_within,
            minimum(time, horizon),
            is_competing & is_within,
            ~has_ended & (time < horizon),
            horizon,
            score,
            _RISK_GROUP_COUNT if by_risk else 1,
        )

    @property
    def is_non_event(self) -> Mask:
        """The rows that reached the horizon without the event, or had a competing one."""
        return ~(self.is_event | self.is_censored)

    @property
    def is_estimable(self) -> bool:
        """Whether the risk is identified: a row reached the horizon, or none was censored."""
        return bool(self.time.max() >= self.horizon or not self.is_censored.any())

    def build_design(self, sampling: Design) -> Design:
        """Return the `sampling` design multiplied by inverse probability of censoring weights."""
        if not self.is_censored.any():
            return super().build_design(sampling)
        group, is_known = self.assign_groups(sampling), ~self.is_censored
        design = CensoredDesign.fit(sampling, self.time, self.is_censored, group)
        if not is_known.any():
            return replace(design, effective_minority_count=0)
        # Estimated weights do not shrink the sample as sampling weights do, so they are left out.
        known = sampling.select_rows(is_known).bind_outcome(self.is_event[is_known])
        return replace(design, effective_minority_count=known.effective_minority_count)

    def with_censoring_model(self, *, by_risk: bool) -> CensoredOutcome:
        """Return a copy that estimates censoring in risk groups if `by_risk`, else in one curve."""
        return replace(self, max_group_count=_RISK_GROUP_COUNT if by_risk else 1)

    def select_rows(self, rows: Ints | Mask) -> CensoredOutcome:
        """Return the follow-up of `rows`, whose weights will be estimated again."""
        names = "is_event", "time", "is_competing", "is_censored", "score"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    @cached_property
    def _score_cache(self) -> list[tuple[Design, Floats]]:
        """The last design with its Cox score, which all the models on these rows share."""
        return []

    def _get_grouping_score(self, sampling: Design) -> Floats:
        """Return one model's own score, or the Cox score of several under `sampling`'s weights."""
        if self.score.ndim == 1:
            return self.score
        for cached_design, cached_score in self._score_cache:
            if cached_design is sampling:
                return cached_score
        scale = sampling.expanded_row_count / sampling.total_weight
        weight = sampling.apply_weights(np.full(sampling.row_count, scale))
        score = compute_censoring_score(self.score, self.time, self.is_censored, weight)
        self._score_cache[:] = [(sampling, score)]
        return score

    def assign_groups(self, sampling: Design) -> Ints:
        """Return quantile groups of the score: the most in which no group ends in censoring."""
        max_count = min(self.max_group_count, sampling.expanded_row_count // _MIN_GROUP_SIZE)
        if max_count <= 1:
            return np.zeros(len(self.time), np.int8)
        score, is_censored = self._get_grouping_score(sampling), self.is_censored
        ordered = np.sort(score)
        counts = None if sampling.count is None else sampling.count[np.argsort(score)]
        for group_count in range(max_count, 1, -1):
            ranks = (sampling.expanded_row_count - 1) * np.arange(1, group_count) // group_count
            # A cut between two scores splits the rows as a cut at the lower one does.
            cuts = np.unique(select_at_ranks(ordered, counts, ranks))
            group = np.searchsorted(cuts, score).astype(np.int8)
            max_time, max_censored_time = np.full((2, int(group.max()) + 1), -np.inf)
            np.maximum.at(max_time, group, self.time)
            np.maximum.at(max_censored_time, group[is_censored], self.time[is_censored])
            if (max_censored_time < max_time).all():
                return group
        return np.zeros(len(self.time), np.int8)
