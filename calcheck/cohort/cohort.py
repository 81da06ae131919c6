"""The cohort: validated rows, and the binary targets that are assessed on them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from calcheck.cohort.classes import Classes
from calcheck.cohort.columns.covariates import Covariate
from calcheck.cohort.columns.groups import Grouping
from calcheck.cohort.columns.imputations import is_imputation_name
from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.columns.rules import RuleColumn
from calcheck.cohort.features.source import FeatureSource
from calcheck.cohort.ledger import RowLedger, RowTotals
from calcheck.cohort.target_layout import TargetLayout
from calcheck.cohort.timeline import Timeline, UnfilteredRows
from calcheck.errors import CalcheckError
from calcheck.results.input import Input
from calcheck.results.notes import Note
from calcheck.results.targets import TargetKind
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Ints, Mask
from calcheck.stats.design import Design
from calcheck.stats.encounters import EncounterTimes
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.sample import Sample
from calcheck.text import format_list, quote_value
lazy from calcheck.cohort.features.described import DescribedColumns
lazy from calcheck.results.audit import ExcludedColumn
lazy from calcheck.stats.search.features import Feature


@dataclass(frozen=True, kw_only=True)
class TargetRecord:
    """How one of several targets was read. `input_fields` are its own values in `Input`."""

    ledger: RowLedger
    input_fields: Mapping[str, Any]
    unfiltered_rows: UnfilteredRows | None
    unmatched_outcomes: RowTotals = field(default_factory=RowTotals)
    unmatched_rows: tuple[Ints, Ints] | None = None


@dataclass(frozen=True)
class Target:
    """A binary outcome, and each model's predictions of it. `name` is None without outcomes.

    A label may be known in only some of a cohort's rows, which `is_known` then marks.
    `Cohort.split_by_target` removes the others.
    """

    name: str | None
    kind: TargetKind
    outcome: Outcome
    predictions: list[Prediction]
    is_known: Mask | None = None
    record: TargetRecord | None = None

    def select_rows(self, rows: Ints | Mask) -> Target:
        """Return the target restricted to `rows`."""
        predictions = [prediction.select_rows(rows) for prediction in self.predictions]
        is_known = None if self.is_known is None else self.is_known[rows]
        outcome = self.outcome.select_rows(rows)
        return replace(self, outcome=outcome, predictions=predictions, is_known=is_known)


@dataclass(frozen=True)
class Imputations:
    """A cohort for each imputation, and a function that reads all of them as one cohort."""

    cohorts: list[Cohort]
    read_stacked: Callable[[], Cohort]


@dataclass(frozen=True, kw_only=True)
class Cohort:
    """Complete, validated rows, with the ledger and the notes from reading them."""

    targets: list[Target]
    design: Design
    groupings: list[Grouping]
    covariates: list[Covariate]
    rules: list[RuleColumn]
    timeline: Timeline | None
    input: Input
    ledger: RowLedger
    notes: list[Note]
    missing_codes: list[str]
    id_keys: Ints | None  # The keys of the identifier that the design uses.
    patient_keys: Ints | None  # Also set for a detected identifier that has no repeats.
    imputed: Imputations | None = None
    layout: TargetLayout | None = None  # Set for several targets.
    classes: Classes | None = None
    encounters: EncounterTimes | None = None
    unmatched_outcomes: RowTotals = field(default_factory=RowTotals)
    # Indices into the joined table: its rows without a prediction, and the events among them.
    unmatched_rows: tuple[Ints, Ints] | None = None
    features: list[Feature] = field(default_factory=list)  # Only read for a search.
    prediction_feature: Feature | None = None  # A sole prediction column, as `where` reads it.
    excluded_columns: list[ExcludedColumn] = field(default_factory=list)
    described: DescribedColumns | None = None  # For the table of characteristics.
    feature_source: FeatureSource | None = None  # Set until the features have been read.

    @property
    def outcome(self) -> Outcome:
        """The outcome of a single-target cohort."""
        (target,) = self.targets
        return target.outcome

    @property
    def predictions(self) -> list[Prediction]:
        """Each model's predictions in a single-target cohort."""
        (target,) = self.targets
        return target.predictions

    def split_by_target(self) -> list[Cohort]:
        """Return a single-target cohort for each target, with its imputations split likewise."""
        return [self._select_target(index) for index in range(len(self.targets))]

    def _select_target(self, index: int) -> Cohort:
        cohort = self._describe_target(self.targets[index])
        if (is_known := self.targets[index].is_known) is not None:
            cohort = cohort.select_rows(is_known)
        if (imputed := self.imputed) is None:
            return cohort
        cohorts = [imputation._select_target(index) for imputation in imputed.cohorts]
        selected = Imputations(cohorts, lambda: imputed.read_stacked()._select_target(index))
        return replace(cohort, imputed=selected)

    def _describe_target(self, target: Target) -> Cohort:
        """Return all rows with only `target`, under its own ledger, input and timeline."""
        cohort = replace(self, targets=[replace(target, is_known=None, record=None)])
        if (record := target.record) is None:
            return cohort
        timeline, rows = self.timeline, record.unfiltered_rows
        return replace(
            cohort,
            ledger=record.ledger,
            input=record.ledger.update_input(replace(self.input, **record.input_fields)),
            timeline=replace(timeline, unfiltered_rows=rows) if timeline and rows else None,
            unmatched_outcomes=record.unmatched_outcomes,
            unmatched_rows=record.unmatched_rows,
        )

    def update_ledgers(self, update: Callable[[Cohort], Cohort]) -> Cohort:
        """Return `update(self)`, with the ledger of each of several targets updated likewise."""
        return update(self).merge_ledgers(list(map(update, self.list_ledger_views())))

    def list_ledger_views(self) -> list[Cohort]:
        """Return all rows under the ledger and input of each of several targets, for merging."""
        return [self._describe_target(target) for target in self.targets if target.record]

    def merge_ledgers(self, parts: list[Cohort]) -> Cohort:
        """Return the cohort with its targets' ledgers taken from `parts`, if there are any."""
        if not parts:
            return self
        targets = []
        for target, part in zip(self.targets, parts, strict=True):
            assert target.record
            record = replace(
                target.record,
                ledger=part.ledger,
                unmatched_outcomes=part.unmatched_outcomes,
                unmatched_rows=part.unmatched_rows,
            )
            targets.append(replace(target, record=record))
        has_loss = any(part.ledger.has_material_loss for part in parts)
        return replace(self, targets=targets, input=replace(self.input, has_material_loss=has_loss))

    def to_sample(self, prediction: Prediction, rows: Ints | None = None) -> Sample:
        """Return the sample of `prediction` and the outcome, restricted to `rows` if given."""
        outcome, design = self.outcome, self.design
        if rows is not None:
            outcome, design = outcome.select_rows(rows), design.select_rows(rows)
            prediction = prediction.select_rows(rows)
        return Sample.from_arrays(outcome, prediction.risk, design, prediction.log_odds)

    def select_rows(self, rows: Ints | Mask) -> Cohort:
        """Return the cohort restricted to `rows`. `input` and `notes` still describe all rows."""
        return replace(
            self,
            targets=[target.select_rows(rows) for target in self.targets],
            classes=self.classes.select_rows(rows) if self.classes else None,
            design=self.design.select_rows(rows),
            groupings=[grouping.select_rows(rows) for grouping in self.groupings],
            covariates=[covariate.select_rows(rows) for covariate in self.covariates],
            features=[feature.select_rows(rows) for feature in self.features],
            prediction_feature=self.prediction_feature
            and self.prediction_feature.select_rows(rows),
            described=self.described.select_rows(rows) if self.described else None,
            rules=[rule.select_rows(rows) for rule in self.rules],
            timeline=self.timeline.select_rows(rows) if self.timeline else None,
            encounters=self.encounters.select_rows(rows) if self.encounters else None,
            id_keys=None if self.id_keys is None else self.id_keys[rows],
            patient_keys=None if self.patient_keys is None else self.patient_keys[rows],
        )

    def drop_rows(self, reason: str, is_dropped: Mask) -> Cohort:
        """Return the cohort without the `is_dropped` rows, entered in the ledger under `reason`."""

        def drop_used(cohort: Cohort, target: Target) -> Cohort:
            rows = is_dropped if target.is_known is None else is_dropped & target.is_known
            totals = RowTotals.from_mask(rows, target.outcome.is_event, self.design.count)
            ledger = cohort.ledger.drop_used(reason, totals)
            return replace(cohort, ledger=ledger, input=ledger.update_input(cohort.input))

        parts = [drop_used(self._describe_target(t), t) for t in self.targets if t.record]
        cohort = drop_used(self, replace(self.targets[0], is_known=None))
        return cohort.merge_ledgers(parts).select_rows(~is_dropped)

    def pin_column_settings[S: DataSettings](self, settings: S) -> S:
        """Return `settings` naming this cohort's columns, to read other data in the same way."""
        if settings.imputation and is_imputation_name(settings.imputation):
            settings = replace(settings, imputation=None)  # The other data may be complete.
        if self.layout:
            return self.layout.pin_settings(settings)
        names = tuple(self.input.predictions)
        outcome = () if settings.event_time or not self.input.outcome else (self.input.outcome,)
        return replace(settings, outcome=outcome, prediction=names)


def require_one_target(cohort: Cohort, command: str) -> None:
    """Refuse a `cohort` of several targets, which `command` does not take."""
    if len(cohort.targets) < 2:
        return
    assert cohort.layout
    noun, remedy = {
        "class": (
            "classes",
            f"{format_setting('one_vs_rest')} with {format_setting('event')} for one class",
        ),
        "horizon": ("horizons", f"one {format_setting('at')}"),
        "outcome": ("outcomes", f"one {format_setting('outcome')}"),
    }[cohort.layout.kind]
    names = format_list(map(quote_value, cohort.layout.names), max_count=6)
    raise CalcheckError(
        f"{command} takes one target, but the data have the {noun} {names}. Give {remedy}, and "
        f"its column as {format_setting('prediction')}."
    )
