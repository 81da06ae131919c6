"""Flags and keywords that have no effect beside the other settings of a run."""

from collections.abc import Collection, Iterator, Mapping

from calcheck.settings.conflicts import Conflict
from calcheck.settings.fields import SETTINGS, Settings, format_flag
from calcheck.settings.names import format_command, format_setting

_METHODS_WITH_KNOTS = {"spline", "auto"}


def get_explicit_names(
    command: str, settings: Settings, given: Collection[str], locations: Mapping[str, str]
) -> set[str]:
    """Return the names in `given` that were chosen for this run of `command` alone.

    These are the flags, and the keywords (which have no entry in `locations`) that differ from
    their defaults and are not part of a complete record of settings.
    """
    flags = {name for name in given if locations.get(name) == format_flag(name)}
    if settings.to_record(command).keys() <= set(given):
        return flags
    keywords = (name for name in given if name not in locations)
    return flags | {name for name in keywords if getattr(settings, name) != SETTINGS[name].default}


def find_ineffective_settings(command: str, settings: Settings) -> Iterator[Conflict]:
    """Yield each setting that `command` would not use beside `settings`, with the reason."""
    yield from _find_ineffective_method_settings(command, settings)
    yield from _find_ineffective_data_settings(command, settings)
    if command == "audit" and not settings.fail_on_finding:
        yield "junit", f"it has no effect without {format_setting('fail_on_finding')}."
    if command == "recalibrate" and settings.every is None:
        every = format_setting("every", ...)
        yield "false_alarm", f"in recalibrate it has no effect without {every}."
    if not settings.gate:
        yield "gate_on", f"it has no effect without a gate. Add {format_setting('gate', ...)}."
    has_threshold = settings.threshold or any("@" in gate for gate in settings.gate)
    if not has_threshold:
        reason = f"it has no effect without a threshold. Add {format_setting('threshold', ...)}."
        yield "net_benefit_width", reason
    # A result's `write(plots=False)` inherits the `figure_format` of the call, and has no data.
    if not settings.plots and (settings.data or settings.prediction):
        yield (
            "figure_format",
            f"it has no effect with {format_setting('plots', False)}. Remove one of them.",
        )


def _find_ineffective_method_settings(command: str, settings: Settings) -> Iterator[Conflict]:
    if settings.curve != "loess":
        yield (
            "span",
            f"it has no effect with {format_setting('curve', settings.curve)}. Remove one of them.",
        )
    if settings.curve != "spline" and settings.method not in _METHODS_WITH_KNOTS:
        alternative = (
            f" or {format_setting('method', 'spline')}" if command == "recalibrate" else ""
        )
        yield "knots", f"it has no effect without {format_setting('curve', 'spline')}{alternative}."
    if settings.leave_centre_out:
        setting = format_setting("leave_centre_out")
        for name in ("folds", "resamples"):
            yield name, f"it has no effect with {setting}, as the centres are the folds."
    for cause in ("test", "training_prevalence"):
        if getattr(settings, cause):
            yield (
                "folds",
                f"it has no effect with {format_setting(cause)}, as nothing is cross-validated.",
            )


def _find_ineffective_data_settings(command: str, settings: Settings) -> Iterator[Conflict]:
    if settings.model and not settings.prediction:
        yield (
            "scale",
            f"it describes a column of predictions, and {format_setting('model')} computes "
            "probabilities.",
        )
    if settings.outcome_delay is None and not settings.within and command != "monitor":
        alternatives = f"{format_setting('within')} or {format_setting('outcome_delay')}"
        yield "as_of", f"it has no effect without {alternatives}."
    if not (settings.time or settings.origin):
        yield (
            "time_format",
            f"it has no effect without the column of dates. Add {format_setting('time', ...)}.",
        )
    if not uses_time_column(command, settings):
        replay_hint = f" To compare update policies, add {format_setting('every', ...)}."
        yield (
            "time",
            f"in {command} it has no effect without {format_setting('outcome_delay', ...)} or "
            f"{format_setting('event_time', ...)}. To follow calibration over time, "
            f"use {format_command('monitor')}.{replay_hint if command == 'recalibrate' else ''}",
        )


def uses_time_column(command: str, settings: Settings) -> bool:
    """Return whether `command` needs `settings.time`. `init` writes it for the other commands."""
    is_needed = settings.outcome_delay is not None or settings.event_time is not None
    is_needed |= command == "recalibrate" and settings.every is not None
    return is_needed or command in {"monitor", "init"}
