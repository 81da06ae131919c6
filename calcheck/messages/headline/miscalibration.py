"""The headline's clauses on miscalibration, subgroups and decisions."""

from collections.abc import Iterator, Sequence

import numpy as np

from calcheck.messages.error_location import (
    NO_CALIBRATION_INTERVAL,
    describe_departures,
    describe_percentile_risks,
)
from calcheck.messages.findings import (
    build_decision_finding,
    describe_observed_and_expected,
    describe_subgroup_error,
    format_sentence,
)
from calcheck.messages.headline.opening import extract_first_clause
from calcheck.messages.labels import format_thresholds, get_row_noun
from calcheck.messages.numbers import format_frequency
from calcheck.results.assessment import Assessment, Subgroup
from calcheck.stats.hierarchy import find_contradicted_levels, has_calibration_interval
from calcheck.stats.local_errors import select_local_departures
from calcheck.stats.mean_error import get_mean_error_side
from calcheck.stats.numerics import logit
from calcheck.text import format_count, format_list, quote_value

_MIN_RISK = 1e-12  # Keeps the log odds of a risk of 0 or 1 finite.
_EFFECTS = {1: "does better than", -1: "does worse than", 0: "is not clearly better than"}


def describe_miscalibration(
    model: Assessment, confidence_level: float, *, is_brief: bool = False
) -> str:
    """Return a clause on `model`'s miscalibration at `confidence_level`, or a bound on its error.

    If `is_brief`, omit the example risks, and the overall rates when no error is clear.
    """
    metrics, event_rate = model.metrics, model.event_rate.estimate or 0
    overall = f"overall, {describe_observed_and_expected(model)}"
    if find_contradicted_levels(metrics, confidence_level):
        clause = overall + _describe_direction(model)
        if is_brief or len(risks := model.percentile_risks) < 2:
            return clause
        return f"{clause}; {describe_percentile_risks([risks[0], risks[-1]])}"
    if any(group.stands_out for group in model.subgroups):
        return f"{overall}, but that hides errors in subgroups"
    if not has_calibration_interval(metrics):
        return NO_CALIBRATION_INTERVAL if is_brief else f"{overall}; {NO_CALIBRATION_INTERVAL}"
    bound = "the data are too few to bound the error"
    if metrics.ici.upper is not None:
        frequency = format_frequency(metrics.ici.upper, reference=event_rate)
        bound = f"any average error is under {frequency}"
    unclear = f"no error is clear{_describe_borderline_measures(model)}"
    return f"{unclear}: {bound}" if is_brief else f"{overall}; {unclear}, and {bound}"


def _describe_direction(model: Assessment) -> str:
    """Return the text that follows the overall rates of a miscalibrated `model`.

    A range of predictions is named only if the intercept and the slope do not explain its error.
    """
    spread = {1: "too moderate", -1: "too extreme"}.get(compare_slope_to_one(model))
    local_departures = select_local_departures(model.departures, model.curve, model.metrics)
    local_clause = describe_departures(local_departures, model.patients)
    suffix = f"; in particular, {local_clause}" if local_clause else ""
    if sign := get_mean_error_side(model.metrics):
        spread_text = f" on average, and {spread}" if spread else ""
        return f" (risks too {'low' if sign > 0 else 'high'}{spread_text}){suffix}"
    if spread:
        return f", but the risks are {spread}{suffix}"
    clause = describe_departures(model.departures, model.patients)
    return f", but the {clause or 'risks are off in part of their range'}"


def compare_slope_to_one(model: Assessment) -> int:
    """Return 1 or -1 if the slope's confidence interval is above or below 1, and otherwise 0.

    It is also 0 if the first and last of `model.percentile_risks` contradict that direction.
    """
    side = model.metrics.slope.compare_to(1)
    if len(risks := model.percentile_risks) < 2:
        return side
    pairs = np.array([[risk.predicted, risk.observed.estimate] for risk in risks], float)
    log_odds = logit(pairs.clip(_MIN_RISK, 1 - _MIN_RISK))
    predicted_range, observed_range = log_odds[-1] - log_odds[0]
    return side if side * (observed_range - predicted_range) > 0 else 0


def iter_subgroup_sentences(
    models: Sequence[Assessment], *, names_model: bool, prefix: str = ""
) -> Iterator[str]:
    """Yield a sentence on the outlying subgroups of the first of `models` that has any.

    It begins with the model's name if `names_model`, and otherwise with `prefix`.
    """
    for model in models:
        if outliers := [group for group in model.subgroups if group.stands_out]:
            opening = f"for {quote_value(model.name)}, " if names_model else prefix
            yield format_sentence(opening + _describe_outliers(outliers))
            return
    if columns := list(dict.fromkeys(group.column for group in models[0].subgroups)):
        subject = f"no subgroup of {format_list(columns, conjunction='or')}"
        yield format_sentence(f"{prefix}{subject} is clearly more off than the others")


def _describe_outliers(groups: Sequence[Subgroup]) -> str:
    """Describe the worst of `groups` in each direction, or else the worst two."""
    groups = sorted(groups, key=_compute_scaled_excess)
    if _compute_scaled_excess(groups[-1]) > 0 > _compute_scaled_excess(groups[0]):
        worst = [groups[-1], groups[0]]
    else:
        worst = sorted(groups, key=lambda group: -abs(_compute_scaled_excess(group)))[:2]
    clauses = list(map(describe_subgroup_error, worst))
    if omitted_count := len(groups) - len(clauses):
        verb = "stand" if omitted_count > 1 else "stands"
        clauses.append(f"{format_count(omitted_count, 'more subgroup')} {verb} out")
    return "; ".join(clauses)


def describe_decisions(model: Assessment, confidence_level: float, name: str) -> str:
    """Return a clause on whether acting on `model`, called `name`, helps at its thresholds.

    If it is miscalibrated at `confidence_level`, add the proportion on the wrong side of one.
    """
    published = [benefit for benefit in model.net_benefit if benefit.gain.estimate is not None]
    first, *others = published or model.net_benefit[:1]
    if others:
        effects = [
            f"{effect} treating everyone or nobody at {format_thresholds(matches, max_count=3)}"
            for side, effect in _EFFECTS.items()
            if (matches := [item for item in published if item.gain.compare_to(0) == side])
        ]
        return f"acting on {name} {format_list(effects)}"
    clause = extract_first_clause(build_decision_finding(first, get_row_noun(model), name))
    proportion = first.wrong_side_share.estimate
    if not (proportion and find_contradicted_levels(model.metrics, confidence_level)):
        return clause
    frequency = format_frequency(proportion)
    return f"{clause}, and its errors put about {frequency} on the wrong side of that threshold"


def _describe_borderline_measures(model: Assessment) -> str:
    """Name the intervals that just exclude their ideal, which would seem contradictory."""
    ideals = {"intercept": 0, "slope": 1}
    names = [key for key, ideal in ideals.items() if getattr(model.metrics, key).compare_to(ideal)]
    return f" (the {format_list(names)} {'are' if names[1:] else 'is'} borderline)" if names else ""


def _compute_scaled_excess(group: Subgroup) -> float:
    """Return observed minus predicted risk, scaled by the square root of the patient count."""
    difference = (group.event_rate.estimate or 0) - (group.mean_prediction or 0)
    return float(difference * group.patients**0.5)
