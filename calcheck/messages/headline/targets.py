"""The headline of a result with several targets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from calcheck.messages.findings import (
    APPARENT_VALIDATION,
    describe_observed_and_expected,
    format_sentence,
)
from calcheck.messages.headline.jobs import MAX_SENTENCE_COUNT
from calcheck.messages.headline.miscalibration import compare_slope_to_one
from calcheck.messages.headline.target_caveats import build_leading_sentences, describe_warnings
from calcheck.messages.headline.target_comparison import (
    describe_model_comparison,
    describe_target_decisions,
)
from calcheck.messages.numbers import format_frequencies, format_frequency, format_number
from calcheck.messages.targets import (
    TargetError,
    describe_target,
    evaluate_target_error,
    format_target_count,
    rank_target_errors,
    remove_redundant_targets,
)
from calcheck.results.assessment import Assessment
from calcheck.results.targets import MultiTargetResult, TargetResult
from calcheck.stats.hierarchy import has_calibration_interval
from calcheck.stats.mean_error import get_mean_error_side
from calcheck.text import format_list, quote_value
lazy from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult


def build_targets_headline(result: MultiTargetResult) -> list[str]:
    """Return the sentences on the worst target, subgroups, models and decisions in `result`."""
    targets, confidence_level = result.targets, result.settings["level"]
    if any(APPARENT_VALIDATION in target.models[0].findings for target in targets):
        notes = [replace(APPARENT_VALIDATION, severity="critical"), *result.notes]
        advice = "To learn where the model is wrong, assess patients who did not fit it."
        return [*build_leading_sentences(result.input, notes, result.gates), advice]
    # A label has rows of its own, and the one that lost most decides the warning.
    inputs = (target.input or result.input for target in result.targets)
    source = max(inputs, key=lambda item: (item.has_material_loss, item.rows_dropped))
    opening = build_leading_sentences(source, result.notes, result.gates)
    conclusion, *details = describe_target_errors(targets, confidence_level)
    clauses = [
        describe_target_subgroups(targets, confidence_level),
        describe_model_comparison(result, confidence_level),
        describe_target_decisions(targets, confidence_level),
    ]
    # The table shows the event counts, so that warning is the first to be omitted.
    is_minor = all(note.code == "few_events" for note in result.notes if note.undermines)
    clauses.insert(len(clauses) if is_minor else 0, describe_warnings(source, result.notes))
    closing = list(filter(None, clauses))
    detail_count = max(0, MAX_SENTENCE_COUNT - len(opening) - 1 - len(closing))
    sentences = map(format_sentence, [conclusion, *details[:detail_count], *closing])
    return [*opening, *sentences][:MAX_SENTENCE_COUNT]


def build_targets_recalibrate_headline(result: MultiTargetRecalibrateResult) -> list[str]:
    """Return sentences on the effect of the update in `result`, and the errors before and after."""
    targets, confidence_level = result.evaluation.targets, result.settings["level"]
    sentences = build_leading_sentences(result.evaluation.input, result.notes, result.gates)
    sentences += [note.message for note in result.findings if note.code.startswith("update_")]
    before, after = (describe_target_errors(targets, confidence_level, i)[0] for i in (0, 1))
    sentences.append(format_sentence(f"before the update, {before}"))
    warning = describe_warnings(result.evaluation.input, result.notes)
    if result.recalibrator.changes_risks:
        clauses = [after, describe_target_subgroups(targets, confidence_level, 1)]
        sentences += [format_sentence(f"after it, {clause}") for clause in clauses if clause]
    if warning:
        return [*sentences[: MAX_SENTENCE_COUNT - 1], format_sentence(warning)]
    return sentences[:MAX_SENTENCE_COUNT]


def describe_target_errors(
    targets: Sequence[TargetResult], confidence_level: float, model_index: int | None = None
) -> list[str]:
    """Return a clause on the worst of `targets`, then clauses of detail by descending importance.

    An error is asserted only if it is significant at `confidence_level`, allowing for the number
    of targets and models. `model_index` restricts the clauses to one model.
    """
    targets = remove_redundant_targets(targets)
    ranked = rank_target_errors(targets, confidence_level, model_index)
    errors = [error for error in ranked if error.target.kind != "top_class"]
    count = format_target_count([target for target in targets if target.kind != "top_class"])
    worst, has_several_models = errors[0], len(ranked) > len(targets)
    top_class_clauses = [
        _describe_top_class(error.model, has_several_models=has_several_models)
        for error in ranked
        if error.is_significant and error.target.kind == "top_class"
    ][:1]
    owner = f" of {quote_value(worst.model.name)}" if has_several_models else ""
    if not worst.is_significant:
        subject = "no single class has a clear error" if top_class_clauses else "no error is clear"
        return [*top_class_clauses, *_iter_no_error_clauses(errors, subject, count, owner)]
    others = [e.target for e in errors[1:] if e.is_significant and e.model.name == worst.model.name]
    names = f"{len(others):,} others" if others[2:] else format_list(map(describe_target, others))
    return [
        f"the risks{owner} are {_describe_direction(worst.model)} for "
        f"{describe_target(worst.target)}, the worst of {count}",
        _describe_error_size(worst.model),
        *([f"errors{owner} are also clear for {names}"] if others else []),
        *top_class_clauses,
    ]


def describe_target_subgroups(
    targets: Sequence[TargetResult], confidence_level: float, model_index: int | None = None
) -> str:
    """Return a clause on the worst subgroup of `targets`, or "" if there are no subgroups.

    The tests share the error rate `1 - confidence_level`. `model_index` selects one model.
    """
    candidates = [
        (target, model, group)
        for target in remove_redundant_targets(targets)
        for model in (target.models if model_index is None else [target.models[model_index]])
        for group in model.subgroups
    ]
    outliers = [
        (error.z_score, target, model, group)
        for target, model, group in candidates
        if group.stands_out
        and (
            error := evaluate_target_error(target, group, confidence_level, len(candidates))
        ).is_significant
    ]
    if not outliers:
        columns = dict.fromkeys(group.column for _, _, group in candidates)
        names = format_list(columns, conjunction="or", max_count=3)
        return names and f"no subgroup of {names} is clearly more off than the others"
    _, target, model, group = max(outliers, key=lambda outlier: outlier[0])
    owner = f" of {quote_value(model.name)}" if model_index is None and target.models[1:] else ""
    return (
        f"the risks{owner} for {describe_target(target)} are "
        f"{str(group.stands_out).replace('_', ' ')} where {group.column} is "
        f"{quote_value(group.level)}{', the clearest subgroup error' if outliers[1:] else ''}"
    )


def _iter_no_error_clauses(
    errors: Sequence[TargetError], subject: str, count: str, owner: str
) -> Iterator[str]:
    """Yield `subject` with the figures of the first of `errors`, and a bound on all of them."""
    if not any(has_calibration_interval(error.model.metrics) for error in errors):
        yield f"the data are too few to judge the calibration of any of the {count}"
        return
    target, model = errors[0].target, errors[0].model
    scope = " overall" if model.subgroups else ""
    ratio, slope = (
        format_number(model.get_estimate(key).estimate) for key in ("oe_ratio", "slope")
    )
    yield (
        f"{subject}{scope}; {describe_target(target)}{owner} looks worst of {count} "
        f"(O:E {ratio}, slope {slope}), possibly by chance"
    )
    bounds = [(id(error.target), error.model.metrics.ici.upper) for error in errors]
    if unbounded := {key for key, bound in bounds if bound is None}:
        yield f"the data are too few to bound the error for {len(unbounded):,} of the {count}"
    else:
        frequency = format_frequency(max(bound or 0 for _, bound in bounds))
        yield f"for each of the {count}, any average error is under {frequency}"


def _describe_top_class(model: Assessment, *, has_several_models: bool) -> str:
    name = quote_value(model.name) if has_several_models else "the model"
    if not _get_mean_side(model):
        return f"the probabilities that {name} gives its top class are {_describe_direction(model)}"
    rates = model.event_rate.estimate or 0, model.mean_prediction or 0
    (actual, expected), denominator = format_frequencies(*rates)
    return (
        f"the most probable class was right for {actual} in {denominator}; "
        f"{name} expected {expected}"
    )


def _get_mean_side(model: Assessment) -> int:
    """Return 1 if the risks of `model` are too low on average, -1 if too high, and otherwise 0."""
    if model.metrics.intercept.estimate is None and model.mean_prediction is not None:
        return model.event_rate.compare_to(model.mean_prediction)
    return get_mean_error_side(model.metrics)


def _describe_direction(model: Assessment) -> str:
    mean = {1: "too low", -1: "too high"}.get(_get_mean_side(model))
    spread = {1: "too moderate", -1: "too extreme"}.get(compare_slope_to_one(model))
    if mean and spread:
        return f"{mean} on average and {spread}"
    return mean or spread or "off in part of their range"


def _describe_error_size(model: Assessment) -> str:
    metrics = model.metrics
    if _get_mean_side(model) or metrics.ici.estimate is None:
        return f"there, {describe_observed_and_expected(model)}"
    error = f"the average error of the risks is about {format_frequency(metrics.ici.estimate)}"
    if compare_slope_to_one(model):
        return f"there, the slope is {format_number(metrics.slope.estimate)} (ideal 1), and {error}"
    return f"there, {error}"
