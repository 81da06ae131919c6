"""Every update method, by the name that users and stored files give it."""

from calcheck.stats.recalibration.beta import BetaUpdate
from calcheck.stats.recalibration.cox import CoxUpdate
from calcheck.stats.recalibration.isotonic import IsotonicUpdate
from calcheck.stats.recalibration.line import InterceptUpdate, LogisticUpdate
from calcheck.stats.recalibration.multicalibration import MulticalibrationUpdate
from calcheck.stats.recalibration.revision import RevisionUpdate
from calcheck.stats.recalibration.spline import SplineUpdate
from calcheck.stats.recalibration.temperature import TemperatureUpdate
from calcheck.stats.recalibration.update import NoUpdate, Update

_CLASSES: list[type[Update]] = [
    NoUpdate,
    InterceptUpdate,
    TemperatureUpdate,
    LogisticUpdate,
    BetaUpdate,
    SplineUpdate,
    IsotonicUpdate,
    RevisionUpdate,
    MulticalibrationUpdate,
    CoxUpdate,
]
UPDATE_METHODS: dict[str, type[Update]] = {update.method: update for update in _CLASSES}
