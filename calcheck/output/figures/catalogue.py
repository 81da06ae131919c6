"""The registry of figures, and rendering them to files. matplotlib is imported on first use."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

from calcheck.output.figures.loading import load_matplotlib
from calcheck.output.figures.specification import FigureSpecification
from calcheck.output.targets import get_target_assessments
from calcheck.results.base import Result
lazy from calcheck.output.figures.drawing import draw_new_figure
lazy from calcheck.output.figures.sizing import set_resolution
lazy from calcheck.output.figures.style import encode_figure, use_figure_style

FIGURE_DESCRIPTIONS: dict[str, str] = {
    "calibration": (
        "Calibration plot: observed against predicted risk, over the distribution of predictions. "
        "Where the curve is below the diagonal the risks are too high; above it, too low."
    ),
    "decision_curve": (
        "Decision curve: net benefit at each risk threshold. A model adds benefit where it lies "
        "above both treating everyone and treating nobody."
    ),
    "flow": "Flow of participants, from the records available to those analysed.",
    "horizons": "The O:E ratio, slope and AUC at each horizon, with intervals.",
    "alerts": (
        "Events caught against alert burden, over all thresholds. A higher curve catches more "
        "events with as many alerts. Marked thresholds have intervals, and any lower panel shows "
        "how early the events were caught."
    ),
    "mapping": "The updated risk for each original risk. On the diagonal nothing changes.",
    "policies": (
        "The history replayed under each update policy: the observed rate beside each policy's "
        "mean risk, the change in log loss against never updating, and the dates of the updates."
    ),
    "subgroup_curves": "A calibration curve for each subgroup, under its distribution of risks.",
    "subgroup_forest": "Intercept, slope, ICI and AUC in each subgroup, with intervals.",
    "audit_curves": (
        "Calibration curves of all rows and of the subgroups that the search found. Where a curve "
        "is below the diagonal the risks are too high; above it, too low."
    ),
    "residuals": "The error, as an odds ratio, along each covariate that is part of a finding.",
    "sample_size": "Interval width against sample size for each measure, with its target.",
    "over_time": (
        "Event rate and mean prediction, intercept, slope, ICI and AUC in each period, "
        "with intervals. Bars mark episodes, and shading those that affect all patients. A hollow "
        "point's period is incomplete."
    ),
    "targets_over_time": (
        "Each target's or version's intercept and slope by period, with intervals. Shading marks "
        "episodes that affect all patients. A hollow point's period is incomplete."
    ),
    "target_cusums": (
        "Each target's or version's evidence of a wrong level or slope, overall and in subgroups "
        "that alarmed. Crossing a limit raises an alarm, and shading marks its episode."
    ),
    "episode_curves": (
        "The calibration curve of each subgroup that alarmed, during its episode. Where a curve is "
        "below the diagonal the risks were too high; above it, too low."
    ),
    "feed": "The volume, scores and blanks over time that raised the feed alarms.",
    "decisions_over_time": (
        "Alert rate, sensitivity, positive predictive value and net benefit in each period."
    ),
    "cusum": (
        "The evidence of a wrong level or slope, for all patients and each subgroup that alarmed. "
        "Crossing a limit raises an alarm, which names a subgroup if the change lies there. "
        "Shading marks episodes."
    ),
}
"""Each figure's description, by the name of its file and module.

Each module has `draw_figure(result, axes=None)`, which returns the main axes. Single-panel figures
and the calibration plot draw on `axes`; the others add inset panels within its bounds. The package
`targets` has the modules for several targets.
"""

_FIGURES_BY_COMMAND = {
    "assess": ["calibration", "decision_curve"],
    "recalibrate": ["calibration", "decision_curve", "mapping"],
    "samplesize": ["sample_size"],
}


def list_figure_names(result: Result) -> list[str]:
    """Return the names of the figures that apply to `result`."""
    if (assessments := get_target_assessments(result)) is not None:
        first = assessments.targets[0]
        has_subgroups = any(target.models[0].subgroups for target in assessments.targets)
        return [
            "calibration",
            *(["horizons"] if first.kind == "horizon" else []),
            "decision_curve",
            *(["subgroup_forest"] if has_subgroups else []),
        ]
    if result.command == "audit":
        return ["audit_curves", *(["residuals"] if getattr(result, "profiles", []) else [])]
    if result.command == "recalibrate" and not getattr(result, "models", []):
        return ["mapping"]
    if result.command == "monitor":
        return _list_monitor_figure_names(result)
    models = getattr(result, "models", [])
    alert_figures = ["alerts"] if any(model.alert_curve for model in models) else []
    has_subgroups = any(model.subgroups for model in models)
    subgroup_figures = ["subgroup_curves", "subgroup_forest"] if has_subgroups else []
    policy_figures = ["policies"] if getattr(result, "replay", None) else []
    return policy_figures + _FIGURES_BY_COMMAND[result.command] + alert_figures + subgroup_figures


def _list_monitor_figure_names(result: Result) -> list[str]:
    targets = getattr(result, "targets", [])
    names = ["targets_over_time", "target_cusums"] if targets else ["over_time", "cusum"]
    for name, field in [("episode_curves", "episode_curves"), ("feed", "feed_series")]:
        if any(getattr(part, field, []) for part in targets or [result]):
            names.append(name)
    has_decisions = result.settings.get("threshold") and not targets
    return [*names, "decisions_over_time"] if has_decisions else names


def load_figure_module(name: str, result: Result) -> ModuleType:
    """Return the module that draws the figure `name` of `result`."""
    package = (
        "figures" if name == "flow" or get_target_assessments(result) is None else "figures.targets"
    )
    return import_module(f"calcheck.output.{package}.{name}")


def render_figures(
    names: Sequence[str], result: Result, specification: FigureSpecification
) -> dict[str, bytes]:
    """Return the figures `names` of `result` to `specification`, as bytes by file name."""
    load_matplotlib()
    names = ["flow", *names] if specification.has_flow_diagram else names
    figures: dict[str, Any] = {}
    with use_figure_style():
        for name in names:  # Every size is checked before the slow encoding starts.
            module = load_figure_module(name, result)
            figures[name] = draw_new_figure(module, result, specification.width).figure
            set_resolution(figures[name], name, specification)
        return {
            f"{name}.{extension}": encode_figure(figure, extension)
            for name, figure in figures.items()
            for extension in specification.formats
        }
