"""The headlines of `assess` and `recalibrate`."""

from collections.abc import Sequence

from calcheck.messages.alerts import describe_alerts
from calcheck.messages.centres import iter_new_centre_sentences
from calcheck.messages.findings import APPARENT_VALIDATION, format_sentence
from calcheck.messages.headline.comparison import describe_comparison, rank_models
from calcheck.messages.headline.miscalibration import (
    describe_decisions,
    describe_miscalibration,
    iter_subgroup_sentences,
)
from calcheck.messages.headline.opening import build_opening_sentences, extract_first_clause
from calcheck.messages.replay import describe_policy_choice
from calcheck.results.assess import AssessResult
from calcheck.results.assessment import Assessment
from calcheck.settings.names import format_setting
from calcheck.text import format_count, quote_value
lazy from calcheck.results.recalibrate import RecalibrateResult

MAX_SENTENCE_COUNT = 5
_MAX_NAMED_MODELS = 3  # The errors of more would not fit a sentence.


def build_assess_headline(result: AssessResult) -> list[str]:
    """Return the sentences on the errors, decisions and best model in `result`."""
    models, confidence_level = rank_models(result.models), result.settings["level"]
    best, has_several_models = models[0], len(models) > 1
    is_apparent = APPARENT_VALIDATION in best.findings
    notes = [APPARENT_VALIDATION, *result.notes] if is_apparent else result.notes
    sentences = build_opening_sentences(result.input, notes, result.gates)
    if is_apparent:
        sentences.append("To learn where the model is wrong, assess patients who did not fit it.")
        return sentences
    sentences.append(_describe_models(models, confidence_level))
    sentences += iter_subgroup_sentences(models, names_model=has_several_models)
    has_errors = best.percentile_risks or any(group.stands_out for group in best.subgroups)
    clauses = []
    if best.net_benefit:
        name = quote_value(best.name) if has_several_models else "the model"
        clauses.append(
            describe_alerts(best, name) or describe_decisions(best, confidence_level, name)
        )
    elif has_errors and not has_several_models:
        sentences.append(
            "To see whether the errors change decisions, give the risk at which you would act, as "
            f"in {format_setting('threshold', 0.1)}."
        )
    if has_several_models:
        clauses.append(describe_comparison(best.name, result.comparisons, confidence_level))
    if len(sentences) + len(clauses) > MAX_SENTENCE_COUNT:
        return [*sentences, format_sentence(*reversed(clauses))]
    return [*sentences, *map(format_sentence, clauses)]


def build_recalibrate_headline(result: RecalibrateResult) -> list[str]:
    """Return sentences on the errors before and after the update in `result`, and its effect."""
    evaluation, confidence_level = result.evaluation, result.settings["level"]
    source = evaluation.input if evaluation else result.input
    sentences = build_opening_sentences(source, result.notes, result.gates)
    if result.replay:
        return [*describe_policy_choice(result.replay), *sentences]
    if evaluation is None:
        return [*sentences, format_sentence(extract_first_clause(result.findings[0]))]
    before = describe_miscalibration(evaluation.before, confidence_level)
    sentences.append(format_sentence(f"before the update, {before}"))
    sentences += [note.message for note in result.findings if note.code.startswith("update_")]
    sentences += iter_new_centre_sentences(evaluation)
    sentences += iter_subgroup_sentences([evaluation.after], names_model=False, prefix="after it, ")
    if evaluation.after.percentile_risks:
        after = describe_miscalibration(evaluation.after, confidence_level, is_brief=True)
        sentences.append(format_sentence(f"after it, {after}"))
    if alerts := describe_alerts(evaluation.after, "the updated model"):
        return [*sentences[: MAX_SENTENCE_COUNT - 1], format_sentence(alerts)]
    sentences += [note.message for note in result.findings if note.code == "crossing"]
    return sentences[:MAX_SENTENCE_COUNT]


def _describe_models(models: Sequence[Assessment], confidence_level: float) -> str:
    if len(models) == 1:
        return format_sentence(describe_miscalibration(models[0], confidence_level))
    named_models = models if len(models) <= _MAX_NAMED_MODELS else models[: _MAX_NAMED_MODELS - 1]
    clauses = [
        f"for {quote_value(model.name)}, "
        f"{describe_miscalibration(model, confidence_level, is_brief=True)}"
        for model in named_models
    ]
    if omitted_count := len(models) - len(named_models):
        clauses.append(f"the table has {format_count(omitted_count, 'more model')}")
    return format_sentence(*clauses)
