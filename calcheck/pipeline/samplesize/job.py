"""The `samplesize` job."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil
from typing import Literal

import numpy as np

from calcheck.assessment.precision import get_target_widths
from calcheck.cohort.pilot import Pilot
from calcheck.errors import CalcheckError
from calcheck.messages.sample_size import (
    build_protocol_paragraph,
    iter_contradiction_notes,
    iter_limitation_notes,
)
from calcheck.pipeline.samplesize.design import PlannedDesign, plan_design
from calcheck.results.samplesize import Assumptions, Criteria, Criterion, SampleSizeResult
from calcheck.settings.fields import PlanningSettings, Settings
from calcheck.settings.names import format_setting
from calcheck.stats import planning
from calcheck.stats.measures.auc import compute_auc
from calcheck.stats.planning import RiskDistribution

type _WidthFunction = Callable[[float], float]

# Conventional full widths, following Riley et al. 2021 (Stat Med 40:4230). The intercept has
# none, and takes its width at the sample size that the O:E ratio needs.
_CONVENTIONAL_WIDTHS = {"oe_ratio": 0.2, "slope": 0.2, "auc": 0.1, "net_benefit": 0.2}
# An event rate this near 0 or 1 comes from mistaken inputs, such as risks given as log odds.
_MIN_EVENT_RATE = 1e-9
# Keeps a product such as 100 * 0.07 = 7.000000000000001 from rounding up to another event.
_ROUNDING_TOLERANCE = 1e-9
_PLOT_POINT_COUNT = 60  # Enough for a smooth curve of width against sample size.


@dataclass(frozen=True)
class _WidthGoal:
    """A measure's interval `width` as a function of the sample size, and its `target`."""

    width: _WidthFunction
    target: float
    source: Literal["user", "convention", "implied"]
    threshold: float | None
    design_effect: float

    @property
    def required_size(self) -> int:
        """The smallest sample size that reaches the target."""
        size = planning.find_min_sample_size(self.width, self.target)
        if size is None:
            raise CalcheckError("No sample reaches those widths. Check the assumptions.")
        return size


def has_distribution(settings: PlanningSettings) -> bool:
    """Return whether `settings` describe the distribution of risks without a pilot."""
    return bool(settings.lp_normal or settings.risk_beta or (settings.prevalence and settings.auc))


def plan_sample_size(pilot: Pilot | None, settings: Settings) -> SampleSizeResult:
    """Return the size that reaches every target width, or the widths at the size `settings.n`.

    The distribution of risks comes from `pilot`, or else from `settings`.
    """
    accuracy = settings.sensitivity, settings.specificity
    if accuracy != (None, None) and (None in accuracy or len(settings.threshold) != 1):
        raise CalcheckError(
            f"Give {format_setting('sensitivity')} and {format_setting('specificity')} together, "
            f"with one {format_setting('threshold')}."
        )
    distribution_name, risks = _build_risk_distribution(pilot, settings)
    prevalence, auc = _resolve_prevalence_and_auc(pilot, risks, settings)
    design = plan_design(pilot, risks, settings)
    goals = _build_width_goals(risks, prevalence, auc, design, settings)
    deciding = max(goals, key=lambda key: goals[key].required_size)
    n = settings.n or goals[deciding].required_size
    # From n / 20 to 3 n, which shows both the steep and the flat part of each curve.
    sizes = np.unique(np.geomspace(max(n / 20, 2), 3 * n, _PLOT_POINT_COUNT).astype(int)).tolist()
    if "net_benefit" in goals and (threshold := goals["net_benefit"].threshold):
        accuracy = _resolve_accuracy(risks, threshold, settings)
    assumptions = Assumptions(
        distribution=distribution_name,
        mean_risk=risks.mean_risk,
        prevalence=prevalence,
        auc=auc,
        sensitivity=accuracy[0],
        specificity=accuracy[1],
    )
    criteria = {key: _build_criterion(goal, settings.n, sizes) for key, goal in goals.items()}
    rows_per_patient = design.summary.rows_per_patient if design.summary else 1
    result = SampleSizeResult(
        settings=settings.to_record("samplesize"),
        notes=[
            *iter_contradiction_notes(assumptions, risks, settings),
            *iter_limitation_notes(pilot, design.summary, settings),
        ],
        input=pilot.input if pilot else None,
        n=n,
        events=ceil(n * prevalence * design.event_factor - _ROUNDING_TOLERANCE),
        rows=round(n * rows_per_patient) if rows_per_patient > 1 else None,
        design=design.summary,
        deciding=deciding,
        criteria=Criteria(**criteria),
        assumptions=assumptions,
        sizes=sizes,
    )
    return replace(result, protocol=build_protocol_paragraph(result))


def _resolve_prevalence_and_auc(
    pilot: Pilot | None, risks: RiskDistribution, settings: PlanningSettings
) -> tuple[float, float]:
    """Take each from `settings`, or else from the outcomes of `pilot`, or else from `risks`."""
    observed = pilot.sample if pilot and pilot.sample.has_both_outcomes else None
    prevalence = settings.prevalence or (
        observed.event_rate if observed else risks.mean_risk * settings.oe
    )
    auc = settings.auc or (observed and compute_auc(observed.table)) or risks.auc
    rates = (prevalence, risks.mean_risk)
    if not (all(_MIN_EVENT_RATE < rate < 1 - _MIN_EVENT_RATE for rate in rates) and auc < 1):
        raise CalcheckError(
            "These inputs imply an event rate of 0 or 1, or an AUC of 1. Check them, or give "
            f"{format_setting('prevalence')} and {format_setting('auc')}."
        )
    return prevalence, auc


def _build_risk_distribution(
    pilot: Pilot | None, settings: PlanningSettings
) -> tuple[Literal["binormal", "normal", "beta", "pilot"], RiskDistribution]:
    if sum(map(bool, (pilot, settings.lp_normal, settings.risk_beta))) > 1:
        raise CalcheckError(
            f"Describe the risks once: by a data file, {format_setting('lp_normal')} or "
            f"{format_setting('risk_beta')}."
        )
    if pilot:
        if len(pilot.sample.table) == 1:
            raise CalcheckError("The pilot's prediction is constant, so no sample gives a slope.")
        return "pilot", RiskDistribution.from_pilot(pilot.sample.table)
    if settings.lp_normal:
        return "normal", RiskDistribution.from_normal(*settings.lp_normal)
    if settings.risk_beta:
        return "beta", RiskDistribution.from_beta(*settings.risk_beta)
    if settings.prevalence and settings.auc:
        return "binormal", RiskDistribution.from_binormal(settings.prevalence, settings.auc)
    raise CalcheckError(
        f"Describe the risks: give {format_setting('prevalence')} and {format_setting('auc')}, "
        f"or {format_setting('lp_normal', ...)}, or {format_setting('risk_beta', ...)}, or a "
        "pilot file of predictions."
    )


def _build_criterion(goal: _WidthGoal, planned_size: int | None, sizes: list[int]) -> Criterion:
    return Criterion(
        n=planned_size or goal.required_size,
        width=goal.width(planned_size) if planned_size else goal.target,
        target_width=goal.target,
        target_source=goal.source,
        n_for_target=goal.required_size,
        threshold=goal.threshold,
        widths=list(map(goal.width, sizes)),
        design_effect=goal.design_effect,
    )


def _build_width_goals(
    risks: RiskDistribution,
    prevalence: float,
    auc: float,
    design: PlannedDesign,
    settings: PlanningSettings,
) -> dict[str, _WidthGoal]:
    """Return the goals of `settings` by measure, for the assumed `risks`, `prevalence` and `auc`.

    Widths are those under `design`. The goal for net benefit is that of the threshold that needs
    the largest sample.
    """
    user_targets = get_target_widths(settings)

    def build_goal(
        key: str, simple_width: _WidthFunction, threshold: float | None = None
    ) -> _WidthGoal:
        def width(n: float) -> float:
            return simple_width(design.compute_effective_size(threshold or key, n))

        effect = design.effects.get(threshold or key, 1)
        if key in user_targets:
            return _WidthGoal(width, user_targets[key], "user", threshold, effect)
        if key in _CONVENTIONAL_WIDTHS:
            return _WidthGoal(width, _CONVENTIONAL_WIDTHS[key], "convention", threshold, effect)
        return _WidthGoal(width, width(oe_goal.required_size), "implied", threshold, effect)

    def build_wald_width(compute_error: Callable[..., float], **assumed: object) -> _WidthFunction:
        return lambda n: planning.compute_wald_width(compute_error(n, **assumed), settings.level)

    def build_net_benefit_goal(threshold: float) -> _WidthGoal:
        accuracy = _resolve_accuracy(risks, threshold, settings)
        assumed = {"threshold": threshold, "prevalence": prevalence, "accuracy": accuracy}
        width = build_wald_width(planning.compute_net_benefit_error, **assumed)
        return build_goal("net_benefit", width, threshold)

    oe_goal = build_goal(
        "oe_ratio", lambda n: planning.compute_oe_width(n, prevalence, settings.oe, settings.level)
    )
    goals = {"oe_ratio": oe_goal}
    for key, information in zip(("intercept", "slope"), risks.compute_information(), strict=True):
        width = build_wald_width(planning.compute_coefficient_error, information=information)
        goals[key] = build_goal(key, width)
    width = build_wald_width(planning.compute_auc_error, prevalence=prevalence, auc=auc)
    goals["auc"] = build_goal("auc", width)
    if settings.threshold:
        candidates = map(build_net_benefit_goal, settings.threshold)
        goals["net_benefit"] = max(candidates, key=lambda goal: goal.required_size)
    return goals


def _resolve_accuracy(
    risks: RiskDistribution, threshold: float, settings: PlanningSettings
) -> tuple[float, float]:
    """Return the sensitivity and specificity in `settings`, or else of `risks` at `threshold`."""
    if settings.sensitivity is None or settings.specificity is None:
        return risks.compute_accuracy(threshold)
    return settings.sensitivity, settings.specificity
