"""Escaping text for pdflatex."""

import re
import unicodedata

from calcheck.text import normalize_unicode, strip_control_characters

_MAX_WORD_LENGTH = 16  # Characters. A longer word gets break points, so that it fits a column.
_MATH_SYMBOLS = {
    "≤": r"\leq",
    "≥": r"\geq",
    "≠": r"\neq",
    "≈": r"\approx",
    "∞": r"\infty",
    "√": r"\surd",
    "→": r"\rightarrow",
    "←": r"\leftarrow",
    "↑": r"\uparrow",
    "↓": r"\downarrow",
    "\N{MINUS SIGN}": "-",
    "\N{PRIME}": "'",
    "\N{GREEK SMALL LETTER FINAL SIGMA}": r"\varsigma",
    "\N{GREEK SMALL LETTER OMICRON}": "o",
}
_REPLACEMENTS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # In braces these form no ligature, and no optional argument of a preceding command.
    **{character: f"{{{character}}}" for character in "[]*<>"},
    **{character: f"${command}$" for character, command in _MATH_SYMBOLS.items()},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\textquotedbl{}",
    "\N{ZERO WIDTH SPACE}": r"\allowbreak{}",
}
# The characters, other than accented letters, that LaTeX's UTF-8 input has in the T1 and TS1 fonts.
_SUPPORTED_CHARACTER = re.compile(
    r"[ -~¡-ÿĐđŁłŒœ†‡•…‰€™\u0131\u2013\u2014\u2018\u2019\u201c-\u201e]"
)
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0326\u0327\u0328",
        "`'^~=u.\"rHvdcck",
        strict=True,
    )
)
_GREEK_CAPITALS = "ΓΔΘΛΞΠΣΦΨΩ"  # LaTeX has no command for those that look like Latin letters.


def escape_latex(text: str) -> str:
    """Return LaTeX that prints `text` literally.

    A character that pdflatex's fonts lack is printed as its code point, such as [U+4E2D].
    """
    text = normalize_unicode(strip_control_characters(text))
    text = re.sub(rf"[^\s\d]{{{_MAX_WORD_LENGTH}}}(?=\S{{4}})|(?<=_)", "\\g<0>\u200b", text)
    escaped = "".join(map(_escape_character, text))
    escaped = re.sub(r"(?<![^\s(])-(?=\d)", "$-$", escaped)
    return re.sub(r"([-,])(?=\1)", r"\1{}", escaped)


def _escape_character(character: str) -> str:
    if character in _REPLACEMENTS:
        return _REPLACEMENTS[character]
    if _SUPPORTED_CHARACTER.fullmatch(character):
        return character
    if "\u03b1" <= character <= "ω" or character in _GREEK_CAPITALS:
        name = unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
        return f"$\\{name.title() if character.isupper() else name}$"
    decomposed = unicodedata.normalize("NFKD", character)
    base, marks = decomposed[0], decomposed[1:]
    if marks and base.isascii() and base.isalpha() and all(mark in _ACCENTS for mark in marks):
        for mark in marks:
            base = f"\\{_ACCENTS[mark]}{{{base}}}"
        return base
    if decomposed == character:
        return f"{{[}}U+{ord(character):04X}{{]}}\\allowbreak{{}}"
    escaped = "".join(map(_escape_character, decomposed))
    command = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}
    return f"{command.get(unicodedata.decomposition(character).partition(' ')[0], '')}{{{escaped}}}"
