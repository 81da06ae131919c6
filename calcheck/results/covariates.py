"""The covariate definitions of a stored update."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class CovariateTerms:
    """A numeric covariate has a mean, an SD and one term; categories, one per later level.

    `apply` gives no risk for a number below `lowest` or above `highest`. With `cuts`, the levels
    are the intervals of a numeric column, each closed below. With `crossed`, each level is an
    entry of `combinations`, which holds an index into the levels of each crossed covariate.
    """

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    column: str
    levels: list[str] | None = None
    mean: float | None = None
    sd: float | None = None
    lowest: float | None = None
    highest: float | None = None
    cuts: list[float] | None = None
    crossed: list[CovariateTerms] | None = None
    combinations: list[list[int]] | None = None

    @property
    def inputs(self) -> list[CovariateTerms]:
        """The covariates that are each read from one column: those crossed, or itself."""
        return self.crossed or [self]

    @property
    def terms(self) -> list[str]:
        """The names of its terms."""
        if self.levels is None:
            return [self.column]
        separator = " " if self.cuts else "="  # Gives `age >=60`, and not `age=>=60`.
        return [f"{self.column}{separator}{level}" for level in self.levels[1:]]


def list_covariate_terms(covariates: Iterable[CovariateTerms]) -> list[str]:
    """Return the term names of all `covariates`, in the order of the coefficients."""
    return [term for covariate in covariates for term in covariate.terms]


def list_covariate_inputs(covariates: Iterable[CovariateTerms]) -> list[CovariateTerms]:
    """Return the `inputs` of all `covariates` in order, one for each column that they read."""
    return [column_terms for covariate in covariates for column_terms in covariate.inputs]
