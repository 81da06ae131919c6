"""Reading the columns that an update of several classes is applied to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from calcheck.cohort.columns.class_probabilities import read_class_probabilities
from calcheck.cohort.columns.missing_codes import read_columns, rename_qualified_codes
from calcheck.cohort.columns.prediction import read_prediction
from calcheck.cohort.target_layout import build_listed_model, build_vector_models, build_width_error
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import PLACEHOLDER, ColumnSpec
from calcheck.readers.table import Column, ColumnKind, Table
from calcheck.readers.vector_columns import VectorTable, count_elements
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Recalibrator
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats
from calcheck.stats.recalibration.classes.update import softmax
from calcheck.text import format_list, quote_value


@dataclass(frozen=True)
class ClassInputs:
    """A stored update of several classes, and the settings for its input."""

    recalibrator: Recalibrator
    settings: DataSettings

    @classmethod
    def from_recalibrator(
        cls, stored: Recalibrator, settings: DataSettings, *, scale_given: bool
    ) -> ClassInputs:
        """Return the inputs of `stored`, whose scale overrides `settings` unless `scale_given`."""
        stored = rename_class_columns(stored, settings.prediction)
        scale = settings.scale if scale_given else stored.scale
        if scale == "survival":
            setting = format_setting("scale", scale)
            raise CalcheckError(f"{setting} does not apply to class probabilities. Drop it.")
        missing = (*stored.missing, *settings.missing)
        return cls(stored, replace(settings, missing=missing, scale=scale))

    @property
    def column_specs(self) -> list[ColumnSpec]:
        """The column of each class, or the column of vectors that holds them all."""
        stored = self.recalibrator
        names = [stored.prediction] if self._has_vectors else stored.columns
        return [ColumnSpec("prediction", name, ColumnKind.RISKS) for name in names]

    @property
    def _has_vectors(self) -> bool:
        stored = self.recalibrator
        return stored.columns == _list_element_names(stored.prediction, stored.classes)

    def read_columns(self, table: Table, source: str) -> list[Column]:
        """Return the column of each class in `table`, which errors call `source`."""
        if self._has_vectors and self.recalibrator.columns[0] not in table.names:
            table = self._expand_vectors(
                table, self.column_specs[0].find_index(table.names, source)
            )
        specs = [ColumnSpec("prediction", name) for name in self.recalibrator.columns]
        requests = [(spec.find_index(table.names, source), ColumnKind.RISKS) for spec in specs]
        return read_columns(table, requests, self.settings.missing)

    def _expand_vectors(self, table: Table, index: int) -> Table:
        classes, width = self.recalibrator.classes, count_elements(table, index)
        if width != len(classes):
            advice = f"Name a column for each class, as in {format_setting('prediction', 'p_{}')}."
            raise build_width_error(table.names[index], max(width, 1), classes, advice)
        return VectorTable(table, [*table.names, *self.recalibrator.columns], [index], width)

    def parse_probabilities(self, columns: list[Column]) -> tuple[Floats, list[Note]]:
        """Return a row of probabilities for each of `columns`, and notes; NaN if one is missing."""
        if self.settings.scale != "logit":
            return read_class_probabilities(columns, self.settings, min_label_count=2)
        # Always the softmax, as a row's result must not depend on the rest of its batch.
        parsed = [read_prediction(c, self.settings, min_label_count=None)[0] for c in columns]
        logits = np.array([prediction.log_odds for prediction in parsed])
        if _are_probabilities(logits):
            raise CalcheckError(
                "The update reads logits, but the columns hold probabilities that sum to 1. "
                f"Add {format_setting('scale', 'probability')}."
            )
        return softmax(logits), []


def rename_class_columns(stored: Recalibrator, prediction: Sequence[str]) -> Recalibrator:
    """Return `stored` reading `prediction`: a name with `{}`, vectors, or a column per class."""
    if not prediction or sorted(prediction) == sorted(stored.columns):
        return stored
    if len(prediction) == 1 and PLACEHOLDER in prediction[0]:
        prediction = [prediction[0].replace(PLACEHOLDER, name) for name in stored.classes]
    elif len(prediction) == 1:
        stored = replace(stored, prediction=prediction[0])
        prediction = _list_element_names(stored.prediction, stored.classes)
    columns = _order_by_class(
        build_listed_model(prediction, stored.classes, "class").columns, stored
    )
    if len(set(map(str.casefold, columns))) < len(columns):
        raise CalcheckError(
            f"{format_setting('prediction')} names a column twice. Give one for each of "
            f"{format_list(map(quote_value, stored.classes))}."
        )
    pairs = zip(stored.columns, columns, strict=True)
    renamed = [code for pair in pairs for code in rename_qualified_codes(stored.missing, *pair)]
    return replace(stored, columns=columns, missing=[*stored.missing, *renamed])


def find_class_columns(names: Sequence[str], classes: Sequence[str]) -> list[str] | None:
    """Return the only set of `names` that differ just by the name of each of `classes`, if any."""
    name_by_key = {name.casefold(): name for name in names}
    keys = [name.casefold() for name in classes]
    affixes = {
        (name[:index], name[index + len(keys[0]) :])
        for name in name_by_key
        for index in range(len(name))
        if name.startswith(keys[0], index)
    }
    candidates = [[prefix + key + suffix for key in keys] for prefix, suffix in affixes]
    matches = [columns for columns in candidates if name_by_key.keys() >= set(columns)]
    return [name_by_key[key] for key in matches[0]] if len(matches) == 1 else None


def _list_element_names(vector: str, classes: Sequence[str]) -> list[str]:
    return build_vector_models([vector], classes)[0].columns


def _order_by_class(columns: list[str], stored: Recalibrator) -> list[str]:
    return find_class_columns(columns, stored.classes) or columns


def _are_probabilities(values: Floats) -> bool:
    complete = values[:, ~np.isnan(values).any(axis=0)]
    is_normalised = (complete >= 0).all() and np.allclose(complete.sum(axis=0), 1, atol=0.02)
    return complete.shape[1] > 1 and bool(is_normalised)
