"""Display labels of measures, methods and episodes."""

from collections.abc import Iterable

from calcheck.messages.numbers import format_exact_percent
from calcheck.results.assessment import Assessment, NetBenefit
from calcheck.text import format_list

JOINT_INTERCEPT_FOOTNOTE = "* Fitted with the slope; it is not calibration-in-the-large."

CURVE_LABELS = {
    "adaptive": "the adaptive spline",
    "loess": "loess",
    "spline": "a restricted cubic spline",
    "observed_rates": "the observed rate at each level",
}
TEST_LABELS = {
    "hosmer_lemeshow": "Hosmer-Lemeshow",
    "likelihood_ratio": "Likelihood ratio",
    "spiegelhalter": "Spiegelhalter",
}
MAIN_MEASURE_LABELS = {"intercept": "Intercept", "slope": "Slope", "ici": "ICI", "auc": "AUC"}
CRITERION_LABELS = {
    "oe_ratio": "O:E ratio",
    "intercept": "Intercept",
    "slope": "Slope",
    "auc": "AUC",
    "net_benefit": "Standardised net benefit",
}
STRATEGY_LABELS = {"treat_all": "treating everyone", "treat_none": "treating nobody"}
_EPISODE_LABELS = {
    "underprediction": "Too low",
    "overprediction": "Too high",
    "too_extreme": "Too extreme",
    "too_moderate": "Too moderate",
    "missing": "Missing",
    "stuck": "Stuck",
    "stopped": "No rows",
    "score_shift": "Score shift",
    "volume": "Volume",
    "duplicated": "Duplicated",
    "outcomes_stopped": "No outcomes",
    "outcomes_pending": "Pending as 0",
    "stale": "Stale file",
}


def format_net_benefit_label(threshold: float) -> str:
    """Return the label for `threshold`, such as `Net benefit at 10%`."""
    return f"Net benefit at {format_exact_percent(threshold)}"


def format_criterion_label(key: str, threshold: float | None) -> str:
    """Return the label of the precision criterion `key`, with its `threshold` if it has one."""
    return CRITERION_LABELS[key] + (f" at {format_exact_percent(threshold)}" if threshold else "")


def format_thresholds(items: Iterable[NetBenefit], last: str = "and", max_count: int = 8) -> str:
    """Return up to `max_count` thresholds of `items` as a list whose conjunction is `last`."""
    labels = (format_exact_percent(benefit.threshold) for benefit in items)
    return format_list(labels, conjunction=last, max_count=max_count)


def get_row_noun(model: Assessment) -> str:
    """Return "patient" if `model` has one row per patient, and otherwise "row"."""
    return "patient" if model.patients == model.n else "row"


def get_episode_label(kind: str, direction: str) -> str:
    """Return the short label of an alarm of this `kind` and `direction`, for a table or figure."""
    if direction == "auc_drop":
        return "AUC fell"
    return "Ranking lost" if kind == "discrimination" else _EPISODE_LABELS[direction]
