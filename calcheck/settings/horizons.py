"""Comparing statements of the prediction horizon: `at`, `horizon` and a model file's `horizon`."""

import math
import re

DAYS_PER_UNIT = {
    "minute": 1 / 1440,
    "hour": 1 / 24,
    "day": 1.0,
    "week": 7.0,
    "month": 365.25 / 12,
    "year": 365.25,
}
_UNIT_BY_SPELLING = {unit: unit for unit in DAYS_PER_UNIT} | {
    **{"min": "minute", "h": "hour", "hr": "hour", "d": "day"},
    **{"w": "week", "wk": "week", "mo": "month", "y": "year", "yr": "year"},
}
_NUMBER_WORDS = [
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
]
_NUMBER = rf"\d+(?:\.\d+)?|\b(?:{'|'.join(_NUMBER_WORDS)})\b"
_DURATION = re.compile(
    rf"(?:(?:within|at|by|in|over|after)\s+)?(?P<number>{_NUMBER})[\s-]*"
    rf"(?P<unit>{'|'.join(_UNIT_BY_SPELLING)})s?\b(?P<suffix>.*)"
)
# Conversions are conventional: a year has 360 to 366 days or 52 weeks, and a month 28 to 31 days.
_RELATIVE_TOLERANCE, _MONTH_TOLERANCE = 0.02, 0.085


def parse_duration(text: str) -> tuple[float, str] | None:
    """Return the number and unit of `text`, or None unless it states exactly one duration."""
    match = _DURATION.fullmatch(text.strip().casefold())
    if not match or re.search(rf"{_NUMBER}|\bhalf\b", match["suffix"]):
        return None
    number = match["number"]
    value = _NUMBER_WORDS.index(number) + 1 if number in _NUMBER_WORDS else float(number)
    return value, _UNIT_BY_SPELLING[match["unit"]]


def are_horizons_inconsistent(first: float | str | None, second: float | str | None) -> bool:
    """Return whether `first` and `second` are certainly different horizons.

    A number has the unknown unit of the follow-up column, so it is consistent with a duration
    that it equals in any unit: "5 years" with 5, 60 or 1826. None and free text are consistent
    with everything.
    """
    if isinstance(first, float) and isinstance(second, float):
        return not math.isclose(first, second)
    first_durations, second_durations = _list_durations(first), _list_durations(second)
    comparisons = [_is_same_duration(a, b) for a in first_durations for b in second_durations]
    return bool(comparisons) and not any(comparisons)


def _list_durations(horizon: float | str | None) -> list[tuple[float, str]]:
    if isinstance(horizon, str):
        duration = parse_duration(horizon)
        return [duration] if duration else []
    return [] if horizon is None else [(horizon, unit) for unit in DAYS_PER_UNIT]


def _is_same_duration(first: tuple[float, str], second: tuple[float, str]) -> bool:
    units = {first[1], second[1]}
    is_approximate = "month" in units and bool(units & {"day", "week"})
    tolerance = _MONTH_TOLERANCE if is_approximate else _RELATIVE_TOLERANCE
    first_days, second_days = (value * DAYS_PER_UNIT[unit] for value, unit in (first, second))
    return math.isclose(first_days, second_days, rel_tol=tolerance)
