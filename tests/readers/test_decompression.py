"""Compressed input gives the same table, under the same size limit."""

from compression import bz2, gzip, lzma, zstd

import pytest

from calcheck import CalcheckError, limits
from tests.readers.support import read_input

HEADER, ROWS = b"y,p\n", b"0,0.25\n1,0.75\n" * 10_000
pytestmark = pytest.mark.parametrize("codec", [gzip, zstd, bz2, lzma], ids=lambda c: c.__name__)


def test_every_concatenated_stream_is_read(codec):
    cohort = read_input(codec.compress(HEADER + ROWS) + codec.compress(b"1,0.5\n"))
    assert cohort.predictions[0].risk.tolist() == [0.25, 0.75] * 10_000 + [0.5]


def test_damage_in_a_later_stream_is_an_error(codec):
    first, second = codec.compress(HEADER + ROWS), codec.compress(ROWS)
    for content in (first[:-5], first + second[:-5], first + b"X" + second[1:]):
        with pytest.raises(CalcheckError, match="damaged or incomplete"):
            read_input(content)


def test_the_size_limit_applies_to_the_decompressed_bytes(codec, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    content = codec.compress(HEADER + ROWS)
    assert len(content) < 1000
    with pytest.raises(CalcheckError, match="limit of 1,000 bytes"):
        read_input(content)
