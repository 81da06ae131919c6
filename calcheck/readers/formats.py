"""Choosing a file's reader by its content. To support another format, add it to `_FORMATS`."""

import codecs
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import IO, NamedTuple

from calcheck.errors import CalcheckError
from calcheck.progress import report_progress
from calcheck.readers import statistical_files
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.delimited import DelimitedTable
from calcheck.readers.encoding import open_text
from calcheck.readers.read_options import ReadOptions
from calcheck.readers.scratch import create_scratch_file
from calcheck.readers.source import Source, build_scratch_error, read_prefix
from calcheck.readers.table import FileTable
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
lazy from calcheck.readers.duckdb_file import open_duckdb_file
lazy from calcheck.readers.json_lines import open_json
lazy from calcheck.readers.parquet import open_parquet_directory, open_parquet_file
lazy from calcheck.readers.sqlite_file import open_sqlite_file
lazy from calcheck.readers.workbook import open_workbook


class _Format(NamedTuple):
    signature: bytes  # A regular expression that matches the start of the file.
    reader: Callable[[IO[bytes], ReadOptions], FileTable]  # A lambda keeps its import lazy.
    settings: Collection[str] = ()  # Those of `_FORMAT_SETTINGS` that the reader uses.


_FORMAT_SETTINGS = ("sheet", "table", "encoding")
_FORMATS = (  # The first match wins.
    _Format(rb"PK\x03\x04|\xd0\xcf\x11\xe0", lambda *args: open_workbook(*args), {"sheet"}),
    _Format(rb"PAR1\x15", lambda *args: open_parquet_file(*args)),
    _Format(rb"SQLite format 3\x00", lambda *args: open_sqlite_file(*args), {"table"}),
    _Format(rb"(?s).{8}DUCK..\x00{6}", lambda *args: open_duckdb_file(*args), {"table"}),
    _Format(statistical_files.SIGNATURE, statistical_files.StatisticalTable, {"encoding"}),
    _Format(rb"", lambda *args: _open_text_table(*args), {"encoding"}),
)
_UNSUPPORTED_FORMATS = {
    (b"7z\xbc\xaf",): "compressed, but not with gzip, zstd, bz2 or xz",
    (b"RDX", b"X\n\0\0"): "an R data file",
    (b"ARROW1",): "a Feather file",
    (b"%PDF",): "a PDF",
}
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*(?P<array>\[)?\s*\{\s*["}]')


@contextmanager
def open_table(
    source: Source,
    column_specs: Sequence[ColumnSpec],
    settings: DataSettings,
    *,
    verbatim: bool = False,
) -> Iterator[FileTable]:
    """Yield the table in `source` whose header has `column_specs`, then close `source`.

    `verbatim` preserves empty rows, line breaks and local times, so that `apply` can copy them.
    """
    content = source.content
    try:
        with nullcontext() if isinstance(content, list) else content, create_scratch_file() as path:
            options = ReadOptions(
                source,
                column_specs,
                path,
                settings.decimal,
                settings.encoding,
                settings.sheet,
                settings.table,
                verbatim,
            )
            yield _open_content(options)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise build_scratch_error(source.name, error) from None


def _open_content(options: ReadOptions) -> FileTable:
    source = options.source
    if isinstance(source.content, list):
        source.notes += _build_unused_setting_notes(options, ())
        return open_parquet_directory(source.content, options)
    prefix = read_prefix(source.content)
    file_format = next(entry for entry in _FORMATS if re.match(entry.signature, prefix))
    table = file_format.reader(source.content, options)
    source.notes += _build_unused_setting_notes(options, file_format.settings)
    return table


def _build_unused_setting_notes(options: ReadOptions, used: Collection[str]) -> list[Note]:
    """These are not errors, as one config also serves the test data and the files for `apply`."""
    subject = f"does not apply to the format of {options.source.name}."
    unused = [name for name in _FORMAT_SETTINGS if name not in used and getattr(options, name)]
    return [Note("unused_setting", f"{format_setting(name)} {subject}") for name in unused]


def _open_text_table(stream: IO[bytes], options: ReadOptions) -> FileTable:
    source, prefix = options.source, read_prefix(stream)
    for signatures, description in _UNSUPPORTED_FORMATS.items():
        if prefix.startswith(signatures):
            raise CalcheckError(f"{source.name} is {description}. Save it as CSV, xlsx or Parquet.")
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    text = open_text(stream, source.name, options.encoding)
    if not codecs.lookup(text.encoding).name.startswith("utf"):
        source.legacy_encoding = text.encoding
    if text.encoding == "cp1252" and options.encoding is None:
        message = (
            "The text was read as Windows-1252. If letters look wrong, name the file's encoding, "
            f"such as {format_setting('encoding', 'cp1250')} (Central European) or cp1251 "
            f"(Cyrillic)."
        )
        source.encoding_notes.append(Note("read_as_western", message))
    with report_progress("Checking lines", lambda: stream.tell() / size):
        if json_start := _JSON_START.match(prefix.replace(b"\0", b"")):
            table = open_json(text, options, is_array=bool(json_start["array"]))
        else:
            return DelimitedTable(text, options, source.name)
    text.close()
    return table
