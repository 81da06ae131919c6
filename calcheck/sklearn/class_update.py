"""Fitting an update to the out-of-fold probabilities of three or more classes."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from calcheck.messages.class_updates import CLASS_FAILURE_DESCRIPTIONS, format_class_equation
from calcheck.results.recalibrate import Recalibrator, UpdatingSample
from calcheck.sklearn.samples import build_design, encode_classes
from calcheck.stats.arrays import Floats, Ints
from calcheck.stats.outcomes.counted import CountedDesign
from calcheck.stats.recalibration.classes.models import CLASS_MODELS
from calcheck.stats.recalibration.classes.procedure import ClassProcedure
from calcheck.stats.recalibration.classes.update import (
    ClassUpdate,
    MatrixUpdate,
)
from calcheck.stats.recalibration.procedure import AUTO_METHOD

CLASS_METHODS = [*CLASS_MODELS, AUTO_METHOD]


def fit_class_recalibrator(
    classes: Any, y: Any, probabilities: Floats, weight: Floats | None, patient: Ints, method: str
) -> Recalibrator:
    """Return the update by `method` of `probabilities`, which have a row for each of `classes`.

    `y`, `weight` and `patient` hold the label, sampling weight and cluster of each column.
    """
    design, selected = build_design(len(y), weight, patient)
    # scikit-learn requires whole weights to equal repeated rows, which matters to the penalties.
    if weight is not None and (weight % 1 == 0).all() and len(np.unique(patient)) == len(patient):
        design = CountedDesign.from_counts(weight[selected])
    class_index, probabilities = encode_classes(y[selected], classes), probabilities[:, selected]
    procedure = ClassProcedure.from_arrays(method, class_index, probabilities, design)
    update, names = _select_with_fallback(procedure, method), list(map(str, classes))
    return Recalibrator(
        method=update.method,
        parameters=update.parameters,
        covariates=[],
        prediction="prediction",
        classes=names,
        columns=[f"prediction_{name}" for name in names],
        scale="probability",
        missing=[],
        floor=update.floor,
        ceiling=None,
        equation=format_class_equation(update, names),
        sample=UpdatingSample(
            name="out-of-fold predictions", sha256=None, n=design.expanded_row_count, events=None
        ),
    )


def _select_with_fallback(procedure: ClassProcedure, method: str) -> ClassUpdate:
    """Return the fit of `procedure`, or warn that `method` has none and return a penalised one.

    Raising would let one degenerate fold stop a whole search.
    """
    best = procedure.select(procedure.candidates)
    if best is None or best.failure_reason is None:
        return (best.update if best else None) or procedure.no_update
    penalised = ClassProcedure(MatrixUpdate.method, procedure.rows, procedure.no_update.floor)
    fallback = penalised.candidates[0].update
    description = (
        "Penalised matrix scaling is used instead."
        if fallback
        else "The estimator's predictions are left as they are."
    )
    warnings.warn(
        f"No {method} update exists for the out-of-fold predictions: "
        f"{CLASS_FAILURE_DESCRIPTIONS[best.failure_reason]}. {description}",
        FitFailedWarning,
        stacklevel=4,
    )
    return fallback or procedure.no_update
