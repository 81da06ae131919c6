"""The tables of docs/scikit-learn.md.

Give `updates`, `classes`, `validation` or `slope`, and a run count.
"""

import sys
import warnings
from functools import partial

import numpy as np
from scipy.special import expit, logit, softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier

import calcheck
from benchmarks.tables import format_markdown_table
from calcheck.sklearn import Recalibrated, scorer

TRAINING_ROWS, NEW_ROWS, FEATURE_COUNT = 1500, 10_000, 8
SLOPE_TRAINING_ROWS, CLASS_MODEL_ROWS = 300, 1000
BOOSTING = HistGradientBoostingClassifier(max_iter=50, max_depth=3)
MODELS = {
    "Forest": RandomForestClassifier(50, min_samples_leaf=5, random_state=0),
    "Boosting with class weights": clone(BOOSTING).set_params(class_weight="balanced"),
    "Network": MLPClassifier(32, learning_rate_init=0.02, max_iter=60, random_state=0),
}
CLASS_COEFFICIENTS = np.array([[0, 0.6, 1.1, 1.5], [0, -0.7, 0.8, 0.2], [0, 0.3, -0.6, 1]])
CLASS_UPDATES = {
    "None": clone,
    **{
        f"`Recalibrated`, {method}": partial(Recalibrated, method=method)
        for method in ("temperature", "logistic", "matrix")
    },
    **{
        f"`CalibratedClassifierCV`, {method}": partial(CalibratedClassifierCV, method=method)
        for method in ("temperature", "sigmoid", "isotonic")
    },
}
UPDATES = ["None", "`Recalibrated`", "`CalibratedClassifierCV`"]


def simulate_patients(row_count, rng):
    """Return features, outcomes and nonlinear true risks for `row_count` patients from `rng`."""
    x = rng.normal(size=(row_count, FEATURE_COUNT))
    linear = -2.4 + x[:, :3] @ [1.1, 0.8, -0.6]
    risk = expit(linear + 0.5 * x[:, 0] * x[:, 1] + 0.3 * x[:, 3] ** 2)
    return x, (rng.random(row_count) < risk).astype(int), risk


def simulate_classes(row_count, rng):
    """Return features, one of four classes, and true probabilities for `row_count` patients."""
    x = rng.normal(size=(row_count, FEATURE_COUNT))
    scores = [0, -0.7, -1.5, -2.4] + x[:, :3] @ CLASS_COEFFICIENTS
    scores[:, 2:] += np.column_stack([0.5 * x[:, 0] * x[:, 1], 0.3 * x[:, 3] ** 2])
    return x, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1), softmax(scores, axis=1)


def evaluate_model(model, test):
    """Return the ICI, the AUC and the excess Brier score of `model` on the `test` patients."""
    features, outcome, truth = test
    risk = model.predict_proba(features)[:, 1]
    ici = -scorer("ici")(model, features, outcome)
    return [ici, roc_auc_score(outcome, risk), np.mean((risk - truth) ** 2)]


def compare_updates(model, training, test):
    """Return `evaluate_model` on `test` for each of `UPDATES` of `model`, fitted to `training`."""
    recalibrated, calibrated_cv = (
        Recalibrated(model).fit(*training[:2]),
        CalibratedClassifierCV(model).fit(*training[:2]),
    )
    return [
        evaluate_model(fitted, test)
        for fitted in (recalibrated.estimator_, recalibrated, calibrated_cv)
    ]


def format_mean_and_error(values, decimals):
    """Return the mean of `values` and its standard error, to `decimals` places."""
    error = np.std(values, ddof=1) / np.sqrt(len(values))
    return f"{np.mean(values):.{decimals}f} ({error:.{decimals}f})"


def format_update_table(samples):
    rows = []
    for name, model in MODELS.items():
        runs = np.array([compare_updates(model, training, test) for training, test in samples])
        for label, values in zip(UPDATES, runs.transpose(1, 2, 0), strict=True):
            rows.append([name, label, *map(format_mean_and_error, values, (3, 3, 4), strict=True)])
    return format_markdown_table(["Model", "Update", "ICI", "AUC", "Excess Brier"], rows)


def evaluate_class_model(model, test):
    """Return the mean ICI over classes, and the excess Brier score, of `model` on `test`."""
    features, outcome, truth = test
    squared_errors = (model.predict_proba(features) - truth) ** 2
    return [-scorer("ici")(model, features, outcome), squared_errors.sum(axis=1).mean()]


def compare_class_updates(model, training, test):
    """Return `evaluate_class_model` on `test` for each of `CLASS_UPDATES` of one fitted `model`.

    The first `CLASS_MODEL_ROWS` of `training` fit the model, and the rest fit each update.
    """
    features, outcome = (np.split(values, [CLASS_MODEL_ROWS]) for values in training[:2])
    frozen = FrozenEstimator(clone(model).fit(features[0], outcome[0]))
    return [
        evaluate_class_model(wrap(frozen).fit(features[1], outcome[1]), test)
        for wrap in CLASS_UPDATES.values()
    ]


def format_class_table(samples):
    columns = []
    for model in MODELS.values():
        runs = np.array([compare_class_updates(model, *sample) for sample in samples])
        columns.append(
            [
                " / ".join(format_mean_and_error(values, 3) for values in measures)
                for measures in runs.transpose(1, 2, 0)
            ]
        )
    rows = list(map(list, zip(CLASS_UPDATES, *columns, strict=True)))
    return format_markdown_table(["Update", *MODELS], rows)


def compute_auc_errors(model, training, test):
    """Return the AUC of `model` on `test`, and each design's error in estimating it."""
    truth = roc_auc_score(test[1], clone(model).fit(*training[:2]).predict_proba(test[0])[:, 1])
    default = calcheck.validate_internally(model, *training[:2])
    bootstrap = calcheck.validate_internally(model, *training[:2], design="bootstrap", resamples=20)
    return [truth, *(result.metrics.auc.estimate - truth for result in (default, bootstrap))]


def format_validation_table(samples):
    rows = []
    for name, model in {"Boosting": BOOSTING, "Logistic regression": LogisticRegression()}.items():
        runs = [compute_auc_errors(model, training, test) for training, test in samples]
        rows.append([name, *(format_mean_and_error(values, 3) for values in np.transpose(runs))])
    header = ["Model", "AUC in new patients", "Error of cross-validation", "Error of the bootstrap"]
    return format_markdown_table(header, rows)


def compute_slope_errors(model, training, test):
    """Return the slope of `model` on `test`, the default design's error, and its coverage."""
    risk = clone(model).fit(*training[:2]).predict_proba(test[0])[:, 1]
    true_slope = LogisticRegression(C=np.inf).fit(logit(risk)[:, None], test[1]).coef_.item()
    slope = calcheck.validate_internally(model, *training[:2], draws=100).metrics.slope
    return [true_slope, slope.estimate - true_slope, not slope.compare_to(true_slope)]


def format_slope_table(samples):
    rows = []
    for name, model in {"Boosting": BOOSTING, "Logistic regression": LogisticRegression()}.items():
        # Boosting is ten times slower to fit.
        selected = samples[::5] if model is BOOSTING else samples
        slopes, errors, covered = np.transpose([compute_slope_errors(model, *s) for s in selected])
        rows.append(
            [
                name,
                format_mean_and_error(slopes, 2),
                format_mean_and_error(errors, 3),
                f"{covered.mean():.0%}",
            ]
        )
    return format_markdown_table(["Model", "Slope in new patients", "Error", "Coverage"], rows)


def main(table, run_count):
    warnings.simplefilter("ignore", ConvergenceWarning)
    rng = np.random.default_rng(1)
    row_count = SLOPE_TRAINING_ROWS if table == "slope" else TRAINING_ROWS
    simulate = simulate_classes if table == "classes" else simulate_patients
    samples = [(simulate(row_count, rng), simulate(NEW_ROWS, rng)) for _ in range(int(run_count))]
    tables = {
        "updates": format_update_table,
        "classes": format_class_table,
        "validation": format_validation_table,
        "slope": format_slope_table,
    }
    print(tables[table](samples))


if __name__ == "__main__":
    main(*sys.argv[1:])
