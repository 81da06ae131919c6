"""Converting and validating the values of settings, from flags, a config or keywords."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import cache
from os import PathLike, fspath
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from calcheck.errors import CalcheckError
from calcheck.settings.applicability import (
    find_ineffective_settings,
    get_explicit_names,
    uses_time_column,
)
from calcheck.settings.conflicts import (
    Conflict,
    find_command_conflicts,
    find_conflicts,
)
from calcheck.settings.durations import SECONDS_PER_DAY, parse_seconds
from calcheck.settings.fields import (
    COMMAND_SETTINGS,
    PAIR_SETTINGS,
    PATH_SETTINGS,
    REPEATABLE_SETTINGS,
    SETTINGS,
    DataSettings,
    Settings,
    get_choices,
)
from calcheck.settings.horizons import are_horizons_inconsistent
from calcheck.settings.names import format_setting
from calcheck.settings.paths import expand_home, require_writable_outputs
from calcheck.text import quote_value, suggest_closest

# The settings that are spelt most like scikit-learn's names are unrelated to them.
_SETTING_BY_SKLEARN_NAME = {
    "y_true": "outcome",
    **dict.fromkeys(["y_prob", "y_pred", "y_score"], "prediction"),
}
_TYPE_DESCRIPTIONS = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "one name or piece of text",
    "tuple": "one value or a list of values",
}


def build_settings(
    command: str, values: Mapping[str, Any], locations: Mapping[str, str]
) -> Settings:
    """Validate all `values`, and return those that `command` takes as `Settings`.

    `locations` holds the flag or config line of each value, for error messages. A value without an
    effect is refused only if it was chosen for this run: a config serves every command, and a
    result's recorded settings can be passed back as keywords.
    """
    values = _resolve_dated_horizon(command, values, locations)
    converted = {
        name: convert_setting(name, value, locations.get(name, name))
        for name, value in values.items()
        if value is not None
    }
    if "span" in converted:
        converted.setdefault("curve", "loess")
    if len(converted.get("at", ())) > 1:  # No other update serves several horizons.
        converted.setdefault("method", "cox")
    settings = Settings(**converted)
    _reject_conflicts(find_conflicts(settings, locations), locations)
    settings = Settings(**{name: getattr(settings, name) for name in COMMAND_SETTINGS[command]})
    _reject_conflicts(find_command_conflicts(command, settings), locations)
    explicit_names = get_explicit_names(command, settings, values.keys(), locations)
    if command == "recalibrate" and "every" in locations.keys() - explicit_names:
        settings = replace(settings, every=None)  # A config's `every` is meant for monitor.
    ineffective = find_ineffective_settings(command, settings)
    _reject_conflicts((item for item in ineffective if item[0] in explicit_names), locations)
    if not uses_time_column(command, settings):  # A row without a date is then usable.
        settings = replace(
            settings, time=None, time_format=settings.origin and settings.time_format
        )
    if command == "audit" and not settings.fail_on_finding:  # A config's file is another job's.
        settings = replace(settings, junit=None)
    require_writable_outputs(settings)
    return settings


def _resolve_dated_horizon(
    command: str, values: Mapping[str, Any], locations: Mapping[str, str]
) -> Mapping[str, Any]:
    """Return `values` with `at` in days, if it is a duration from the date in `origin`."""
    if values.get("at") is None or not (horizons := _normalize_value("at", values["at"])):
        return values
    horizons = horizons if isinstance(horizons, list | tuple) else [horizons]
    location, durations = locations.get("at", "at"), [parse_seconds(str(at)) for at in horizons]
    is_dated = values.get("origin") is not None
    if is_dated and not any(durations) and Settings().to_record(command).keys() <= values.keys():
        return values  # A result records days.
    for at, seconds in zip(horizons, durations, strict=True):
        if seconds is not None and not is_dated:
            raise CalcheckError(
                f"{location}: {quote_value(at)} has a unit, but that of the follow-up column is "
                "unknown. Give a number in that unit or, for dates, add "
                f"{format_setting('origin', ...)}."
            )
        if seconds is None and is_dated:
            raise CalcheckError(
                f"{location}: beside {format_setting('origin')}, give the horizon as a duration, "
                f"such as 5y or 30d, not {quote_value(at)}."
            )
    if not is_dated:
        return values
    horizon = values.get("horizon") or ", ".join(map(str, horizons))
    if len(horizons) == 1 and are_horizons_inconsistent(str(horizon), str(at)):
        raise CalcheckError(f"{location}: {at} contradicts the horizon {quote_value(horizon)}.")
    # Dates are whole days, so follow-up that ends on the fifth anniversary must reach 5y.
    days = [(seconds or 0) / SECONDS_PER_DAY for seconds in durations]
    return {**values, "at": [count // 1 or count for count in days], "horizon": horizon}


def _reject_conflicts(conflicts: Iterable[Conflict], locations: Mapping[str, str]) -> None:
    for name, reason in conflicts:
        raise CalcheckError(f"{locations.get(name, name)}: {reason}")


def convert_setting(name: str, value: Any, location: str) -> Any:
    """Return `value` as the type of the setting `name`, or refuse it, naming its `location`."""
    try:
        converted = _build_adapter(name).validate_python(_normalize_value(name, value))
    except ValidationError as error:
        raise CalcheckError(f"{location}: {_describe_error(name, error.errors()[0])}") from None
    return tuple(dict.fromkeys(converted)) if name in REPEATABLE_SETTINGS else converted


@cache
def _build_adapter(name: str) -> TypeAdapter[Any]:
    metadata = SETTINGS[name].metadata
    bounds = {key: metadata[key] for key in ("ge", "gt", "le", "max_length") if key in metadata}
    annotation: Any = Annotated[SETTINGS[name].type, Field(**bounds)]
    return TypeAdapter(annotation, config=Settings.__pydantic_config__)


def _normalize_value(name: str, value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if name in REPEATABLE_SETTINGS and isinstance(value, str | int | float):
        value = [value]
    if name == "model" and isinstance(value, list | tuple):
        return [expand_home(fspath(v)) if isinstance(v, str | PathLike) else v for v in value]
    if name == "category" and isinstance(value, list | tuple):
        return [str(item) if isinstance(item, bool) else item for item in value]
    if name in PATH_SETTINGS and isinstance(value, str):
        return expand_home(value)
    if name == "as_of" and str(value).casefold() == "today":
        return date.today().isoformat()
    if name in {"reference_until", "since", "as_of"}:
        return str(value)  # YAML and Python give dates and years as objects.
    if name == "event" and isinstance(value, bool):
        return str(value)
    return value


def _describe_error(name: str, error: Mapping[str, Any]) -> str:
    """Return pydantic's `error` for the setting `name` as a sentence for users."""
    metadata, value = SETTINGS[name].metadata, error["input"]
    if name in PAIR_SETTINGS:
        reason = f"it should be two numbers, {metadata['metavar']}"
    elif error["type"] == "too_long":
        return (
            f"{len(value):,} values are more than the limit of {metadata['max_length']}. Give "
            "fewer."
        )
    elif error["type"] in {"greater_than_equal", "less_than_equal"} and "le" in metadata:
        low, high = (f"{metadata[end]:,f}".rstrip("0").rstrip(".") for end in ("ge", "le"))
        reason = f"it should be from {low} to {high}"
    elif description := _TYPE_DESCRIPTIONS.get(error["type"].partition("_")[0]):
        reason = f"it should be {description}"
    else:
        reason = error["msg"].replace("Input should", "it should")
    return (
        f"{quote_value(value)} is not allowed: "
        f"{reason}.{suggest_closest(str(value), get_choices(name))}"
    )


def resolve_setting_name(key: str, location: str = "") -> str:
    """Return the setting that a config `key` or keyword names. `location` prefixes any error."""
    name = "gate" if key == "gates" else key.replace("-", "_")
    if name not in SETTINGS:
        hint = (
            suggest_closest(_SETTING_BY_SKLEARN_NAME.get(name, name), SETTINGS)
            or " `calcheck schema config` lists them."
        )
        raise CalcheckError(f"{location}{quote_value(key)} is not a setting.{hint}")
    return name


def normalize_keywords(names: Iterable[str], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return a Python call's `keywords` by setting name, refusing any that is not in `names`."""
    values: dict[str, Any] = {}
    keyword_by_name: dict[str, str] = {}
    for keyword, value in keywords.items():
        name = resolve_setting_name(keyword)
        if (earlier_keyword := keyword_by_name.setdefault(name, keyword)) != keyword:
            raise CalcheckError(
                f"{quote_value(earlier_keyword)} and {quote_value(keyword)} are the same setting. "
                "Keep one."
            )
        values[name] = fspath(value) if isinstance(value, PathLike) else value
    if unknown_names := sorted(values.keys() - set(names)):
        raise CalcheckError(f"{quote_value(unknown_names[0])} is not a setting of this function.")
    if values.get("json"):
        raise CalcheckError("json= is for the command line. Call the result's to_json() instead.")
    return values


def require_one_model(settings: DataSettings, job: str) -> None:
    """Refuse a model file beside another model in `settings`. `job` begins the error.

    Only a cohort shows whether several prediction columns are several models or several targets.
    """
    if settings.model and settings.prediction:
        raise CalcheckError(
            f"{job} one model. Give {format_setting('model')} or {format_setting('prediction')}, "
            "not both."
        )
    if len(settings.model) > 1:
        raise CalcheckError(f"{job} one model. Choose it with {format_setting('model')}.")
