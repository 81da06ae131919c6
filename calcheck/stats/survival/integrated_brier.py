"""The Brier score averaged over time (Graf et al. 1999)."""

from collections.abc import Sequence

import numpy as np

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.design import Design
from calcheck.stats.estimate import Estimate
from calcheck.stats.intervals import Scale, compute_wald_interval
from calcheck.stats.outcomes.censored import CensoredOutcome


def compute_trapezoid_weights(horizons: Sequence[float]) -> Floats:
    """Return the weight of the score at each of the ascending `horizons` in its mean over time."""
    widths = np.diff(horizons, prepend=0) / horizons[-1]
    return as_array((widths + np.r_[widths[1:], 0]) / 2)


class IntegratedBrier:
    """The scores of several models for `outcomes` at ascending horizons, under `sampling`.

    `risks[h][m]` holds the risks of model m at horizon h. The trapezoid rule starts from a score of
    0 at time 0, and the area is divided by the last horizon. Each horizon has its own censoring
    weights, and a patient's influences on the horizons are summed before they are squared.
    """

    def __init__(
        self,
        outcomes: Sequence[CensoredOutcome],
        risks: Sequence[Sequence[Floats]],
        sampling: Design,
    ) -> None:
        weights = compute_trapezoid_weights([outcome.horizon for outcome in outcomes])
        self._values, influences = np.zeros(len(risks[0])), []
        for weight, outcome, model_risks in zip(weights, outcomes, risks, strict=True):
            self.design = design = outcome.build_design(sampling)  # The last horizon's is kept.
            losses = [weight * (outcome.is_event - risk) ** 2 for risk in model_risks]
            self._values += [design.compute_mean(loss) for loss in losses]
            influences.append(
                [design.compute_error_terms(loss - design.compute_mean(loss)) for loss in losses]
            )
        self._error_terms = as_array(np.sum(influences, axis=0))
        self._has_limits = self.design.effective_minority_count >= 1
        self._has_limits &= not sampling.has_dominant_row

    def estimate(self, index: int, confidence_level: float) -> Estimate:
        """Return the score of the model at `index`, with limits at `confidence_level`."""
        value, terms = float(self._values[index]), self._error_terms[index]
        return self._build_estimate(value, terms, confidence_level, Scale.LOGIT)

    def estimate_difference(self, first: int, second: int, confidence_level: float) -> Estimate:
        """Return model `first` minus model `second`, with paired limits at `confidence_level`."""
        value = float(self._values[first] - self._values[second])
        terms = self._error_terms[first] - self._error_terms[second]
        return self._build_estimate(value, terms, confidence_level, Scale.IDENTITY)

    def _build_estimate(
        self, value: float, terms: Floats, confidence_level: float, scale: Scale
    ) -> Estimate:
        if not self._has_limits:
            return Estimate.from_values(value)
        margin = self.design.compute_critical_value(confidence_level) * np.linalg.norm(terms)
        return compute_wald_interval(value, float(margin), scale)
