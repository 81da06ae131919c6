"""Reading only the leading rows of a table."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.formats import open_table
from calcheck.readers.memory import MemoryTable
from calcheck.readers.source import open_source
from calcheck.readers.table import ColumnKind
from calcheck.settings.fields import DataSettings

FRAME = pl.DataFrame({"y": np.arange(5000), "site": [f"s{i}" for i in range(5000)]})


def check_leading_rows(table):
    requests = [(0, ColumnKind.PROFILE), (1, ColumnKind.TEXT)]
    numbers, sites = table.read_columns(requests, max_rows=3)
    assert numbers.numbers.tolist() == [0, 1, 2]
    assert sorted(sites.text_by_key.values()) == ["s0", "s1", "s2"]
    assert len(table.read_columns(requests, max_rows=9000)[0].keys) == 5000


@pytest.mark.parametrize("method", ["write_csv", "write_parquet", "write_ndjson"])
def test_max_rows_limits_a_file(tmp_path, method):
    getattr(FRAME, method)(tmp_path / "data")
    source = open_source(str(tmp_path / "data"))
    with open_table(source, [ColumnSpec("outcome")], DataSettings()) as table:
        check_leading_rows(table)


@pytest.mark.parametrize("convert", [list, np.array, pl.Series, pd.Series])
def test_max_rows_limits_arrays(convert):
    check_leading_rows(MemoryTable(FRAME.columns, [convert(c.to_list()) for c in FRAME]))
