"""The note on an overprediction that begins at a declared threshold."""

from collections.abc import Iterator

from calcheck.assessment.models import AssessedTarget
from calcheck.messages.numbers import format_exact_percent
from calcheck.results.notes import Note
from calcheck.settings.fields import Settings
from calcheck.settings.names import Metavar, format_setting
from calcheck.text import quote_value
lazy from calcheck.stats.monitoring.threshold_step import find_threshold_step


def iter_treatment_notes(target: AssessedTarget, settings: Settings) -> Iterator[Note]:
    """Yield a note for each model of `target` with a step at one of `settings.threshold`."""
    if settings.treated or not settings.threshold:
        return
    for entry in target.models:
        if step := find_threshold_step(entry.samples[0], settings.threshold, searches=False):
            yield Note(
                "possible_treatment",
                f"Events fall abruptly below {quote_value(entry.model.name)} at the threshold of "
                f"{format_exact_percent(step)}. If it already guides care, treatment may be the "
                "cause, and an update would remove alerts that work. Name the treated rows with "
                f"{format_setting('treated', Metavar('COLUMN'))}.",
            )
