"""Stacked imputations for the tests."""

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.support import REFERENCE

IMPUTED = REFERENCE / "imputed.csv"


def load_mice_frame(imputation_count=3):
    """Return the original reference data and its first `imputation_count` imputations."""
    frame = pd.read_csv(IMPUTED)
    return frame[frame[".imp"] <= imputation_count].reset_index(drop=True)


def simulate_imputations(imputation_count=3, row_count=400, seed=0):
    """Return imputations with two models, an imputed subgroup, centres, weights and follow-up."""
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-1, 1.2, row_count)
    fixed = {
        ".id": np.arange(row_count),
        "outcome": (rng.random(row_count) < expit(log_odds)).astype(int),
        "site": rng.choice(list("abcd"), row_count),
        "w": rng.uniform(1, 3, row_count),
        "family": np.arange(row_count) // 2,
        "seen": rng.exponential(8, row_count),
    }
    is_missing, frames = rng.random(row_count) < 0.3, []
    for index in range(1, imputation_count + 1):
        imputed = log_odds + is_missing * rng.normal(0, 0.7, row_count)
        varying = {"prediction": expit(imputed), "rival": expit(imputed / 2), "age": imputed**2}
        frames.append(pd.DataFrame({".imp": index, **fixed, **varying, "high": imputed > -1}))
    return pd.concat(frames, ignore_index=True)
