"""Recognising text that means a missing value, so that a hint to declare it is safe."""

import re

_MISSING_VALUE_WORD = re.compile(
    r"""
    [?*._/\\\u2013\u2014-]+ | x+ | \.[a-z_] | \#[a-z/0]+[!?]? | n\W?[acdkr]\W? | k\W?a\W? | tb[cd]
    | \W* (?:-?\d+\W+)? (?:
        miss\w* | unk\w* | un(?:defined|available|recorded|scored|bekannt) | none | nil | empty
        | blank | void | not\b\D* | no\ (?:data|value|score|result|answer) | n/a | refused
        | declined | pending | err(?:or)? | failed | timeout | invalid | lost\D* | dk
        | don.?t\ know | fehlt | inconnu | manquant | desconocido | onbekend
    ) \W*
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MAX_LENGTH = 40  # Longer values are free text.


def is_missing_value_word(word: str) -> bool:
    """Return whether `word` means missing, as `unknown` and `?` do.

    `*0.578`, `0.9 (high)` and `high` are values, and dropping them would cause bias.
    """
    return len(word) <= _MAX_LENGTH and bool(_MISSING_VALUE_WORD.fullmatch(word))
