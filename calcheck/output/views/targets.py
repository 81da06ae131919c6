"""The parts that the views of `assess` and `recalibrate` share for several targets."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from calcheck.messages.numbers import format_exact_percent
from calcheck.messages.targets import describe_target, rank_target_errors, remove_redundant_targets
from calcheck.output.document import Block, Section, TextTable
from calcheck.output.sections.measures import GLOSSARY
from calcheck.output.sections.targets import (
    build_brief_targets_table,
    build_net_benefit_table,
    iter_joint_sections,
    iter_target_detail_sections,
    iter_target_tables,
)
from calcheck.output.targets import MAX_SHOWN_TARGETS, select_shown_targets
from calcheck.results.input import Input
from calcheck.results.targets import TargetAssessments, TargetResult
lazy from calcheck.output.terminal.summary import SummaryWriter

_MAX_BRIEF_ROWS = 24  # Of all models together, which leaves a screen room for the rest.
_TARGET_DEFINITIONS = {
    "class": "Each class is assessed against the rest.",
    "at_least": "'>=' means that grade or a higher one.",
    "top_class": "'Top class' is whether the most probable class was right.",
}


def describe_targets_sample(source: Input, assessments: TargetAssessments) -> str:
    """Return the row counts in `assessments`, and how `source` was read."""
    row_counts = sorted({target.models[0].n for target in assessments.targets})
    rows = f"{row_counts[0]:,}" + (f" to {row_counts[-1]:,}" if row_counts[1:] else "")
    return "; ".join(filter(None, [f"n = {rows}", source.read_as]))


def write_targets(
    assessments: TargetAssessments, settings: Mapping[str, Any], writer: SummaryWriter
) -> None:
    """Write a row for each target in `assessments`, and the joint measures, to `writer`.

    If the writer shows details, write every table. `settings` gives the confidence level.
    """
    if writer.details:
        writer.write_sections(*iter_overview_sections(assessments))
        writer.write_sections(*iter_detail_sections(assessments, settings))
    else:
        writer.write_sections(*_iter_brief_sections(assessments.targets, settings))
        writer.write_sections(*iter_joint_sections(assessments, is_brief=True))


def iter_overview_sections(assessments: TargetAssessments) -> Iterator[Section]:
    """Yield the tables of all targets in `assessments` for each model, and the joint measures."""
    targets = assessments.targets
    for index, suffix in enumerate(_list_model_suffixes(targets)):
        footnotes = [] if index else _list_definitions(targets)
        blocks: list[Block] = [*iter_target_tables(targets, index)]
        blocks += [" ".join(footnotes)] if footnotes else []
        yield Section(f"Each target{suffix}", blocks, is_collapsed=len(targets) > MAX_SHOWN_TARGETS)
    yield from iter_joint_sections(assessments, is_brief=False)


def iter_detail_sections(
    assessments: TargetAssessments, settings: Mapping[str, Any]
) -> Iterator[Section]:
    """Yield a section for each target in `assessments`, or the worst at the level in `settings`."""
    shown, omission = select_shown_targets(assessments.targets, settings)
    caveat = "The findings for each target do not allow for the number of targets."
    location = "measures.csv and result.json have every target." if omission else ""
    yield Section("Details", [" ".join(filter(None, [omission, location, caveat])), GLOSSARY])
    for target in shown:
        blocks: list[Block] = []
        for section in iter_target_detail_sections(target, settings["level"]):
            for block in section.blocks:
                if isinstance(block, TextTable):
                    block = replace(block, caption=block.caption or section.title)
                blocks.append(block)
        yield Section(f"Details for {describe_target(target)}", blocks, has_captions=True)


def _iter_brief_sections(
    targets: list[TargetResult], settings: Mapping[str, Any]
) -> Iterator[Section]:
    suffixes, confidence_level = _list_model_suffixes(targets), settings["level"]
    all_targets, targets = targets, remove_redundant_targets(targets)
    max_count = (
        len(targets) if len(targets) <= _MAX_BRIEF_ROWS // len(suffixes) else MAX_SHOWN_TARGETS
    )
    shown, omission = select_shown_targets(targets, settings, max_count)
    # The headline of an update tests `before` and `after` separately, and the marks must agree.
    families = range(len(suffixes)) if "method" in settings else [None]
    errors = (e for index in families for e in rank_target_errors(targets, confidence_level, index))
    marked_ids = {id(error.model) for error in errors if error.is_significant}
    footnotes = [omission, *_list_definitions(shown)]
    if len(targets) < len(all_targets):
        footnotes.append("Cumulative grades that repeat a class have no row.")
    if marked_ids:
        footnotes.insert(0, "* The error is clear, allowing for the number of targets.")
    for index, suffix in enumerate(suffixes):
        tables = [
            build_brief_targets_table(shown, index, marked_ids),
            build_net_benefit_table(shown if omission else all_targets, index),
        ]
        footnote = " ".join(filter(None, footnotes)) if index == len(suffixes) - 1 else ""
        title = f"Each target ({format_exact_percent(confidence_level)} CI){suffix}"
        yield Section(title, [block for block in [*tables, footnote] if block])


def _list_model_suffixes(targets: list[TargetResult]) -> list[str]:
    models = targets[0].models
    return [f": {model.name}" for model in models] if models[1:] else [""]


def _list_definitions(targets: list[TargetResult]) -> list[str]:
    kinds = {target.kind for target in targets}
    return [text for kind, text in _TARGET_DEFINITIONS.items() if kind in kinds]
