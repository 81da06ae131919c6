"""The notes on a sample size plan, and its justification for a study protocol."""

from collections.abc import Iterator

from calcheck.cohort.pilot import Pilot
from calcheck.messages.numbers import format_exact_percent, format_number, format_percent
from calcheck.messages.planned_design import describe_yield, iter_design_sentences
from calcheck.messages.references import find_cited_references
from calcheck.results.notes import Note
from calcheck.results.samplesize import Assumptions, Criterion, SampleSizeResult, StudyDesign
from calcheck.settings.fields import DATA, SETTINGS, PlanningSettings, Settings, list_settings_in
from calcheck.settings.names import format_setting
from calcheck.stats.planning import RiskDistribution
from calcheck.text import format_count, format_list

# Conventions, wide enough that the rounding of published inputs seldom raises a note. The first is
# relative to the rate of the rarer outcome; the other two are absolute.
_RATE_TOLERANCE, _AUC_TOLERANCE, _ACCURACY_TOLERANCE = 0.1, 0.03, 0.1
# With fewer patients of either outcome, a design effect is often wrong by a fifth or more.
_MIN_PILOT_MINORITY_COUNT = 100
_MEASURE_PHRASES = {
    "oe_ratio": "the ratio of observed to expected events (O:E)",
    "intercept": "the calibration intercept",
    "slope": "the calibration slope",
    "auc": "the AUC",
    "net_benefit": "standardised net benefit",
}


def iter_contradiction_notes(
    assumptions: Assumptions, risks: RiskDistribution, settings: PlanningSettings
) -> Iterator[Note]:
    """Yield a note for each disagreement of `risks` with `assumptions` or `settings`."""
    is_stated = settings.prevalence or settings.auc or settings.sensitivity is not None
    for discrepancy in _iter_discrepancies(assumptions, risks, settings):
        if is_stated:
            cause = f"the distribution of risks implies {discrepancy}"
            yield Note("inputs_contradict", f"The inputs contradict each other: {cause}.")
        else:
            message = (
                f"If calibrated, the pilot's risks would give {discrepancy} as in its outcomes. "
                "The sizes for the intercept and slope assume calibrated risks."
            )
            yield Note("pilot_miscalibrated", message)


def _iter_discrepancies(
    assumptions: Assumptions, risks: RiskDistribution, settings: PlanningSettings
) -> Iterator[str]:
    implied, rate = risks.mean_risk * settings.oe, assumptions.prevalence
    tolerance = _RATE_TOLERANCE * min(rate, 1 - rate)
    if assumptions.distribution != "binormal" and abs(implied - rate) > tolerance:
        yield f"an event rate of {format_percent(implied)}, not {format_percent(rate)}"
    if abs(risks.auc - assumptions.auc) > _AUC_TOLERANCE:
        yield f"an AUC of {format_number(risks.auc)}, not {format_number(assumptions.auc)}"
    if settings.sensitivity is not None and settings.specificity is not None:
        sensitivity, specificity = risks.compute_accuracy(settings.threshold[0])
        differences = sensitivity - settings.sensitivity, specificity - settings.specificity
        if max(map(abs, differences)) > _ACCURACY_TOLERANCE:
            yield (
                f"a sensitivity of {format_number(sensitivity)} and a specificity of "
                f"{format_number(specificity)} at {format_exact_percent(settings.threshold[0])}"
            )


def iter_limitation_notes(
    pilot: Pilot | None, design: StudyDesign | None, settings: Settings
) -> Iterator[Note]:
    """Yield notes on the `settings` that the plan ignores, and on the `design` from `pilot`."""
    if not settings.threshold:
        message = f"Net benefit is not planned for: that needs {format_setting('threshold')}."
        yield Note("no_threshold", message)
    data_settings = [
        format_setting(name)
        for name in list_settings_in(DATA)
        if name not in {"data", "detect_id"} and getattr(settings, name) != SETTINGS[name].default
    ]
    if data_settings and not pilot:
        message = f"No pilot was read, so the plan ignores {format_list(data_settings)}."
        yield Note("unused_setting", message)
    if pilot:
        yield from (note for note in pilot.notes if note.code != "repeated_rows")
        if design and not pilot.design_sample.design.is_simple:
            yield from _iter_pilot_design_notes(pilot, design)


def _iter_pilot_design_notes(pilot: Pilot, design: StudyDesign) -> Iterator[Note]:
    if design.outcomes_simulated:
        if pilot.design_sample.sampling.patient is not None:
            yield Note(
                "outcome_correlation_assumed",
                "The pilot has no outcomes to compare, so each patient's are assumed to be as "
                "correlated as their risks allow. The size may be larger than needed. A pilot with "
                "events and non-events gives a closer one.",
            )
    elif (count := pilot.design_sample.design.effective_minority_count) < _MIN_PILOT_MINORITY_COUNT:
        yield Note(
            "small_pilot",
            f"The design effects rest on an effective {format_count(round(count), 'patient')} with "
            "the rarer outcome, so the size is uncertain. Plan again as the study's data accrue.",
        )


def build_protocol_paragraph(result: SampleSizeResult) -> str:
    """Return a paragraph with the method, assumptions, targets and size in `result`."""
    sentences = [
        "The sample size was based on the precision of the performance estimates (Riley et al. "
        f"2021), and calculated with calcheck {result.calcheck_version}.",
        *_iter_assumption_sentences(result),
        *_iter_size_sentences(result),
        *iter_design_sentences(result.design),
    ]
    text = " ".join(sentences)
    references = find_cited_references(text)
    return f"{text} Reference{'s' * (len(references) > 1)}: {' '.join(references)}"


def _iter_assumption_sentences(result: SampleSizeResult) -> Iterator[str]:
    assumed = result.assumptions
    yield (
        f"We assumed an event rate of {format_percent(assumed.prevalence)}, an AUC of "
        f"{format_number(assumed.auc)}, an O:E ratio of {result.settings['oe']:g}, "
        f"{_describe_risk_distribution(result)}, and, for the intercept and slope, a calibrated "
        "model."
    )
    if assumed.sensitivity is not None and assumed.specificity is not None:
        yield (
            f"For net benefit we assumed a sensitivity of {format_percent(assumed.sensitivity)} "
            f"and a specificity of {format_percent(assumed.specificity)}."
        )


def _describe_risk_distribution(result: SampleSizeResult) -> str:
    if result.input:
        return f"risks distributed as in a pilot sample of {result.input.rows_used:,}"
    if normal := result.settings["lp_normal"]:
        return f"normal log odds with mean {normal[0]:g} and SD {normal[1]:g}"
    if beta := result.settings["risk_beta"]:
        return f"risks that follow a beta({beta[0]:g}, {beta[1]:g}) distribution"
    return "log odds that are normal among patients with the event and among those without"


def _iter_size_sentences(result: SampleSizeResult) -> Iterator[str]:
    criteria = {key: criterion for key, criterion in vars(result.criteria).items() if criterion}
    intervals = f"{format_exact_percent(result.settings['level'])} confidence intervals"
    size = f"{format_count(result.n, 'patient')} (about {describe_yield(result)})"
    targets = format_list(
        f"{item.target_width:.3g} for {_describe_criterion(key, item)}"
        for key, item in criteria.items()
    )
    yield f"We aimed for {intervals} with a full width of at most {targets}."
    deciding = criteria[result.deciding]
    if result.settings["n"]:
        widths = format_list(f"{criterion.width:.3g}" for criterion in criteria.values())
        yield f"The planned {size} are expected to give widths of {widths}, respectively."
        size = f"{deciding.n_for_target:,}"
    name = _describe_criterion(result.deciding, deciding)
    yield f"Meeting every target requires {size}, a number set by {name}."


def _describe_criterion(key: str, criterion: Criterion) -> str:
    if not criterion.threshold:
        return _MEASURE_PHRASES[key]
    return f"{_MEASURE_PHRASES[key]} at a threshold of {format_exact_percent(criterion.threshold)}"
