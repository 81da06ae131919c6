"""An update as spreadsheet formulas."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from string import ascii_uppercase
from typing import ClassVar

from calcheck.errors import CalcheckError
from calcheck.output.export.language import Language
from calcheck.output.export.tree import Expression, Operation
from calcheck.settings.names import format_setting

_MAX_FORMULA_LENGTH = 8192  # Excel's limit.
# A string constant may have 255 UTF-16 units, and a character takes two at most.
_STRING_CHUNK_PATTERN = re.compile(r"[\x00-\x1f]|[^\x00-\x1f]{1,127}")
_FIRST_STEP_START = -1e300  # The lower end of the first step.


class Spreadsheet(Language):
    """Stages are inlined, as older spreadsheets have no LET.

    With several results, that would exceed the length limit, so each stage value has a cell.
    """

    comment_prefix = ""
    conjunction = ","
    templates: ClassVar[Mapping[Operation, str]] = {
        "minus": "({0}-{1})",
        "times": "({0}*{1})",
        "over": "({0}/{1})",
        # An empty cell would count as 0. The error ends at the formula's IFERROR.
        "number": "IF(ISNUMBER({0}),{0},NA())",
        "parse_number": 'IF({0}="",NA(),VALUE({0}))',
        "label": '{0}&""',  # TRIM would also change the spaces inside a label.
        "text_or_empty": "{0}",
        "is_number": "ISNUMBER({0})",
        "lower": "LOWER({0})",
        "missing": '""',
        "if": "IF({0},{1},{2})",
        "square": "{0}^2",
        "ln": "LN({0})",
        "exp": "EXP({0})",
        "abs": "ABS({0})",
        "floor": "INT({0})",
        "min": "MIN({0},{1})",
        "max": "MAX({0},{1})",
        "less": "{0}<{1}",
        "equal": "{0}={1}",
        "unequal": "{0}<>{1}",
        "between": "{0}>={1},{0}<={2}",  # It only ever stands inside AND.
    }

    def describe_usage(self) -> list[str]:
        """Return how to paste the formula, and the cell of each input column."""
        instruction = "Paste the last line into a free cell of row 2, and fill it down."
        if self.has_multiple_results:
            first_cell = _format_address(len(self.program.columns))
            instruction = (
                f"Paste the last line into {first_cell}, and fill it down. Its tab-separated "
                f"formulas are the {len(self.program.results)} new risks, then intermediate values."
            )
        return [
            instruction,
            "It has English function names, decimal points, and commas between arguments.",
            "Numbers must be plain numbers: a cell that shows 7% holds 0.07.",
            *(
                f"Cell {self.render_cell(name)} holds {json.dumps(name)}."
                for name in self.program.columns
            ),
        ]

    def render_program(self) -> str:
        """Return the formulas. Raise CalcheckError if one exceeds Excel's length limit."""
        formulas = [f'=IFERROR({code},"")' for code in self.render_results().values()]
        if self.has_multiple_results:
            formulas += [f"={self.render(value)}" for value in self._stage_values.values()]
        if (length := max(map(len, formulas))) > _MAX_FORMULA_LENGTH:
            method = "logistic" if self.has_multiple_results else "spline"
            raise CalcheckError(
                "This update has too many steps or terms for a spreadsheet: its formula has "
                f"{length:,} characters, and Excel allows {_MAX_FORMULA_LENGTH:,}. "
                "Export to sql, python or r, or fit a simpler update, such as "
                f"{format_setting('method', method)}."
            )
        return "\t".join(formulas)

    @cached_property
    def _stage_values(self) -> dict[str, Expression]:
        return {name: value for stage in self.program.stages for name, value in stage.items()}

    def render_call(self, operation: Operation, arguments: list[str]) -> str:
        """Return `operation` on `arguments`, with conjunction as the function AND."""
        rendered = super().render_call(operation, arguments)
        return f"AND{rendered}" if operation == "all" else rendered

    def render_name(self, name: str) -> str:
        """Return the expression that defines the stage value `name`, or the address of its cell."""
        if not self.has_multiple_results:
            return self.render(self._stage_values[name])
        offset = len(self.program.columns) + len(self.program.results)
        return _format_address(offset + list(self._stage_values).index(name))

    def render_string(self, value: str) -> str:
        """Return `value` as short concatenated literals, with CHAR for control characters."""
        return (
            "&".join(
                f"CHAR({ord(chunk)})" if chunk < " " else '"' + chunk.replace('"', '""') + '"'
                for chunk in _STRING_CHUNK_PATTERN.findall(value)
            )
            or '""'
        )

    def render_cell(self, column: str) -> str:
        """Return the address of `column`. The input columns are adjacent, starting at A2."""
        return _format_address(self.program.columns.index(column))

    def render_membership(self, text: str, labels: list[str]) -> str:
        """Compare `text` with `labels` by EXACT, as = ignores case and MATCH reads wildcards."""
        matches = "".join(f"+EXACT({text},{self.render_string(label)})" for label in labels)
        return f"(0{matches}>0)"  # The 0 makes a number of a lone FALSE, which ranks above 0.

    def render_lookup(self, text: str, numbers: dict[str, float]) -> str:
        """Return a term per distinct value in `numbers`, as `text` may match two Unicode forms."""
        labels_by_number: dict[float, list[str]] = {}
        for label, number in numbers.items():
            labels_by_number.setdefault(number, []).append(label)
        terms = (
            f"{self.render_membership(text, labels)}*{self.render_number(number)}"
            for number, labels in labels_by_number.items()
        )
        return f"({'+'.join(terms) or 0})"

    def render_step_lookup(self, value: str, cuts: list[float], heights: list[float]) -> str:
        """Return a LOOKUP of `value` in `cuts` and `heights`, as IF nests only 64 deep."""
        starts, results = (
            ",".join(map(self.render_number, numbers))
            for numbers in ([_FIRST_STEP_START, *cuts], heights)
        )
        return f"LOOKUP({value},{{{starts}}},{{{results}}})"


def _format_address(column_index: int) -> str:
    """Return the address in row 2 of the zero-based `column_index`."""
    column_number, letters = column_index + 1, ""
    while column_number:
        column_number, letter_index = divmod(column_number - 1, len(ascii_uppercase))
        letters = ascii_uppercase[letter_index] + letters
    return f"{letters}2"
