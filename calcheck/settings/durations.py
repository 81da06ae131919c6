"""Durations such as `90m`, `12h`, `30d` or `5y`."""

import re

SECONDS_PER_DAY = 86_400
_SECONDS_PER_UNIT = {
    "m": 60,
    "h": 3600,
    "d": SECONDS_PER_DAY,
    "w": 7 * SECONDS_PER_DAY,
    "y": 365.25 * SECONDS_PER_DAY,
}


def parse_seconds(text: str) -> float | None:
    """Return the seconds in the duration `text`, or None unless it is a number and a unit."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([mhdwy])", text.strip().casefold())
    return float(match[1]) * _SECONDS_PER_UNIT[match[2]] if match else None
