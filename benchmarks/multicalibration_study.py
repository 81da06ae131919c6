"""How much excess log loss multicalibration removes on new data, and how often it is needless.

python -m benchmarks.multicalibration_study shapes|held_out|calibrated|coefficients|intervals
"""

import argparse
import os
from functools import partial
from statistics import fmean

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

import calcheck
from benchmarks.tables import format_markdown_table
from calcheck.stats.design import Design
from calcheck.stats.multicalibration.regression import OffsetRegression, TrainingRows
from calcheck.stats.multicalibration.selection import TermSelector
from calcheck.stats.numerics import expit, softplus
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.sample import Sample
from calcheck.stats.search.features import LOG_ODDS_NAME, Feature

COVARIATE_COUNT = 20
NEW_ROW_COUNT = 100_000
LOG_TWO = np.log(2)
# Each maps the covariates to the error in the log odds. Columns 17 to 19 are not normal.
SHAPES = {
    "Rule of two conditions": lambda x: LOG_TWO * ((x[0] > 0.76) & (x[7] > 0.76)),
    "Product": lambda x: 0.3 * x[0] * x[7],
    "Rule of three conditions": lambda x: LOG_TWO * ((x[1] > 0.3) & (x[8] < 0) & (x[9] > 0.2)),
    "Two rules": lambda x: LOG_TWO * ((x[2] > 1) & (x[8] > 0)) - 0.8 * ((x[9] < -0.5) & (x[3] > 0)),
    "Categories and a cut": lambda x: 0.8 * (np.isin(x[19], [1, 4]) & (x[6] > 0.5)),
    "Missing value and a cut": lambda x: 0.8 * (np.isnan(x[18]) & (x[1] > 0)),
    "U shape": lambda x: 0.2 * (x[6] ** 2 - 1),
    "Saturating product": lambda x: 0.6 * np.tanh(x[1]) * np.tanh(x[9]),
    "Hinge times a line": lambda x: 0.5 * np.maximum(x[2], 0) * x[10],
    "Slope in one category": lambda x: 0.6 * (x[19] == 2) * x[11],
    "Logarithm times a line": lambda x: 0.3 * np.log(x[17]) * x[12],
    "Sine times a line": lambda x: 0.4 * np.sin(1.5 * x[3]) * x[13],
    "Product with missing values": lambda x: 0.3 * np.nan_to_num(x[18]) * x[4],
}
# The method was not changed after these were first run.
HELD_OUT_SHAPES = {
    "Protective rule": lambda x: -LOG_TWO * ((x[0] > 0.43) & (x[14] < -0.37)),
    "Band and a category": lambda x: 0.9 * ((np.abs(x[15]) < 0.5) & (x[19] == 3)),
    "Rule on a skewed covariate": lambda x: LOG_TWO * ((x[17] > 2.3) & (x[3] > 0.4)),
    "Uncentred product": lambda x: 0.15 * (x[2] + 1) * (x[16] - 0.5),
    "Two logistic curves": lambda x: 1.5 * expit(2 * x[5]) * expit(2 * x[14]),
    "Square times a line": lambda x: 0.15 * x[8] ** 2 * x[15],
    "Absolute difference": lambda x: 0.5 * np.abs(x[6] - x[13]),
    "Gaussian bump": lambda x: np.exp(-((x[9] - 0.5) ** 2 + x[16] ** 2) / 2),
    "Product of two sines": lambda x: 0.6 * np.sin(x[10]) * np.sin(x[12]),
}
DESIGNS = ("simple", "rare", "weights", "repeated", "censored", "imputed")


def simulate_covariates(row_count, rng):
    """Return correlated covariates (skewed, incomplete and categorical last) and their log odds."""
    x = 0.9 * rng.normal(size=(COVARIATE_COUNT, row_count)) + 0.436 * rng.normal(size=row_count)
    log_odds = -1.9 + np.array([0.5, -0.4, 0.4, 0.3, 0.2]) @ x[:5]
    x[17], x[19] = np.exp(x[17]), rng.integers(6, size=row_count)
    x[18, rng.random(row_count) < 0.15] = np.nan
    return x, log_odds


def build_features(x):
    """Return the rows of `x` as features."""
    numeric = [Feature(f"x{index}", values) for index, values in enumerate(x[:-1])]
    return [*numeric, Feature("x19", x[-1], list("ABCDEF"))]


def compute_log_loss(true_log_odds, log_odds):
    """Return the expected log loss of `log_odds`."""
    return float(np.mean(softplus(log_odds) - expit(true_log_odds) * log_odds))


def build_selector(shape, row_count, rng):
    """Return the selector for `row_count` patients whose predictions have the error `shape`."""
    x, log_odds = simulate_covariates(row_count, rng)
    outcome = Outcome(rng.random(row_count) < expit(log_odds + shape(x)))
    sample = Sample.from_arrays(outcome, expit(log_odds), Design(row_count))
    return TermSelector(sample, build_features(x))


def check_coefficients(shape, row_count, rng):
    """Return whether each selected term's interval covers its coefficient in the population."""
    selector = build_selector(shape, row_count, rng)
    if not (model := selector.select_model()).terms:
        return []
    x, log_odds = simulate_covariates(NEW_ROW_COUNT, rng)
    features, ones = [*build_features(x), Feature(LOG_ODDS_NAME, log_odds)], np.ones(NEW_ROW_COUNT)
    columns = np.array([ones, log_odds, *(term.evaluate(features) for term in model.terms)])
    rows = TrainingRows(log_odds, expit(log_odds + shape(x)), Design(NEW_ROW_COUNT), ones)
    truth = OffsetRegression.fit(rows, columns, model.coefficients).point.coefficients
    pairs = zip(selector.estimate_coefficients(model, 0.95)[2:], truth[2:], strict=True)
    return [estimate.compare_to(value) == 0 for estimate, value in pairs]


def measure_removed_loss(shape, row_count, rng):
    """Return the proportion of the excess log loss removed on new rows, and the term count."""
    model = build_selector(shape, row_count, rng).select_model()
    x, log_odds = simulate_covariates(NEW_ROW_COUNT, rng)
    features, (intercept, slope) = (
        [*build_features(x), Feature(LOG_ODDS_NAME, log_odds)],
        model.line,
    )
    updated = intercept + slope * log_odds
    for term, coefficient in zip(model.terms, model.coefficients[2:], strict=True):
        updated += coefficient * term.evaluate(features)
    truth = log_odds + shape(x)
    before, after, best = (compute_log_loss(truth, value) for value in (log_odds, updated, truth))
    return (before - after) / (before - best), len(model.terms)


def simulate_calibrated(design, row_count, rng):
    """Return the selector for a calibrated model under the sampling `design`."""
    x, log_odds = simulate_covariates(row_count, rng)
    risk, uniform = expit(log_odds - 2.5 * (design == "rare")), rng.random(row_count)
    rows, weight, patient, imputation_rows = np.arange(row_count), None, None, ()
    if design == "weights":
        weight = np.exp(0.5 * x[6] + 0.7 * rng.normal(size=row_count))
    if design == "repeated":
        rows = patient = rows.repeat(rng.geometric(0.3, row_count))
    if design == "imputed":
        rows, imputation_rows = np.tile(rows, 5), np.split(np.arange(5 * row_count), 5)
    x, risk, uniform = x[:, rows], risk[rows], uniform[rows]
    x[18, np.isnan(x[18]) & (design == "imputed")] = 0
    x[10:17] += 0.3 * rng.normal(size=(7, len(rows)))
    outcome = Outcome(uniform < risk)
    if design == "censored":
        time, end = np.log1p(-uniform) / np.log1p(-risk), rng.exponential(1.5, row_count)
        outcome = CensoredOutcome.from_follow_up(
            np.minimum(time, end), time <= end, time < 0, horizon=1, score=risk, by_risk=True
        )
    sample = Sample.from_arrays(outcome, risk, Design.from_arrays(len(rows), weight, patient))
    return TermSelector(sample, build_features(x), imputation_rows)


def check_intervals(shape, row_count, rng):
    """Return whether the interval of the change in log loss covers, and if `better` is false.

    The truth is the performance of the published update on new rows.
    """
    x, log_odds = simulate_covariates(row_count, rng)
    outcome = rng.random(row_count) < expit(log_odds + shape(x))
    columns = {f"x{index}": x[index] for index in range(10)}
    result = calcheck.recalibrate(
        outcome, expit(log_odds), method="multicalibration", covariate=columns, resamples=30
    )
    x, log_odds = simulate_covariates(NEW_ROW_COUNT, rng)
    columns = {terms.column: x[int(terms.column[1:])] for terms in result.recalibrator.covariates}
    risk = calcheck.apply(result, expit(log_odds), covariate=columns or None)
    truth, updated = log_odds + shape(x), np.log(risk / (1 - risk))
    change = compute_log_loss(truth, updated) - compute_log_loss(truth, log_odds)
    interval = result.evaluation.difference.log_loss
    covers = interval.lower - 1e-9 <= change <= interval.upper + 1e-9
    return covers, result.evaluation.verdict == "better" and change >= 0


def iter_shape_rows(shapes, run_count, row_count, rng):
    """Yield the table's row for each of `shapes`."""
    for name, shape in shapes.items():
        removed, term_counts = zip(
            *(measure_removed_loss(shape, row_count, rng) for _ in range(run_count)), strict=True
        )
        yield name, f"{fmean(removed):.1%}", f"{min(removed):.1%}", f"{fmean(term_counts):.1f}"


def iter_calibrated_rows(run_count, row_count, rng):
    """Yield the table's row for each of `DESIGNS`."""
    for design in DESIGNS:
        runs = range(run_count)
        models = [simulate_calibrated(design, row_count, rng).select_model() for _ in runs]
        changed = fmean(len(model.coefficients) > 0 for model in models)
        yield design, f"{changed:.1%}", f"{fmean(bool(model.terms) for model in models):.1%}"


def iter_interval_rows(run_count, row_count, rng):
    """Yield the table's row for the first two of `SHAPES`."""
    for name, shape in list(SHAPES.items())[:2]:
        results = [check_intervals(shape, row_count, rng) for _ in range(run_count)]
        yield name, *(f"{rate:.0%}" for rate in np.mean(results, axis=0))


def iter_coefficient_rows(run_count, row_count, rng):
    """Yield the table's row for the first two of `SHAPES`."""
    for name, shape in list(SHAPES.items())[:2]:
        runs = range(run_count)
        covers = [value for _ in runs for value in check_coefficients(shape, row_count, rng)]
        yield name, len(covers), f"{fmean(covers):.0%}" if covers else "n/a"


SHAPE_HEADER = ["Error", "Removed", "Worst run", "Terms"]
STUDIES = {
    "shapes": (partial(iter_shape_rows, SHAPES), 5, 100_000, SHAPE_HEADER),
    "held_out": (partial(iter_shape_rows, HELD_OUT_SHAPES), 5, 100_000, SHAPE_HEADER),
    "calibrated": (iter_calibrated_rows, 200, 3000, ["Design", "Any update", "Any term"]),
    "coefficients": (iter_coefficient_rows, 100, 7000, ["Error", "Terms selected", "Covered"]),
    "intervals": (iter_interval_rows, 50, 8000, ["Error", "Covers the change", "Falsely better"]),
}


def main():
    """Print the table of the study that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    iter_rows, run_count, row_count, header = STUDIES[arguments.study]
    rng = np.random.default_rng(arguments.seed)
    rows = iter_rows(arguments.runs or run_count, arguments.rows or row_count, rng)
    print(format_markdown_table(header, list(rows)))


if __name__ == "__main__":
    main()
