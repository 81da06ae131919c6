"""The interval widths that a study achieved, compared with the user's target widths."""

from math import ceil

from calcheck.results.assessment import Assessment, Precision
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.estimate import Estimate


def get_target_widths(settings: EstimationSettings) -> dict[str, float]:
    """Return the target interval widths that `settings` specifies, by measure."""
    widths = {
        "oe_ratio": settings.oe_width,
        "intercept": settings.intercept_width,
        "slope": settings.slope_width,
        "auc": settings.auc_width,
        "net_benefit": settings.net_benefit_width,
    }
    return {measure: width for measure, width in widths.items() if width}


def assess_precision(model: Assessment, settings: EstimationSettings) -> list[Precision]:
    """Return each target width in `settings`, with the width that `model` achieved."""
    entries = []
    for measure, target_width in get_target_widths(settings).items():
        for threshold, value in _get_estimates_by_threshold(model, measure).items():
            width = more_patients = None
            if value.lower is not None and value.upper is not None:
                width = value.upper - value.lower
                more_patients = _count_additional_patients(model.patients, width / target_width)
            entries.append(
                Precision(
                    measure=measure,
                    threshold=threshold,
                    target_width=target_width,
                    width=width,
                    more_patients=more_patients,
                )
            )
    return entries


def _get_estimates_by_threshold(model: Assessment, measure: str) -> dict[float | None, Estimate]:
    if measure != "net_benefit":
        return {None: getattr(model.metrics, measure)}
    if not model.net_benefit:
        return {None: Estimate()}
    return {benefit.threshold: benefit.standardised for benefit in model.net_benefit}


def _count_additional_patients(patient_count: int, width_ratio: float) -> int:
    """Assume that width is proportional to 1 / sqrt(n). Round up to two significant figures."""
    additional = patient_count * (min(width_ratio, 1e6) ** 2 - 1)
    unit = 10 ** max(len(str(ceil(additional))) - 2, 0)
    return max(int(ceil(additional / unit) * unit), 0)
