"""The `audit` job."""

from collections.abc import Sequence
from dataclasses import replace

from calcheck.assessment.disclosure.audit import protect_subgroups
from calcheck.assessment.gates.verdicts import combine_gate_verdicts
from calcheck.assessment.imputations.assessment import ScoredCohort
from calcheck.assessment.run_summary import build_study_context, collect_run_notes
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.imputed import list_imputations
from calcheck.cohort.stages.unstack import require_one_stacked_model
from calcheck.formula.rules import format_rule
from calcheck.messages.audit_notes import iter_audit_notes
from calcheck.messages.cautions import iter_model_warnings
from calcheck.messages.headline.audit import build_audit_headline
from calcheck.pipeline.audit.covariates import describe_profiles, describe_trend
from calcheck.pipeline.audit.gate import build_finding_gate
from calcheck.pipeline.audit.subgroups import assess_selection, count_decision_changes, select_rows
from calcheck.results.assessment import Assessment
from calcheck.results.audit import AuditResult, AuditSubgroup, DetectionLimit, ResidualProfile
from calcheck.settings.fields import Settings
from calcheck.settings.validation import require_one_model
from calcheck.stats.search.discovery import discover_errors
from calcheck.stats.search.features import Feature, match_conditions
from calcheck.stats.search.findings import Discovery

_JOB_PHRASE = "audit searches the errors of"


def check_audit_settings(settings: Settings) -> None:
    """Raise `CalcheckError` unless `settings` describe one model."""
    require_one_model(settings, _JOB_PHRASE)


def audit_cohort(cohort: Cohort, settings: Settings) -> AuditResult:
    """Return the subgroups and trends in which the risks of `cohort` are wrong, and the gate."""
    check_audit_settings(settings)
    require_one_stacked_model(cohort, _JOB_PHRASE)
    imputations = [
        ScoredCohort.from_prediction(imputation, imputation.predictions[0])
        for imputation in list_imputations(cohort)
    ]
    features = [_list_features(imputation.cohort) for imputation in imputations]
    discovery = discover_errors(
        [imputation.sample for imputation in imputations],
        features,
        tolerance=settings.tolerance,
        confidence_level=settings.level,
    )
    overall, subgroups, profiles = _describe_discovery(discovery, imputations, features, settings)
    withheld_count = len(discovery.subgroups) - len(subgroups)
    assert overall.mean_prediction is not None
    result = AuditResult(
        settings=settings.to_record("audit"),
        notes=[
            *collect_run_notes(cohort, [overall], settings),
            *iter_audit_notes(cohort, withheld_count),
        ],
        input=cohort.input,
        context=build_study_context(settings),
        model=overall.name,
        n=overall.n,
        events=overall.events,
        predicted=overall.mean_prediction,
        observed=overall.event_rate,
        slope=overall.metrics.slope,
        curve=overall.curve,
        covariates=[feature.name for feature in features[0]],
        excluded=cohort.excluded_columns,
        tolerance=settings.tolerance,
        subgroups=subgroups,
        trends=[describe_trend(trend, features[0]) for trend in discovery.trends],
        profiles=profiles,
        detection_limits=[
            DetectionLimit(proportion=proportion, odds_ratio=odds_ratio)
            for proportion, odds_ratio in discovery.detection_limits.items()
        ],
        gates=[],
    )
    if settings.fail_on_finding:
        gates = [build_finding_gate(result, withheld_count)]
        result = replace(result, gates=gates, verdict=combine_gate_verdicts(gates))
    return replace(result, headline=build_audit_headline(result))


def _list_features(cohort: Cohort) -> list[Feature]:
    """Return the covariates of `cohort`, then any prediction column in that column's own scale."""
    return [*cohort.features, *filter(None, [cohort.prediction_feature])]


def _describe_discovery(
    discovery: Discovery,
    imputations: Sequence[ScoredCohort],
    features: Sequence[Sequence[Feature]],
    settings: Settings,
) -> tuple[Assessment, list[AuditSubgroup], list[ResidualProfile]]:
    """Return the overall assessment, subgroups and profiles that can be published together."""
    masks = [
        [match_conditions(found.conditions, columns) for columns in features]
        for found in discovery.subgroups
    ]
    selections = [select_rows(imputations, is_member) for is_member in masks]
    assessments = [assess_selection(rows, settings) for rows in (imputations, *selections)]
    overall, *groups = protect_subgroups(assessments, imputations, masks, settings)
    subgroups, published_masks = [], []
    for index, (found, group) in enumerate(zip(discovery.subgroups, groups, strict=True)):
        if group.events is None or group.mean_prediction is None:
            continue
        subgroup = AuditSubgroup(
            where=format_rule(found.conditions, features[0]),
            n=group.n,
            events=group.events,
            predicted=group.mean_prediction,
            observed=found.observed,
            odds_ratio=found.odds_ratio,
            decisions=count_decision_changes(
                selections[index][0].sample, found.corrected_risk, settings.threshold
            ),
            curve=group.curve,
        )
        subgroups.append(subgroup)
        published_masks.append(masks[index])
    profiles = describe_profiles(discovery.profiles, features, published_masks, imputations)
    # The assessment's own notes concern measures that an audit does not report.
    return replace(overall, notes=list(iter_model_warnings(overall))), subgroups, profiles
