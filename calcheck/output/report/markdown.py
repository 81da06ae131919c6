"""report.md, for a pull-request comment or a job summary, with its details collapsed."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from calcheck.output.document import Block, Report, Section, TextTable
from calcheck.output.files import SIGNATURE
from calcheck.output.report.cells import get_column_labels, parse_status
from calcheck.text import format_count, strip_control_characters

# GitHub refuses a comment of over 65,536 characters. Bytes are never fewer, and the rest is left
# for the closing note and for what a CI job adds.
_MAX_BYTES = 64_000
# A report that is too long keeps this many rows of each table and list, trying each in turn.
_ROW_LIMITS = (None, 100, 30, 10)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "&#96;"})
# Punctuation that could start Markdown syntax.
_MARKDOWN_SYNTAX = re.compile(r"[\\*\[\]|~#]|(?<![^\W_])_|_(?![^\W_])")
# Excludes backticks, pipes and backslashes, which would need escaping in a code span in a table.
_TOKEN = re.compile(r"[\w@#$:/+=%~-]+(?:[.?]+[\w@#$:/+=%~-]+)*")
# GitHub expands these after parsing Markdown, so a backslash does not stop it. It skips code.
_GITHUB_REFERENCE = re.compile(
    r"""
    [@$]                                    # A mention, an e-mail address or math
    | \#\w | GH-\d                          # An issue
    | :// | www\.                           # A URL
    | :[\w+-]+:                             # An emoji
    | (?<![^\W_])(?<!\d\.)[\da-f]{7,40}(?![^\W_])  # A commit hash
    """,
    re.VERBOSE | re.IGNORECASE,
)
_EMOJI = {"pass": "\u2705", "fail": "\u274c", "inconclusive": "\u2754", "missing": "\u26a0\ufe0f"}


def render_markdown_report(report: Report, figures: Mapping[str, str]) -> bytes:
    """Return `report` as Markdown, linking to `figures`, which maps file names to descriptions."""
    for row_limit in _ROW_LIMITS:
        blocks = [_render_opening(report), *_render_sections(report.sections, figures, row_limit)]
        if len(text := _join_blocks(blocks)) <= _MAX_BYTES:
            return text
    kept: list[str] = []
    for block in blocks:
        if len(_join_blocks([*kept, block])) <= _MAX_BYTES:
            kept.append(block)
    return _join_blocks([*kept, _render_omission(len(blocks) - len(kept), "section")])


def _join_blocks(blocks: Sequence[str]) -> bytes:
    return ("\n\n".join(blocks) + "\n").encode()


def _render_opening(report: Report) -> str:
    verdict = f"{_EMOJI[report.verdict]} {report.verdict.upper()}: " if report.verdict else ""
    title = f"## {verdict}{_escape_text(report.title)}"
    return "\n".join([f"<!-- {SIGNATURE} -->", title, "", *_render_block(report.headline, None)])


def _render_sections(
    sections: Sequence[Section], figures: Mapping[str, str], row_limit: int | None
) -> Iterator[str]:
    for section in sections:
        images = figures if section.has_figures else {}
        parts = [f"![{description}]({name})" for name, description in images.items()]
        parts += ["\n".join(_render_block(block, row_limit)) for block in section.blocks if block]
        if not (body := "\n\n".join(parts)):
            continue
        if section.is_collapsed:
            title = _protect_references(section.title, "<code>{}</code>", _escape_html)
            yield f"<details>\n<summary>{title}</summary>\n\n{body}\n\n</details>"
        else:
            yield f"### {_escape_text(section.title)}\n\n{body}"


def _render_block(block: Block, row_limit: int | None) -> Iterator[str]:
    if isinstance(block, str):
        yield _escape_text(block)
        return
    if isinstance(block, TextTable):
        yield from _render_table(block, row_limit)
    else:
        yield from (f"- {_escape_text(item)}" for item in block[:row_limit])
    row_count = len(block.rows if isinstance(block, TextTable) else block)
    if row_limit and row_count > row_limit:
        yield f"\n{_render_omission(row_count - row_limit, 'row')}"


def _render_table(table: TextTable, row_limit: int | None) -> Iterator[str]:
    if table.caption:
        yield f"**{_escape_text(table.caption)}**\n"
    yield _render_row(list(map(_escape_text, get_column_labels(table))))
    yield _render_row(["---"] * len(table.header))
    for row in table.rows[:row_limit]:
        if len(row) == 1:
            yield _render_row([f"**{_escape_text(row[0])}**", *[""] * (len(table.header) - 1)])
        else:
            yield _render_row(list(map(_render_cell, table.header, row, strict=True)))


def _render_cell(header: str, text: str) -> str:
    status, escaped = parse_status(header, text), _escape_text(text)
    return escaped if status in {"", "pass"} else f"{_EMOJI[status]} **{escaped}**"


def _render_omission(count: int, noun: str) -> str:
    omitted = format_count(count, noun)
    return f"*Left out to fit a comment: {omitted}. See report.html or result.json.*"


def _render_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escape_text(text: str) -> str:
    return _protect_references(text, "`{}`", _escape_markdown)


def _protect_references(text: str, code_template: str, escape: Callable[[str], str]) -> str:
    """Put the tokens of `text` that GitHub would expand in `code_template`; `escape` the rest."""
    text, start, parts = strip_control_characters(text).strip(), 0, []
    for token in _TOKEN.finditer(text):
        if _GITHUB_REFERENCE.search(token[0]):
            parts += [escape(text[start : token.start()]), code_template.format(token[0])]
            start = token.end()
    return "".join([*parts, escape(text[start:])])


def _escape_markdown(text: str) -> str:
    return _escape_html(_MARKDOWN_SYNTAX.sub(r"\\\g<0>", text))


def _escape_html(text: str) -> str:
    return text.translate(_ENTITIES)
