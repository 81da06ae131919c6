"""The number parser, as labels, codes and headers meet it."""

import pytest

from calcheck.errors import CalcheckError
from calcheck.readers.casting import parse_numbers
from tests.readers.support import read_input


def test_typed_values_are_numbers_or_words():
    numbers = {"9": 9, " 0,5 ": 0.5, "\u221299": -99, "1e3": 1000, "1,234.5": 1234.5}
    words = dict.fromkeys(["", "1_2", "5%", "it's", "1\0", "\udcff"])
    assert parse_numbers(numbers | words) == list((numbers | words).values())


def test_a_code_matches_the_cells_that_are_written_like_it():
    text = "y,p\n0,0.2\n1,0.7\n1,\u221299\n"
    assert read_input(text, missing=("\u221299",)).input.rows_dropped == 1


def test_a_column_named_inf_does_not_hide_the_header():
    with pytest.raises(CalcheckError, match="Its columns are 'inf' and 'p'"):
        read_input("inf,p\n0,0.2\n1,0.7\n")
