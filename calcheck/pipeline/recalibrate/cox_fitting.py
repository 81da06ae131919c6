"""Fitting the Cox update to a cohort, with the interval of its slope."""

from collections.abc import Sequence
from dataclasses import replace

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.imputed import list_imputations
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Term
from calcheck.stats.estimate import Estimate
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.recalibration.cox_fitting import CoxProcedure
from calcheck.stats.rubin import RubinRules
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError

_FINE_GRAY_NOTE = Note(
    "fine_gray_update",
    "Some events compete, so the update is a Fine-Gray model: its baseline survival is 1 minus a "
    "cumulative incidence. The fit assumes that censoring does not depend on the risk.",
)


def estimate_cox_coefficients(
    procedure: CoxProcedure, cohort: Cohort, confidence_level: float
) -> list[Term]:
    """Return the slope of `procedure` at `confidence_level`, over any imputations of `cohort`."""
    slope = procedure.estimate_slope(confidence_level)
    if cohort.imputed is not None:
        samples = [part.to_sample(part.predictions[0]) for part in list_imputations(cohort)]
        pooled = _pool_slopes(samples, procedure.horizons, confidence_level)
        shift = (slope.estimate or 0) - (pooled.estimate or 0)
        slope = replace(pooled.shift(shift), estimate=slope.estimate)
    return [Term("b", slope)]


def list_competing_event_notes(sample: Sample) -> list[Note]:
    """Return a note that the update is a Fine-Gray model, if `sample` has competing events."""
    assert isinstance(sample.outcome, CensoredOutcome)
    return [_FINE_GRAY_NOTE] if sample.outcome.is_competing.any() else []


def _pool_slopes(samples: Sequence[Sample], horizons: Sequence[float], level: float) -> Estimate:
    try:
        slopes = [CoxProcedure(sample, horizons).estimate_slope(level) for sample in samples]
    except UndefinedError:
        return Estimate()
    return RubinRules.from_designs([s.design for s in samples], level).pool_estimates(slopes)
