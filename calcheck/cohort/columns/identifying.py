"""Rejecting a column whose categories would identify patients in a result."""

import numpy as np

from calcheck.cohort.columns.covariates import Covariate
from calcheck.cohort.columns.groups import Grouping
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import normalise_name
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Ints, Mask
from calcheck.stats.design import Design
from calcheck.text import quote_value

_MAX_SAFE_CATEGORY_COUNT = 5  # So few categories are accepted at any sample size.
_PERSON_NAMES = "name names person who initials nom nombre naam namn navn vorname nachname"
_MAX_P_VALUE = 1e-9  # For the hypothesis that each category holds unrelated patients.


def reject_identifying_categories(
    groupings: list[Grouping], covariates: list[Covariate], is_event: Mask, design: Design
) -> None:
    """Reject any of `groupings` and `covariates` whose categories are mostly single patients.

    The evidence is its name, its category count relative to `design`, or `is_event` within each.
    """
    columns = [(grouping.column, grouping.codes, grouping.is_centre) for grouping in groupings]
    columns += [(c.name, c.values.astype(int), False) for c in covariates if c.categories]
    for name, codes, is_centre in columns:
        cause = describe_identifying_categories(name, codes, is_event, design, is_centre=is_centre)
        if cause is None:
            continue
        raise CalcheckError(
            f"Column {quote_value(name)} {cause}, so its labels could identify them in the "
            "results. Give a column of categories, named for what they are, or cut points as in "
            f"{format_setting('by', 'age:60,75')}."
        )


def describe_identifying_categories(
    name: str, codes: Ints, is_event: Mask, design: Design, *, is_centre: bool = False
) -> str | None:
    """Return why the category `codes` of the column `name` would identify patients, or None.

    `is_event` has the rows of `codes`. With `is_centre`, a name such as `name` is no evidence.
    """
    category_count = np.count_nonzero(np.bincount(codes))
    if category_count <= _MAX_SAFE_CATEGORY_COUNT:
        return None
    if 2 * category_count > design.patient_count:
        return "has a different value for most patients"
    if set(map(normalise_name, name.split("+"))) & {*_PERSON_NAMES.split()} and not is_centre:
        return "is named like a list of people"
    if design.patient is None and design.count is None and _is_homogeneous(codes, is_event):
        return "has one outcome for each of its values, as the repeated rows of a patient do"
    return None


def _is_homogeneous(codes: Ints, is_event: Mask) -> bool:
    """Return whether no category has both outcomes, beyond what chance could explain."""
    row_counts, event_counts = np.bincount(codes), np.bincount(codes, is_event)
    if ((event_counts > 0) & (event_counts < row_counts)).any() or not is_event.any():
        return False
    rate, row_counts = is_event.mean(), row_counts[row_counts > 0]
    return bool(np.prod(rate**row_counts + (1 - rate) ** row_counts) < _MAX_P_VALUE)
