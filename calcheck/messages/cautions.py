"""Warnings that a result may be misleading, and notes on unused settings."""

from collections.abc import Iterator

from calcheck.messages.follow_up import iter_censoring_notes
from calcheck.messages.numbers import format_number
from calcheck.results.assessment import Assessment
from calcheck.results.notes import Note
from calcheck.results.targets import TargetKind
from calcheck.settings.fields import SETTINGS, Settings
from calcheck.settings.names import format_setting
from calcheck.stats.recalibration.procedure import get_candidate_methods

# Half of the 100 events that Collins et al. (2016) found to be the minimum for a validation.
_MIN_EVENT_COUNT = 50
# Predictions saved with few decimals miss an exact fit by a small part of a standard error.
_EXACT_FIT_TOLERANCE = 0.03
# One exact coefficient arises by chance more often than two, so its tolerance is smaller.
_EXACT_INTERCEPT_TOLERANCE = 0.002


def iter_model_warnings(model: Assessment, kind: TargetKind = "outcome") -> Iterator[Note]:
    """Yield `model`'s notes on a reversed ranking, development data, censoring and scale.

    The causes that they suggest depend on the `kind` of its target.
    """
    if kind == "top_class":  # It has no column that could have been misread.
        return
    is_class = kind in {"class", "at_least"}
    yield from _iter_reversed_ranking_notes(model, is_class=is_class)
    yield from _iter_development_data_notes(model)
    yield from iter_censoring_notes(model)
    ratio = model.metrics.oe_ratio
    # Probabilities that sum to 1 cannot be on another scale.
    if not is_class and (ratio.compare_to(0.03) < 0 or ratio.compare_to(30) > 0):
        yield Note(
            "scale_doubtful",
            "Observed and expected events differ more than 30-fold. Check "
            f"{format_setting('scale')}: percentages that are all below 1 look like probabilities.",
            "warning",
        )


def iter_few_events_notes(event_count: int, row_count: int, location: str = "") -> Iterator[Note]:
    """Yield a warning, naming `location`, if `event_count` is within 50 of 0 or of `row_count`."""
    count, noun = min((event_count, "event"), (row_count - event_count, "non-event"))
    if count < _MIN_EVENT_COUNT:
        yield Note(
            "few_events",
            f"Very few {noun}s{location} ({count}): the estimates are imprecise, the curve most of "
            "all, and the intervals are approximate.",
            "warning",
        )


def iter_run_notes(model: Assessment, settings: Settings) -> Iterator[Note]:
    """Yield notes on too few events in `model`, and on `settings` that have no effect."""
    if model.alerts and (event_count := model.alerts[0].event_encounters):
        # One event gives many scores the outcome 1, so their count overstates the information.
        yield from iter_few_events_notes(event_count, model.n, " among the encounters")
    else:
        yield from iter_few_events_notes(model.events or 0, model.n)
    has_knots = settings.curve == "spline" or any(
        method.takes_knots for method in get_candidate_methods(settings.method)
    )
    curve, evaluation = format_setting("curve", settings.curve), ""
    if settings.test:
        evaluation = f"an evaluation on {format_setting('test')} data"
    elif settings.training_prevalence:
        evaluation = f"an update from {format_setting('training_prevalence')}"
    exclusions = {
        "knots": "" if has_knots else curve,
        "span": "" if settings.curve == "loess" else curve,
        "folds": evaluation,
        "resamples": evaluation,
    }
    for name, reason in exclusions.items():
        if reason and getattr(settings, name) != SETTINGS[name].default:
            yield Note("unused_setting", f"{format_setting(name)} does not apply to {reason}.")


def _iter_reversed_ranking_notes(model: Assessment, *, is_class: bool) -> Iterator[Note]:
    other, setting = (
        ("another class", "category") if is_class else ("the other class (the non-event)", "event")
    )
    auc, event_count = model.metrics.auc, model.events or 0
    rarer_count = min(event_count, model.n - event_count)
    if auc.compare_to(0.5) < 0 or (auc.estimate == 0 and rarer_count > 2):
        yield Note(
            "auc_below_half",
            f"The AUC is {format_number(auc.estimate)}, clearly below 0.5: events get lower risks "
            "than non-events, so the predictions are probably the probability of "
            f"{other}. Nothing was flipped; check {format_setting('prediction')} and "
            f"{format_setting(setting)}.",
            "critical",
        )


def _iter_development_data_notes(model: Assessment) -> Iterator[Note]:
    deviations = [
        (abs(estimate - ideal), model.standard_errors[key] or 0)
        for key, ideal in [("intercept", 0), ("slope", 1)]
        if (estimate := getattr(model.metrics, key).estimate) is not None
    ]
    if not deviations:
        return
    deviation, standard_error = deviations[0]
    is_updated = "recalibrated" in model.name
    if sum(value <= min(_EXACT_FIT_TOLERANCE * error, 0.01) for value, error in deviations) == 2:
        message = (
            "An intercept of exactly 0 and a slope of exactly 1 look like the development data: "
            "the rows that fitted the model or its update give them by construction."
        )
    elif deviation <= (_EXACT_INTERCEPT_TOLERANCE * standard_error if is_updated else 1e-8):
        message = (
            "An intercept of exactly 0 suggests that these rows fitted the model or its update, "
            "which makes the results optimistic."
        )
    else:
        return
    yield Note("development_data", f"{message} Assess other patients.", "warning")
