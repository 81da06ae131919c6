"""One view of the results of `assess` and `recalibrate`, for one target or several."""

from dataclasses import dataclass, replace

from calcheck.messages.targets import describe_target
from calcheck.output.targets import get_target_assessments, select_shown_targets
from calcheck.results.assess import AssessResult
from calcheck.results.assessment import Assessment, Comparison
from calcheck.results.input import Input
from calcheck.results.recalibrate import RecalibrateResult, UpdateResult
from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult
from calcheck.results.rules import Rule
from calcheck.results.targets import MultiTargetResult

type StudyResult = (
    AssessResult | MultiTargetResult | RecalibrateResult | MultiTargetRecalibrateResult
)

_UPDATE_NAMES = {"before": "original", "after": "updated"}


@dataclass(frozen=True)
class Analysis:
    """The assessments for one `target`, whose description is empty if it is the only one."""

    target: str
    models: list[Assessment]
    comparisons: list[Comparison]
    rules: list[Rule]

    def format_scope(self, model: Assessment | None = None) -> str:
        """Return the suffix of a caption that names the target and, among several, `model`."""
        has_name = model is not None and len(self.models) > 1
        parts = [self.target, f"model: {model.name}" if model and has_name else ""]
        return f" ({'; '.join(filter(None, parts))})" if any(parts) else ""


def list_analyses(result: StudyResult) -> list[Analysis]:
    """Return the analysis of each target of `result` that its figures show."""
    if (assessments := get_target_assessments(result)) is not None:
        targets, _ = select_shown_targets(assessments.targets, result.settings)
        analyses = [
            Analysis(describe_target(item), item.models, [*item.comparisons], item.rules)
            for item in targets
        ]
    elif isinstance(result, AssessResult):
        analyses = [Analysis("", result.models, [*result.comparisons], result.rules)]
    elif isinstance(result, RecalibrateResult) and result.evaluation:
        analyses = [Analysis("", result.models, [result.evaluation.difference], [])]
    else:
        analyses = []
    return list(map(_rename_update, analyses)) if isinstance(result, UpdateResult) else analyses


def get_model_name(result: StudyResult, name: str) -> str:
    """Return the name that a paper gives to the model `name` of `result`."""
    return _UPDATE_NAMES.get(name, name) if isinstance(result, UpdateResult) else name


def list_inputs(result: StudyResult) -> dict[str, Input]:
    """Return each data set of `result` by its role."""
    evaluation = getattr(result, "evaluation", None)
    if evaluation and evaluation.design == "test_data" and evaluation.input != result.input:
        return {"updating data": result.input, "evaluation data": evaluation.input}
    return {"data": result.input}


def _rename_update(analysis: Analysis) -> Analysis:
    models = [replace(model, name=_UPDATE_NAMES[model.name]) for model in analysis.models]
    comparisons = [
        replace(pair, first=_UPDATE_NAMES[pair.first], second=_UPDATE_NAMES[pair.second])
        for pair in analysis.comparisons
    ]
    return replace(analysis, models=models, comparisons=comparisons)
