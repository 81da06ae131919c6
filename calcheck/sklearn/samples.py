"""Converting scikit-learn's labels, weights and predictions to a sample."""

from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from calcheck.cohort.columns.prediction import Prediction
from calcheck.errors import CalcheckError
from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.design import Design
from calcheck.stats.numerics import expit
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.recalibration.classes.update import softmax
from calcheck.stats.sample import Sample

_SUM_TOLERANCE = 1e-4  # Allows for single-precision probabilities.


def find_event_column(classes: Any, pos_label: Any) -> int:
    """Return the index of `pos_label` in `classes`, or 1 if it is None."""
    labels = np.asarray(classes).tolist()
    if len(labels) < 2:
        raise CalcheckError("A classifier needs at least two classes, and y has 1 class.")
    if pos_label is not None and pos_label not in labels:
        raise CalcheckError(f"pos_label={pos_label!r} is not one of the classes, {labels}.")
    return 1 if pos_label is None else int(labels.index(pos_label))


def validate_weights(sample_weight: Any, row_count: int) -> Floats | None:
    """Return `sample_weight` as `row_count` finite, non-negative weights, not all zero."""
    if sample_weight is None:
        return None
    weight = np.asarray(sample_weight, float)
    if weight.shape != (row_count,):
        raise CalcheckError(f"sample_weight has shape {weight.shape}, but y has {row_count} rows.")
    if not (np.isfinite(weight).all() and (weight >= 0).all() and weight.any()):
        raise CalcheckError("Sample weights must be finite, not negative, and not all zero.")
    return weight


def predict_event_risk(estimator: Any, features: Any, column: int) -> Prediction:
    """Return the risk of class `column` that `estimator` predicts from `features`.

    Without `predict_proba`, its decision function is taken as log odds.
    """
    if hasattr(estimator, "predict_proba"):
        risk, log_odds = np.asarray(estimator.predict_proba(features), float)[:, column], None
    else:
        score = np.asarray(estimator.decision_function(features), float)
        log_odds = score if column == 1 else -score
        risk = expit(log_odds)
    if not ((risk >= 0) & (risk <= 1)).all():
        raise CalcheckError(f"{type(estimator).__name__} predicted a risk that is not from 0 to 1.")
    return Prediction("prediction", risk, log_odds)


def predict_class_probabilities(estimator: Any, features: Any, classes: Any) -> Floats:
    """Return what `estimator` predicts from `features`, with a row for each of `classes`.

    Without `predict_proba`, that is the softmax of its decision function. A class that the
    estimator was not fitted on has a probability of 0.
    """
    name, index_by_class = type(estimator).__name__, {label: i for i, label in enumerate(classes)}
    if hasattr(estimator, "predict_proba"):
        predicted = np.asarray(estimator.predict_proba(features), float).T
    elif getattr(estimator, "decision_function_shape", None) == "ovo":
        raise CalcheckError(f"{name} scores pairs of classes. Set decision_function_shape='ovr'.")
    else:
        scores = np.asarray(estimator.decision_function(features), float).T
        predicted = softmax(scores if scores.ndim == 2 else np.stack([0 * scores, scores]))
    if not ((predicted >= 0).all() and np.allclose(predicted.sum(axis=0), 1, atol=_SUM_TOLERANCE)):
        raise CalcheckError(f"{name} predicted probabilities that are negative or do not sum to 1.")
    if unknown := [label for label in estimator.classes_.tolist() if label not in index_by_class]:
        raise CalcheckError(f"{name} predicts the class {unknown[0]!r}, which is not in y.")
    probabilities = np.zeros((len(classes), predicted.shape[1]))
    probabilities[[index_by_class[label] for label in estimator.classes_]] = predicted
    return as_array(probabilities / probabilities.sum(axis=0))


def encode_classes(y: Any, classes: Any) -> Ints:
    """Return the index in `classes` of each label in `y`."""
    labels = column_or_1d(y)
    class_index = np.full(len(labels), -1)
    for index, label in enumerate(classes):
        class_index[labels == label] = index
    if (class_index < 0).any():
        raise CalcheckError("y has a missing value, or a class that the model was not fitted on.")
    return class_index


def build_design(
    row_count: int, weight: Floats | None, patient: Ints | None = None
) -> tuple[Design, Mask]:
    """Return the design of `patient` and `weight` where that is positive, and those rows' mask."""
    rows = np.ones(row_count, bool) if weight is None else weight > 0
    design = Design.from_arrays(
        int(rows.sum()),
        None if weight is None else weight[rows],
        None if patient is None else patient[rows],
    )
    return design, rows


def build_sample(
    is_event: Mask, prediction: Prediction, weight: Floats | None, patient: Ints | None = None
) -> Sample:
    """Return the sample of `is_event`, `prediction` and `patient`, where `weight` is positive."""
    design, rows = build_design(len(is_event), weight, patient)
    log_odds = None if prediction.log_odds is None else prediction.log_odds[rows]
    return Sample.from_arrays(Outcome(is_event[rows]), prediction.risk[rows], design, log_odds)
