"""Text for tables of counts, surveys, a known prevalence and prior correction."""

from collections.abc import Iterator, Mapping
from typing import Any

from calcheck.messages.numbers import format_exact_percent
from calcheck.results.notes import Note
from calcheck.settings.names import Metavar, format_setting


def iter_sampling_methods(settings: Mapping[str, Any]) -> Iterator[str]:
    """Yield the methods sentences for the sampling design in `settings`."""
    if settings.get("one_vs_rest"):
        yield f"The class {settings['event']} was assessed against all others together."
    if settings.get("count") or settings.get("total"):
        yield "The data were a table of counts, analysed as one independent row for each patient."
    if settings.get("strata") or settings.get("psu"):
        yield (
            "Variances followed the survey's design by Taylor linearisation, with sampling units "
            "taken as drawn with replacement, and subgroups analysed as domains."
        )
    if prevalence := settings.get("population_prevalence"):
        yield (
            "Events and non-events were weighted to a prevalence of "
            f"{format_exact_percent(prevalence)}, which was taken as known, with sandwich "
            "variances stratified by outcome."
        )


def build_not_evaluated_note() -> Note:
    """Return the warning that a prior correction had no outcomes to be evaluated on."""
    return Note(
        "not_evaluated",
        "The update was not evaluated, as no outcome column was found. It is right only if the "
        "model was calibrated at the training prevalence. Check it on outcomes: name them with "
        f"{format_setting('outcome')}, or add {format_setting('test', Metavar('FILE'))}.",
        "warning",
    )


def build_prior_correction_finding(settings: Mapping[str, Any]) -> Note:
    """Return the finding that the offset comes from the two prevalences in `settings`."""
    training = format_exact_percent(settings["training_prevalence"])
    population = format_exact_percent(settings["population_prevalence"])
    return Note(
        "prior_correction",
        f"The log odds were shifted from a training prevalence of {training} to a population "
        f"prevalence of {population}. No outcomes fitted this prior correction, so it has no "
        "interval.",
    )
