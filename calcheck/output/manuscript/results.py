"""The results section of a manuscript."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from calcheck.messages.follow_up import describe_follow_up
from calcheck.messages.numbers import format_exact_percent
from calcheck.output.manuscript.flow import list_omissions
from calcheck.output.manuscript.model import (
    ManuscriptFigure,
    ManuscriptTable,
    Passage,
    Placeholder,
    use_minus_signs,
)
from calcheck.output.manuscript.performance import (
    describe_comparison,
    iter_performance_sentences,
    iter_subgroup_sentences,
    iter_threshold_sentences,
)
from calcheck.output.manuscript.study import Analysis, StudyResult, list_inputs
from calcheck.output.manuscript.tables import get_equation
from calcheck.output.targets import get_target_assessments
from calcheck.results.assessment import Assessment
from calcheck.results.input import Input
from calcheck.results.recalibrate import UpdateResult
from calcheck.settings.names import format_setting
from calcheck.text import format_count, format_list

# For each passage: the kinds of its tables, and the names of its figures.
_DISPLAYS = {
    "Participants": ("flow", "characteristics"),
    "Updated model": ("update", "mapping", "policies"),
    "Model performance": ("performance", "comparison", "calibration", "horizons"),
    "Clinical utility": ("thresholds", "decision_curve", "alerts"),
    "Subgroups and centres": ("subgroups", "centres", "subgroup_curves", "subgroup_forest"),
}


def iter_results_passages(
    result: StudyResult,
    analyses: Sequence[Analysis],
    tables: Sequence[ManuscriptTable],
    figures: Sequence[ManuscriptFigure],
) -> Iterator[Passage]:
    """Yield the passages on `result` and its `analyses`, which refer to `tables` and `figures`."""
    paragraphs: dict[str, list[str | Placeholder]] = {
        "Participants": [*_iter_participant_paragraphs(result, analyses)],
        "Updated model": [*_iter_update_paragraphs(result)],
        "Model performance": [*_iter_performance_paragraphs(result, analyses)],
        "Clinical utility": [*_iter_model_paragraphs(analyses, iter_threshold_sentences)],
        "Subgroups and centres": [*_iter_model_paragraphs(analyses, iter_subgroup_sentences)],
    }
    for title, keys in _DISPLAYS.items():
        labels = [table.label for table in tables if table.kind in keys]
        figure_labels = [figure.label for figure in figures if figure.name in keys]
        if displays := format_list(filter(None, map(_format_labels, [labels, figure_labels]))):
            paragraphs[title].append(f"Details are given in {displays}.")
        if title == "Participants" and all(table.kind != "characteristics" for table in tables):
            paragraphs[title].append(_build_characteristics_request())
        if paragraphs[title]:
            yield Passage(title, paragraphs[title])
    if warnings := [note.message for note in result.notes if note.undermines]:
        yield Passage("Limitations", [Placeholder(f"Address this warning. {x}") for x in warnings])


def _build_characteristics_request() -> Placeholder:
    return Placeholder(
        "Add a table of the participants' characteristics, or name their columns with "
        f"{format_setting('describe')} and run the analysis again."
    )


def _format_labels(labels: Sequence[str]) -> str:
    """Return `labels` of one noun as in `Table 1`, `Tables 1 and 2` or `Tables 1 to 4`."""
    if len(labels) < 2:
        return "".join(labels)
    numbers = [int(label.split()[1]) for label in labels]
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"{labels[0].split()[0]}s {numbers[0]} to {numbers[-1]}"
    return f"{labels[0].split()[0]}s {format_list(map(str, numbers), max_count=len(numbers))}"


def _iter_participant_paragraphs(
    result: StudyResult, analyses: Sequence[Analysis]
) -> Iterator[str]:
    sentences = [_describe_flow(role, source) for role, source in list_inputs(result).items()]
    activity = "evaluation" if isinstance(result, UpdateResult) else "analysis"
    counts_by_sample: dict[str, list[str]] = {}
    for analysis in analyses:
        model = analysis.models[0]
        sample = format_count(model.patients, "participant")
        if model.patients < model.n:
            sample = f"{model.n:,} records from {sample}"
        counts = counts_by_sample.setdefault(sample, [])
        if model.events is not None:
            noun = "event" if model.patients == model.n else "positive record"
            suffix = f" for {analysis.target}" if analysis.target else ""
            counts.append(format_count(model.events, noun) + suffix)
    for sample, counts in counts_by_sample.items():
        events = f", with {format_list(counts, max_count=len(counts))}" if counts else ""
        sentences.append(f"The {activity} included {sample}{events}.")
    for analysis in analyses:
        if follow_up := analysis.models[0].follow_up:
            sentences.append(f"{describe_follow_up(follow_up).replace(' risk is ', ' risk was ')}.")
    yield " ".join(sentences)


def _describe_flow(role: str, source: Input) -> str:
    opening = f"The {role} held {format_count(source.rows_read, 'record')}"
    if source.imputations:
        opening += f" in each of {source.imputations} imputed data sets"
    omissions = [
        f"{verb} {_format_omissions(count, reasons)}"
        for verb, count, reasons in [
            ("excluded", source.rows_excluded, source.excluded),
            ("left out", source.rows_dropped, source.dropped),
        ]
        if count
    ]
    if not omissions:
        return f"{opening}, all of which were analysed."
    return f"{opening}. We {' and '.join(omissions)}, leaving {source.rows_used:,} for analysis."


def _format_omissions(total: int, counts: Mapping[str, int]) -> str:
    reasons = [f"{count:,} {phrase}" for phrase, count in list_omissions(counts)]
    return reasons[0] if len(reasons) == 1 else f"{total:,} ({'; '.join(reasons)})"


def _iter_update_paragraphs(result: StudyResult) -> Iterator[str | Placeholder]:
    if not isinstance(result, UpdateResult):
        return
    if equation := get_equation(result):
        yield f"The updated model was: {equation.rstrip('.')}."
    elif result.recalibrator.changes_risks:
        yield Placeholder("Supply recalibrator.json, which holds the equation, as a supplement.")
    else:
        yield "No update was selected, so the predicted risks were left unchanged."
    if reason := result.recalibrator.rejection_reason:
        yield f"The update was flagged as unsuitable for use, because {reason}."


def _iter_performance_paragraphs(
    result: StudyResult, analyses: Sequence[Analysis]
) -> Iterator[str]:
    if not analyses:
        return
    level_text = format_exact_percent(result.settings["level"])
    sentences = [f"Estimates are followed by {level_text} confidence intervals in parentheses."]
    if isinstance(result, UpdateResult):
        sentences.append("The updated model was assessed on records that did not fit it.")
    assessments = get_target_assessments(result)
    if assessments is not None and len(analyses) < len(assessments.targets):
        sentences.append(
            f"The text reports the {len(analyses)} of {len(assessments.targets)} targets with the "
            "largest calibration errors."
        )
    yield " ".join(sentences)
    for analysis in analyses:
        yield from _iter_model_paragraphs([analysis], iter_performance_sentences)
        yield from (use_minus_signs(describe_comparison(pair)) for pair in analysis.comparisons)


def _iter_model_paragraphs(
    analyses: Sequence[Analysis], iter_sentences: Callable[[Assessment], Iterator[str]]
) -> Iterator[str]:
    """Yield a paragraph for each model of `analyses`, whose first sentence names it if needed."""
    for analysis in analyses:
        for model in analysis.models:
            if not (text := use_minus_signs(" ".join(filter(None, iter_sentences(model))))):
                continue
            name = f"the {model.name} model" if analysis.models[1:] else ""
            subject = " and ".join(filter(None, [analysis.target, name]))
            yield f"For {subject}, {text[0].lower()}{text[1:]}" if subject else text
