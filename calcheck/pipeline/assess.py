"""The `assess` job."""

from dataclasses import replace

from calcheck.assessment.gates.preparation import prepare_gates
from calcheck.assessment.gates.syntax import GateCondition
from calcheck.assessment.gates.verdicts import (
    combine_gate_verdicts,
    downgrade_gates_for_dropped_rows,
    evaluate_gate,
)
from calcheck.assessment.models import assess_target
from calcheck.assessment.possible_treatment import iter_treatment_notes
from calcheck.assessment.run_summary import build_study_context, collect_target_notes, sort_notes
from calcheck.assessment.target_results import build_target_results
from calcheck.cohort.cohort import Cohort
from calcheck.messages.checklist import build_checklist
from calcheck.messages.headline.jobs import build_assess_headline
from calcheck.results.assess import AssessResult
from calcheck.results.targets import MultiTargetResult
from calcheck.settings.fields import Settings
lazy from calcheck.assessment.characteristics.table import describe_participants
lazy from calcheck.assessment.gates.targets import evaluate_target_gates
lazy from calcheck.assessment.targets import assess_targets
lazy from calcheck.messages.headline.targets import build_targets_headline


def assess_cohort(cohort: Cohort, settings: Settings) -> AssessResult | MultiTargetResult:
    """Return the assessment of each model of `cohort`, their comparisons and the gate verdicts."""
    conditions, settings = prepare_gates(settings)
    if len(cohort.targets) > 1:
        return _assess_several_targets(cohort, conditions, settings)
    return _assess_single_target(cohort, conditions, settings)


def _assess_single_target(
    cohort: Cohort, conditions: list[GateCondition], settings: Settings
) -> AssessResult:
    assessed = assess_target(cohort, settings)
    (target,) = build_target_results([assessed], settings)
    models, comparisons = target.models, target.comparisons
    use_estimate = settings.gate_on == "estimate"
    gates = [
        evaluate_gate(condition, models, comparisons, cohort.input, use_estimate=use_estimate)
        for condition in conditions
    ]
    gates = downgrade_gates_for_dropped_rows(gates, conditions, cohort.input)
    result = AssessResult(
        settings=settings.to_record("assess"),
        notes=sort_notes([*target.notes, *iter_treatment_notes(assessed, settings)]),
        input=cohort.input,
        context=build_study_context(settings),
        models=models,
        comparisons=comparisons,
        rules=target.rules,
        checklist=build_checklist(models, settings, is_updated=False),
        characteristics=describe_participants(cohort, models) if cohort.described else None,
        gates=gates,
        verdict=combine_gate_verdicts(gates),
    )
    return replace(result, headline=build_assess_headline(result))


def _assess_several_targets(
    cohort: Cohort, conditions: list[GateCondition], settings: Settings
) -> MultiTargetResult:
    assessments = assess_targets(cohort, settings)
    gates = evaluate_target_gates(
        conditions, assessments, cohort.input, use_estimate=settings.gate_on == "estimate"
    )
    models = [model for target in assessments.targets for model in target.models]
    result = MultiTargetResult(
        **vars(assessments),
        settings=settings.to_record("assess"),
        notes=collect_target_notes(cohort, assessments),
        input=cohort.input,
        context=build_study_context(settings),
        checklist=build_checklist(models, settings, is_updated=False),
        characteristics=describe_participants(cohort, models) if cohort.described else None,
        gates=gates,
        verdict=combine_gate_verdicts(gates),
    )
    return replace(result, headline=build_targets_headline(result))
