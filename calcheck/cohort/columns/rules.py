"""Reading the result of a yes/no test or rule."""

from typing import NamedTuple

from calcheck.cohort.columns.outcome import IS_EVENT_BY_VALUE
from calcheck.readers.table import Column, ColumnData
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Ints, Mask

_RESULTS = IS_EVENT_BY_VALUE | {"positive": True, "pos": True, "negative": False, "neg": False}


class RuleColumn(NamedTuple):
    """The masks of the rows that a rule would treat, and of those without a result."""

    name: str
    is_positive: Mask
    is_missing: Mask

    def select_rows(self, rows: Ints | Mask) -> RuleColumn:
        """Return the rule restricted to `rows`."""
        return RuleColumn(self.name, self.is_positive[rows], self.is_missing[rows])


def read_rule(column: Column) -> RuleColumn:
    """Return the rule in `column`: 1/0, true/false, yes/no or positive/negative, in any case."""
    is_missing = column.cells.is_missing
    is_positive, is_negative = (match_result(column.cells, result) for result in (True, False))
    if (is_invalid := ~(is_positive | is_negative | is_missing)).any():
        raise column.build_error(
            f"({format_setting('rule')}) has {column.format_examples(is_invalid)}, but a rule's "
            "result is 1/0, true/false, yes/no or positive/negative. Recode it, with 1 for those "
            f"whom it would treat. Declare a missing-value code with {format_setting('missing')}, "
            f"and give risks to {format_setting('prediction')}."
        )
    return RuleColumn(column.name, is_positive, is_missing)


def match_result(cells: ColumnData, result: bool) -> Mask:
    """Return the mask of the `cells` that spell the boolean `result`."""
    is_match = cells.match_text(lambda text: _RESULTS.get(text.casefold()) is result)
    is_match |= cells.numbers == float(result)
    return is_match
