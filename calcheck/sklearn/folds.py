"""Out-of-fold predictions of a scikit-learn classifier."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import _safe_indexing, get_tags  # _safe_indexing is documented as public.
from sklearn.utils.parallel import Parallel, delayed

from calcheck.cohort.columns.prediction import Prediction
from calcheck.errors import CalcheckError
from calcheck.stats.arrays import Ints

type Split = tuple[Ints, Ints]


def build_splits(cv: Any, features: Any, y: Any, patient: Ints | None, seed: Any) -> list[Split]:
    """Return the (training, held-out) rows of `cv`, with no `patient` in both; `seed` shuffles."""
    if isinstance(cv, Integral):
        splitter = StratifiedKFold if patient is None else StratifiedGroupKFold
        cv = splitter(cv, shuffle=True, random_state=seed)
    rows = np.arange(len(y))
    pairs = check_cv(cv, y, classifier=True).split(features, y, patient)
    splits = [(rows[train], rows[held_out]) for train, held_out in pairs if len(held_out)]
    group = rows if patient is None else patient
    for train, held_out in splits:
        if np.isin(group[held_out], group[train]).any():
            raise CalcheckError(
                "cv puts a row or a group on both sides of a split. Give a number of folds, or "
                "a splitter that keeps groups together."
            )
        if len(np.unique(y[train])) < 2:
            raise CalcheckError(
                "A training fold has only one class. Use stratified folds, or more data."
            )
    return splits


def predict_out_of_fold[T](
    estimator: Any,
    features: Any,
    y: Any,
    params: Mapping[str, Any],
    *,
    folds: list[Split],
    predict: Callable[[Any, Any], T],
    n_jobs: int | None,
) -> list[T]:
    """Return `predict(fitted estimator, held-out features)` for each of `folds`.

    Each fold fits a clone of `estimator` to `features` and `y` with `params`.

    `cross_val_predict` would recode the labels, which breaks a `class_weight` that names them,
    and it refuses splits that are not a partition, such as those of a time series.
    """
    predictions: list[T] = Parallel(n_jobs=n_jobs)(
        delayed(_fit_and_predict)(clone(estimator), features, y, params, split, predict)
        for split in folds
    )
    return predictions


def concatenate_predictions(predictions: list[Prediction]) -> Prediction:
    """Return the `predictions` of all folds as one."""
    risk = np.concatenate([fold.risk for fold in predictions])
    log_odds = [fold.log_odds for fold in predictions if fold.log_odds is not None]
    return Prediction(predictions[0].name, risk, np.concatenate(log_odds) if log_odds else None)


def is_pairwise(estimator: Any) -> bool:
    """Return whether `estimator` takes a kernel or distance to each row of the call to `fit`."""
    # A frozen estimator's columns are the rows of its original fit, whichever rows it is given.
    return get_tags(estimator).input_tags.pairwise and not isinstance(estimator, FrozenEstimator)


def _fit_and_predict[T](
    estimator: Any,
    features: Any,
    y: Any,
    params: Mapping[str, Any],
    split: Split,
    predict: Callable[[Any, Any], T],
) -> T:
    train, held_out = split
    train_params = {
        name: _safe_indexing(value, train) if _has_value_per_row(value, len(y)) else value
        for name, value in params.items()
    }
    if is_pairwise(estimator):
        features = _safe_indexing(features, train, axis=1)
    estimator.fit(_safe_indexing(features, train), y[train], **train_params)
    return predict(estimator, _safe_indexing(features, held_out))


def _has_value_per_row(value: Any, row_count: int) -> bool:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return shape[:1] == (row_count,)
