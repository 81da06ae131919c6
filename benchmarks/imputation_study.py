"""Coverage of pooled intervals. It prints a table of docs/study-designs.md.

python -m benchmarks.imputation_study [RUNS]
"""

import sys

import numpy as np
from scipy.special import expit, logit

import calcheck
from benchmarks.tables import format_markdown_table

PATIENT_COUNT, IMPUTATION_COUNT, PREVALENCE, THRESHOLD, RISK = 700, 10, 0.25, 0.2, 0.3
# The true log odds are the intercept plus the slope times the predicted ones.
SCENARIOS = {"Calibrated": (0.0, 1.0), "Overfitted": (-0.3, 0.7)}


def simulate_cohort(row_count, rng):
    """Return the outcome, marker and age of `row_count` patients, drawn from `rng`.

    Predictors are normal given the outcome, so that the true log odds are linear in them.
    """
    outcome = (rng.random(row_count) < PREVALENCE).astype(int)
    return outcome, rng.normal(outcome, 1), rng.normal(outcome / 2, 1)


def predict_risk(marker, age, intercept, slope):
    """Return risks from `marker` and `age` whose calibration has `intercept` and `slope`."""
    return expit((logit(PREVALENCE) + (marker - 0.5) + (age - 0.25) / 2 - intercept) / slope)


def impute_marker(marker, is_missing, predictors, rng):
    """Return `marker` imputed where `is_missing`, by Bayesian regression on `predictors`."""
    x, y = predictors[~is_missing], marker[~is_missing]
    inverse = np.linalg.inv(x.T @ x)
    coefficients = inverse @ x.T @ y
    variance = np.sum((y - x @ coefficients) ** 2) / rng.chisquare(len(y) - len(coefficients))
    mean = predictors @ rng.multivariate_normal(coefficients, variance * inverse)
    return np.where(is_missing, rng.normal(mean, np.sqrt(variance)), marker)


def collect_intervals(result):
    """Return the estimate and limits of each studied measure in `result`."""
    metrics, curve = result.metrics, result.curve
    keys = ("intercept", "slope", "oe_ratio", "auc", "brier", "ici", "e90")
    estimates = {key: getattr(metrics, key) for key in keys} | {
        "net benefit": result.net_benefit[0].model
    }
    band = [np.interp(RISK, curve.predicted, x) for x in (curve.observed, curve.lower, curve.upper)]
    return {key: (x.estimate, x.lower, x.upper) for key, x in estimates.items()} | {"band": band}


def compute_true_values(coefficients, rng):
    """Return each measure's true value for the calibration `coefficients`, sampling with `rng`."""
    outcome, marker, age = simulate_cohort(1_000_000, rng)
    risk = predict_risk(marker, age, *coefficients)
    large_sample = collect_intervals(
        calcheck.assess(outcome, risk, threshold=[THRESHOLD], draws=100)
    )
    errors = np.abs(predict_risk(marker, age, 0, 1) - risk)
    band = expit(coefficients[0] + coefficients[1] * logit(RISK))
    exact = {
        "slope": coefficients[1],
        "ici": errors.mean(),
        "e90": np.quantile(errors, 0.9),
        "band": band,
    }
    return {key: values[0] for key, values in large_sample.items()} | exact


def simulate_study(coefficients, rng):
    """Return the pooled intervals of one study with the calibration `coefficients`, from `rng`."""
    outcome, marker, age = simulate_cohort(PATIENT_COUNT, rng)
    is_missing = rng.random(PATIENT_COUNT) < expit(age / 2)
    predictors = np.c_[np.ones(PATIENT_COUNT), outcome, age]
    risks = [
        predict_risk(impute_marker(marker, is_missing, predictors, rng), age, *coefficients)
        for _ in range(IMPUTATION_COUNT)
    ]
    result = calcheck.assess(
        np.tile(outcome, IMPUTATION_COUNT),
        np.concatenate(risks),
        imputation=np.arange(1, IMPUTATION_COUNT + 1).repeat(PATIENT_COUNT),
        threshold=[THRESHOLD],
        draws=300,
    )
    return collect_intervals(result)


def main(run_count=150):
    rng, rows = np.random.default_rng(1), []
    for name, coefficients in SCENARIOS.items():
        true_values, studies = (
            compute_true_values(coefficients, rng),
            [simulate_study(coefficients, rng) for _ in range(run_count)],
        )
        coverage = [
            np.mean([study[key][1] <= truth <= study[key][2] for study in studies])
            for key, truth in true_values.items()
        ]
        rows.append([name, *(f"{proportion:.0%}" for proportion in coverage)])
    print(format_markdown_table(["Model", *true_values], rows))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
