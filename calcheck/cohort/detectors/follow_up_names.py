"""Classifying column names that suggest follow-up or censoring."""

import re
from enum import Enum, auto

from calcheck.readers.column_spec import normalise_name

# The patterns match names in lower case, without separators.
_UNIT = "(?:days?|weeks?|months?|years?|yrs?|mos|wks)"
_TIME = f"(?:{_UNIT}|times?|duration|dur|length)"
_FOLLOW_UP = (
    "(?:follow(?:ed)?(?:up)?|fup?|fol|survival|surv|tte|ttp|ttf|os|[pdre]fs|[dc]ss|dmfs|[pd]fi"
    "|atrisk|censor(?:ed|ing)?|cens|lastcontact|lastseen)"
)
_ENDPOINT = (
    "event|outcome|status|death|dead|died|dth|relapse|recurrence|recur|progression|failure"
    "|endpoint|exit|obs|observed|observation"
)
_FILLER = "to|until|of|in|or|last|total|overall|free|disease|person"
_CONVENTIONAL_NAMES = re.compile(f"aval|lenfol|p{_UNIT}|[sdrpef]time|tstop")
_FOLLOW_UP_NAME = re.compile("followup|futime|surv(?:ival)?time|timetoevent|survival")
_CENSORING_FLAG = re.compile(
    "(?:is|was|right|os|pfs)?(?:cnsr|cens|censor|censored|censoring)(?:flag|ind)?"
)
_MAX_NAME_LENGTH = 60  # Bounds the matching time.


class FollowUpHint(Enum):
    """What a column's name suggests, from the strongest evidence of follow-up."""

    FOLLOW_UP = auto()  # Such as `os_months`.
    DURATION = auto()  # Such as `days`, which may be any duration.
    TIME = auto()  # Such as `time`, which may also be the time of day.
    CENSORING_FLAG = auto()


def is_censoring_name(name: str) -> bool:
    """Return whether 1 may mean censored in a column called `name`, as in ADaM's CNSR."""
    return bool(_CENSORING_FLAG.fullmatch(normalise_name(name)))


def classify_follow_up_name(name: str, outcome_name: str) -> FollowUpHint | None:
    """Return the hint in `name`, given `outcome_name`: `cvd_days` is the follow-up of `cvd`.

    An unrelated duration, such as `los_days`, `op_time` or `age_months`, gives None.
    """
    key = re.sub(r"\d", "", normalise_name(name))
    if len(key) > _MAX_NAME_LENGTH or re.search(r"(?<![a-z])age|date(?![a-z])", name.casefold()):
        return None
    if is_censoring_name(name):
        return FollowUpHint.CENSORING_FLAG
    if name == "_t" or _CONVENTIONAL_NAMES.fullmatch(key):
        return FollowUpHint.FOLLOW_UP
    if _FOLLOW_UP_NAME.search(key) and re.search(_TIME, key):
        return FollowUpHint.FOLLOW_UP
    if key == "t":  # With a digit, as in T3, it may be a laboratory value or a stage.
        return FollowUpHint.TIME if normalise_name(name) == "t" else None
    outcome_stem = re.sub(r"status|event|outcome|flag|\d", "", normalise_name(outcome_name))
    endpoint = f"{_ENDPOINT}|{re.escape(outcome_stem)}" if len(outcome_stem) > 2 else _ENDPOINT
    if not re.fullmatch(f"(?:t|tt)?(?:{_TIME}|{_FOLLOW_UP}|{endpoint}|{_FILLER})+", key):
        return None
    if re.match(f"(?:{_TIME}|{_FILLER}|{endpoint})*(?:{_FOLLOW_UP}|to|until)(?!tal)|tt", key):
        return FollowUpHint.FOLLOW_UP
    if re.match("disease|or", key):  # These words only join the parts of an endpoint's name.
        return None
    if re.search(f"{_UNIT}|dur", key):
        # A day, month or year is more often a part of a date.
        return (
            None
            if re.fullmatch(f"(?:{endpoint})?(?:day|week|month|year|yr)", key)
            else FollowUpHint.DURATION
        )
    return FollowUpHint.TIME if "time" in key else None
