"""The numbered tables of a manuscript, most of which are the reports' own."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from calcheck.messages.labels import JOINT_INTERCEPT_FOOTNOTE
from calcheck.messages.numbers import format_estimate, format_exact_percent
from calcheck.output.document import Section, TextTable
from calcheck.output.manuscript.flow import build_flow_table
from calcheck.output.manuscript.model import ManuscriptTable
from calcheck.output.manuscript.study import Analysis, StudyResult, get_model_name, list_inputs
from calcheck.output.sections.alerts import iter_model_alert_sections
from calcheck.output.sections.characteristics import (
    build_characteristics_table,
    list_characteristics,
)
from calcheck.output.sections.decisions import build_decisions_section, build_rule_section
from calcheck.output.sections.measures import build_comparison_section, build_models_table
from calcheck.output.sections.subgroups import (
    build_pooling_table,
    build_subgroups_section,
    iter_pooled_difference_sections,
)
from calcheck.output.sections.targets import iter_joint_sections, iter_target_tables
from calcheck.output.targets import get_target_assessments
from calcheck.output.views.recalibrate import build_update_section
from calcheck.results.recalibrate import RecalibrateResult, UpdateResult
from calcheck.results.targets import TargetAssessments

_MAX_COEFFICIENTS = 200
"""An update with more coefficients has neither a table nor an equation in the manuscript."""

_ABBREVIATIONS = {
    "AUC": "area under the receiver operating characteristic curve",
    "ECE": "expected calibration error",
    "ECI": "estimated calibration index",
    "ICI": "integrated calibration index",
    "NPV": "negative predictive value",
    "O:E": "observed to expected",
    "ORC": "ordinal C statistic",
    "PDI": "polytomous discrimination index",
    "PPV": "positive predictive value",
    "RPS": "ranked probability score",
    "SD": "standard deviation",
    "n/a": "not estimable, or withheld to protect a small group",
}


def build_tables(result: StudyResult, analyses: list[Analysis]) -> list[ManuscriptTable]:
    """Return the tables of `result` and its `analyses`, numbered in the order of the text."""
    level_text = format_exact_percent(result.settings["level"])
    return [
        replace(table, label=f"Table {number}", footnote=_build_footnote(table, level_text))
        for number, table in enumerate(
            map(_remove_empty_intervals, _iter_tables(result, analyses)), 1
        )
    ]


def _remove_empty_intervals(table: ManuscriptTable) -> ManuscriptTable:
    rows = [[row[0], *(x.removesuffix(" (n/a)") for x in row[1:])] for row in table.content.rows]
    return replace(table, content=replace(table.content, rows=rows))


def _iter_tables(result: StudyResult, analyses: list[Analysis]) -> Iterator[ManuscriptTable]:
    yield build_flow_table(list_inputs(result))
    for caption, characteristics in list_characteristics(result):
        content = build_characteristics_table(characteristics, caption)
        yield ManuscriptTable("characteristics", "", content, " ".join(characteristics.notes))
    if isinstance(result, UpdateResult):
        yield from _wrap_tables("update", _list_coefficient_tables(result))
    if (assessments := get_target_assessments(result)) is not None:
        yield from _wrap_tables("performance", _iter_overview_tables(result, assessments))
    elif analyses:
        yield _build_performance_table(analyses[0])
    for kind, iter_kind_tables in [
        ("comparison", _iter_comparison_tables),
        ("thresholds", _iter_threshold_tables),
        ("subgroups", _iter_subgroup_tables),
        ("centres", _iter_centre_tables),
    ]:
        for analysis in analyses:
            yield from _wrap_tables(kind, iter_kind_tables(analysis))


def _wrap_tables(kind: str, tables: Iterable[TextTable]) -> Iterator[ManuscriptTable]:
    return (ManuscriptTable(kind, "", table) for table in tables)


def _iter_section_tables(
    section: Section, suffix: str = "", title: str = ""
) -> Iterator[TextTable]:
    """Yield the tables of `section`. One without a caption takes `title`, or the section's."""
    for block in section.blocks:
        if isinstance(block, TextTable):
            caption = (block.caption or title or section.title).rstrip(".")
            yield _remove_ranking(replace(block, caption=caption + suffix))


def _remove_ranking(table: TextTable) -> TextTable:
    """Return `table` without the column that names the favoured model, which a reader infers."""
    if table.header[2:] != ["Favours"]:
        return table
    return replace(table, header=table.header[:2], rows=[row[:2] for row in table.rows])


def get_equation(result: StudyResult) -> str:
    """Return the equation of any update in `result`, or "" if it is the identity or too long."""
    if not isinstance(result, UpdateResult) or not result.recalibrator.changes_risks:
        return ""
    return result.equation if len(result.coefficients) <= _MAX_COEFFICIENTS else ""


def _list_coefficient_tables(result: UpdateResult) -> list[TextTable]:
    caption = "Coefficients of the update"
    if not 0 < len(result.coefficients) <= _MAX_COEFFICIENTS:
        return []
    if isinstance(result, RecalibrateResult):
        return list(_iter_section_tables(build_update_section(result), title=caption))
    rows = [[term.term, format_estimate(term.value, 3)] for term in result.coefficients]
    return [TextTable(["Term", "Estimate"], rows, caption)]


def _build_performance_table(analysis: Analysis) -> ManuscriptTable:
    table = build_models_table(analysis.models)
    has_several_models = len(analysis.models) > 1
    content = replace(
        table,
        header=table.header if has_several_models else ["Measure", "Estimate"],
        caption=f"Performance of the model{'s' if has_several_models else ''}",
    )
    return ManuscriptTable("performance", "", content, JOINT_INTERCEPT_FOOTNOTE)


def _iter_overview_tables(
    result: StudyResult, assessments: TargetAssessments
) -> Iterator[TextTable]:
    models = assessments.targets[0].models
    for index, model in enumerate(models):
        suffix = f" (model: {get_model_name(result, model.name)})" if models[1:] else ""
        for table in iter_target_tables(assessments.targets, index):
            yield replace(table, caption=table.caption + suffix)
    joint = [replace(item, name=get_model_name(result, item.name)) for item in assessments.joint]
    pairs = [
        replace(
            pair,
            first=get_model_name(result, pair.first),
            second=get_model_name(result, pair.second),
        )
        for pair in assessments.joint_comparisons
    ]
    renamed = TargetAssessments(targets=assessments.targets, joint=joint, joint_comparisons=pairs)
    for section in iter_joint_sections(renamed, is_brief=False):
        yield from _iter_section_tables(section)


def _iter_comparison_tables(analysis: Analysis) -> Iterator[TextTable]:
    for pair in analysis.comparisons:
        section, title = build_comparison_section(pair), "Paired differences between the models"
        yield from _iter_section_tables(section, analysis.format_scope(), title)


def _iter_threshold_tables(analysis: Analysis) -> Iterator[TextTable]:
    title = "Classification and net benefit at the risk thresholds"
    for model in analysis.models:
        section = build_decisions_section(model)
        yield from _iter_section_tables(section, analysis.format_scope(model), title)
    rule_sections = (build_rule_section(rule, analysis.models[0]) for rule in analysis.rules)
    for section in rule_sections:
        yield from _iter_section_tables(section, analysis.format_scope())
    for section in iter_model_alert_sections(analysis.models):
        for table in _iter_section_tables(section, analysis.format_scope()):
            is_titled = table.caption.startswith(section.title)
            yield (
                table if is_titled else replace(table, caption=f"{section.title}. {table.caption}")
            )


def _iter_subgroup_tables(analysis: Analysis) -> Iterator[TextTable]:
    for model in analysis.models:
        groups = [replace(group, differences=[]) for group in model.subgroups]
        section = build_subgroups_section(replace(model, subgroups=groups))
        yield from _iter_section_tables(section, analysis.format_scope(model))


def _iter_centre_tables(analysis: Analysis) -> Iterator[TextTable]:
    for model in analysis.models:
        if model.pooled:
            caption = f"Performance pooled over centres{analysis.format_scope(model)}"
            yield replace(build_pooling_table(model.pooled), caption=caption)
    for pair in analysis.comparisons:
        for section in iter_pooled_difference_sections(pair):
            yield from _iter_section_tables(section, analysis.format_scope())


def _build_footnote(table: ManuscriptTable, level_text: str) -> str:
    text = " ".join(cell for row in (table.content.header, *table.content.rows) for cell in row)
    sentences = [table.footnote]
    is_descriptive = table.kind in ("flow", "characteristics")
    if not is_descriptive:
        sentences.insert(0, f"Parentheses hold {level_text} confidence intervals.")
    if table.kind == "centres":
        sentences.append(f"The range in a new centre is a {level_text} prediction interval.")
    # A descriptive table holds the user's column names, which these definitions do not cover.
    definitions = [
        f"{term}, {definition}"
        for term, definition in _ABBREVIATIONS.items()
        if re.search(rf"\b{term}\b", text) and (term == "n/a" or not is_descriptive)
    ]
    sentences += [f"{'; '.join(definitions)}."] if definitions else []
    return " ".join(filter(None, sentences))
