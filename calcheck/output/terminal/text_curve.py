"""The calibration curve in characters."""

import numpy as np

from calcheck.messages.numbers import format_exact_percent
from calcheck.output.axis_limits import compute_axis_range
from calcheck.stats.curves.summary import Curve
from calcheck.stats.distribution import Distribution

_WIDTH, _HEIGHT = 17, 9


def draw_text_curve(curve: Curve, distribution: Distribution) -> list[str]:
    """Return the lines of a plot of `curve`, on axes that cover `distribution`."""
    low, high = compute_axis_range([curve], [distribution])
    cells = [[" "] * _WIDTH for _ in range(_HEIGHT)]

    def mark(x: float, y: float, symbol: str) -> None:
        if low <= min(x, y) and max(x, y) <= high:
            column = round((x - low) / (high - low) * (_WIDTH - 1))
            row = round((y - low) / (high - low) * (_HEIGHT - 1))
            cells[_HEIGHT - 1 - row][column] = symbol

    for x in np.linspace(low, high, _HEIGHT).tolist():
        mark(x, x, ".")
    grid = np.clip(np.linspace(low, high, _WIDTH), curve.predicted[0], curve.predicted[-1])
    for x in curve.predicted if curve.method == "observed_rates" else grid:
        is_sparse = np.interp(x, curve.predicted, curve.sparse) > 0.5
        mark(x, float(np.interp(x, curve.predicted, curve.observed)), "o" if is_sparse else "*")
    low_label, high_label = format_exact_percent(low), format_exact_percent(high)
    labels = [high_label, *[""] * (_HEIGHT - 2), low_label]
    margin = max(map(len, labels))
    return [
        "Observed risk",
        *(f"{label:>{margin}}|{''.join(row)}" for label, row in zip(labels, cells, strict=True)),
        f"{'':{margin}}+{'-' * _WIDTH}",
        f"{'':{margin}} "
        f"{low_label}{'predicted':^{_WIDTH - len(low_label) - len(high_label)}}{high_label}",
        "* curve  . ideal",
        "o few patients",
    ]
