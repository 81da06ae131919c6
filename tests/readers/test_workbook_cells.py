"""Formulas, merged cells, errors and hidden rows of xlsx and ods workbooks."""

import zipfile
from datetime import timedelta
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

from calcheck.errors import CalcheckError
from tests.readers.support import read_input
from tests.support import ROOT, list_codes

FORMATS = ROOT / "tests/data/faults/formats"
ROWS = [["outcome", "risk"], [0, 0.2], [1, 0.4], [0, 0.3], [1, 0.6]]


def write_formulas(values, calculation_mode="auto"):
    with xlsxwriter.Workbook("data.xlsx") as workbook:
        workbook.set_calc_mode(calculation_mode)
        sheet = workbook.add_worksheet()
        for index, row in enumerate(ROWS):
            sheet.write_row(index, 0, row)
        sheet.write_formula(0, 2, '="flag"', None, "flag")
        for index, value in enumerate(values, 1):
            sheet.write_formula(index, 2, f"=IF(B{index + 1}>0.35,1,0)", None, value)


def write_xlsx(rows, merged=()):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for reference in merged:
        workbook.active.merge_cells(reference)
    workbook.save("data.xlsx")


def format_ods_cell(value, attributes="", text=None):
    if isinstance(value, str):
        attributes += ' office:value-type="string"'
    else:
        attributes += f' office:value-type="float" office:value="{value}"'
    return f"<table:table-cell {attributes}><text:p>{text or value}</text:p></table:table-cell>"


def format_ods_row(*cells, attributes=""):
    cells = (cell if str(cell).startswith("<") else format_ods_cell(cell) for cell in cells)
    return f"<table:table-row {attributes}>{''.join(cells)}</table:table-row>"


def write_ods(*rows):
    namespaces = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{prefix}:1.0"'
        for prefix in ("office", "table", "text")
    )
    sheets = {"notes": [format_ods_row("A note")], "data": rows}
    tables = "".join(
        f'<table:table table:name="{name}">{"".join(rows)}</table:table>'
        for name, rows in sheets.items()
    )
    with zipfile.ZipFile("data.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>{tables}"
            "</office:spreadsheet></office:body></office:document-content>",
        )


def test_placeholder_zeros_in_a_predictor_are_refused(run_refused):
    message = run_refused(FORMATS / "xlsxwriter.xlsx", "--model", FORMATS / "model.yaml")
    assert "without their values, as in cell D601" in " ".join(message.split())


@pytest.mark.parametrize("calculation_mode", ["auto", "manual"])
def test_placeholder_zeros_are_refused_only_in_a_needed_column(calculation_mode):
    write_formulas([0, 0, 0, 0], calculation_mode)
    assert read_input(name="data.xlsx").input.rows_used == 4
    with pytest.raises(CalcheckError, match="'flag' has formulas"):
        read_input(name="data.xlsx", by=("flag",))


def test_zeros_beside_other_supplied_values_are_results():
    write_formulas([0, 1, 0, 1])
    assert read_input(name="data.xlsx", by=("flag",)).groupings[0].codes.tolist() == [0, 1, 0, 1]


def test_array_formula_covers_its_whole_range():
    with xlsxwriter.Workbook("data.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(ROWS):
            sheet.write_row(index, 0, row)
        sheet.write_row(0, 2, ["first", "second"])
        sheet.write_array_formula("C2:D5", "{=A2:B5}")
    with pytest.raises(CalcheckError, match="cell D5"):
        read_input(name="data.xlsx", by=("second",))


def test_apply_does_not_copy_placeholder_zeros(run_cli):
    write_formulas([0, 0, 0, 0])
    Path("model.yaml").write_text("intercept: 0\nterms:\n  risk: 1\n")
    process = run_cli("apply", "model.yaml", "data.xlsx")
    assert [line.split(",")[2] for line in process.stdout.splitlines()] == ["flag", "", "", "", ""]
    assert "copied as empty cells" in process.stderr


def test_apply_keeps_durations_in_hours(run_cli):
    write_xlsx([["x", "stay"], [1, timedelta(hours=36)]])
    Path("model.yaml").write_text("intercept: 0\nterms:\n  x: 1\n")
    assert "1,36:00:00," in run_cli("apply", "model.yaml", "data.xlsx").stdout


def test_merged_identifiers_cluster_their_rows(run_json):
    slope = run_json(FORMATS / "merged_id.xlsx")["models"][0]["metrics"]["slope"]
    assert (slope["lower"], slope["upper"]) == pytest.approx((0.67, 1.73), abs=0.006)


def test_merge_across_all_columns_duplicates_no_row():
    write_xlsx([*ROWS[:2], [], *ROWS[2:]], merged=["A2:A3", "B2:B3"])
    assert read_input(name="data.xlsx").input.rows_read == 4


@pytest.mark.parametrize(
    ("header", "merged"),
    [
        ([["outcome", "risk", "labs"], [None, None, "sodium"]], ["A1:A2", "B1:B2"]),
        ([["outcome", "model"], [None, "risk"]], ["A1:A2"]),
    ],
)
def test_merged_header_cells_are_not_values(header, merged):
    write_xlsx([*header, *ROWS[1:]], merged)
    assert read_input(name="data.xlsx").predictions[0].risk.tolist() == [0.2, 0.4, 0.3, 0.6]


@pytest.mark.parametrize("text", ["#N/A", "#DIV/0!", "#NV", "Err:502"])
def test_ods_error_stored_as_zero_is_missing(text):
    error = format_ods_cell(0, 'table:formula="of:=NA()"', text)
    write_ods(
        *(format_ods_row(*row) for row in ROWS),
        format_ods_row(error, 0.5, attributes='table:number-rows-repeated="2"'),
        format_ods_row(format_ods_cell(0, 'table:formula="of:=1-1"'), 0.1),
    )
    cohort = read_input(name="data.ods")
    assert cohort.input.dropped["missing_outcome"] == 2
    assert cohort.predictions[0].risk.tolist() == [0.2, 0.4, 0.3, 0.6, 0.1]


def test_ods_merged_cells_and_hidden_rows():
    covered, span = "<table:covered-table-cell/>", 'table:number-rows-spanned="2"'
    padding = '<table:table-cell table:number-columns-repeated="2"/>'
    write_ods(
        format_ods_row("outcome", "risk", "a", "b", "site"),
        format_ods_row(0, 0.2, padding, format_ods_cell("north", span)),
        format_ods_row(1, 0.4, padding, covered, attributes='table:visibility="filter"'),
        format_ods_row(0, 0.3, padding, format_ods_cell("south", span)),
        format_ods_row(1, 0.6, padding, covered),
    )
    cohort = read_input(name="data.ods", by=("site",))
    assert cohort.groupings[0].codes.tolist() == [0, 0, 1, 1]
    assert "hidden_rows" in list_codes(cohort.notes)


def test_ods_formula_without_a_value_is_refused():
    formula = '<table:table-cell table:formula="of:=1-1"/>'
    write_ods(*(format_ods_row(*row) for row in ROWS), format_ods_row(formula, 0.5))
    with pytest.raises(CalcheckError, match="cell A6"):
        read_input(name="data.ods")
