"""Small numerical helpers. NumPy only, as importing SciPy takes longer than a small job."""

from collections.abc import Callable, Iterator

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array, maximum, minimum

# 512 KiB of floats: a few such arrays fit in the cache, and two threads seldom wait for each other.
BLOCK_SIZE = 1 << 16
# On shorter arrays the work is mostly Python's, which threads cannot share.
MIN_PARALLEL_SIZE = 50_000
# A floor for divisors that may be 0. It is near the smallest float, so it alters no other value.
MIN_DIVISOR = 1e-300
# A risk of 0 has no logarithm, and so no leading digit to round.
_MIN_ROUNDED_RISK = 1e-9


def logit(risk: Floats | float) -> Floats:
    """Return the log odds of `risk`, log(p / (1 - p)), which are infinite at 0 and 1."""
    values = np.asarray(risk)
    with np.errstate(divide="ignore"):
        return as_array(np.log(values / (1 - values)))


def expit(log_odds: Floats | float, out: Floats | None = None) -> Floats:
    """Return the inverse logit of `log_odds`, 1 / (1 + exp(-x)), written to `out` if given."""
    values = as_array(np.multiply(log_odds, -1.0, out=out))
    with np.errstate(over="ignore"):
        np.exp(values, out=values)
    values += 1
    np.reciprocal(values, out=values)
    return values


def softplus(x: Floats) -> Floats:
    """Return log(1 + exp(`x`)) without overflow, several times faster than `np.logaddexp`."""
    return as_array(maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def iter_block_slices(size: int) -> Iterator[slice]:
    """Yield slices of `BLOCK_SIZE` that cover `size` elements, sized for the CPU cache."""
    return (slice(start, start + BLOCK_SIZE) for start in range(0, size, BLOCK_SIZE))


def apply_blockwise(function: Callable[[Floats], Floats], values: Floats) -> Floats:
    """Return the elementwise `function` of `values`, computed in bounded memory."""
    result = np.empty(len(values))
    for block in iter_block_slices(len(values)):
        result[block] = function(values[block])
    return result


class RunningSum:
    """The cumulative sum of an array that arrives in blocks."""

    def __init__(self) -> None:
        self._total = 0.0

    def __call__(self, block: Floats) -> Floats:
        """Return the cumulative sums of `block`, continuing from the previous blocks."""
        sums = block.cumsum()
        sums += self._total
        self._total = float(sums[-1])
        return sums


def sum_products_by_bin(first: Floats, second: Floats, starts: Ints) -> Floats:
    """Return the sum of `first * second` in each bin that begins at `starts`, in bounded memory."""
    if len(first) <= BLOCK_SIZE:
        return np.add.reduceat(first * second, starts)
    sums = np.zeros(len(starts))
    for block in iter_block_slices(len(first)):
        bin_slice = slice(
            starts.searchsorted(block.start, "right") - 1, starts.searchsorted(block.stop)
        )
        local_starts = maximum(starts[bin_slice] - block.start, 0)
        sums[bin_slice] += np.add.reduceat(first[block] * second[block], local_starts)
    return sums


def compute_ranked_quantiles(sorted_values: Floats, ranks: Floats, probabilities: Floats) -> Floats:
    """Return type 7 quantiles at `probabilities` (Hyndman and Fan 1996, Am Stat 50:361).

    Among n rows, the quantile at probability q is interpolated linearly at rank 1 + (n - 1) q.
    `ranks` holds the number of rows up to and including each of `sorted_values`.
    """
    position = (ranks[-1] - 1) * probabilities
    lower_rank = np.floor(position)
    low = sorted_values[np.searchsorted(ranks, lower_rank + 1)]
    high = sorted_values[np.searchsorted(ranks, minimum(lower_rank + 2, ranks[-1]))]
    return as_array(low + (position - lower_rank) * (high - low))


def compute_quantile(values: Floats, probability: float) -> float:
    """Return the type 7 quantile of unsorted `values` at `probability`, faster than NumPy's."""
    lower_rank, fraction = divmod((len(values) - 1) * probability, 1)
    neighbours = np.sort(values)[int(lower_rank) : int(lower_rank) + 2].tolist()
    return float(neighbours[0] + fraction * (neighbours[-1] - neighbours[0]))


def round_risk_up(risk: float) -> float:
    """Return `risk` rounded up to a value such as 0.015, 0.2 or 0.7, and at most 1."""
    risk = max(risk, _MIN_ROUNDED_RISK)
    unit = 10 ** np.floor(np.log10(risk))
    # Half steps below 3, where a whole one could double the value.
    step = unit / 2 if risk < 3 * unit else unit
    # Twelve decimals turn 0.30000000000000004 into 0.3.
    return float(min(round(np.ceil(risk / step) * step, 12), 1))


def compute_matrix_root(covariance: Floats) -> Floats:
    """Return the symmetric square root of `covariance`, whose signs are stable under rounding."""
    values, vectors = np.linalg.eigh(covariance)
    return as_array((vectors * np.sqrt(maximum(values, 0))) @ vectors.T)
