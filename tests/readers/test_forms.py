"""Any supported form reads back equal."""

import csv
import gzip
import io
import shutil
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from calcheck import CalcheckError
from tests.readers.support import HYPOTHESIS_SETTINGS, LINES, TEXT, read_input
from tests.support import CLEAN, ROOT

FRAME = pd.read_csv(CLEAN)


def assert_clean(cohort):
    assert cohort.input.rows_read == len(FRAME)
    assert cohort.outcome.is_event.tolist() == (FRAME.outcome == 1).tolist()
    assert cohort.predictions[0].risk.tolist() == FRAME.prediction.tolist()


@HYPOTHESIS_SETTINGS
@given(
    rows=st.lists(
        st.tuples(st.booleans(), st.floats(1e-9, 0.99), st.text("ab é,;|\t\"'#\n", max_size=6)),
        max_size=8,
    ),
    order=st.permutations(range(3)),
    delimiter=st.sampled_from(",;\t| "),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(["", "Outcome and prediction, 2024\n\n", "sep={}\n"]),
    mark=st.sampled_from(".,"),
    zipped=st.booleans(),
)
@pytest.mark.slow
def test_any_written_table_reads_back_equal(
    rows, order, delimiter, encoding, ending, title, mark, zipped
):
    # A quoted line break amid a row's worth of delimiters cannot be told from two stray quotes.
    assume(
        not any("\n" in note and delimiter in note.replace("\t", delimiter) for *_, note in rows)
    )
    rows = [(True, 0.5, "a"), (False, 0.25, "b"), *rows]
    cells = [("Outcome", "PREDICTION", "note")] + [
        (int(y), repr(p).replace(".", mark), t) for y, p, t in rows
    ]
    text = io.StringIO()
    quoting = csv.QUOTE_NONNUMERIC if delimiter == " " else csv.QUOTE_MINIMAL
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=quoting)
    writer.writerows([row[i] for i in order] for row in cells)
    raw = (title.format(delimiter) + text.getvalue()).replace("\n", ending).encode(encoding)
    cohort = read_input(gzip.compress(raw) if zipped else raw)
    assert list(zip(cohort.outcome.is_event, cohort.predictions[0].risk, strict=True)) == [
        row[:2] for row in rows
    ]


@pytest.mark.parametrize(
    "text",
    [
        TEXT.rstrip("\n"),
        TEXT.replace(",", " , "),
        TEXT.replace("\n", "\n\n ,,,,,\n  \n"),
        TEXT.replace("\n", ",\n"),
        TEXT.replace("\n", ",\n").replace("outcome,", "outcome"),
        TEXT.replace("\n", "\r\n", 7),
        TEXT.replace("site", '"site\n(town)"'),
        TEXT.replace("Leeds", '"Leeds,\nUK"'),
        TEXT.replace("Leeds", "5'10\" tall"),
        TEXT + "\x1a",
        FRAME.to_csv(sep=";", decimal=",", quoting=csv.QUOTE_NONNUMERIC),
        FRAME.to_csv(index_label=False, sep="\t"),
        FRAME.drop(columns="site").to_string(),
        FRAME.assign(prediction=[f"{100 * p:.2f} %" for p in FRAME.prediction]).to_csv(),
        FRAME.assign(outcome=FRAME.outcome.astype(float)).to_csv(float_format="%.5E"),
    ],
    ids=lambda text: "",
)
def test_text_as_people_save_it(text):
    assert_clean(read_input(text))


@pytest.mark.parametrize("encoding", [None, "UTF8", "utf-8-sig"])
def test_a_byte_order_mark_is_not_part_of_the_first_name(encoding):
    text = '"outcome","prediction"\n0,0.2\n1,0.7\n'
    assert read_input(text.encode("utf-8-sig"), encoding=encoding).input.outcome == "outcome"


def test_valid_utf_8_is_never_taken_for_windows_1252():
    cohort = read_input("y,p,age\n" + "0,0.2,<65\n1,0.3,<65\n1,0.7,≥65\n" * 20, by=("age",))
    assert cohort.groupings[0].categories[:2] == ["<65", "≥65"]


def test_other_encodings_by_setting():
    text = TEXT.replace("outcome", "исход")
    assert_clean(
        read_input(text.encode("cp1251", "replace"), outcome=("исход",), encoding="cp1251")
    )
    with pytest.raises(CalcheckError, match="--encoding"):
        read_input(TEXT.encode("utf-16-le"))
    with pytest.raises(CalcheckError, match="byte-order mark"):
        read_input("\ufeffy,p\n0,0.2\n1,0.7\n".encode("utf-16-le"), encoding="utf-16-le")


@pytest.mark.parametrize("name", ["a[1]*.csv", "it's.csv", "http:"])
def test_paths_are_literal(name):
    Path("a1x.csv").write_text("decoy")
    assert_clean(read_input(TEXT, name))


@pytest.mark.parametrize(
    "write",
    [
        lambda: pl.read_csv(CLEAN).write_parquet("data"),
        lambda: (
            pl.read_csv(CLEAN)
            .cast({"prediction": pl.Float32, "outcome": pl.Boolean})
            .write_parquet("data")
        ),
        lambda: FRAME.astype({"prediction": np.float32}).to_stata("data", version=118),
        lambda: FRAME.drop(columns="site").to_stata("data", version=114),
        lambda: pyreadstat.write_sav(FRAME, "data"),
        lambda: pyreadstat.write_xport(FRAME, "data"),
        lambda: shutil.copyfile(ROOT / "tests/data/forms/clean.sas7bdat", "data"),
        lambda: shutil.copyfile(ROOT / "tests/data/forms/clean.ods", "data"),
        lambda: shutil.copyfile(ROOT / "tests/data/forms/clean.xls", "data"),
    ],
)
def test_binary_forms(write):
    write()
    cohort = read_input(by=("sex",))
    assert_clean(cohort)
    assert cohort.groupings[0].categories[:2] == ["F", "M"]
    with pytest.raises(CalcheckError):
        read_input(Path("data").read_bytes()[:150])


def test_the_missing_extra_gives_the_install_command(monkeypatch):
    pyreadstat.write_sav(FRAME, "data")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(CalcheckError, match="pip install"):
        read_input()


def test_sheets():
    book = openpyxl.Workbook()
    book.active.append(["About this study"])
    for title in ("first", "second"):
        sheet = book.create_sheet(title)
        for row in [["Title"], [], *(line.split(",") for line in LINES)]:
            sheet.append(row)
        book.save("data")
        if title == "first":
            assert_clean(read_input())
    with pytest.raises(CalcheckError, match="--sheet"):
        read_input()
    with pytest.raises(CalcheckError, match="Did you mean 'second'"):
        read_input(sheet="secnd")
    sheet["E9"] = "high"
    book.save("data")
    assert_clean(read_input(sheet="first"))
    with pytest.raises(CalcheckError, match=r"'high' \(row 9\)"):
        read_input(sheet="second")


def test_a_sheet_for_a_text_file_gets_a_note():
    text = "\n".join(LINES).encode()
    assert not any("--sheet" in note.message for note in read_input(text).notes)
    assert any(
        "--sheet does not apply" in note.message for note in read_input(text, sheet="a").notes
    )


def test_an_unnamed_last_column_is_not_taken_for_row_names():
    rows = (f"{i},{i % 2},{i % 3 % 2},0.{i}1,0.{i}2,0.{i}3\n" for i in range(9))
    with pytest.raises(CalcheckError, match="line 2 has 6 fields"):
        read_input("row,y,readmitted,p,p_readmitted\n" + "".join(rows))
