"""Discrimination among several classes: the PDI and the ordinal C statistic.

Both are U-statistics over sets of one patient from each class, so a row's influence is its
placement value, centred within its class, as for the AUC.
"""

from math import ceil, sqrt

import numpy as np
lazy from numpy.polynomial.legendre import leggauss

from calcheck.stats.arrays import Floats, Ints, as_array, maximum
from calcheck.stats.multiclass.sample import ClassSample, RowStatistic
from calcheck.stats.numerics import MIN_DIVISOR
from calcheck.stats.undefined import UndefinedError, UndefinedReason

_TIE_DECIMALS = 12  # Normalising and summing probabilities must not break their ties.


def estimate_pdi(sample: ClassSample, probabilities: Floats) -> RowStatistic:
    """Return the polytomous discrimination index of `probabilities` (Van Calster et al. 2012).

    In a set of one patient from each class of `sample`, it is the chance that the patient of a
    random class has the highest probability of that class. Tied patients share the credit.
    """
    proportion = _compute_class_proportions(sample)
    compact_index = sample.class_index.astype(np.int16)  # It stays in the cache when permuted.
    total, placements = 0.0, np.zeros(len(proportion))
    for index, risk in enumerate(probabilities):
        order, rank, starts = _rank_rounded(risk)
        class_index = compact_index[order]
        own_ranks = rank.compress(class_index == index)
        levels = own_ranks[np.diff(own_ranks, prepend=-1) > 0]
        edges = np.column_stack([starts[levels], starts[levels + 1]]).ravel()
        value, sorted_placements = _compute_class_pdi(
            edges, class_index, proportion[order], index, sample.class_count
        )
        total += value
        placements[order] += sorted_placements
    return _linearise(sample, total / sample.class_count, placements / sample.class_count)


def estimate_orc(sample: ClassSample, probabilities: Floats) -> RowStatistic:
    """Return the mean over pairs of classes in `sample` of the AUC of the expected class number.

    The expectation is under `probabilities` (Edlinger et al. 2022). Ties count half.
    """
    count, proportion = sample.class_count, _compute_class_proportions(sample)
    order, rank, starts = _rank_rounded(np.arange(1.0, count + 1) @ probabilities)
    class_index, sorted_proportion = sample.class_index[order].astype(np.int16), proportion[order]
    placements, cumulative = np.empty(len(order)), np.zeros(len(order) + 1)
    for index in range(count):
        # A row is concordant with lower classes below it, and with higher classes not below it.
        np.cumsum(np.sign(index - class_index) * sorted_proportion, out=cumulative[1:])
        rows = np.flatnonzero(class_index == index)
        start, end = starts[rank[rows]], starts[rank[rows] + 1]
        placements[order[rows]] = (cumulative[start] + cumulative[end]) / 2 + count - 1 - index
    placements /= count * (count - 1) / 2
    return _linearise(sample, float(proportion @ placements) / 2, placements)


def _compute_class_proportions(sample: ClassSample) -> Floats:
    """Return each row's proportion of its class's weight."""
    if not sample.class_weights.all():
        raise UndefinedError(UndefinedReason.ABSENT_CLASS)
    return sample.design.apply_weights((1 / sample.class_weights)[sample.class_index])


def _rank_rounded(values: Floats) -> tuple[Ints, Ints, Ints]:
    """Return the order of `values`, their dense ranks in that order, and each rank's start."""
    rounded = values.round(_TIE_DECIMALS)
    order = rounded.argsort()
    rounded = rounded[order]
    is_start = np.concatenate([[True], rounded[1:] != rounded[:-1], [True]])
    return order, is_start[:-1].cumsum() - 1, np.flatnonzero(is_start)


def _compute_class_pdi(
    edges: Ints, class_index: Ints, proportion: Floats, index: int, class_count: int
) -> tuple[float, Floats]:
    """Return the PDI of class `index`, and the placement values of the sorted rows.

    A level is a distinct probability among the rows of that class. `edges` holds the start and
    end index of each level's rows.
    """
    # Cell 2 m + 1 holds the rows that equal level m, and cell 2 m those just below it.
    sizes = np.diff(edges, prepend=0, append=len(class_index))
    cell = np.repeat(np.arange(len(sizes)), sizes) + len(sizes) * class_index.astype(np.intp)
    mass = np.bincount(cell, proportion, class_count * len(sizes)).reshape(class_count, -1)
    below, tied = mass.cumsum(axis=1)[:, :-1:2], mass[:, 1::2]
    own_mass = tied[index].copy()
    below[index], tied[index] = 1, 0
    below_credit, tied_credit = _integrate_ties(below, tied)
    credit = below_credit[index].copy()
    below_credit *= own_mass
    placements = np.zeros_like(mass)
    placements[:, :-1:2] = below_credit[:, ::-1].cumsum(axis=1)[:, ::-1]
    placements[:, 1::2] = placements[:, 2::2] + tied_credit * own_mass
    placements[index, 1::2] = credit
    return float(own_mass @ credit), placements.ravel()[cell]


def _integrate_ties(below: Floats, tied: Floats) -> tuple[Floats, Floats]:
    """Return a level's expected credit, given that a class's patient is below it or tied with it.

    A tie with m classes earns 1 / (m + 1), the integral of t^m over [0, 1]. The credit is
    therefore the integral of the product over classes of `below` + t `tied`.
    """
    below_credit, tied_credit = _multiply_others(below), np.zeros(tied.shape)
    degrees = np.count_nonzero(tied, axis=0)
    if not len(columns := np.flatnonzero(degrees)):
        return below_credit, tied_credit
    # Gaussian quadrature is exact with the first count, and within rounding with the second.
    node_count = min(int(degrees.max()) // 2 + 1, ceil(3 * sqrt(degrees.max())))
    below, tied = below[:, columns], tied[:, columns]
    integrals = np.zeros((2, *tied.shape))
    for node, weight in zip(*leggauss(node_count), strict=True):
        t = (node + 1) / 2
        products = _multiply_others(below + t * tied) * (weight / 2)
        integrals[0] += products
        integrals[1] += t * products
    below_credit[:, columns], tied_credit[:, columns] = integrals
    return below_credit, tied_credit


def _multiply_others(factors: Floats) -> Floats:
    """Return each factor's product of the others, or 0 for a factor of 0, which no row reads."""
    return as_array(factors.prod(axis=0) / maximum(factors, MIN_DIVISOR))


def _linearise(sample: ClassSample, value: float, placements: Floats) -> RowStatistic:
    """Centre and scale `placements` by class, with Bessel's correction as in DeLong's variance."""
    weights, counts = sample.class_weights, sample.effective_counts
    means = sample.sum_by_class(placements) / weights
    scale = sample.design.total_weight / weights * np.sqrt(counts / maximum(counts - 1, 1))
    influence = (placements - means[sample.class_index]) * scale[sample.class_index]
    # Rounding makes perfect discrimination exactly 1.
    return RowStatistic(round(value, _TIE_DECIMALS), influence)
