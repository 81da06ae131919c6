"""JSON Lines, directories of Parquet parts and one-column files give what the clean CSV gives."""

import gzip
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from calcheck.cohort.pilot import read_pilot
from calcheck.errors import CalcheckError
from calcheck.settings.fields import Settings
from tests.readers.support import read_input

RISKS = [0.1, 0.25, 0.5, 0.625, 0.7, 0.9]
FRAME = pl.DataFrame({"outcome": [0, 0, 1, 0, 1, 1], "risk": RISKS})
LINES = FRAME.write_ndjson()


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        "\ufeff\n" + LINES.replace("\n", "\r\n\r\n"),
        LINES.encode("utf-16"),
        gzip.compress(LINES.encode()),
        json.dumps(FRAME.to_dicts(), indent=2),
    ],
)
def test_json_records(content):
    cohort = read_input(content)
    assert cohort.predictions[0].risk.tolist() == RISKS
    assert cohort.outcome.is_event.tolist() == [0, 0, 1, 0, 1, 1]


def test_json_fields_may_be_nested_absent_or_nan():
    rows = [{"model": {"p": p}, "y": y == 1, "a b": 1} for y, p in FRAME.rows()]
    rows += [{"y": True}, {"y": False, "model": {"p": float("nan")}}, {"model": {"p": 0.5}}]
    cohort = read_input("\n".join(map(json.dumps, rows)), prediction=("model.p",))
    assert cohort.predictions[0].risk.tolist() == RISKS
    assert cohort.input.dropped["missing_prediction"] == 2
    assert cohort.input.dropped["missing_outcome"] == 1


@pytest.mark.parametrize(
    ("ending", "message"),
    [('{"outcome": 1, "ri', "not valid JSON Lines near"), ("3\n", "not records")],
)
def test_damaged_json_is_refused(ending, message):
    with pytest.raises(CalcheckError, match=message):
        read_input(LINES + ending)


def test_json_by_column_is_refused():
    with pytest.raises(CalcheckError, match="whole columns"):
        read_input(json.dumps(FRAME.to_dict(as_series=False)))


def write_parts(directory):
    sites = ["01", "St%20Mary%2FEast", "__HIVE_DEFAULT_PARTITION__"]
    for site, part in zip(sites, FRAME.iter_slices(2), strict=True):
        (parent := Path(directory, f"site={site}")).mkdir(parents=True)
        part.select(part.columns[:: -1 if site == "01" else 1]).write_parquet(parent / "part-0")
        (parent / ".part-0.crc").write_bytes(b"crc")
    Path(directory, "_SUCCESS").touch()


def test_directory_gives_its_own_partition_columns():
    write_parts("env=prod/scores[1]")
    cohort = read_input(name="env=prod/scores[1]", by=("site",))
    assert cohort.predictions[0].risk.tolist() == RISKS
    assert {"01", "St Mary/East"} < set(cohort.groupings[0].categories)
    with pytest.raises(CalcheckError, match="no column 'env'"):
        read_input(name="env=prod/scores[1]", by=("env",))


def test_location_in_a_directory_names_the_part():
    write_parts("scores")
    pl.DataFrame({"outcome": [0, 1], "risk": [0.2, 7.0]}).write_parquet("scores/z.parquet")
    with pytest.raises(CalcheckError, match=r"row 2 of z\.parquet"):
        read_input(name="scores")


@pytest.mark.parametrize(("stray", "message"), [("_delta_log", "Delta"), ("b.csv", "not Parquet")])
def test_directory_that_would_be_misread_is_refused(stray, message):
    write_parts("scores")
    Path("scores", stray).write_text("x")
    with pytest.raises(CalcheckError, match=message):
        read_input(name="scores")


def test_one_column_with_decimal_commas():
    Path("p.csv").write_text("risk\n12,5\n30,25\n7,1\n")
    pilot = read_pilot("p.csv", Settings(scale="percent"))
    assert np.sort(pilot.sample.risk) == pytest.approx([0.071, 0.125, 0.3025])


def test_one_column_of_another_name_is_named():
    Path("p.csv").write_text("news2\n0.1\n0.2\n")
    with pytest.raises(CalcheckError, match="Its columns are 'news2'"):
        read_pilot("p.csv", Settings())


def test_encoding_is_found_past_the_first_block(monkeypatch):
    monkeypatch.setattr("calcheck.readers.encoding._BLOCK_BYTES", 64)
    text = (
        "outcome,risk,site\n"
        + "0,0.2,Bern\n1,0.4,Bern\n" * 20
        + "0,0.2,Zürich\n1,0.4,Zürich\n" * 20
    )
    for encoding in ["utf-8", "cp1252", "utf-16"]:
        assert "Zürich" in read_input(text.encode(encoding), by=("site",)).groupings[0].categories
