"""The precision of a planned validation study (Riley et al. 2021, Stat Med 40:4230).

Each `compute_*_error` function gives a large-sample standard error for a simple random sample of n
independent patients. Expectations over the risks are sums over a grid, where the paper simulates.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from math import sinh
from statistics import NormalDist

import numpy as np

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.measures.auc import compute_auc
from calcheck.stats.numerics import expit, logit, softplus
from calcheck.stats.prediction_table import PredictionTable

# A threshold cuts the grid between two nodes, so the error in sensitivity and specificity falls
# only with the spacing. This many nodes keep it near 1e-4 or less, in milliseconds.
_NODE_COUNT = 200_001
# The grid leaves out 1e-19 of a normal tail, and about exp(-20) = 2e-9 of an exponential one.
_NORMAL_TAIL, _EXPONENTIAL_TAIL = 9, 20
# From the minimum that can contain both outcomes to more than any population.
_SAMPLE_SIZES = range(2, 10**13)
# Keeps sinh finite for a tiny study of a rare event. A width of exp(100) meets no target.
_MAX_LOG_MARGIN = 100


@dataclass(frozen=True)
class RiskDistribution:
    """Predicted risks in ascending order, each with its proportion of the population.

    They are the nodes of a quadrature on the log odds, or a pilot's own values. Whatever is derived
    from them assumes calibration: a patient with risk p has the event with probability p.
    """

    risk: Floats
    log_odds: Floats
    proportion: Floats

    @classmethod
    def from_pilot(cls, table: PredictionTable) -> RiskDistribution:
        """Return the empirical distribution of the predictions in `table`, with their weights."""
        return cls(table.risk, table.log_odds, table.total / table.total.sum())

    @classmethod
    def from_normal(cls, mean: float, sd: float) -> RiskDistribution:
        """Return the distribution whose log odds are normal with `mean` and `sd`."""
        return cls._from_log_density(
            lambda x: -(((x - mean) / sd) ** 2) / 2, mean, _NORMAL_TAIL * sd
        )

    @classmethod
    def from_beta(cls, a: float, b: float) -> RiskDistribution:
        """Return the Beta(`a`, `b`) distribution of risks.

        On the log odds the density is proportional to p^a (1 - p)^b. Its mode is log(a / b), its
        variance about 1/a + 1/b, and its tails fall exponentially at the rates a and b.
        """
        half_width = _NORMAL_TAIL * np.sqrt(1 / a + 1 / b) + _EXPONENTIAL_TAIL / min(a, b)
        return cls._from_log_density(
            lambda x: -a * softplus(-x) - b * softplus(x), np.log(a / b), half_width
        )

    @classmethod
    def from_binormal(cls, prevalence: float, auc: float) -> RiskDistribution:
        """Return the calibrated risks with this `prevalence` and `auc` under the binormal model.

        The log odds are normal with one variance s^2 among both events and non-events, where s =
        sqrt(2) Phi^-1(AUC). Calibration then puts the two means at logit(prevalence) plus and minus
        s^2 / 2 (Austin and Steyerberg 2012, BMC Med Res Methodol 12:82).
        """
        sd, centre = np.sqrt(2) * NormalDist().inv_cdf(auc), float(logit(prevalence))

        def compute_log_density(x: Floats) -> Floats:
            # The non-events' density, over the chance of being one.
            return as_array(softplus(x) - ((x - centre + sd**2 / 2) / sd) ** 2 / 2)

        return cls._from_log_density(compute_log_density, centre, sd**2 / 2 + _NORMAL_TAIL * sd)

    @classmethod
    def _from_log_density(
        cls, log_density: Callable[[Floats], Floats], centre: float, half_width: float
    ) -> RiskDistribution:
        nodes = np.linspace(centre - half_width, centre + half_width, _NODE_COUNT)
        log_densities = log_density(nodes)
        density = np.exp(log_densities - log_densities.max())
        return cls(expit(nodes), nodes, density / density.sum())

    @property
    def mean_risk(self) -> float:
        """The event rate, if the risks are calibrated."""
        return float(self.proportion @ self.risk)

    @property
    def auc(self) -> float:
        """The AUC, if the risks are calibrated."""
        events = self.proportion * self.risk
        return compute_auc(PredictionTable(self.risk, self.log_odds, events, self.proportion))

    def compute_accuracy(self, threshold: float) -> tuple[float, float]:
        """Return the sensitivity and specificity of treating risks p of at least `threshold`.

        For calibrated risks they are E[p; treated] / E[p] and E[1 - p; untreated] / E[1 - p].
        """
        is_treated = self.risk >= threshold
        true_positives = float(self.proportion @ np.where(is_treated, self.risk, 0))
        true_negatives = float(self.proportion @ np.where(is_treated, 0, 1 - self.risk))
        return true_positives / self.mean_risk, true_negatives / (1 - self.mean_risk)

    def compute_information(self) -> tuple[float, float]:
        """Return one patient's Fisher information on the calibration intercept and on the slope.

        With w = p (1 - p) and log odds x, they are E[w] for the intercept with x as an offset, and
        E[w x^2] - E[w x]^2 / E[w] for the slope with its intercept estimated too. Both are taken at
        intercept 0 and slope 1.
        """
        weight = self.proportion * expit(self.log_odds) * expit(-self.log_odds)
        centred = self.log_odds - np.average(self.log_odds, weights=weight)
        return float(weight.sum()), float(weight @ centred**2)


def find_min_sample_size(width: Callable[[float], float], target: float) -> int | None:
    """Return the smallest size whose interval `width` is at most `target`, or None if none is.

    The search is a bisection, so `width` must fall as the size grows.
    """
    index = bisect_left(_SAMPLE_SIZES, True, key=lambda n: width(n) <= target)
    return _SAMPLE_SIZES[index] if index < len(_SAMPLE_SIZES) else None


def compute_wald_width(standard_error: float, confidence_level: float) -> float:
    """Return the width 2 z `standard_error` of a Wald interval at `confidence_level`."""
    return 2 * NormalDist().inv_cdf((1 + confidence_level) / 2) * standard_error


def compute_oe_width(n: float, prevalence: float, oe: float, confidence_level: float) -> float:
    """Return the width of the log-scale Wald interval for the ratio `oe`, at `confidence_level`.

    The limits are O:E exp(-z SE) and O:E exp(z SE), so they lie 2 O:E sinh(z SE) apart, where SE is
    that of `n` patients at this `prevalence`.
    """
    margin = compute_wald_width(compute_log_oe_error(n, prevalence), confidence_level) / 2
    return 2 * oe * sinh(min(margin, _MAX_LOG_MARGIN))


def compute_log_oe_error(n: float, prevalence: float) -> float:
    """Return the standard error of log O:E, sqrt((1 - `prevalence`) / (`n` `prevalence`)).

    This is the delta method for a binomial count of events, with the expected count taken as fixed
    (Riley et al. 2021).
    """
    return float(np.sqrt((1 - prevalence) / (prevalence * n)))


def compute_coefficient_error(n: float, information: float) -> float:
    """Return the standard error of the intercept or slope, 1 / sqrt(`n` `information`).

    `information` is one patient's, from `RiskDistribution.compute_information`, so the model is
    assumed to be calibrated (Riley et al. 2021).
    """
    return float(1 / np.sqrt(n * information))


def compute_auc_error(n: float, prevalence: float, auc: float) -> float:
    """Return the standard error of an `auc` of C, for `n` patients at this `prevalence`.

    The variance is C (1 - C) [1 + (n/2 - 1) ((1 - C) / (2 - C) + C / (1 + C))] over the number of
    pairs of an event and a non-event (Newcombe 2006, Stat Med 25:559). It is Hanley and McNeil's
    approximation made symmetric in the two groups, and needs no distribution of risks.
    """
    pair_factor = 1 + (n / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
    return float(np.sqrt(auc * (1 - auc) * pair_factor / (prevalence * (1 - prevalence))) / n)


def compute_net_benefit_error(
    n: float, prevalence: float, threshold: float, accuracy: tuple[float, float]
) -> float:
    """Return the standard error of standardised net benefit at `threshold`, for `n` patients.

    That is sensitivity - w (1 - specificity), where w is the odds of the threshold over the odds of
    the event, and `accuracy` holds the sensitivity and specificity. The delta method allows for the
    sampling error of both and of `prevalence`, as in a cohort study (Marsh et al. 2020,
    Biometrics).
    """
    (sensitivity, specificity), non_event_rate = accuracy, 1 - prevalence
    harm_weight = non_event_rate / prevalence * threshold / (1 - threshold)
    benefit_variance = sensitivity * (1 - sensitivity) / prevalence
    harm_variance = (1 - specificity) * (specificity + (1 - specificity) / prevalence)
    return float(np.sqrt((benefit_variance + harm_weight**2 * harm_variance / non_event_rate) / n))
