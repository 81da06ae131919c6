"""Classifying column names by the unit that they identify."""

import re
from collections.abc import Sequence
from enum import IntEnum, auto

from calcheck.readers.column_spec import normalise_name, rank_patient_id_name


class IdUnit(IntEnum):
    """The unit that a column identifies, ordered from the best proxy for the patient."""

    PATIENT = auto()
    PERSON = auto()  # A name such as `subject`, which may also denote a category.
    UNSPECIFIED = auto()  # A name such as `id`, which does not state its unit.
    ENCOUNTER = auto()
    SOURCE_ROW = auto()  # The row of the original data, in predictions from resampling.
    OTHER = auto()  # The identifier of an unknown entity.


# The patterns match normalised names, so that `hadm_id`, `HADM.ID` and `hadmId` are one name.
_ID = "(ids?|identifier|key|uuid|guid|hash|sk)"
_NUMBER = "(number|num|nbr|no|nr)"
_PSEUDONYM = "(anon|anonymous|anonymi[sz]ed|deid|deidentified|hashed|pseudo|masked|unique|study)?"
_PERSON = "(patient|patienten|paciente|pat|pt|subject|subj|person|participant|member|bene)"
_ENCOUNTER = "(encounter|enc|hadm|admission|adm|stay|visit|episode|spell|hospitali[sz]ation)"
_PATTERNS = {
    IdUnit.PERSON: f"patient|subject|participant|person|pid|eid|{_PERSON}code",
    IdUnit.PATIENT: (
        f"{_PSEUDONYM}({_PERSON}(durable)?({_ID}|{_NUMBER})|{_ID}{_PERSON}|{_PERSON}?(mrn|empi){_ID}?)"
        f"{_PSEUDONYM}(hash)?|uniquepid|personsourcevalue"
    ),
    IdUnit.UNSPECIFIED: f"(record|study|case|unique|u)?id|encounter|{_ENCOUNTER}{_NUMBER}",
    IdUnit.ENCOUNTER: rf"\w*{_ENCOUNTER}(occurrence|detail)?{_ID}|id{_ENCOUNTER}|\w*csn{_ID}?",
    IdUnit.SOURCE_ROW: "row(index|idx|id)?",
}
_ID_SUFFIX = re.compile(r"(?i:[\W_](id|uuid|key))$|[a-z](Id|ID)$")
_GROUP_NAME = re.compile(
    "site|cent(re|er)|hospital|clinic|facility|ward|unit|practice|provider|physician|doctor|"
    "surgeon|department|region|country|trial|fold|resampl|repeat|split|boot|batch|model|^run"
)


def classify_id_name(name: str) -> IdUnit | None:
    """Return the unit that a column called `name` identifies, or None if it is no identifier."""
    for unit, pattern in _PATTERNS.items():
        if re.fullmatch(pattern, normalise_name(name)):
            return unit
    if rank_patient_id_name(name) is not None:
        return IdUnit.PATIENT
    return IdUnit.OTHER if _ID_SUFFIX.search(name.strip()) and not is_group_name(name) else None


def is_visit_number_name(name: str) -> bool:
    """Return whether `name` could number a patient's visits, instead of identifying them."""
    return bool(re.fullmatch(f"{_ENCOUNTER}{_NUMBER}", normalise_name(name)))


def is_group_name(name: str) -> bool:
    """Return whether `name` is that of a site, a clinician or a resample."""
    return bool(_GROUP_NAME.search(normalise_name(name)))


def rank_id_columns(names: Sequence[str]) -> list[int]:
    """Return the indices of the `names` that suggest an identifier, best first.

    `IdUnit.OTHER` counts only if no name denotes a patient or an encounter.
    """
    units = {index: unit for index, name in enumerate(names) if (unit := classify_id_name(name))}
    if {IdUnit.PATIENT, IdUnit.ENCOUNTER} & set(units.values()):
        units = {index: unit for index, unit in units.items() if unit is not IdUnit.OTHER}

    def get_sort_key(index: int) -> tuple[IdUnit, bool, int]:
        rank = rank_patient_id_name(names[index])
        return units[index], rank is None, rank or 0

    return sorted(units, key=get_sort_key)
