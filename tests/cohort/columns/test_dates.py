"""Reading dates."""

from datetime import date, datetime

import pandas as pd
import pytest

import calcheck
from tests.support import CASES, CLEAN

Y, P = [0, 1, 0, 1], [0.1, 0.8, 0.4, 0.3]
DAYS = [date(2021, 1, 13), date(2021, 2, 3), date(2021, 2, 28), date(2021, 4, 1)]


def count_rows_by_period(time, **settings):
    return {p.period: p.n for p in calcheck.monitor(Y, P, time=time, **settings).periods}


@pytest.mark.parametrize(
    "date_format",
    [
        *(
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%Y%m%d",
            "%Y-%m-%dT23:59:59.5+11:00",
            "%Y-%m-%d 08:00 UTC",
            "%Y-%m",
        ),
        *(
            "%d/%m/%Y",
            "%m/%d/%Y 3:05 PM",
            "%d.%m.%Y",
            "%d-%b-%y",
            "%d%b%Y:10:00:00",
            "%A, %B %d, %Y",
            "%b %Y",
        ),
    ],
)
def test_common_formats(date_format):
    assert count_rows_by_period([day.strftime(date_format) for day in DAYS]) == {
        "2021-01": 1,
        "2021-02": 2,
        "2021-03": 0,
        "2021-04": 1,
    }


def test_python_dates_and_other_periods():
    for time in (DAYS, pd.to_datetime(DAYS), [datetime(d.year, d.month, d.day, 9) for d in DAYS]):
        assert count_rows_by_period(time, every="quarter") == {"2021-Q1": 3, "2021-Q2": 1}
    assert count_rows_by_period([2020, 2021.0, 2021, 2021]) == {"2020": 1, "2021": 3}
    assert count_rows_by_period(["2021Q1", "2021-Q1", "Q2 2021", "2021q2"]) == {
        "2021-Q1": 2,
        "2021-Q2": 2,
    }
    assert count_rows_by_period(["2021-01-03", "2021-01-04"] * 2, every="week") == {
        "2020-W53": 2,
        "2021-W01": 2,
    }
    assert count_rows_by_period(["2020-W53", "2021-W01"] * 2, every="week") == {
        "2020-W53": 2,
        "2021-W01": 2,
    }
    assert count_rows_by_period(["Jan-22"] * 4, time_format="%b-%y") == {"2022-01": 4}
    assert count_rows_by_period([44197, 44227.5, 44228, 44228], time_format="excel") == {
        "2021-01": 2,
        "2021-02": 2,
    }
    seconds = [999_999_999, 1_000_000_000.5, 1_000_000_000_000, 1_001_894_400]
    assert count_rows_by_period(seconds, time_format="unix") == {"2001-09": 3, "2001-10": 1}
    assert count_rows_by_period(["01/02/2021"] * 4, time_format="%d/%m/%Y") == {"2021-02": 4}


@pytest.mark.parametrize(
    ("time", "settings", "pattern"),
    [
        (["01/02/2021", "03/04/2021"] * 2, {}, "ambiguous.*time_format='%d/%m/%Y'"),
        (["13/02/21", "14/03/21"] * 2, {}, "ambiguous.*'%d/%m/%y' or time_format='%y/%m/%d'"),
        (["13/02/2021", "02/14/2021"] * 2, {}, "not readable"),
        (["2021-02-30"] * 4, {}, "position 0"),
        ([44197] * 4, {}, "excel"),
        ([2021, "2021-03-01"] * 2, {}, "mixes"),
        ([2021] * 4, {"every": "month"}, "every='year'"),
        (["1900-01-01", "2021-01-01"] * 2, {}, "limit"),
        (None, {}, "time="),
    ],
)
def test_ambiguous_dates_are_refused(time, settings, pattern):
    with pytest.raises(calcheck.CalcheckError, match=pattern):
        count_rows_by_period(time, **settings)


def test_workbook_dates_equal_the_csvs(run_json):
    first, second = (
        run_json(path, "--time=date", command="monitor")
        for path in (CLEAN, CASES / "workbook.xlsx")
    )
    assert first["periods"] == second["periods"]
    assert first["periods"][0]["metrics"]["slope"]["estimate"] is None
