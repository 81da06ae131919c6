"""Fitting a multicalibration update, and writing its terms as expressions."""

from collections.abc import Sequence
from dataclasses import dataclass

from calcheck.formula.rules import format_bound, format_column, format_rule
from calcheck.results.recalibrate import Term
from calcheck.stats.arrays import Ints
from calcheck.stats.estimate import remove_limits
from calcheck.stats.multicalibration.selection import SelectedModel, TermSelector
from calcheck.stats.multicalibration.terms import ProductTerm, Ramp
from calcheck.stats.recalibration.regression import fit_increasing_line
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.update import Update
from calcheck.stats.sample import Sample
from calcheck.stats.search.features import Feature


@dataclass(frozen=True)
class SearchFit:
    """The `model` that `selector` selected on all its rows."""

    selector: TermSelector
    model: SelectedModel

    @classmethod
    def from_sample(
        cls, sample: Sample, features: Sequence[Feature], imputation_rows: Sequence[Ints] = ()
    ) -> SearchFit:
        """Return the fit to `sample` and `features`, whose imputations are `imputation_rows`.

        Raises `UndefinedError` if `sample` has no increasing calibration line.
        """
        fit_increasing_line(sample.table)
        selector = TermSelector(sample, features, imputation_rows)
        return cls(selector, selector.select_model())

    @property
    def expressions(self) -> list[str]:
        """The text of each term."""
        return [format_term(term, self.selector.features) for term in self.model.terms]

    def build_term_matrix(self) -> TermMatrix | None:
        """Return the value of each term in each row, or None without terms."""
        if not self.model.terms:
            return None
        return TermMatrix.from_covariates(self.selector.build_columns(self.model)[2:])

    def estimate_coefficients(self, confidence_level: float) -> list[Term]:
        """Return the coefficients, with limits at `confidence_level` that allow for the search."""
        if not len(self.model.coefficients):
            return []
        values = self.selector.estimate_coefficients(self.model, confidence_level)
        if self.selector.rows.design.has_dominant_row:
            values = remove_limits(values)
        return list(map(Term, ["a", "b", *self.expressions], values, strict=False))


def fit_multicalibration(sample: Sample, features: Sequence[Feature]) -> tuple[Update, list[str]]:
    """Return the update that `sample` and `features` support, and the expressions of its terms.

    Without terms, it is an overall update or none. Raises `UndefinedError` if no update exists.
    """
    fit = SearchFit.from_sample(sample, features)
    return fit.model.update, fit.expressions


def format_term(term: ProductTerm, features: Sequence[Feature]) -> str:
    """Return the expression of `term`, whose factors refer to `features` by index."""
    if not term.ramps:
        return format_rule(term.conditions, features)
    factors = [_format_ramp(ramp, features) for ramp in term.ramps]
    if len(term.factors) == 1 and term.ramps[0].centre:
        return factors[0][1:-1]  # A lone difference needs no parentheses.
    if term.conditions:
        factors.append(f"({format_rule(term.conditions, features)})")
    return f"{factors[0]}^2" if factors[:1] == factors[1:] else " * ".join(factors)


def _format_ramp(ramp: Ramp, features: Sequence[Feature]) -> str:
    column = format_column(features[ramp.feature_index].name)
    clipped = f"min(max({column}, {format_bound(ramp.lower)}), {format_bound(ramp.upper)})"
    if not ramp.centre:
        return clipped
    return f"({clipped} {'-' if ramp.centre > 0 else '+'} {format_bound(abs(ramp.centre))})"
