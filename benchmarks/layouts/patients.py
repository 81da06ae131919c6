"""Simulated patients, the columns that describe them, and the true values of a file."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from benchmarks.layouts.vocabulary import LABELS, Vocabulary

HORIZON_DAYS = 365


@dataclass(frozen=True)
class Truth:
    """The values of one right analysis. With censoring, `oe_ratio` is a Kaplan-Meier estimate."""

    n: int
    events: int
    patients: int
    oe_ratio: float

    def matches(self, model):
        """Return whether `model`, an entry of `models` in result.json, has these values."""
        counts = (model["n"], model["events"], model["patients"])
        oe_ratio = model["metrics"]["oe_ratio"]["estimate"]
        if follow_up := model["follow_up"]:  # The main estimate lets censoring depend on the risk.
            oe_ratio = follow_up["cumulative_incidence"]["estimate"] / model["mean_prediction"]
        error = oe_ratio / self.oe_ratio - 1
        return counts == (self.n, self.events, self.patients) and abs(error) <= 1e-6


@dataclass(frozen=True)
class Layout:
    """A `table`, the `flags` that a user gives at first, and every right analysis of it.

    `remedy` holds the flags that lead to one of `truths`, or is None if the file must change.
    """

    table: pd.DataFrame
    flags: dict
    truths: list
    remedy: dict | None = field(default_factory=dict)


def compute_binary_truth(outcome, risk, patient_count=None):
    """Return the `Truth` of `outcome` and `risk`. By default each row is a patient."""
    row_count, event_count = len(outcome), int(outcome.sum())
    return Truth(row_count, event_count, patient_count or row_count, event_count / risk.sum())


def compute_censored_truth(status, days, risk):
    """Return the `Truth` of `risk` at `HORIZON_DAYS`, for `status` after `days` of follow-up."""
    event_days = days[(status == 1) & (days <= HORIZON_DAYS)]
    distinct_days, event_counts = np.unique(event_days, return_counts=True)
    at_risk = (days[:, None] >= distinct_days).sum(axis=0)
    observed = 1 - np.prod(1 - event_counts / at_risk)
    return Truth(len(days), len(event_days), len(days), observed / risk.mean())


class Patients:
    """`count` patients with calibrated risks around `mean_log_odds`, and a file's column names."""

    def __init__(self, pool, rng, count, mean_log_odds):
        self.rng, self.count = rng, count
        vocabulary = Vocabulary(pool, rng)
        self.draw_name, self.draw_labels = vocabulary.draw_name, vocabulary.draw_labels
        self.severity = rng.normal(size=count)
        self.risk = expit(mean_log_odds + rng.uniform(0.7, 1.3) * self.severity).round(5)
        self.outcome = (rng.random(count) < self.risk).astype(int)
        self.outcome[self.risk.argsort()[-6::2]] = 1  # Even the smallest file has three events.
        self.outcome_name, self.risk_name = self.draw_name("outcome"), self.draw_name("risk")
        self.flags = {"--outcome": self.outcome_name, "--prediction": self.risk_name}

    def perturb_risks(self, scale):
        """Return another model's risks, whose log odds have noise with the deviation `scale`."""
        noise = self.rng.normal(self.rng.normal(0, scale / 2), scale, self.count)
        return expit(logit(self.risk) + noise).round(5).clip(1e-5, 1 - 1e-5)

    def simulate_follow_up(self):
        """Return the status, the days to the event or censoring, and the days to censoring."""
        rng, count = self.rng, self.count
        event_days = np.ceil(rng.exponential(HORIZON_DAYS / -np.log1p(-self.risk)))
        censoring_days = [
            rng.uniform(20, 2.2 * HORIZON_DAYS, count),
            np.minimum(rng.exponential(1.6 * HORIZON_DAYS, count), HORIZON_DAYS + 1),
            np.minimum(rng.exponential(1.5 * HORIZON_DAYS, count), rng.uniform(300, 900, count)),
        ][rng.integers(3)]
        censoring_days = np.ceil(censoring_days).astype(int)
        days = np.minimum(event_days, censoring_days).astype(int)
        return (event_days <= censoring_days).astype(int), days, censoring_days

    def draw_identifiers(self):
        """Return a distinct identifier for each patient."""
        numbers = np.arange(self.count)
        return [
            numbers + self.rng.integers(2),
            self.rng.choice(9_000_000, self.count, replace=False) + 1_000_000,
            np.array([f"P{number:05}" for number in numbers]),
        ][self.rng.integers(3)]

    def draw_dates(self):
        """Return a date in 2018 to 2020 for each patient."""
        return np.datetime64("2018-01-01") + self.rng.integers(1000, size=self.count).astype(
            "m8[D]"
        )

    def build_table(self, outcome, covariate_count, *, id_role=None):
        """Return a table of `outcome`, the risk, covariates and, with `id_role`, an identifier."""
        columns = {self.draw_name(id_role): self.draw_identifiers()} if id_role else {}
        roles = self.rng.permutation(COVARIATE_ROLES)[:covariate_count]
        columns |= {self.draw_name(role): self._draw_covariate(role, outcome) for role in roles}
        return pd.DataFrame(columns | {self.outcome_name: outcome, self.risk_name: self.risk})

    def reorder_rows(self, table):
        """Return `table` as it is, shuffled, or sorted by its first column or by the risk."""
        shuffled = table.sample(frac=1, random_state=self.rng)
        return [
            table,
            shuffled,
            table.sort_values(table.columns[0], kind="stable"),
            shuffled.sort_values(self.risk_name, ascending=False),
        ][self.rng.integers(4)]

    def _draw_covariate(self, role, outcome):
        rng, count = self.rng, self.count
        shift = rng.choice([0, 0, 0.5, -0.5]) * outcome + rng.choice([0, 0.4]) * self.severity
        latent = rng.normal(size=count) + shift
        if role in LABELS:
            return rng.choice(self.draw_labels(role), count)
        return COVARIATES[role](latent, rng)


def _draw_lab_values(latent, rng):
    values = np.exp(rng.uniform(0, 5) + 0.5 * latent).round(rng.integers(1, 3))
    return np.where(rng.random(len(latent)) < rng.choice([0, 0.2]), np.nan, values)


# Each maps a normal `latent` variable, which may depend on the outcome, to a column.
COVARIATES = {
    "age": lambda latent, _: (63 + 13 * latent).clip(18, 99).astype(int),
    "lab": _draw_lab_values,
    "vital": lambda latent, rng: (rng.uniform(75, 130) + 14 * latent).astype(int),
    "temperature": lambda latent, _: (37.1 + 0.6 * latent).round(1),
    "stay": lambda latent, _: np.ceil(np.exp(1.4 + 0.8 * latent)).astype(int),
    "duration": lambda latent, rng: np.exp(
        rng.uniform(1.5, 4.5) + rng.uniform(0.3, 0.9) * latent
    ).round(1),
    "tally": lambda latent, rng: rng.poisson(np.exp(0.7 + 0.4 * latent)),
    "visit": lambda latent, rng: rng.poisson(np.exp(0.7 + 0.4 * latent)) + 1,
    "flag": lambda latent, rng: (latent > rng.uniform(0, 1.3)).astype(int),
    "fraction": lambda latent, _: expit(0.5 * latent).round(2),
    "year": lambda latent, rng: rng.integers(2017, 2023, len(latent)),
    "birth_date": lambda latent, _: np.datetime64("1955-01-01") - (4000 * latent).astype("m8[D]"),
}
COVARIATE_ROLES = [
    *["age", "sex", "temperature", "ward", "arm", "visit", "fraction", "device", "year"],
    *["birth_date", "stay", "stay", "vital", "vital", "tally", "tally"],
    *["lab", "duration", "flag"] * 3,
]
