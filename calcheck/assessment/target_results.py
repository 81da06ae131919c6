"""From assessed targets to their publishable results."""

from collections.abc import Sequence

from calcheck.assessment.centres import add_pooled_differences
from calcheck.assessment.disclosure.cuts import CutObserver
from calcheck.assessment.disclosure.redaction import redact_comparison
from calcheck.assessment.models import AssessedTarget, finalise_targets
from calcheck.assessment.run_summary import collect_model_notes
from calcheck.messages.decisions import build_rule_notes
from calcheck.messages.notes import iter_difference_interval_notes
from calcheck.results.assessment import Assessment
from calcheck.results.rules import Rule
from calcheck.results.targets import TargetResult
from calcheck.settings.fields import Settings


def build_target_results(
    assessed: Sequence[AssessedTarget], settings: Settings, observer: CutObserver | None = None
) -> list[TargetResult]:
    """Return the results of the `assessed` targets, which have the same rows, under `settings`.

    They share one disclosure pass, which shows its cuts to `observer`.
    """
    published = finalise_targets(assessed, settings, observer)
    return [
        _build_target_result(target, models, rules, settings)
        for target, (models, rules) in zip(assessed, published, strict=True)
    ]


def _build_target_result(
    assessed: AssessedTarget, models: list[Assessment], rules: list[Rule], settings: Settings
) -> TargetResult:
    cohort = assessed.cohort
    comparisons = [
        add_pooled_differences(redact_comparison(entry, models), models, settings.level)
        for entry in assessed.comparisons
    ]
    return TargetResult(
        name=cohort.targets[0].name or "",
        kind=cohort.targets[0].kind,
        models=models,
        comparisons=comparisons,
        rules=rules,
        input=cohort.input,
        notes=[
            *cohort.notes,
            *collect_model_notes(models, settings),
            *iter_difference_interval_notes(comparisons, assessed.models[0].samples[0].design),
            *build_rule_notes(rules),
        ],
    )
