"""An outcome that is known for every row. The other kinds extend it."""

from dataclasses import dataclass

from calcheck.stats.arrays import Ints, Mask
from calcheck.stats.design import Design


@dataclass(frozen=True)
class Outcome:
    """Whether each row had the event."""

    is_event: Mask

    @property
    def is_non_event(self) -> Mask:
        """The rows that are known not to have had the event."""
        return ~self.is_event

    @property
    def is_estimable(self) -> bool:
        """Whether these rows identify the risk."""
        return True

    def select_rows(self, rows: Ints | Mask) -> Outcome:
        """Return the outcome of `rows`."""
        return Outcome(self.is_event[rows])

    def build_design(self, sampling: Design) -> Design:
        """Return the weights and variance rules of this outcome under the `sampling` design."""
        return sampling.bind_outcome(self.is_event)
