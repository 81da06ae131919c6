"""A table without data rows is refused by every command, in every format."""

from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest

from tests.readers.support import read_input

HEADER = ["patient_id", "risk", "outcome", "date"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["assess"],
        ["audit"],
        ["monitor", "--time", "date"],
        ["recalibrate"],
        ["samplesize"],
        ["init"],
        ["apply", "model.yaml"],
    ],
    ids=lambda arguments: arguments[0],
)
@pytest.mark.parametrize("name", ["data.csv", "data.parquet", "data.xlsx", "data.dta"])
def test_header_only_file_is_refused(run_refused, arguments, name):
    frame = pd.DataFrame(columns=HEADER, dtype=float)
    frame.to_csv("data.csv", index=False)
    frame.to_excel("data.xlsx", index=False, engine="openpyxl")
    frame.to_stata("data.dta", write_index=False)
    pl.DataFrame(schema=dict.fromkeys(HEADER, pl.Float64)).write_parquet("data.parquet")
    Path("model.yaml").write_text("intercept: -3\nterms:\n  risk: 1\n")
    command, *options = arguments
    assert "has no rows" in " ".join(run_refused(*options, name, command=command).split())


def test_header_only_sheet_is_skipped():
    workbook = openpyxl.Workbook()
    workbook.active.append(["outcome", "risk"])
    sheet = workbook.create_sheet("data")
    for row in [["outcome", "risk"], [0, 0.2], [1, 0.4]]:
        sheet.append(row)
    workbook.save("data.xlsx")
    assert read_input(name="data.xlsx").input.rows_used == 2
