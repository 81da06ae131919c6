"""Selecting a Cox model's baseline survival at each requested horizon."""

from dataclasses import replace

from calcheck.errors import CalcheckError
from calcheck.results.published import PublishedModel
from calcheck.settings.fields import DataSettings
from calcheck.settings.horizons import DAYS_PER_UNIT, are_horizons_inconsistent
from calcheck.settings.names import format_setting
from calcheck.storage.parsed_model import convert_horizon_key, parse_horizon_key
from calcheck.text import format_list, quote_value


def select_horizon_keys(model: PublishedModel, settings: DataSettings) -> list[str]:
    """Return the key in `model.baseline_survival`, a mapping, of each horizon in `settings`.

    The unit of the follow-up column is unknown without `origin`. It must then be one in which every
    `at` is a horizon of the model, and all such units must select the same keys.
    """
    assert isinstance(model.baseline_survival, dict)
    keys = list(model.baseline_survival)
    if not settings.at:
        return [_select_stated_key(model, keys, settings.horizon)]
    stated = settings.horizon if len(settings.at) == 1 else None
    candidates = [key for key in keys if _is_consistent(key, stated)]
    selections = dict.fromkeys(
        tuple(_find_key(candidates, at, unit) for at in settings.at)
        for unit in (["day"] if settings.origin else DAYS_PER_UNIT)
    )
    complete = [[key for key in found if key] for found in selections if all(found)]
    if len(complete) == 1:
        return complete[0]
    if complete:
        raise CalcheckError(
            f"{_describe_keys(model, keys)}, and which of them {format_setting('at')} selects "
            "depends on the unit of the follow-up column. In the model file, write the horizons "
            "as plain numbers in that unit."
        )
    missing_index = min(selections, key=lambda found: found.count(None)).index(None)
    unit = " days" if settings.origin else ""
    raise CalcheckError(
        f"{_describe_keys(model, keys)}, but {format_setting('at')} is "
        f"{settings.at[missing_index]:g}{unit}. Assess it at its own horizons. If only the units "
        "differ, write the unit in the model file, as in `5 years: 0.8`."
    )


def select_last_horizon(model: PublishedModel, settings: DataSettings) -> PublishedModel:
    """Return `model` with one baseline survival: that of the last horizon in `settings`."""
    if not isinstance(survivals := model.baseline_survival, dict):
        return model
    key = max(select_horizon_keys(model, settings), key=convert_horizon_key)
    return replace(model, baseline_survival=survivals[key], horizon=parse_horizon_key(key))


def _select_stated_key(model: PublishedModel, keys: list[str], stated: str | None) -> str:
    matches = [key for key in keys if _is_consistent(key, stated)]
    if len(matches) == 1:
        return matches[0]
    raise CalcheckError(
        f"{_describe_keys(model, keys)}. Choose with {format_setting('follow_up', ...)} and "
        f"{format_setting('at', ...)}, or for a binary outcome with "
        f"{format_setting('horizon', ...)} and a duration."
    )


def _is_consistent(key: str, stated: str | None) -> bool:
    return not are_horizons_inconsistent(parse_horizon_key(key), stated)


def _find_key(keys: list[str], at: float, unit: str) -> str | None:
    """Return the key that equals `at`, in `unit` if it is a duration; the nearest of several."""
    distances, duration = {}, f"{at:f} {unit}"
    for key in keys:
        horizon = parse_horizon_key(key)
        is_duration = isinstance(horizon, str)
        if not are_horizons_inconsistent(horizon, duration if is_duration else at):
            value = convert_horizon_key(duration) if is_duration else at
            distances[key] = abs(convert_horizon_key(key) - value)
    return min(distances, key=distances.__getitem__, default=None)


def _describe_keys(model: PublishedModel, keys: list[str]) -> str:
    return (
        f"The model {quote_value(model.name)} has a baseline_survival at "
        f"{format_list(map(quote_value, keys), max_count=10)}"
    )
