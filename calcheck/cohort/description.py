"""The one line that says how a table was read."""

from calcheck.cohort.target_layout import TargetLayout
from calcheck.results.input import Input
from calcheck.settings.fields import DataSettings
from calcheck.text import format_list, truncate_middle
lazy from calcheck.formula.conditions import join_conditions

_SCALE_PHRASES = {
    "probability": "",
    "percent": " in percent",
    "logit": " as log odds",
    "survival": " as survival",
}
_MAX_CONDITION_WIDTH = 80


def describe_reading(
    summary: Input, settings: DataSettings, layout: TargetLayout | None = None
) -> str:
    """Return the role of each column in `summary`, `settings` or `layout`, and any filter."""
    origin = f" since {settings.origin}" if settings.origin else ""
    phrases = [
        _describe_targets(layout, settings) or _describe_outcome(summary, settings),
        _describe_risks(summary, settings),
        summary.id and f"patients by {summary.id}",
        summary.follow_up and f"follow-up in {summary.follow_up}{origin}",
        settings.time and f"dated by {settings.time}",
        settings.count and f"counts in {settings.count}",
        summary.weight and f"weights in {summary.weight}",
        summary.strata and f"strata in {summary.strata}",
        summary.psu and f"sampling units in {summary.psu}",
        summary.imputation and f"imputations by {summary.imputation}",
        summary.where
        and f"only where {truncate_middle(join_conditions(summary.where), _MAX_CONDITION_WIDTH)}",
    ]
    return "; ".join(str(phrase) for phrase in phrases if phrase)


def _describe_targets(layout: TargetLayout | None, settings: DataSettings) -> str | None:
    if layout is None or layout.kind == "horizon":
        return None
    names = format_list(layout.names, max_count=6)
    if layout.kind == "outcome":
        return f"the outcomes are {names}"
    return f"the {'grades' if settings.ordinal else 'classes'} of {layout.outcomes[0]} are {names}"


def _describe_outcome(summary: Input, settings: DataSettings) -> str:
    if settings.event_time:
        return f"the event is {settings.event_time} within {settings.within}"
    if not summary.outcome:
        return "no outcomes"
    if summary.total:
        return f"{summary.outcome} counts the events out of {summary.total}"
    return f"the event is {summary.outcome} = {summary.event}"


def _describe_risks(summary: Input, settings: DataSettings) -> str:
    sources = []
    if summary.predictions:
        noun = "confidence" if settings.predicted_class else "risk"
        sources.append(f"{noun} in {format_list(summary.predictions, max_count=3)}")
        sources[0] += _SCALE_PHRASES[settings.scale]
        sources[0] += f" for each {summary.model_column}" if summary.model_column else ""
    if summary.model:
        sources.append("risk from the model file")
    return "; ".join(sources)
