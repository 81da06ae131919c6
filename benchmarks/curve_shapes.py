"""Models whose true calibration curve is known, and validation samples drawn from them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit, logit
from scipy.stats import beta, binom, norm


def make_logit_normal(mean, sd):
    """Return a map from a standard normal score to a risk with log odds of `mean` and `sd`."""
    return lambda score: expit(mean + sd * score)


def make_log_odds_curve(function):
    """Return a map between risks that applies `function` to the log odds."""
    return lambda risk: expit(function(logit(risk)))


def make_vote_proportion(mean, sd, tree_count):
    """Return `make_logit_normal(mean, sd)` rounded to votes of `tree_count` trees, often 0."""
    return lambda score: np.rint(tree_count * expit(mean + sd * score)) / tree_count


# Each shape is the distribution of the predictions, and the true risk at each prediction.
SHAPES = {
    "perfect": (make_logit_normal(-1.5, 1.3), lambda p: p),
    "rare": (make_logit_normal(-4.5, 1.2), make_log_odds_curve(lambda x: x - 0.3)),
    "class-weighted": (make_logit_normal(-1, 1.8), make_log_odds_curve(lambda x: x - 3.5)),
    "overconfident": (make_logit_normal(-3, 4), make_log_odds_curve(lambda x: 0.45 * x)),
    "underconfident": (make_logit_normal(-1, 0.6), make_log_odds_curve(lambda x: 1.9 * x + 0.5)),
    "forest": (make_vote_proportion(-1.5, 2.4, 100), lambda p: 0.03 + 0.9 * p**1.2),
    "floor": (make_logit_normal(-2.5, 2), lambda p: 0.04 + 0.96 * p),
    "plateau": (make_logit_normal(-1, 1.5), lambda p: np.minimum(p, 0.5)),
    "kink": (
        make_logit_normal(-1.5, 1.3),
        make_log_odds_curve(lambda x: np.minimum(x, 0.3 * x - 0.7)),
    ),
    "bump": (
        make_logit_normal(-1.5, 1.3),
        make_log_odds_curve(lambda x: x + 0.8 * np.exp(-((x + 1) ** 2) / 0.32)),
    ),
    "waves": (
        make_logit_normal(-1.5, 1.3),
        make_log_odds_curve(lambda x: x + 0.4 * np.sin(2 * x + 3)),
    ),
    "score": (lambda score: expit(np.clip(np.rint(score / 0.8), -2, 3) - 1.5), lambda p: p**1.15),
    "label noise": (make_logit_normal(-1, 3.5), lambda p: 0.05 + 0.85 * p),
    "ripples": (make_logit_normal(0, 1.6), lambda p: p + 0.03 * np.sin(4 * np.pi * p)),
}
# These played no part in choosing the method.
UNSEEN_SHAPES = {
    "case-control": (
        lambda score: beta.ppf(norm.cdf(score), 2, 2),
        lambda p: p / (p + 6 * (1 - p)),
    ),
    "two groups": (lambda score: expit(0.7 * score - 2.5 + 3 * (score > 0.8)), lambda p: p**0.85),
    "noisy labels": (make_logit_normal(-2, 2.8), lambda p: 0.02 + 0.9 * p),
    "steps": (
        make_logit_normal(-0.5, 1.4),
        make_log_odds_curve(lambda x: x - 0.25 * np.sin(2.5 * x)),
    ),
    "arch": (make_logit_normal(-0.8, 1.2), make_log_odds_curve(lambda x: x - 0.2 * x**2)),
    "dip": (
        make_logit_normal(-2, 1.1),
        lambda p: p * (1 - 0.4 * np.exp(-(((p - 0.15) / 0.06) ** 2))),
    ),
    "small forest": (make_vote_proportion(-2.5, 2, 25), lambda p: 0.015 + 0.8 * p),
    "long score": (lambda score: expit(0.35 * binom.ppf(norm.cdf(score), 16, 0.4) - 4), np.sqrt),
}
# Larger samples are binned to this many predictions, which bounds the cost of a run.
MAX_DISTINCT_PREDICTIONS = 20_000


@dataclass(frozen=True)
class CurveScenario:
    """`design` is plain, repeated, weighted or case-control."""

    shape: str
    n: int
    design: str = "plain"

    def __str__(self):
        return f"{self.shape}, n = {self.n:,}" + (
            "" if self.design == "plain" else f", {self.design}"
        )

    def predict_risk(self, score):
        """Return the prediction at each standard normal `score`."""
        return (SHAPES | UNSEEN_SHAPES)[self.shape][0](score)

    def compute_true_risk(self, risk):
        """Return the true risk at each predicted `risk`."""
        return (SHAPES | UNSEEN_SHAPES)[self.shape][1](risk)

    @cache  # noqa: B019
    def compute_population_risks(self):
        """Return predictions at evenly spaced quantiles of the population."""
        return self.predict_risk(norm.ppf((np.arange(200_000) + 0.5) / 200_000))

    @cache  # noqa: B019
    def compute_population_errors(self, low=0, high=1):
        """Return the population's ICI, E50 and E90, over predictions from `low` to `high`."""
        risk = self.compute_population_risks()
        errors = np.abs(self.compute_true_risk(risk) - risk)[(low <= risk) & (risk <= high)]
        return errors.mean(), *np.quantile(errors, [0.5, 0.9])

    def draw_rows(self, rng):
        """Return outcomes, predictions, and any weights or ids by keyword, drawn from `rng`."""
        if self.design == "repeated":
            # Patients have 1 to 9 rows, with similar risks and strongly correlated outcomes.
            patient = np.repeat(np.arange(self.n), rng.integers(1, 10, self.n))[: self.n]
            risk = self.predict_risk(
                0.9 * rng.normal(size=self.n)[patient] + np.sqrt(0.19) * rng.normal(size=self.n)
            )
            return (
                rng.random(self.n)[patient] < self.compute_true_risk(risk),
                risk,
                {"patient": patient},
            )
        candidate_count = self.n * {"plain": 1, "weighted": 6, "case-control": 20}[self.design]
        risk = self.predict_risk(rng.normal(size=candidate_count))
        outcome = rng.random(candidate_count) < self.compute_true_risk(risk)
        if self.design == "plain":
            return outcome, risk, {}
        control_probability = (
            np.where(risk > np.median(risk), 0.4, 0.2) if self.design == "weighted" else 0.05
        )
        sampling_probability = np.where(outcome, 1, control_probability)
        rows = np.flatnonzero(rng.random(candidate_count) < sampling_probability)[: self.n]
        return outcome[rows], risk[rows], {"weight": 1 / sampling_probability[rows]}

    def draw_counts(self, rng):
        """Return distinct predictions, with event and row counts from `rng`, for a large sample."""
        # Steps are even in the score, so that the tails keep their single patients.
        edges = np.linspace(-6, 6, MAX_DISTINCT_PREDICTIONS + 1)
        row_counts = rng.multinomial(self.n, np.diff(norm.cdf(edges)))
        risk, prediction_index = np.unique(
            self._compute_grid_risks()[row_counts > 0], return_inverse=True
        )
        total = np.bincount(prediction_index, row_counts[row_counts > 0])
        return (
            risk,
            rng.binomial(total.astype(int), self.compute_true_risk(risk)).astype(float),
            total,
        )

    @cache  # noqa: B019
    def _compute_grid_risks(self):
        return self.predict_risk(
            (np.arange(MAX_DISTINCT_PREDICTIONS) + 0.5) * 12 / MAX_DISTINCT_PREDICTIONS - 6
        )
