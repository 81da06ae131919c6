"""Formatting and normalisation of users' text, for error messages and results."""

import re
import shlex
import sys
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

_CONTROL_CHARACTER = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)

NUMBER_PATTERN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
"""The pattern of a number within a gate, a cut point or a probability vector."""


def strip_control_characters(text: str) -> str:
    """Return `text` with a space for each character that could control a terminal or break XML."""
    return _CONTROL_CHARACTER.sub(" ", text)


def truncate_middle(text: str, width: int) -> str:
    """Return `text` cut to `width` in the middle, as similar names often differ at the end."""
    half = (width - 3) // 2
    return text if len(text) <= width else f"{text[: width - 3 - half]}...{text[-half:]}"


def quote_value(value: object) -> str:
    """Return a user's `value` in quotes, truncated and without control characters."""
    return f"'{truncate_middle(strip_control_characters(str(value)), 60)}'"


def quote_for_shell(word: str) -> str:
    """Return `word` quoted so that it can be pasted into this system's shell."""
    if sys.platform != "win32":
        # Double quotes keep a condition such as sex == 'F' legible, if nothing in it expands.
        is_literal = "'" in word and not re.search(r'["$`\\]|!(?!=)', word)
        return f'"{word}"' if is_literal else shlex.quote(word)
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # Only double quotes serve both cmd and PowerShell. Backslashes before one must be doubled.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'


def format_list(items: Iterable[str], *, conjunction: str = "and", max_count: int = 8) -> str:
    """Return `items` as `a, b and c`, with a count in place of those after `max_count`."""
    words = list(items)
    if len(words) > max_count + 1:
        words = [*words[:max_count], f"{len(words) - max_count:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def suggest_closest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the one of `choices` most similar to `word`, or ""."""
    choice_by_casefold = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(word.casefold()[:100], choice_by_casefold, n=1)
    return f" Did you mean {quote_value(choice_by_casefold[matches[0]])}?" if matches else ""


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the matching number, as in `1 row` or `2 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def normalize_unicode(text: str) -> str:
    """Return `text` in Unicode form NFC and without no-break spaces, as a table's cells are."""
    return unicodedata.normalize("NFC", text.replace("\u00a0", " ").replace("\u202f", " "))


def normalize_label(text: str) -> str:
    """Return `text` as it is compared with cells: stripped, in NFC and casefolded."""
    return normalize_unicode(text.strip()).casefold()
