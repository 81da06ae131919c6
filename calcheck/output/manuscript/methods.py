"""The methods section of a manuscript."""

from collections.abc import Iterator

from calcheck.messages.methods import (
    VERSION_1_METHODS,
    describe_update_methods,
    group_assessment_methods,
)
from calcheck.messages.replay import describe_replay_methods
from calcheck.messages.target_methods import describe_target_update_methods, group_target_methods
from calcheck.output.manuscript.model import Passage, Placeholder
from calcheck.output.manuscript.study import StudyResult
from calcheck.output.targets import get_target_assessments
from calcheck.results.base import VERSION_1_NOTE_CODE
from calcheck.results.recalibrate import RecalibrateResult
from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult
from calcheck.text import format_list

# For each field of the context: its sentence, and the request if the user did not state it.
_CONTEXT_TEXTS = {
    "validation": ("The type of validation was {}.", "say whether the validation is external"),
    "population": ("The study population was {}.", "describe the study population"),
    "setting": ("The setting was {}.", "describe the setting"),
    "outcome_definition": ("The outcome was {}.", "define the outcome"),
    "horizon": ("The prediction horizon was {}.", "state the prediction horizon and its unit"),
}
_STUDY_REQUEST = Placeholder(
    "Give the source and dates of the data, the eligibility criteria, any treatments, how the "
    "outcome and predictors were measured and whether blindly, the rationale for the sample size, "
    "and the ethical approval."
)
_MODEL_REQUEST = Placeholder("Name and cite the model, and say where and how it was developed.")
_IMPUTATION_REQUEST = Placeholder("Describe the imputation model and its variables.")
_THRESHOLD_REQUEST = Placeholder("Give the clinical rationale for the risk thresholds.")


def iter_methods_passages(result: StudyResult) -> Iterator[Passage]:
    """Yield the passages on the study and on the analyses that `result` holds."""
    yield Passage("Participants, outcome and model", list(_iter_study_paragraphs(result)))
    if any(note.code == VERSION_1_NOTE_CODE for note in result.notes):
        yield Passage("Statistical analysis", [Placeholder(VERSION_1_METHODS)])
        return
    if isinstance(result, RecalibrateResult):
        paragraphs: list[str | Placeholder] = [describe_update_methods(result, with_equation=False)]
        if result.replay:
            paragraphs.append(describe_replay_methods(result.replay, result.settings))
        yield Passage("Model updating", paragraphs)
    elif isinstance(result, MultiTargetRecalibrateResult):
        yield Passage("Model updating", [describe_target_update_methods(result)])
    requests = {"Multiple imputation": [_IMPUTATION_REQUEST]}
    if result.settings.get("threshold"):
        requests["Clinical utility"] = [_THRESHOLD_REQUEST]
    for title, text in _group_methods(result).items():
        yield Passage(title, [text, *requests.get(title, [])])


def _group_methods(result: StudyResult) -> dict[str, str]:
    if (assessments := get_target_assessments(result)) is not None:
        return group_target_methods(result, assessments, with_summary=False)
    models = getattr(result, "models", [])
    return group_assessment_methods(result, models, with_summary=False) if models else {}


def _iter_study_paragraphs(result: StudyResult) -> Iterator[str | Placeholder]:
    sentences, requests = [], []
    for key, (sentence, request) in _CONTEXT_TEXTS.items():
        if value := getattr(result.context, key):
            sentences.append(sentence.format(value.rstrip(".")))
        else:
            requests.append(request)
    if result.context.horizon and not result.settings.get("horizon") and result.input.follow_up:
        requests.append("state the unit of the follow-up time")
    if conditions := result.input.where:
        criteria = format_list(conditions, max_count=len(conditions))
        sentences.append(f"Records were selected by these criteria: {criteria}.")
    if sentences:
        yield " ".join(sentences)
    if requests:
        yield Placeholder(f"{'; '.join(requests).capitalize()}.")
    yield _STUDY_REQUEST
    yield _MODEL_REQUEST
