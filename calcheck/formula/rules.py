"""Writing the conditions of a search as an expression that `parse_condition` accepts."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from calcheck.stats.search.binning import MIN_CATEGORY_ROW_COUNT
from calcheck.stats.search.features import Condition, Feature

# Up to this many categories are listed even if the other categories are fewer.
_MAX_LISTED_CATEGORY_COUNT = 3
_KEYWORDS = {"and", "or", "not", "in", "true", "false"}
_QUOTE_PAIRS = ("''", '""', "\u201c\u201d", "\u2018\u2019")


def format_rule(conditions: Iterable[Condition], features: Sequence[Feature]) -> str:
    """Return the `where` expression that is true in the rows that meet all `conditions`.

    Each condition refers to one of `features` by index. As in SQL, a comparison with a missing
    value is undefined, and an undefined expression selects no row.
    """
    clauses = [_list_alternatives(item, features[item.feature_index]) for item in conditions]
    return " and ".join(
        f"({' or '.join(clause)})" if len(clause) > 1 and len(clauses) > 1 else " or ".join(clause)
        for clause in clauses
    )


def format_column(name: str) -> str:
    """Return the expression that refers to the column `name`."""
    is_bare = re.fullmatch(r"\.?[^\W\d][\w.]*", name) and name.lower() not in _KEYWORDS
    return name if is_bare else f"column({quote_literal(name)})"


def quote_literal(text: str) -> str:
    """Return `text` in the first pair of quotes that it does not close: there are no escapes."""
    quotes = next((pair for pair in _QUOTE_PAIRS if pair[1] not in text), _QUOTE_PAIRS[0])
    return f"{quotes[0]}{text}{quotes[1]}"


def _list_alternatives(condition: Condition, feature: Feature) -> list[str]:
    """Return the expressions whose disjunction is `condition` on `feature`."""
    column = format_column(feature.name)
    is_missing = f"missing({column})"
    if condition.category_indices == ():
        return [is_missing]
    if condition.category_indices is not None:
        test = _format_categories(column, condition.category_indices, feature)
    else:
        test = _format_range(column, condition.lower, condition.upper)
    # Without missing values in `feature`, the alternative would select no further row.
    has_missing = condition.includes_missing and np.isnan(feature.values).any()
    return [test, is_missing] if has_missing else [test]


def _format_range(column: str, lower: float | None, upper: float | None) -> str:
    if lower is None:
        return f"not missing({column})" if upper is None else f"{column} < {format_bound(upper)}"
    if upper is None:
        return f"{column} >= {format_bound(lower)}"
    return f"{format_bound(lower)} <= {column} < {format_bound(upper)}"


def format_bound(bound: float) -> str:
    """Return the shortest text that parses to exactly `bound`."""
    return repr(float(bound) + 0.0).removesuffix(".0")  # Adding 0.0 turns -0.0 into 0.0.


def _format_categories(column: str, indices: Sequence[int], feature: Feature) -> str:
    categories = feature.categories or []
    selected = [category for index, category in enumerate(categories) if index in indices]
    others = [category for index, category in enumerate(categories) if index not in indices]
    if not others:
        return f"not missing({column})"
    is_shorter = len(selected) > max(len(others), _MAX_LISTED_CATEGORY_COUNT)
    # The label of a rare category could identify a patient. The search never selects one.
    is_negated = is_shorter and not _omits_rare_category(indices, feature)
    literals = list(map(quote_literal, others if is_negated else selected))
    if len(literals) == 1:
        return f"{column} {'!=' if is_negated else '=='} {literals[0]}"
    return f"{column} {'not in' if is_negated else 'in'} ({', '.join(literals)})"


def _omits_rare_category(indices: Sequence[int], feature: Feature) -> bool:
    codes = feature.values[~np.isnan(feature.values)].astype(int)
    row_counts = np.bincount(codes, minlength=len(feature.categories or []))
    return bool((np.delete(row_counts, indices) < MIN_CATEGORY_ROW_COUNT).any())
