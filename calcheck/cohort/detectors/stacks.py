"""Detecting models, horizons or repeats that are stacked in rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from calcheck import limits
from calcheck.cohort.detectors import repetition
from calcheck.cohort.detectors.base import Evidence
from calcheck.cohort.detectors.id_names import IdUnit, classify_id_name
from calcheck.cohort.detectors.sample import Factor, RowSample, split_words
from calcheck.formula.conditions import format_equality
from calcheck.readers.table import ColumnData
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting, format_settings
from calcheck.stats.arrays import Ints, Mask
from calcheck.text import format_list, quote_value, strip_control_characters

_MAX_LEVEL_COUNT = 1000
_MAX_MODEL_COUNT = 10  # More numbered levels under a known identifier are repeats or times.
_MIN_LEVEL_SIZE = 10
_MAX_FULL_READS = 3  # Of possible levels, and of possible identifiers, in a large file.
_MIN_SAMPLE_REPEATS = 10
# Structure cannot tell a patient's visits from numbered models, if the outcome is the patient's.
_OCCASION_WORDS = re.compile(
    r"\b(seed|rep(eat|etition|licate)?|resample|fold|iter(ation)?|boot(strap)?|draw|visit|wave|"
    r"occasion|seq(uence)?|time(point)?|date|hour|day|week|month|year|eye|side)s?\b"
)
_TIMESTAMP = re.compile(r"\d+[-/:]\d")


@dataclass(frozen=True)
class _Stack:
    """A `factor` whose levels hold the same patients, whom any `key` identifies."""

    factor: Factor
    key: Factor | None
    is_monotone: bool  # Each patient's risk rises with the level, as it does with the horizon.
    is_exchangeable: bool  # The levels' risks are distributed alike, as those of repeats are.


def describe_stack(sample: RowSample) -> str | None:
    """Return why the rows of `sample` cannot be pooled, if they repeat the same patients."""
    if sample.evidence.settings.count or sample.evidence.settings.total:
        return None
    if not sample.is_complete:
        if not (suspects := _screen_columns(sample)):
            return None
        sample = RowSample.read(sample.evidence, sorted({s.index for s in suspects}), None)
    patient = _encode_patients(sample)
    keys = [patient] if patient else []
    keys += sorted(filter(repetition.is_repeated_key, sample.factors), key=_rank_key)
    for stack in _iter_stacks(sample, keys):
        (labels,) = sample.read_labels([stack.factor])
        if not (patient and _is_repeated_measurement(stack, labels, sample.evidence)):
            return _describe_levels(stack, labels, sample, patient)
    if patient or not _may_have_unnamed_id(sample.evidence):
        return None
    key = next((key for key in keys if _is_identifier(key, sample.is_event)), None)
    return _describe_unnamed_id(key) if key else None


def _encode_patients(sample: RowSample) -> Factor | None:
    """Return the declared or detected identifier, if it repeats."""
    for column in sample.evidence.columns.get("id", ()):
        rows = slice(sample.row_count)
        cells = ColumnData(column.cells.numbers[rows], column.cells.keys[rows])
        factor = Factor.from_cells(-1, column.name, cells)
        if 1 < factor.level_count < np.count_nonzero(cells.keys):
            return factor
    return None


def _rank_key(key: Factor) -> tuple[bool, int]:
    return key.is_fractional, -key.level_count


def _has_stackable_levels(factor: Factor) -> bool:
    return bool(
        1 < factor.level_count <= _MAX_LEVEL_COUNT
        and factor.sizes.min() >= max(_MIN_LEVEL_SIZE, factor.sizes.max() / 2)
        and not factor.cells.is_missing.any()
    )


def _iter_stacks(sample: RowSample, keys: list[Factor]) -> Iterator[_Stack]:
    """Yield each column whose levels match by one of `keys`, or else by row order."""
    factors = filter(_has_stackable_levels, sample.factors)
    for factor in sorted(factors, key=lambda factor: (factor.is_numeric, factor.level_count)):
        for key in [*keys, None]:
            codes = key.codes if key else repetition.number_rows_within_levels(factor)
            if stack := _match_levels(sample, factor, key, codes):
                yield stack
                break


def _match_levels(
    sample: RowSample, factor: Factor, key: Factor | None, codes: Ints
) -> _Stack | None:
    event_rates = repetition.tabulate_matched_keys(factor, codes, sample.is_event)
    if event_rates is None:
        return None
    risk = sample.risk
    risks = None if risk is None else repetition.tabulate_matched_keys(factor, codes, risk)
    is_monotone = factor.is_numeric and risks is not None and repetition.has_monotone_risks(risks)
    # Each horizon may have its own outcome, but an event is never undone by a later horizon.
    has_nested_outcomes = is_monotone and (np.diff(event_rates, axis=1) >= 0).all()
    if repetition.has_repeated_outcomes(event_rates) or (
        has_nested_outcomes and event_rates[:, 0].sum() >= _MIN_LEVEL_SIZE
    ):
        return _Stack(
            factor, key, is_monotone, risks is None or repetition.has_exchangeable_risks(risks)
        )
    return None


def _is_repeated_measurement(stack: _Stack, labels: list[str], evidence: Evidence) -> bool:
    """Return whether clustering by the known identifier is all that `stack` needs."""
    factor, settings = stack.factor, evidence.settings
    if any(column.name == factor.name for column in evidence.columns.get("by", ())):
        return True
    if _holds_horizons(stack, settings):
        return False
    if factor.is_numeric and (settings.event_time or settings.encounter_outcome):
        return True
    if _names_occasions(factor, labels):
        return bool(settings.id) or not stack.is_monotone
    return bool(settings.id) and factor.is_numeric and stack.is_exchangeable


def _holds_horizons(stack: _Stack, settings: DataSettings) -> bool:
    """Return whether the levels of `stack` seem to be alternatives to the horizon `at`."""
    if not settings.at or not stack.factor.is_numeric:
        return False
    return stack.is_monotone or (
        not stack.is_exchangeable and any(at in stack.factor.cells.numbers for at in settings.at)
    )


def _names_occasions(factor: Factor, labels: list[str]) -> bool:
    """Return whether `factor` and its `labels` suggest repeats or times, and not models."""
    return bool(
        _OCCASION_WORDS.search(split_words(factor.name))
        or (factor.is_numeric and factor.level_count > _MAX_MODEL_COUNT)
        or all(_OCCASION_WORDS.search(split_words(x)) or _TIMESTAMP.match(x) for x in labels)
    )


def _may_have_unnamed_id(evidence: Evidence) -> bool:
    """Return whether neither a setting nor a unique patient identifier rules out repeats."""
    units = [classify_id_name(column.name) for column in evidence.columns.get("id", ())]
    settings = evidence.settings
    is_settled = settings.id or settings.outcomes or settings.encounter  # Each names a key.
    return settings.detect_id and not is_settled and IdUnit.PATIENT not in units


def _is_identifier(key: Factor, is_event: Mask) -> bool:
    return (
        not key.is_fractional
        and not key.cells.is_missing.any()
        and repetition.has_one_outcome_per_value(key, is_event)
    )


def _screen_columns(sample: RowSample) -> list[Factor]:
    """Return the columns of a large file that its leading rows make worth reading in full."""
    evidence, patient = sample.evidence, _encode_patients(sample)
    keys = [patient] if patient else []
    keys += sorted(filter(repetition.is_repeated_key, sample.factors), key=_rank_key)
    stacks = [
        stack
        for stack in _iter_stacks(sample, keys)
        if not patient
        or not _is_repeated_measurement(stack, sample.read_labels([stack.factor])[0], evidence)
    ]
    levels = [stack.factor for stack in stacks]
    ids = [stack.key for stack in stacks if stack.key and stack.key is not patient]
    few_valued = [factor for factor in sample.factors if factor.level_count <= _MAX_LEVEL_COUNT]
    many_valued = [f for f in sample.factors if f.level_count > _MAX_LEVEL_COUNT]
    for key in [patient] if patient else many_valued:  # Shuffled rows seldom show a whole patient.
        if _has_consistent_repeats(key, sample.is_event):
            crossed = [f for f in few_valued if _has_stackable_levels(f) and _separates(f, key)]
            levels += crossed
            ids += [key] if not patient and (crossed or _may_have_unnamed_id(evidence)) else []
    assert evidence.outcome
    if _has_repeated_blocks(evidence.outcome.is_event, sample.is_event):
        levels += sorted(filter(_is_in_blocks, few_valued), key=lambda f: -f.level_count)
        ids += sorted(many_valued, key=_rank_key)
    return [*levels[: 2 * _MAX_FULL_READS], *ids[:_MAX_FULL_READS]]


def _has_consistent_repeats(key: Factor, is_event: Mask) -> bool:
    """Return whether `key` has several repeats, and none changes the outcome."""
    event_counts = np.bincount(key.codes, is_event)
    return bool(
        np.count_nonzero(key.sizes > 1) >= _MIN_SAMPLE_REPEATS
        and not key.is_fractional
        and ((event_counts == 0) | (event_counts == key.sizes)).all()
        and np.count_nonzero(event_counts > 1)
    )


def _separates(factor: Factor, key: Factor) -> bool:
    """Return whether no two rows share both their `key` and their level of `factor`."""
    return len(np.unique(key.codes * factor.level_count + factor.codes)) == len(key.codes)


def _is_in_blocks(factor: Factor) -> bool:
    return int(np.count_nonzero(np.diff(factor.codes))) < factor.level_count


def _has_repeated_blocks(is_event: Mask, leading_events: Mask) -> bool:
    """Return whether `is_event` repeats its start, or has blocks with equal event counts."""
    prefix = leading_events[: len(leading_events) // 4]
    is_distinctive = _MIN_SAMPLE_REPEATS <= prefix.sum() < len(prefix)
    if is_distinctive and is_event.tobytes().find(prefix.tobytes(), 1) > 0:
        return True
    divisor = np.gcd(len(is_event), np.count_nonzero(is_event))
    return any(
        np.ptp(np.count_nonzero(is_event.reshape(count, -1), axis=1)) == 0
        for count in range(2, _MAX_MODEL_COUNT + 1)
        if divisor % count == 0
    )


def _describe_levels(
    stack: _Stack, labels: list[str], sample: RowSample, patient: Factor | None
) -> str:
    factor, settings = stack.factor, sample.evidence.settings
    name, labels = strip_control_characters(factor.name), [*map(strip_control_characters, labels)]
    key = patient or stack.key
    has_id = key and (key is patient or _is_identifier(key, sample.is_event))
    id_name = strip_control_characters(key.name) if key and has_id else None
    if len(settings.at) > 1 and _holds_horizons(stack, settings):
        remedy = (
            "Its values seem to be horizons. Give each patient one row, with a column of risks "
            f"for each horizon, or assess one {format_setting('at')} at a time."
        )
    elif _holds_horizons(stack, settings):
        remedy = _suggest_horizon(name, labels, settings.at[0])
    elif _names_occasions(factor, labels) and not stack.is_monotone:
        remedy = _suggest_clustering(name, labels, id_name)
    else:
        remedy = _suggest_models(stack, labels, id_name, settings)
    return (
        f"Column {quote_value(name)} has {factor.level_count:,} values "
        f"({format_list(map(quote_value, labels), max_count=5)}) that each repeat the same "
        f"patients, so one pooled result would count each patient several times. {remedy}"
    )


def _suggest_horizon(name: str, labels: list[str], horizon: float) -> str:
    label = next((label for label in labels if _is_number(label, horizon)), "HORIZON")
    return (
        "Its values seem to be horizons. Keep the risks for the "
        f"horizon of {format_setting('at')}: add {_format_filter(name, label)}. If it holds "
        f"something else, add {format_setting('ignore', name)}."
    )


def _suggest_clustering(name: str, labels: list[str], id_name: str | None) -> str:
    if id_name:
        return f"To allow for the repeats, add {format_setting('id', id_name)}."
    return (
        f"Keep one with {_format_filter(name, labels[0])}, or export an identifier of the patient "
        f"and name it with {format_setting('id')}."
    )


def _suggest_models(
    stack: _Stack, labels: list[str], id_name: str | None, settings: DataSettings
) -> str:
    name = strip_control_characters(stack.factor.name)
    kinds = "horizons or models" if stack.is_monotone else "models"
    remedy = f"If they are {kinds}, keep one with {_format_filter(name, labels[0])}"
    if not settings.model_column and len(labels) <= limits.MODELS:
        remedy += f", or compare models with {format_setting('model_column', name)}"
    if not (id_name and stack.is_exchangeable):
        return f"{remedy}. If it holds something else, add {format_setting('ignore', name)}."
    repeats = format_settings(**({} if settings.id else {"id": id_name}), ignore=name)
    return f"{remedy}. If they are repeats of one model, add {repeats}."


def _format_filter(name: str, label: str) -> str:
    return format_setting("where", format_equality(name, label))


def _is_number(label: str, number: float) -> bool:
    return re.fullmatch(r"\d+(\.\d*)?", label) is not None and float(label) == number


def _describe_unnamed_id(key: Factor) -> str:
    name = strip_control_characters(key.name)
    return (
        f"Column {quote_value(name)} has {key.level_count:,} different values in "
        f"{len(key.codes):,} rows, and each value has one outcome, as the repeated rows of a "
        "patient do. Taking the rows as independent would make the intervals too narrow. If it "
        f"identifies patients, add {format_setting('id', name)}. Otherwise, add "
        f"{format_setting('ignore', name)}."
    )
