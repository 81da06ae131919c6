"""The multinomial likelihood of a class update, exact or expanded about a fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array
from calcheck.stats.recalibration.classes.models import ClassModel

# Chunks of about this many probabilities stay in the processor's cache.
_CHUNK_CELL_COUNT = 100_000


@dataclass(frozen=True)
class ClassRows:
    """Rows' floored `log_probabilities`, observed `class_index`, `weight` and patient `count`."""

    log_probabilities: Floats
    class_index: Ints
    weight: Floats
    count: Floats

    def __getitem__(self, rows: slice | Ints) -> ClassRows:
        x = self.log_probabilities
        x = x[:, rows] if isinstance(rows, slice) else x.take(rows, axis=1)
        return ClassRows(x, self.class_index[rows], self.weight[rows], self.count[rows])

    def repeat(self, multiplicity: Ints) -> ClassRows:
        """Return the resample that holds each row `multiplicity` times."""
        rows = replace(self, weight=self.weight * multiplicity, count=self.count * multiplicity)
        return rows[np.flatnonzero(multiplicity)]

    def scale(self, factor: float) -> ClassRows:
        """Return the rows with their weights and counts multiplied by `factor`."""
        return replace(self, weight=self.weight * factor, count=self.count * factor)

    def count_classes(self) -> Floats:
        """Return the number of patients in each class."""
        counts = np.bincount(self.class_index, self.count, len(self.log_probabilities))
        return as_array(counts.round(6))  # A patient's imputations have fractional counts.

    def iter_chunks(self) -> Iterator[ClassRows]:
        """Yield consecutive parts of the rows."""
        size = max(_CHUNK_CELL_COUNT // len(self.log_probabilities), 1)
        return (self[start : start + size] for start in range(0, len(self.weight), size))


@dataclass(frozen=True)
class LikelihoodPoint:
    """The negative log likelihood `loss`, and the `score` of each of the `coefficients`."""

    coefficients: Floats
    loss: float
    score: Floats


@dataclass(frozen=True)
class Likelihood:
    """Functions of the coefficients. The information is a stack of its diagonal blocks."""

    evaluate: Callable[[Floats], LikelihoodPoint]
    compute_information: Callable[[Floats], Floats]


def build_likelihood(model: ClassModel, rows: ClassRows) -> Likelihood:
    """Return the exact likelihood of `model` for `rows`."""

    def evaluate(coefficients: Floats) -> LikelihoodPoint:
        parts = [_evaluate_chunk(model, chunk, coefficients) for chunk in rows.iter_chunks()]
        score = as_array(np.sum([part.score for part in parts], axis=0))
        return LikelihoodPoint(coefficients, sum(part.loss for part in parts), score)

    def compute_information(coefficients: Floats) -> Floats:
        parts = (_compute_information(model, chunk, coefficients) for chunk in rows.iter_chunks())
        return sum(parts, np.zeros(()))

    return Likelihood(evaluate, compute_information)


def expand_likelihood(centre: LikelihoodPoint, information: Floats) -> Likelihood:
    """Return the second-order Taylor expansion about `centre`, with curvature `information`."""

    def evaluate(coefficients: Floats) -> LikelihoodPoint:
        step = coefficients - centre.coefficients
        change = np.matvec(information, step.reshape(len(information), -1)).reshape(step.shape)
        loss = centre.loss - float(np.vdot(centre.score - change / 2, step))
        return LikelihoodPoint(coefficients, loss, centre.score - change)

    return Likelihood(evaluate, lambda _: information)


def compute_row_scores(model: ClassModel, rows: ClassRows, coefficients: Floats) -> Floats:
    """Return the unweighted score of each of the `coefficients` of `model` in each of `rows`."""
    features = model.build_features(rows.log_probabilities)
    residuals = -_predict(rows, features, coefficients)[0]
    residuals[rows.class_index, np.arange(len(rows.weight))] += 1
    scores = _sum_shared(residuals[:, None] * features, coefficients)
    return scores.reshape(coefficients.size, -1)


def _predict(rows: ClassRows, features: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    """Return the updated probabilities, and the logarithm of that of the observed class."""
    if len(features) == 1:
        scores = coefficients @ features[0]
    else:
        scores = np.einsum("kj,kjn->kn", coefficients, features)
    scores += rows.log_probabilities
    scores -= scores.max(axis=0)
    observed = scores[rows.class_index, np.arange(len(rows.weight))]
    np.exp(scores, out=scores)
    total = scores.sum(axis=0)
    scores /= total
    return scores, observed - np.log(total)


def _evaluate_chunk(model: ClassModel, rows: ClassRows, coefficients: Floats) -> LikelihoodPoint:
    features = model.build_features(rows.log_probabilities)
    residuals, log_likelihoods = _predict(rows, features, coefficients)
    residuals *= -rows.weight
    residuals[rows.class_index, np.arange(len(rows.weight))] += rows.weight
    score = residuals @ features[0].T if len(features) == 1 else np.matvec(features, residuals)
    loss = -float(rows.weight @ log_likelihoods)
    return LikelihoodPoint(coefficients, loss, _sum_shared(score, coefficients))


def _compute_information(model: ClassModel, rows: ClassRows, coefficients: Floats) -> Floats:
    features = model.build_features(rows.log_probabilities)
    probabilities, _ = _predict(rows, features, coefficients)
    if model.is_block_diagonal:
        roots = np.sqrt(probabilities * (1 - probabilities) * rows.weight)
        return np.array([(scaled := features[0] * root) @ scaled.T for root in roots])
    root_weight = np.sqrt(rows.weight)
    expected = (probabilities * root_weight)[:, None] * features
    within = _sum_shared(expected @ (features * root_weight).mT, coefficients)
    between = _sum_shared(expected, coefficients).reshape(coefficients.size, -1)
    information = -(between @ between.T)
    indices = np.arange(coefficients.size).reshape(coefficients.shape)
    information[indices[:, :, None], indices[:, None]] += within
    return as_array(information[None])


def _sum_shared(values: Floats, coefficients: Floats) -> Floats:
    """Return `values` for each class, or their sum if the classes share their `coefficients`."""
    return as_array(values.sum(axis=0, keepdims=True)) if len(coefficients) == 1 else values
