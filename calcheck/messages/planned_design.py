"""The sentences on the censoring and sampling design of a planned study."""

from collections.abc import Iterator

from calcheck.messages.numbers import format_percent
from calcheck.results.samplesize import SampleSizeResult, StudyDesign
from calcheck.text import format_count, format_list


def describe_design(design: StudyDesign) -> str:
    """Return a phrase that lists what `design` allows for."""
    features = []
    if design.censoring_source:
        features.append(f"censoring of {format_percent(design.censoring_rate)} before the horizon")
    if design.has_competing_events:
        features.append("competing events")
    if design.rows_per_patient > 1:
        features.append(f"{design.rows_per_patient:.2f} rows per patient")
    if design.is_survey:
        features.append("a survey design with sampling units of the pilot's size")
    if design.is_weighted:
        features.append("sampling weights")
    return format_list(features or ["the pilot's design"])


def describe_yield(result: SampleSizeResult) -> str:
    """Return the rows, if patients have several, and the events that `result` expects."""
    is_censored = result.design and result.design.censoring_source
    events = format_count(result.events, "observed event" if is_censored else "event")
    return f"{result.rows:,} rows and {events}" if result.rows else events


def iter_design_sentences(design: StudyDesign | None) -> Iterator[str]:
    """Yield the protocol's sentences on what `design` allows for, and on what it does not."""
    if design is None:
        yield (
            "This assumes independent patients with known outcomes, and makes no allowance for "
            "missing data or loss to follow-up."
        )
        return
    yield f"Each variance was multiplied by a design effect for {describe_design(design)}."
    is_sampled = design.is_weighted or design.is_survey or design.rows_per_patient > 1
    if is_sampled or design.censoring_source == "pilot":
        simulated = ", with outcomes simulated from its risks" if design.outcomes_simulated else ""
        yield f"The study was assumed to have the design of the pilot{simulated}."
    if design.censoring_source == "stated":
        yield (
            "Times to the event and to censoring were assumed to be exponential and independent, "
            "with no competing events."
        )
    if design.censoring_source:
        yield (
            "The allowance for censoring adapts Riley et al. 2022 to inverse probability of "
            "censoring weights. None was made for missing data."
        )
    else:
        yield "No allowance was made for missing data or loss to follow-up."
