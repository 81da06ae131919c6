"""Training a user's model on any rows, and assessing its predictions."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from inspect import signature
from typing import Any

import numpy as np

from calcheck.assessment.disclosure.jobs import protect_sample
from calcheck.assessment.single_sample import assess_sample
from calcheck.errors import CalcheckError
from calcheck.messages.findings import build_findings
from calcheck.results.assessment import Assessment
from calcheck.settings.fields import Settings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Ints
from calcheck.stats.design import Design
from calcheck.stats.numerics import expit, logit
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.recalibration.procedure import UpdateProcedure
from calcheck.stats.resampling import ResamplingBlocks
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError

type Predictor = Callable[[Ints], Floats]

# Every resample repeats these fits, so they are fewer than the usual ten.
_INNER_FOLD_COUNT = 5


@dataclass(frozen=True)
class ModellingProcedure:
    """A training function or estimator with its data, and an optional nested update.

    `fit_columns` are the arguments of `fit` after the features: the outcome, and any times.
    """

    fit: Any
    features: Any
    fit_columns: tuple[Any, ...]
    outcome: Outcome
    design: Design
    settings: Settings
    has_update: bool

    def train(self, rows: Ints, rng: np.random.Generator) -> Predictor:
        """Return the predictor trained on `rows`, which may repeat; `rng` draws inner folds."""
        model = self._train_model(rows)
        if not self.has_update:
            return model
        # Duplicates of a row are one patient, so they stay in one inner fold.
        keys = rows if self.design.patient is None else self.design.patient[rows]
        blocks = assign_blocks(Design(len(rows)).cluster_by(keys), rng)

        def predict_fold(counts: Ints, held_out: Ints) -> Floats:
            return self._train_model(rows[blocks.select_row_indices(counts)])(rows[held_out])

        sample = self.build_sample(
            rows, blocks.predict_out_of_fold(_INNER_FOLD_COUNT, predict_fold)
        )
        method, knot_count = self.settings.method, self.settings.knots
        try:
            update = UpdateProcedure(method, sample, knot_count=knot_count)(sample.table)
        except UndefinedError:
            return model
        lowest, highest = sample.table.log_odds[[0, -1]]
        return lambda new_rows: expit(
            update(np.nan_to_num(logit(model(new_rows)), neginf=lowest, posinf=highest))
        )

    def build_sample(self, rows: Ints, risk: Floats) -> Sample:
        """Return the sample of `rows` with the predictions `risk`."""
        outcome, design = self.outcome.select_rows(rows), self.design.select_rows(rows)
        return Sample.from_arrays(_stratify_censoring(outcome, risk), risk, design)

    def build_full_sample(self, risk: Floats, weight: Floats | None = None) -> Sample:
        """Return the sample of all rows with the predictions `risk`, and any `weight`."""
        design = self.design if weight is None else self.design.scale_weights(weight)
        return Sample.from_arrays(_stratify_censoring(self.outcome, risk), risk, design)

    def has_both_outcomes(self, rows: Ints) -> bool:
        """Return whether `rows` contain an event and a non-event, as training requires."""
        return bool(self.outcome.is_event[rows].any() and self.outcome.is_non_event[rows].any())

    def _train_model(self, rows: Ints) -> Predictor:
        features = self._select_features(rows, rows)
        columns = [column[rows] for column in self.fit_columns]
        if hasattr(self.fit, "fit"):
            model = _clone_unfitted(self.fit)
            model.fit(features, *columns)
        else:
            model = self.fit(features, *columns)
        predict = getattr(model, "predict_proba", None) or getattr(model, "predict", model)
        if not callable(predict):
            raise CalcheckError("fit must return a function of features, or a fitted model.")
        return lambda new_rows: _validate_risks(
            predict(self._select_features(new_rows, rows)), len(new_rows)
        )

    def _select_features(self, rows: Ints, training_rows: Ints) -> Any:
        selected = _take_rows(self.features, rows)
        # A precomputed kernel or distance matrix has one column for each training row.
        return _take_rows(selected.T, training_rows).T if _is_pairwise(self.fit) else selected


def assign_blocks(design: Design, rng: np.random.Generator) -> ResamplingBlocks:
    """Return the patients of `design` in resampling blocks drawn with `rng`."""
    return ResamplingBlocks.assign_patients(design, [np.arange(design.row_count)], rng)


def assess_predictions(name: str, procedure: ModellingProcedure, risk: Floats) -> Assessment:
    """Return the publishable assessment `name` of `risk`, in all rows of `procedure`."""
    sample = procedure.build_full_sample(risk)
    assessment = assess_sample(name, sample, procedure.settings)[0]
    assessment = protect_sample(assessment, sample, procedure.settings)
    findings = build_findings(assessment, procedure.settings.level, is_apparent=name == "apparent")
    return replace(assessment, findings=findings)


def require_survival_fit(fit: Any) -> None:
    """Raise `CalcheckError` unless `fit` is a function that accepts the follow-up times."""
    message = (
        f"With {format_setting('follow_up')}, fit must be a function of (features, outcome, "
        "follow_up) that returns a function from features to the risks by the horizon."
    )
    # A classifier would take the times as its third argument, `sample_weight`.
    if hasattr(fit, "fit"):
        raise CalcheckError(f"{message} Call the estimator inside such a function.")
    try:
        signature(fit).bind("features", "outcome", "follow_up")
    except TypeError:
        raise CalcheckError(message) from None


def _stratify_censoring(outcome: Outcome, risk: Floats) -> Outcome:
    """Return `outcome` with any censoring estimated in groups of `risk`, as in `assess`."""
    return replace(outcome, score=risk) if isinstance(outcome, CensoredOutcome) else outcome


def _clone_unfitted(estimator: Any) -> Any:
    """Return an unfitted copy, since `warm_start` would carry over the held-out rows."""
    if hasattr(estimator, "get_params") and find_spec("sklearn"):
        return import_module("sklearn.base").clone(estimator)
    return deepcopy(estimator)


def _is_pairwise(fit: Any) -> bool:
    """Return whether `fit` is a scikit-learn estimator that takes a square matrix."""
    if not hasattr(fit, "__sklearn_tags__"):
        return False
    return bool(import_module("sklearn.utils").get_tags(fit).input_tags.pairwise)


def _take_rows(features: Any, rows: Ints) -> Any:
    return features.iloc[rows] if hasattr(features, "iloc") else features[rows]


def _validate_risks(predicted: Any, row_count: int) -> Floats:
    risk = np.asarray(predicted, float)
    risk = risk[:, -1] if risk.ndim == 2 and risk.shape[1] <= 2 else risk
    if risk.shape != (row_count,) or not ((risk >= 0) & (risk <= 1)).all():
        raise CalcheckError("The fitted model must predict one risk from 0 to 1 for each row.")
    return risk
