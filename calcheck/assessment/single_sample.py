"""Assessment of one model on one sample: a whole cohort, a subgroup or a period."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial

from calcheck.assessment.decisions import assess_thresholds
from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.messages.labels import TEST_LABELS
from calcheck.messages.notes import (
    build_curve_notes,
    build_empty_range_note,
    iter_missing_interval_notes,
)
from calcheck.messages.reasons import UndefinedMeasures
from calcheck.progress import track_progress
from calcheck.results.assessment import Assessment, RiskRange
from calcheck.results.notes import Note
from calcheck.settings.fields import ContextSettings, EstimationSettings
from calcheck.stats import significance
from calcheck.stats.curves.errors import CurveErrors
from calcheck.stats.curves.fitting import SmoothingOptions
from calcheck.stats.curves.summary import find_departures, locate_largest_error, tabulate_curve
from calcheck.stats.distribution import compute_bin_edges, compute_distribution
from calcheck.stats.estimate import Estimate, Significance, remove_limits
from calcheck.stats.follow_up import summarise_follow_up
from calcheck.stats.measures.curve_errors import estimate_errors_in_range
from calcheck.stats.measures.declaration import EstimationContext, Measure, MeasureResult
from calcheck.stats.measures.ece import compute_grouped_rates
from calcheck.stats.measures.event_rate import estimate_event_rate
from calcheck.stats.measures.inference import estimate_measure
from calcheck.stats.measures.oe_ratio import OE_RATIO
from calcheck.stats.measures.registry import MEASURES, get_measures, get_metrics_type
from calcheck.stats.numerics import MIN_PARALLEL_SIZE
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError

type _Tasks = dict[str, Callable[[], MeasureResult]]


def assess_sample(
    name: str, sample: Sample, settings: EstimationSettings
) -> tuple[Assessment, EstimationContext]:
    """Assess the model `name` on `sample`, with a note for each undefined measure.

    The returned context holds the fits, which a comparison with another model reuses.
    """
    context = build_estimation_context(sample, settings)
    return assess_context(name, context, settings), context


def assess_context(
    name: str, context: EstimationContext, settings: EstimationSettings
) -> Assessment:
    """Return the assessment of the model `name` on the sample of `context`, reusing its fits."""
    sample, undefined = context.sample, UndefinedMeasures()
    measures, results = get_measures(sample), _estimate_all_measures(context, undefined)
    curve_notes = build_curve_notes(context.curve, settings.level) if context.curve else []
    intervals = {key: result.interval for key, result in results.items()}
    metrics = get_metrics_type(sample.outcome)(**intervals)
    risk_range, range_notes = _assess_risk_range(context, settings)
    benefits, benefit_notes = assess_thresholds(sample, context.curve, settings)
    tests = (
        _run_significance_tests(sample, settings, undefined) if settings.significance_tests else {}
    )
    grouped_rates = context.compute_once(compute_grouped_rates)
    assessment = Assessment(
        name=name,
        n=sample.design.expanded_row_count,
        events=sample.event_count,
        patients=sample.design.patient_count,
        event_rate=estimate_event_rate(sample, confidence_level=settings.level),
        mean_prediction=sample.mean_risk,
        follow_up=summarise_follow_up(context),
        metrics=metrics,
        standard_errors={
            key: results[key].standard_error for key in results if not measures[key].is_distance
        },
        risk_groups=grouped_rates.to_risk_groups(context.critical_value),
        net_benefit=benefits,
        risk_range=risk_range,
        significance_tests=tests,
        notes=[
            *undefined.iter_notes(),
            *iter_missing_interval_notes(metrics, sample.design),
            *curve_notes,
            *range_notes,
            *benefit_notes,
        ],
    )
    assessment = add_curve(assessment, context, log_axes=settings.log_axes)
    if sample.design.has_dominant_row:
        assessment = replace(remove_limits(assessment), departures=[], ici_noise_floor=None)
    return assessment


def build_estimation_context(sample: Sample, settings: EstimationSettings) -> EstimationContext:
    """Return `sample` with the estimator options of `settings`."""
    return EstimationContext(
        sample=sample,
        smoothing=SmoothingOptions(settings.curve, settings.span, settings.knots),
        confidence_level=settings.level,
        draw_count=settings.draws,
        seed=settings.seed,
        risk_group_count=settings.risk_groups,
    )


def add_curve(assessment: Assessment, context: EstimationContext, *, log_axes: bool) -> Assessment:
    """Return `assessment` with the curve of `context`, and a histogram that suits `log_axes`."""
    if (curve := context.curve) is None:
        return assessment
    edges = compute_bin_edges(context.sample.table, logarithmic=log_axes)
    return replace(
        assessment,
        ici_noise_floor=curve.noise_floor,
        largest_error=locate_largest_error(curve, context.confidence_level),
        departures=find_departures(curve, context.confidence_level),
        curve=tabulate_curve(curve, context.confidence_level),
        distribution=compute_distribution(context.sample, edges),
    )


def _assess_risk_range(
    context: EstimationContext, settings: EstimationSettings
) -> tuple[RiskRange | None, list[Note]]:
    if settings.risk_range is None:
        return None, []
    sample, (low, high) = context.sample, settings.risk_range
    span = sample.table.find_slice(low, high)
    counts = sample.count_table[span]
    row_count, event_count = int(counts.total.sum()), int(counts.events.sum())
    risk_range = RiskRange(low=low, high=high, n=row_count, events=event_count)
    subset = sample.select_rows(sample.build_row_mask(span)) if row_count else None
    if subset is None or subset.design.patient_count < MIN_PATIENT_COUNT:
        note = build_empty_range_note(MIN_PATIENT_COUNT)
        return replace(risk_range, events=None if row_count else 0), [note]
    errors = estimate_errors_in_range(context, span) if context.curve else CurveErrors()
    oe_ratio = Estimate()
    if subset.mean_risk and subset.outcome.is_estimable:
        oe_ratio = estimate_measure(OE_RATIO, build_estimation_context(subset, settings)).interval
    return replace(risk_range, oe_ratio=oe_ratio, ici=errors.ici, emax=errors.emax), []


def _run_significance_tests(
    sample: Sample, settings: ContextSettings, undefined: UndefinedMeasures
) -> dict[str, Significance]:
    tests = {
        "hosmer_lemeshow": partial(
            significance.run_hosmer_lemeshow_test,
            sample,
            is_development_data=settings.validation == "apparent",
        ),
        "likelihood_ratio": partial(significance.run_likelihood_ratio_test, sample),
        "spiegelhalter": partial(significance.run_spiegelhalter_test, sample),
    }
    return {
        key: undefined.try_compute(f"{TEST_LABELS[key]} test", test, Significance())
        for key, test in tests.items()
    }


def _estimate_all_measures(
    context: EstimationContext, undefined: UndefinedMeasures
) -> dict[str, MeasureResult]:
    """Return each measure of `context` by key, recording in `undefined` why any does not exist."""
    measures = get_measures(context.sample)
    tasks: _Tasks = {
        key: partial(estimate_measure, measure, context) for key, measure in measures.items()
    }
    if len(context.sample.table) >= MIN_PARALLEL_SIZE:
        tasks = _run_in_two_threads(tasks, _select_background_keys(measures))
    return {
        key: undefined.try_compute(measure.name, tasks[key], MeasureResult())
        for key, measure in measures.items()
    }


def _select_background_keys(measures: dict[str, Measure]) -> list[str]:
    """Select about half of the work, which shares no model fit with the other half."""
    survival_keys = [key for key in measures if key not in MEASURES]
    return survival_keys or [
        key for key, measure in measures.items() if measure.group != "Calibration"
    ]


def _run_in_two_threads(tasks: _Tasks, background_keys: list[str]) -> _Tasks:
    """Run `tasks`, and return functions that return their results or raise their exceptions."""
    executor = ThreadPoolExecutor(1)
    try:
        futures = {key: executor.submit(tasks[key]) for key in background_keys}
        for key in track_progress([key for key in tasks if key not in background_keys], "Measures"):
            futures[key] = Future()
            try:
                futures[key].set_result(tasks[key]())
            except UndefinedError as error:
                futures[key].set_exception(error)
        wait(futures.values())
    finally:
        executor.shutdown(cancel_futures=True)  # An interrupted run starts no more tasks.
    return {key: future.result for key, future in futures.items()}
