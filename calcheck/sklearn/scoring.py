"""Measures as scorers, for which higher is always better."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.metadata_routing import MetadataRequest

from calcheck.assessment.single_sample import build_estimation_context
from calcheck.cohort.columns.prediction import Prediction
from calcheck.errors import CalcheckError
from calcheck.messages.reasons import REASON_DESCRIPTIONS
from calcheck.settings.fields import Settings
from calcheck.settings.names import use_keyword_style
from calcheck.settings.validation import build_settings, normalize_keywords
from calcheck.sklearn.samples import (
    build_design,
    build_sample,
    encode_classes,
    find_event_column,
    predict_class_probabilities,
    predict_event_risk,
    validate_weights,
)
from calcheck.stats.arrays import Floats, Ints, Mask, as_array, maximum
from calcheck.stats.intervals import Scale
from calcheck.stats.measures.declaration import Measure
from calcheck.stats.measures.net_benefit import DecisionAnalysis
from calcheck.stats.measures.registry import MEASURES
from calcheck.stats.multiclass.measures import CLASS_MEASURES
from calcheck.stats.multiclass.sample import ClassSample
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError
from calcheck.text import format_list

_NET_BENEFIT = "net_benefit"
_JOINT_ONLY = [key for key in CLASS_MEASURES if key not in MEASURES]
SCORER_NAMES = [
    *(key for key, measure in MEASURES.items() if measure.ideal is not None),
    _NET_BENEFIT,
    *_JOINT_ONLY,
]
_JOINT_LOSSES = {"log_loss", "brier", "rps"}
_SETTINGS_BY_SCORER = {
    **dict.fromkeys(["ici", "e50", "e90", "emax", "eci"], ("curve", "span", "knots")),
    "ece": ("risk_groups",),
    _NET_BENEFIT: ("threshold",),
}
# These mean something else when the classes are swapped, so their event is never guessed.
_ASYMMETRIC_MEASURES = {"average_precision", "oe_ratio", _NET_BENEFIT}
# These are also defined for predicted classes, taken as risks of 0 and 1.
_DECISION_MEASURES = (_NET_BENEFIT, "auc", "average_precision", "brier", "brier_scaled")


# Hashable, as HistGradientBoostingClassifier looks its `scoring` up in a dict.
@dataclass(repr=False, eq=False)
class Scorer:
    """A callable of `(estimator, X, y)`.

    It is not built by `make_scorer`, whose scorers share one cached column of probabilities in a
    multi-metric run even where their `pos_label` differs.
    """

    name: str
    pos_label: Any
    settings: Settings
    category: list[Any] | None = None
    weight_request: bool | str | None = True

    def __call__(self, estimator: Any, features: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the score of `estimator` on `features` and `y`; NaN and a warning if undefined."""
        if not hasattr(estimator, "predict_proba"):
            raise CalcheckError(
                f"{self!r} needs a classifier with predict_proba. Wrap one that has only "
                "decision_function in Recalibrated."
            )
        check_consistent_length(features, y)
        if len(estimator.classes_) > 2 or self.name in _JOINT_ONLY:
            return self._score_classes(estimator, features, y, sample_weight)
        column = self._find_event_column(estimator.classes_)
        is_event = _build_event_mask(y, estimator.classes_, column)
        weight = validate_weights(sample_weight, len(is_event))
        sample = build_sample(is_event, predict_event_risk(estimator, features, column), weight)
        return self._score_or_warn(sample)

    def __repr__(self) -> str:
        return f"scorer({self.name!r})"

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Under metadata routing, disable `sample_weight` or give it an alias."""
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        """Return the request for `sample_weight`, which is enabled by default."""
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        # Without routing, a search with several metrics asks this of each scorer.
        return True

    # TunedThresholdClassifierCV has no public protocol for scorers. It reads these three members.
    _sign: ClassVar[int] = 1

    @property
    def _kwargs(self) -> dict[str, Any]:
        return {"pos_label": self.pos_label}

    def _score_func(self, y: Any, y_pred: Any, sample_weight: Any = None, **_: Any) -> float:
        """Return the score of the predicted classes `y_pred` for the labels `y`."""
        if self.name not in _DECISION_MEASURES:
            raise CalcheckError(
                f"{self!r} measures predicted risks, which a decision threshold does not change. "
                "To tune a threshold, use scorer('net_benefit', threshold=...), or one of "
                f"{format_list(_DECISION_MEASURES[1:], conjunction='or')}."
            )
        classes = np.union1d(column_or_1d(y), y_pred)
        if len(classes) > 2:
            raise CalcheckError(f"A decision threshold needs two classes, not {len(classes)}.")
        column = self._find_event_column(classes)
        decisions = Prediction(
            "prediction", _build_event_mask(y_pred, classes, column).astype(float), None
        )
        weight = validate_weights(sample_weight, len(decisions.risk))
        return self._score_or_warn(
            build_sample(_build_event_mask(y, classes, column), decisions, weight)
        )

    def _score_classes(self, estimator: Any, features: Any, y: Any, sample_weight: Any) -> float:
        """Return the joint score, or else that of `pos_label` or the mean over the classes."""
        classes = self._order_classes(estimator.classes_.tolist())
        probabilities = predict_class_probabilities(estimator, features, classes)
        class_index = encode_classes(y, classes)
        weight = validate_weights(sample_weight, len(class_index))
        if self.name in CLASS_MEASURES and self.pos_label is None:
            return self._score_jointly(class_index, probabilities, weight)
        is_averaged = self.pos_label is None and self.name != _NET_BENEFIT
        scores = []
        for index in range(len(classes)) if is_averaged else [self._find_event_column(classes)]:
            prediction = Prediction("prediction", probabilities[index])
            sample = build_sample(class_index == index, prediction, weight)
            scores.append(self._score_or_warn(sample, f" for the class {classes[index]!r}"))
        return float(np.mean(scores))

    def _order_classes(self, classes: list[Any]) -> list[Any]:
        """Return `classes` in the order of `category`. Sorted text is no order of grades."""
        if self.category is None:
            if _is_ordinal(self.name) and len(classes) > 2 and isinstance(classes[0], str):
                raise CalcheckError(f"{self!r} needs category= to list {classes}, lowest first.")
            return classes
        if len(set(self.category)) < len(self.category) or set(classes) - set(self.category):
            raise CalcheckError(f"category={self.category} must list each of {classes} once.")
        return self.category

    def _score_jointly(
        self, class_index: Ints, probabilities: Floats, weight: Floats | None
    ) -> float:
        design, rows = build_design(len(class_index), weight)
        sample = ClassSample(class_index[rows], len(probabilities), design)
        if self.name == "log_loss":  # As in scikit-learn, so that a search can rank forests.
            probabilities = maximum(probabilities, np.finfo(float).eps)
        try:
            value = CLASS_MEASURES[self.name].estimator(sample, probabilities[:, rows]).value
        except UndefinedError as error:
            return self._warn_undefined(error)
        return float(-value if self.name in _JOINT_LOSSES else value)

    def _score_or_warn(self, sample: Sample, qualifier: str = "") -> float:
        try:
            return self._compute_score(sample)
        except UndefinedError as error:
            return self._warn_undefined(error, qualifier)

    def _warn_undefined(self, error: UndefinedError, qualifier: str = "") -> float:
        message = f"{self!r} is NaN{qualifier}, because {REASON_DESCRIPTIONS[error.reason]}."
        warnings.warn(message, UndefinedMetricWarning, stacklevel=4)
        return np.nan

    def _find_event_column(self, classes: Any) -> int:
        column, labels = find_event_column(classes, self.pos_label), np.asarray(classes).tolist()
        if (
            self.pos_label is None
            and self.name in _ASYMMETRIC_MEASURES
            and labels not in ([0, 1], [-1, 1])
        ):
            raise CalcheckError(f"{self!r} needs pos_label= to say which of {labels} is the event.")
        return column

    def _compute_score(self, sample: Sample) -> float:
        if self.name == _NET_BENEFIT:
            thresholds = np.array(self.settings.threshold)
            analysis = DecisionAnalysis(sample, thresholds, confidence_level=self.settings.level)
            return float(analysis.estimate_net_benefit().estimate[0])
        measure = MEASURES[self.name]
        context = build_estimation_context(sample, self.settings)
        return _convert_to_score(measure, measure.estimator(context).value)


@use_keyword_style()
def scorer(name: str, *, pos_label: Any = None, category: Any = None, **settings: Any) -> Scorer:
    """Return a scorer for `scoring=`, signed so that higher is better.

    Errors, such as `ici` and `brier`, are negated. A measure that can miss its ideal on either
    side scores minus its distance: -|intercept|, -|slope - 1| and -|log(O:E)|. No intervals are
    computed.

    Args:
        name: A key of a result's `metrics` other than `brier_null`, or `net_benefit`, `pdi`,
            `orc` or `rps`.
        pos_label: The class that is the event. The default is the later of two `classes_`. With
            more, `log_loss` and `brier` are joint, and the other scores are averaged over classes.
        category: For `orc` and `rps`, the classes from lowest to highest. Text labels need it.
        **settings: `curve`, `span` and `knots` for the curve's errors, `risk_groups` for `ece`,
            and one `threshold` for `net_benefit`.
    """
    if name not in SCORER_NAMES:
        names = format_list(SCORER_NAMES, conjunction="or", max_count=len(SCORER_NAMES))
        raise CalcheckError(f"There is no scorer {name!r}. Use {names}.")
    validated = build_settings(
        "assess", normalize_keywords(_SETTINGS_BY_SCORER.get(name, ()), settings), {}
    )
    if name == _NET_BENEFIT and len(validated.threshold) != 1:
        raise CalcheckError("scorer('net_benefit') needs one threshold, such as threshold=0.1.")
    if category is not None and not _is_ordinal(name):
        raise CalcheckError("category= applies only to scorer('orc') and scorer('rps').")
    if pos_label is not None and name in _JOINT_ONLY:
        raise CalcheckError(f"scorer({name!r}) measures all classes together. Drop pos_label=.")
    return Scorer(name, pos_label, validated, None if category is None else list(category))


def _is_ordinal(name: str) -> bool:
    return name in CLASS_MEASURES and CLASS_MEASURES[name].is_ordinal


def _build_event_mask(y: Any, classes: Any, column: int) -> Mask:
    return as_array(encode_classes(y, classes) == column)


def _convert_to_score(measure: Measure, value: float) -> float:
    if measure.better:
        return float(measure.better * value)
    if measure.scale is Scale.LOG:  # A ratio of 2 is as far from 1 as a ratio of a half.
        return -abs(float(np.log(value))) if value else -np.inf
    return -abs(float(value) - (measure.ideal or 0))
