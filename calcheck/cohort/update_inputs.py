"""Reading the columns that a stored update or a published model is applied to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path

import numpy as np

from calcheck.cohort.class_inputs import ClassInputs
from calcheck.cohort.columns.covariates import (
    encode_covariates,
    find_extrapolated_rows,
    read_fitted_covariates,
)
from calcheck.cohort.columns.missing_codes import (
    read_columns,
    remove_qualified_codes,
    rename_qualified_codes,
)
from calcheck.cohort.columns.predicted_class import convert_confidence_to_risk
from calcheck.cohort.columns.prediction import Prediction, read_prediction
from calcheck.cohort.detectors.base import Evidence, run_detectors
from calcheck.cohort.detectors.confidence import CONFIDENCE_FOR_APPLY
from calcheck.cohort.model.risks import ModelRisks, compute_model_risks
from calcheck.cohort.term_inputs import (
    build_missing_term_notes,
    encode_term_inputs,
    find_text_rows,
    get_column_kind,
    read_term_input,
)
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import ColumnSpec
from calcheck.readers.table import Column, ColumnKind, Table
from calcheck.results.covariates import list_covariate_inputs
from calcheck.results.notes import Note
from calcheck.results.recalibrate import UPDATED_SUFFIX, Recalibrator
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_command, format_setting
from calcheck.stats.arrays import Floats, Mask
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.storage.parsed_model import ParsedModel
from calcheck.storage.recalibrator import read_recalibrator
from calcheck.text import strip_control_characters
lazy from calcheck.storage.model_file import read_model


@dataclass(frozen=True)
class ModelInputs:
    """A published model, and the settings for reading its input."""

    formula: ParsedModel
    settings: DataSettings

    @property
    def column_specs(self) -> list[ColumnSpec]:
        """The predictor columns."""
        return self.formula.column_specs

    def read_risks(self, table: Table, source: str) -> ModelRisks:
        """Return the risks for `table`, from `source`; NaN where a predictor is missing."""
        columns = _read_specs(self.column_specs, table, source, self.settings)
        return compute_model_risks(
            self.formula, columns, self.settings.decimal, allow_absent_categories=True
        )


@dataclass(frozen=True)
class UpdateInputs:
    """A stored update, and the settings for its input. `formula` computes the original risks."""

    recalibrator: Recalibrator
    settings: DataSettings
    scale_given: bool
    formula: ParsedModel | None

    @classmethod
    def from_recalibrator(
        cls, stored: Recalibrator, settings: DataSettings, *, scale_given: bool
    ) -> UpdateInputs:
        """Return the inputs of `stored`, whose scale overrides `settings` unless `scale_given`."""
        formula = None
        if stored.model and not settings.prediction:
            source = f"the recalibrator's copy of {strip_control_characters(stored.model.name)}"
            formula = ParsedModel.from_published(stored.model, source, {})
            if scale_given:
                raise CalcheckError(
                    f"{format_setting('scale')} describes a column of predictions, but this update "
                    "computes them from its model. Drop it, or name the column with "
                    f"{format_setting('prediction')}."
                )
        new_names = () if stored.prediction in settings.prediction else settings.prediction
        if len(new_names) > 1:
            raise CalcheckError(
                f"An update applies to one column. Choose it with {format_setting('prediction')}."
            )
        renamed = (
            rename_qualified_codes(stored.missing, stored.prediction, *new_names)
            if new_names
            else []
        )
        settings = replace(
            settings,
            event=stored.event,
            prediction=new_names or (stored.prediction,),
            missing=(*stored.missing, *renamed, *settings.missing),
            scale=settings.scale if scale_given else stored.scale,
        )
        return cls(stored, settings, scale_given, formula)

    @property
    def column_specs(self) -> list[ColumnSpec]:
        """The column of original predictions, or the predictors that they are computed from."""
        if self.formula:
            return self.formula.column_specs
        return [ColumnSpec("prediction", self.settings.prediction[0], ColumnKind.RISKS)]

    def read_rows(
        self, table: Table, source: str
    ) -> tuple[Prediction, TermMatrix | None, Mask, list[Note]]:
        """Return the prediction, covariate terms, extrapolation mask and notes for `table`.

        `source` names it in errors. Missing and extrapolated values are NaN.
        """
        specs, fitted = self.column_specs, self.recalibrator.covariates
        covariate_specs = [ColumnSpec("covariate", t.column) for t in list_covariate_inputs(fitted)]
        if self.recalibrator.terms:
            covariate_specs = [
                ColumnSpec("covariate", t.column, get_column_kind(t)) for t in fitted
            ]
        columns = _read_specs([*specs, *covariate_specs], table, source, self.settings)
        prediction, notes = self._read_original_prediction(columns[: len(specs)])
        if name := self.recalibrator.predicted_class:
            (classes,) = _read_specs(
                [ColumnSpec("predicted_class", name)], table, source, self.settings
            )
            prediction = convert_confidence_to_risk(prediction, classes, self.recalibrator.event)
        elif not self.formula:
            settings, roles = (
                replace(self.settings, predicted_class=None),
                {"prediction": columns[:1]},
            )
            evidence = Evidence(table, settings, source, roles, predictions=[prediction])
            run_detectors([CONFIDENCE_FOR_APPLY], evidence)
        if self.recalibrator.terms:
            terms, mask, term_notes = self._read_terms(columns[len(specs) :], prediction)
            return prediction, terms, mask, [*notes, *term_notes]
        covariates = read_fitted_covariates(columns[len(specs) :], fitted, self.settings.decimal)
        is_extrapolated = np.zeros(len(prediction.risk), bool)
        for index, covariate in enumerate(covariates):
            mask, range_notes = find_extrapolated_rows(covariate, fitted[index])
            covariates[index] = replace(covariate, values=np.where(mask, np.nan, covariate.values))
            is_extrapolated |= mask
            notes += [note for note in range_notes if note not in notes]
        return prediction, encode_covariates(covariates, fitted), is_extrapolated, notes

    def _read_terms(
        self, columns: list[Column], prediction: Prediction
    ) -> tuple[TermMatrix, Mask, list[Note]]:
        """Return the multicalibration terms, the mask of unsupported rows, and notes."""
        pairs = list(zip(columns, self.recalibrator.covariates, strict=True))
        features = [read_term_input(*pair, self.settings.decimal) for pair in pairs]
        terms, is_unsupported, notes = encode_term_inputs(self.recalibrator, features, prediction)
        for is_text, text_notes in starmap(find_text_rows, pairs):
            is_unsupported |= is_text
            notes += text_notes
        terms.numeric_values[:, is_unsupported] = np.nan
        return terms, is_unsupported, [*notes, *build_missing_term_notes(features, ~is_unsupported)]

    def _read_original_prediction(self, columns: list[Column]) -> tuple[Prediction, list[Note]]:
        settings = self.settings
        if self.formula:
            risks = compute_model_risks(
                self.formula, columns, settings.decimal, allow_absent_categories=True
            )
            return risks.prediction, risks.notes
        min_label_count = 2 if self._allows_exact_bound(columns[0].cells.numbers) else 1
        prediction, notes = read_prediction(columns[0], settings, min_label_count=min_label_count)
        warnings = [note.message for note in notes if note.code == "scale_doubtful"]
        if warnings and not self.scale_given and not np.isnan(prediction.risk).all():
            setting = format_setting("scale", settings.scale)
            raise CalcheckError(f"{warnings[0]} If not, confirm with {setting}.")
        return prediction, notes

    def _allows_exact_bound(self, numbers: Floats) -> bool:
        """Return whether a single 0 or 1 is a risk: the scale is given, or the fit had one."""
        return (
            self.scale_given
            or (self.recalibrator.floor is not None and 0 in numbers)
            or (self.recalibrator.ceiling is not None and bool((numbers >= 1).any()))
        )


type ApplyInputs = ModelInputs | UpdateInputs | ClassInputs


def build_update_inputs(
    stored: Recalibrator, settings: DataSettings, *, scale_given: bool
) -> UpdateInputs | ClassInputs:
    """Return the inputs of `stored`, whose scale overrides `settings` unless `scale_given`."""
    input_type = ClassInputs if stored.classes else UpdateInputs
    return input_type.from_recalibrator(stored, settings, scale_given=scale_given)


def list_output_columns(recalibrator: Recalibrator, input_column: str) -> list[str]:
    """Return the name of the updated `input_column` at each horizon of `recalibrator`."""
    name = input_column + UPDATED_SUFFIX
    return [f"{name}_{horizon}" for horizon in recalibrator.horizons] or [name]


def is_model_file(path: Path) -> bool:
    """Return whether `path` names a published model, and not a recalibrator."""
    return path.suffix.lower() in {".yaml", ".yml"}


def read_update_for_export(path: Path) -> Recalibrator:
    """Return the recalibrator at `path`, which must not be a model file."""
    if is_model_file(path):
        raise CalcheckError(
            f"export takes the recalibrator.json that `{format_command('recalibrate')}` writes, "
            f"not a model file. For a model's risks, use `{format_command('apply')}`."
        )
    return read_recalibrator(path)


def read_apply_inputs(
    path: Path, settings: DataSettings, *, scale_given: bool, flag_codes: Sequence[str] = ()
) -> ApplyInputs:
    """Return the update or model at `path`, with `settings` for its input.

    `scale_given` is whether the scale was explicit; `flag_codes` are explicit missing-value codes.
    """
    if not is_model_file(path):
        stored = read_recalibrator(path)
        # The config that fitted the update still lists the outcome's codes.
        codes = (*remove_qualified_codes(settings.missing, stored.missing), *flag_codes)
        settings = replace(settings, missing=tuple(dict.fromkeys(codes)))
        return build_update_inputs(stored, settings, scale_given=scale_given)
    return ModelInputs(read_model(path), settings)


def _read_specs(
    specs: list[ColumnSpec], table: Table, source: str, settings: DataSettings
) -> list[Column]:
    requests = [(spec.find_index(table.names, source), spec.kind) for spec in specs]
    return read_columns(table, requests, settings.missing)
