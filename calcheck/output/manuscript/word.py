"""Rendering a manuscript as a Word file."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from io import BytesIO
from zipfile import ZipFile

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_COLOR_INDEX
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Length, Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph

from calcheck.output.document import TextTable
from calcheck.output.files import SIGNATURE
from calcheck.output.manuscript.model import (
    Manuscript,
    ManuscriptFigure,
    Passage,
    Placeholder,
    use_minus_signs,
)
from calcheck.text import strip_control_characters

_PAGE_WIDTH, _PAGE_HEIGHT, _MARGIN = Mm(210), Mm(297), Mm(22)
_TEXT_WIDTH, _MAX_FIGURE_HEIGHT = _PAGE_WIDTH - 2 * _MARGIN, Mm(200)
_MAX_UNBROKEN_ROWS = 35  # A longer table may continue on the next page.
_MAX_COLUMN_CHARACTERS, _MAX_WORD_CHARACTERS = 45, 16
_CHARACTER_WIDTH, _CELL_PADDING = Mm(1.6), Mm(4.5)
_TABLE_STYLE, _FOOTNOTE_STYLE = "Journal Table", "Table Footnote"
_RULE = 'w:val="single" w:sz="6" w:space="0" w:color="000000"'
# python-docx has no interface for a table style's borders.
_TABLE_STYLE_XML = f"""
<w:style {nsdecls("w")} w:type="table" w:customStyle="1" w:styleId="JournalTable">
  <w:name w:val="{_TABLE_STYLE}"/><w:basedOn w:val="TableNormal"/>
  <w:pPr><w:spacing w:before="30" w:after="30" w:line="240" w:lineRule="auto"/></w:pPr>
  <w:rPr><w:sz w:val="17"/></w:rPr>
  <w:tblPr><w:tblBorders><w:top {_RULE}/><w:bottom {_RULE}/></w:tblBorders></w:tblPr>
  <w:tblStylePr w:type="firstRow">
    <w:rPr><w:b/></w:rPr><w:tcPr><w:tcBorders><w:bottom {_RULE}/></w:tcBorders></w:tcPr>
  </w:tblStylePr>
</w:style>"""


def render_word_file(
    manuscript: Manuscript, checklist: TextTable, get_image: Callable[[str], bytes]
) -> bytes:
    """Return manuscript.docx for `manuscript`, with the reporting `checklist` as an appendix.

    `get_image` returns the PNG of a figure by its name, and is called after the text is written.
    """
    document = _create_document(manuscript.title)
    _add_passages(document, "Methods", manuscript.methods)
    _add_passages(document, "Results", manuscript.results)
    document.add_heading("References")
    for number, reference in enumerate(manuscript.references, 1):
        document.add_paragraph(f"{number}. {reference}", "List")
    _add_page_heading(document, "Tables")
    for table in manuscript.tables:
        _add_caption(document, table.label, table.content.caption, is_above=True)
        _add_table(document, table.content)
        document.add_paragraph(strip_control_characters(table.footnote), _FOOTNOTE_STYLE)
    if manuscript.figures:
        _add_page_heading(document, "Figures")
    for figure in manuscript.figures:
        _add_figure(document, figure, get_image(figure.name))
    _add_page_heading(document, "Reporting checklist")
    _add_caption(document, "Appendix", checklist.caption, is_above=True)
    _add_table(document, checklist)
    return _save_with_signature(document)


def _create_document(title: str) -> Document:
    document = docx.Document()
    properties = document.core_properties
    properties.title, properties.comments = title, SIGNATURE
    properties.author = properties.last_modified_by = ""
    properties.created = properties.modified = datetime.now(UTC)
    section = document.sections[0]
    section.page_width, section.page_height = _PAGE_WIDTH, _PAGE_HEIGHT
    section.left_margin = section.right_margin = _MARGIN
    styles = document.styles
    styles.element.append(parse_xml(_TABLE_STYLE_XML))
    styles["Normal"].font.name = "Times New Roman"
    styles["Title"].font.size = Pt(18)
    for name in ("Title", "Heading 1", "Heading 2", "Caption"):
        styles[name].font.color.rgb = RGBColor(0, 0, 0)
    styles["Caption"].font.bold, styles["Caption"].font.size = False, Pt(10)
    styles["Caption"].paragraph_format.space_after = Pt(6)
    footnote = styles.add_style(_FOOTNOTE_STYLE, WD_STYLE_TYPE.PARAGRAPH)
    footnote.base_style, footnote.font.size = styles["Normal"], Pt(8)
    footnote.paragraph_format.space_before = Pt(3)
    footnote.paragraph_format.space_after = Pt(18)
    document.add_heading(title, 0)
    return document


def _add_page_heading(document: Document, title: str) -> None:
    document.add_heading(title).paragraph_format.page_break_before = True


def _add_passages(document: Document, title: str, passages: Sequence[Passage]) -> None:
    document.add_heading(title)
    for passage in passages:
        document.add_heading(strip_control_characters(passage.title), 2)
        for item in passage.paragraphs:
            if isinstance(item, Placeholder):
                text = strip_control_characters(f"[Author: {item.text}]")
                document.add_paragraph().add_run(text).font.highlight_color = WD_COLOR_INDEX.YELLOW
            else:
                document.add_paragraph(strip_control_characters(item))


def _add_caption(document: Document, label: str, caption: str, *, is_above: bool) -> None:
    paragraph = document.add_paragraph(style="Caption")
    paragraph.paragraph_format.keep_with_next = is_above
    paragraph.paragraph_format.keep_together = True
    paragraph.add_run(f"{label}. ").bold = True
    paragraph.add_run(strip_control_characters(f"{caption.rstrip('.')}."))


def _add_table(document: Document, content: TextTable) -> None:
    table = document.add_table(0, len(content.header), _TABLE_STYLE)
    table.autofit = False
    for column, width in zip(table.columns, _compute_column_widths(content), strict=True):
        column.width = width
    is_unbroken = len(content.rows) <= _MAX_UNBROKEN_ROWS
    for texts in (content.header, *content.rows):
        cells = table.add_row().cells
        is_heading = len(texts) == 1
        if is_heading:
            cells[0].merge(cells[-1])
        for cell, text in zip(cells, [texts[0], *map(use_minus_signs, texts[1:])], strict=False):
            _fill_cell(cell.paragraphs[0], text, is_heading=is_heading)
        if is_unbroken or is_heading:
            cells[0].paragraphs[0].paragraph_format.keep_with_next = True
    header_row, *_ = table_rows = document.element.body.tbl_lst[-1].tr_lst
    for row in table_rows:
        row.get_or_add_trPr().append(OxmlElement("w:cantSplit"))
    header_row.get_or_add_trPr().append(OxmlElement("w:tblHeader"))


def _fill_cell(paragraph: Paragraph, text: str, *, is_heading: bool) -> None:
    run = paragraph.add_run(strip_control_characters(text).strip())
    if is_heading:
        run.bold = run.italic = True
    if text.startswith("  "):
        paragraph.paragraph_format.left_indent = Mm(4)


def _compute_column_widths(content: TextTable) -> list[Length]:
    """Return widths that fit each column's longest word, and share the rest by the cells' text."""
    rows = [row for row in content.rows if len(row) == len(content.header)]
    minimum_widths, weights = [], []
    for header, *cells in zip(content.header, *rows, strict=True):
        longest_word = max(map(len, " ".join([header, *cells]).split()), default=0)
        longest_cell = min(max(map(len, cells), default=0), _MAX_COLUMN_CHARACTERS)
        word_length = min(longest_word, _MAX_WORD_CHARACTERS)
        minimum_widths.append(_CELL_PADDING + _CHARACTER_WIDTH * word_length)
        weights.append(max(longest_cell - word_length, 0) + 1)
    spare_width = max(_TEXT_WIDTH - sum(minimum_widths), 0)
    widths = [
        width + spare_width * weight // sum(weights)
        for width, weight in zip(minimum_widths, weights, strict=True)
    ]
    return [Length(_TEXT_WIDTH * width // sum(widths)) for width in widths]


def _add_figure(document: Document, figure: ManuscriptFigure, image: bytes) -> None:
    paragraph = document.add_paragraph()
    paragraph.paragraph_format.keep_with_next = True
    picture = paragraph.add_run().add_picture(BytesIO(image))
    scale = min(1, _TEXT_WIDTH / picture.width, _MAX_FIGURE_HEIGHT / picture.height)
    picture.width = Length(round(scale * picture.width))
    picture.height = Length(round(scale * picture.height))
    _add_caption(document, figure.label, figure.caption, is_above=False)


def _save_with_signature(document: Document) -> bytes:
    """Return `document` with the signature as its archive's comment, which is not compressed.

    A word processor drops the comment on saving, so a later run never replaces an edited file.
    """
    stream = BytesIO()
    document.save(stream)
    with ZipFile(stream, "a") as archive:
        archive.comment = SIGNATURE.encode()
    return stream.getvalue()
