"""Hidden rows, merges, errors and formulas of an ods workbook, which calamine does not report."""

import re
from zipfile import ZipFile

from lxml import etree

from calcheck.readers.sheet_metadata import CellRange, Element, SheetMetadata, iter_elements

CONTENT_PART = "content.xml"
_NAMESPACES = {
    prefix: f"urn:oasis:names:tc:opendocument:xmlns:{prefix}:1.0"
    for prefix in ("office", "table", "text")
}
_OFFICE, _TABLE, _TEXT = (f"{{{uri}}}" for uri in _NAMESPACES.values())
_LIBREOFFICE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
# Error names are localized: #N/A is #NV in German, and Err:502 is Fehler:502.
_ERROR_TEXT = re.compile(r"#[^\W\d].*|#[¡¿].+|[^\W\d]+ ?: ?5\d\d")
# Most rows have no such cell, and XPath finds that without creating Python objects.
_HAS_SPECIAL_CELL = etree.XPath(
    "boolean(*[@table:number-rows-spanned > 1 or @table:formula or starts-with(text:p, '#')])",
    namespaces=_NAMESPACES,
)


def read_ods_metadata(archive: ZipFile) -> dict[str, SheetMetadata]:
    """Return the metadata of every sheet in the ods `archive`, by sheet name."""
    sheets, metadata, row_index = {}, SheetMetadata(), 0
    with archive.open(CONTENT_PART) as stream:
        for element in iter_elements(stream, f"{_TABLE}table", f"{_TABLE}table-row"):
            if element.tag == f"{_TABLE}table":
                sheets[element.get(f"{_TABLE}name", "")] = metadata
                metadata, row_index = SheetMetadata(), 0
            else:
                row_count = int(element.get(f"{_TABLE}number-rows-repeated", 1))
                _record_row(metadata, element, range(row_index, row_index + row_count))
                row_index += row_count
    return sheets


def _record_row(metadata: SheetMetadata, row: Element, rows: range) -> None:
    if row.get(f"{_TABLE}visibility") in {"collapse", "filter"} and any(map(len, row)):
        metadata.hidden_row_count += len(rows)
    if not _HAS_SPECIAL_CELL(row):
        return
    column_index = 0
    for cell in row:
        column_count = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        _record_cell(metadata, cell, rows, range(column_index, column_index + column_count))
        column_index += column_count


def _record_cell(metadata: SheetMetadata, cell: Element, rows: range, columns: range) -> None:
    if (row_span := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
        metadata.merged.append(CellRange(range(rows.start, rows.start + row_span), columns))
    has_formula = cell.get(f"{_TABLE}formula") is not None
    value_type, text = cell.get(f"{_OFFICE}value-type"), cell.findtext(f"{_TEXT}p")
    # OpenDocument has no error type, so programs store an error as 0 or as text.
    may_be_error = cell.get(f"{_OFFICE}value") == "0" or (has_formula and value_type != "float")
    is_marked = cell.get(f"{_LIBREOFFICE}value-type") == "error"
    if is_marked or (may_be_error and _ERROR_TEXT.fullmatch(text or "")):
        metadata.errors.append(CellRange(rows, columns))
    elif has_formula and value_type is None and text is None:
        metadata.uncalculated.append(CellRange(rows, columns))
