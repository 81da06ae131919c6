"""A ten-point reporting checklist. It records what a run reports, not the model's quality."""

from collections.abc import Sequence

from calcheck.results.assessment import Assessment
from calcheck.results.base import ChecklistItem
from calcheck.settings.fields import Settings
from calcheck.text import format_list


def build_checklist(
    models: Sequence[Assessment], settings: Settings, *, is_updated: bool
) -> list[ChecklistItem]:
    """Return each item's status, given `models`, `settings` and whether a model `is_updated`."""

    def check_set(*names: str) -> str:
        unset_names = [name for name in names if not getattr(settings, name)]
        return f"set {format_list(unset_names)}" if unset_names else ""

    def check_defined(attribute: str, *keys: str) -> str:
        estimates = (getattr(model.metrics, key) for model in models for key in keys)
        is_defined = all(getattr(estimate, attribute) is not None for estimate in estimates)
        return "" if is_defined else "these data do not allow it (see the notes)"

    has_targets = any(entry.width is not None for entry in models[0].precision)
    # Each item's remedy is empty if the item is met, and None if it does not apply.
    remedies = {
        "The outcome and its time horizon are defined": check_set("outcome_definition", "horizon"),
        "Population, setting and kind of validation are stated": check_set(
            "population", "setting", "validation"
        ),
        "A flexible curve is shown over the distribution of risks": check_set("plots", "out"),
        "The main calibration estimates have intervals": check_defined(
            "lower", "intercept", "slope", "ici"
        ),
        "Intercept and slope are given with their methods": check_defined(
            "estimate", "intercept", "slope"
        ),
        "An absolute error is given in percentage points": check_defined("estimate", "ici"),
        "The sample size is weighed against the precision needed": (
            "" if has_targets else "set a target such as slope_width or oe_width"
        ),
        "The relevant risk range and subgroups are examined": check_set(
            "risk_range", "centre" if settings.centre else "by"
        ),
        "Net benefit is given at prespecified thresholds": (
            check_set("threshold") if settings.guides_treatment or settings.threshold else None
        ),
        "Any update is given with its equation, data and later performance": (
            "" if is_updated else None
        ),
    }
    return [
        ChecklistItem(
            item=item,
            status="not_applicable" if remedy is None else "missing" if remedy else "met",
            remedy=remedy or None,
        )
        for item, remedy in remedies.items()
    ]
