"""Notes on estimates that are missing, withheld or computed by a fallback method."""

from collections.abc import Iterator, Mapping, Sequence

from calcheck.messages.labels import CURVE_LABELS, format_thresholds
from calcheck.messages.numbers import format_percent
from calcheck.messages.reasons import REASON_DESCRIPTIONS
from calcheck.results.assessment import Assessment, Comparison, NetBenefit, PooledMeasure
from calcheck.results.notes import Note
from calcheck.settings.names import format_setting
from calcheck.stats.curves.fitted import FittedCurve
from calcheck.stats.curves.fitting import MIN_RISKS_TO_SMOOTH
from calcheck.stats.curves.summary import has_disclosive_point
from calcheck.stats.design import Design
from calcheck.stats.measures.registry import MEASURES, Metrics, get_measures
from calcheck.stats.pooling.pool import MIN_CENTRE_COUNT, MIN_FINITE_ESTIMATE_COUNT
from calcheck.stats.risk_groups import MIN_GROUP_PATIENT_COUNT
from calcheck.text import format_list, quote_value


def iter_missing_interval_notes(metrics: Metrics, design: Design) -> Iterator[Note]:
    """Yield a note per cause for `metrics` with an estimate but no interval under `design`."""
    unbounded = {
        key: measure
        for key, measure in get_measures(metrics).items()
        if measure.has_interval
        and (value := getattr(metrics, key)).estimate is not None
        and None in (value.lower, value.upper)
    }
    if names := [measure.name for measure in unbounded.values() if not measure.has_limits(design)]:
        yield _build_small_sample_note(format_list(names, conjunction="or"), design)
    if keys := [key for key, measure in unbounded.items() if measure.has_limits(design)]:
        yield Note(
            "no_interval",
            f"No interval for {format_list(keys, conjunction='or')}: the estimate lies at its "
            "bound, or too few rows vary to estimate its variance.",
        )


def iter_difference_interval_notes(
    comparisons: Sequence[Comparison], design: Design
) -> Iterator[Note]:
    """Yield a note if `design` has too few patients for intervals of the `comparisons`."""
    names = [
        measure.name
        for key, measure in (get_measures(comparisons[0]) if comparisons else {}).items()
        if not measure.has_limits(design, is_paired=True)
        and any(getattr(comparison, key).estimate is not None for comparison in comparisons)
    ]
    if names:
        subject = f"difference in {format_list(names, conjunction='or')}"
        yield _build_small_sample_note(subject, design)


def _build_small_sample_note(subject: str, design: Design) -> Note:
    if design.survey and design.survey.unit_count == 1:
        message = "All rows are in one sampling unit of the survey, so there are no intervals."
        return Note("one_sampling_unit", message, "warning")
    if design.has_dominant_row:
        message = (
            "One row holds nearly all the weight, so the estimates describe that row and have no "
            f"intervals. Check {format_setting('weight')} for a slip or a missing-value code, or "
            "trim the weights."
        )
        return Note("one_heavy_row", message, "critical")
    qualifier = "" if design.is_simple else ", once weights and repeated rows are allowed for"
    message = f"No interval for the {subject}: too few patients have the rarer outcome{qualifier}."
    return Note("too_few_for_interval", message)


def build_curve_notes(curve: FittedCurve, confidence_level: float) -> list[Note]:
    """Return a note if `curve` uses a fallback method, or leaves its band at `confidence_level`."""
    cause = format_list(REASON_DESCRIPTIONS[reason] for reason in curve.fallback_reasons)
    if curve.is_discrete:
        cause = f"there are fewer than {MIN_RISKS_TO_SMOOTH} distinct risks"
    if cause:
        message = f"The curve is {CURVE_LABELS[curve.smoother.method]}, because {cause}."
        merged = f" Levels with under {MIN_GROUP_PATIENT_COUNT} patients are joined to a neighbour."
        return [Note("curve_method", message + merged if has_disclosive_point(curve) else message)]
    if curve.smoother is curve.model:
        return []
    outside = curve.compute_proportion_outside_band(confidence_level)
    if outside <= 1 - confidence_level:  # A pointwise band misses this much of a true curve.
        return []
    message = (
        f"The {curve.smoother.method} curve lies outside the band of the adaptive curve for "
        f"{format_percent(outside)} of the rows, so it and its ICI may not follow the true curve. "
        f"Leave out {format_setting('curve')} and {format_setting('span')} unless you are "
        "comparing with a published figure."
    )
    return [Note("curve_departs", message, "warning")]


def build_empty_range_note(min_count: int) -> Note:
    """Return the note for a risk range with fewer than `min_count` patients."""
    message = f"No events or measures for the risk range: it holds fewer than {min_count} patients."
    return Note("empty_risk_range", message, "detail")


def build_threshold_off_curve_notes(benefits: Sequence[NetBenefit]) -> list[Note]:
    """Return a note if the curve has no value at some thresholds of `benefits`."""
    missing = [benefit for benefit in benefits if benefit.observed_risk.estimate is None]
    message = f"No observed risk at {format_thresholds(missing, 'or')}: no prediction lies there."
    return [Note("threshold_off_curve", message, "detail")] if missing else []


def build_too_few_patients_note(min_count: int) -> Note:
    """Return the note for a subgroup or period with fewer than `min_count` patients."""
    message = f"No events or measures are given: fewer than {min_count} patients."
    return Note("too_few_patients", message)


def build_curve_withheld_note(min_count: int) -> Note:
    """Return the note for a group that has measures, but under `min_count` patients for a curve."""
    message = (
        "The curve, E50, E90, Emax, the ECI and the Brier score's split are not given: "
        f"fewer than {min_count} patients."
    )
    return Note("curve_withheld", message, "detail")


def build_downsampling_note(max_count: int) -> Note:
    """Return the note that curves are downsampled, as there are over `max_count` subgroups."""
    message = (
        f"The models have more than {max_count} subgroups in all, so each subgroup has a coarser "
        "curve and histogram, and no table of risk groups. Its measures are complete. To get the "
        "rest, assess fewer models or columns at a time."
    )
    return Note("subgroups_abridged", message)


def build_errors_withheld_note(keys: Sequence[str]) -> Note:
    """Return the note that the curve's measures in `keys` would disclose patients' records."""
    names = format_list((MEASURES[key].name for key in keys), conjunction="or")
    message = f"No {names}: it would give away the prediction and outcome of a few patients."
    return Note("errors_withheld", message)


def build_pooling_notes(pooled: PooledMeasure, centre_count: int) -> list[Note]:
    """Return a note if `pooled` has no estimate, or uses fewer than `centre_count` centres."""
    name = MEASURES[pooled.measure].name
    if pooled.mean.estimate is None:
        cause = (
            f"fewer than {MIN_CENTRE_COUNT} centres hold information on it"
            if pooled.centres < MIN_CENTRE_COUNT
            else f"fewer than {MIN_FINITE_ESTIMATE_COUNT} centres have a finite estimate of their "
            "own, so nothing bounds the spread between centres"
        )
        return [Note("too_few_centres", f"No pooled {name}: {cause}.")]
    if pooled.centres == centre_count:
        return []
    cause = {
        "slope": "every outcome or every prediction is the same",
        "oe_ratio": "every prediction is 0",
        "auc": "every outcome is the same",
    }[pooled.measure]
    excluded = f"{centre_count - pooled.centres} of {centre_count} centres"
    return [Note("centres_left_out", f"The pooled {name} leaves out {excluded}, where {cause}.")]


def merge_group_notes(groups: Mapping[str, Assessment]) -> list[Note]:
    """Return each distinct note of `groups`, except details, prefixed with its groups' names."""
    sources: dict[Note, list[str]] = {}
    for name, group in groups.items():
        for note in group.notes:
            if note.severity != "detail":
                sources.setdefault(note, []).append(name)
    return [note.prefix_subject(f"In {format_list(names)}") for note, names in sources.items()]


def merge_model_notes(models: list[Assessment]) -> Iterator[Note]:
    """Yield each distinct note of `models`, naming its models if there are several."""
    for note in dict.fromkeys(note for model in models for note in model.notes):
        names = [quote_value(model.name) for model in models if note in model.notes]
        subject = f"{'Models' if len(names) > 1 else 'Model'} {format_list(names)}"
        yield note.prefix_subject(subject) if len(models) > 1 else note
