"""Settings that are invalid beside the other settings of a run."""

from collections.abc import Iterator, Mapping

from calcheck.settings.durations import parse_seconds
from calcheck.settings.fields import DataSettings, Settings, format_flag
from calcheck.settings.horizons import are_horizons_inconsistent
from calcheck.settings.names import format_setting
from calcheck.text import quote_value, suggest_closest

type Conflict = tuple[str, str]
"""A setting's name, and the reason to refuse it."""

_ELAPSED_TIME_UNITS = ("seconds", "minutes", "hours", "days")
_INCOMPATIBLE_WITH_EVENT_TIME = (
    *("outcome", "event", "follow_up", "one_vs_rest", "predicted_class", "count", "total"),
    *("population_prevalence", "imputation", "encounter_outcome"),
)
_INCOMPATIBLE_WITH_LABELS = ("follow_up", "predicted_class", "population_prevalence")
_INCOMPATIBLE_WITH_CLASSES = (
    *_INCOMPATIBLE_WITH_LABELS,
    *("event", "one_vs_rest", "total", "event_time", "training_prevalence"),
)
_MAX_FIGURE_WIDTH_PIXELS = 11_000  # A square figure of this width has 120 million pixels.
_SURVEY_SETTINGS = ("strata", "psu")
_FIGURE_FORMATS = ("png", "svg", "pdf", "tiff")


def find_command_conflicts(command: str, settings: Settings) -> Iterator[Conflict]:
    """Yield the settings that would give `command` a wrong result, even from a shared config."""
    if settings.outcome_delay and not settings.time:
        yield (
            "outcome_delay",
            f"add {format_setting('time', ...)}, the dates that show which outcomes are not due.",
        )
    if command == "monitor" and settings.time_format in _ELAPSED_TIME_UNITS:
        yield "time_format", "monitor needs dates, not elapsed times."
    if command == "monitor" or (command == "recalibrate" and settings.every):
        subject = "monitor" if command == "monitor" else format_setting("every")
        yield from _find_sequential_survey_conflicts(subject, settings)
    if command == "recalibrate" and settings.leave_centre_out:
        if not settings.centre:
            yield "leave_centre_out", f"add {format_setting('centre', ...)}, the column of centres."
        if settings.test:
            yield (
                "leave_centre_out",
                f"it cannot be combined with {format_setting('test')}: each chooses the rows that "
                "evaluate the update. Remove one of them.",
            )
    if command == "samplesize" and settings.event_time:
        yield "event_time", "samplesize cannot allow for the repeated scores of an encounter."
    if len(settings.at) == 1 and are_horizons_inconsistent(settings.horizon, settings.at[0]):
        yield (
            "horizon",
            f"{quote_value(settings.horizon)} contradicts "
            f"{format_setting('at', f'{settings.at[0]:g}')}, in every unit from "
            "minutes to years. Both must state the time that the predicted risks refer to.",
        )


def find_conflicts(settings: Settings, locations: Mapping[str, str]) -> Iterator[Conflict]:
    """Yield each of `settings` that is invalid in any command, with the reason.

    `locations` holds the flag or config line that gave each setting.
    """
    yield from _find_follow_up_conflicts(settings, locations)
    yield from _find_sampling_conflicts(settings)
    yield from _find_survey_conflicts(settings)
    yield from _find_input_conflicts(settings)
    yield from _find_target_conflicts(settings)
    yield from _find_missing_requirements(settings)
    yield from _find_early_warning_conflicts(settings)
    yield from _find_elapsed_time_conflicts(settings)
    for threshold in settings.threshold:
        if not 0 < threshold < 1:
            percentage = threshold if 1 <= threshold < 100 else 10
            advice = f"For {percentage:g}%, write {percentage / 100:g}."
            yield "threshold", f"{threshold:g} is not a risk between 0 and 1. {advice}"
    yield from _find_range_conflicts(settings)
    if (normal := settings.lp_normal) and not (abs(normal[0]) <= 20 and 0.01 <= normal[1] <= 20):
        yield "lp_normal", "give a mean from -20 to 20, and an SD from 0.01 to 20."
    if settings.risk_beta and not all(0.01 <= shape <= 1e6 for shape in settings.risk_beta):
        yield "risk_beta", "give two shapes from 0.01 to 1,000,000."
    yield from _find_figure_conflicts(settings)
    if settings.encoding is not None:
        try:
            "x".encode(settings.encoding)
        except LookupError, ValueError:
            yield (
                "encoding",
                f"{quote_value(settings.encoding)} is not an encoding, such as cp1250.",
            )


def _find_figure_conflicts(settings: Settings) -> Iterator[Conflict]:
    for name in settings.figure_format:
        if name not in _FIGURE_FORMATS:
            hint = suggest_closest(name, _FIGURE_FORMATS)
            yield "figure_format", f"{quote_value(name)} is not svg, pdf or tiff.{hint}"
    pixel_count = round((settings.figure_width or 0) / 25.4 * settings.dpi)
    if pixel_count > _MAX_FIGURE_WIDTH_PIXELS:
        yield (
            "figure_width",
            f"at {settings.dpi} dpi a figure would be {pixel_count:,} pixels wide, and the limit "
            f"is {_MAX_FIGURE_WIDTH_PIXELS:,}. Lower it or {format_setting('dpi')}.",
        )


def _find_input_conflicts(settings: DataSettings) -> Iterator[Conflict]:
    if settings.outcomes and not settings.join:
        yield "outcomes", f"add {format_setting('join', ...)}, the key that both files have."
    if settings.join and not settings.outcomes:
        yield "join", f"add {format_setting('outcomes', ...)}, the file to join."
    if settings.predicted_class and settings.scale == "survival":
        yield "predicted_class", "a confidence in a class is not a survival probability."
    if settings.model_column and settings.model:
        yield "model_column", "it names the models of one prediction column. Give only that column."
    if settings.predicted_class and (settings.model or len(set(settings.prediction)) > 1):
        yield (
            "predicted_class",
            f"it describes one column of scores. Give one {format_setting('prediction')}.",
        )


def _find_target_conflicts(settings: DataSettings) -> Iterator[Conflict]:
    for name in ("category", "ordinal"):
        for other in _INCOMPATIBLE_WITH_CLASSES if getattr(settings, name) else ():
            if getattr(settings, other) not in (None, False):
                reason = f"{format_setting(other)} describes one event, and not several classes."
                yield name, f"{reason} Remove one of them."
        if getattr(settings, name) and len(settings.outcome) > 1:
            yield (
                name,
                f"classes are the values of one column. Give one {format_setting('outcome')}.",
            )
    if len(settings.category) == 1:
        yield "category", "give every class of the outcome, in order."
    for other in _INCOMPATIBLE_WITH_LABELS if len(settings.outcome) > 1 else ():
        if getattr(settings, other):
            reason = f"{format_setting(other)} describes one outcome."
            yield "outcome", f"{reason} Assess each outcome in its own run."


def _find_missing_requirements(settings: DataSettings) -> Iterator[Conflict]:
    for name, required, description in [
        ("origin", "follow_up", "the date of the event or of the last contact"),
        ("event_time", "within", "how soon after a score an event counts"),
        ("event_time", "time", "the time of each score"),
        ("within", "event_time", "the time of each encounter's event"),
        ("encounter", "event_time", "the time of each encounter's event"),
        ("snooze", "event_time", "the time of each encounter's event"),
    ]:
        if getattr(settings, name) and not getattr(settings, required):
            yield name, f"add {format_setting(required, ...)}, {description}."
    if settings.event_time and not (settings.encounter or settings.join):
        yield "event_time", f"add {format_setting('encounter', ...)}, the stay of each score."


def _find_early_warning_conflicts(settings: DataSettings) -> Iterator[Conflict]:
    for name in ("within", "snooze"):
        if (text := getattr(settings, name)) is None:
            continue
        if (seconds := parse_seconds(text)) is None or (name == "within" and not seconds):
            yield name, f"{quote_value(text)} is not a duration, such as 90m, 12h, 30d or 5y."
    for name in _INCOMPATIBLE_WITH_EVENT_TIME:
        if settings.event_time and getattr(settings, name):
            yield "event_time", f"it cannot be combined with {format_setting(name)}."
    if settings.encounter and settings.join:
        yield "encounter", f"the key of {format_setting('join')} is the encounter. Join on that."


def _find_elapsed_time_conflicts(settings: DataSettings) -> Iterator[Conflict]:
    if settings.time_format in _ELAPSED_TIME_UNITS:
        if not settings.event_time:
            yield "time_format", f"a unit of elapsed time needs {format_setting('event_time')}."
        for name in ("as_of", "outcome_delay"):
            if getattr(settings, name):
                yield name, "it needs dates, but the times are elapsed times."


def _find_range_conflicts(settings: Settings) -> Iterator[Conflict]:
    for name in ("risk_range", "axis_range"):
        if (limits := getattr(settings, name)) and not 0 <= limits[0] < limits[1] <= 1:
            yield name, "give two risks from 0 to 1, the lower first, such as 0.05 0.3."
    if settings.log_axes and settings.axis_range and settings.axis_range[0] == 0:
        yield "axis_range", "a log scale cannot start at 0. Give a small risk, such as 0.0001."
    if (limits := settings.net_benefit_range) and not -1 <= limits[0] < limits[1] <= 1:
        yield "net_benefit_range", "give two values from -1 to 1, the lower first, such as 0 0.1."


def _find_sampling_conflicts(settings: DataSettings) -> Iterator[Conflict]:
    needs_independence = "counts are of independent patients. Give one row for each observation."
    lacks_status = (
        "the outcome then counts events. Give a row for each outcome, with "
        f"{format_setting('count')}."
    )
    for first, second, reason in [
        (
            "count",
            "total",
            f"use {format_setting('count')} if a row has one outcome, and "
            f"{format_setting('total')} if it counts events.",
        ),
        ("predicted_class", "one_vs_rest", "export the probability of the event's class."),
        ("count", "id", needs_independence),
        ("total", "id", needs_independence),
        ("total", "follow_up", lacks_status),
        ("total", "event", lacks_status),
        (
            "one_vs_rest",
            "follow_up",
            f"name the other kinds of event with {format_setting('competing')}.",
        ),
        (
            "population_prevalence",
            "follow_up",
            f"give the sampling weights with {format_setting('weight')}.",
        ),
    ]:
        if getattr(settings, first) and getattr(settings, second):
            yield first, f"it cannot be combined with {format_setting(second)}: {reason}"
    if settings.sampling_weights and not settings.weight:
        yield "sampling_weights", f"add {format_setting('weight', ...)}."
    if settings.one_vs_rest and settings.event is None:
        yield (
            "one_vs_rest",
            f"add {format_setting('event', ...)}, the class whose risk is predicted.",
        )


def _find_sequential_survey_conflicts(subject: str, settings: DataSettings) -> Iterator[Conflict]:
    for name in _SURVEY_SETTINGS:
        if column := getattr(settings, name):
            yield (
                name,
                f"{subject} cannot allow for a survey design. Use assess or, to take the rows as "
                f"independent, replace it with {format_setting('ignore', column)}.",
            )


def _find_survey_conflicts(settings: DataSettings) -> Iterator[Conflict]:
    needs_rows = "a survey design needs one row for each observation."
    needs_weights = f"give the survey's sampling weights with {format_setting('weight')}."
    reasons = {"count": needs_rows, "total": needs_rows, "population_prevalence": needs_weights}
    reasons["event_time"] = "the intervals of alerts allow only for repeated patients."
    reasons["centre"] = f"pooling assumes independent centres. Use {format_setting('by')}."
    for name in _SURVEY_SETTINGS:
        for other, reason in reasons.items():
            if getattr(settings, name) and getattr(settings, other):
                yield name, f"it cannot be combined with {format_setting(other)}: {reason}"


def _find_follow_up_conflicts(
    settings: Settings, locations: Mapping[str, str]
) -> Iterator[Conflict]:
    if settings.follow_up and settings.complete_follow_up:
        yield (
            "complete_follow_up",
            f"it denies the censoring that {format_setting('follow_up')} allows for. Drop one of "
            "them.",
        )
    if settings.follow_up and not settings.at:
        yield (
            "follow_up",
            f"add {format_setting('at', ...)}, the horizon of the predicted risks in that column's "
            "unit.",
        )
    if any(at <= 0 for at in settings.at):
        yield "at", f"{min(settings.at):g} is not allowed: it should be greater than 0."
    if settings.at and not settings.follow_up:
        yield (
            "at",
            f"add {format_setting('follow_up', ...)}, the time to the event or to censoring.",
        )
    requirement = (
        f"it needs {format_setting('follow_up', ...)} and {format_setting('at', ...)}, the times "
        "and the horizon."
    )
    if settings.competing and not settings.follow_up:
        yield (
            "competing",
            f"{requirement} If every outcome is known, use {format_setting('one_vs_rest')} "
            "instead.",
        )
    # The default also comes back among a result's recorded settings, where it asks for nothing.
    is_explicit = (
        locations.get("censoring") == format_flag("censoring")
        or settings.censoring != Settings.censoring
    )
    if is_explicit and not settings.follow_up:
        yield "censoring", requirement
