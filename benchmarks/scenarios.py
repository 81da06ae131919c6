"""Simulated validation studies whose truth is known."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtri

from calcheck.stats.design import Design

SD = 1.3
SHAPES = {
    "perfect": lambda x, mean: x,
    "shifted": lambda x, mean: x - 0.4,
    "overfitted": lambda x, mean: mean + 0.7 * (x - mean),
    "underfitted": lambda x, mean: mean + 1.3 * (x - mean),
    "wavy": lambda x, mean: x + 0.4 * np.sin(2 * (x - mean)),
}
# No method or threshold was tuned on these shapes, so they validate those choices.
HOLDOUT_SHAPES = {
    "class-weighted": lambda x, mean: x - 1.5,
    "weak": lambda x, mean: mean + 0.4 * (x - mean),
    "kinked": lambda x, mean: x + 0.5 * np.maximum(x - mean, 0),
}
_TRUE_LOG_ODDS = SHAPES | HOLDOUT_SHAPES
# A lattice of this size is more exact than a million random points.
_LATTICE_SIZE = 50_000


@dataclass(frozen=True)
class Study:
    """Outcomes, two models' risks, the true risks, and any weights or ids."""

    outcome: np.ndarray
    risk: np.ndarray
    rival: np.ndarray
    truth: np.ndarray
    design_columns: dict

    @property
    def design(self):
        """The weights and ids as a `Design`."""
        return Design.from_arrays(
            len(self.risk), self.design_columns.get("weight"), self.design_columns.get("id")
        )


@dataclass(frozen=True)
class Scenario:
    """`kind` is plain, tied, score, repeated, survey, weighted or case-control."""

    n: int
    rate: float
    shape: str
    kind: str = "plain"

    def __str__(self):
        return f"n = {self.n:,}, {self.rate:.0%} events, {self.shape}, {self.kind}"

    @property
    def risk_range(self):
        """From half to twice the odds of the event rate."""
        return tuple(expit(logit(self.rate) + np.log([0.5, 2])))

    def draw_study(self, rng):
        """Return one study, drawn from `rng`."""
        if self.kind in {"weighted", "case-control"}:
            return self._draw_subsample(rng)
        if self.kind == "survey":  # Weights that are unrelated to risk and outcome.
            weight = rng.lognormal(0, 0.8, self.n)
            return replace(self.draw_population(rng, self.n), design_columns={"weight": weight})
        if self.kind != "repeated":
            return self.draw_population(rng, self.n)
        # Patients have 1 to 9 rows, with similar risks and strongly correlated outcomes.
        patient = np.repeat(np.arange(self.n), rng.integers(1, 10, self.n))[: self.n]
        score = 0.9 * rng.normal(size=self.n)[patient] + np.sqrt(0.19) * rng.normal(size=self.n)
        study = self._build_study(score, rng.random(self.n)[patient], rng.normal(size=self.n))
        return replace(study, design_columns={"id": patient})

    def draw_population(self, rng, row_count):
        """Return a study of `row_count` independent, unweighted rows from `rng`."""
        return self._build_study(
            rng.normal(size=row_count), rng.random(row_count), rng.normal(size=row_count)
        )

    def build_population_lattice(self):
        """Return the population's risks on a golden-ratio lattice, with placeholder outcomes."""
        steps = np.arange(_LATTICE_SIZE) + 0.5
        return self._build_study(
            ndtri(steps / _LATTICE_SIZE), 0, ndtri(steps * (np.sqrt(5) - 1) / 2 % 1)
        )

    def _build_study(self, score, uniform, noise):
        mean = _solve_mean_log_odds(self.rate, self.shape)
        if self.kind == "score":
            score = np.clip(np.rint(score / 0.8), -2, 3) * 0.8
        risk = expit(mean + SD * score)
        if self.kind == "tied":
            risk = np.clip(risk.round(2), 0.01, 0.99)
        truth = expit(_TRUE_LOG_ODDS[self.shape](logit(risk), mean))
        rival = expit(logit(risk) + 0.5 * noise)
        return Study(uniform < truth, risk, rival, truth, {})

    def _draw_subsample(self, rng):
        """Sample every event, and either 2% of non-events or a proportion that rises with risk."""
        candidates = self.draw_population(rng, (12 if self.kind == "weighted" else 50) * self.n)
        control_probability = (
            np.where(candidates.risk > self.rate, 0.3, 0.15) if self.kind == "weighted" else 0.02
        )
        sampling_probability = np.where(candidates.outcome, 1, control_probability)
        rows = np.flatnonzero(rng.random(len(sampling_probability)) < sampling_probability)[
            : self.n
        ]
        columns = (candidates.outcome, candidates.risk, candidates.rival, candidates.truth)
        return Study(
            *(column[rows] for column in columns), {"weight": 1 / sampling_probability[rows]}
        )


def compute_true_measures(risk, truth, threshold):
    """Return the measures of `risk` given the true risks `truth`, without calcheck's code.

    Net benefit is at `threshold`.
    """
    x = logit(risk)
    intercept = brentq(lambda a: (truth - expit(a + x)).mean(), -10, 10)
    columns, coefficients = np.array([np.ones_like(x), x]), np.array([logit(truth.mean()), 0])
    for _ in range(15):
        fitted = expit(coefficients @ columns)
        information = (columns * fitted * (1 - fitted)) @ columns.T
        coefficients = (
            coefficients + np.linalg.lstsq(information, columns @ (truth - fitted), rcond=None)[0]
        )
    prediction_index = np.unique(risk, return_inverse=True)[1]
    events, non_events = (
        np.bincount(prediction_index, truth),
        np.bincount(prediction_index, 1 - truth),
    )
    rate, brier = truth.mean(), (truth * (1 - risk) ** 2 + (1 - truth) * risk**2).mean()
    return {
        "intercept": intercept,
        "joint_intercept": coefficients[0],
        "slope": coefficients[1],
        "event_rate": rate,
        "oe_ratio": rate / risk.mean(),
        "auc": events @ (non_events.cumsum() - non_events / 2) / (events.sum() * non_events.sum()),
        "average_precision": events[::-1]
        @ (events[::-1].cumsum() / (events + non_events)[::-1].cumsum())
        / events.sum(),
        "brier": brier,
        "brier_null": rate * (1 - rate),
        "brier_scaled": 1 - brier / (rate * (1 - rate)),
        "log_loss": -(truth * np.log(risk) + (1 - truth) * np.log1p(-risk)).mean(),
        "net_benefit": ((risk >= threshold) * (truth - threshold) / (1 - threshold)).mean(),
    }


@cache
def _solve_mean_log_odds(rate, shape):
    score = np.random.default_rng(0).normal(size=50_000)
    return brentq(
        lambda mean: expit(_TRUE_LOG_ODDS[shape](mean + SD * score, mean)).mean() - rate, -12, 12
    )
