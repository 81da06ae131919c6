"""Splitting a stored Cox update into one for each horizon."""

from dataclasses import replace

from calcheck.results.recalibrate import Recalibrator
from calcheck.stats.recalibration.cox import CoxUpdate


def split_recalibrator_by_horizon(recalibrator: Recalibrator) -> list[Recalibrator]:
    """Return a single-horizon recalibrator for each of `recalibrator.horizons`, or else itself."""
    if not recalibrator.horizons:
        return [recalibrator]
    return [
        replace(recalibrator, parameters=update.parameters, horizons=[])
        for update in CoxUpdate(recalibrator.parameters).split_by_horizon()
    ]
