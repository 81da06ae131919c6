"""Typed values read as the same values in CSV do, and `apply` copies them unchanged."""

import csv
import io
import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import calcheck
from calcheck.cohort.columns.dates import read_dates
from calcheck.errors import CalcheckError
from calcheck.readers.memory import MemoryTable
from calcheck.readers.statistical_dates import convert_dates
from calcheck.readers.table import Column, ColumnKind
from tests.readers.support import read_input
from tests.support import ROOT

FORMATS = ROOT / "tests/data/faults/formats"
SEVERITIES = ["mild", "moderate", "severe", "critical"]


def read_cells(values, kind):
    return MemoryTable(["column"], [values]).read_columns([(0, kind)])[0]


@pytest.fixture
def apply_update(run_cli):
    frame = {"outcome": [0, 1, 0, 1, 1] * 20, "prediction": np.linspace(0.01, 0.1, 100)}
    calcheck.recalibrate(data=frame, method="intercept", out="fit", plots=False, resamples=20)

    def apply(path, column):
        process = run_cli("apply", "fit/recalibrator.json", path)
        assert process.exit_code == 0, process.output
        return [row[column] for row in csv.DictReader(io.StringIO(process.stdout))]

    return apply


@pytest.mark.parametrize(("name", "expected"), [("f32.dta", 27), ("mixed_floats", 54)])
def test_float32_risks_reach_their_threshold(name, expected):
    assert (read_input(name=str(FORMATS / name)).predictions[0].risk >= 0.7).sum() == expected


@pytest.mark.parametrize("dtype", ["f4", ">f4", "f2"])
def test_narrow_floats_widen_to_their_shortest_decimal(dtype):
    random = np.random.default_rng(1)
    values = np.r_[0.7, 0, np.nan, -0.1, 10 ** random.uniform(-4, 3, 5000)].astype(dtype)
    expected = [float(str(value)) for value in values]
    np.testing.assert_array_equal(read_cells(values, ColumnKind.NUMBERS).numbers, expected)


def test_float32_pairs_with_a_null_keep_their_decimals():
    pairs = pl.Series([[0.3, 0.7], None], dtype=pl.List(pl.Float32))
    assert read_cells(pairs, ColumnKind.RISKS).numbers[0] == 0.7


def test_mixed_float_parts_under_a_path_with_glob_characters():
    Path("parts[1]").mkdir()
    for name, dtype in {"a": pl.Float32, "b": pl.Float64}.items():
        frame = pl.DataFrame({"y": [0, 1], "p": pl.Series([0.7, 0.3], dtype=dtype)})
        frame.write_parquet(f"parts[1]/{name}.parquet")
    assert read_input(name="parts[1]/../parts[1]").predictions[0].risk.tolist() == [0.7, 0.3] * 2


def test_stored_file_index_column_does_not_select_the_partition():
    grouping = read_input(name=str(FORMATS / "file_index"), by=("site",)).groupings[0]
    assert np.bincount(grouping.codes).tolist() == [400, 800]


def test_nanosecond_timestamps_keep_their_zone():
    days = read_input(name=str(FORMATS / "tokyo_ns.parquet"), time="when").timeline.days
    assert str(days.min()) == "2024-01-01"


def test_unreadable_arrow_schema_is_refused_only_for_the_time_column():
    times = pl.Series([datetime(2024, 1, 1)] * 2).dt.replace_time_zone("Asia/Tokyo")
    key = pl.Series([1, 2], dtype=pl.Int128)
    pl.DataFrame({"y": [0, 1], "p": [0.2, 0.4], "t": times, "key": key}).write_parquet("data")
    assert read_input().input.rows_used == 2
    with pytest.raises(CalcheckError, match="Int128"):
        read_input(time="t")


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/St_Johns", "UTC"])
def test_apply_copies_local_times_with_their_offset(apply_update, zone):
    times = pl.Series(
        [datetime(2024, 1, 1, 3), datetime(2024, 7, 1), None], dtype=pl.Datetime("ns")
    )
    times = times.dt.replace_time_zone(zone)
    pl.DataFrame({"prediction": [0.1, 0.2, 0.3], "time": times}).write_parquet("data")
    assert apply_update("data", "time") == [str(time or "") for time in times]


def test_apply_copies_spss_durations(apply_update):
    assert apply_update(FORMATS / "time.sav", "los")[:3] == ["36:00:00", "-00:30:00", "142:00:00"]


def test_apply_copies_float32_digits(apply_update):
    assert apply_update(FORMATS / "f32.dta", "prediction")[:3] == ["0.33333334", "0.2", "0.4"]


@pytest.mark.parametrize(
    ("file_format", "display", "values", "expected"),
    [
        ("xport", "TIME8.", [129600.5], ["36:00:00.500000"]),
        ("sav", "DTIME11", [90061.0], ["25:01:01"]),
        ("dta", "%tcHH:MM:SS", [129_600_000], ["36:00:00"]),
        ("dta", "%tc", [0, 1000], ["1960-01-01 00:00:00", "1960-01-01 00:00:01"]),
    ],
)
def test_durations_and_timestamps(file_format, display, values, expected):
    assert convert_dates(values, file_format, display) == expected


def test_wide_imputations_are_named(run_refused):
    assert "Stata's wide style" in " ".join(run_refused(FORMATS / "wide.dta").split())
    assert (
        read_input(name=str(FORMATS / "wide.dta"), prediction=("_1_prediction",)).input.rows_dropped
        == 0
    )


def test_json_identifiers_beside_nan_keep_every_digit(apply_update):
    path = FORMATS / "idnan.jsonl"
    records = [json.loads(line, parse_constant=str) for line in path.read_text().splitlines()]
    expected = [str(record["patient_id"]) for record in records]
    assert apply_update(path, "patient_id") == expected
    cohort = read_input(name=str(path), id="patient_id")
    assert len(np.unique(cohort.id_keys)) == len(set(expected) - {"NaN"})


def test_apply_copies_json_integers_beside_fractions(apply_update):
    Path("data").write_text('{"prediction": 0.1, "age": 70}\n{"prediction": 0.2, "age": 70.5}\n')
    assert apply_update("data", "age") == ["70", "70.5"]


@pytest.mark.parametrize(
    "time_format",
    ["%F", "%D", "%x", "%c", "%F %T", "%FT%R", "%D %r", "%x %X", "%e %h %Y", "%T %F", "%-d/%-m/%Y"],
)
def test_composite_time_directives(time_format):
    moments = [datetime(2024, 3, 5, 14, 30), datetime(2024, 11, 25)]
    cells = read_cells([moment.strftime(time_format) for moment in moments], ColumnKind.DATES)
    dates = read_dates(Column("time", cells, str), time_format)
    assert dates.days.tolist() == [moment.date() for moment in moments]
    assert dates.resolution == "day"


@pytest.mark.parametrize("dtype", [pl.Int128, pl.UInt128])
def test_polars_128_bit_integers(dtype):
    columns = {
        "outcome": [0, 1, 1, 0, None, 1] * 10,
        "patient_id": [2**100 + index // 2 for index in range(60)],
    }
    frame = pl.DataFrame(columns, dict.fromkeys(columns, dtype))
    frame = frame.with_columns(risk=np.linspace(0.1, 0.9, 60))
    assert len(np.unique(read_cells(frame["patient_id"], ColumnKind.KEYS).keys)) == 30
    summary = calcheck.assess(data=frame).input
    assert (summary.rows_used, summary.id) == (50, "patient_id")


@pytest.mark.parametrize("values", [[b"\xfe", b"\xff"], ["a\udcfe", "a\udcff"]])
def test_identifiers_that_are_not_utf8_stay_distinct(values):
    assert len(np.unique(read_cells(values, ColumnKind.KEYS).keys)) == 2


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.Categorical(SEVERITIES[::-1], [*SEVERITIES, "unused"], ordered=True), SEVERITIES),
        (pd.Series(pd.Categorical([3, 1, 2, 2], [3, 2, 1], ordered=True)), ["3", "2", "1"]),
        (pl.Series([None, "critical", "mild", "severe"], dtype=pl.Enum(SEVERITIES)), None),
        (pd.Categorical(SEVERITIES, SEVERITIES), sorted(SEVERITIES)),
    ],
    ids=["pandas", "numbers", "polars", "unordered"],
)
def test_ordered_categories_keep_their_order(column, expected):
    rows = np.repeat(np.arange(4), 30)
    column = column.iloc[rows].reset_index(drop=True) if hasattr(column, "iloc") else column[rows]
    data = {"outcome": [0, 1] * 60, "risk": np.linspace(0.1, 0.9, 120), "severity": column}
    subgroups = calcheck.assess(data=data, by="severity").models[0].subgroups
    levels = [subgroup.level for subgroup in subgroups]
    assert levels == (expected or ["mild", "severe", "critical", "(missing)"])
