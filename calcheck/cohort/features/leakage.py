"""Detecting a column that reveals the outcome, as opposed to one that predicts it well."""

import re
from dataclasses import dataclass

import numpy as np

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.detectors.sample import split_words
from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.search.features import Feature

# Odds ratios beyond the model's predictions. No baseline characteristic approaches the first.
_MIN_ODDS_RATIO, _MIN_ODDS_RATIO_IF_NAMED = 100, 10
_MIN_CLASS_COUNT = 10  # Fewer rows can share an outcome by chance.
_MAX_FLAG_LEVELS = 5  # Numbers with more levels are tested as ordered values.
_SAMPLE_SIZE = 5_000  # Of each outcome, for the tests that sort a column.
_MIN_AUC = 0.99
_BOUNDARY_COUNT, _MIN_RUN_RATIO = 20, 5
_MIN_PLACEHOLDER_PROPORTION = 0.99
_MIN_STEP_PROPORTION = 0.7  # Of the limit on the log odds ratio, between neighbouring levels.
_MIN_RISK = 1e-4
_OUTCOME_NAME = re.compile(
    r"\b(discharge\w*|dispo\w*|death|died|dead|deceased|expire\w*|mortality|surviv\w+|alive|"
    r"vital status|autopsy|outcome|dod)\b"
)
# No outcome changes these, so a site that records no events is a finding.
_BASELINE_NAME = re.compile(
    r"(sex|gender|site|cent(re|er)|hospital|region|country)( id| code| name)?"
)
_PREDICTOR_NAME = re.compile(r"\b(risk|score|pred\w*|prob\w*|prior|previous|history|family)\b")


@dataclass(frozen=True)
class LeakageTest:
    """`counts` holds each row's observed events and non-events, then its expected ones.

    `sample_rows` has a bounded number of rows of each outcome, and `sample_counts` their events
    and non-events.
    """

    counts: Floats
    totals: Floats
    sample_rows: Ints
    sample_counts: Floats

    @classmethod
    def from_cohort(cls, cohort: Cohort) -> LeakageTest:
        """Return the test against the outcome and the first prediction of `cohort`."""
        outcome, count = cohort.outcome, cohort.design.count
        risk = cohort.predictions[0].risk.clip(_MIN_RISK, 1 - _MIN_RISK)
        is_known = outcome.is_event | outcome.is_non_event
        counts = np.stack([outcome.is_event, outcome.is_non_event, risk, 1 - risk])
        counts *= is_known if count is None else is_known * count
        classes = map(np.flatnonzero, [outcome.is_event, outcome.is_non_event])
        rows = np.concatenate([part[:: len(part) // _SAMPLE_SIZE + 1] for part in classes])
        return cls(counts, counts.sum(axis=1), rows, counts[:2, rows])

    def is_revealed_by(self, feature: Feature) -> bool:
        """Return whether the values of `feature`, or their absence, reveal the outcome."""
        name, values = feature.name, feature.values[: self.counts.shape[1]]
        if _BASELINE_NAME.fullmatch(split_words(name)):
            return False
        if self.is_revealed_by_mask(name, np.isnan(values)):
            return True
        if feature.categories is not None:
            codes = np.nan_to_num(values, nan=len(feature.categories)).astype(np.intp)
            cells = np.stack([np.bincount(codes, counts) for counts in self.counts])
            return self._has_extreme_cell(name, cells)
        sampled = values[self.sample_rows]
        is_known = ~np.isnan(sampled)
        levels, codes = np.unique(sampled[is_known], return_inverse=True)
        if len(levels) <= _MAX_FLAG_LEVELS:
            return self._has_extreme_level(name, values, levels)
        events, non_events = (np.bincount(codes, c[is_known]) for c in self.sample_counts)
        # Nearly all rows of one outcome may hold a placeholder, such as 0 for "not applicable".
        return _separates_outcomes(events, non_events) or any(
            self._has_extreme_level(name, values, levels[[end]])
            for end in (0, -1)
            for counts in (events, non_events)
            if counts[end] >= _MIN_PLACEHOLDER_PROPORTION * counts.sum()
        )

    def _has_extreme_level(self, name: str, values: Floats, levels: Floats) -> bool:
        cells = [self.counts @ (values == level).astype(float) for level in levels]
        return bool(cells) and self._has_extreme_cell(name, np.transpose(cells))

    def is_revealed_by_mask(self, name: str, is_member: Mask) -> bool:
        """Return whether the rows `is_member` of the column `name` reveal the outcome."""
        is_member = is_member[: self.counts.shape[1]]
        if not is_member.any():
            return False
        return self._has_extreme_cell(name, (self.counts @ is_member.astype(float))[:, None])

    def _has_extreme_cell(self, name: str, cells: Floats) -> bool:
        """Return whether a column of `cells` has an extreme odds ratio against the other rows."""
        others = self.totals[:, None] - cells
        inside, outside = cells[:2] + 0.5, others[:2] + 0.5
        crude = np.log(inside[0] / inside[1] * outside[1] / outside[0])
        with np.errstate(divide="ignore", invalid="ignore"):
            adjusted = crude - np.log(cells[2] / cells[3] * others[3] / others[2])
        words = split_words(name)
        is_named = _OUTCOME_NAME.search(words) and not _PREDICTOR_NAME.search(words)
        limit = np.log(_MIN_ODDS_RATIO_IF_NAMED if is_named else _MIN_ODDS_RATIO)
        # The crude ratio must be extreme too, or the model alone would be at fault.
        is_high = (crude >= limit / 2) & (adjusted >= limit)
        is_low = (crude <= -limit / 2) & (adjusted <= -limit)
        is_high &= (cells[0] >= _MIN_CLASS_COUNT) & (others[1] >= _MIN_CLASS_COUNT)
        is_low &= (cells[1] >= _MIN_CLASS_COUNT) & (others[0] >= _MIN_CLASS_COUNT)
        return bool((is_high | is_low).any()) and not _is_graded(
            cells, limit * _MIN_STEP_PROPORTION
        )


def _is_graded(cells: Floats, max_step: float) -> bool:
    """Return whether the log odds of three or more `cells` rise in steps below `max_step`."""
    events, non_events = cells[:2, cells[0] + cells[1] >= _MIN_CLASS_COUNT] + 0.5
    log_odds = np.sort(np.log(events / non_events))
    return len(log_odds) > 2 and bool(np.diff(log_odds).max() < max_step)


def _separates_outcomes(events: Floats, non_events: Floats) -> bool:
    """Return whether ordered levels, with these `events` and `non_events`, fix the outcome."""
    if min(events.sum(), non_events.sum()) < _MIN_CLASS_COUNT:
        return False
    auc = events @ (non_events.cumsum() - non_events / 2) / (events.sum() * non_events.sum())
    return bool(max(auc, 1 - auc) >= _MIN_AUC) or any(
        _has_abrupt_run(first[::step], second[::step])
        for first, second in [(events, non_events), (non_events, events)]
        for step in (1, -1)
    )


def _has_abrupt_run(first: Floats, second: Floats) -> bool:
    """Return whether the leading levels count only in `first`, and `second` then starts abruptly.

    A strong predictor also has a tail with one outcome, but the other outcome appears gradually.
    """
    start, cumulative = int((second > 0).argmax()), second.cumsum()
    end = int(np.searchsorted(cumulative, min(float(cumulative[-1]), _BOUNDARY_COUNT)))
    run_length, boundary_length = first[:start].sum(), (first + second)[start : end + 1].sum()
    boundary_rate = cumulative[end] / boundary_length
    return bool(run_length * boundary_rate >= _MIN_RUN_RATIO * _BOUNDARY_COUNT)
