"""Multicalibration: an overall update, and a term for each error that a search found."""

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.recalibration.revision import RevisionUpdate
from calcheck.stats.recalibration.terms import TermMatrix


class MulticalibrationUpdate(RevisionUpdate):
    """a + b x plus a coefficient for each selected term, of which there may be none.

    `fit` estimates the coefficients of given terms; the search that selects them precedes it.
    """

    method = "multicalibration"
    coefficient_names = ("a", "b", "terms")

    def _transform(self, log_odds: Floats, covariates: TermMatrix | None) -> Floats:
        if len(self._get_parameter("terms")):
            return super()._transform(log_odds, covariates)
        intercept, slope = self.coefficients
        return as_array(intercept + slope * log_odds)
