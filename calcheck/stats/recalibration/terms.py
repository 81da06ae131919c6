"""The terms of a revised model's covariates, with categories kept as codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array

# The reference category has the code `term_count`, and a missing value has `term_count` + 1.
_EXTRA_CODE_COUNT = 2
# A pass over one pair of covariates takes as long as about half a term of a dense product does.
_PAIRS_PER_TERM = 2


class CategoricalCovariate(NamedTuple):
    """Each row's index among `category_count` categories: 0 for the reference, NaN if missing."""

    category_index: Floats
    category_count: int


@dataclass(frozen=True)
class TermMatrix:
    """A matrix with `term_count` terms for each row, whose 0/1 indicators are stored as codes.

    `numeric_values` holds the terms at `numeric_indices`. Each row of `codes` is a categorical
    covariate, and holds the index of the one term that is 1. So the cost of a sum over the rows
    depends on the number of covariates, and not on their categories.
    """

    term_count: int
    numeric_indices: Ints
    numeric_values: Floats
    codes: Ints

    @classmethod
    def from_covariates(
        cls, covariates: Sequence[Floats | CategoricalCovariate] | Floats
    ) -> TermMatrix:
        """Return a term for each numeric one of `covariates`, and each non-reference category."""
        # A numeric covariate has one term, as does the indicator of two categories.
        coded = [x if isinstance(x, CategoricalCovariate) else (x, 2) for x in covariates]
        sizes = [category_count - 1 for _, category_count in coded]
        count, indices, numbers, codes = sum(sizes), [], [], []
        for (values, _), first, size in zip(coded, np.cumsum([0, *sizes]), sizes, strict=False):
            if size == 1:
                indices.append(first)
                numbers.append(values)
            else:
                lookup = np.r_[count, first : first + size, count + 1]
                codes.append(lookup[np.nan_to_num(values, nan=-1).astype(int)])
        return cls(
            count,
            np.array(indices, int),
            np.array(numbers, float).reshape(len(numbers), len(values)),
            np.array(codes, int).reshape(len(codes), len(values)),
        )

    def __getitem__(self, rows: slice | Ints) -> TermMatrix:
        values, codes = self.numeric_values, self.codes
        if isinstance(rows, slice):
            return replace(self, numeric_values=values[:, rows], codes=codes[:, rows])
        # Unlike indexing, `take` keeps each term's values contiguous in memory.
        return replace(self, numeric_values=values.take(rows, 1), codes=codes.take(rows, 1))

    def prepend_terms(self, *leading: Floats) -> TermMatrix:
        """Return the matrix with the numeric terms `leading` put first."""
        added = len(leading)
        indices = np.r_[:added, self.numeric_indices + added]
        numbers = np.vstack([*leading, self.numeric_values])
        return TermMatrix(self.term_count + added, indices, numbers, self.codes + added)

    def iter_dense_terms(self) -> Iterator[Floats | Mask]:
        """Yield each term's values in turn. No row may have a missing value."""
        numbers = dict(zip(self.numeric_indices.tolist(), self.numeric_values, strict=True))
        covariate_index = np.zeros(self.term_count + _EXTRA_CODE_COUNT, int)
        for index, codes in enumerate(self.codes):
            covariate_index[codes] = index
        for term in range(self.term_count):
            yield numbers[term] if term in numbers else self.codes[covariate_index[term]] == term

    def to_dense(self) -> Floats:
        """Return the dense matrix, with a row for each term."""
        return np.array(list(self.iter_dense_terms()), float)

    def compute_linear_predictor(self, coefficients: Floats) -> Floats:
        """Return each row's sum of terms times `coefficients`; NaN where a covariate is missing."""
        # A matrix product rounds by a row's position, which would break ties between equal rows.
        total = np.zeros(self.numeric_values.shape[1])
        for index, values in zip(self.numeric_indices, self.numeric_values, strict=True):
            total += coefficients[index] * values
        by_code = np.append(coefficients, [0, np.nan])
        for codes in self.codes:
            total += by_code.take(codes)
        return total

    def sum_terms(self, weight: Floats) -> Floats:
        """Return each term's sum over the rows, weighted by `weight`."""
        totals = np.zeros(self.term_count)
        totals[self.numeric_indices] = self.numeric_values @ weight
        for codes in self.codes:
            totals += self._sum_by_code(codes, weight)[: self.term_count]
        return totals

    def sum_term_products(self, weight: Floats) -> Floats:
        """Return the terms' cross-product matrix, weighted by the nonnegative `weight`."""
        pair_count = len(self.codes) * (len(self.numeric_values) + len(self.codes) / 2)
        if not pair_count or pair_count > _PAIRS_PER_TERM * self.term_count:
            scaled = (self.to_dense() if pair_count else self.numeric_values) * np.sqrt(weight)
            return as_array(scaled @ scaled.T)
        size, weighted = self.term_count + _EXTRA_CODE_COUNT, self.numeric_values * weight
        cross, squares = np.zeros((size, size)), np.zeros(size)
        for index, codes in enumerate(self.codes):
            squares += self._sum_by_code(codes, weight)
            for term, values in zip(self.numeric_indices, weighted, strict=True):
                cross[term] += self._sum_by_code(codes, values)
            for other_codes in self.codes[:index]:
                pairs = size * other_codes + codes
                cross += np.bincount(pairs, weight, size**2).reshape(size, size)
        products = cross + cross.T + np.diag(squares)
        numeric_block = np.ix_(self.numeric_indices, self.numeric_indices)
        products[numeric_block] = weighted @ self.numeric_values.T
        return as_array(products[: self.term_count, : self.term_count])

    def has_separation(self, first: Mask, second: Mask) -> bool:
        """Return whether one term or category separates the rows of `first` from `second`.

        Ties may remain: this is quasi-complete separation (Albert and Anderson 1984).
        """
        if not (first.any() and second.any()):
            return True
        first_rows, second_rows = self[np.flatnonzero(first)], self[np.flatnonzero(second)]
        for x, y in zip(first_rows.numeric_values, second_rows.numeric_values, strict=True):
            if x.max() <= y.min() or y.max() <= x.min():
                return True
        return any(
            ((self._sum_by_code(x) > 0) != (self._sum_by_code(y) > 0)).any()
            for x, y in zip(first_rows.codes, second_rows.codes, strict=True)
        )

    def _sum_by_code(self, codes: Ints, weight: Floats | None = None) -> Floats:
        return np.asarray(np.bincount(codes, weight, self.term_count + _EXTRA_CODE_COUNT), float)
