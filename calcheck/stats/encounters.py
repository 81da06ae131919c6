"""The encounter and the timing of repeated scores."""

from dataclasses import dataclass

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.prediction_table import compute_dense_ranks


@dataclass(frozen=True, kw_only=True)
class EncounterTimes:
    """For each row, its encounter's code, its time, and the time of that encounter's first event.

    Times are in seconds from any origin, and `event_seconds` is NaN without an event. Rows are in
    no particular order, and all precede their encounter's event.
    """

    codes: Ints
    seconds: Floats
    event_seconds: Floats

    def select_rows(self, rows: Ints | Mask) -> EncounterTimes:
        """Return the times of `rows`."""
        return EncounterTimes(**{name: values[rows] for name, values in vars(self).items()})


def find_run_starts(keys: Ints) -> Ints:
    """Return the index at which each run of equal `keys` starts."""
    return np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])


def encode_keys(keys: Ints) -> Ints:
    """Return the rank of each of `keys` among their distinct values.

    Only the first row of each run is sorted, since an encounter's rows are usually adjacent.
    """
    starts = find_run_starts(keys)
    if 2 * len(starts) > len(keys):  # Short runs save less than their indices cost.
        return compute_dense_ranks(keys)[1]
    _, run_codes = compute_dense_ranks(keys[starts])
    return np.repeat(run_codes, np.diff(starts, append=len(keys)))
