"""True values of the measures, computed from true risks without any code of calcheck."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit


class TrueDistribution:
    """The joint distribution of a prediction and the outcome.

    `event_mass` and `non_event_mass` give each patient's contribution to the two outcomes.
    """

    def __init__(self, prediction, event_mass, non_event_mass):
        codes, self.risk = pd.factorize(np.asarray(prediction), sort=True)
        total = event_mass.sum() + non_event_mass.sum()
        self.events = np.bincount(codes, event_mass) / total
        self.non_events = np.bincount(codes, non_event_mass) / total
        self.mass = self.events + self.non_events
        self.event_rate = self.events.sum()
        self.mean_prediction = self.mass @ self.risk

    @cached_property
    def metrics(self):
        """The true value of each key of `metrics`."""
        risk, events, non_events = self.risk, self.events, self.non_events
        ones, log_odds = np.ones_like(risk), logit(risk)
        joint_intercept, slope = self._fit_logistic(np.c_[ones, log_odds], offset=0)
        # Predictions of a class are nearly all distinct, so its curve needs narrow bins.
        bin_index = pd.factorize(np.round(100 * log_odds))[0]
        return {
            "oe_ratio": self.event_rate / self.mean_prediction,
            "intercept": self._fit_logistic(ones[:, None], offset=log_odds)[0],
            "joint_intercept": joint_intercept,
            "slope": slope,
            "auc": self.compute_auc(),
            "brier": events @ (1 - risk) ** 2 + non_events @ risk**2,
            "log_loss": -(events @ np.log(risk) + non_events @ np.log1p(-risk)),
            "ici": abs(np.bincount(bin_index, events - self.mass * risk)).sum(),
        }

    def compute_auc(self):
        """Return the true AUC, in which a tie counts half."""
        concordance = self.events @ (self.non_events.cumsum() - self.non_events / 2)
        return concordance / (self.events.sum() * self.non_events.sum())

    def compute_decision_measures(self, threshold):
        """Return the true value of each key of a `net_benefit` entry at `threshold`."""
        is_treated = self.risk >= threshold
        true_positives, false_positives = self.events @ is_treated, self.non_events @ is_treated
        return {
            "model": true_positives - false_positives * threshold / (1 - threshold),
            "sensitivity": true_positives / self.event_rate,
            "specificity": 1 - false_positives / (1 - self.event_rate),
            "ppv": true_positives / (true_positives + false_positives),
        }

    def compute_observed_risk(self, predicted):
        """Return the true calibration curve at `predicted`, smoothed over nearby predictions."""
        kernel = np.exp(-(((logit(self.risk) - logit(predicted)) / 0.15) ** 2) / 2)
        return (kernel @ self.events) / (kernel @ self.mass)

    def _fit_logistic(self, design_matrix, offset):
        return fit_logistic(design_matrix, self.events, self.non_events, offset)


def fit_logistic(design_matrix, event_mass, non_event_mass, offset=0):
    """Return the coefficients of a logistic regression on rows with these outcome masses."""
    coefficients, mass = np.zeros(design_matrix.shape[1]), event_mass + non_event_mass
    for _ in range(12):
        fitted = expit(offset + design_matrix @ coefficients)
        information = design_matrix.T * (mass * fitted * (1 - fitted)) @ design_matrix
        coefficients += np.linalg.solve(information, design_matrix.T @ (event_mass - mass * fitted))
    return coefficients


class TargetPopulation:
    """The `patients` that a run's usable rows represent, optionally weighted to a `prevalence`.

    The array `true_risk` replaces the column of that name, for one of several targets.
    """

    def __init__(self, patients, prevalence=None, true_risk=None):
        self.patients = patients
        self.event_mass = patients.true_risk.to_numpy() if true_risk is None else true_risk
        self.non_event_mass = 1 - self.event_mass
        if prevalence:
            self.event_mass = self.event_mass * prevalence / self.event_mass.mean()
            self.non_event_mass *= (1 - prevalence) / self.non_event_mass.mean()

    def fit_log_odds_ratio(self, prediction, is_member):
        """Return the log odds ratio of `is_member`, adjusted for a cubic in the `prediction`."""
        design_matrix = np.c_[is_member, np.vander(logit(prediction), 4)]
        return fit_logistic(design_matrix, self.event_mass, self.non_event_mass)[0]

    def get_distribution(self, prediction, labels=None):
        """Return the `TrueDistribution` of the array `prediction` among patients with `labels`."""
        mask = np.ones(len(self.patients), bool)
        for column, label in (labels or {}).items():
            mask &= (self.patients[column] == label).to_numpy()
        return TrueDistribution(
            np.asarray(prediction)[mask], self.event_mass[mask], self.non_event_mass[mask]
        )
