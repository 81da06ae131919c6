"""The calibration of a reference period, and the margins that allow for its estimation error."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, maximum, minimum
from calcheck.stats.design import Design
from calcheck.stats.monitoring.design_effect import estimate_step_scales
from calcheck.stats.monitoring.streams import MonitoredRows
from calcheck.stats.numerics import MIN_DIVISOR

# Subgroups of different columns overlap, and their fits converge within a few cycles.
_BACKFITTING_CYCLES = 3
# The log likelihood ratio at which a chart signals, to within about a third.
_TYPICAL_LOG_LIMIT = 10
# The probability that one chart's true calibration lies beyond its confidence limit.
_TAIL_PROBABILITY = 0.0005


def fit_reference(
    design: Design, monitored: MonitoredRows, stream_rows: Sequence[Ints], step_count: int
) -> tuple[MonitoredRows, Floats]:
    """Return `monitored` recalibrated to its first `step_count` steps, and the standard errors.

    Each of `stream_rows` gets its own level and slope, by backfitting. The errors allow for
    `design`, and are indexed by stream and then by (level, slope). Without steps they are 0.
    """
    errors = np.zeros((len(stream_rows), 2))
    if not step_count:
        return monitored, errors
    monitored = replace(monitored, log_odds=monitored.log_odds.copy())
    references = [rows[monitored.step[rows] < step_count] for rows in stream_rows]
    unit = design.apply_counts()[references[0]].sum() / monitored.weight[references[0]].sum()
    for _ in range(_BACKFITTING_CYCLES):
        for rows, reference in zip(stream_rows, references, strict=True):
            fit = monitored.bin_rows(reference, float(unit)).fit()
            monitored.log_odds[rows] = fit.predict(monitored.log_odds[rows])
    for index, reference in enumerate(references):
        scale = estimate_step_scales(design, monitored, reference)[step_count - 1]
        counts = monitored.bin_rows(reference, float(scale))
        level = counts.information.sum()
        slope = counts.information @ (counts.log_odds - counts.centre) ** 2
        errors[index] = maximum([level, slope], MIN_DIVISOR) ** -0.5
    return monitored, errors


def compute_margins(standard_error: Floats | float, effect_size: Floats | float) -> Floats:
    """Return how far a chart's null and alternative both move in the direction that it tests.

    `standard_error` is that of the reference's level or slope, and `effect_size` is the chart's log
    odds ratio or log slope. The margin is the smaller of two. One is the edge of a confidence
    interval (Gandy and Kvaloy 2013, Scand J Stat 40:647). The other is h s^2 / |d|: given an error
    e, a chart with margin m ever gains h with probability exp(-h (1 + 2 (m - e) / |d|)) at most,
    and at this margin the mean of that over a normal e is exp(-h), as it is without an error.
    """
    edge = NormalDist().inv_cdf(1 - _TAIL_PROBABILITY) * standard_error
    return as_array(minimum(edge, _TYPICAL_LOG_LIMIT * standard_error**2 / np.abs(effect_size)))
