"""Results that print, draw, tabulate and write themselves. Their imports are lazy."""

from collections.abc import Sequence
from dataclasses import FrozenInstanceError, fields
from importlib import import_module
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, NoReturn, Self, Unpack, cast

lazy from matplotlib.axes import Axes

from calcheck.api.calls import public_api
from calcheck.api.keywords import ApplyKeywords
from calcheck.assessment.disclosure.minimum_sizes import MIN_CURVE_PATIENT_COUNT
from calcheck.errors import CalcheckError
from calcheck.pipeline.internal_validation.result import InternalValidation
from calcheck.results.assess import AssessResult, Named, get_by_name
from calcheck.results.assessment import Assessment, format_key_metrics
from calcheck.results.audit import AuditResult
from calcheck.results.base import Result
from calcheck.results.measure_rows import iter_measure_table
from calcheck.results.monitor import MonitorResult
from calcheck.results.monitor_targets import MonitoredTarget, MultiTargetMonitorResult
from calcheck.results.recalibrate import RecalibrateResult, UpdateResult
from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult
from calcheck.results.reportable import ReportableResult
from calcheck.results.samplesize import SampleSizeResult
from calcheck.results.targets import MultiTargetResult, TargetResult
from calcheck.settings.fields import SETTINGS, OutputSettings
from calcheck.settings.names import use_keyword_style
from calcheck.settings.validation import build_settings
from calcheck.stats.arrays import Floats
from calcheck.text import format_count, format_list, quote_value, suggest_closest
lazy import calcheck
lazy from calcheck.output.figures.catalogue import list_figure_names
lazy from calcheck.output.figures.instability import draw_classification, draw_risk_range
lazy from calcheck.output.figures.interactive import draw_interactive_figure, register_with_pyplot
lazy from calcheck.output.figures.loading import load_matplotlib
lazy from calcheck.output.figures.style import use_figure_style
lazy from calcheck.output.python_summary import render_summary_html, render_summary_text
lazy from calcheck.output.result_writer import write_result

_OUTPUT_SETTINGS = ("details", "plots", "figure_format", "manuscript", "figure_width", "dpi")
_TARGET_FIELDS = {
    field.name for part in (Assessment, TargetResult, MonitoredTarget) for field in fields(part)
}


class InteractiveResult(Result):
    """The methods that every result has in Python."""

    # A slot keeps the call's output settings out of `vars`, which is the content of result.json.
    __slots__ = ("_output",)

    @classmethod
    def from_result(cls, content: Result, settings: OutputSettings) -> Self:
        """Return `content` with these methods, whose defaults come from `settings`."""
        result = cls(**vars(content))
        result._output = {name: getattr(settings, name) for name in _OUTPUT_SETTINGS}
        return result

    def __setattr__(self, name: str, value: Any) -> None:
        # A frozen dataclass lets its subclasses gain attributes. `pickle` and `copy` set the slot.
        if name not in InteractiveResult.__slots__:
            raise FrozenInstanceError(f"cannot assign to {name!r}: a result is immutable")
        object.__setattr__(self, name, value)

    def _resolve_setting(self, name: str, override: Any = None) -> Any:
        """Return `override`, or else the setting `name` of the call that made the result."""
        default = getattr(self, "_output", {}).get(name, SETTINGS[name].default)
        return default if override is None else override

    def __repr__(self) -> str:
        parts = self._list_repr_parts()
        if verdict := getattr(self, "verdict", None):
            parts.append(f"gates: {verdict}")
        if warning_count := sum(note.undermines for note in self.notes):
            parts.append(format_count(warning_count, "warning"))
        return f"<calcheck {self.command}: {'; '.join(parts)}>"

    def __str__(self) -> str:
        return self.summary()

    @use_keyword_style()
    def _repr_html_(self) -> str:
        return render_summary_html(self, details=self._resolve_setting("details"))

    @use_keyword_style()
    def summary(self, *, details: bool | None = None) -> str:
        """Return the text that the command prints; with `details`, all tables and notes too."""
        return render_summary_text(self, details=self._resolve_setting("details", details))

    @property
    def figures(self) -> list[str]:
        """The kinds of figure that `plot` can draw for this result."""
        return list_figure_names(self)

    @use_keyword_style()
    def plot(self, kind: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw `kind`, one of `figures` and by default the first, and return its main axes.

        The calibration plot and figures of one panel are drawn on `ax`; others are inset in it.
        Without `ax`, pyplot gets a new figure.
        """
        kind = self.figures[0] if kind is None else kind
        if kind not in self.figures:
            raise CalcheckError(
                f"This result has no figure {quote_value(kind)}."
                f"{suggest_closest(str(kind), self.figures)} "
                f"It has {format_list(map(quote_value, self.figures))}."
            )
        load_matplotlib()
        return draw_interactive_figure(kind, self, ax, self._resolve_setting("figure_width"))

    def to_frame(self, library: Literal["pandas", "polars"] = "pandas") -> Any:
        """Return a `library` frame of measures.csv or, for a sample size, of its criteria."""
        if library not in {"pandas", "polars"}:
            raise CalcheckError(f"library is 'pandas' or 'polars', not {quote_value(library)}.")
        try:
            frame = import_module(library).DataFrame
        except ModuleNotFoundError:
            raise ImportError(f"to_frame needs {library}: pip install {library}") from None
        return frame(self._build_columns(), **({"strict": False} if library == "polars" else {}))

    @public_api
    def write(
        self,
        out: str | PathLike[str],
        *,
        plots: bool | None = None,
        figure_format: Sequence[str] | None = None,
        manuscript: bool | None = None,
        figure_width: float | None = None,
        dpi: int | None = None,
    ) -> list[Path]:
        """Write the command's files to the directory `out`, and return their paths.

        The other arguments default to those of the call that made the result.
        """
        values = {
            "out": fspath(out),
            "plots": self._resolve_setting("plots", plots),
            "figure_format": self._resolve_setting("figure_format", figure_format),
        }
        overrides = {"manuscript": manuscript, "figure_width": figure_width, "dpi": dpi}
        for name, override in overrides.items():
            if (value := self._resolve_setting(name, override)) != SETTINGS[name].default:
                values[name] = value
        return write_result(self, build_settings(self.command, values, {}), inputs=[])

    def _list_repr_parts(self) -> list[str]:
        raise NotImplementedError

    def _build_columns(self) -> dict[str, list[Any]]:
        header, *rows = iter_measure_table(cast(ReportableResult, self))
        return {str(name): [row[index] for row in rows] for index, name in enumerate(header)}


class _ResultWithModels(InteractiveResult):
    """A result whose models can be selected by name."""

    __iter__ = None  # Python would otherwise iterate by asking for the models 0, 1, 2...

    def __getitem__(self, name: str) -> Assessment:
        return get_by_name(cast(AssessResult, self).models, name, "model")


class InteractiveAssessResult(InteractiveResult, AssessResult):
    """The result of `assess`. `result["name"]` is one model's assessment."""

    def _list_repr_parts(self) -> list[str]:
        first, *others = self.models
        if others:
            names = format_list(quote_value(model.name) for model in self.models)
            return [f"models {names}", first.counts]
        return [quote_value(first.name), first.counts, format_key_metrics(first.metrics)]


class _ResultWithTargets[T: Named](InteractiveResult):
    """A result whose `targets` can be selected by name."""

    __iter__ = None

    def __getitem__(self, name: str | float) -> T:
        key = f"{name:g}" if isinstance(name, float) else str(name)
        return get_by_name(self._get_targets(), key, "target")

    # A function returns one type or the other. With `NoReturn`, a type checker gives an attribute
    # of their union the type that it has in the single-target result.
    def __getattr__(self, name: str) -> NoReturn:
        hint = ""
        if name in _TARGET_FIELDS:
            first_name = self._get_targets()[0].name
            hint = f" It has several targets, so choose one, as in result[{first_name!r}]."
        raise AttributeError(f"This result has no attribute {name!r}.{hint}")

    def _get_targets(self) -> list[T]:
        return cast(list[T], vars(self)["targets"])

    def _list_repr_parts(self) -> list[str]:
        return [f"targets {format_list(quote_value(item.name) for item in self._get_targets())}"]


class InteractiveMultiTargetResult(_ResultWithTargets[TargetResult], MultiTargetResult):
    """The result of `assess` for several targets. `result["name"]` is one of `targets`."""


class InteractiveMultiTargetMonitorResult(
    _ResultWithTargets[MonitoredTarget], MultiTargetMonitorResult
):
    """The result of `monitor` for several targets. `result["name"]` is one of `targets`."""


class _ResultWithUpdate(InteractiveResult):
    """A result that can update new predictions."""

    def apply(
        self,
        prediction: Any = None,
        *,
        data: Any = None,
        covariate: Any = None,
        **settings: Unpack[ApplyKeywords],
    ) -> Floats:
        """Return the updated risks. The arguments are those of `calcheck.apply`."""
        return calcheck.apply(
            cast(UpdateResult, self).recalibrator,
            prediction,
            data=data,
            covariate=covariate,
            **settings,
        )


class InteractiveMultiTargetRecalibrateResult(
    _ResultWithTargets[TargetResult], _ResultWithUpdate, MultiTargetRecalibrateResult
):
    """The result of `recalibrate` for several targets. `result["name"]` is one's evaluation."""

    def _get_targets(self) -> list[TargetResult]:
        return self.evaluation.targets

    def _list_repr_parts(self) -> list[str]:
        return [self.method, *super()._list_repr_parts(), f"evaluation: {self.evaluation.verdict}"]


class InteractiveRecalibrateResult(_ResultWithModels, _ResultWithUpdate, RecalibrateResult):
    """The result of `recalibrate`, which can also update new predictions."""

    def _list_repr_parts(self) -> list[str]:
        evaluation = self.evaluation.verdict if self.evaluation else "none"
        return [self.method, f"n={self.recalibrator.sample.n:,}", f"evaluation: {evaluation}"]


class InteractiveAuditResult(InteractiveResult, AuditResult):
    """The result of `audit`."""

    def _list_repr_parts(self) -> list[str]:
        findings = (
            format_count(len(self.subgroups), "subgroup"),
            format_count(len(self.trends), "trend"),
        )
        return [quote_value(self.model), f"n={self.n:,}", ", ".join(findings)]


class InteractiveMonitorResult(InteractiveResult, MonitorResult):
    """The result of `monitor`."""

    def _list_repr_parts(self) -> list[str]:
        periods = format_count(len(self.periods), self.every)
        return [self.overall.counts, periods, format_count(len(self.alarms), "alarm")]


class InteractiveSampleSizeResult(InteractiveResult, SampleSizeResult):
    """The result of `samplesize`."""

    def _list_repr_parts(self) -> list[str]:
        return [f"n={self.n:,}, events={self.events:,}", f"decided by {self.deciding}"]

    def _build_columns(self) -> dict[str, list[Any]]:
        criteria = {name: vars(value) for name, value in vars(self.criteria).items() if value}
        keys = [key for key in criteria[self.deciding] if key != "widths"]
        columns = {key: [values[key] for values in criteria.values()] for key in keys}
        return {"criterion": list(criteria), **columns}


class InteractiveInternalValidation(InternalValidation):
    """The result of `validate_internally`."""

    def plot(
        self,
        kind: Literal["instability", "classification_instability"] = "instability",
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the figure `kind` on `ax` or a new pyplot figure, and return its axes."""
        if kind not in {"instability", "classification_instability"}:
            raise CalcheckError(
                f"kind is 'instability' or 'classification_instability', not {quote_value(kind)}."
            )
        if self.instability is None or not self.instability.risk:
            raise CalcheckError(
                "The plot needs bootstrap refits, from instability=True or design='bootstrap', "
                f"and at least {MIN_CURVE_PATIENT_COUNT} patients."
            )
        if kind != "instability" and not self.instability.classification:
            raise CalcheckError("Classification instability needs threshold= in the validation.")
        load_matplotlib()
        draw = draw_risk_range if kind == "instability" else draw_classification
        with use_figure_style():
            axes = draw(self.instability, ax)
        return register_with_pyplot(axes) if ax is None else axes


type AnyResult = (
    InteractiveAssessResult
    | InteractiveMultiTargetResult
    | InteractiveMultiTargetMonitorResult
    | InteractiveMultiTargetRecalibrateResult
    | InteractiveAuditResult
    | InteractiveRecalibrateResult
    | InteractiveMonitorResult
    | InteractiveSampleSizeResult
)
