"""Copying the rows of a text table as normalised UTF-8, which DuckDB can parse strictly."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import TextIO

import numpy as np

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.readers.encoding import build_decoding_error
from calcheck.readers.layout import DELIMITERS, SAMPLE_ROW_COUNT, detect_layout, split_fields
from calcheck.readers.read_options import ReadOptions
from calcheck.readers.source import check_row_count
from calcheck.stats.arrays import Ints

_NEWLINE = ord("\n")
_QUOTED_FIELD_OR_SPACES = re.compile(r'("[^"\n]*")|[ \t]+')


class TextCopy:
    """A working copy of the lines below the header. Empty lines stay, to keep the line numbers."""

    def __init__(self, text: TextIO, options: ReadOptions, name: str, *, is_sheet: bool) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_CHARACTERS))
        self._name, self._options, self._is_sheet, self._line_offset = name, options, is_sheet, 0
        try:
            head = self._read_head(text)
            delimiters = "," if is_sheet else DELIMITERS
            self.layout = detect_layout(head, options.column_specs, name, delimiters)
            preamble = head[: self.layout.preamble_length]
            self._line_offset = len(list(csv.reader(preamble)) if is_sheet else preamble)
            self.write_rows("".join(head[len(preamble) :]), text)
        except UnicodeError:
            raise build_decoding_error(name) from None

    def write_rows(self, head: str, text: TextIO) -> None:
        """Overwrite the copy with `head` and the rest of `text`, and count its non-empty lines."""
        line_count = self.nonempty_line_count = 0
        partial_line = ""
        with self._options.scratch_path.open("wb") as stream:
            blocks = iter(partial(text.read, limits.LINE_CHARACTERS), "")
            for block in chain([head], blocks, [None]):
                if block is None:
                    block = "\n" if partial_line else ""
                self._check_length(partial_line + block.partition("\n")[0], line_count + 1)
                lines, _, partial_line = f"\n{partial_line}{block}".rpartition("\n")
                content, first_bytes = self._normalise_lines(lines + "\n")
                stream.write(content[1:])
                line_count += len(first_bytes)
                self.nonempty_line_count += int(np.count_nonzero(first_bytes != _NEWLINE))
                check_row_count(self.nonempty_line_count, self._name)

    def locate_line(self, line_number: int) -> str:
        """Return the location in the input of the copy's one-based `line_number`."""
        return f"{'row' if self._is_sheet else 'line'} {self._line_offset + line_number}"

    def iter_records(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's line number in the copy and its fields. Slow: for error reports only."""
        with self._options.scratch_path.open(encoding="utf-8", newline="\n") as stream:
            reader = csv.reader(stream, delimiter=self.layout.delimiter, skipinitialspace=True)
            line_number = 1
            try:
                for fields in reader:
                    if fields:
                        yield line_number, fields
                    line_number = 1 + (line_number if self._is_sheet else reader.line_num)
            except csv.Error:
                raise self.build_error(line_number, "opens a quote that is never closed") from None

    def build_error(self, line_number: int, problem: str) -> CalcheckError:
        """Return the error for a `problem` at the copy's `line_number`."""
        return CalcheckError(
            f"{self._name}, {self.locate_line(line_number)} {problem}. Fix or remove that line. "
            "A field that holds the delimiter or a quote belongs in double quotes, "
            'with inner quotes doubled ("").'
        )

    def _read_head(self, text: TextIO) -> list[str]:
        lines = iter(partial(text.readline, limits.LINE_CHARACTERS + 1), "")
        head: list[str] = []
        for line in islice(lines, limits.HEADER_LINES + SAMPLE_ROW_COUNT):
            self._check_length(line, len(head) + 1)
            head.append(line)
        return head or [""]

    def _normalise_lines(self, block: str) -> tuple[bytes, Ints]:
        """Encode a `block` that starts and ends with a newline, blanking rows of empty fields."""
        padding, block = f" \t\x1a{self.layout.delimiter}", self._collapse_spaces(block)
        content, first_bytes = _encode_lines(block)
        # Most blocks have no line that begins like an empty row, and skip the slow search.
        if not np.isin(first_bytes, list(f'{padding}"\n'.encode()), kind="table").any():
            return content, first_bytes
        block = re.sub(rf'\n(?:[{re.escape(padding)}]|"")+(?=\n)', self._replace_empty_row, block)
        if self._options.verbatim and self.layout.field_count == 1:
            block = re.sub("\n(?=\n)", '\n""', block)
        return _encode_lines(block)

    def _replace_empty_row(self, match: re.Match[str]) -> str:
        is_row = len(split_fields(match[0][1:], self.layout.delimiter)) == self.layout.field_count
        return match[0] if self._options.verbatim and is_row else "\n"

    def _collapse_spaces(self, block: str) -> str:
        """Make a run of spaces one delimiter, and drop the padding that would hide a quote."""
        delimiter = self.layout.delimiter
        if delimiter != " ":
            if '"' not in block or '  "' not in block:  # One character is far faster to find.
                return block
            # The match covers the whole quoted field, so that no space inside it is dropped.
            field = r'"[^"]*(?:""[^"]*)*"?'
            return re.sub(rf"({re.escape(delimiter)}|\n) *({field})", r"\1\2", block)
        if "  " in block or "\t" in block:
            block = _QUOTED_FIELD_OR_SPACES.sub(lambda match: match[1] or " ", block)
        return block.replace("\n ", "\n").replace(" \n", "\n")

    def _check_length(self, line: str, line_number: int) -> None:
        if len(line) > limits.LINE_CHARACTERS:
            raise CalcheckError(
                f"{self._name}, {self.locate_line(line_number)} is longer than the limit of "
                f"{limits.LINE_CHARACTERS:,} characters. Check that this is a table."
            )


def _encode_lines(block: str) -> tuple[bytes, Ints]:
    """Return `block` in UTF-8, and the byte that follows each of its newlines."""
    content = block.encode()
    codes = np.frombuffer(content, np.uint8)
    return content, codes[1:][np.flatnonzero(codes[:-1] == _NEWLINE)]
