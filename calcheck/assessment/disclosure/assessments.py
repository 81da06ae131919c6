"""The disclosure pass, which every job runs before gates, findings or output read its numbers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from calcheck.assessment.disclosure import binned
from calcheck.assessment.disclosure.cells import OVERALL
from calcheck.assessment.disclosure.cuts import CutObserver, CutSet, RiskOrder
from calcheck.assessment.disclosure.layout import Layout
from calcheck.assessment.disclosure.minimum_sizes import MIN_CURVE_PATIENT_COUNT, MIN_PATIENT_COUNT
from calcheck.assessment.disclosure.plan import ModelPlan, plan_disclosure
from calcheck.assessment.disclosure.redaction import (
    FITTED_SQUARES,
    POINTWISE_ERRORS,
    add_note,
    redact_curve_readings,
    redact_decision,
    redact_errors,
    redact_totals,
    select_curve_points,
)
from calcheck.assessment.disclosure.smooth_curve import protect_smooth_curve
from calcheck.messages import disclosure as messages
from calcheck.messages.notes import build_curve_withheld_note, build_too_few_patients_note
from calcheck.results.assessment import Assessment
from calcheck.results.monitor import Period
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.estimate import Estimate


def protect_assessments[T: Assessment](
    models: Sequence[Sequence[T]],
    layouts: Sequence[Layout],
    settings: EstimationSettings,
    preferred_index: int | None = None,
    observer: CutObserver | None = None,
) -> tuple[list[list[T]], list[bool]]:
    """Return `models` without values that disclose few patients, and which rules are published.

    Each of `models` is an overall assessment and then its groups, whose rows `layouts` gives. The
    group `preferred_index` is withheld to protect another only as a last resort. `observer` can
    constrain each set of cuts, to relate this pass to another.
    """
    has_totals = np.array([part.events is not None for part in models[0]])
    costs = np.array([part.patients for part in models[0]], float)
    if preferred_index is not None:
        costs[preferred_index] = np.inf
    plans, is_rule_published = plan_disclosure(layouts, has_totals, costs, settings)
    cut_sets = [_build_cut_sets(layouts, index, plan, observer) for index, plan in enumerate(plans)]
    plans = list(map(_add_planned_cuts, plans, cut_sets, strict=True))
    rule_cuts = [
        _build_rule_cuts(layouts, index) for index in np.flatnonzero(is_rule_published).tolist()
    ]
    _relate_cut_sets(cut_sets, rule_cuts)
    if settings.risk_range:
        _add_risk_ranges(cut_sets, plans, *settings.risk_range)
    protected = [
        [
            _protect_group(part, (model_index, index), plan, cuts[index], layouts, settings)
            if plan.totals[index]
            else _withhold_group(part, index, plans, model_index)
            for index, part in enumerate(parts)
        ]
        for model_index, (parts, plan, cuts) in enumerate(zip(models, plans, cut_sets, strict=True))
    ]
    # The finest cuts come last, so that they displace no model's risk groups.
    for model_index, (parts, cuts) in enumerate(zip(protected, cut_sets, strict=True)):
        if OVERALL in cuts:
            samples = [layout.samples[model_index] for layout in layouts]
            overall = binned.protect_histogram(
                parts[OVERALL], cuts[OVERALL], samples, settings.level
            )
            parts[OVERALL] = _protect_decision_curve(overall, cuts[OVERALL])
    return protected, is_rule_published


def _build_cut_sets(
    layouts: Sequence[Layout], model_index: int, plan: ModelPlan, observer: CutObserver | None
) -> dict[int, CutSet]:
    """Return a set of cuts for each group with totals in `plan`."""
    cut_sets = {}
    for index in np.flatnonzero(plan.totals).tolist():
        cuts = cut_sets[index] = CutSet(
            [
                RiskOrder(
                    layout.predictions[model_index].risk,
                    layout.design,
                    layout.get_row_indices(index),
                    layout.samples[model_index] if index == OVERALL else None,
                )
                for layout in layouts
            ]
        )
        if observer:
            observer(model_index, index, cuts)
    return cut_sets


def _add_planned_cuts(plan: ModelPlan, cut_sets: dict[int, CutSet]) -> ModelPlan:
    """Add the cuts of `plan` that the constraints of `cut_sets` admit, and return that plan."""
    admitted = {}
    for risk, groups in plan.cuts.items():
        rejected = [
            index
            for index, cuts in cut_sets.items()
            if groups[index] and not cuts.is_admitted(cuts.get_cut(risk))
        ]
        # The other subgroups would give a rejected group's sums, by addition or subtraction.
        is_kept = (np.arange(len(groups)) == OVERALL) & (OVERALL not in rejected)
        admitted[risk] = groups & is_kept if rejected else groups
    for index, cuts in cut_sets.items():
        cuts.add_cuts(cuts.get_cut(risk) for risk, groups in admitted.items() if groups[index])
        cuts.forbid_cuts(map(cuts.get_cut, admitted))
    return replace(plan, cuts=admitted)


def _add_risk_ranges(
    cut_sets: Sequence[dict[int, CutSet]], plans: Sequence[ModelPlan], low: float, high: float
) -> None:
    for model_cuts, plan in zip(cut_sets, plans, strict=True):
        for index, cuts in model_cuts.items():
            if plan.risk_range[index]:
                cuts.add_interval(cuts.get_cut(low), cuts.get_cut(high, "right"))


def _build_rule_cuts(layouts: Sequence[Layout], rule_index: int) -> CutSet:
    orders = [
        RiskOrder(layout.rules[rule_index].is_positive.astype(float), layout.design, slice(None))
        for layout in layouts
    ]
    cuts = CutSet(orders)
    cuts.add_cuts([cuts.get_cut(1)])
    return cuts


def _relate_cut_sets(cut_sets: Sequence[dict[int, CutSet]], rule_cuts: list[CutSet]) -> None:
    """Relate each overall set to all others, and each other set to its group's in other models."""
    for model_cuts in cut_sets:
        for index, cuts in model_cuts.items():
            cuts.related = rule_cuts + [
                other
                for others in cut_sets
                for other in (
                    others.values()
                    if index == OVERALL
                    else [others[key] for key in (OVERALL, index) if key in others]
                )
                if other is not cuts
            ]


def _withhold_group[T: Assessment](
    part: T, index: int, plans: Sequence[ModelPlan], model_index: int
) -> T:
    """Return `part` without totals, and with a note on why the model's plan omits them."""
    if part.events is None:
        return part
    if not plans[model_index].totals[OVERALL]:
        redacted = redact_totals(part, messages.MODEL_WITHHELD, keep_non_additive=False)
        if index != OVERALL:
            return replace(redacted, notes=[])
        curve = part.decision_curve
        return replace(
            redacted,
            events=part.events,
            event_rate=part.event_rate,
            follow_up=part.follow_up and replace(part.follow_up, other_censoring={}),
            net_benefit=list(map(redact_decision, part.net_benefit)),
            decision_curve=curve and select_curve_points(curve, [False] * len(curve.threshold)),
        )
    if part.patients < MIN_PATIENT_COUNT:
        note = build_too_few_patients_note(MIN_PATIENT_COUNT)
    elif plans[0].totals[index]:
        return redact_totals(part, messages.SIMILAR_IN_SUBGROUP, keep_non_additive=False)
    elif isinstance(part, Period):
        note = messages.build_period_withheld_note()
    else:
        note = messages.build_subgroup_withheld_note()
    return redact_totals(part, note, keep_non_additive=part.patients >= MIN_CURVE_PATIENT_COUNT)


def _protect_group[T: Assessment](
    part: T,
    indices: tuple[int, int],
    plan: ModelPlan,
    cuts: CutSet,
    layouts: Sequence[Layout],
    settings: EstimationSettings,
) -> T:
    """Apply `plan` and `cuts` to `part`, which has the model index and group index `indices`."""
    index = indices[1]
    build_samples = cache(lambda: [layout.build_sample(*indices) for layout in layouts])
    if index != OVERALL:
        is_small = part.patients < MIN_CURVE_PATIENT_COUNT
        part = (
            _withhold_curve(part) if is_small and part.n else binned.pool_histogram_outcomes(part)
        )
    if part.curve and part.curve.method == "observed_rates":
        part = binned.protect_score_levels(part, cuts, build_samples, settings.level)
    elif part.curve:
        part = protect_smooth_curve(part, cuts.orders[0])
    part = binned.protect_risk_groups(part, cuts, build_samples, settings.level)
    thresholds = [benefit.threshold for benefit in part.net_benefit]
    if withheld := [threshold for threshold in thresholds if not plan.cuts[threshold][index]]:
        benefits = [
            redact_decision(benefit) if benefit.threshold in withheld else benefit
            for benefit in part.net_benefit
        ]
        note = messages.build_thresholds_withheld_note(withheld)
        part = add_note(replace(part, net_benefit=benefits), note)
    if part.risk_range and part.risk_range.events is not None and not plan.risk_range[index]:
        risk_range = replace(part.risk_range, events=None, oe_ratio=Estimate())
        part = add_note(replace(part, risk_range=risk_range), messages.RANGE_WITHHELD)
    return part


def _withhold_curve[T: Assessment](part: T) -> T:
    """Return a small subgroup or period with only its sums over all of its patients."""
    if part.mean_prediction is None:
        return part
    part = redact_errors(
        redact_curve_readings(part), POINTWISE_ERRORS + FITTED_SQUARES, in_range=True
    )
    part = replace(part, curve=None, distribution=None, risk_groups=[])
    return add_note(part, build_curve_withheld_note(MIN_CURVE_PATIENT_COUNT))


def _protect_decision_curve[T: Assessment](model: T, cuts: CutSet) -> T:
    if (curve := model.decision_curve) is None:
        return model
    is_kept = [cuts.try_add_cut(cuts.get_cut(threshold)) for threshold in curve.threshold]
    return replace(model, decision_curve=select_curve_points(curve, is_kept))
