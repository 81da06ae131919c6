"""The measures that are pooled, from each centre's rows to the mean and spread across centres."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from calcheck.stats.arrays import Floats, maximum, minimum
from calcheck.stats.estimate import Estimate
from calcheck.stats.numerics import MIN_DIVISOR, expit
from calcheck.stats.pooling.likelihoods import (
    PARAMETER_GRID,
    Centre,
    Likelihood,
    Likelihoods,
    build_auc_likelihoods,
    build_intercept_likelihoods,
    build_oe_ratio_likelihoods,
    build_slope_likelihoods,
)
from calcheck.stats.pooling.random_effects import (
    ScoreTable,
    compute_coarse_profile,
    compute_posterior_limits,
    maximise_marginal_likelihood,
)
from calcheck.stats.sample import Sample

MIN_CENTRE_COUNT = 3
# With fewer centres that have a finite estimate of their own, nothing bounds the SD.
MIN_FINITE_ESTIMATE_COUNT = 2
# Patients with the rarer outcome that give a sandwich variance to within about a quarter.
_MIN_DISPERSION_MINORITY_COUNT = 30
# The sandwich variance of a separated centre is near 0, which would give it all the weight.
_MIN_RELATIVE_DISPERSION = 0.25


class PoolingModel(NamedTuple):
    """A measure's likelihoods, and the scale on which it is normal across centres.

    A quasi-likelihood needs its dispersion estimated even from independent rows.
    """

    build_likelihoods: Callable[[Sequence[Centre]], Likelihoods]
    scale: str | None = None
    inverse_link: Callable[[Floats], Floats] = np.asarray
    is_quasi: bool = False


POOLING_MODELS = {
    "intercept": PoolingModel(build_intercept_likelihoods),
    "slope": PoolingModel(build_slope_likelihoods),
    "oe_ratio": PoolingModel(build_oe_ratio_likelihoods, "log", np.exp, is_quasi=True),
    "auc": PoolingModel(build_auc_likelihoods, "logit", expit, is_quasi=True),
}


class PooledMeasure(NamedTuple):
    """A measure's number of informative `centres`, mean, prediction interval, SD and I²."""

    centres: int
    mean: Estimate = Estimate()
    new_centre: Estimate = Estimate()
    tau: float | None = None
    i_squared: float | None = None


def pool_measures(
    samples: Sequence[Sample], *, confidence_level: float
) -> dict[str, PooledMeasure]:
    """Return each of `POOLING_MODELS` pooled over the centres' `samples`, at `confidence_level`.

    The centres' true values are taken as independent and normal on the measure's scale, whatever
    the centres' sizes. The mean and SD maximise the marginal likelihood of the outcomes, so
    centres with few or no events count without bias (Stijnen et al. 2010, Stat Med 29:3046).
    """
    centres = [Centre(sample) for sample in samples]
    return {
        measure: _pool_measure(model, centres, confidence_level)
        for measure, model in POOLING_MODELS.items()
    }


def _pool_measure(
    model: PoolingModel, centres: Sequence[Centre], confidence_level: float
) -> PooledMeasure:
    likelihoods, origin, unit = model.build_likelihoods(centres)
    finite_count = sum(likelihood.has_finite_estimate for likelihood in likelihoods)
    if len(likelihoods) < MIN_CENTRE_COUNT or finite_count < MIN_FINITE_ESTIMATE_COUNT:
        return PooledMeasure(len(likelihoods))
    table = _build_score_table(likelihoods, np.ones(len(likelihoods)))
    if model.is_quasi or not all(centre.sample.design.is_simple for centre in centres):
        table = _build_score_table(likelihoods, _estimate_dispersions(likelihoods, table))
    return fit_random_effects(table, origin, unit, confidence_level, model.inverse_link)


def fit_random_effects(
    table: ScoreTable,
    origin: float,
    unit: float,
    confidence_level: float,
    inverse_link: Callable[[Floats], Floats] = np.asarray,
) -> PooledMeasure:
    """Return `inverse_link(origin + unit * x)` at `confidence_level`, for the x of `table`."""
    profile = compute_coarse_profile(table)
    mean, sd = maximise_marginal_likelihood(table, profile)
    with np.errstate(over="ignore"):
        limits = compute_posterior_limits(table, profile, confidence_level)
        values = np.array([[mean, min(low, mean), max(high, mean)] for low, high in limits])
        estimates = inverse_link(origin + unit * values)
    pooled_mean, new_centre = (Estimate.from_values(*estimate) for estimate in estimates)
    i_squared = _compute_i_squared(table, mean, sd)
    return PooledMeasure(len(table.scores), pooled_mean, new_centre, float(unit * sd), i_squared)


def _compute_i_squared(table: ScoreTable, mean: float, sd: float) -> float:
    """Return the proportion of a typical centre's variance that is due to `sd`.

    The typical sampling variance is that of Higgins and Thompson (2002), with each centre's
    information at its shrunken estimate as its weight.
    """
    if not sd:
        return 0.0
    _, (weights,) = table.find_modes(np.array([mean]), np.array([sd]))
    between = sd**2 * (weights.sum() ** 2 - weights @ weights)
    return float(between / (between + (len(weights) - 1) * weights.sum() + MIN_DIVISOR))


def _build_score_table(likelihoods: Sequence[Likelihood], dispersions: Floats) -> ScoreTable:
    """Return scores that decrease through 0 within the grid, so each likelihood is integrable."""
    scores = np.array([likelihood.scores for likelihood in likelihoods]) / dispersions[:, None]
    scores += [likelihood.adjustment for likelihood in likelihoods]
    middle = len(PARAMETER_GRID) // 2
    scores[:, middle:] = np.minimum.accumulate(scores[:, middle:], axis=1)
    scores[:, middle::-1] = np.maximum.accumulate(scores[:, middle::-1], axis=1)
    scores[:, 0], scores[:, -1] = maximum(scores[:, 0], 0), minimum(scores[:, -1], 0)
    return ScoreTable(PARAMETER_GRID, scores)


def _estimate_dispersions(likelihoods: Sequence[Likelihood], table: ScoreTable) -> Floats:
    """Return each score's sandwich variance over its information (Rao and Scott 1981).

    Both are taken at the centre's shrunken estimate. Small centres share one ratio, because their
    own would follow their outcomes and so bias the mean.
    """
    profile = compute_coarse_profile(table)
    best = [profile.log_likelihood.argmax()]
    (modes,), (information,) = table.find_modes(profile.mean[best], profile.sd[best])
    pairs = zip(likelihoods, np.clip(modes, PARAMETER_GRID[0], PARAMETER_GRID[-1]), strict=True)
    variance = np.array([likelihood.compute_score_error(mode) ** 2 for likelihood, mode in pairs])
    if not (variance.any() and information.any()):
        return np.ones(len(likelihoods))
    dispersions = np.full(len(likelihoods), variance.sum() / information.sum())
    samples = [likelihood.centre.sample for likelihood in likelihoods]
    minority_counts = np.array([sample.design.effective_minority_count for sample in samples])
    is_large = (minority_counts >= _MIN_DISPERSION_MINORITY_COUNT) & (information > 0)
    floor = _MIN_RELATIVE_DISPERSION * dispersions[is_large]
    dispersions[is_large] = maximum(variance[is_large] / information[is_large], floor)
    # Cases sampled without any of the heavier controls are worth no more than their number.
    only_events = np.array([sample.event_rate >= 1 for sample in samples])
    return np.where(only_events, maximum(dispersions, 1), dispersions)
