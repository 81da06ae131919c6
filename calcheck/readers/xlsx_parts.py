"""Hidden rows, merges and formulas of an xlsx workbook, read in one pass over a sheet's XML."""

import io
import re
from string import ascii_uppercase
from typing import cast
from zipfile import ZipFile

from lxml import etree

from calcheck.readers.sheet_metadata import CellRange, Element, SheetMetadata, iter_elements

WORKBOOK_PART = "xl/workbook.xml"
_STYLES_PART = "xl/styles.xml"
_TRUE, _FALSE = {"1", "true"}, {"0", "false"}
_PLACEHOLDERS = {("n", "0"), ("str", None)}  # A cell's type and its stored value.
_BUILT_IN_DURATION_FORMAT = "46"
_ELAPSED_TIME_CODE = re.compile(r"\[[hms]+\]", re.IGNORECASE)


def read_xlsx_metadata(archive: ZipFile, sheet_name: str) -> SheetMetadata:
    """Return the metadata of the sheet `sheet_name` in the xlsx `archive`."""
    workbook, metadata = _parse_part(archive, WORKBOOK_PART), SheetMetadata()
    needs_recalculation = any(
        properties.get("fullCalcOnLoad") in _TRUE or properties.get("calcOnSave") in _FALSE
        for properties in workbook.iter("{*}calcPr")
    )
    row_index = -1
    with archive.open(_find_sheet_part(archive, workbook, sheet_name)) as stream:
        for element in iter_elements(stream, "{*}row", "{*}mergeCell"):
            if reference := element.get("ref"):  # Of the two tags, only mergeCell has this.
                metadata.merged.append(_parse_range(reference))
            else:
                row_index = int(element.get("r", row_index + 2)) - 1
                metadata.hidden_row_count += element.get("hidden") in _TRUE
                for formula in element.iter("{*}f"):
                    _record_formula(metadata, formula, row_index, needs_recalculation)
    return metadata


def remove_duration_styles(content: bytes) -> bytes:
    """Return the workbook `content` with durations as numbers of days, which cannot overflow."""
    copy = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as source, ZipFile(copy, "w") as target:
        styles = _parse_part(source, _STYLES_PART)
        for style in styles.iter("{*}xf"):
            if style.get("numFmtId") == _BUILT_IN_DURATION_FORMAT:
                style.set("numFmtId", "0")
        for number_format in styles.iter("{*}numFmt"):
            if _ELAPSED_TIME_CODE.search(number_format.get("formatCode", "")):
                number_format.set("formatCode", "0")
        for name in source.namelist():
            part = etree.tostring(styles) if name == _STYLES_PART else source.read(name)
            target.writestr(name, part)
    return copy.getvalue()


def _parse_part(archive: ZipFile, name: str) -> Element:
    return etree.fromstring(archive.read(name), etree.XMLParser(resolve_entities=False))


def _find_sheet_part(archive: ZipFile, workbook: Element, sheet_name: str) -> str:
    sheet = {sheet.get("name"): sheet for sheet in workbook.iter("{*}sheet")}[sheet_name]
    # The attribute's namespace differs between transitional and strict workbooks.
    relation_id = {etree.QName(key).localname: value for key, value in sheet.items()}["id"]
    relations = _parse_part(archive, "xl/_rels/workbook.xml.rels").iter("{*}Relationship")
    target = {link.get("Id"): link.get("Target", "") for link in relations}[str(relation_id)]
    path = target[1:] if target.startswith("/") else f"xl/{target}"
    return {name.casefold(): name for name in archive.namelist()}[path.casefold()]


def _record_formula(
    metadata: SheetMetadata, formula: Element, row_index: int, needs_recalculation: bool
) -> None:
    cell, stored = cast("Element", formula.getparent()), formula.getnext()  # v follows f.
    value, cell_type = None if stored is None else stored.text, cell.get("t", "n")
    # A formula whose result is empty text has a text type, and does have a value.
    if not value and cell_type not in {"str", "inlineStr"}:
        metadata.uncalculated.append(_find_formula_range(formula, cell, row_index))
    elif not needs_recalculation:
        return
    elif (cell_type, value) in _PLACEHOLDERS:
        metadata.placeholders.append(_find_formula_range(formula, cell, row_index))
    else:
        metadata.last_calculated_row[_find_column_index(cell)] = row_index


def _find_formula_range(formula: Element, cell: Element, row_index: int) -> CellRange:
    """Return the cells that `formula` computes: `cell`, or the whole range of an array formula."""
    if formula.get("t") == "array" and (reference := formula.get("ref")):
        return _parse_range(reference)
    column_index = _find_column_index(cell)
    return CellRange(range(row_index, row_index + 1), range(column_index, column_index + 1))


def _find_column_index(cell: Element) -> int:
    """Return the column of `cell`. One without a reference follows its previous sibling."""
    offset = 0
    while not (reference := cell.get("r")):
        if (previous := cell.getprevious()) is None:
            return offset
        cell, offset = previous, offset + 1
    return _parse_column_index(reference) + offset


def _parse_range(reference: str) -> CellRange:
    """Return the cells of a `reference` such as `A2:B4` or `A2`."""
    corners = reference.replace("$", "").upper().split(":")
    rows = [int(corner.lstrip(ascii_uppercase)) - 1 for corner in corners]
    columns = list(map(_parse_column_index, corners))
    return CellRange(range(min(rows), max(rows) + 1), range(min(columns), max(columns) + 1))


def _parse_column_index(reference: str) -> int:
    number = 0
    for letter in reference.rstrip("0123456789").upper():
        number = number * len(ascii_uppercase) + ascii_uppercase.index(letter) + 1
    return number - 1
