"""Which columns hold the outcomes and each model's predictions, when there are several targets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

from calcheck import limits
from calcheck.cohort.detectors.base import Evidence
from calcheck.errors import CalcheckError
from calcheck.readers.column_spec import PLACEHOLDER, ColumnSpec
from calcheck.readers.table import Table
from calcheck.readers.vector_columns import VectorTable, count_elements
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.text import format_count, format_list, quote_value

_DEFAULT_MODEL_NAME = "prediction"
_SEPARATORS = " _.-:()[]"


@dataclass(frozen=True)
class ModelColumns:
    """The model `name`, and its prediction column for each target."""

    name: str
    columns: list[str]


@dataclass(frozen=True, kw_only=True)
class TargetLayout:
    """The `names` of the classes, horizons or labels, and the columns that hold them.

    `prediction` is the setting that finds the same columns in other data. If `has_vectors`, it
    names a column of vectors for each model, whose elements `expand_vectors` makes columns.
    """

    kind: Literal["class", "horizon", "outcome"]
    names: list[str]
    outcomes: list[str]
    models: list[ModelColumns]
    prediction: tuple[str, ...]
    has_vectors: bool = False

    def expand_vectors(self, table: Table) -> Table:
        """Return `table` with the columns of `models` in place of any columns of vectors."""
        if not self.has_vectors:
            return table
        names = ["" if name in self.prediction else name for name in table.names]
        names += [column for model in self.models for column in model.columns]
        indices = [list(table.names).index(name) for name in self.prediction]
        return VectorTable(table, names, indices, len(self.names))

    def name_columns[S: DataSettings](self, settings: S) -> S:
        """Return `settings` with every column named, the predictions by model and then target."""
        columns = tuple(column for model in self.models for column in model.columns)
        return replace(settings, outcome=tuple(self.outcomes), prediction=columns)

    def pin_settings[S: DataSettings](self, settings: S) -> S:
        """Return `settings` that find these targets, in this order, in other data."""
        category = tuple(self.names) if self.kind == "class" else ()
        return replace(
            settings, outcome=tuple(self.outcomes), prediction=self.prediction, category=category
        )


def list_templates(settings: DataSettings) -> list[str]:
    """Return `settings.prediction` if every one has a `{}`, and no names if none has."""
    templates = [name for name in settings.prediction if PLACEHOLDER in name]
    if templates and len(templates) < len(settings.prediction):
        plain = next(name for name in settings.prediction if name not in templates)
        raise CalcheckError(
            f"{format_setting('prediction')} mixes {quote_value(templates[0])} with "
            f"{quote_value(plain)}. Write {PLACEHOLDER} in each, for one model each, or in none, "
            "for one column for each target."
        )
    return templates


def require_model_limit(model_count: int) -> None:
    """Reject a `model_count` above `limits.MODELS`."""
    if model_count > limits.MODELS:
        raise CalcheckError(
            f"{format_setting('prediction')} gives {model_count:,} models, and the limit is "
            f"{limits.MODELS}. Compare fewer at a time."
        )


def name_models(templates: Sequence[str]) -> list[str]:
    """Return a distinct name for the model of each of `templates`: `old_{}` is `old`."""
    names = [
        re.sub(r"[ _.:-]?\{\}", "", template).strip(_SEPARATORS) or _DEFAULT_MODEL_NAME
        for template in templates
    ]
    return names if len(set(names)) == len(names) else list(templates)


def build_listed_model(columns: Sequence[str], names: Sequence[str], noun: str) -> ModelColumns:
    """Return the model that has one of `columns` for each target in `names`, which is a `noun`."""
    if len(columns) != len(names):
        raise CalcheckError(
            f"{format_setting('prediction')} gives {format_count(len(columns), 'column')} for "
            f"{len(names):,} targets: {format_list(map(quote_value, names), max_count=10)}. Give "
            f"one column for each {noun}, in that order, or a name in which {PLACEHOLDER} stands "
            f"for the {noun}, such as {format_setting('prediction', 'p_{}')}."
        )
    prefix = re.sub(r"\d+$", "", find_shared_prefix(columns))
    return ModelColumns(prefix.strip(_SEPARATORS) or _DEFAULT_MODEL_NAME, list(columns))


def build_vector_models(vectors: Sequence[str], names: Sequence[str]) -> list[ModelColumns]:
    """Return a model for each of the columns `vectors`, with an element for each of `names`."""
    require_model_limit(len(vectors))
    return [ModelColumns(vector, [f"{vector}[{name}]" for name in names]) for vector in vectors]


def find_shared_prefix(columns: Sequence[str]) -> str:
    """Return the prefix that all of `columns` have, up to its last separator if it has any."""
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*columns, strict=False))
    return re.sub(r"(?<=[ _.:-])[^ _.:-]*$", "", "".join(letters[0] for letters in shared))


def find_vector_columns(evidence: Evidence) -> tuple[list[str], int]:
    """Return the prediction columns of `evidence` and their length, if they hold vectors."""
    table, prediction = evidence.table, evidence.settings.prediction
    names = table.names if prediction else evidence.list_candidate_names()
    matches = [
        ColumnSpec("prediction", name).find_candidates(names) for name in prediction or [None]
    ]
    if any(len(match) != 1 for match in matches):
        return [], 0
    width = count_elements(table, matches[0][0])
    return ([table.names[index] for (index,) in matches], width) if width > 1 else ([], 0)


def build_width_error(vector: str, width: int, names: Sequence[str], advice: str) -> CalcheckError:
    """Return the error, with `advice`, for a column `vector` whose `width` does not fit `names`."""
    return CalcheckError(
        f"{quote_value(vector)} has {width:,} values in each row, but there are {len(names):,} "
        f"targets: {format_list(map(quote_value, names), max_count=10)}. {advice}"
    )
