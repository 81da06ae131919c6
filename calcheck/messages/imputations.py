"""Notes and methods text for multiply imputed data."""

from collections.abc import Iterator, Sequence
from math import ceil

from calcheck.messages.numbers import format_percent
from calcheck.results.assessment import Assessment
from calcheck.results.input import Input
from calcheck.results.notes import Note
from calcheck.settings.names import format_setting
from calcheck.stats.measures.registry import MEASURES
from calcheck.text import format_list

_MAIN_MEASURES = ("auc", "intercept", "oe_ratio", "slope", "brier")


def build_no_common_groups_note() -> Note:
    """Return the note that risk groups cannot be pooled, as the imputations' groups differ."""
    return Note(
        "no_common_groups",
        "No risk groups: ties leave the imputations without groups in common. Try fewer "
        f"{format_setting('risk_groups')}.",
    )


def pool_imputation_notes(imputations: Sequence[Sequence[Note]]) -> list[Note]:
    """Return each code's notes from the first of `imputations` with it, counted if some lack it."""
    pooled = []
    for code in dict.fromkeys(note.code for notes in imputations for note in notes):
        matches = [notes for notes in imputations if any(note.code == code for note in notes)]
        subject = f"In {len(matches)} of {len(imputations)} imputations"
        first = [note for note in matches[0] if note.code == code]
        is_common = len(matches) == len(imputations)
        pooled += first if is_common else [note.prefix_subject(subject) for note in first]
    return pooled


def build_absent_category_note(absent_count: int, imputation_count: int) -> Note:
    """Return the note for a subgroup that is empty in `absent_count` of `imputation_count`."""
    fraction = f"{absent_count} of {imputation_count}"
    message = f"No measures: no patient has this level in {fraction} imputations."
    return Note("level_not_in_every_imputation", message)


def iter_few_imputations_notes(model: Assessment, imputation_count: int) -> Iterator[Note]:
    """Yield a note if `imputation_count` is below `model`'s percentage of missing information.

    White, Royston and Wood (2011) recommend about one imputation for each percent.
    """
    max_fraction = max(_get_missing_fractions(model).values(), default=0)
    if 100 * max_fraction > imputation_count:
        yield Note(
            "few_imputations",
            f"The intervals allow for having only {imputation_count} imputations. With this much "
            f"missing information, about {10 * ceil(10 * max_fraction)} would make the results "
            "more repeatable.",
        )


def describe_missing_information(model: Assessment) -> str:
    """Return `model`'s fractions of missing information, or an empty string without imputations."""
    fractions = _get_missing_fractions(model)
    parts = [f"{format_percent(value)} for the {name}" for name, value in fractions.items()]
    return f"The fraction of missing information was {format_list(parts)}." if parts else ""


def iter_imputation_methods(source: Input, model: Assessment) -> Iterator[str]:
    """Yield the methods sentences on how `model` was pooled, if `source` has imputations."""
    if not source.imputations:
        return
    yield (
        f"Each of {source.imputations} imputed data sets was so assessed, and the results "
        "were pooled by Rubin's rules with Barnard-Rubin degrees of freedom, taking the variance "
        "within imputations from each side of their intervals. The O:E ratio and log loss were "
        "pooled on the log scale, the AUC, average precision and Brier score on the logit scale, "
        "and curves point by point. For the lower limits of the ICI, E measures and ECE, the "
        "margins within and between imputations were added."
    )
    if sentence := describe_missing_information(model):
        yield sentence


def describe_stacked_update(source: Input) -> str:
    """Return how one update was fitted to the imputations of `source`, or an empty string."""
    if not source.imputations:
        return ""
    return (
        f" It was fitted to the stack of {source.imputations} equally weighted imputations, "
        "and the limits of its coefficients follow Rubin's rules."
    )


def _get_missing_fractions(model: Assessment) -> dict[str, float]:
    fractions = {MEASURES[key].name: model.missing_information.get(key) for key in _MAIN_MEASURES}
    return {name: value for name, value in fractions.items() if value is not None}
