"""The result of an estimator: a value and its influence function."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.numerics import iter_block_slices


class ByOutcome(NamedTuple):
    """A quantity at each distinct prediction, for a row with the event and for one without."""

    event: Floats
    non_event: Floats

    def iter_blocks(self) -> Iterator[ByOutcome]:
        """Yield the values for each block of `PredictionTable.iter_blocks`."""
        for block in iter_block_slices(len(self.event)):
            yield ByOutcome(self.event[block], self.non_event[block])


class Linearised(NamedTuple):
    """A statistic with its influence function (Hampel 1974).

    To first order, the statistic's error is the weighted mean of the row influences. They are
    computed lazily, as resampling needs only the value. `iter_influence_blocks` yields them for
    each block of the `PredictionTable`, so that a variance needs bounded memory.
    """

    value: float
    iter_influence_blocks: Callable[[], Iterable[ByOutcome]]

    def compute_influence(self) -> ByOutcome:
        """Return the influences at every distinct prediction."""
        return ByOutcome(*map(np.concatenate, zip(*self.iter_influence_blocks(), strict=True)))


class LinearisedByRow(NamedTuple):
    """A statistic whose influences differ from row to row, as they depend on the follow-up.

    It allows for censoring itself, so its error is their mean under the sampling weights alone.
    """

    value: float
    compute_influence: Callable[[], Floats]
