"""The sampling design of the rows, and the variances that follow from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.special import stdtrit

from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.encounters import encode_keys
lazy from calcheck.stats.survey import SurveyDesign

# Weights typed with two decimals have a common unit of at least a hundredth of the smallest.
_MAX_DIVISOR = 100
# Fine enough that rounding ranks to whole units moves no quantile visibly.
_FINE_UNITS_PER_ROW = 1000
# With fewer patients, Student's t quantile is so large that the interval is uninformative.
_MIN_EFFECTIVE_PATIENTS = 5
# With this proportion of the weight in one row, the effective sample is at most 1.24 rows.
_MAX_ROW_WEIGHT_PROPORTION = 0.9


@dataclass(frozen=True)
class Design:
    """Sampling weights and patient codes, each None where it has no effect.

    `effective_minority_count` is the effective number of patients with the rarer outcome, and is
    infinite before `bind_outcome`. In a table of counts, `count` is the patients in each row.
    `patient` always codes people. With a `survey`, its units are the independent `cluster`s.
    """

    row_count: int
    weight: Floats | None = None
    patient: Ints | None = None
    effective_minority_count: float = np.inf
    count: Floats | None = field(default=None, kw_only=True)
    survey: SurveyDesign | None = field(default=None, kw_only=True)

    @classmethod
    def from_arrays(
        cls, row_count: int, weight: Floats | None = None, patient: Ints | None = None
    ) -> Design:
        """Return the design of `row_count` rows, positive `weight` and integer `patient` keys."""
        return cls(
            row_count,
            None if weight is None or np.ptp(weight) == 0 else scale_to_whole_units(weight),
            None if patient is None else _encode_repeated_keys(patient),
        )

    def cluster_by(self, keys: Ints) -> Design:
        """Return the same rows and weights, clustered by the integer `keys`."""
        survey = self.survey and self.survey.cluster_by(keys)
        return Design(self.row_count, self.weight, _encode_repeated_keys(keys), survey=survey)

    def bind_outcome(self, is_event: Mask) -> Design:
        """Return a copy with `effective_minority_count` computed from `is_event`."""
        minority_count = min(self.count_effective_by_outcome(is_event))
        # Rounding keeps five equal weights from counting as 4.999... patients.
        return replace(self, effective_minority_count=round(minority_count, 9))

    def count_effective_by_outcome(self, is_event: Mask) -> tuple[float, float]:
        """Return Kish's effective numbers of patients with `is_event`, and without it."""
        return self._count_effective_patients(is_event), self._count_effective_patients(~is_event)

    def select_rows(self, rows: Ints | Mask) -> Design:
        """Return the design of `rows`, given as indices or as a mask."""
        design = Design.from_arrays(
            int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows),
            None if self.weight is None else self.weight[rows],
            None if self.patient is None else self.patient[rows],
        )
        return replace(design, survey=self.survey and self.survey.select_rows(rows))

    def split_counts(self, rows: Ints, count: Floats) -> Design:
        """Return the design with `count` patients from each of `rows` of a table of counts."""
        raise NotImplementedError

    def scale_weights(self, factor: Floats) -> Design:
        """Return the design with each row's weight multiplied by `factor`."""
        design = Design.from_arrays(self.row_count, self.apply_weights(factor), self.patient)
        return replace(design, survey=self.survey)

    @property
    def unweighted(self) -> Design:
        """The same rows as independent patients of equal weight."""
        return Design(self.row_count)

    @property
    def patient_weight(self) -> Floats | None:
        """Each row's sampling weight, or in a table of counts that of one of its patients."""
        return self.weight

    @property
    def is_simple(self) -> bool:
        """Whether the patients have one row each, equal weights, and no survey design."""
        return self.patient_weight is None and self.cluster is None

    @property
    def cluster(self) -> Ints | None:
        """Each row's sampling unit or else patient code, or None for independent rows."""
        return self.survey.unit if self.survey else self.patient

    @property
    def cluster_count(self) -> int:
        """The number of independent units."""
        return self.survey.unit_count if self.survey else self.patient_count

    @property
    def degrees_of_freedom(self) -> int:
        """The degrees of freedom of a variance between clusters."""
        return self.survey.degrees_of_freedom if self.survey else max(self.patient_count - 1, 1)

    @property
    def known_rate(self) -> float | None:
        """The event rate of these rows' population, where it is known without error."""
        return None

    @property
    def unstratified(self) -> Design:
        """The design as if the numbers of each outcome were random, as they usually are."""
        return self

    @property
    def intercept_shift_variance(self) -> float:
        """The variance of a shift in all log odds that a known prevalence rules out."""
        return 0

    def compute_outcome_means(self, influence: Floats) -> Floats:
        """Return what a known prevalence subtracts from `influence`, for (non-event, event)."""
        return np.zeros(2)

    @cached_property
    def expanded_row_count(self) -> int:
        """The number of rows after expanding a table of counts."""
        return self.row_count if self.count is None else round(self.count.sum())

    @cached_property
    def patient_count(self) -> int:
        """The number of people."""
        return self.expanded_row_count if self.patient is None else int(self.patient.max()) + 1

    @cached_property
    def total_weight(self) -> float:
        """The sum of the weights."""
        return float(self.row_count if self.weight is None else self.weight.sum())

    @cached_property
    def effective_patient_count(self) -> float:
        """Kish's effective sample size, taking a patient's rows as one observation."""
        return self._count_effective_patients(np.ones(self.row_count, bool))

    @cached_property
    def has_dominant_row(self) -> bool:
        """Whether one patient's row holds nearly all the weight, so no variance is estimable.

        The same holds if all rows are in one sampling unit.
        """
        if self.survey and self.survey.unit_count == 1:
            return True
        if self.weight is None:
            return False
        max_weight = (self.weight / self.apply_counts()).max()
        return bool(max_weight > _MAX_ROW_WEIGHT_PROPORTION * self.total_weight)

    def apply_counts(self, values: Floats | float = 1) -> Floats:
        """Return `values` times each row's patient count, which is 1 without a table of counts."""
        return as_array((np.ones(self.row_count) if self.count is None else self.count) * values)

    def apply_weights(self, values: Floats | Mask) -> Floats:
        """Return `values` times each row's weight."""
        return np.asarray(values, float) if self.weight is None else self.weight * values

    def compute_mean(self, values: Floats | Mask) -> float:
        """Return the weighted mean of `values`, which has one element per row."""
        return float(self.apply_weights(values).sum()) / self.total_weight

    def compute_baseline_mean(self, values: Floats) -> float:
        """Return the weighted mean of `values` that are known even for censored rows."""
        return self.compute_mean(values)

    def compute_critical_value(self, confidence_level: float) -> float:
        """Return the number of standard errors in each arm of an interval at `confidence_level`.

        A sandwich variance uses Student's t with Bessel's correction. The patients with the rarer
        outcome contribute most of the variance, so they limit the degrees of freedom. This rule is
        calcheck's own, and unpublished. A survey's variance includes Bessel's correction, and its
        quantile is at least that of the design's degrees of freedom.
        """
        if self.is_simple:
            return NormalDist().inv_cdf((1 + confidence_level) / 2)

        patient_count = self.effective_patient_count
        if minority_count := self.effective_minority_count:
            patient_count = min(patient_count, max(minority_count, _MIN_EFFECTIVE_PATIENTS))
        df = max(patient_count - 1, 1)
        probability = (1 + confidence_level) / 2
        value = float(stdtrit(df, probability) * np.sqrt((df + 1) / df))
        if self.survey:
            return max(value, float(stdtrit(self.degrees_of_freedom, probability)))
        return value

    def compute_covariance(self, *influences: Floats) -> Floats:
        """Return the sandwich covariance of statistics with the given row `influences`."""
        totals = [self._sum_by_cluster(influence) for influence in influences]
        matrix = np.array(totals) if len(totals) > 1 else totals[0][None]  # One needs no copy.
        return as_array(matrix @ matrix.T / self.total_weight**2)

    def compute_sandwich(self, bread: Floats, scores: Iterable[Floats]) -> Floats:
        """Return the robust covariance of a model's coefficients (Liang and Zeger 1986).

        `bread` is their model-based covariance, and `scores` holds each row's unweighted score
        for each coefficient.
        """
        return as_array(bread @ self.compute_covariance(*scores) @ bread * self.total_weight**2)

    def compute_standard_error(self, influence: Floats) -> float:
        """Return the sandwich standard error of a statistic with the given row `influence`."""
        return float(np.sqrt(self.compute_covariance(influence)[0, 0]))

    def compute_error_terms(self, influence: Floats) -> Floats:
        """Return each cluster's term for `influence`. Their norm is the standard error.

        Terms from several designs of the same rows can be added, as those of several horizons are.
        """
        return self._sum_by_cluster(influence) / self.total_weight

    def compute_error_with_baseline(self, influence: Floats, baseline_influence: Floats) -> float:
        """Return the standard error for `influence` plus an uncensored `baseline_influence`."""
        return self.compute_standard_error(influence + baseline_influence)

    def compute_skewness(self, influence: Floats) -> float:
        """Return the skewness of a statistic with the given row `influence`."""
        totals = self._sum_by_patient(influence)
        cubed_error = float(totals @ totals) ** 1.5
        return float(np.einsum("i,i,i", totals, totals, totals)) / cubed_error if cubed_error else 0

    def compute_cell_products(self, cell: Ints, values: Floats, cell_count: int) -> Floats:
        """Return the sum over patients of the outer product of their weighted cell totals.

        `cell` assigns each of `values` to one of `cell_count` cells. The result gives the sandwich
        variance of any statistic that is linear in the cell totals.
        """
        weighted = self.apply_weights(values)
        if self.survey:
            return self.survey.compute_cell_products(cell, weighted, cell_count)
        if self.patient is None:
            return np.diag(np.bincount(cell, weighted**2, cell_count)).astype(float)

        totals = csr_array((weighted, (self.patient, cell)), shape=(self.patient_count, cell_count))
        return as_array((totals.T @ totals).toarray())

    def _count_effective_patients(self, mask: Mask) -> float:
        if self.is_simple or not mask.any():
            return int(np.count_nonzero(mask))
        sizes = self._sum_by_patient(mask)
        return float(sizes.sum() ** 2 / (sizes @ sizes))

    def _sum_by_cluster(self, influence: Floats) -> Floats:
        """Return terms whose sum of squares is the variance of the total of `influence`."""
        if self.survey:
            return self.survey.compute_error_terms(self._compute_contributions(influence))
        return self._sum_by_patient(influence)

    def _compute_contributions(self, values: Floats | Mask) -> Floats:
        return self.apply_weights(values)

    def _sum_by_patient(self, values: Floats | Mask) -> Floats:
        weighted = self.apply_weights(values)
        if self.patient is None:
            return weighted
        return np.asarray(np.bincount(self.patient, weighted), float)


def count_selected_rows(mask: Mask, count: Floats | None) -> int:
    """Return the number of rows in `mask`, each repeated `count` times if that is given."""
    return int(np.count_nonzero(mask)) if count is None else round(float(count @ mask))


def select_at_ranks(sorted_values: Floats, count: Floats | None, ranks: Ints) -> Floats:
    """Return `sorted_values` at the zero-based `ranks`, after repeating each `count` times."""
    indices = ranks if count is None else np.searchsorted(count.cumsum(), ranks, "right")
    return sorted_values[indices]


def scale_to_whole_units(weight: Floats, count: Floats | None = None) -> Floats:
    """Return `weight` rescaled to row counts, which loess and quantiles need.

    Dividing by the common unit makes the scale irrelevant, and integer weights equivalent to
    repeated rows. Without a common unit, the mean (weighted by `count`) becomes a large count.
    """
    ratio = weight / weight.min()
    for divisor in range(1, _MAX_DIVISOR + 1):
        if _is_integral(ratio[:100] * divisor) and _is_integral(ratio * divisor):
            return as_array(np.rint(ratio * divisor))
    return as_array(weight / np.average(weight, weights=count) * _FINE_UNITS_PER_ROW)


def _is_integral(values: Floats) -> bool:
    return bool(values.max() < 1e7 and np.abs(values - np.rint(values)).max() < 1e-7)


def _encode_repeated_keys(keys: Ints) -> Ints | None:
    """Return consecutive codes for `keys`, or None if no key repeats."""
    sorted_keys = np.sort(keys)
    return encode_keys(keys) if (sorted_keys[1:] == sorted_keys[:-1]).any() else None
