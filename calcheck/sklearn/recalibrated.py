"""A classifier followed by an update of its risks."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import assert_all_finite, column_or_1d, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from calcheck.cohort.term_inputs import describe_term_inputs
from calcheck.errors import CalcheckError
from calcheck.messages.equation import format_equation
from calcheck.messages.reasons import REASON_DESCRIPTIONS
from calcheck.pipeline.recalibrate.apply import apply_recalibrator
from calcheck.pipeline.recalibrate.fitting import UNINFORMATIVE_REASONS
from calcheck.pipeline.recalibrate.multicalibration import fit_multicalibration
from calcheck.results.recalibrate import Recalibrator, UpdatingSample
from calcheck.settings.fields import Settings, UpdateSettings
from calcheck.settings.names import use_keyword_style
from calcheck.settings.validation import build_settings
from calcheck.sklearn.class_update import CLASS_METHODS, fit_class_recalibrator
from calcheck.sklearn.features import build_feature_table, compute_terms, read_search_features
from calcheck.sklearn.folds import (
    build_splits,
    concatenate_predictions,
    is_pairwise,
    predict_out_of_fold,
)
from calcheck.sklearn.samples import (
    build_sample,
    find_event_column,
    predict_class_probabilities,
    predict_event_risk,
    validate_weights,
)
from calcheck.stats.arrays import Floats
from calcheck.stats.numerics import logit
from calcheck.stats.recalibration.classes.update import MatrixUpdate
from calcheck.stats.recalibration.line import LogisticUpdate
from calcheck.stats.recalibration.multicalibration import MulticalibrationUpdate
from calcheck.stats.recalibration.procedure import UpdateProcedure
from calcheck.stats.recalibration.revision import RevisionUpdate
from calcheck.stats.recalibration.update import NO_UPDATE, Update, get_boundary_log_odds
from calcheck.stats.sample import Sample
from calcheck.stats.search.features import Feature
from calcheck.stats.undefined import UndefinedError
from calcheck.text import format_list


class Recalibrated(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier fitted on all rows, and one update fitted on its out-of-fold risks.

    This is Platt's (1999) cross-validated scheme. It assumes that the model of all rows is
    miscalibrated as the models of the folds are.

    Args:
        estimator: A classifier with `predict_proba`, or else with a `decision_function`, whose
            scores are taken as log odds, or as logits with three or more classes.
        method: `intercept`, `temperature`, `logistic` or `auto`. Three or more classes also take
            `matrix`. Two also take `beta`, `spline`, `isotonic` and `multicalibration`, which
            searches the columns of `X`, named x0, x1, ... in an array.
        cv: A number of shuffled, stratified folds that keep groups together, or a splitter, or
            a list of splits.
        knots: The number of spline knots.
        pos_label: Which of two classes has its risk updated. The default is the later one.
        n_jobs: How many folds are fitted at once.
        random_state: The seed of the folds, where `cv` is a number.

    Attributes:
        estimator_: The estimator, fitted on all rows.
        recalibrator_: The update, with its `method`, `parameters` and `equation`.
        classes_: The labels, in the order of the columns of `predict_proba`.
    """

    # Under metadata routing these are requested by default, as omitting them biases the fit.
    __metadata_request__fit = {"groups": True, "sample_weight": True}  # noqa: RUF012

    def __init__(
        self,
        estimator: Any,
        method: str = "logistic",
        *,
        cv: Any = 5,
        knots: int = Settings.knots,
        pos_label: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.cv = cv
        self.knots = knots
        self.pos_label = pos_label
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **fit_params: Any
    ) -> Self:
        """Fit the estimator and its update to `X` and `y`. `groups` holds each row's patient."""
        settings = self._build_settings()
        y = _validate_labels(y)
        X, y, groups = indexable(X, y, groups)
        classes = np.unique(y)
        column = find_event_column(classes, self.pos_label)
        self._check_class_count(len(classes), settings.method)
        weight = validate_weights(sample_weight, len(y))
        patient = None if groups is None else np.unique(groups, return_inverse=True)[1].ravel()
        params = self._build_fit_params(weight, groups, fit_params)
        is_search = settings.method == MulticalibrationUpdate.method
        table = build_feature_table(X) if is_search else None
        fitted = clone(self.estimator)
        fitted.fit(X, y, **params)
        folds = build_splits(self.cv, X, y, patient, self.random_state)
        predict: Callable[[Any, Any], Any] = partial(predict_event_risk, column=column)
        if len(classes) > 2:
            predict = partial(predict_class_probabilities, classes=classes)
        predictions = predict_out_of_fold(
            self.estimator, X, y, params, folds=folds, predict=predict, n_jobs=self.n_jobs
        )
        rows = np.concatenate([held_out for _, held_out in folds])
        row_weight = None if weight is None else weight[rows]
        sample_rows = rows if row_weight is None else rows[row_weight > 0]
        if len(np.unique(y[sample_rows])) < 2:
            raise CalcheckError("The held-out rows with a weight above zero have only one class.")
        row_patient = rows if patient is None else patient[rows]
        if len(classes) > 2:
            self.recalibrator_ = fit_class_recalibrator(
                classes, y[rows], np.hstack(predictions), row_weight, row_patient, settings.method
            )
        else:
            risks = concatenate_predictions(predictions)
            sample = build_sample(y[rows] == classes[column], risks, row_weight, row_patient)
            features = read_search_features(table) if table else []
            features = [feature.select_rows(sample_rows) for feature in features]
            update, terms = _fit_update_with_fallback(sample, features, settings)
            self.recalibrator_ = _build_recalibrator(
                update, sample, terms, features, from_scores=risks.log_odds is not None
            )
        self.estimator_, self.classes_, self._event_column = fitted, classes, column
        self._column_names = list(table.names) if table else None
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return the updated probability of each of `classes_` for the rows of `X`."""
        check_is_fitted(self)
        if self.recalibrator_.classes:
            probabilities = predict_class_probabilities(self.estimator_, X, self.classes_)
            return self.recalibrator_.class_update(probabilities).T
        original = predict_event_risk(self.estimator_, X, self._event_column)
        terms = None
        if self.recalibrator_.terms:
            table = build_feature_table(X, self._column_names)
            terms = compute_terms(self.recalibrator_, table, original)
        risk = apply_recalibrator(self.recalibrator_, original, terms)[0].risk
        return np.column_stack([1 - risk, risk] if self._event_column else [risk, 1 - risk])

    def predict(self, X: Any) -> Any:
        """Return the more probable class of each row of `X`, after the update."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    @property
    def n_features_in_(self) -> int:
        """The number of features that the estimator was fitted on."""
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        """The feature names, if the estimator was fitted on a frame."""
        return self.estimator_.feature_names_in_

    def get_metadata_routing(self) -> Any:
        """Return a router of metadata to this estimator, and to the inner one on request."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_tags__(self) -> Any:
        tags, inner_tags = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.classifier_tags.multi_class = self.method in CLASS_METHODS and self.pos_label is None
        for name in ("sparse", "allow_nan", "positive_only"):
            setattr(tags.input_tags, name, getattr(inner_tags, name))
        tags.input_tags.pairwise = is_pairwise(self.estimator)
        return tags

    @use_keyword_style()
    def _build_settings(self) -> Settings:
        if self.method == "cox":
            raise CalcheckError("method='cox' needs follow-up times. Use calcheck.recalibrate.")
        values = {"method": self.method, "knots": self.knots}
        # A value with a location may be unused, as `knots` is in a grid search over `method`.
        settings = build_settings("recalibrate", values, {"knots": "knots"})
        if settings.method == RevisionUpdate.method:
            raise CalcheckError("Revision needs covariates. Put them in the estimator instead.")
        if settings.method == MulticalibrationUpdate.method and is_pairwise(self.estimator):
            raise CalcheckError("Multicalibration needs features in X, not a precomputed kernel.")
        if not any(hasattr(self.estimator, n) for n in ("predict_proba", "decision_function")):
            raise CalcheckError("estimator needs a predict_proba or a decision_function.")
        return settings

    def _check_class_count(self, class_count: int, method: str) -> None:
        if class_count == 2 and method == MatrixUpdate.method:
            raise CalcheckError("method='matrix' needs three or more classes. Use 'logistic'.")
        if class_count > 2 and method not in CLASS_METHODS:
            raise CalcheckError(
                f"Only binary classification is supported by method={method!r}, and y has "
                f"{class_count} classes. Use {format_list(CLASS_METHODS, conjunction='or')}."
            )
        if class_count > 2 and self.pos_label is not None:
            raise CalcheckError(
                f"Only binary classification is supported with pos_label, and y has {class_count} "
                "classes. Drop pos_label to update all of them."
            )

    def _build_fit_params(
        self, weight: Floats | None, groups: Any, params: dict[str, Any]
    ) -> dict[str, Any]:
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", sample_weight=weight, groups=groups, **params)
            return {key: value for key, value in routed.estimator.fit.items() if value is not None}
        if weight is None:
            return params
        if keyword := _find_weight_keyword(self.estimator):
            return {keyword: weight, **params}
        warnings.warn(
            f"{type(self.estimator).__name__} takes no sample_weight, so the weights apply to the "
            "update alone.",
            stacklevel=3,
        )
        return params


def _validate_labels(y: Any) -> Any:
    y = column_or_1d(y, warn=True)
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    return y


def _find_weight_keyword(estimator: Any) -> str | None:
    """Return the `fit` keyword for weights, looking inside pipelines and searches."""
    if isinstance(estimator, Pipeline):
        name, last_step = estimator.steps[-1]
        keyword = _find_weight_keyword(last_step)
        return f"{name}__{keyword}" if keyword else None
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    return _find_weight_keyword(estimator.estimator) if hasattr(estimator, "refit") else None


def _build_recalibrator(
    update: Update, sample: Sample, terms: list[str], features: list[Feature], *, from_scores: bool
) -> Recalibrator:
    floor, ceiling = (None, None) if from_scores else get_boundary_log_odds(sample.table)
    scale: Literal["logit", "probability"] = "logit" if from_scores else "probability"
    return Recalibrator(
        method=update.method,
        parameters=update.parameters,
        covariates=describe_term_inputs(terms, features),
        terms=terms,
        prediction="prediction",
        scale=scale,
        missing=[],
        floor=floor,
        ceiling=ceiling,
        equation=format_equation(
            update.formula, terms, floor, ceiling, scale=scale, has_expressions=True
        ),
        sample=UpdatingSample(
            name="out-of-fold predictions",
            sha256=None,
            n=sample.design.expanded_row_count,
            events=sample.event_count,
        ),
    )


def _fit_update_with_fallback(
    sample: Sample, features: list[Feature], settings: UpdateSettings
) -> tuple[Update, list[str]]:
    """Return the update of `sample` that `settings` request, or warn and return a simpler one.

    The second value holds the terms that multicalibration selected from `features`.
    Raising would let one degenerate fold stop a whole search.
    """
    try:
        if settings.method == MulticalibrationUpdate.method:
            return fit_multicalibration(sample, features)
        return _fit_method(sample, settings.method, settings.knots), []
    except UndefinedError as error:
        update, description = _fit_fallback(sample, settings.knots)
        warnings.warn(
            f"No {settings.method} update exists for the out-of-fold predictions: "
            f"{REASON_DESCRIPTIONS[error.reason]}. {description}",
            FitFailedWarning,
            stacklevel=3,
        )
        return update, []


def _fit_method(sample: Sample, method: str, knot_count: int) -> Update:
    update, candidates = UpdateProcedure(method, sample, knot_count=knot_count).fit(sample.table)
    for candidate in candidates:
        if candidate.failure_reason and candidate.failure_reason in UNINFORMATIVE_REASONS:
            raise UndefinedError(candidate.failure_reason)
    return update


def _fit_fallback(sample: Sample, knot_count: int) -> tuple[Update, str]:
    try:
        return _fit_method(
            sample, LogisticUpdate.method, knot_count
        ), "A logistic update is used instead."
    except UndefinedError as error:
        if error.reason not in UNINFORMATIVE_REASONS:
            return NO_UPDATE, "The estimator's predictions are left as they are."
    # The maximum-likelihood line under the constraint of a non-negative slope.
    flat = LogisticUpdate({"a": float(logit(sample.event_rate)), "b": 0.0})
    return flat, "Every row is given the event rate."
