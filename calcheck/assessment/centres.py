"""Net benefit and the differences between models, pooled across centres.

Only the centres' published estimates are pooled, so the result discloses no withheld one.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from calcheck.cohort.columns.groups import MISSING_CATEGORY
from calcheck.results.assessment import (
    Assessment,
    Comparison,
    PooledDifference,
    PooledMeasure,
    Subgroup,
)
from calcheck.results.notes import Note
from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.registry import get_measures
from calcheck.stats.pooling import pool
from calcheck.stats.pooling.two_stage import pool_estimates

_NET_BENEFIT = "net_benefit"


def add_pooled_net_benefits(model: Assessment, confidence_level: float) -> Assessment:
    """Return `model` with each net benefit pooled at `confidence_level`, if it has centres."""
    if not model.pooled:
        return model
    centres, entries = _list_centres(model), []
    for benefit in model.net_benefit:
        values = [centre.get_estimate(_NET_BENEFIT, benefit.threshold) for centre in centres]
        sizes = [centre.patients / model.patients for centre in centres]
        pooling = _pool_values([v.estimate for v in values], sizes, benefit.model, confidence_level)
        entry = PooledMeasure(
            column=model.pooled[0].column,
            measure=_NET_BENEFIT,
            threshold=benefit.threshold,
            **pooling._asdict(),
        )
        # No net benefit exceeds 1.
        mean, new_centre = (value.shift(0, high=1) for value in (entry.mean, entry.new_centre))
        entries.append(replace(entry, mean=mean, new_centre=new_centre))
    notes = list(model.notes)
    if any(entry.centres < max(len(centres), pool.MIN_CENTRE_COUNT) for entry in entries):
        message = (
            "Pooled net benefits and differences use only the centres with an estimate of their "
            f"own, and need {pool.MIN_CENTRE_COUNT} of them."
        )
        notes.append(Note("centres_left_out", message))
    return replace(model, pooled=[*model.pooled, *entries], notes=notes)


def add_pooled_differences[C: Comparison](
    comparison: C, models: Sequence[Assessment], confidence_level: float
) -> C:
    """Return `comparison` of two published `models`, pooled at `confidence_level` over centres."""
    by_name = {model.name: model for model in models}
    first, second = by_name[comparison.first], by_name[comparison.second]
    if not (first.pooled and second.pooled):
        return comparison
    pairs = list(zip(_list_centres(first), _list_centres(second), strict=True))
    measures = get_measures(comparison)
    # The ICI of a small centre is mostly noise, and an intercept or slope has no better direction.
    differences: list[tuple[str, float | None, Estimate]] = [
        (key, None, getattr(comparison, key))
        for key, measure in measures.items()
        if measure.better and not measure.is_distance
    ]
    differences += [(_NET_BENEFIT, e.threshold, e.difference) for e in comparison.net_benefit]
    entries = []
    for key, threshold, overall in differences:
        is_ranking = key in measures and measures[key].group == "Discrimination"
        total = _compute_size(first, is_ranking=is_ranking) or 1
        sizes = [_compute_size(centre, is_ranking=is_ranking) / total for centre, _ in pairs]
        values = [_subtract_estimates(*pair, key, threshold) for pair in pairs]
        pooling = _pool_values(values, sizes, overall, confidence_level)
        entries.append(
            PooledDifference(
                column=first.pooled[0].column, measure=key, threshold=threshold, **pooling._asdict()
            )
        )
    return replace(comparison, pooled=entries)


def _list_centres(model: Assessment) -> list[Subgroup]:
    column = model.pooled[0].column
    return [g for g in model.subgroups if g.column == column and g.level != MISSING_CATEGORY]


def _compute_size(group: Assessment, *, is_ranking: bool) -> float:
    """Return the size to which the variance of an estimate in `group` is inversely proportional."""
    event_proportion = (group.events or 0) / group.n
    return group.patients * (event_proportion * (1 - event_proportion) if is_ranking else 1)


def _subtract_estimates(
    first: Assessment, second: Assessment, key: str, threshold: float | None
) -> float | None:
    minuend, subtrahend = (model.get_estimate(key, threshold).estimate for model in (first, second))
    return None if minuend is None or subtrahend is None else minuend - subtrahend


def _pool_values(
    values: Sequence[float | None],
    sizes: Sequence[float],
    overall: Estimate,
    confidence_level: float,
) -> pool.PooledMeasure:
    """Pool `values`, each with the variance of `overall` divided by its proportion in `sizes`.

    A centre's own variance follows its estimate, so it would bias the mean towards few events.
    """
    estimates, proportions = np.array(values, float), np.array(sizes, float)
    is_known = np.isfinite(estimates) & (proportions > 0)
    if overall.lower is None or overall.upper is None:
        return pool.PooledMeasure(int(is_known.sum()))
    error = (overall.upper - overall.lower) / 2 / NormalDist().inv_cdf((1 + confidence_level) / 2)
    variances = error**2 / proportions[is_known]
    return pool_estimates(estimates[is_known], variances, confidence_level=confidence_level)
