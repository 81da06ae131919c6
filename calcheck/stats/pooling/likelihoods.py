"""Each centre's likelihood for its intercept, slope, O:E ratio or AUC."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.influence import ByOutcome, Linearised
from calcheck.stats.logistic import compute_binomial_terms
from calcheck.stats.measures.auc import compute_auc, linearise_placements
from calcheck.stats.newton import LikelihoodPoint, maximise_likelihood
from calcheck.stats.numerics import MIN_DIVISOR, expit, logit
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.sample import Sample

# Log odds about a first estimate: 0.04 apart near it, and reaching 22 on each side.
PARAMETER_GRID = 0.3 * np.sinh(np.linspace(-5, 5, 71))
# Bins this fine move an intercept or slope by about 0.001.
_BIN_COUNT = 100
# Log odds closer than this differ by rounding alone.
_LOG_ODDS_TOLERANCE = 1e-9
# Fitted events must match observed ones to this proportion of the minority count.
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Centre:
    """A centre's rows, with totals scaled to its effective number of patients."""

    sample: Sample

    @cached_property
    def size(self) -> float:
        """Kish's effective number of patients."""
        design = self.sample.design
        return design.total_weight if design.is_simple else design.effective_patient_count

    @cached_property
    def bins(self) -> PredictionTable:
        """The binned predictions, with totals that sum to `size`."""
        table, scale = self.sample.table, self.size / self.sample.design.total_weight
        bins = table.merge_bins(table.compute_bin_starts(_BIN_COUNT))
        return PredictionTable(bins.risk, bins.log_odds, bins.events * scale, bins.total * scale)

    @property
    def events(self) -> float:
        """The events among `size` patients."""
        return self.size * self.sample.event_rate

    @cached_property
    def deviations(self) -> Floats:
        """Each bin's log odds less the centre's mean."""
        return as_array(self.bins.log_odds - self.bins.total @ self.bins.log_odds / self.size)

    def compute_score_error(self, fitted: Floats, covariate: Floats | float = 1) -> float:
        """Return the sandwich standard error of the sum of `covariate` x (outcome - `fitted`)."""
        residuals = ByOutcome(covariate * (1 - fitted), -covariate * fitted)
        return self.size * self.sample.compute_standard_error(Linearised(0, residuals.iter_blocks))


class Likelihood(NamedTuple):
    """The log-likelihood of one `centre`, as its derivative `scores` on `PARAMETER_GRID`.

    `compute_score_error` returns the score's sandwich standard error at a parameter value.
    `adjustment` is a term of the score that does not grow with the centre's size.
    """

    centre: Centre
    scores: Floats
    compute_score_error: Callable[[float], float]
    has_finite_estimate: bool
    adjustment: Floats = np.zeros(len(PARAMETER_GRID))


class Likelihoods(NamedTuple):
    """The `centres` that inform a parameter, which is `origin` + `unit` x a grid value."""

    centres: Sequence[Likelihood] = ()
    origin: float = 0
    unit: float = 1


def build_intercept_likelihoods(centres: Sequence[Centre]) -> Likelihoods:
    """Return the binomial likelihoods of all `centres`, with the predicted log odds as offset."""
    size, events = sum(centre.size for centre in centres), sum(centre.events for centre in centres)
    expected = sum(centre.bins.total @ expit(centre.bins.log_odds) for centre in centres)
    # Half an event keeps both log odds finite.
    origin = float(logit((events + 0.5) / (size + 1)) - logit((expected + 0.5) / (size + 1)))

    def build_likelihood(centre: Centre) -> Likelihood:
        bins, sample = centre.bins, centre.sample
        return Likelihood(
            centre,
            centre.events - expit(origin + PARAMETER_GRID[:, None] + bins.log_odds) @ bins.total,
            lambda value: centre.compute_score_error(expit(origin + value + sample.table.log_odds)),
            sample.has_both_outcomes,
        )

    return Likelihoods([build_likelihood(centre) for centre in centres], origin)


def build_oe_ratio_likelihoods(centres: Sequence[Centre]) -> Likelihoods:
    """Return Poisson likelihoods for the log O:E ratios of `centres` (Stijnen et al. 2010)."""
    centres = [centre for centre in centres if centre.sample.mean_risk > 0]
    expected = sum(centre.size * centre.sample.mean_risk for centre in centres)
    # Half an event keeps the logarithm finite.
    ratio = (sum(centre.events for centre in centres) + 0.5) / (expected + 0.5)

    def build_likelihood(centre: Centre) -> Likelihood:
        sample = centre.sample
        return Likelihood(
            centre,
            centre.events - ratio * np.exp(PARAMETER_GRID) * centre.size * sample.mean_risk,
            lambda value: centre.compute_score_error(ratio * np.exp(value) * sample.table.risk),
            centre.events > 0,
        )

    return Likelihoods([build_likelihood(centre) for centre in centres], float(np.log(ratio)))


def build_auc_likelihoods(centres: Sequence[Centre]) -> Likelihoods:
    """Return binomial quasi-likelihoods for the logit AUCs of the `centres` with both outcomes.

    The number of trials follows from Hanley and McNeil's variance in Newcombe's (2006) symmetric
    form. It is taken at the mean AUC, so that a centre's weight does not depend on its own.
    """
    centres = [centre for centre in centres if centre.sample.has_both_outcomes]
    aucs = [compute_auc(centre.sample.table) for centre in centres]
    mean_auc = (sum(aucs) + 0.5) / (len(aucs) + 1)
    pair_correlation = (1 - mean_auc) / (2 - mean_auc) + mean_auc / (1 + mean_auc)
    origin = float(logit(mean_auc))

    def build_likelihood(centre: Centre, auc: float) -> Likelihood:
        pairs = centre.events * (centre.size - centre.events)
        trials = pairs / (1 + (centre.size / 2 - 1) * pair_correlation)
        return Likelihood(
            centre,
            trials * (auc - expit(origin + PARAMETER_GRID)),
            lambda value: trials * _compute_auc_error(centre.sample, float(expit(origin + value))),
            0 < auc < 1,
        )

    return Likelihoods(list(map(build_likelihood, centres, aucs, strict=True)), origin)


def _compute_auc_error(sample: Sample, auc: float) -> float:
    """Return DeLong's standard error about the given `auc`, which exists even for one event."""
    return sample.compute_standard_error(linearise_placements(sample, auc))


def build_slope_likelihoods(centres: Sequence[Centre]) -> Likelihoods:
    """Return logistic likelihoods for the slopes of `centres`, conditional on their event counts.

    Conditioning removes the centre's intercept, and leaves nothing from a centre with one outcome.
    It is approximated by the modified profile likelihood (Barndorff-Nielsen 1983).
    """
    centres = [
        centre
        for centre in centres
        if centre.sample.has_both_outcomes and np.ptp(centre.bins.log_odds) > _LOG_ODDS_TOLERANCE
    ]
    if not centres:
        return Likelihoods()
    # The unit is a slope that moves a typical patient by one log odds, whatever the model's scale.
    spread = sum(float(centre.bins.total @ abs(centre.deviations)) for centre in centres)
    unit = sum(centre.size for centre in centres) / spread
    # One Newton step from a slope of 0.
    score = sum(float(centre.bins.events @ centre.deviations) for centre in centres)
    origin = score / sum(
        centre.sample.event_rate
        * (1 - centre.sample.event_rate)
        * float(centre.bins.total @ centre.deviations**2)
        for centre in centres
    )
    likelihoods = [_build_slope_likelihood(centre, origin, unit) for centre in centres]
    return Likelihoods(likelihoods, origin, unit)


def _build_slope_likelihood(centre: Centre, origin: float, unit: float) -> Likelihood:
    bins, table = centre.bins, centre.sample.table

    def profile_intercepts(values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        slope = origin + unit * values
        intercept = _solve_intercepts(slope[:, None] * bins.log_odds, centre)
        fitted = expit(intercept[:, None] + slope[:, None] * bins.log_odds)
        weights = bins.total * fitted * (1 - fitted) + MIN_DIVISOR
        return intercept, slope, fitted, weights / weights.sum(axis=1, keepdims=True)

    def compute_error(value: float) -> float:
        intercept, slope, _, weights = profile_intercepts(np.array([value]))
        covariate = unit * (table.log_odds - weights @ bins.log_odds)
        return centre.compute_score_error(expit(intercept + slope * table.log_odds), covariate)

    _, _, fitted, weights = profile_intercepts(PARAMETER_GRID)
    covariate = unit * (bins.log_odds - (weights @ bins.log_odds)[:, None])
    events, non_events = bins.log_odds[bins.events > 0], bins.log_odds[bins.non_events > 0]
    return Likelihood(
        centre,
        (covariate * (bins.events - bins.total * fitted)).sum(axis=1),
        compute_error,
        bool(events.min() < non_events.max(initial=-np.inf) and non_events.min() < events.max()),
        (covariate * weights * (0.5 - fitted)).sum(axis=1),
    )


def _solve_intercepts(offsets: Floats, centre: Centre) -> Floats:
    """Return, for each row of `offsets`, the intercept that reproduces the centre's event count."""
    total, events = centre.bins.total, centre.events
    target = logit(np.clip(centre.sample.event_rate, MIN_DIVISOR, np.nextafter(1, 0)))
    low, high = target - offsets.max(axis=1), target - offsets.min(axis=1)
    # Starting at the bin that separates the highest offsets from the rest suits steep slopes too.
    cut = np.searchsorted(total.cumsum()[:-1], [centre.size - events, events])
    intercept = -np.where(offsets[:, -1] > offsets[:, 0], offsets[:, cut[0]], offsets[:, cut[1]])
    tolerance = _TOLERANCE * min(events, centre.size - events)

    def evaluate(intercepts: Floats) -> LikelihoodPoint:
        log_odds = intercepts + offsets
        value, residuals, variances = compute_binomial_terms(log_odds, centre.bins.events, total)
        # The floor keeps the step finite where every risk rounds to 0 or 1.
        information = variances.sum(axis=1)[:, None, None] + np.finfo(float).eps
        return LikelihoodPoint(intercepts, value, residuals.sum(axis=1)[:, None], information)

    start = evaluate(np.clip(intercept, low, high)[:, None])
    result = maximise_likelihood(
        evaluate, start, [0], is_converged=lambda point, _: abs(point.score[:, 0]) <= tolerance
    )
    return result.point.coefficients[:, 0]
