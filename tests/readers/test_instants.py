"""Timestamps are read as seconds since 1970, from text, typed files and arrays."""

from datetime import UTC, datetime

import nanoarrow
import numpy as np
import pandas as pd
import polars as pl
import pytest

from calcheck.cohort.arguments import list_frame_columns
from calcheck.readers.formats import open_table
from calcheck.readers.memory import MemoryTable
from calcheck.readers.source import open_source
from calcheck.readers.table import ColumnKind, NumberFormat, TimeFormat
from calcheck.settings.fields import DataSettings

FORMAT_BY_TEXT = {
    "2024-03-01": TimeFormat.DATE,
    " 2024-03-02 ": TimeFormat.DATE,
    "2024-03-01 10:30": TimeFormat.NAIVE,
    "2024-03-01T10:30:15": TimeFormat.NAIVE,
    "2024-03-01 10:30:15.25": TimeFormat.NAIVE,
    "2024-03-01T10:30Z": TimeFormat.ZONED,
    "2024-03-01 10:30+02": TimeFormat.ZONED,
    "2024-03-01 10:30:15-0330": TimeFormat.ZONED,
    "2024-03-01 10:30:15.5+05:45": TimeFormat.ZONED,
}


def read_instants(column):
    return MemoryTable(["time"], [column]).read_columns([(0, ColumnKind.INSTANTS)])[0]


def test_iso_text_matches_the_standard_library():
    times = [datetime.fromisoformat(text.strip()) for text in FORMAT_BY_TEXT]
    cells = read_instants(list(FORMAT_BY_TEXT))
    assert cells.numbers.tolist() == [t.replace(tzinfo=t.tzinfo or UTC).timestamp() for t in times]
    assert cells.number_formats.tolist() == list(FORMAT_BY_TEXT.values())


def test_other_cells_are_numbers_or_text():
    texts = ["2024-03-01 10:30 PM", "01/03/2024 10:30", "2024-13-01"]
    cells = read_instants(["-1.5", "NA", *texts])
    np.testing.assert_array_equal(cells.numbers, [-1.5, *[np.nan] * 4])
    assert cells.number_formats.tolist() == [0, 0, *[NumberFormat.TEXT] * 3]
    assert [cells.text_by_key[key] for key in cells.keys[2:].tolist()] == texts


@pytest.mark.parametrize(
    ("dtype", "time_format"),
    [
        (pl.Date, TimeFormat.DATE),
        (pl.Datetime("ns"), TimeFormat.NAIVE),
        (pl.Datetime("us", "Asia/Tokyo"), TimeFormat.ZONED),
        (pl.Datetime("ns", "Asia/Tokyo"), TimeFormat.ZONED),
    ],
)
def test_typed_columns(dtype, time_format):
    instant = datetime(2024, 3, 1, tzinfo=UTC)
    frame = pl.DataFrame({"time": pl.Series([instant, None]).cast(dtype)})
    frame.write_parquet("data.parquet")
    with open_table(open_source("data.parquet"), [], DataSettings()) as table:
        columns = table.read_columns([(0, ColumnKind.INSTANTS)])
    columns.append(read_instants(frame["time"]))
    if dtype != pl.Date:
        columns.append(read_instants(pd.Series(frame["time"].to_list())))
        columns.append(read_instants(list_frame_columns(nanoarrow.Array(frame))[0][1]))
    for cells in columns:
        np.testing.assert_array_equal(cells.numbers, [instant.timestamp(), np.nan])
        assert cells.number_formats.tolist() == [time_format, TimeFormat.NUMBER]
