"""The tables of an audit: subgroups, trends, detection limits and columns."""

from collections.abc import Iterator

from calcheck.messages.audit import (
    EXCLUSION_LABELS,
    SHAPE_LABELS,
    format_covariate_value,
    format_odds_ratio,
)
from calcheck.messages.numbers import (
    format_estimate,
    format_exact_percent,
    format_optional_count,
    format_percent,
)
from calcheck.output.document import Block, Section, TextTable
from calcheck.output.sections.context import describe_event
from calcheck.results.audit import AuditResult, AuditSubgroup
from calcheck.stats.estimate import Estimate
from calcheck.text import format_count, format_list

_MAX_BRIEF_COLUMN_COUNT = 20


def describe_audit_sample(result: AuditResult) -> str:
    """Return the row and event counts of `result`, and how its input was read."""
    counts = f"n = {result.n:,}, events = {format_optional_count(result.events)}"
    return f"{counts}; {describe_event(result.input)}"


def iter_finding_sections(result: AuditResult) -> Iterator[Section]:
    """Yield the subgroups, changed decisions and trends of `result`, where it has any."""
    if result.subgroups:
        yield _build_subgroups_section(result)
    if any(subgroup.decisions for subgroup in result.subgroups):
        yield _build_decisions_section(result.subgroups)
    if result.trends:
        yield _build_trends_section(result)


def _build_subgroups_section(result: AuditResult) -> Section:
    rules, rows = [], []
    for number, subgroup in enumerate(result.subgroups, 1):
        rules.append(f"Subgroup {number}: {subgroup.where}")
        rows.append([str(number), *_format_risks(subgroup), format_estimate(subgroup.odds_ratio)])
    rows.append(["All rows", *_format_risks(result), ""])
    table = TextTable(["Subgroup", "n", "Events", "Predicted", "Observed, %", "Odds ratio"], rows)
    legend = (
        "The odds ratio is against other rows at the same predicted risk. The subgroups' "
        f"{format_exact_percent(result.settings['level'])} intervals allow for the search."
    )
    return Section("Subgroups", [*rules, table, legend], is_collapsed=False)


def _format_risks(group: AuditSubgroup | AuditResult) -> list[str]:
    counts = [f"{group.n:,}", format_optional_count(group.events)]
    return [*counts, format_percent(group.predicted), _format_observed(group.observed)]


def _format_observed(observed: Estimate) -> str:
    return format_estimate(observed.scale(100), 1)


def _build_decisions_section(subgroups: list[AuditSubgroup]) -> Section:
    rows = [
        [
            str(number),
            format_exact_percent(change.threshold),
            *map(format_optional_count, (change.newly_treated, change.no_longer_treated)),
        ]
        for number, subgroup in enumerate(subgroups, 1)
        for change in subgroup.decisions
    ]
    table = TextTable(["Subgroup", "Threshold", "Newly treated", "No longer treated"], rows)
    return Section("Decisions that a correction would change", [table], is_collapsed=False)


def _build_trends_section(result: AuditResult) -> Section:
    rows = [
        [
            trend.column,
            SHAPE_LABELS[trend.shape],
            " against ".join(map(format_covariate_value, (trend.high, trend.low))),
            format_estimate(trend.odds_ratio),
        ]
        for trend in result.trends
    ]
    table = TextTable(["Covariate", "Shape", "Values", "Odds ratio"], rows)
    legend = "Above 1, the first value has more events than the second at the same predicted risk."
    return Section("Trends", [table, legend], is_collapsed=False)


def build_overall_section(result: AuditResult) -> Section:
    """Return the observed risk, mean prediction and calibration slope of all rows in `result`."""
    row = [
        format_percent(result.predicted),
        _format_observed(result.observed),
        format_estimate(result.slope),
    ]
    return Section("All rows", [TextTable(["Predicted", "Observed, %", "Slope"], [row])])


def build_detection_section(result: AuditResult) -> Section:
    """Return the odds ratio that the search in `result` would find at each subgroup size."""
    rows = [
        [
            f"{format_exact_percent(limit.proportion)} of the rows",
            format_odds_ratio(limit.odds_ratio) if limit.odds_ratio else "none: too few data",
        ]
        for limit in result.detection_limits
    ]
    legend = "These assume a rule of two conditions, whose rows have typical predicted risks."
    blocks: list[Block] = [TextTable(["Subgroup size", "Odds ratio"], rows), legend] if rows else []
    return Section("Errors that the search would find 80% of the time", blocks)


def build_columns_section(result: AuditResult, *, is_brief: bool = False) -> Section:
    """Return the columns that `result` searched and left out; if `is_brief`, the first of each."""

    def format_columns(names: list[str]) -> str:
        return format_list(names, max_count=_MAX_BRIEF_COLUMN_COUNT if is_brief else len(names))

    searched = format_count(len(result.covariates), "column")
    blocks: list[Block] = [f"Searched {searched}: {format_columns(result.covariates) or 'none'}."]
    for reason, label in EXCLUSION_LABELS.items():
        if names := [item.column for item in result.excluded if item.reason == reason]:
            blocks.append(f"Left out as {label}: {format_columns(names)}.")
    return Section("Columns", blocks)


def iter_profile_sections(result: AuditResult) -> Iterator[Section]:
    """Yield a table of odds ratios for each covariate in the findings of `result`."""
    for profile in result.profiles:
        rows = [
            [point.label, f"{point.n:,}", format_estimate(point.odds_ratio)]
            for point in profile.points
        ]
        table = TextTable(["Values", "n", "Odds ratio"], rows)
        yield Section(f"Error by {profile.column}", [table])
