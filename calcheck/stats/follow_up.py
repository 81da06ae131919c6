"""The summary of censored follow-up."""

from dataclasses import dataclass, replace

from calcheck.stats.design import count_selected_rows
from calcheck.stats.estimate import Estimate, to_finite_or_none
from calcheck.stats.measures.declaration import EstimationContext
from calcheck.stats.measures.event_rate import estimate_event_rate
from calcheck.stats.measures.inference import compute_point_estimates
from calcheck.stats.measures.registry import MEASURES
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.outcomes.censoring_weights import CensoredDesign

_SENSITIVITY_MEASURES = ("oe_ratio", "slope", "auc")


@dataclass(frozen=True, kw_only=True)
class FollowUp:
    """The rows by their state at the horizon, and the risk from one curve for all of them.

    `cumulative_incidence` is Kaplan-Meier's or, with competing events, Aalen-Johansen's.
    `groups` is the number of censoring groups. `other_censoring` holds some estimates under the
    setting that was not chosen.
    """

    horizon: float
    censored: int
    competing: int
    at_risk: int
    groups: int
    cumulative_incidence: Estimate
    other_censoring: dict[str, float | None]


def summarise_follow_up(context: EstimationContext) -> FollowUp | None:
    """Return the follow-up summary of `context`, or None if its outcome is not censored.

    With one reverse Kaplan-Meier curve, the weighted event rate is the Kaplan-Meier estimate
    (Satten and Datta 2001), or with competing events the Aalen-Johansen estimate.
    """
    sample, outcome = context.sample, context.sample.outcome
    if not isinstance(outcome, CensoredOutcome):
        return None
    by_risk = outcome.max_group_count > 1
    other_sample = sample.with_outcome(outcome.with_censoring_model(by_risk=not by_risk))
    measures = [MEASURES[key] for key in _SENSITIVITY_MEASURES]
    values = compute_point_estimates(measures, replace(context, sample=other_sample))
    count, marginal_sample = sample.sampling.count, other_sample if by_risk else sample
    incidence = estimate_event_rate(marginal_sample, confidence_level=context.confidence_level)
    return FollowUp(
        horizon=outcome.horizon,
        censored=count_selected_rows(outcome.is_censored, count),
        competing=count_selected_rows(outcome.is_competing, count),
        at_risk=count_selected_rows(outcome.is_non_event & ~outcome.is_competing, count),
        groups=sample.design.group_count if isinstance(sample.design, CensoredDesign) else 1,
        cumulative_incidence=incidence,
        other_censoring=dict(
            zip(_SENSITIVITY_MEASURES, map(to_finite_or_none, values), strict=True)
        ),
    )
