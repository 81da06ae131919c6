"""Findings about one model. They depend on confidence intervals, never on fixed cut-offs."""

from collections.abc import Iterator

from calcheck.messages.error_location import (
    NO_CALIBRATION_INTERVAL,
    describe_departures,
    describe_percentile_risks,
)
from calcheck.messages.labels import STRATEGY_LABELS, get_row_noun
from calcheck.messages.numbers import (
    format_exact_percent,
    format_frequencies,
    format_frequency,
    format_interval,
    format_number,
    format_percent,
)
from calcheck.results.assessment import Assessment, NetBenefit, Subgroup
from calcheck.results.notes import Note
from calcheck.stats.hierarchy import find_contradicted_levels, has_calibration_interval
from calcheck.stats.mean_error import get_mean_error_side
from calcheck.text import format_count, format_list, quote_value

_BORDERLINE = "is off by no more than chance often gives in one of three checks"
_HIERARCHY_FAILURES = {
    "mean": "the risks are off on average",
    "weak": "the spread of the risks is off",
    "moderate": "the risks are off along part of their range",
}
_SPREAD_PHRASES = {
    "too_extreme": "too extreme (high ones too high, low ones too low)",
    "too_moderate": "too moderate (high ones too low, low ones too high)",
}
APPARENT_VALIDATION = Note(
    "apparent",
    "These are apparent results, from the rows that fitted the model, so they are optimistic. They "
    "do not show whether the risks are too high, too low or too extreme for new patients, and are "
    "no basis for recalibration. Assess cross-validated predictions or new patients.",
    "warning",
)


def build_findings(
    model: Assessment, confidence_level: float, *, is_apparent: bool = False
) -> list[Note]:
    """Return the direction, size and location of `model`'s errors, and their effect on decisions.

    If `is_apparent`, return only a warning: in training rows, overfitting can look like its
    opposite. Otherwise miscalibration is tested at `confidence_level`.
    """
    if is_apparent:
        return [APPARENT_VALIDATION]
    failed_levels = find_contradicted_levels(model.metrics, confidence_level)
    subgroup_clauses = (
        describe_subgroup_error(group) for group in model.subgroups if group.stands_out
    )
    return [
        *_iter_mean_findings(model, is_miscalibrated=bool(failed_levels)),
        *_iter_slope_findings(model, is_miscalibrated=bool(failed_levels)),
        *_iter_ici_findings(model, is_miscalibrated=bool(failed_levels)),
        *_iter_location_findings(model, is_miscalibrated=bool(failed_levels)),
        *(Note("subgroup_off", format_sentence(clause)) for clause in subgroup_clauses),
        _build_hierarchy_finding(model, failed_levels),
        *(build_decision_finding(benefit, get_row_noun(model)) for benefit in model.net_benefit),
    ]


def format_sentence(*clauses: str) -> str:
    """Return `clauses` joined by semicolons, with a capital and a full stop."""
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def describe_observed_and_expected(model: Assessment) -> str:
    """Return a clause that states `model`'s event rate and mean prediction as frequencies."""
    observed, predicted = model.event_rate.estimate or 0, model.mean_prediction or 0
    unit = " rows" if get_row_noun(model) == "row" else ""
    (actual, expected), denominator = format_frequencies(observed, predicted)
    return f"{actual} in {denominator}{unit} had the event where the model expected {expected}"


def describe_subgroup_error(group: Subgroup) -> str:
    """Return a clause on the miscalibration of `group`, a subgroup that stands out."""
    location = f"where {group.column} is {quote_value(group.level)}"
    if group.stands_out in _SPREAD_PHRASES:
        return f"{location}, the risks are {_describe_spread(group.stands_out, group)}"
    observed, predicted = group.event_rate.estimate or 0, group.mean_prediction or 0
    rates = describe_observed_and_expected(group)
    return f"{location}, {rates} (risks too {'low' if observed > predicted else 'high'})"


def _describe_spread(code: str, model: Assessment) -> str:
    """Return the phrase for `code`, a key of `_SPREAD_PHRASES`.

    If `model` is also off on average, its high and low risks can err in the same direction, so
    the phrase states no direction for either.
    """
    return code.replace("_", " ") if get_mean_error_side(model.metrics) else _SPREAD_PHRASES[code]


def build_decision_finding(benefit: NetBenefit, noun: str, model_name: str = "the model") -> Note:
    """Return the finding on `model_name`'s gain in `benefit`, as events per 100 `noun`s."""
    prefix = f"At the {format_exact_percent(benefit.threshold)} threshold, acting on {model_name}"
    default, gain = STRATEGY_LABELS[benefit.best_default], benefit.gain
    if gain.estimate is None:
        reason = "the result would identify a few patients' outcomes"
        return Note("decision_withheld", f"{prefix} is not assessed, as {reason}.")

    def format_gain(gain_value: float, comparative: str) -> str:
        (count,), denominator = format_frequencies(abs(gain_value))
        return f"{count} {comparative} events per {denominator} {noun}s with the same false alarms"

    if side := gain.compare_to(0):
        code, effect = ("net_benefit_gain", "better") if side > 0 else ("net_harm", "worse")
        events = format_gain(gain.estimate, "more" if side > 0 else "fewer")
        return Note(code, f"{prefix} does {effect} than {default}, as if it found {events}.")
    best_case = f": at best, as if it found {format_gain(gain.upper, 'more')}" if gain.upper else ""
    if gain.estimate <= 1e-12:
        return Note("no_gain", f"{prefix} does no better than {default} in these data{best_case}.")
    return Note("gain_imprecise", f"{prefix} may or may not do better than {default}{best_case}.")


def _iter_mean_findings(model: Assessment, *, is_miscalibrated: bool) -> Iterator[Note]:
    rate, predicted = model.event_rate, model.mean_prediction
    if rate.estimate is None or rate.lower is None or rate.upper is None or predicted is None:
        return
    prefix = f"Overall, {describe_observed_and_expected(model)}"
    side = get_mean_error_side(model.metrics)
    if side and not is_miscalibrated:
        yield Note("mean_imprecise", f"{prefix}, which {_BORDERLINE}.")
    elif side:
        direction = "low" if rate.estimate > predicted else "high"
        code = "underprediction" if direction == "low" else "overprediction"
        yield Note(code, f"{prefix}, so on average the risks are too {direction}.")
    elif rate.lower == rate.upper:  # A known prevalence leaves only the mean prediction in doubt.
        ratio = format_interval(model.metrics.oe_ratio, 2)
        yield Note("mean_imprecise", f"{prefix}; the data allow {ratio} events for each expected.")
    else:
        bound = format_frequency(max(rate.upper - predicted, predicted - rate.lower))
        yield Note("mean_imprecise", f"{prefix}; any error in the average is under {bound}.")


def _iter_slope_findings(model: Assessment, *, is_miscalibrated: bool) -> Iterator[Note]:
    slope = model.metrics.slope
    if slope.lower is None or slope.compare_to(0) < 0:
        return
    subject = "The slope, which is 1 when the risks are spread as widely as the true ones,"
    side, value = slope.compare_to(1), format_number(slope.estimate)
    if side and is_miscalibrated:
        code = "too_moderate" if side > 0 else "too_extreme"
        yield Note(code, f"{subject} is {value}: they are {_describe_spread(code, model)}.")
    elif side:
        yield Note("slope_imprecise", f"{subject} is {value}, and {_BORDERLINE}.")
    else:
        interval = format_interval(slope, 2)
        yield Note("slope_imprecise", f"{subject} could be anything from {interval}.")


def _iter_ici_findings(model: Assessment, *, is_miscalibrated: bool) -> Iterator[Note]:
    ici = model.metrics.ici
    if ici.estimate is None or ici.upper is None:
        return
    prefix = f"The average error of the risks is about {format_frequency(ici.estimate)}"
    if is_miscalibrated and ici.compare_to(0):
        yield Note("curve_error", f"{prefix}, and under {format_frequency(ici.upper)}.")
    else:
        message = f"{prefix}; it could be nothing, and is under {format_frequency(ici.upper)}."
        yield Note("curve_imprecise", message)


def _iter_location_findings(model: Assessment, *, is_miscalibrated: bool) -> Iterator[Note]:
    if is_miscalibrated and model.percentile_risks:
        clause = describe_percentile_risks(model.percentile_risks, with_limits=True)
        yield Note("percentile_risks", f"Across the range, {clause}.")
    if is_miscalibrated and (clause := describe_departures(model.departures, model.patients)):
        yield Note("location", f"The {clause}.")
    largest = model.largest_error
    if largest is None or largest.observed.estimate is None:
        return
    is_clear = is_miscalibrated and largest.observed.compare_to(largest.predicted)
    yield Note(
        "largest_error",
        f"The curve is farthest from the ideal at {format_percent(largest.predicted)} predicted, "
        f"with {format_count(largest.n, get_row_noun(model))} "
        f"nearby{'' if is_clear else '; that may be chance'}.",
    )


def _build_hierarchy_finding(model: Assessment, failed_levels: list[str]) -> Note:
    if not has_calibration_interval(model.metrics):
        return Note("no_calibration_interval", format_sentence(NO_CALIBRATION_INTERVAL))
    if failed_levels:
        return Note(
            f"against_{failed_levels[0]}",
            f"As {_HIERARCHY_FAILURES[failed_levels[0]]}, the model does not reach the "
            f"{format_list(failed_levels, conjunction='or')} level of the calibration hierarchy.",
        )
    return Note("against_none", "No error is clear, which does not confirm that there is none.")
