"""Reading a pilot sample, whose outcomes are optional."""

from collections.abc import Iterable
from dataclasses import dataclass

from calcheck.cohort.assembly import build_cohort
from calcheck.cohort.cohort import require_one_target
from calcheck.cohort.imputed import stack_imputations
from calcheck.cohort.stages.join import open_joined_table
from calcheck.cohort.stages.load import list_prediction_specs
from calcheck.cohort.stages.unstack import require_one_stacked_model
from calcheck.errors import CalcheckError
from calcheck.readers.memory import MemoryTable
from calcheck.readers.source import open_source
from calcheck.readers.table import Table
from calcheck.results.input import Input
from calcheck.results.notes import Note
from calcheck.settings.fields import DATA, DataSettings, list_settings_in
from calcheck.settings.names import format_setting
from calcheck.settings.validation import require_one_model
from calcheck.stats.sample import Sample


@dataclass(frozen=True)
class Pilot:
    """A pilot's predictions. Without outcomes, the sample has no events.

    `sample` stacks any imputations, and `design_sample` is the first, which has each row once.
    """

    sample: Sample
    input: Input
    notes: list[Note]
    design_sample: Sample


def read_pilot(path: str, settings: DataSettings, outcomes: MemoryTable | None = None) -> Pilot:
    """Return the pilot that `settings` select from the file at `path`, joined to any `outcomes`."""
    specs = list_prediction_specs(settings)  # Validates any model before the data are opened.
    source = open_source(path)
    with open_joined_table(source, specs, settings, outcomes) as table:
        return build_pilot(table, settings, name=source.name, sha256=source.sha256)


def build_pilot(
    table: Table, settings: DataSettings, *, name: str, sha256: str | None = None
) -> Pilot:
    """Return the pilot that `settings` select from `table`, a source with `name` and `sha256`."""
    require_one_model(settings, "samplesize plans for")
    cohort = build_cohort(table, settings, name=name, sha256=sha256, needs_outcome=False)
    require_one_target(cohort, "samplesize")
    require_one_stacked_model(cohort, "samplesize plans for")
    stacked = stack_imputations(cohort)
    design_sample = sample = stacked.to_sample(stacked.predictions[0])
    if cohort.imputed:
        first = cohort.imputed.cohorts[0]
        design_sample = first.to_sample(first.predictions[0])
    return Pilot(sample, cohort.input, cohort.notes, design_sample)


def reject_data_settings(names: Iterable[str]) -> None:
    """Reject any setting in `names` that describes data, for a plan that reads no pilot."""
    for name in sorted(set(names) & set(list_settings_in(DATA))):
        raise CalcheckError(
            f"{format_setting(name)} describes a pilot's data, and none was read. Without a pilot, "
            "the plan is for a simple random sample with one row per patient. Remove it, or give "
            "the data."
        )
