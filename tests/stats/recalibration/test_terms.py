"""Coded terms against the matrix that they stand for."""

import numpy as np
import pytest

from calcheck.stats.recalibration.terms import CategoricalCovariate, TermMatrix

ROW_COUNT = 400


def simulate_terms(layout):
    """Return terms and their dense matrix; `layout` has category counts, or 0 for a number."""
    rng, covariates, matrix = np.random.default_rng(1), [], []
    for size in layout:
        values = (
            rng.integers(size, size=ROW_COUNT).astype(float) if size else rng.normal(size=ROW_COUNT)
        )
        covariates.append(CategoricalCovariate(values, size) if size else values)
        matrix += [values == category for category in range(1, size)] if size else [values]
    return TermMatrix.from_covariates(covariates), np.array(matrix, float)


@pytest.mark.parametrize("layout", [[0], [2], [7], [5, 0, 2, 9, 0], [3] * 12])
def test_every_sum_is_that_of_the_matrix(layout):
    terms, matrix = simulate_terms(layout)
    rng = np.random.default_rng(2)
    weight, coefficients = rng.random(ROW_COUNT), rng.normal(size=len(matrix))
    assert np.array_equal(terms.to_dense(), matrix)
    assert np.array_equal(
        terms.prepend_terms(weight)[np.array([7, 3])].to_dense()[1:], matrix[:, [7, 3]]
    )
    assert terms.compute_linear_predictor(coefficients) == pytest.approx(
        coefficients @ matrix, abs=1e-12
    )
    assert terms.sum_terms(weight) == pytest.approx(matrix @ weight, abs=1e-10)
    assert terms.sum_term_products(weight) == pytest.approx(matrix * weight @ matrix.T, abs=1e-10)


def test_missing_category_has_no_predictor():
    terms = TermMatrix.from_covariates([CategoricalCovariate(np.array([0, 1, 2, np.nan]), 3)])
    assert terms.compute_linear_predictor(np.array([5.0, 7.0])) == pytest.approx(
        [0, 5, 7, np.nan], nan_ok=True
    )


@pytest.mark.parametrize(
    ("covariate", "expected"),
    [
        (np.array([1.0, 2, 3, 3, 4, 5]), True),
        (np.array([1.0, 2, 4, 3, 4, 5]), False),
        (CategoricalCovariate(np.array([0.0, 1, 2, 1, 2, 2]), 3), True),
        (CategoricalCovariate(np.array([0.0, 1, 2, 1, 2, 0]), 3), False),
    ],
)
def test_separation_by_one_term_or_by_the_reference_category(covariate, expected):
    first = np.arange(6) < 3
    assert TermMatrix.from_covariates([covariate]).has_separation(first, ~first) == expected
    assert TermMatrix.from_covariates([covariate]).has_separation(~first, first) == expected
