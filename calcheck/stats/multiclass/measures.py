"""The joint measures of classes, with their intervals and paired differences."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from calcheck.stats.arrays import Floats
from calcheck.stats.estimate import Estimate
from calcheck.stats.intervals import (
    Scale,
    compute_cornish_fisher_multipliers,
    compute_wald_interval,
)
from calcheck.stats.measures.auc import AUC
from calcheck.stats.multiclass.discrimination import estimate_orc, estimate_pdi
from calcheck.stats.multiclass.sample import ClassSample, RowStatistic
from calcheck.stats.multiclass.scores import estimate_brier, estimate_log_loss, estimate_rps

# A standard error below this is the rounding error of equal influences.
_MIN_STANDARD_ERROR = 1e-12


@dataclass(frozen=True)
class ClassMeasure:
    """A joint measure, called `name` in sentences.

    Attributes:
        estimator: Its value and influences, from a sample and a model's probabilities.
        scale: The scale of its interval, and of pooling over imputations.
        upper_bound: Its largest possible value.
        min_class_count: The effective number of patients in every class that its limits need.
        is_ordinal: Whether it applies only to ordered classes.
    """

    name: str
    estimator: Callable[[ClassSample, Floats], RowStatistic]
    scale: Scale
    upper_bound: float = 1
    min_class_count: int = 0
    is_ordinal: bool = False

    def has_limits(self, sample: ClassSample) -> bool:
        """Return whether `sample` has enough patients for an interval."""
        if sample.design.has_dominant_row or not sample.effective_minority_count:
            return False
        return bool(sample.effective_counts.min() >= self.min_class_count)

    def compute_interval(
        self, sample: ClassSample, statistic: RowStatistic, confidence_level: float
    ) -> Estimate:
        """Return `statistic` of `sample` with its limits at `confidence_level`, if it has any."""
        margins = self._compute_margins(sample, statistic.influence, confidence_level)
        if not margins.min() > _MIN_STANDARD_ERROR:
            return Estimate.from_values(statistic.value)
        low, high = (compute_wald_interval(statistic.value, m, self.scale) for m in margins)
        return Estimate(low.estimate, low.lower, high.upper).shift(0, 0, self.upper_bound)

    def compute_difference(
        self,
        sample: ClassSample,
        first: RowStatistic,
        second: RowStatistic,
        confidence_level: float,
    ) -> Estimate:
        """Return `first` minus `second`, paired on `sample`, with limits at `confidence_level`."""
        value, influence = first.value - second.value, first.influence - second.influence
        low, high = self._compute_margins(sample, influence, confidence_level)
        difference = Estimate.from_values(value, value - low, value + high)
        return difference.shift(0, -self.upper_bound, self.upper_bound)

    def _compute_margins(
        self, sample: ClassSample, influence: Floats, confidence_level: float
    ) -> Floats:
        """Return the lower and upper margins, which are NaN without enough patients."""
        if not self.has_limits(sample):
            return np.full(2, np.nan)
        design, critical_value = (
            sample.design,
            self._compute_critical_value(sample, confidence_level),
        )
        skewness = design.compute_skewness(influence)
        multipliers = compute_cornish_fisher_multipliers(skewness, critical_value)
        return np.abs(multipliers) * design.compute_standard_error(influence)

    def _compute_critical_value(self, sample: ClassSample, confidence_level: float) -> float:
        """A score is a mean over all rows, whereas the rarest class limits a U-statistic."""
        if not self.min_class_count:
            return sample.compute_critical_value(confidence_level, sample.effective_minority_count)
        count = float(sample.effective_counts.min())
        value = sample.compute_critical_value(confidence_level, count)
        return _approximate_t_quantile(value, count - 1) if sample.design.is_simple else value


def _approximate_t_quantile(z: float, df: float) -> float:
    """Return Student's t for the normal quantile `z`, by Fisher's series in 1 / `df`.

    At a level of 95% it is within 0.4% from 4 degrees of freedom, and needs no SciPy.
    """
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return z + sum(term / df**power for power, term in enumerate(terms, 1))


_MIN_COUNT = AUC.min_minority_count
CLASS_MEASURES = {
    "log_loss": ClassMeasure("log loss", estimate_log_loss, Scale.LOG, upper_bound=np.inf),
    "brier": ClassMeasure("Brier score", estimate_brier, Scale.LOG, upper_bound=2),
    "pdi": ClassMeasure("PDI", estimate_pdi, Scale.LOGIT, min_class_count=_MIN_COUNT),
    "orc": ClassMeasure(
        "ORC", estimate_orc, Scale.LOGIT, min_class_count=_MIN_COUNT, is_ordinal=True
    ),
    "rps": ClassMeasure("ranked probability score", estimate_rps, Scale.LOG, is_ordinal=True),
}
"""The measures, by their fields in `JointMetrics`."""
