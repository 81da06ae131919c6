"""Durations, dates and the requirements of the settings that label rows."""

from datetime import date

import pytest

from calcheck.errors import CalcheckError
from calcheck.settings.validation import build_settings

DATED = {"origin": "start", "follow_up": "end"}
TIMED = {"time": "t", "event_time": "onset", "within": "12h", "encounter": "stay"}


@pytest.mark.parametrize(("at", "days"), [("5y", 1826), ("30d", 30), ("12h", 0.5)])
def test_a_dated_horizon_is_converted_to_days_and_can_be_passed_back(at, days):
    settings = build_settings("assess", DATED | {"at": at}, {})
    assert (settings.at, settings.horizon) == ((days,), at)
    assert build_settings("assess", settings.to_record("assess"), {}).at == (days,)


def test_today_is_recorded_as_a_date():
    first_date = date.today().isoformat()
    as_of = build_settings("assess", TIMED | {"as_of": "today"}, {}).as_of
    assert as_of in {first_date, date.today().isoformat()}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (DATED | {"at": 5}, "as a duration"),
        (DATED | {"at": "5d", "horizon": "5 years"}, "contradicts"),
        ({"follow_up": "t", "at": "5y"}, "--origin"),
        ({"origin": "start"}, "--follow-up"),
        (TIMED | {"within": "12"}, "not a duration"),
        (TIMED | {"within": "0h"}, "not a duration"),
        (TIMED | {"within": None}, "--within"),
        (TIMED | {"time": None}, "--time"),
        (TIMED | {"encounter": None}, "--encounter"),
        (TIMED | {"count": "n"}, "cannot be combined"),
        (TIMED | {"outcomes": "events.csv", "join": "patient"}, "is the encounter"),
        ({"snooze": "8h"}, "--event-time"),
        ({"as_of": "2025-01-01"}, "no effect"),
        ({"model_column": "m", "model": "a.yaml"}, "one prediction column"),
    ],
)
def test_an_incomplete_or_ambiguous_setting_is_refused(values, message):
    with pytest.raises(CalcheckError, match=message):
        build_settings("assess", values, {})
