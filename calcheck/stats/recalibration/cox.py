"""Re-estimating the slope and baseline survival of a survival model (van Houwelingen 2000)."""

from typing import Self

import numpy as np

from calcheck.stats.arrays import Floats, as_array, maximum, minimum
from calcheck.stats.measures.survival import compute_log_hazard
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.recalibration.formula import CoxModel
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.update import ParameterShapes, Update

# Below this log cumulative hazard, the log odds equal it to the last digit.
_RARE_LOG_HAZARD = -40
# The risk has long rounded to 1, and the log odds are still finite.
_MAX_LOG_HAZARD = 30


class CoxUpdate(Update):
    """The risk 1 - S ^ exp(b (x - mean_score)), with a `baseline_survival` S for each of `at`.

    x is ln(-ln(1 - p)) for the old risk p at the last horizon, and `at` is ascending. Calling the
    update gives the last horizon. It assumes proportional hazards.
    """

    method = "cox"
    preserves_ranking = True

    @classmethod
    def fit(cls, table: PredictionTable, *, knot_count: int) -> Self:
        """Raise, as `table` has no times: `CoxProcedure` fits this update."""
        raise TypeError("A Cox update needs follow-up times.")

    @property
    def formula(self) -> CoxModel:
        """The equation at the last horizon."""
        values = (
            self._get_parameter(name)[-1] for name in ("b", "mean_score", "baseline_survival")
        )
        return CoxModel(*map(float, values))

    @property
    def horizons(self) -> tuple[float, ...]:
        """The ascending horizons, in the unit of the follow-up."""
        return tuple(self._get_parameter("at").tolist())

    def split_by_horizon(self) -> list[CoxUpdate]:
        """Return an update for each horizon alone. All of them take the same old risk."""
        survivals = self._get_parameter("baseline_survival")
        return [
            CoxUpdate({**self.parameters, "at": [at], "baseline_survival": [survival]})
            for at, survival in zip(self.horizons, survivals.tolist(), strict=True)
        ]

    def _transform(self, log_odds: Floats, covariates: TermMatrix | None) -> Floats:
        model = self.formula
        log_hazard = model.slope * (compute_log_hazard(log_odds) - model.mean_score)
        log_hazard += np.log(-np.log(model.baseline_survival))
        hazard = as_array(np.exp(maximum(minimum(log_hazard, _MAX_LOG_HAZARD), _RARE_LOG_HAZARD)))
        updated = hazard + np.log(-np.expm1(-hazard))
        return np.where(log_hazard < _RARE_LOG_HAZARD, log_hazard, updated)

    def _get_parameter_shapes(self, covariate_term_count: int) -> ParameterShapes:
        shape = (max(len(self._get_parameter("at")), 1),)
        return {"b": (), "mean_score": (), "at": shape, "baseline_survival": shape}

    def _has_feasible_values(self) -> bool:
        horizons, survivals = self._get_parameter("at"), self._get_parameter("baseline_survival")
        is_ordered = (np.diff(horizons, prepend=0) > 0).all() and (np.diff(survivals) <= 0).all()
        return bool(is_ordered and self.formula.slope > 0 and 0 < survivals[-1] <= survivals[0] < 1)
