"""The study context and the notes of a whole run."""

from dataclasses import fields

from calcheck.cohort.cohort import Cohort
from calcheck.messages.cautions import iter_run_notes
from calcheck.messages.notes import merge_model_notes
from calcheck.messages.target_notes import merge_target_notes
from calcheck.results.assessment import Assessment
from calcheck.results.base import Context
from calcheck.results.notes import Note
from calcheck.results.targets import TargetAssessments
from calcheck.settings.fields import DataSettings, Settings


def build_study_context(settings: DataSettings) -> Context:
    """Return the study context that `settings` states."""
    values = {field.name: getattr(settings, field.name) or None for field in fields(Context)}
    if settings.at and not settings.horizon:
        horizons = ", ".join(f"{at:g}" for at in settings.at)
        values["horizon"] = f"{horizons}, in the unit of the follow-up time"
    return Context(**values)


def collect_run_notes(cohort: Cohort, models: list[Assessment], settings: Settings) -> list[Note]:
    """Return the notes on `cohort`, `models` and `settings`, with the critical ones first."""
    return sort_notes([*cohort.notes, *collect_model_notes(models, settings)])


def collect_model_notes(models: list[Assessment], settings: Settings) -> list[Note]:
    """Return the notes on one target's `models`, and on `settings`."""
    return [*iter_run_notes(models[0], settings), *merge_model_notes(models)]


def collect_target_notes(cohort: Cohort, assessments: TargetAssessments) -> list[Note]:
    """Return the notes on `cohort` and its `assessments`, with the critical ones first."""
    joint_notes = dict.fromkeys(note for model in assessments.joint for note in model.notes)
    return sort_notes([*cohort.notes, *merge_target_notes(assessments.targets), *joint_notes])


def sort_notes(notes: list[Note]) -> list[Note]:
    """Return `notes` with the critical ones first."""
    return sorted(notes, key=lambda note: note.severity != "critical")
