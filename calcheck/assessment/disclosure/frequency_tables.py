"""Disclosure control for a table of patient counts whose column totals are public."""

from collections.abc import Callable

import numpy as np

from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.stats.arrays import Floats, Mask, as_array

type UnionSize = Callable[[Floats], Floats]
"""Returns a lower bound on the patients in the union of the rows of a table, for each column."""


def is_small(sizes: Floats) -> Mask:
    """Return the mask of the `sizes` that are positive but under `MIN_PATIENT_COUNT`."""
    return as_array((sizes > 0) & (sizes < MIN_PATIENT_COUNT))


def select_protected_rows(sizes: Floats, count_union: UnionSize, required: Mask) -> Mask:
    """Return the rows of `sizes` to withhold or to pool, so that subtraction finds no small count.

    These are the `required` rows, those with a small cell, and then the smallest others until
    their union, by `count_union`, is small in no column.
    """
    is_selected = required | is_small(sizes).any(axis=1)
    for index in np.argsort(sizes.sum(axis=1), kind="stable"):
        if not is_selected.any():
            break
        is_exposed = is_small(count_union(sizes[is_selected]))
        is_selected[index] |= sizes[index, is_exposed].any()
    return as_array(is_selected)
