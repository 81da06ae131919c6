"""Numbers, dates, ids and labels keep their meaning in every kind of input."""

import os
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from calcheck.cohort.columns.covariates import Covariate
from calcheck.cohort.columns.dates import read_dates
from calcheck.errors import CalcheckError
from calcheck.readers.memory import MemoryTable
from calcheck.readers.statistical_dates import convert_dates
from calcheck.readers.table import Column, ColumnKind
from calcheck.results.covariates import CovariateTerms
from tests.readers.support import read_input
from tests.support import COMMAND, ROOT, list_codes, run_shell

TYPED = ROOT / "tests/data/typed"


def read_typed_file(name, **options):
    return read_input(name=str(TYPED / name), **options)


def read_cells(values, kind, decimal=None):
    return MemoryTable(["c"], [values], decimal).read_columns([(0, kind)])[0]


def parse_date_values(values, time_format=None):
    return read_dates(Column("t", read_cells(values, ColumnKind.DATES), str), time_format)


@pytest.mark.parametrize("name", ["w.xlsx", "w.parquet"])
def test_typed_weights_ignore_the_decimal_mark(run_json, name):
    result = run_json(TYPED / name, "--weight", "w", "--decimal", "comma")
    assert result["models"][0]["metrics"]["oe_ratio"]["estimate"] == pytest.approx(0.55, abs=0.005)


def test_typed_log_odds_ignore_the_decimal_mark():
    comma, plain = (
        read_typed_file("logit.xlsx", scale="logit", decimal=mark) for mark in ("comma", None)
    )
    assert np.array_equal(comma.predictions[0].risk, plain.predictions[0].risk)


def test_numbers_beside_text_keep_their_values():
    mixed = np.array([1.125, "1.125", "2,5"], object)
    assert read_cells(mixed, ColumnKind.NUMBERS, "comma").numbers.tolist() == [1.125, 1125, 2.5]


def test_parquet_keeps_its_own_zone():
    parquet, text = (
        read_typed_file(f"berlin.{form}", time="t").timeline.days for form in ("parquet", "csv")
    )
    assert np.array_equal(parquet, text)


@pytest.mark.slow
def test_the_machines_zone_plays_no_part():
    command = f"{COMMAND} monitor {TYPED / 'utc.parquet'} --time t --json --no-plots"
    result = run_shell(command, env={**os.environ, "TZ": "America/New_York"})
    assert "2021-04" in result.stdout
    assert "2020-12" not in result.stdout


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York"])
def test_frames_keep_their_own_zone(zone):
    naive = [datetime(2021, 1, 1), datetime(2021, 1, 31, 23, 30)]
    polars = pl.Series("t", naive).dt.replace_time_zone(zone)
    pl.DataFrame({"y": [0, 1], "p": [0.2, 0.4], "t": polars}).write_parquet("data")
    expected = np.array(["2021-01-01", "2021-01-31"], "M8[D]")
    assert np.array_equal(read_input(time="t").timeline.days, expected)
    for column in (polars, pd.Series(naive).dt.tz_localize(zone), pd.Series(naive)):
        assert np.array_equal(parse_date_values(column).days, expected)


@pytest.mark.parametrize(
    ("name", "first", "resolution"),
    [
        ("stata_tw95.dta", "2000-01-03", "week"),
        ("stata_nn.dta", "2021-01-01", "day"),
        ("stata_tm.dta", "2021-01-01", "month"),
        ("sas_MONYY7.xpt", "2021-01-01", "day"),
        ("spss_QYR8.sav", "2021-01-01", "day"),
    ],
)
def test_dates_of_statistical_files(name, first, resolution):
    timeline = read_typed_file(name, time="t").timeline
    assert (str(timeline.days.min()), timeline.resolution) == (first, resolution)


@pytest.mark.parametrize(
    ("program", "display", "value", "written"),
    [
        ("dta", "%tq", 245, "2021Q2"),
        ("dta", "%th", 123, "2021Q3"),
        ("dta", "%tm", -1, "1959-12"),
        ("dta", "%-tcDDmonCCYY", 22281 * 86_400_000, "2021-01-01"),
        ("dta", "%10.0g", 5, 5),
        ("sas7bdat", "YYMMDDN8", 22281, "2021-01-01"),
        ("xport", "DTMONYY7.", 22281 * 86_400, "2021-01-01"),
        ("xport", "BEST12.", 5, 5),
        ("sav", "WKYR10", 13828838400, "2021-01-01"),
    ],
)
def test_display_formats(program, display, value, written):
    assert convert_dates([value, None], program, display) == [written, None]


@pytest.mark.parametrize("time_format", ["%Y-%W", "%Y-%U", "%G-%V", "%Y-%V"])
def test_weeks(time_format):
    parsed = parse_date_values(["2021-02", "2021-13"], time_format)
    assert (parsed.days.astype(str).tolist(), parsed.resolution) == (
        ["2021-01-11", "2021-03-29"],
        "week",
    )


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
def test_unix_times_in_any_unit(unit):
    assert parse_date_values([915667200 * unit], "unix").days.astype(str).tolist() == ["1999-01-07"]


@pytest.mark.parametrize(
    ("form", "start", "day"), [("unix", 1609459200, 86400), ("excel", 44197, 1)]
)
def test_more_times_than_the_limit_on_words(form, start, day):
    rows = (f"{i % 2},0.4,{start + i * day / 60_000:.6f}\n" for i in range(120_000))
    days = read_input("y,p,t\n" + "".join(rows), time="t", time_format=form).timeline.days
    assert np.array_equal(days, np.repeat(np.array(["2021-01-01", "2021-01-02"], "M8[D]"), 60_000))


def test_long_digits_may_spell_a_date():
    assert str(parse_date_values([202103151200], "%Y%m%d%H%M").days[0]) == "2021-03-15"


@pytest.mark.parametrize("code", ["g=9", "g=Unknown"])
def test_a_labelled_code_is_missing(code):
    assert read_typed_file("label9.sav", by=("g",), missing=(code,)).groupings[0].categories == [
        "F",
        "M",
        "(missing)",
    ]


def test_python_names_of_encodings():
    assert (
        "Zürich" in read_typed_file("l1.dta", by=("g",), encoding="latin-1").groupings[0].categories
    )


def test_accents_are_composed():
    levels = read_typed_file("accents.csv", by=("site",)).groupings[0].categories
    assert [level for level in levels if level.startswith("Besan")] == ["Besan\u00e7on"]


def test_a_stored_level_may_have_decomposed_accents():
    terms = CovariateTerms(column="site", levels=["Bern", "Zu\u0308rich"])
    covariate = Covariate("site", np.array([0.0, 1.0]), ["Bern", "Z\u00fcrich"])
    assert covariate.encode_terms(terms).tolist() == [[0, 1]]


def test_na_beside_abbreviations_is_a_level():
    cohort = read_typed_file("region_na.csv", by=("region",), covariate=("region",))
    assert cohort.groupings[0].categories == ["APAC", "EU", "NA", "(missing)"]
    assert (cohort.input.rows_dropped, list_codes(cohort.notes)) == (0, ["na_as_level"])
    assert (
        read_typed_file(
            "region_na.csv", covariate=("region",), missing=("region=NA",)
        ).input.rows_dropped
        == 501
    )


def test_na_beside_other_words_is_missing_until_kept():
    text = "y,p,g\n" + "0,0.2,Asia\n1,0.3,Europe\n1,0.4,NA\n" * 9
    assert "na_as_missing" in list_codes(read_input(text, by=("g",)).notes)
    assert "NA" in read_input(text, by=("g:each",)).groupings[0].categories


@pytest.mark.slow
def test_an_update_applies_its_na_level(run_cli):
    # An update of risks that are calibrated already could be rejected.
    frame = pl.read_csv(TYPED / "region_na.csv")
    frame.with_columns(pl.col("prediction") / 2).write_csv("halved.csv")
    run_cli(
        "recalibrate", "halved.csv", "--method", "revision", "--covariate", "region", "--no-plots"
    )
    stored = next(Path().rglob("recalibrator.json"))
    assert '"NA"' in stored.read_text()
    Path("new.csv").write_text("prediction,region\n0.2,NA\n")
    assert 0 < float(run_cli("apply", stored, "new.csv").stdout.split(",")[-1]) < 1


def test_long_ids_with_a_gap_stay_apart():
    ids = pl.read_parquet(TYPED / "ids.parquet")["patient_id"]
    for column in (ids, pd.Series(ids.to_list(), dtype="Int64")):
        keys = read_cells(column, ColumnKind.KEYS).keys
        assert (len(np.unique(keys)), keys[0]) == (ids.n_unique(), 0)
    with pytest.raises(CalcheckError, match="lost their last digits"):
        read_cells(ids.to_numpy(), ColumnKind.KEYS)


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_long_ids_stored_as_floats_are_refused(dtype):
    frame = pl.read_parquet(TYPED / "ids.parquet")
    frame.cast({"patient_id": dtype}).write_parquet("data")
    with pytest.raises(CalcheckError, match="lost their last digits"):
        read_input(id="patient_id")
    frame.with_columns((pl.col("patient_id") % 1000).cast(dtype)).write_parquet("data")
    assert read_input(id="patient_id").input.rows_dropped == 1


def test_an_overflowing_duration_in_an_unused_column():
    assert len(read_typed_file("baddur.xlsx", time="t").timeline.days) == 240


def test_formulas_without_values(run_refused):
    assert "without their values" in " ".join(run_refused(TYPED / "formula.xlsx").split())


def test_hidden_rows_are_named():
    assert "hidden_rows" in list_codes(read_typed_file("filtered.xlsx").notes)


def test_a_hidden_sheet_is_read_only_if_chosen():
    with pytest.raises(CalcheckError, match="hidden sheet"):
        read_typed_file("hidden.xlsx")
    assert read_typed_file("hidden.xlsx", sheet="old").input.rows_used == 240
