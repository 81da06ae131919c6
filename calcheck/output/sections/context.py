"""Descriptions of the data and the validation context of a result."""

from calcheck.messages.follow_up import describe_follow_up
from calcheck.messages.numbers import format_percent
from calcheck.results.assessment import Assessment
from calcheck.results.base import Context
from calcheck.results.input import Input
from calcheck.text import quote_value


def list_context_items(context: Context) -> list[tuple[str, str]]:
    """Return a label and a value, or "not stated", for each field of `context`."""
    labels = ["Outcome", "Horizon", "Population", "Setting", "Validation"]
    values = vars(context).values()
    return [(label, value or "not stated") for label, value in zip(labels, values, strict=True)]


def describe_event(source: Input) -> str:
    """Return how `source` was read or, for a result that does not record that, its event."""
    if source.read_as:
        return source.read_as
    if source.total:
        return f"{source.outcome} counts the events out of {source.total}"
    return f"the event is {source.outcome} = {source.event}"


def describe_sample(source: Input, model: Assessment) -> str:
    """Return the row count, event count and follow-up of `model`, and the event in `source`."""
    rate = format_percent(model.event_rate.estimate or 0)
    qualifiers = f", weighted by {quote_value(source.weight)}" if source.weight else ""
    if source.population_prevalence:
        qualifiers += ", weighted to the population"
    if model.follow_up and model.follow_up.censored:
        qualifiers += ", allowing for censoring"
    counts = f"n = {model.n:,}, events = {model.events:,}"
    text = f"{counts} ({rate}{qualifiers}); {describe_event(source)}"
    return f"{text}. {describe_follow_up(model.follow_up)}" if model.follow_up else text
