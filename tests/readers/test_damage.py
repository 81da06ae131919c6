"""A damaged or oversized file is refused with its cause and location."""

import gzip
import re

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calcheck import CalcheckError, limits
from tests.readers.support import HYPOTHESIS_SETTINGS, LINES, TEXT, read_input
from tests.support import CASES


def replace_line(number, line):
    return "\n".join([*LINES[: number - 1], line, *LINES[number:]]) + "\n"


@HYPOTHESIS_SETTINGS
@given(
    name=st.sampled_from(["clean.csv", "utf16_tabs.csv", "r_write_table.txt", "workbook.xlsx"]),
    changes=st.lists(
        st.tuples(st.floats(0, 1), st.binary(max_size=2) | st.sampled_from([b'"', b",", b"\n"])),
        min_size=1,
        max_size=3,
    ),
)
@pytest.mark.slow
def test_mutated_bytes_give_a_result_or_a_refusal(name, changes, run_cli):
    raw = (CASES / name).read_bytes()
    for where, replacement in changes:
        at = int(where * len(raw))
        raw = raw[:at] + replacement + raw[at + 1 :]
    result = run_cli("assess", "-", "--no-plots", input=raw)
    assert result.exit_code in {0, 2}, result.output


@pytest.mark.parametrize(
    ("text", "location"),
    [
        (replace_line(2, LINES[1] + ",7"), "line 2 has 7 fields"),
        (replace_line(41, "1040,F,Leeds"), "line 41 has 3 fields"),
        (replace_line(9, LINES[8] + ","), "line 9 has 7 fields"),
        (
            "Title\n\n" + replace_line(9, "1,2").replace("Liège", '"Li\nège"', 1),
            "line 12 has 2 fields",
        ),
        (
            replace_line(5, '1,F,"Leeds,2021,0.5,1').replace(LINES[9], '2,F,York",2021,0.5,1'),
            "line 5 opens a quote",
        ),
        (replace_line(41, '1,F,Leeds,2021,0.5,"1'), "line 41"),
        (TEXT.replace("\n", ",\n").replace("outcome,", "outcome") + "1,F,a,b,0,5,1\n", "line 42"),
        ("Title\n\n" + replace_line(7, "1,F,Leeds,2021,high,1"), "'high' (line 9)"),
        (TEXT + TEXT, "line 42"),
    ],
    ids=lambda value: value[:14],
)
def test_damage_is_refused_with_its_line_and_without_the_row(text, location):
    with pytest.raises(CalcheckError, match=re.escape(location)) as error:
        read_input(text)
    assert "Leeds" not in str(error.value)


def test_a_file_without_a_header_is_not_echoed():
    with pytest.raises(CalcheckError, match="no header line") as error:
        read_input("\n".join(LINES[1:]))
    assert "1001" not in str(error.value)


@pytest.mark.parametrize(
    ("limit", "value", "content"),
    [
        ("ROWS", 30, TEXT),
        ("FILE_BYTES", 1000, TEXT),
        ("FILE_BYTES", 1000, gzip.compress(b"0" * 5000)),
        ("WORKBOOK_BYTES", 1000, (CASES / "workbook.xlsx").read_bytes()),
        ("SHEET_CELLS", 100, (CASES / "workbook.xlsx").read_bytes()),
        ("LINE_CHARACTERS", 100, replace_line(5, "x" * 200)),
        ("LINE_CHARACTERS", 20_000, TEXT * 10 + "x" * 50_000),
        ("COLUMNS", 4, TEXT),
    ],
    ids=lambda value: str(value)[:10].encode("ascii", "replace").decode(),
)
def test_limits(monkeypatch, limit, value, content):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(CalcheckError, match="limit"):
        read_input(content)


def test_a_stray_cell_in_the_far_corner_is_named_as_the_cause():
    book = openpyxl.load_workbook(CASES / "workbook.xlsx")
    book.worksheets[0]["XFD1048576"] = "x"
    book.save("data")
    with pytest.raises(CalcheckError, match="stray cells"):
        read_input()
