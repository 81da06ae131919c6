"""The methods paragraphs for several targets."""

from collections.abc import Iterator

from calcheck.messages.imputations import describe_stacked_update
from calcheck.messages.methods import describe_update_method, group_assessment_methods
from calcheck.results.reportable import ReportableResult
from calcheck.results.targets import TargetAssessments
from calcheck.stats.recalibration.selection import PARAMETER_PENALTY
from calcheck.text import format_list
lazy from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult

_TARGET_METHODS = {
    "class": "Each class was assessed against the rest, as a binary outcome.",
    "at_least": "So was each grade together with all higher grades.",
    "top_class": (
        "The top class is whether the most probable class was observed, with the largest "
        "probability as its prediction (Guo et al. 2017)."
    ),
    "outcome": "Each outcome was assessed separately, in the rows where it was known.",
    "horizon": "The event by each horizon was assessed separately.",
}
_JOINT_METHODS = {
    "brier": (
        "The joint Brier score was summed over the classes, and the joint log loss is that of the "
        "observed class."
    ),
    "pdi": (
        "Joint discrimination was the polytomous discrimination index (PDI; Van Calster et al. "
        "2012), with ties shared."
    ),
    "orc": (
        "The ordinal C statistic (ORC) is the mean, over pairs of grades, of the AUC of the "
        "expected grade (Edlinger et al. 2022)."
    ),
    "rps": (
        "The ranked probability score (RPS; Epstein 1969) was divided by the number of grades "
        "minus one."
    ),
    "integrated_brier": (
        "The integrated Brier score (Graf et al. 1999) used the trapezoid rule from a score of 0 "
        "at time 0, divided by the last horizon."
    ),
}
_MULTINOMIAL_UPDATES = {
    "intercept": "re-estimating the multinomial intercepts (Van Hoorde et al. 2014)",
    "logistic": "re-estimating the multinomial intercepts and slopes (Van Hoorde et al. 2014)",
}


def describe_target_methods(result: ReportableResult, assessments: TargetAssessments) -> str:
    """Return the paragraph on how `assessments`, from `result`, were estimated."""
    return " ".join(group_target_methods(result, assessments).values())


def group_target_methods(
    result: ReportableResult, assessments: TargetAssessments, *, with_summary: bool = True
) -> dict[str, str]:
    """Return the paragraphs on how `assessments`, from `result`, were estimated, by heading.

    `with_summary` includes the methods of the reports' summary and findings.
    """
    # A rare target may lack a curve, and the top class lacks thresholds.
    example = max(
        reversed(assessments.targets),
        key=lambda target: (bool(target.models[0].curve), target.kind != "top_class"),
    )
    shared = group_assessment_methods(
        result,
        example.models,
        has_several_horizons=example.kind == "horizon",
        with_summary=with_summary,
    )
    return {
        "Targets": " ".join(_iter_target_methods(assessments, with_summary=with_summary))
    } | shared


def describe_target_update_methods(result: MultiTargetRecalibrateResult) -> str:
    """Return the paragraph on how the update in `result` was fitted and evaluated."""
    row_count, evaluation = result.recalibrator.sample.n, result.evaluation
    fitting = f"The model was left unchanged, given {row_count:,} rows."
    if (method := result.method) != "none":
        description = _MULTINOMIAL_UPDATES.get(method) or describe_update_method(
            method, result.notes
        )
        fitting = f"The model was updated by {description}, in {row_count:,} rows."
    if result.candidates:
        methods = format_list(candidate.method for candidate in result.candidates)
        fitting += (
            f" This was the best of the candidates ({methods}), by deviance penalised "
            f"{PARAMETER_PENALTY} for each parameter."
        )
    design = f"in {evaluation.input.rows_used:,} separate rows"
    if evaluation.design == "cross_validation":
        design = (
            f"by {result.settings['folds']}-fold cross-validation of the whole procedure, keeping "
            f"each {'sampling unit' if result.settings.get('psu') else 'patient'}'s rows together"
        )
    return f"{fitting}{describe_stacked_update(result.input)} It was evaluated {design}."


def _iter_target_methods(assessments: TargetAssessments, *, with_summary: bool) -> Iterator[str]:
    kinds, joint = {target.kind for target in assessments.targets}, assessments.joint
    yield from (text for kind, text in _TARGET_METHODS.items() if kind in kinds)
    if with_summary:
        yield (
            "A target's error was called clear only after Bonferroni's adjustment for the number "
            "of tests (Dunn 1961). Of those, the worst has the largest ICI relative to the "
            "expected standard deviation of its outcome; if none, the largest test statistic."
        )
    yield "The tables' intervals are not adjusted for the number of targets."
    if any(model.intercepts for model in joint):
        yield (
            "Multinomial intercepts and slopes came from multinomial logistic models on the log "
            "ratios of the predictions to that of the reference class (Van Hoorde et al. 2014)."
        )
    for key, text in _JOINT_METHODS.items():
        if any(getattr(model.metrics, key).estimate is not None for model in joint):
            yield text
