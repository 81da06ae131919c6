"""Why a statistic may not exist."""

from enum import StrEnum, auto


class UndefinedReason(StrEnum):
    """The cause of an `UndefinedError`. The values are also note codes in results."""

    ONE_OUTCOME = auto()
    CONSTANT_PREDICTION = auto()
    SEPARATION = auto()
    NO_CONVERGENCE = auto()
    TIED_KNOTS = auto()
    SINGULAR_LOESS = auto()
    REVERSED = auto()
    COLLINEAR = auto()
    TOO_FEW_RISKS = auto()
    NONE_EXPECTED = auto()
    NO_DECILES = auto()
    NO_VARIANCE = auto()
    NOT_INDEPENDENT = auto()
    NO_PAIRS = auto()
    MONOTONE_LIKELIHOOD = auto()
    COMPETING_EVENTS = auto()
    ABSENT_CLASS = auto()
    ABSENT_REFERENCE = auto()
    CLASS_SEPARATION = auto()
    CONSTANT_RATIO = auto()
    ZERO_PROBABILITY = auto()


class UndefinedError(ArithmeticError):
    """The statistic does not exist for these data."""

    def __init__(self, reason: UndefinedReason) -> None:
        super().__init__(reason)
        self.reason = reason
