"""Deriving the outcome at the horizon from follow-up times and statuses."""

import re
from dataclasses import replace

import numpy as np

from calcheck.cohort.columns.follow_up import correlate_ranks, has_lower_mean
from calcheck.cohort.columns.outcome import OutcomeColumn
from calcheck.cohort.columns.prediction import Prediction
from calcheck.errors import CalcheckError
from calcheck.settings.durations import SECONDS_PER_DAY, parse_seconds
from calcheck.settings.fields import DataSettings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Mask
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.prediction_table import compute_finite_log_odds
from calcheck.text import quote_value

_SURVIVAL_NAME = re.compile(r"^(?!.*(?:risk|1.?minus)).*surv(?!e)", re.IGNORECASE)
_MAX_SAMPLE_ROWS = 20_000
_MIN_CENSORED_ROWS = 30


def list_horizon_names(settings: DataSettings) -> list[str]:
    """Return the target name of each `at` in `settings`: with `origin`, the duration as typed."""
    if not settings.origin:
        return [f"{at:g}" for at in settings.at]
    typed = {
        (seconds / SECONDS_PER_DAY) // 1: text
        for text in (settings.horizon or "").split(", ")
        if (seconds := parse_seconds(text))
    }
    return [typed.get(at, f"{at:g}d") for at in settings.at]


def split_settings_by_horizon[S: DataSettings](settings: S) -> list[S]:
    """Return `settings` with a single `at`, for each of its horizons."""
    if len(settings.at) < 2:
        return [settings]
    return [
        replace(settings, at=(at,), horizon=name if settings.origin else None)
        for at, name in zip(settings.at, list_horizon_names(settings), strict=True)
    ]


def build_censored_outcome(
    time: Floats,
    status: OutcomeColumn,
    is_used: Mask,
    predictions: list[Prediction],
    settings: DataSettings,
) -> CensoredOutcome:
    """Return the outcome at the only `settings.at` from `time` and `status`, in `is_used` rows.

    `predictions` hold only those rows, and define the strata of the censoring weights.
    """
    (horizon,) = settings.at
    time, is_event = time[is_used], status.is_event[is_used]
    outcome = CensoredOutcome.from_follow_up(
        time,
        is_event,
        status.is_competing[is_used],
        horizon=horizon,
        score=_compute_risk_score(predictions),
        by_risk=settings.censoring == "by_risk",
    )
    if problem := _describe_horizon_problem(
        outcome, time, is_event, status.event, has_dates=bool(settings.origin)
    ):
        setting = format_setting("follow_up")
        raise CalcheckError(f"Column {quote_value(settings.follow_up)} ({setting}) {problem}")
    for prediction in predictions:
        _reject_risks_at_exit_time(prediction, time, is_event | status.is_competing[is_used])
        _reject_reversed_prediction(prediction, outcome, settings)
    return outcome


def _describe_horizon_problem(
    outcome: CensoredOutcome, time: Floats, is_event: Mask, event: str, *, has_dates: bool
) -> str | None:
    """Return why the risk by the horizon cannot be assessed, or None if it can."""
    horizon = f"the horizon, {format_setting('at', f'{outcome.horizon:.10g}')}"
    unit_advice = f"Give {format_setting('at')} in the unit of that column"
    if has_dates:
        unit_advice = f"These are days. Check {format_setting('at')} and {format_setting('origin')}"
    longest = f"the longest time is {time.max():.10g}. {unit_advice}"
    shorten = "or assess risks that were predicted for a shorter horizon"
    if time.max() < outcome.horizon:
        return f"shows nobody followed to {horizon}: {longest}, {shorten}."
    if not is_event.any():
        return (
            f"ends in the event (status {quote_value(event)}) in no usable row. Check "
            f"{format_setting('outcome')} and {format_setting('event')}, and that the times of "
            "events were not left blank."
        )
    if not outcome.is_event.any():
        first_time = time[is_event].min()
        return f"shows no events by {horizon}: the first is at {first_time:.10g}, and {longest}."
    if not outcome.is_non_event.any():
        return (
            f"shows nobody known to be free of the event at {horizon}: all who were followed that "
            f"long had it. Check {format_setting('event')}, {shorten}."
        )
    return None


def _reject_reversed_prediction(
    prediction: Prediction, outcome: CensoredOutcome, settings: DataSettings
) -> None:
    """Reject a `prediction` that seems to be one minus the risk, on `settings.scale`."""
    events, non_events = prediction.risk[outcome.is_event], prediction.risk[outcome.is_non_event]
    if not _is_reversed(prediction, events, non_events, settings):
        return
    subject, survival = (
        f"Column {quote_value(prediction.name)}",
        format_setting("scale", "survival"),
    )
    if settings.scale == "survival":
        raise CalcheckError(
            f"{subject} looks like risks, not survival probabilities: it is higher in patients "
            f"with the event by the horizon. Drop {survival}, or check that "
            f"{format_setting('event')} is the event and not censoring."
        )
    is_convertible = settings.scale == "probability" and not settings.model
    remedy = (
        f"Add {survival}, so that the risk is 1 minus the column"
        if is_convertible
        else f"Give {format_setting('prediction')} 1 minus the survival probability"
    )
    raise CalcheckError(
        f"{subject} looks like survival probabilities, not risks: it averages "
        f"{events.mean():.3g} in patients with the event by the horizon, and "
        f"{non_events.mean():.3g} in those without. {remedy}. If it does hold risks, check that "
        f"{format_setting('event')} is the event and not censoring, and that the column's name "
        "does not say survival."
    )


def _is_reversed(
    prediction: Prediction, events: Floats, non_events: Floats, settings: DataSettings
) -> bool:
    """Return whether the risks of `events` and `non_events` fit better as their complements."""
    risk = prediction.risk
    # Counting censored rows as non-events underestimates the rate; dropping them overestimates it.
    rate = (len(events) / len(risk) + len(events) / (len(events) + len(non_events))) / 2
    reversal_gain = float(abs(risk.mean() - rate) - abs(1 - risk.mean() - rate))
    if (
        settings.scale != "survival"
        and reversal_gain > 0
        and _SURVIVAL_NAME.search(prediction.name)
    ):
        # The name decides only if the ranking does not contradict it.
        return not has_lower_mean(non_events, events, min_z=2, min_effect_size=0)
    # Near a rate of 0.5 only the ranking is informative. If reversal brings the mean 0.5 nearer to
    # the rate, the ranking need only agree in sign.
    min_z, min_effect_size = (0, 0) if reversal_gain > 0.5 else (3, 0.2)
    return reversal_gain > -0.1 and has_lower_mean(
        events, non_events, min_z=min_z, min_effect_size=min_effect_size
    )


def _reject_risks_at_exit_time(prediction: Prediction, time: Floats, has_ended: Mask) -> None:
    """Reject a `prediction` that tracks `time` in the censored rows, those not `has_ended`.

    Censoring that depends on risk shortens the follow-up of high risks. Only a risk that was
    accumulated until the exit rises with it, from 0 at time 0.
    """
    rows = np.flatnonzero(~has_ended[:_MAX_SAMPLE_ROWS])
    if len(rows) < _MIN_CENSORED_ROWS:
        return
    time, risk = time[rows], prediction.risk[rows]
    is_early, is_late = time < np.quantile(time, 0.1), time >= np.median(time)
    if not is_early.any() or np.ptp(risk) == 0:
        return
    correlation = correlate_ranks(time, risk)
    # A survival probability falls from 1 instead.
    accumulated = risk if correlation > 0 else 1 - risk
    is_from_zero = np.median(accumulated[is_early]) < np.median(accumulated[is_late]) / 2
    if (
        is_from_zero
        and abs(correlation) > max(0.45, 5 / np.sqrt(len(rows)))
        and (correlation > 0 or np.median(risk[is_early]) > 0.8)
    ):
        raise CalcheckError(
            f"Column {quote_value(prediction.name)} tracks the follow-up time even among censored "
            f"patients (rank correlation {abs(correlation):.2f}), so it seems to be computed "
            "at each patient's own exit time, which leaks the outcome. Give the risks at the "
            f"horizon as {format_setting('prediction', ...)}."
        )


def _compute_risk_score(predictions: list[Prediction]) -> Floats:
    """Return one model's score, or a column of log odds for each of several models."""
    if len(predictions) == 1:
        (prediction,) = predictions
        return prediction.risk if prediction.log_odds is None else prediction.log_odds
    return np.column_stack(
        [compute_finite_log_odds(p.risk) if p.log_odds is None else p.log_odds for p in predictions]
    )
