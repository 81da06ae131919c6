"""Detecting censored data whose follow-up column was not given, or is the wrong one."""

from collections.abc import Sequence

import numpy as np

from calcheck.cohort.columns.follow_up import has_lower_mean, is_date_like
from calcheck.cohort.columns.numbers import COMMON_MISSING_CODES
from calcheck.cohort.detectors.base import Ask, Decision, Detector, Evidence, Pass
from calcheck.cohort.detectors.follow_up_candidates import (
    Candidate,
    find_follow_up,
    starts_near_zero,
)
from calcheck.cohort.detectors.follow_up_names import FollowUpHint, classify_follow_up_name
from calcheck.cohort.detectors.sample import RowSample
from calcheck.cohort.detectors.survival_layout import describe_follow_up_problem
from calcheck.readers.table import ColumnData, ColumnKind
from calcheck.settings.names import format_setting, format_settings
from calcheck.stats.arrays import Floats, Mask
from calcheck.text import quote_value, strip_control_characters

_MAX_CANDIDATES = 20  # Each candidate column is read in full, so a wide file would fill memory.
_MIN_DURATION_PROPORTION = 0.9  # Tolerates data-entry errors and missing-value words.
_MAX_VISIT_COUNT = 5  # So few distinct times are more likely to be visit numbers.
_MIN_SHAPE_ROWS = 80
_DAY_LENGTHS = (1, 24, 86_400)  # A time of day is a fraction, hours or seconds.


def rank_follow_up_columns(names: Sequence[str], outcome_name: str) -> dict[int, FollowUpHint]:
    """Return the hint by index for the `names` that suggest follow-up of `outcome_name`.

    The strongest hints come first.
    """
    hints = enumerate(classify_follow_up_name(name, outcome_name) for name in names)
    matches = [(index, hint) for index, hint in hints if hint]
    return dict(sorted(matches, key=lambda match: match[1].value)[:_MAX_CANDIDATES])


def _match_spare_columns(evidence: Evidence) -> list[int]:
    settings = evidence.settings
    if (
        not evidence.outcome
        or settings.complete_follow_up
        or settings.event_time
        or settings.origin
    ):
        return []
    names = evidence.list_candidate_names(lambda role: role != "by")
    return [index for index, name in enumerate(names) if name]


def _decide(indices: list[int], evidence: Evidence) -> Decision:
    sample = RowSample.read(evidence, indices)
    if evidence.settings.follow_up:
        message = describe_follow_up_problem(sample)
    elif candidate := find_follow_up(sample):
        times = candidate.times if candidate.origin else candidate.times[~sample.is_event]
        message = _describe_follow_up(candidate, float(np.nanmin(times)), float(np.nanmax(times)))
    else:
        message = _describe_named_column(evidence)
    return Ask(message) if message else Pass()


def _describe_named_column(evidence: Evidence) -> str | None:
    """Return a refusal for a column whose name suggests censoring, unless its values do not."""
    outcome, is_used = evidence.outcome, evidence.is_used
    assert outcome
    assert is_used is not None
    is_event, is_non_event = is_used & outcome.is_event, is_used & ~outcome.is_event
    names = evidence.list_candidate_names(lambda role: role != "by")
    hints = rank_follow_up_columns(names, evidence.columns["outcome"][0].name)
    columns = evidence.read_columns(hints, ColumnKind.PROFILE)
    for column, hint in zip(columns, hints.values(), strict=True):
        if len(column.cells.keys) != len(is_used):  # A dict may hold values that are no columns.
            continue
        if hint is FollowUpHint.CENSORING_FLAG:
            if column.cells.select_rows(is_non_event).count_distinct() > 1:
                return (
                    f"Column {quote_value(column.name)} seems to mark some patients without the "
                    "event as censored. Counting them as non-events would understate the risk. "
                    f"Add {format_settings(follow_up=..., at=...)}, with their times and the "
                    f"horizon of the predicted risks. {_format_override()}"
                )
        elif time_range := _find_censoring_range(column.cells, hint, is_event, is_non_event):
            return _describe_follow_up(Candidate(column.name, column.cells.numbers), *time_range)
    return None


def _describe_follow_up(candidate: Candidate, shortest: float, longest: float) -> str:
    """Return the refusal for `candidate`, whose times range from `shortest` to `longest`."""
    name, argument = quote_value(candidate.name), strip_control_characters(candidate.name)
    if candidate.origin:
        origin = strip_control_characters(candidate.origin)
        finding = (
            f"The time from {quote_value(candidate.origin)} to {name} looks like follow-up: it "
            f"lasts from {shortest:g} to {longest:g} days, and is shorter in those with the event"
        )
        remedy = format_settings(origin=origin, follow_up=argument, at=...)
        unit = "as a duration, such as 5y"
    else:
        finding = (
            f"Column {name} looks like follow-up: patients without the event stop at times from "
            f"{shortest:g} to {longest:g}"
        )
        remedy, unit = format_settings(follow_up=argument, at=...), "in that unit"
    return (
        f"{finding}. Counting those who left early as non-events would understate the risk. Add "
        f"{remedy}, where T is the horizon of the predicted risks {unit}. {_format_override()}"
    )


def _format_override() -> str:
    return f"If every outcome is known at the horizon, add {format_setting('complete_follow_up')}."


def _find_censoring_range(
    cells: ColumnData, hint: FollowUpHint | None, is_event: Mask, is_non_event: Mask
) -> tuple[float, float] | None:
    """Return the range of the non-events' times, if `cells` hold follow-up and those times vary."""
    numbers = cells.numbers
    is_duration = np.isfinite(numbers) & (numbers >= 0)
    is_value = ~np.isnan(numbers) & (is_duration | ~np.isin(numbers, COMMON_MISSING_CODES))
    value_count = np.count_nonzero(is_value | (cells.keys != 0))
    times, non_event_times = numbers[is_duration], numbers[is_duration & is_non_event]
    if not len(non_event_times) or np.ptp(non_event_times) == 0 or np.isin(times, (0, 1)).all():
        return None
    if len(times) < _MIN_DURATION_PROPORTION * value_count or is_date_like(times):
        return None
    if hint is not FollowUpHint.FOLLOW_UP and not starts_near_zero(times):
        return None
    if hint is FollowUpHint.TIME and _is_clock_time(times):
        return None
    # An event ends follow-up, so earlier times among events confirm an ambiguous name.
    is_confirmed = hint is FollowUpHint.FOLLOW_UP or has_lower_mean(
        numbers[is_duration & is_event], non_event_times, min_z=2.5, min_effect_size=0.3
    )
    if not is_confirmed and _has_other_interpretation(times, hint):
        return None
    return float(non_event_times.min()), float(non_event_times.max())


def _has_other_interpretation(times: Floats, hint: FollowUpHint | None) -> bool:
    """Return whether `times` could be visit numbers, measurements, timestamps or times of day."""
    if len(np.unique(times)) <= _MAX_VISIT_COUNT:
        return True
    # A length of stay is symmetric on a log scale, whereas follow-up is skewed to the left.
    low, median, high = np.quantile(times, [0.05, 0.5, 0.95])
    if len(times) >= _MIN_SHAPE_ROWS and low > 0 and median / low < (high / median) ** 1.2:
        return True
    # Over a quarter of times of day fall after noon, whereas long follow-up times are rare.
    return hint is FollowUpHint.TIME and bool(
        (np.diff(times) >= 0).all()
        or any(times.max() <= day and np.mean(times >= day / 2) > 0.25 for day in _DAY_LENGTHS)
    )


def _is_clock_time(times: Floats) -> bool:
    """Return whether all `times` are valid as HHMM or HHMMSS, such as 1430 or 143000."""
    minutes = times // 100 % 100 if times.max() > 2400 else times % 100
    is_valid = (times % 1 == 0) & (times % 100 < 60) & (minutes < 60)
    return bool(np.median(times) >= 100 and times.max() <= 240_000 and is_valid.all())


HIDDEN_CENSORING: Detector = Detector("rows", _match_spare_columns, _decide)
