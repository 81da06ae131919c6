"""Weighted multinomial logistic regression on the log ratios of predicted probabilities.

With L_k = log(p_k / p_1), the model is log(q_k / q_1) = a_k + b_k L_k (Van Hoorde et al. 2014).
The coefficients are every a_k and then every b_k. Without the b_k, each L_k is an offset.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array, maximum
from calcheck.stats.newton import LikelihoodPoint, maximise_likelihood
from calcheck.stats.numerics import BLOCK_SIZE
from calcheck.stats.undefined import UndefinedError, UndefinedReason

_MAX_ZERO_REPLACEMENT = 0.005  # The same as for a binary prediction.
# Under separation the score underflows, which resembles convergence. The variance is then huge.
_MAX_STANDARDISED_VARIANCE = 1e8


def compute_log_ratios(probabilities: Floats) -> Floats:
    """Return log(p_k / p_1) for each row of `probabilities` after the first.

    A probability of 0 counts as half its class's smallest positive one, and at most 0.005.
    """
    if not probabilities.all():
        is_positive = probabilities > 0
        smallest = probabilities.min(1, keepdims=True, where=is_positive, initial=1)
        limits = np.finfo(float).smallest_subnormal, _MAX_ZERO_REPLACEMENT
        probabilities = np.where(is_positive, probabilities, np.clip(smallest / 2, *limits))
    logarithms = np.log(probabilities)
    logarithms[1:] -= logarithms[0]
    return as_array(logarithms[1:])


def compute_softmax(log_ratios: Floats) -> tuple[Floats, Floats]:
    """Return every class's probabilities for `log_ratios`, and minus the log of the reference's."""
    shift = log_ratios.max(axis=0, initial=0)
    terms = np.empty((len(log_ratios) + 1, len(shift)))
    terms[0] = -shift
    np.subtract(log_ratios, shift, out=terms[1:])
    total = np.exp(terms, out=terms).sum(axis=0)
    terms /= total
    return terms, shift + np.log(total)


@dataclass(frozen=True)
class MultinomialRegression:
    """The regression of `class_index`, in which 0 is the reference, on `log_ratios`."""

    class_index: Ints
    log_ratios: Floats
    weight: Floats | None = None

    def fit(self, *, has_slopes: bool) -> LikelihoodPoint:
        """Return the maximum likelihood fit of the intercepts, and of the slopes if `has_slopes`.

        Raises `UndefinedError` if a class has no rows, or if no finite maximum exists.
        """
        count = len(self.log_ratios)
        totals = np.bincount(self.class_index, self.weight, count + 1)
        if not totals.all():
            raise UndefinedError(UndefinedReason.NO_CONVERGENCE)
        start = self.evaluate(np.repeat([0.0, 1.0] if has_slopes else [0.0], count))
        # A model that is worse than the class proportions can start where the likelihood is flat.
        if start.log_likelihood < totals @ np.log(totals / totals.sum()):
            intercepts = np.log(totals[1:] / totals[0])
            start = self.evaluate(
                np.append(intercepts, np.zeros(count))
                if has_slopes
                else intercepts - self.log_ratios.mean(axis=1)
            )
        result = maximise_likelihood(self.evaluate, start, range(len(start.coefficients)))
        if np.isnan(result.step).any() or (has_slopes and self._is_flat(result.covariance)):
            raise UndefinedError(UndefinedReason.NO_CONVERGENCE)
        return result.optimum

    def evaluate(self, coefficients: Floats) -> LikelihoodPoint:
        """Return the log likelihood at `coefficients`, with its score and information."""
        size, count = len(coefficients), len(self.log_ratios)
        observed = self._observed_totals
        log_likelihood = observed @ np.append(coefficients, np.ones(2 * count - size))
        information, diagonal = np.zeros((size, size)), np.zeros((size // count, size))
        for rows, block in self._iter_blocks():
            weight = np.ones(len(block.class_index)) if self.weight is None else self.weight[rows]
            fitted, log_partition = compute_softmax(block._predict(coefficients))
            log_likelihood -= weight @ log_partition
            expected = block._multiply_by_basis(fitted[1:], size)
            weighted = expected if self.weight is None else expected * weight
            information -= weighted @ expected.T
            diagonal[0] += expected @ weight
            if size > count:
                diagonal[1] += np.vecdot(weighted.reshape(2, count, -1), block.log_ratios).ravel()
        # Only the terms of one class have a product within a single outcome.
        columns = np.arange(size)
        for term, values in enumerate(diagonal):
            information[term * count + columns % count, columns] += values
        score = observed[:size] - diagonal[0]
        return LikelihoodPoint(coefficients, as_array(log_likelihood), score, information)

    def compute_influences(self, coefficients: Floats, bread: Floats) -> Floats:
        """Return `bread` times each row's unweighted score at `coefficients`."""
        influences = np.empty((len(bread), len(self.class_index)))
        for rows, block in self._iter_blocks():
            fitted, _ = compute_softmax(block._predict(coefficients))
            residuals = block._encode_classes() - fitted[1:]
            influences[:, rows] = bread @ block._multiply_by_basis(residuals, len(coefficients))
        return influences

    @cached_property
    def _observed_totals(self) -> Floats:
        """The sufficient statistics: each class's weight, then its weighted own log ratios."""
        own_ratios = self.log_ratios[
            maximum(self.class_index, 1) - 1, np.arange(len(self.class_index))
        ]
        weight, count = 1 if self.weight is None else self.weight, len(self.log_ratios) + 1
        terms = self.weight, own_ratios * weight
        return np.concatenate([np.bincount(self.class_index, term, count)[1:] for term in terms])

    def _iter_blocks(self) -> Iterator[tuple[slice, MultinomialRegression]]:
        size = max(BLOCK_SIZE // 2 // len(self.log_ratios), 512)
        for start in range(0, len(self.class_index), size):
            rows = slice(start, start + size)
            yield rows, MultinomialRegression(self.class_index[rows], self.log_ratios[:, rows])

    def _predict(self, coefficients: Floats) -> Floats:
        intercepts, *slopes = coefficients.reshape(-1, len(self.log_ratios), 1)
        return as_array(intercepts + (slopes[0] * self.log_ratios if slopes else self.log_ratios))

    def _encode_classes(self) -> Mask:
        classes = np.arange(1, len(self.log_ratios) + 1)[:, None]
        return as_array(classes == self.class_index)

    def _multiply_by_basis(self, values: Floats, size: int) -> Floats:
        """Return `values` for the intercepts, then times the log ratios if `size` has slopes."""
        return values if size == len(values) else np.vstack([values, values * self.log_ratios])

    def _is_flat(self, covariance: Floats) -> bool:
        variances = covariance.diagonal()[len(self.log_ratios) :]
        scale = np.ptp(self.log_ratios, axis=1) ** 2
        min_weight = 1 if self.weight is None else self.weight.min()
        return bool((variances * scale * min_weight).max() > _MAX_STANDARDISED_VARIANCE)
