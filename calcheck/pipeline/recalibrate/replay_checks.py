"""The conditions under which a history can be replayed, and when its outcomes became known."""

from math import ceil

import numpy as np

from calcheck.cohort.cohort import Cohort, require_one_target
from calcheck.errors import CalcheckError
from calcheck.settings.durations import SECONDS_PER_DAY, parse_seconds
from calcheck.settings.fields import Settings
from calcheck.settings.names import Metavar, format_setting
from calcheck.stats.outcomes.censored import CensoredOutcome

_UNSUPPORTED_SETTINGS = {
    "test": "it evaluates each update on the later rows of the same data",
    "training_prevalence": "a prior correction is not fitted to outcomes",
    "population_prevalence": "one prevalence for all dates would hide drift, and the weights "
    "that it gives depend on later outcomes",
}


def check_replay_settings(settings: Settings) -> None:
    """Raise `CalcheckError` if `settings` request a replay that cannot be computed soundly."""
    if settings.every is None:
        return
    if not settings.time:
        example = format_setting("time", Metavar("COLUMN"))
        raise CalcheckError(f"{_format_subject()} needs the column of dates: add {example}.")
    for name, reason in _UNSUPPORTED_SETTINGS.items():
        if getattr(settings, name):
            raise _build_conflict_error(format_setting(name), reason)
    if settings.method == "multicalibration":
        reason = "its columns are screened with the outcomes of all dates"
        raise _build_conflict_error(format_setting("method", settings.method), reason)
    if settings.outcome_delay is not None:
        return
    if settings.follow_up and settings.origin != settings.time:
        subject = f"the days from {format_setting('time')} to the horizon"
    elif settings.encounter_outcome:
        subject = "the days from a score to the end of the longest encounter"
    else:
        return
    raise CalcheckError(
        f"{_format_subject()} needs the date on which each outcome was known. Give {subject} as "
        f"{format_setting('outcome_delay', Metavar('DAYS'))}."
    )


def select_replayed_rows(cohort: Cohort, settings: Settings) -> Cohort:
    """Return `cohort` without rows whose horizon lies after the data end, or refuse it.

    Of those rows only the early events are known, which would favour the policy with the highest
    risks. Without `settings.origin`, `settings.outcome_delay` has already removed them.
    """
    require_one_target(cohort, _format_subject())
    if cohort.imputed:
        raise CalcheckError(
            f"{_format_subject()} cannot use imputations, which are drawn with the outcomes of "
            "all dates. Give the predictions that were made in practice."
        )
    outcome, timeline = cohort.outcome, cohort.timeline
    if not (timeline and settings.origin and isinstance(outcome, CensoredOutcome)):
        return cohort
    day_numbers = timeline.days.astype(np.int64)
    is_not_due = day_numbers + outcome.horizon > (day_numbers + outcome.time).max()
    return cohort.drop_rows("outcome_not_due", is_not_due) if is_not_due.any() else cohort


def compute_delay_days(settings: Settings) -> int:
    """Return the days from a row's date until its outcome is known, under `settings`."""
    window_days = (parse_seconds(settings.within or "") or 0) / SECONDS_PER_DAY
    horizon_days = max(settings.at) if settings.origin else 0
    return ceil(max(settings.outcome_delay or 0, window_days, horizon_days))


def _format_subject() -> str:
    return f"The replay of {format_setting('every')}"


def _build_conflict_error(setting: str, reason: str) -> CalcheckError:
    return CalcheckError(f"{_format_subject()} cannot use {setting}: {reason}. Remove one of them.")
