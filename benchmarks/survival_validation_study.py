"""Internal validation of a survival model, against its performance in new patients.

Usage: python -m benchmarks.survival_validation_study SAMPLE_COUNT
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import calcheck
from calcheck.stats.arrays import Floats, Ints, as_array

HORIZON = 1.0
_COEFFICIENTS = np.array([0.7, 0.5, -0.4, 0, 0, 0, 0, 0, 0, 0])
_NEWTON_STEP_COUNT = 12
_MEASURE_KEYS = ("auc", "slope", "oe_ratio", "brier", "harrell_c", "cox_slope")


def simulate_patients(
    rng: np.random.Generator, row_count: int, *, has_competing: bool, is_censored: bool = True
) -> tuple[Floats, Ints, Floats]:
    """Return features, statuses (0 censored, 1 event, 2 competing) and follow-up times."""
    features = rng.normal(size=(row_count, len(_COEFFICIENTS)))
    score = features @ _COEFFICIENTS
    times = rng.exponential(size=(3, row_count))
    # Censoring rises with risk, which biases an analysis that ignores it.
    times[0] = times[0] / (0.5 * np.exp(0.3 * score)) if is_censored else np.inf
    times[1] /= 0.35 * np.exp(score)
    times[2] = times[2] / 0.3 if has_competing else np.inf
    return features, times.argmin(axis=0), times.min(axis=0)


def fit_exponential_model(features: Floats, status: Ints, time: Floats) -> Callable[..., Floats]:
    """Return the cumulative incidence by `HORIZON`, from constant cause-specific hazards."""
    matrix = np.c_[np.ones(len(time)), features]
    coefficients: Floats = np.zeros(matrix.shape[1])
    for _ in range(_NEWTON_STEP_COUNT):
        expected = time * np.exp(matrix @ coefficients)
        score = matrix.T @ ((status == 1) - expected)
        coefficients = coefficients + np.linalg.solve(matrix.T * expected @ matrix, score)
    competing_hazard = np.count_nonzero(status == 2) / time.sum()

    def predict_risk(new_features: Floats) -> Floats:
        hazard = np.exp(coefficients[0] + new_features @ coefficients[1:])
        total_hazard = hazard + competing_hazard
        return as_array(hazard / total_hazard * -np.expm1(-total_hazard * HORIZON))

    return predict_risk


def compute_errors(seed: int, *, has_competing: bool, row_count: int = 300) -> Floats:
    """Return the apparent, cross-validated and bootstrap measures less those in new patients."""
    rng = np.random.default_rng(seed)
    features, status, time = simulate_patients(rng, row_count, has_competing=has_competing)
    new_features, new_status, new_time = simulate_patients(
        rng, 10_000, has_competing=has_competing, is_censored=False
    )
    competing = ["2"] if has_competing else []
    risk = fit_exponential_model(features, status, time)(new_features)
    truth = calcheck.assess(
        new_status, risk, follow_up=new_time, at=HORIZON, event="1", competing=competing, draws=100
    )
    arguments = fit_exponential_model, features, status
    settings: dict[str, Any] = {"follow_up": time, "at": HORIZON, "competing": competing}
    settings |= {"event": "1", "draws": 100}
    default = calcheck.validate_internally(*arguments, **settings)
    bootstrap = calcheck.validate_internally(
        *arguments, design="bootstrap", resamples=40, **settings
    )
    metrics = truth.metrics, default.apparent.metrics, default.metrics, bootstrap.metrics
    values = np.array([[getattr(m, key).estimate for key in _MEASURE_KEYS] for m in metrics], float)
    return as_array(values[1:] - values[0])


def main(sample_count: int) -> None:
    """Print the mean error of each design over `sample_count` samples, with its standard error."""
    for has_competing in (False, True):
        errors = np.array(
            [compute_errors(seed, has_competing=has_competing) for seed in range(sample_count)]
        )
        print(f"Competing events: {has_competing}", *_MEASURE_KEYS, sep=" | ")
        for index, name in enumerate(("Apparent", "Cross-validation", "Bootstrap")):
            cells = (
                f"{column.mean():.3f} ({column.std(ddof=1) / sample_count**0.5:.3f})"
                for column in errors[:, index].T
            )
            print(name, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
