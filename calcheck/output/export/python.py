"""An update as a Python function that needs only the standard library."""

from collections.abc import Mapping
from typing import ClassVar

from calcheck.output.export.language import ARITHMETIC_TEMPLATES, Language
from calcheck.output.export.tree import Operation

_MODULE = '''\
{imports}


def _number(value):
    try:
        return math.nan if "_" in str(value) else float(str(value))
    except ValueError:
        return math.nan


def _label(value):
    return "" if value is None else str(value).strip(" ")


def new_risk(row):
    """{summary}, or None if the row has none."""
{assignments}
    return {result}'''


class Python(Language):
    """A missing number is NaN until the result, which is None."""

    comment_prefix = "# "
    conjunction = " and "
    templates: ClassVar[Mapping[Operation, str]] = {
        **ARITHMETIC_TEMPLATES,
        "number": "_number({0})",
        "parse_number": "_number({0})",
        "label": "_label({0})",
        "text_or_empty": "{0}",
        "is_number": "not math.isnan({0})",
        "lower": "{0}.lower()",
        "missing": "None",
        "if": "({1} if {0} else {2})",
        "square": "{0} ** 2",
        "ln": "math.log({0})",
        "exp": "math.exp({0})",
        "abs": "abs({0})",
        "floor": "({0} // 1)",  # Unlike math.floor, it lets NaN through.
        "min": "min({0}, {1})",
        "max": "max({0}, {1})",
        "less": "{0} < {1}",
        "equal": "{0} == {1}",
        "unequal": "{0} != {1}",
        "between": "{1} <= {0} <= {2}",
    }

    def describe_usage(self) -> list[str]:
        """Return how to call `new_risk`."""
        return ["Call new_risk(row) with a dict, or any mapping, from column names to values."]

    def render_program(self) -> str:
        """Return a module that defines `new_risk`."""
        results, assignments = self.render_results(), self.render_assignments("    {0} = {1}")
        summary, result = "The updated risk as a probability", next(iter(results.values()))
        if self.has_multiple_results:
            items = (f"        {self.render_string(k)}: {code},\n" for k, code in results.items())
            summary, result = "A dict of each updated probability", f"{{\n{''.join(items)}    }}"
        has_steps = "bisect." in result + assignments
        return _MODULE.format(
            imports="import bisect\nimport math" if has_steps else "import math",
            assignments=assignments,
            result=result,
            summary=summary,
        )

    def render_string(self, value: str) -> str:
        """Return `value` as an ASCII literal, which the file's encoding cannot change."""
        return ascii(value)

    def render_cell(self, column: str) -> str:
        """Return a subscript of the row by `column`."""
        return f"row[{self.render_string(column)}]"

    def render_membership(self, text: str, labels: list[str]) -> str:
        """Return a test for `text` in a set of `labels`."""
        return f"{text} in {{{self.render_list(labels)}}}"

    def render_lookup(self, text: str, numbers: dict[str, float]) -> str:
        """Return a lookup of `text` in a dict of `numbers`."""
        items = ", ".join(
            f"{self.render_string(label)}: {self.render_number(number)}"
            for label, number in numbers.items()
        )
        return f"{{{items}}}.get({text}, 0)"

    def render_step_lookup(self, value: str, cuts: list[float], heights: list[float]) -> str:
        """Return a binary search for `value` in `cuts`, which indexes `heights`."""
        index = f"bisect.bisect_right(\n        [{self.render_list(cuts)}], {value})"
        return f"[\n        {self.render_list(heights)}\n    ][{index}]"
