"""The censoring and sampling design of a planned study, from a pilot or from the settings."""

from dataclasses import dataclass, field, replace
from statistics import NormalDist

from calcheck.assessment.single_sample import build_estimation_context
from calcheck.cohort.pilot import Pilot
from calcheck.errors import CalcheckError
from calcheck.results.samplesize import StudyDesign
from calcheck.settings.fields import Settings
from calcheck.settings.names import format_setting
from calcheck.stats import planning_effects
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.planning import RiskDistribution
from calcheck.stats.planning_effects import CriterionKey, DesignEffects
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.sample import Sample

# The size of the table of counts that represents a distribution of risks.
_POPULATION_SIZE = 1e15
# By default, `assess` estimates censoring in tenths of risk.
_CENSORING_GROUP_COUNT = 10


@dataclass(frozen=True)
class PlannedDesign:
    """A design's `summary` and `effects`. The default is an uncensored simple random sample.

    `event_factor` is the observed events per patient, divided by the event rate. With n patients,
    the critical value is 1 + `critical_excess` / n times the normal quantile.
    """

    summary: StudyDesign | None = None
    effects: DesignEffects = field(default_factory=dict)
    event_factor: float = 1
    critical_excess: float = 0

    def compute_effective_size(self, key: CriterionKey, n: float) -> float:
        """Return the size of the simple random sample that is as precise on `key` as `n`."""
        return n / self.effects.get(key, 1) / (1 + self.critical_excess / n) ** 2


def plan_design(pilot: Pilot | None, risks: RiskDistribution, settings: Settings) -> PlannedDesign:
    """Return the design of `pilot`, with any censoring that `settings` state for `risks`."""
    _validate_censoring_source(pilot, settings)
    design = PlannedDesign()
    if pilot and not pilot.design_sample.design.is_simple:
        design = _estimate_pilot_design(pilot.design_sample, settings)
    if settings.censoring_rate:
        design = _add_stated_censoring(design, risks, settings.censoring_rate, settings)
    return design


def _validate_censoring_source(pilot: Pilot | None, settings: Settings) -> None:
    """Require one source of censoring. Without a pilot, `follow_up` comes from a shared config."""
    follow_up, is_stated = format_setting("follow_up"), settings.censoring_rate is not None
    if settings.follow_up and pilot and is_stated:
        raise CalcheckError(
            f"{format_setting('censoring_rate')} cannot be combined with {follow_up}, which takes "
            "the censoring from the pilot. Remove one of them."
        )
    if settings.follow_up and not pilot and not is_stated:
        raise CalcheckError(
            f"{follow_up} implies censoring, but no pilot was read to show how much. Add "
            f"{format_setting('censoring_rate', ...)}, the proportion censored before the horizon, "
            "or give the data."
        )


def _estimate_pilot_design(sample: Sample, settings: Settings) -> PlannedDesign:
    patient_count = sample.sampling.patient_count
    context = build_estimation_context(sample, settings)
    is_simulated = not (sample.has_both_outcomes or settings.follow_up)
    if is_simulated and settings.psu:
        raise CalcheckError(
            f"The effect of {format_setting('psu')} depends on how alike the outcomes in a "
            "sampling unit are, so the pilot needs events and non-events. Name its outcome with "
            f"{format_setting('outcome', ...)}, or give a pilot that has both."
        )
    contexts = planning_effects.iter_simulated_contexts(context) if is_simulated else [context]
    effects = planning_effects.estimate_design_effects(contexts, settings.threshold, patient_count)
    if not effects:
        raise CalcheckError(
            "The pilot has too few events or non-events, or its predictions separate them, so the "
            "effect of its censoring, weights or repeated rows cannot be estimated. Give a larger "
            f"pilot, or plan without one: {format_setting('censoring_rate', ...)} allows for "
            "censoring."
        )
    summary = _summarise_pilot(sample, settings, is_simulated=is_simulated)
    if is_simulated:
        rate_ratio = sample.sampling.unweighted.compute_mean(sample.risk) / sample.mean_risk
        return PlannedDesign(summary, effects, summary.rows_per_patient * rate_ratio)
    events_per_row = sample.event_count / sample.design.expanded_row_count
    # Student's quantile exceeds the normal one in inverse proportion to the degrees of freedom.
    excess = context.critical_value / NormalDist().inv_cdf((1 + settings.level) / 2) - 1
    event_factor = summary.rows_per_patient * events_per_row / sample.event_rate
    return PlannedDesign(summary, effects, event_factor, excess * patient_count)


def _summarise_pilot(sample: Sample, settings: Settings, *, is_simulated: bool) -> StudyDesign:
    outcome, sampling = sample.outcome, sample.sampling
    summary = StudyDesign(
        rows_per_patient=sampling.expanded_row_count / sampling.patient_count,
        is_weighted=sampling.patient_weight is not None,
        is_survey=bool(settings.strata or settings.psu),
        outcomes_simulated=is_simulated,
    )
    if not (isinstance(outcome, CensoredOutcome) and outcome.is_censored.any()):
        return summary
    return replace(
        summary,
        censoring_source="pilot",
        censoring_rate=sampling.unweighted.compute_mean(outcome.is_censored),
        has_competing_events=bool(outcome.is_competing.any()),
    )


def _add_stated_censoring(
    design: PlannedDesign, risks: RiskDistribution, rate: float, settings: Settings
) -> PlannedDesign:
    total = risks.proportion * _POPULATION_SIZE
    table = PredictionTable(risks.risk, risks.log_odds, total * risks.risk, total)
    context = build_estimation_context(Sample.from_table(table), settings)
    effects = planning_effects.compute_censoring_effects(
        context, settings.threshold, rate, _CENSORING_GROUP_COUNT
    )
    observed_fraction = planning_effects.compute_observed_event_fraction(table, rate)
    if not design.effects:
        effects["oe_ratio"] *= planning_effects.compute_oe_sandwich_effect(context.sample)
        # Student's quantile with Bessel's correction is about z (1 + (z^2 + 3) / (4 df)).
        event_rate = risks.mean_risk * observed_fraction
        df_per_patient = max(min(event_rate, 1 - rate - event_rate), 1 / _POPULATION_SIZE)
        excess = (context.critical_value**2 + 3) / (4 * df_per_patient)
        design = replace(design, critical_excess=excess)
    return replace(
        design,
        summary=replace(
            design.summary or StudyDesign(), censoring_source="stated", censoring_rate=rate
        ),
        effects={key: effect * design.effects.get(key, 1) for key, effect in effects.items()},
        event_factor=design.event_factor * observed_fraction,
    )
