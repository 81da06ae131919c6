"""The values of gates on differences between subgroups.

They are computed from the subgroups' published intervals, so they reveal no withheld value.
"""

from collections.abc import Iterator
from math import comb

from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.pairwise import PairwiseDifferences


def iter_differences_from(
    label: str, values: dict[str, Estimate], confidence_level: float, *, are_independent: bool
) -> Iterator[tuple[str, Estimate]]:
    """Yield the subject and value of the subgroup `label` minus each other one in `values`.

    The intervals hold simultaneously at `confidence_level`. Unless the subgroups
    `are_independent`, they allow for any correlation.
    """
    others = [other for other in values if other != label]
    if not others:
        yield f"{label}, the only subgroup", Estimate()
    for other in others:
        pair = PairwiseDifferences.from_estimates(
            [values[label], values[other]], are_independent=are_independent
        )
        yield f"{label} minus {other}", pair.widen(len(others), confidence_level).get_estimate(0, 1)


def iter_largest_differences(
    values: dict[str, Estimate], confidence_level: float, *, are_independent: bool
) -> Iterator[tuple[str, Estimate]]:
    """Yield the subject and value of the largest difference between two subgroups in `values`.

    A subgroup without limits is yielded separately, so that it prevents a pass but not a failure.
    `confidence_level` and `are_independent` are as in `iter_differences_from`.
    """
    bounded = {label: value for label, value in values.items() if None not in value.to_tuple()}
    if len(values) == 1:
        yield f"{next(iter(values))}, the only subgroup", Estimate()
        return
    if len(bounded) > 1:
        yield _estimate_largest(bounded, confidence_level, are_independent)
    estimates = [value.estimate for value in values.values() if value.estimate is not None]
    for label, value in values.items():
        if value.estimate is None:
            yield label, Estimate()
        elif label not in bounded and len(estimates) > 1:
            distance = max(max(estimates) - value.estimate, value.estimate - min(estimates))
            yield f"largest difference from {label}", Estimate(distance)


def _estimate_largest(
    values: dict[str, Estimate], confidence_level: float, are_independent: bool
) -> tuple[str, Estimate]:
    """Return the subject and interval of the maximum over all pairs of `values`.

    The upper limit needs no adjustment, as it is at least that of the truly largest pair (an
    intersection-union test). Any pair can raise the lower limit, so that one is simultaneous.
    """
    labels, pair_count = list(values), comb(len(values), 2)
    pairs = PairwiseDifferences.from_estimates(
        list(values.values()), are_independent=are_independent
    )
    largest, least_bounded = pairs.find_largest_estimate(), pairs.find_largest_upper_limit()
    lower = pairs.widen(pair_count, confidence_level).lower.max(initial=0)
    subject = " minus ".join(labels[index] for index in largest)
    if pair_count > 1:
        subject += f", the largest of {pair_count:,} pairs"
    if set(least_bounded) != set(largest):
        subject += ", upper limit from " + " minus ".join(labels[index] for index in least_bounded)
    estimate, upper = pairs.estimate[largest], pairs.upper[least_bounded]
    return subject, Estimate.from_values(estimate, lower, upper)
