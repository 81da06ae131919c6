"""A forest plot of the main measures by target and subgroup."""

from matplotlib.axes import Axes

from calcheck.messages.targets import format_target_label
from calcheck.output.figures import style
from calcheck.output.figures.subgroup_forest import (
    MAX_LABEL_LENGTH,
    ForestRow,
    build_forest_rows,
    draw_forest,
)
from calcheck.output.targets import TargetedResult, list_targets, select_shown_targets

_MAX_ROW_COUNT = 40  # About one page for each row of panels.


def draw_figure(result: TargetedResult, axes: Axes | None = None) -> Axes:
    """Draw the subgroups of each target of `result`, within any `axes`; return the first panel."""
    targets = list_targets(result)
    max_count = max(1, _MAX_ROW_COUNT // len(build_forest_rows(targets[0].models)))
    shown, omission = select_shown_targets(targets, result.settings, max_count)
    rows: list[ForestRow] = []
    for target in shown:
        label = style.format_label(format_target_label(target), MAX_LABEL_LENGTH)
        rows.append(ForestRow(label, "heading"))
        # Only the targets' headings are bold.
        rows += [
            ForestRow(f"By {row.label}:", "subheading") if row.kind == "heading" else row
            for row in build_forest_rows(target.models)
        ]
    return draw_forest(rows, shown[0].models, result.settings["level"], axes, footnote=omission)
