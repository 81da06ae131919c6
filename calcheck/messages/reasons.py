"""The reasons why a measure is undefined."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from calcheck.results.notes import Note
from calcheck.stats.undefined import UndefinedError, UndefinedReason
from calcheck.text import format_list

REASON_DESCRIPTIONS = {
    UndefinedReason.ONE_OUTCOME: "every row has the same outcome",
    UndefinedReason.CONSTANT_PREDICTION: "the prediction is constant",
    UndefinedReason.SEPARATION: (
        "the predictions separate events from non-events completely (separation), "
        "so there is no finite estimate"
    ),
    UndefinedReason.NO_CONVERGENCE: "the fit does not converge, as under separation",
    UndefinedReason.NO_PAIRS: "no event has anyone still at risk to be compared with",
    UndefinedReason.MONOTONE_LIKELIHOOD: (
        "the predictions put the events in perfect order, or in its reverse (monotone "
        "likelihood), so there is no finite estimate"
    ),
    UndefinedReason.COMPETING_EVENTS: "the definition does not allow for competing events",
    UndefinedReason.TIED_KNOTS: "tied predictions put two spline knots in one place",
    UndefinedReason.SINGULAR_LOESS: "too few distinct risks in a neighbourhood make loess singular",
    UndefinedReason.REVERSED: "the fitted slope is negative, which would reverse the ranking",
    UndefinedReason.COLLINEAR: (
        "a covariate is constant, or follows from the others and the prediction"
    ),
    UndefinedReason.TOO_FEW_RISKS: "there are fewer distinct risks than parameters",
    UndefinedReason.NONE_EXPECTED: "every prediction is 0",
    UndefinedReason.NO_DECILES: "tied predictions leave fewer than ten groups",
    UndefinedReason.NO_VARIANCE: "the predictions leave the statistic no variance",
    UndefinedReason.NOT_INDEPENDENT: "the test assumes independent, unweighted rows",
    UndefinedReason.ABSENT_CLASS: "a class has no rows",
    UndefinedReason.ABSENT_REFERENCE: "the first class, which is the reference, has no rows",
    UndefinedReason.CLASS_SEPARATION: (
        "the predictions separate the class from the others completely (separation), "
        "so there is no finite estimate"
    ),
    UndefinedReason.CONSTANT_RATIO: "its probability is a constant multiple of the first class's",
    UndefinedReason.ZERO_PROBABILITY: (
        "an observed class has a probability of exactly 0, so the loss is infinite"
    ),
}


@dataclass
class UndefinedMeasures:
    """Collects the measures that could not be estimated, by cause."""

    _measures: dict[UndefinedReason, list[str]] = field(default_factory=dict)

    def try_compute[T](self, measure: str, compute: Callable[[], T], default: T) -> T:
        """Return `compute()`, or record why `measure` is undefined and return `default`."""
        try:
            return compute()
        except UndefinedError as error:
            self.add(measure, error.reason)
            return default

    def add(self, measure: str, reason: UndefinedReason) -> None:
        """Record that `measure` is undefined for `reason`."""
        self._measures.setdefault(reason, []).append(measure)

    def iter_notes(self) -> Iterator[Note]:
        """Yield one note per recorded reason, naming its measures."""
        for reason, measures in self._measures.items():
            names = format_list(measures, conjunction="or")
            yield Note(reason.value, f"No {names}: {REASON_DESCRIPTIONS[reason]}.")
