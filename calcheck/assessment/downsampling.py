"""Downsampling of subgroup plots, which limits the size of a result with many subgroups."""

from dataclasses import replace
from math import ceil

import numpy as np

from calcheck.messages.notes import build_downsampling_note
from calcheck.results.assessment import Assessment, Subgroup
from calcheck.stats.arrays import Floats, as_array, minimum
from calcheck.stats.curves.summary import Curve
from calcheck.stats.distribution import Distribution

MAX_FULL_SUBGROUP_COUNT = 500
"""This many subgroups, over all models, produce 10 MB of JSON, mostly plot coordinates."""

# With that many subgroups a panel is about 200 pixels wide, and resolves no more detail.
_CURVE_POINT_COUNT, _BIN_MERGE_FACTOR, _SIGNIFICANT_DIGITS = 25, 2, 3
# A risk nearer than this to 0 or 1 is drawn on the axis, even on a logarithmic scale.
_MIN_PLOTTED_RISK = 1e-12


def downsample_subgroups(model: Assessment, model_count: int) -> Assessment:
    """Return `model`, with coarser subgroup plots and no subgroup risk groups if there are many.

    That applies if `model_count` such models exceed `MAX_FULL_SUBGROUP_COUNT` subgroups.
    """
    if model_count * len(model.subgroups) <= MAX_FULL_SUBGROUP_COUNT:
        return model
    notes = [*model.notes, build_downsampling_note(MAX_FULL_SUBGROUP_COUNT)]
    return replace(model, subgroups=list(map(_downsample_subgroup, model.subgroups)), notes=notes)


def _downsample_subgroup(group: Subgroup) -> Subgroup:
    return replace(
        group,
        curve=group.curve and _downsample_curve(group.curve),
        distribution=group.distribution and _merge_bins(group.distribution),
        risk_groups=[],
    )


def _downsample_curve(curve: Curve) -> Curve:
    """Keep every k-th point, so that points stay densest where the predictions are."""
    point_count = len(curve.predicted)
    indices = [*range(0, point_count - 1, ceil(point_count / _CURVE_POINT_COUNT)), point_count - 1]
    lower, upper = (
        values and _round_proportions(np.array(values)[indices]).tolist()
        for values in (curve.lower, curve.upper)
    )
    return Curve(
        method=curve.method,
        # Fifteen digits remove representation error, as in 0.30000000000000004.
        predicted=[float(f"{curve.predicted[i]:.15g}") for i in indices],
        observed=_round_proportions(np.array(curve.observed)[indices]).tolist(),
        lower=lower,
        upper=upper,
        sparse=[curve.sparse[i] for i in indices],
    )


def _merge_bins(distribution: Distribution) -> Distribution:
    proportions = np.reshape(
        [distribution.events, distribution.non_events], (2, -1, _BIN_MERGE_FACTOR)
    )
    events, non_events = _round_proportions(proportions.sum(axis=2)).tolist()
    edges = distribution.edges[::_BIN_MERGE_FACTOR]
    return replace(distribution, edges=edges, events=events, non_events=non_events)


def _round_proportions(proportions: Floats) -> Floats:
    """Round the distance from 0 or 1, whichever is nearer, to `_SIGNIFICANT_DIGITS`."""
    distance = minimum(proportions, 1 - proportions).clip(min=_MIN_PLOTTED_RISK)
    scale = 10 ** (_SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(distance)))
    return as_array(np.rint(proportions * scale) / scale)
