"""Arrow streams, lazy frames and DuckDB relations give the results of the equivalent frame."""

from datetime import UTC, datetime, timedelta

import duckdb
import nanoarrow
import numpy as np
import polars as pl
import pytest

import calcheck
from calcheck.cohort.arguments import list_frame_columns

RANDOM = np.random.default_rng(2)
RISKS = RANDOM.uniform(0.05, 0.9, 400)
FRAME = pl.DataFrame(
    {
        "y": [None, *(RANDOM.random(400) < RISKS).tolist()[1:]],
        "p": pl.Series([*RISKS[:-1], None], dtype=pl.Float32),
        "mrn": [2**60 + index // 2 for index in range(399)] + [None],
        "items": pl.Series(["a", "b", "c", None] * 100, dtype=pl.Categorical),
        "stage": [1, 2, None, 2, 1] * 80,
    }
)


def build_relation(frame):
    return duckdb.connect(":memory:").from_arrow(nanoarrow.Array(frame))


CONVERTERS = [nanoarrow.ArrayStream, pl.DataFrame.lazy, build_relation]


@pytest.mark.slow
@pytest.mark.parametrize("convert", CONVERTERS)
def test_table_matches_frame(convert):
    expected = calcheck.assess(data=FRAME, by=["items", "stage"])
    assert calcheck.assess(data=convert(FRAME), by=["items", "stage"]).models == expected.models


@pytest.mark.slow
@pytest.mark.parametrize("convert", CONVERTERS)
def test_table_serves_as_outcomes_and_for_apply(convert):
    frame = FRAME.drop_nulls(["y", "p"]).select("y", "p").with_row_index("stay")
    outcomes = convert(frame.drop("p").reverse())
    update = calcheck.recalibrate(
        data=convert(frame.drop("y")), outcomes=outcomes, join="stay", method="logistic"
    )
    expected = calcheck.apply(calcheck.recalibrate(data=frame, method="logistic"), data=frame)
    assert calcheck.apply(update, data=convert(frame)) == pytest.approx(expected)


def test_timestamps_keep_their_local_time():
    instant = datetime(2025, 1, 31, 23, 30, tzinfo=UTC)
    times = pl.Series([instant, None]).dt.convert_time_zone("Asia/Tokyo")
    ((_, column),) = list_frame_columns(nanoarrow.ArrayStream(pl.DataFrame({"time": times})))
    assert column.local.tolist() == [instant.replace(tzinfo=None) + timedelta(hours=9), None]


def test_single_column_is_refused():
    with pytest.raises(calcheck.CalcheckError, match="single column"):
        calcheck.assess(data=nanoarrow.ArrayStream(FRAME["p"]))
