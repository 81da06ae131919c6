"""The joint measures of classes: overall, by subgroup and paired, pooled over any imputations."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import combinations

from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.assessment.groups import split_rows_by_category
from calcheck.assessment.joint_imputations import pool_joint_comparisons, pool_joint_models
from calcheck.cohort.classes import Classes, ClassPrediction
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.groups import Grouping
from calcheck.messages.joint_notes import (
    ZERO_PROBABILITY_NOTE,
    build_joint_interval_notes,
    format_coefficient_name,
)
from calcheck.messages.notes import build_too_few_patients_note
from calcheck.messages.reasons import UndefinedMeasures
from calcheck.results.notes import Note
from calcheck.results.targets import JointAssessment, JointComparison, JointMetrics, JointSubgroup
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.design import Design
from calcheck.stats.estimate import Estimate
from calcheck.stats.multiclass.calibration import estimate_coefficients
from calcheck.stats.multiclass.measures import CLASS_MEASURES
from calcheck.stats.multiclass.regression import compute_log_ratios
from calcheck.stats.multiclass.sample import ClassSample, RowStatistic
from calcheck.stats.numerics import MIN_PARALLEL_SIZE
from calcheck.stats.rubin import RubinRules
from calcheck.stats.undefined import UndefinedReason

type JointResults = tuple[list[JointAssessment], list[JointComparison]]
type _Statistics = dict[str, RowStatistic]


def assess_classes(cohort: Cohort, settings: EstimationSettings) -> JointResults:
    """Return each model's joint measures of the classes of `cohort`, and each pair's differences.

    Limits are at `settings.level`. Both lists are empty without classes. The subgroups still need
    the disclosure pass.
    """
    cohorts = cohort.imputed.cohorts if cohort.imputed else [cohort]
    results = [
        assess_class_rows(entry.classes, entry.design, settings.level, entry.groupings)
        for entry in cohorts
        if entry.classes
    ]
    if len(results) <= 1:
        return results[0] if results else ([], [])
    rubin = RubinRules.from_designs([entry.design for entry in cohorts], settings.level)
    models, comparisons = zip(*results, strict=True)
    return (
        [pool_joint_models(entries, rubin) for entries in zip(*models, strict=True)],
        [pool_joint_comparisons(entries, rubin) for entries in zip(*comparisons, strict=True)],
    )


def assess_class_rows(
    classes: Classes, design: Design, confidence_level: float, groupings: Sequence[Grouping] = ()
) -> JointResults:
    """Return the joint measures and differences of `classes`, sampled by `design`.

    Limits are at `confidence_level`. Each model has a subgroup for each category of `groupings`.
    """
    sample = ClassSample(classes.class_index, len(classes.names), design)
    subgroups = [
        _assess_subgroup(
            classes.select_rows(rows), design.select_rows(rows), grouping, name, confidence_level
        )
        for grouping in groupings
        for name, rows in split_rows_by_category(grouping)
    ]
    models, statistics = [], {}
    for index, prediction in enumerate(classes.predictions):
        model, statistics[prediction.name] = _assess_model(
            sample, prediction, classes, confidence_level
        )
        models.append(replace(model, subgroups=[entries[index] for entries in subgroups]))
    pairs = combinations(statistics, 2)
    return models, [_compare_models(sample, pair, statistics, confidence_level) for pair in pairs]


def _assess_model(
    sample: ClassSample, prediction: ClassPrediction, classes: Classes, confidence_level: float
) -> tuple[JointAssessment, _Statistics]:
    """Fit the coefficients in a second thread, beside the measures, if `sample` is large."""
    fit = partial(_assess_coefficients, sample, prediction, classes.names, confidence_level)
    with ThreadPoolExecutor(1) as executor:
        is_large = sample.design.row_count >= MIN_PARALLEL_SIZE
        get_fitted = executor.submit(fit).result if is_large else fit
        model, statistics = _assess_metrics(
            sample, prediction, classes.is_ordinal, confidence_level
        )
        fitted = get_fitted()
    return replace(fitted, metrics=model.metrics, notes=model.notes + fitted.notes), statistics


def _assess_metrics(
    sample: ClassSample, prediction: ClassPrediction, is_ordinal: bool, confidence_level: float
) -> tuple[JointAssessment, _Statistics]:
    undefined, statistics, metrics = UndefinedMeasures(), {}, {}
    unbounded: dict[bool, list[str]] = {False: [], True: []}
    for key, measure in CLASS_MEASURES.items():
        if measure.is_ordinal and not is_ordinal:
            continue
        estimate = partial(measure.estimator, sample, prediction.probabilities)
        if statistic := undefined.try_compute(measure.name, estimate, None):
            statistics[key] = statistic
            metrics[key] = measure.compute_interval(sample, statistic, confidence_level)
            if metrics[key].lower is None:
                unbounded[measure.has_limits(sample)].append(measure.name)
    notes = list(undefined.iter_notes())
    for is_supported, names in unbounded.items():
        notes += build_joint_interval_notes(names, is_supported=is_supported)
    model = JointAssessment(name=prediction.name, metrics=JointMetrics(**metrics), notes=notes)
    return model, statistics


def _assess_coefficients(
    sample: ClassSample,
    prediction: ClassPrediction,
    class_names: Sequence[str],
    confidence_level: float,
) -> JointAssessment:
    log_ratios = compute_log_ratios(prediction.probabilities)
    estimate = partial(estimate_coefficients, sample, log_ratios, confidence_level=confidence_level)
    intercepts, slopes = estimate(has_slopes=False), estimate(has_slopes=True)
    notes = [
        *_build_coefficient_notes("intercept", dict(zip(class_names[1:], intercepts, strict=True))),
        *_build_coefficient_notes("slope", dict(zip(class_names[1:], slopes, strict=True))),
        *([] if prediction.probabilities.all() else [ZERO_PROBABILITY_NOTE]),
    ]
    intercept_values, slope_values = (
        [value if isinstance(value, Estimate) else Estimate() for value in values]
        for values in (intercepts, slopes)
    )
    return JointAssessment(
        name=prediction.name, intercepts=intercept_values, slopes=slope_values, notes=notes
    )


def _build_coefficient_notes(
    term: str, results: dict[str, Estimate | UndefinedReason]
) -> list[Note]:
    undefined, unbounded = UndefinedMeasures(), []
    for result in dict.fromkeys(results.values()):
        if isinstance(result, UndefinedReason):
            names = [name for name, value in results.items() if value is result]
            undefined.add(format_coefficient_name(term, names), result)
    if names := [n for n, v in results.items() if isinstance(v, Estimate) and v.lower is None]:
        unbounded.append(format_coefficient_name(term, names))
    return [*undefined.iter_notes(), *build_joint_interval_notes(unbounded, is_supported=False)]


def _assess_subgroup(
    classes: Classes, design: Design, grouping: Grouping, category: str, confidence_level: float
) -> list[JointSubgroup]:
    """Return each model's measures in one subgroup, whose rows are `classes` and `design`."""
    subgroup = JointSubgroup(column=grouping.column, level=category, n=design.expanded_row_count)
    if design.patient_count < MIN_PATIENT_COUNT:
        notes = [build_too_few_patients_note(MIN_PATIENT_COUNT)]
        return [replace(subgroup, notes=notes)] * len(classes.predictions)
    sample = ClassSample(classes.class_index, len(classes.names), design)
    models = (
        _assess_metrics(sample, prediction, classes.is_ordinal, confidence_level)[0]
        for prediction in classes.predictions
    )
    return [replace(subgroup, metrics=model.metrics, notes=model.notes) for model in models]


def _compare_models(
    sample: ClassSample,
    names: tuple[str, str],
    statistics: dict[str, _Statistics],
    confidence_level: float,
) -> JointComparison:
    """Leave a difference null if its measure is undefined for either model."""
    first, second = (statistics[name] for name in names)
    differences = {
        key: measure.compute_difference(sample, first[key], second[key], confidence_level)
        for key, measure in CLASS_MEASURES.items()
        if key in first and key in second
    }
    return JointComparison(first=names[0], second=names[1], metrics=JointMetrics(**differences))
