"""The list of detectors."""

from calcheck.cohort.detectors.aggregates import TOTAL_ROWS
from calcheck.cohort.detectors.base import Detector, Phase
from calcheck.cohort.detectors.confidence import CONFIDENCE
from calcheck.cohort.detectors.count_weights import COUNT_WEIGHTS
from calcheck.cohort.detectors.encounter_outcome import ENCOUNTER_OUTCOME
from calcheck.cohort.detectors.hidden_censoring import HIDDEN_CENSORING
from calcheck.cohort.detectors.imputations import STACKED_IMPUTATIONS, WIDE_IMPUTATIONS
from calcheck.cohort.detectors.layout import LAYOUT
from calcheck.cohort.detectors.patient_id import DECLARED_ID, PATIENT_ID
from calcheck.cohort.detectors.rounded_ids import ROUNDED_IDS
from calcheck.cohort.detectors.survey_design import SURVEY_DESIGN

DETECTORS = (
    STACKED_IMPUTATIONS,
    WIDE_IMPUTATIONS,
    SURVEY_DESIGN,
    PATIENT_ID,
    DECLARED_ID,
    COUNT_WEIGHTS,
    TOTAL_ROWS,
    ROUNDED_IDS,
    ENCOUNTER_OUTCOME,
    LAYOUT,
    CONFIDENCE,
    HIDDEN_CENSORING,
)


def select_detectors(phase: Phase) -> list[Detector]:
    """Return the detectors of `phase`, in the order in which they run."""
    return [detector for detector in DETECTORS if detector.phase == phase]
