"""A simulated population, in which each patient's true risk is known."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

POPULATION_SIZE = 100_000
HORIZON_DAYS = 30
MAX_LOG_ODDS = 3
REGION_OF_SITE = {"A": "north", "B": "south", "C": "south"}


@cache
def simulate_population(calibration, outcome, *, coarse):
    """Return one row for each patient. Callers must not modify it.

    `calibration` and `outcome` are levels of those factors. With `coarse`, predictions and dates
    take few values, so that patients share the rows of a table of counts.
    """
    rng = np.random.default_rng(1)
    step = 0.25 if coarse else 0.01
    log_odds = _round_log_odds(rng.normal(-1, 1.2, POPULATION_SIZE), step)
    comparator_log_odds = 0.2 * log_odds + rng.normal(-0.8, 1.5, POPULATION_SIZE)
    sex, site = rng.integers(2, size=POPULATION_SIZE), rng.integers(3, size=POPULATION_SIZE)
    true_log_odds = log_odds
    if calibration == "miscalibrated":
        true_log_odds = -0.6 + 0.75 * log_odds + 0.9 * (sex - 0.5) + 0.25 * (site - 1)
    # Removing patients with mid-range risks raises the AUC.
    is_mid_range = abs(log_odds + 1) < 0.7
    day = rng.integers(365, size=POPULATION_SIZE)
    population = pd.DataFrame(
        {
            "true_risk": expit(true_log_odds),
            "risk": expit(log_odds).round(6),
            "comparator": expit(_round_log_odds(comparator_log_odds, step)).round(6),
            "rule": (log_odds > -0.5).astype(int),
            "sex": pd.Categorical.from_codes(sex, ["F", "M"]),
            "site": pd.Categorical.from_codes(site, list(REGION_OF_SITE)),
            "day": day - day % 7 if coarse else day,
            "is_unscored": is_mid_range & (rng.random(POPULATION_SIZE) < 0.4),
            "is_incomplete": is_mid_range & (rng.random(POPULATION_SIZE) < 0.25),
        }
    )
    population["region"] = population.site.map(REGION_OF_SITE).astype("category")
    outcomes = _simulate_outcomes(population.true_risk, log_odds, outcome, rng)
    return population.assign(**outcomes, **_simulate_second_outcome(calibration, step, rng))


def _simulate_second_outcome(calibration, step, rng):
    """Return an independent outcome with its predicted and true risk, for runs with targets."""
    log_odds = _round_log_odds(rng.normal(-0.2, 1.3, POPULATION_SIZE), step)
    true_risk = expit(log_odds if calibration == "calibrated" else 0.3 + 0.8 * log_odds)
    return {
        "second_risk": expit(log_odds).round(6),
        "second_true_risk": true_risk,
        "second_status": (rng.random(POPULATION_SIZE) < true_risk).astype(int),
    }


def _round_log_odds(log_odds, step):
    return (log_odds.clip(-5, MAX_LOG_ODDS) / step).round() * step


def _simulate_outcomes(true_risk, log_odds, outcome, rng):
    """Return `status` and `follow_up`. Censoring depends on `log_odds`, of the first model only."""
    status = (rng.random(POPULATION_SIZE) < true_risk).to_numpy(int, copy=True)
    if outcome == "competing":
        status[(status == 0) & (rng.random(POPULATION_SIZE) < 0.25)] = 2
    # Events fall on even days and censoring on odd days, so no result depends on a rule for ties.
    event_day = 2 * rng.integers(3, HORIZON_DAYS // 2, size=POPULATION_SIZE)
    follow_up = np.where(status > 0, event_day, HORIZON_DAYS + 10)
    if outcome in {"binary", "early_warning"}:
        return {"status": status, "follow_up": follow_up}
    censoring_day = 2 * rng.integers(6, size=POPULATION_SIZE) + 1
    drops_out = rng.random(POPULATION_SIZE) < 0.65 * expit(2 * (log_odds + 0.7))
    is_censored = drops_out & (censoring_day < follow_up)
    return {
        "status": np.where(is_censored, 0, status),
        "follow_up": np.where(is_censored, censoring_day, follow_up),
    }
