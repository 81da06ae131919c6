"""Building the sampling design from weights, counts, identifiers and a known prevalence."""

import numpy as np

from calcheck.cohort.columns.numbers import (
    COMMON_MISSING_CODES,
    describe_missing_code,
    read_numbers,
)
from calcheck.cohort.detectors.id_names import IdUnit, classify_id_name
from calcheck.errors import CalcheckError
from calcheck.readers.table import Column
from calcheck.results.notes import Note
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Mask
from calcheck.stats.design import Design
from calcheck.stats.outcomes.counted import CountedDesign
from calcheck.stats.outcomes.known_prevalence import KnownPrevalenceDesign
from calcheck.text import format_count, quote_value

_MIN_CLUSTER_COUNT = 30  # The usual rule of thumb for a reliable cluster-robust variance.


def read_weights(column: Column, decimal: str | None) -> Floats:
    """Return the non-negative weights in `column`, with the `decimal` mark; NaN where missing."""
    weight = read_numbers(column, decimal)
    if (is_invalid := (weight < 0) | np.isinf(weight)).any():
        advice = f"Correct them, or check {format_setting('weight')}."
        if (is_code := is_invalid & np.isin(weight, COMMON_MISSING_CODES)).any():
            advice = describe_missing_code(column, is_code)
        raise column.build_error(
            f"has negative or infinite weights: {column.format_examples(is_invalid)}. {advice}"
        )
    return weight


def build_design(
    is_used: Mask,
    weight: Floats | None,
    count: Floats | None,
    patient_id: Column | None,
    *,
    is_declared: bool,
) -> tuple[Design, Column | None, list[Note]]:
    """Return the design of the `is_used` rows with their `weight` and `count`, its id, and notes.

    The design uses `patient_id` if it has repeats or `is_declared`.
    """
    weight = None if weight is None else weight[is_used]
    if count is not None:
        return CountedDesign.from_counts(count[is_used], weight), None, []
    design = Design.from_arrays(int(np.count_nonzero(is_used)), weight)
    if patient_id is None:
        return design, None, []
    keys = patient_id.cells.keys[is_used]
    unidentified = np.flatnonzero(keys == 0)  # Each such row is a cluster of its own.
    keys[unidentified] = keys.max() + 1 + np.arange(len(unidentified), dtype=keys.dtype)
    clustered = design.cluster_by(keys)
    if clustered.patient_count == 1 and is_declared:
        setting = format_setting("id")
        raise patient_id.build_error(
            f"({setting}) has one value in every row, so no interval can be estimated. "
            f"Give {setting} the patient identifier."
        )
    if 1 < clustered.patient_count < design.row_count:
        return clustered, patient_id, [_build_repeats_note(patient_id.name, clustered, is_declared)]
    return design, patient_id if is_declared else None, []


def apply_population_prevalence(
    design: Design, is_event: Mask | None, settings: DataSettings
) -> tuple[Design, list[Note]]:
    """Return `design` weighted by `is_event` to any prevalence in `settings`, and notes on it."""
    notes, prevalence = [], settings.population_prevalence
    if count_name := settings.count or settings.total:
        message = (
            f"{format_count(design.expanded_row_count, 'patient')}, given as counts in "
            f"{quote_value(count_name)}. Every number of rows in these results counts patients."
        )
        notes.append(Note("counts", message))
    if prevalence is None or (is_event is None and settings.training_prevalence):
        return design, notes
    if is_event is None:
        raise CalcheckError(
            f"{format_setting('population_prevalence')} weights by outcome. "
            f"Name it with {format_setting('outcome')}."
        )
    message = (
        f"The sample's event rate of {design.compute_mean(is_event):.1%} was weighted to "
        f"{100 * prevalence:g}%. The intervals take that prevalence as exact: calibration and net "
        "benefit depend on it, so try other plausible values. They assume unmatched controls."
    )
    notes.append(Note("known_prevalence", message))
    return KnownPrevalenceDesign.from_sampling(design, is_event, prevalence), notes


def _build_repeats_note(name: str, design: Design, is_declared: bool) -> Note:
    unit = "encounters" if classify_id_name(name) is IdUnit.ENCOUNTER else "patients"
    message = (
        f"{quote_value(name)} shows {design.patient_count:,} {unit} in {design.row_count:,} rows. "
        "Every interval and band allows for the repeated rows (clustering)."
    )
    if design.patient_count < _MIN_CLUSTER_COUNT:
        message += " With so few patients the intervals are approximate."
    if unit == "encounters":
        message += (
            f" If a patient can have several encounters, give {format_setting('id')} the "
            "patient's identifier."
        )
    if not is_declared:
        message += f" If the rows are independent, add {format_setting('detect_id', False)}."
    return Note("repeated_rows", message)
