"""The tables of subgroups and centres."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from calcheck.messages.labels import MAIN_MEASURE_LABELS, format_net_benefit_label
from calcheck.messages.numbers import (
    choose_decimals,
    format_estimate,
    format_event_fraction,
    format_interval,
    format_number,
)
from calcheck.output.document import Block, Section, TextTable
from calcheck.results.assessment import (
    Assessment,
    Comparison,
    PooledEstimate,
    PooledMeasure,
    Subgroup,
    SubgroupDifference,
)
from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.registry import MEASURES, CensoredMetrics, get_measures
from calcheck.stats.pooling.pool import POOLING_MODELS
from calcheck.text import format_count

_DIFFERENCE_LABELS = {
    "event_rate": "Observed (points)",
    "oe_ratio": "O:E ratio",
    "slope": "Slope",
    "auc": "AUC",
}


def build_subgroups_section(model: Assessment, suffix: str = "") -> Section:
    """Return the tables of `model`'s subgroups, column by column. `suffix` ends the title."""
    tables: list[Block] = []
    for column, members in groupby(model.subgroups, lambda group: group.column):
        groups = list(members)
        tables += [_build_risks_table(column, groups), _build_measures_table(column, groups, model)]
        if compared := [group for group in groups if group.differences]:
            tables.append(_build_differences_table(column, compared))
    return Section(f"Subgroups{suffix}", tables)


def format_risk_cells(predicted: float | None, observed: Estimate) -> list[str]:
    """Return two cells: the `predicted` and `observed` risks in percent."""
    expected, actual = Estimate(predicted).scale(100), observed.scale(100)
    decimals = max(choose_decimals(expected, 1), choose_decimals(actual, 1))
    return [format_number(expected.estimate, decimals), format_estimate(actual, 1)]


def format_measure(model: Assessment, key: str) -> str:
    """Return the measure `key` of `model` with its interval, to its declared decimals."""
    return format_estimate(getattr(model.metrics, key), get_measures(model.metrics)[key].decimals)


def _build_risks_table(column: str, groups: Sequence[Subgroup]) -> TextTable:
    rows = []
    for group in groups:
        counts = format_event_fraction(group.events, group.n)
        risks = format_risk_cells(group.mean_prediction, group.event_rate)
        rows.append([group.level, counts, *risks, format_estimate(group.metrics.oe_ratio)])
    header = [column, "Events/n", "Predicted (%)", "Observed (%)", "O:E ratio"]
    return TextTable(header, rows, f"Predicted and observed risk by {column}")


def _build_measures_table(column: str, groups: Sequence[Subgroup], model: Assessment) -> TextTable:
    thresholds = [benefit.threshold for benefit in model.net_benefit]
    rows = []
    for group in groups:
        benefits = {benefit.threshold: benefit.model for benefit in group.net_benefit}
        cells = [format_measure(group, key) for key in MAIN_MEASURE_LABELS]
        cells += [format_estimate(benefits.get(value, Estimate()), 3) for value in thresholds]
        rows.append([group.level, *cells])
    header = [column, *MAIN_MEASURE_LABELS.values(), *map(format_net_benefit_label, thresholds)]
    return TextTable(header, rows, f"Calibration, discrimination and net benefit by {column}")


def _build_differences_table(column: str, groups: Sequence[Subgroup]) -> TextTable:
    labels = [
        format_net_benefit_label(entry.threshold)
        if entry.threshold
        else _DIFFERENCE_LABELS[entry.measure]
        for entry in groups[0].differences
    ]
    rows = []
    for group in groups:
        contrast = f"{group.level} minus {group.differences[0].minus}"
        rows.append([contrast, *map(_format_difference, group.differences)])
    return TextTable(["Difference", *labels], rows, f"Each level of {column} minus the largest")


def _format_difference(entry: SubgroupDifference) -> str:
    if entry.measure == "event_rate":
        return format_estimate(entry.difference.scale(100), 1)
    decimals = 3 if entry.threshold else MEASURES[entry.measure].decimals
    return format_estimate(entry.difference, decimals)


def describe_pooled_measures(pooled: Sequence[PooledMeasure]) -> list[str]:
    """Return a sentence each on the O:E ratio and slope in `pooled`, with prediction intervals."""
    return [
        f"Pooled {MEASURES[entry.measure].name} {format_estimate(entry.mean)} over "
        f"{format_count(entry.centres, 'centre')}; {_format_prediction_interval(entry)} in a new "
        "one."
        for key in ("oe_ratio", "slope")
        for entry in pooled
        if entry.measure == key and entry.mean.estimate is not None
    ]


def build_pooling_rows(models: Sequence[Assessment]) -> list[list[str]]:
    """Return rows of the pooled O:E ratio and its prediction interval, if all `models` have one."""
    ratios = [entry for model in models for entry in model.pooled if entry.measure == "oe_ratio"]
    if len(ratios) < len(models):
        return []
    means = (format_estimate(entry.mean) for entry in ratios)
    return [["Pooled", *means], ["New", *map(_format_prediction_interval, ratios)]]


def _format_prediction_interval(entry: PooledEstimate, decimals: int = 2) -> str:
    return format_interval(entry.new_centre, choose_decimals(entry.new_centre, decimals))


def iter_pooled_difference_sections(comparison: Comparison) -> Iterator[Section]:
    """Yield the table of the differences in `comparison` across centres, if it has centres."""
    if comparison.pooled:
        title = f"Random-effects pooling: {comparison.first} minus {comparison.second}"
        yield Section(title, [build_pooling_table(comparison.pooled)])


def build_pooling_table(pooled: Sequence[PooledEstimate]) -> TextTable:
    """Return the mean, prediction interval, between-centre SD and I² of each of `pooled`."""
    header = ["Measure", "Centres", "Pooled", "In a new centre", "SD between", "I² (%)"]
    return TextTable(header, list(map(_build_pooling_row, pooled)))


def _build_pooling_row(entry: PooledEstimate) -> list[str]:
    model = POOLING_MODELS.get(entry.measure) if isinstance(entry, PooledMeasure) else None
    decimals = 2 if model else 3
    unit = f" ({model.scale})" if model and model.scale and entry.tau is not None else ""
    name = (
        format_net_benefit_label(entry.threshold)
        if entry.threshold
        else get_measures(CensoredMetrics)[entry.measure].name
    )
    return [
        name[0].upper() + name[1:],
        str(entry.centres),
        format_estimate(entry.mean, decimals),
        _format_prediction_interval(entry, decimals),
        format_number(entry.tau, decimals) + unit,
        format_number(None if entry.i_squared is None else 100 * entry.i_squared, 0),
    ]
