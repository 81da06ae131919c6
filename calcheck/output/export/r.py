"""An update as a function in base R."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from calcheck.output.export.language import ARITHMETIC_TEMPLATES, Language
from calcheck.output.export.tree import Expression, Operation

_FUNCTION = """\
new_risk <- function(data) {{
  column <- function(name) {{
    if (!name %in% names(data)) stop("The data have no column ", name)
    data[[name]]
  }}
  number <- function(v) {{
    if (is.numeric(v)) as.numeric(v) else suppressWarnings(as.numeric(as.character(v)))
  }}
  label <- function(v) {{
    if (is.numeric(v)) v <- ifelse(is.na(v), NA, sprintf("%.12g", v))
    trimws(as.character(v), whitespace = " ")
  }}
{assignments}
  {result}
}}"""


class R(Language):
    """Every operation works on whole columns."""

    comment_prefix = "# "
    conjunction = " & "
    templates: ClassVar[Mapping[Operation, str]] = {
        **ARITHMETIC_TEMPLATES,
        "number": "number({0})",
        "parse_number": "number({0})",
        "label": "label({0})",
        "text_or_empty": 'ifelse(is.na({0}), "", {0})',
        "is_number": "!is.na({0})",
        "lower": "tolower({0})",
        "missing": "NA",
        "if": "ifelse({0}, {1}, {2})",
        "square": "{0}^2",
        "ln": "log({0})",
        "exp": "exp({0})",
        "abs": "abs({0})",
        "floor": "floor({0})",
        "min": "pmin({0}, {1})",
        "max": "pmax({0}, {1})",
        "less": "{0} < {1}",
        "equal": "{0} == {1}",
        "unequal": "{0} != {1}",
        "between": "{0} >= {1} & {0} <= {2}",
    }

    def describe_usage(self) -> list[str]:
        """Return how to call `new_risk`."""
        result = "a matrix" if self.has_multiple_results else "a vector"
        return [f"Call new_risk(data) with a data frame. It gives {result} of risks, or NA."]

    def render_program(self) -> str:
        """Return a script that defines `new_risk`."""
        result = ",\n    ".join(f"as.numeric({code})" for code in self.render_results().values())
        if self.has_multiple_results:
            names = f"list(NULL, c({self.render_list(self.program.results)}))"
            result = f"structure(cbind(\n    {result}\n  ), dimnames = {names})"
        return _FUNCTION.format(assignments=self.render_assignments("  {0} <- {1}"), result=result)

    def render_list(self, nodes: Iterable[Expression]) -> str:
        """Return `nodes` on separate lines, as R's console truncates long lines."""
        return ",\n    ".join(map(self.render, nodes))

    def render_string(self, value: str) -> str:
        """Return `value` as an ASCII literal, which the file's encoding cannot change."""
        escaped = (c if " " <= c <= "~" and c not in '"\\' else f"\\U{{{ord(c):x}}}" for c in value)
        return f'"{"".join(escaped)}"'

    def render_cell(self, column: str) -> str:
        """Return the whole vector `column`."""
        return f"column({self.render_string(column)})"

    def render_membership(self, text: str, labels: list[str]) -> str:
        """Return an %in% test of `text` against `labels`."""
        return f"{text} %in% c({self.render_list(labels)})"

    def render_lookup(self, text: str, numbers: dict[str, float]) -> str:
        """Return a match of `text` in `numbers`, in which no match indexes a final 0."""
        index = f"match({text}, c({self.render_list(numbers)}), nomatch = {len(numbers) + 1})"
        return f"c({self.render_list([*numbers.values(), 0])})[{index}]"

    def render_step_lookup(self, value: str, cuts: list[float], heights: list[float]) -> str:
        """Return a binary search for `value` in `cuts`, which indexes `heights`."""
        index = f"findInterval({value}, c({self.render_list(cuts)})) + 1"
        return f"c({self.render_list(heights)})[{index}]"
