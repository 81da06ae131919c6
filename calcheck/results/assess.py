"""The result of `assess`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Protocol

from calcheck.results.assessment import Assessment, CensoredComparison, Comparison
from calcheck.results.base import ChecklistItem, Context, GatedResult
from calcheck.results.characteristics import Characteristics
from calcheck.results.gates import Gate
from calcheck.results.input import Input
from calcheck.results.rules import Rule
from calcheck.stats.curves.summary import Curve
from calcheck.stats.measures.registry import Metrics
from calcheck.text import format_list, quote_value

_MODEL_FIELDS = {model_field.name for model_field in fields(Assessment)}
_SHARED_FIELDS = ("n", "events", "patients")  # All models share one set of rows.


class Named(Protocol):
    """A model or a target."""

    @property
    def name(self) -> str:
        """The name by which users select it."""


def get_by_name[T: Named](items: Sequence[T], name: str, noun: str) -> T:
    """Return the one of `items` that has `name`, or raise a `KeyError` that calls them `noun`."""
    by_name = {item.name: item for item in items}
    if name not in by_name:
        names = format_list(map(quote_value, by_name), max_count=len(by_name)) or "none"
        raise KeyError(f"No {noun} is named {quote_value(name)}. This result has {names}.")
    return by_name[name]


class ModelCollection:
    """Assessments on one set of rows. A single model's fields can be read directly from it."""

    models: list[Assessment]

    __iter__ = None  # Python would otherwise iterate by asking for the models 0, 1, 2...

    def __getitem__(self, name: str) -> Assessment:
        return get_by_name(self.models, name, "model")

    # These two are declared so that editors and type checkers know their types.
    @property
    def metrics(self) -> Metrics:
        """The only model's measures."""
        return self._get_only_model("metrics").metrics

    @property
    def curve(self) -> Curve | None:
        """The only model's calibration curve."""
        return self._get_only_model("curve").curve

    def __getattr__(self, name: str) -> Any:
        if name not in _MODEL_FIELDS:
            raise AttributeError(f"This result has no attribute {name!r}.")
        return getattr(
            self.models[0] if name in _SHARED_FIELDS else self._get_only_model(name), name
        )

    def __dir__(self) -> list[str]:
        if len(self.models) == 1:
            return sorted({*super().__dir__(), *_MODEL_FIELDS})
        return sorted({*super().__dir__(), *_SHARED_FIELDS} - {"metrics", "curve"})

    def _get_only_model(self, attribute: str) -> Assessment:
        first, *others = self.models
        if others:
            names = format_list(quote_value(model.name) for model in self.models)
            raise AttributeError(
                f"This result has {len(self.models)} models, {names}. Choose one, as in "
                f"result[{first.name!r}].{attribute} or result.models[0].{attribute}."
            )
        return first


@dataclass(frozen=True, kw_only=True)
class AssessResult(GatedResult, ModelCollection):
    """The result of `assess`. A single model's fields can be read directly from it."""

    command: Literal["assess"] = "assess"
    input: Input
    context: Context
    models: list[Assessment]
    comparisons: list[Comparison | CensoredComparison]
    rules: list[Rule] = field(default_factory=list)
    gates: list[Gate]
    checklist: list[ChecklistItem]
    characteristics: Characteristics | None = None
