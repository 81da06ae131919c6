"""Assessment and comparison of models on a whole cohort, pooled over any imputations."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from calcheck.assessment.alert_analysis import AlertAnalysis, analyse_alerts, compare_alerts
from calcheck.assessment.alerts import add_overall_alerts, add_subgroup_alerts
from calcheck.assessment.centres import add_pooled_net_benefits
from calcheck.assessment.decisions import build_threshold_grid, estimate_decision_curve
from calcheck.assessment.disclosure.cuts import CutObserver
from calcheck.assessment.disclosure.jobs import protect_targets
from calcheck.assessment.downsampling import downsample_subgroups
from calcheck.assessment.error_localisation import localise_errors
from calcheck.assessment.imputations.assessment import (
    ScoredCohort,
    divide_draws_among_imputations,
    pool_decision_curves,
    pool_models,
)
from calcheck.assessment.imputations.values import pool_imputations
from calcheck.assessment.precision import assess_precision
from calcheck.assessment.rules import assess_rules
from calcheck.assessment.single_sample import assess_sample
from calcheck.assessment.subgroups import (
    add_subgroup_differences,
    assess_subgroups,
    mark_independent_subgroups,
    pool_centres,
    select_reference_categories,
)
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.imputed import list_imputations
from calcheck.messages.cautions import iter_model_warnings
from calcheck.messages.findings import build_findings
from calcheck.messages.imputations import iter_few_imputations_notes
from calcheck.messages.notes import merge_group_notes
from calcheck.progress import track_progress
from calcheck.results.assessment import (
    Assessment,
    CensoredComparison,
    Comparison,
    NetBenefitDifference,
)
from calcheck.results.rules import Rule
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Floats
from calcheck.stats.estimate import remove_limits
from calcheck.stats.measures.accuracy_differences import estimate_accuracy_differences
from calcheck.stats.measures.declaration import EstimationContext
from calcheck.stats.measures.inference import estimate_paired_difference
from calcheck.stats.measures.net_benefit import estimate_net_benefit_difference
from calcheck.stats.measures.registry import get_paired_measures
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.rubin import RubinRules
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError
from calcheck.text import quote_value


class AssessedModel(NamedTuple):
    """An assessment before the disclosure pass, with its fits and rows in each imputation."""

    model: Assessment
    contexts: Sequence[EstimationContext]
    imputations: Sequence[ScoredCohort]
    alerts: AlertAnalysis | None

    @property
    def samples(self) -> list[Sample]:
        """The model's sample in each imputation."""
        return [imputation.sample for imputation in self.imputations]


class AssessedTarget(NamedTuple):
    """The models of one target before the disclosure pass, with their comparisons."""

    cohort: Cohort
    models: Sequence[AssessedModel]
    comparisons: list[Comparison]
    rules: list[Rule]


def assess_model(
    imputations: Sequence[ScoredCohort], settings: EstimationSettings
) -> AssessedModel:
    """Return one model's assessment, overall and by subgroup, pooled over `imputations`."""
    references = select_reference_categories(imputations[0].cohort)
    all_settings = divide_draws_among_imputations(settings, len(imputations))
    results = [
        _assess_imputation(imputation, references, all_settings[index])
        for index, imputation in enumerate(track_progress(imputations, "Imputations"))
    ]
    models, contexts = zip(*results, strict=True)
    model = pool_models(models, imputations, settings.level)
    alerts = analyse_alerts(imputations[0].cohort, imputations[0].prediction, settings)
    return AssessedModel(model, contexts, imputations, alerts)


def assess_target(cohort: Cohort, settings: EstimationSettings) -> AssessedTarget:
    """Return the assessment of each model of the single-target `cohort`, under `settings`."""
    assessed: list[AssessedModel] = []
    for index in track_progress(range(len(cohort.predictions)), "Models"):
        imputations = [
            ScoredCohort.from_prediction(imputation, imputation.predictions[index])
            for imputation in list_imputations(cohort)
        ]
        assessed.append(assess_model(imputations, settings))
    assessed, grid = _add_decision_curves(assessed, settings)
    samples = {entry.model.name: entry.samples for entry in assessed}
    pairs = track_progress(list(combinations(assessed, 2)), "Comparisons")
    return AssessedTarget(
        cohort,
        [entry._replace(contexts=()) for entry in assessed],  # The fits take much memory.
        [compare_models(*pair, settings) for pair in pairs],
        assess_rules(cohort, samples, grid, settings),
    )


def finalise_models(
    assessed: Sequence[Sequence[AssessedModel]], settings: EstimationSettings
) -> list[list[Assessment]]:
    """Return each target's `assessed` models with decision curves, as `finalise_targets` does."""
    curved = [_add_decision_curves(models, settings)[0] for models in assessed]
    targets = [AssessedTarget(models[0].imputations[0].cohort, models, [], []) for models in curved]
    return [models for models, _ in finalise_targets(targets, settings)]


def finalise_targets(
    targets: Sequence[AssessedTarget],
    settings: EstimationSettings,
    observer: CutObserver | None = None,
) -> list[tuple[list[Assessment], list[Rule]]]:
    """Return the models, with findings, and the rules of each of `targets`, ready to publish.

    `targets` have the same rows, and share one disclosure pass that shows its cuts to `observer`.
    """
    contents = [([entry.model for entry in target.models], target.rules) for target in targets]
    imputations = [entry.imputations for target in targets for entry in target.models]
    protected = protect_targets(contents, imputations, settings, observer)
    return [
        (
            [
                _add_findings(_add_alerts(model, entry), entry.imputations, settings)
                for model, entry in zip(models, target.models, strict=True)
            ],
            rules,
        )
        for target, (models, rules) in zip(targets, protected, strict=True)
    ]


def _add_decision_curves(
    assessed: Sequence[AssessedModel], settings: EstimationSettings
) -> tuple[list[AssessedModel], Floats]:
    """Return the `assessed` models with decision curves, and the thresholds that these share."""
    grid = build_threshold_grid(
        [sample for entry in assessed for sample in entry.samples], settings
    )
    return [
        entry._replace(model=_add_decision_curve(entry, grid, settings.level)) for entry in assessed
    ], grid


def _assess_imputation(
    imputation: ScoredCohort, references: Sequence[str | None], settings: EstimationSettings
) -> tuple[Assessment, EstimationContext]:
    cohort, prediction, sample = imputation
    model, context = assess_sample(prediction.name, sample, settings)
    for grouping in cohort.groupings:
        if grouping.is_centre:
            pooled, notes = pool_centres(cohort, prediction, grouping, settings.level)
            model = replace(model, pooled=pooled, notes=model.notes + notes)
    subgroups = assess_subgroups(cohort, prediction, settings)
    subgroups = add_subgroup_differences(subgroups, references, cohort, prediction, settings)
    return replace(model, subgroups=subgroups), context


def _add_alerts(model: Assessment, entry: AssessedModel) -> Assessment:
    groupings = entry.imputations[0].cohort.groupings
    subgroups = add_subgroup_alerts(model.subgroups, entry.alerts, groupings)
    return add_overall_alerts(replace(model, subgroups=subgroups), entry.alerts)


def _add_decision_curve(entry: AssessedModel, grid: Floats, confidence_level: float) -> Assessment:
    curves = [estimate_decision_curve(sample, grid, confidence_level) for sample in entry.samples]
    rubin = RubinRules.from_designs([sample.design for sample in entry.samples], confidence_level)
    return replace(entry.model, decision_curve=pool_decision_curves(curves, rubin))


def _add_findings(
    model: Assessment, imputations: Sequence[ScoredCohort], settings: EstimationSettings
) -> Assessment:
    """Add everything that is derived from the published numbers of `model`."""
    samples = [imputation.sample for imputation in imputations]
    cohort = imputations[0].cohort
    model_count = len(cohort.predictions)
    model = add_pooled_net_benefits(model, settings.level)
    model = localise_errors(model, samples, settings.level, model_count=model_count)
    model = downsample_subgroups(
        model, model_count * (len(cohort.layout.names) if cohort.layout else 1)
    )
    cohorts = [imputation.cohort for imputation in imputations]
    model = replace(model, subgroups=mark_independent_subgroups(model.subgroups, cohorts))
    groups = {f"{group.column} {quote_value(group.level)}": group for group in model.subgroups}
    notes = [
        *iter_model_warnings(model, cohort.targets[0].kind),
        *model.notes,
        *merge_group_notes(groups),
    ]
    is_apparent = settings.validation == "apparent"
    return replace(
        model,
        precision=assess_precision(model, settings),
        findings=build_findings(model, settings.level, is_apparent=is_apparent),
        notes=[*notes, *iter_few_imputations_notes(model, len(imputations))],
    )


def compare_models(
    first: AssessedModel, second: AssessedModel, settings: EstimationSettings
) -> Comparison:
    """Return `first` minus `second`, paired within each imputation and then pooled."""
    names = first.model.name, second.model.name
    comparisons = [
        compare_samples(names, *contexts, settings.threshold)
        for contexts in zip(first.contexts, second.contexts, strict=True)
    ]
    comparison = pool_imputations(comparisons, first.samples, settings.level)
    if first.alerts and second.alerts:
        return replace(comparison, alerts=compare_alerts(first.alerts, second.alerts))
    return comparison


def compare_samples(
    names: tuple[str, str],
    first: EstimationContext,
    second: EstimationContext,
    thresholds: Sequence[float],
) -> Comparison:
    """Return `first` minus `second`, the models `names` on the same rows, also at `thresholds`.

    A difference is null if its measure is undefined for either model.
    """
    differences = {}
    for key, measure in get_paired_measures(first.sample).items():
        with suppress(UndefinedError):
            differences[key] = estimate_paired_difference(measure, first, second)
    benefits = [
        NetBenefitDifference(
            threshold=threshold,
            difference=estimate_net_benefit_difference(
                first.sample, second.sample, threshold, confidence_level=first.confidence_level
            ),
            **estimate_accuracy_differences(
                first.sample, second.sample, threshold, confidence_level=first.confidence_level
            ),
        )
        for threshold in thresholds
    ]
    if first.sample.design.has_dominant_row:
        benefits = remove_limits(benefits)
    is_censored = isinstance(first.sample.outcome, CensoredOutcome)
    result_type = CensoredComparison if is_censored else Comparison
    return result_type(
        first=names[0], second=names[1], net_benefit=benefits, alerts=[], pooled=[], **differences
    )
