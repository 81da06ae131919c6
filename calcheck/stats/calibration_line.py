"""Fits of the logistic model `a + b * log_odds`, to one group of rows or to many at once."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import batched, groupby
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.logistic import (
    build_line_basis,
    evaluate_columns,
    evaluate_likelihood,
    fit_logistic,
)
from calcheck.stats.newton import (
    LikelihoodFunction,
    LikelihoodPoint,
    find_profile_distances,
    maximise_likelihood,
)
from calcheck.stats.numerics import logit
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.undefined import UndefinedError, UndefinedReason

OFFSET_MODEL, JOINT_MODEL = (0,), (0, 1)
"""The indices of the free coefficients of `a + b * log_odds`. The offset model fixes b at 1."""

# Bins this fine preserve the likelihood's curvature to four digits, which `_refine_fit` verifies.
_BIN_RESOLUTION = 2048
# The padded predictions in one batch, whose temporary arrays then fit in the CPU cache.
_MAX_BATCH_SIZE = 1 << 13


class LineFit(NamedTuple):
    """The `exact` fit to a table, and the `binned` fit to `bins`, which has the same curvature."""

    exact: LikelihoodPoint
    bins: PredictionTable
    binned: LikelihoodPoint


def fit_line(table: PredictionTable, free: Sequence[int]) -> LikelihoodPoint:
    """Return the maximum likelihood fit to `table` of the model with `free` indices (Cox 1958).

    Raises `UndefinedError` if no finite maximum exists.
    """
    (fit,) = fit_lines([table], free)
    if fit is None:
        raise diagnose_failed_fit(table, free)
    return fit.exact


def fit_lines(tables: Sequence[PredictionTable], free: Sequence[int]) -> list[LineFit | None]:
    """Fit the model with `free` indices to all `tables` at once; return None where it has no fit.

    A large table is fitted on bins first, which leaves one or two Newton steps on the whole of it.
    """
    starts, bins = {}, {}
    for index, table in enumerate(tables):
        with suppress(UndefinedError):
            starts[index] = _compute_start(table, free)
            bins[index] = table.merge_bins(table.compute_bin_starts(_BIN_RESOLUTION))
    fits: list[LineFit | None] = [None] * len(tables)
    for indices, evaluate in _iter_batches(bins):
        start = evaluate(np.array([starts[index] for index in indices]))
        optima = map(
            LikelihoodPoint, *maximise_likelihood(evaluate, start, free).optimum, strict=True
        )
        for index, optimum in zip(indices, optima, strict=True):
            with suppress(UndefinedError):
                fits[index] = _refine_fit(tables[index], bins[index], optimum, starts[index], free)
    return fits


def compute_profile_limits(fits: Sequence[LineFit], free: Sequence[int], roots: Floats) -> Floats:
    """Return the profile likelihood limits of the `free` coefficients of all `fits` at once.

    The deviance rises by `roots` squared, which has the axes (fit, coefficient). The result adds an
    axis for (lower, upper), and is NaN where a search fails.
    """
    limits = np.empty((len(fits), len(free), 2))
    for indices, evaluate in _iter_batches({index: fit.bins for index, fit in enumerate(fits)}):
        fields = zip(*(fits[index].binned for index in indices), strict=True)
        optima = LikelihoodPoint(*map(np.array, fields))
        estimates = np.array([fits[index].exact.coefficients for index in indices])
        for column, coefficient in enumerate(free):
            signed_roots = np.outer([-1, 1], roots[indices, column])
            distances = find_profile_distances(
                evaluate, optima, free, index=coefficient, roots=signed_roots
            )
            limits[indices, column] = (estimates[:, coefficient] + distances).T
    return limits


def diagnose_failed_fit(table: PredictionTable, free: Sequence[int]) -> UndefinedError:
    """Return the error that says why the model with `free` indices has no fit to `table`."""
    try:
        _compute_start(table, free)
    except UndefinedError as error:
        return error
    return UndefinedError(UndefinedReason.NO_CONVERGENCE)


def require_overlap(table: PredictionTable) -> None:
    """Raise `UndefinedError` unless the slope in `table` has a finite maximum likelihood fit."""
    min_weight = 1e-15 * table.total.max()
    has_event = table.events > 0
    has_non_event = np.concatenate([block.non_events > min_weight for block in table.iter_blocks()])
    if not (has_event.any() and has_non_event.any()):
        raise UndefinedError(UndefinedReason.ONE_OUTCOME)
    if len(table) == 1:
        raise UndefinedError(UndefinedReason.CONSTANT_PREDICTION)
    first_event, first_non_event = has_event.argmax(), has_non_event.argmax()
    if not (has_non_event[first_event + 1 :].any() and has_event[first_non_event + 1 :].any()):
        raise UndefinedError(UndefinedReason.SEPARATION)


def _compute_start(table: PredictionTable, free: Sequence[int]) -> Floats:
    """Return starting coefficients, or raise `UndefinedError` if no finite maximum exists."""
    total_weight = table.total.sum()
    event_rate = float(table.events.sum() / total_weight)
    if not 0 < event_rate < 1:
        raise UndefinedError(UndefinedReason.ONE_OUTCOME)
    if free == OFFSET_MODEL:
        return np.array([float(logit(event_rate) - table.total @ table.log_odds / total_weight), 1])
    require_overlap(table)
    return np.array([float(logit(event_rate)), 0])


def _refine_fit(
    table: PredictionTable,
    bins: PredictionTable,
    binned: LikelihoodPoint,
    start: Floats,
    free: Sequence[int],
) -> LineFit:
    """Continue the `binned` fit on `table`, and keep `bins` if they approximate it well."""
    has_failed = np.isnan(binned.log_likelihood)  # Binning can erase a very narrow overlap.
    if bins is table and not has_failed:
        return LineFit(binned, table, binned)
    start = start if has_failed else binned.coefficients
    exact = fit_logistic(table, build_line_basis, start, free)
    if not has_failed and np.allclose(
        binned.compute_covariance(free), exact.compute_covariance(free), rtol=2e-4, atol=0
    ):
        return LineFit(exact, bins, binned)
    return LineFit(exact, table, exact)


def _iter_batches(
    tables: dict[int, PredictionTable],
) -> Iterator[tuple[list[int], LikelihoodFunction]]:
    """Yield the keys of `tables` whose lengths are within a factor of 2, with their likelihood."""

    def count_length_bits(index: int) -> int:
        return len(tables[index]).bit_length()

    for bit_count, indices in groupby(sorted(tables, key=count_length_bits), count_length_bits):
        for batch in batched(indices, max(_MAX_BATCH_SIZE >> bit_count, 1), strict=False):
            yield list(batch), _build_likelihood([tables[index] for index in batch])


def _build_likelihood(tables: Sequence[PredictionTable]) -> LikelihoodFunction:
    """Stack `tables` along a batch axis, padded to one length with entries of zero weight."""
    if len(tables[0]) > _MAX_BATCH_SIZE:  # It is alone in its batch, and is not copied.
        return partial(evaluate_likelihood, tables[0], build_line_basis)
    length = max(map(len, tables))
    columns, (events, total) = np.ones((len(tables), 2, length)), np.zeros((2, len(tables), length))
    for index, table in enumerate(tables):
        columns[index, 1, : len(table)] = table.log_odds
        events[index, : len(table)], total[index, : len(table)] = table.events, table.total
    return partial(evaluate_columns, columns, events, total)
