"""tables.tex: a manuscript's tables, as a document that pdflatex compiles."""

import re
from collections import Counter
from collections.abc import Sequence
from math import ceil

from calcheck.output.document import TextTable
from calcheck.output.files import SIGNATURE
from calcheck.output.manuscript.latex_escaping import escape_latex
from calcheck.output.manuscript.model import Manuscript, ManuscriptTable

_PREAMBLE = rf"""% {SIGNATURE}. Compile it twice with pdflatex, or copy a table into your paper,
% which then needs the packages array, booktabs and longtable.
\documentclass[a4paper]{{article}}
\usepackage[T1]{{fontenc}}
\usepackage{{lmodern,array,booktabs,longtable}}
\usepackage[margin=20mm]{{geometry}}
\begin{{document}}"""
_LINE_LENGTH = 108  # The characters that fit the text width in \footnotesize.
_COLUMN_PADDING = 2  # Characters: twice the \tabcolsep of 4pt.
_SLACK_RATIO = 1.15  # Allows for letters that are wider than digits.
_MIN_WIDTH_PROPORTION = 0.6  # A narrower table would have a tall footnote.
_MAX_LABEL_LENGTH = 24  # Characters that the first column keeps while others can still wrap.
_MAX_UNBROKEN_LINE_COUNT = 25  # Under half a page. A table of at most this many stays on one.
_MAX_VALUE_LENGTH = 36  # A column with a longer cell is prose, and is aligned left.
_INTERVAL = re.compile(r"\([^()]{1,22}\)|\S+")


def render_latex_tables(manuscript: Manuscript, equation: str = "") -> bytes:
    """Return tables.tex, with every table of `manuscript` and any update's `equation`."""
    parts, kind_counts = [_PREAMBLE], Counter[str]()
    for table in manuscript.tables:
        kind_counts[table.kind] += 1
        suffix = f"-{kind_counts[table.kind]}" if kind_counts[table.kind] > 1 else ""
        parts.append(_render_table(table, f"tab:{table.kind}{suffix}"))
    if equation:
        lines = "\n\n".join(map(escape_latex, equation.splitlines()))
        parts.append(f"\\subsection*{{The updated model}}\n{{\\raggedright\\small\n{lines}\\par}}")
    return "\n\n".join([*parts, "\\end{document}\n"]).encode()


def _render_table(table: ManuscriptTable, key: str) -> str:
    """Return `table` as a longtable with the label `key`. Each page repeats its header."""
    content, column_count = table.content, len(table.content.header)
    header = " & ".join(rf"\textbf{{{escape_latex(cell)}}}" for cell in content.header)
    head = ["\\toprule", rf"{header} \\", "\\midrule"]
    number = table.label.removeprefix("Table ")
    columns = _list_columns(content)
    widths = _compute_column_widths(content.header, columns)
    # The table's proportion of the text width.
    proportion = min(max(_SLACK_RATIO * sum(widths) / _LINE_LENGTH, _MIN_WIDTH_PROPORTION), 1)
    footnote = _render_spanning_cell(escape_latex(table.footnote), column_count, proportion)
    return "\n".join(
        [
            r"\begingroup\footnotesize",
            r"\setlength{\tabcolsep}{4pt}\setlength{\LTcapwidth}{\linewidth}",
            r"\renewcommand{\arraystretch}{1.2}",
            *([] if number.isdigit() else [rf"\renewcommand{{\thetable}}{{{number}}}"]),
            r"\begin{longtable}{",
            *_render_columns(columns, [proportion * width / sum(widths) for width in widths]),
            "}",
            rf"\caption{{{escape_latex(content.caption)}}}\label{{{key}}} \\",
            *head,
            r"\endfirsthead",
            r"\caption[]{(continued)} \\",
            *head,
            r"\endhead",
            r"\bottomrule",
            r"\endfoot",
            r"\bottomrule",
            *([footnote + r" \\"] if table.footnote else []),
            r"\endlastfoot",
            *_render_rows(content, widths, proportion),
            r"\end{longtable}",
            r"\endgroup",
        ]
    )


def _render_rows(table: TextTable, widths: Sequence[float], proportion: float) -> list[str]:
    column_count, lines = len(table.header), []
    line_count = sum(
        max(ceil(len(cell) / width) for cell, width in zip(row, widths, strict=False))
        for row in table.rows
    )
    is_short = line_count <= _MAX_UNBROKEN_LINE_COUNT
    for index, (first, *others) in enumerate(table.rows, 1):
        label = (r"\hangindent=1em\quad " if first.startswith(" ") else "") + escape_latex(
            first.strip()
        )
        is_heading = not others and column_count > 1
        line = " & ".join([label, *map(_render_cell, others)])
        if is_heading:
            line = _render_spanning_cell(rf"\textit{{{label}}}", column_count, proportion)
        # The star forbids a page break after the row.
        is_joined = (is_heading or is_short) and index < len(table.rows)
        lines.append(line + (r" \\*" if is_joined else r" \\"))
    return lines


def _render_cell(text: str) -> str:
    """Return `text` escaped, with a penalty on line breaks within an interval in brackets."""
    return re.sub(r"(\(\S+) to (\S+\))", r"\1~to\\penalty900\\ \2", escape_latex(text))


def _render_spanning_cell(latex: str, column_count: int, proportion: float) -> str:
    length = rf"\dimexpr{proportion:.4f}\linewidth-3\tabcolsep"
    column = rf">{{\raggedright\arraybackslash}}p{{{length}}}"
    return rf"\multicolumn{{{column_count}}}{{{column}}}{{{latex}}}"


def _list_columns(table: TextTable) -> list[list[str]]:
    """Return the cells of each column of `table`, without the header and the headings."""
    rows = [row for row in table.rows if len(row) > 1 or len(table.header) == 1]
    return [[row[index] for row in rows if index < len(row)] for index in range(len(table.header))]


def _render_columns(columns: Sequence[Sequence[str]], widths: Sequence[float]) -> list[str]:
    """Return the specifications of `columns`, whose `widths` are proportions of the text width."""
    lines = []
    for index, (cells, width) in enumerate(zip(columns, widths, strict=True)):
        is_text = index == 0 or any(len(cell) > _MAX_VALUE_LENGTH for cell in cells)
        alignment = "raggedright" if is_text else "raggedleft"
        length = rf"\dimexpr{width - 5e-5:.4f}\linewidth-2\tabcolsep"
        lines.append(rf"  >{{\{alignment}\arraybackslash}}p{{{length}}}")
    return lines


def _compute_column_widths(header: Sequence[str], columns: Sequence[Sequence[str]]) -> list[float]:
    """Return the widths of `columns` in characters, wrapping as little as `_LINE_LENGTH` allows."""
    # Each column's width when it wraps at any space, outside intervals, only in a label, or never.
    levels = [
        _measure_column(title, cells, is_label=index == 0)
        for index, (title, cells) in enumerate(zip(header, columns, strict=True))
    ]
    narrower, *wider_levels = zip(*levels, strict=True)
    for wider in wider_levels:
        if sum(wider) > max(_LINE_LENGTH, sum(narrower)):
            ratio = max(0, _LINE_LENGTH - sum(narrower)) / (sum(wider) - sum(narrower))
            return [low + ratio * (high - low) for low, high in zip(narrower, wider, strict=True)]
        narrower = wider
    return list(narrower)


def _measure_column(title: str, cells: Sequence[str], *, is_label: bool) -> list[float]:
    """Return four ascending widths of a column, with its padding."""
    cells = [cell.replace("-", "--") for cell in cells]  # A minus sign is nearly two digits wide.
    title_width = 1.3 * max(map(len, title.split()), default=1)  # Bold letters are wider.
    word_width = max((len(word) for cell in cells for word in cell.split()), default=1)
    interval_width = max(
        (len(part) for cell in cells for part in _INTERVAL.findall(cell)), default=1
    )
    cell_width = max(map(len, cells), default=1)
    widths = [
        min(max(title_width, 1.1 * word_width), _MAX_LABEL_LENGTH),
        min(cell_width if is_label else interval_width, _MAX_LABEL_LENGTH),
        min(cell_width, _MAX_LABEL_LENGTH),
        max(cell_width + 2, 1.2 * len(title)),
    ]
    return [max(widths[: index + 1]) + _COLUMN_PADDING for index in range(len(widths))]
