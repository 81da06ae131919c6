"""Selection of the models and the method for a suggested `recalibrate` command."""

from collections.abc import Sequence
from math import inf

from calcheck.messages.findings import APPARENT_VALIDATION
from calcheck.messages.headline.comparison import rank_models
from calcheck.results.assessment import Assessment
from calcheck.results.audit import AuditResult
from calcheck.results.targets import MultiTargetResult
from calcheck.stats.hierarchy import find_contradicted_levels
from calcheck.stats.mean_error import get_mean_error_side
lazy from calcheck.messages.targets import rank_target_errors

# These only decide whether a hint is printed. An error is material if the ICI's upper limit
# exceeds 5% of the rarer outcome's rate, or over 1% of rows are on the wrong side of a threshold.
_MAX_RELATIVE_ERROR, _MAX_WRONG_SIDE_PROPORTION = 0.05, 0.01
_UNSUITABLE_DATA_CODES = {"development_data", "scale_doubtful"}


def select_models_to_update(models: Sequence[Assessment]) -> list[Assessment]:
    """Return the best of `models`, and those with a higher AUC, which could lead once updated."""
    best, *others = rank_models(models)
    best_auc = best.metrics.auc.estimate or 0
    return [best, *(model for model in others if (model.metrics.auc.estimate or 0) > best_auc)]


def suggest_update_method(model: Assessment, confidence_level: float) -> str | None:
    """Return the method to try on `model`, or None without a material, correctable error."""
    slope = model.metrics.slope
    is_miscalibrated = bool(find_contradicted_levels(model.metrics, confidence_level))
    if not is_miscalibrated or APPARENT_VALIDATION in model.findings or (slope.estimate or 0) < 0:
        return None
    if not _has_material_error(model) or _is_error_subgroup_specific(model):
        return None
    if slope.estimate is None:
        return "intercept" if get_mean_error_side(model.metrics) else None
    return "logistic" if slope.compare_to(1) else "auto"


def select_class_model_to_update(result: MultiTargetResult) -> str | None:
    """Return the model in `result` with the lowest log loss, if an update could repair a class.

    That class's error must be clear, allowing for the number of targets.
    """
    if any(
        note.severity == "critical" or note.code in _UNSUITABLE_DATA_CODES for note in result.notes
    ):
        return None
    confidence_level = result.settings["level"]
    best = min(result.joint, key=lambda model: model.metrics.log_loss.estimate or inf)
    is_advisable = any(
        error.is_significant and suggest_update_method(error.model, confidence_level)
        for error in rank_target_errors(result.targets, confidence_level)
        if error.model.name == best.name
    )
    has_absent_class = any(not target.models[0].events for target in result.targets)
    return best.name if is_advisable and not has_absent_class else None


def is_repair_advisable(result: AuditResult) -> bool:
    """Return whether `result` has a finding, and no sign that the data cannot support an update."""
    is_misread = (result.slope.estimate or 0) < 0 or any(
        note.severity == "critical" or note.code in _UNSUITABLE_DATA_CODES for note in result.notes
    )
    is_apparent = result.context.validation == "apparent"
    return bool(result.subgroups or result.trends) and not (is_misread or is_apparent)


def _has_material_error(model: Assessment) -> bool:
    event_rate, ici_upper = model.event_rate.estimate or 0, model.metrics.ici.upper
    if ici_upper is None or ici_upper > _MAX_RELATIVE_ERROR * min(event_rate, 1 - event_rate):
        return True
    proportions = (benefit.wrong_side_share.estimate or 0 for benefit in model.net_benefit)
    return max(proportions, default=0) > _MAX_WRONG_SIDE_PROPORTION


def _is_error_subgroup_specific(model: Assessment) -> bool:
    """Return whether a subgroup stands out, and the subgroups' errors have no common direction."""
    if not any(group.stands_out for group in model.subgroups):
        return False
    metrics = [group.metrics for group in model.subgroups if group.metrics.slope.lower is not None]
    sides = set(map(get_mean_error_side, metrics)), {item.slope.compare_to(1) for item in metrics}
    return not any(side_set in ({1}, {-1}) for side_set in sides)
