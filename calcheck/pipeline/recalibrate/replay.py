"""Comparing update policies on the replayed history."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from typing import NamedTuple

import numpy as np

from calcheck.assessment.decisions import estimate_net_benefits
from calcheck.assessment.disclosure.cells import OVERALL
from calcheck.assessment.disclosure.plan import ModelPlan
from calcheck.assessment.disclosure.replay import find_span_starts, plan_replay_disclosure
from calcheck.assessment.single_sample import build_estimation_context
from calcheck.cohort.cohort import Cohort
from calcheck.errors import CalcheckError
from calcheck.messages.replay import iter_replay_notes
from calcheck.pipeline.recalibrate.replay_checks import compute_delay_days
from calcheck.pipeline.recalibrate.replay_history import DatedUpdate, History
from calcheck.results.assessment import Subgroup
from calcheck.results.notes import Note
from calcheck.results.replay import (
    MIN_OUTCOME_COUNT,
    POLICY_MEASURES,
    Policy,
    PolicyDifference,
    PolicyName,
    Replay,
    ThresholdValue,
    TimeSpan,
)
from calcheck.settings.fields import Settings
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.design import Design
from calcheck.stats.estimate import Estimate, remove_limits, to_finite_or_none
from calcheck.stats.measures.declaration import EstimationContext
from calcheck.stats.measures.inference import estimate_measure, estimate_paired_difference
from calcheck.stats.measures.net_benefit import estimate_net_benefit_difference
from calcheck.stats.measures.registry import MEASURES
from calcheck.stats.numerics import softplus
from calcheck.stats.recalibration.effects import classify_score_changes
from calcheck.stats.recalibration.period_variance import compute_period_error, extend_to_margin
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError


class _PolicyRun(NamedTuple):
    """A policy's updates, its risks in `context`, each row's log loss, and what it may publish."""

    name: PolicyName
    updates: list[DatedUpdate]
    context: EstimationContext
    log_losses: Floats
    plan: ModelPlan


def replay_policies(
    cohort: Cohort, covariates: TermMatrix | None, subgroups: Sequence[Subgroup], settings: Settings
) -> tuple[Replay, list[Note]]:
    """Return the policies replayed on `cohort` and its `covariates` under `settings`, and notes.

    `subgroups` are those that the rest of the result publishes.
    """
    history = History(cohort, covariates, settings)
    if not (scheduled := history.fit_scheduled_updates()):
        raise _build_no_update_error(history, settings)
    updates: dict[PolicyName, list[DatedUpdate]] = {
        "never": [],
        "scheduled": scheduled,
        "after_alarm": list(history.iter_alarm_updates(scheduled)),
    }
    models = [(risks, cohort.to_sample(risks)) for risks in map(history.predict, updates.values())]
    starts = find_span_starts(cohort, history.period_index)
    span_index = np.searchsorted(starts, history.period_index, "right") - 1
    plans = plan_replay_disclosure(cohort, models, span_index, subgroups, settings)
    runs = [
        _PolicyRun(*item, build_estimation_context(sample, settings), _score_rows(sample), plan)
        for item, (_, sample), plan in zip(updates.items(), models, plans, strict=True)
    ]
    differences = [
        _compare_policies(first, second, history.period_index, settings)
        for second, first in combinations(runs, 2)
    ]
    beaten = {pair.second for pair in differences if pair.verdict == "better"}
    beaten |= {pair.first for pair in differences if pair.verdict == "worse"}
    edges = history.calendar.edges[[*starts, history.period_count]]
    never = runs[0].context.sample
    rates = _average_by_span(never.get_outcome_values(), never.design, span_index, plans[0].totals)
    replay = Replay(
        every=history.calendar.every,
        delay_days=compute_delay_days(settings),
        policies=[_summarise_policy(run, runs[0], span_index, settings) for run in runs],
        differences=differences,
        choices=[name for name in updates if name not in beaten] or list(updates),
        spans=[
            TimeSpan(start=str(start), end=str(stop - np.timedelta64(1, "D")), event_rate=rate)
            for start, stop, rate in zip(edges, edges[1:], rates, strict=False)
        ],
    )
    replay = remove_limits(replay) if never.design.has_dominant_row else replay
    return replay, list(iter_replay_notes(replay, history.failed_count, settings))


def _build_no_update_error(history: History, settings: Settings) -> CalcheckError:
    every = format_setting("every")
    if history.failed_count:
        return CalcheckError(
            f"No {settings.method} update could be fitted at the start of any {settings.every}. "
            f"Use a simpler {format_setting('method')}, or remove {every}."
        )
    return CalcheckError(
        f"The history is too short to replay: no {settings.every} starts with {MIN_OUTCOME_COUNT} "
        f"patients with the event, and as many without, already known. Remove {every} to fit one "
        "update to all rows."
    )


def _score_rows(sample: Sample) -> Floats:
    """Return each row's log loss."""
    log_odds = sample.table.log_odds[sample.prediction_index]
    return as_array(softplus(log_odds) - sample.outcome.is_event * log_odds)


def _average_by_span(
    values: Floats, design: Design, span_index: Ints, is_published: Mask
) -> list[float | None]:
    """Return the mean of `values` in each span; `is_published` starts with the group `OVERALL`."""
    weights = np.bincount(span_index, design.apply_weights(np.ones(len(values))))
    totals = np.bincount(span_index, design.apply_weights(values))
    is_shown = is_published[1 : len(weights) + 1] & (weights > 0)
    means = np.divide(totals, weights, out=np.full(len(weights), np.nan), where=is_shown)
    return list(map(to_finite_or_none, means))


def _iter_measures(context: EstimationContext) -> Iterator[tuple[str, Estimate]]:
    for key in POLICY_MEASURES:
        with suppress(UndefinedError):
            yield key, estimate_measure(MEASURES[key], context).interval


def _summarise_policy(
    run: _PolicyRun, never: _PolicyRun, span_index: Ints, settings: Settings
) -> Policy:
    sample, plan = run.context.sample, run.plan
    changes, has_changes = run.log_losses - never.log_losses, plan.totals & never.plan.totals
    return Policy(
        name=run.name,
        updates=[item.record for item in run.updates],
        net_benefit=[
            ThresholdValue(
                threshold=benefit.threshold,
                value=benefit.model if plan.cuts[benefit.threshold][OVERALL] else Estimate(),
            )
            for benefit in estimate_net_benefits(sample, settings)
        ],
        mean_predictions=_average_by_span(sample.risk, sample.sampling, span_index, plan.totals),
        log_loss_changes=_average_by_span(changes, sample.design, span_index, has_changes),
        **dict(_iter_measures(run.context) if plan.totals[OVERALL] else ()),
    )


def _compare_policies(
    first: _PolicyRun, second: _PolicyRun, period_index: Ints, settings: Settings
) -> PolicyDifference:
    """Return `first` minus `second`, with the wider of the row and the period interval."""
    one, other = first.context.sample, second.context.sample
    outcome = one.get_outcome_values()

    def extend_limits(value: Estimate, row_differences: Floats) -> Estimate:
        error = compute_period_error(row_differences, period_index, one.design)
        return extend_to_margin(value, first.context.critical_value * error)

    def compare_score(key: str, row_differences: Floats) -> Estimate:
        if not (first.plan.totals[OVERALL] and second.plan.totals[OVERALL]):
            return Estimate()
        value = estimate_paired_difference(MEASURES[key], first.context, second.context)
        return extend_limits(value, row_differences)

    def compare_net_benefit(threshold: float) -> ThresholdValue:
        value = Estimate()
        if first.plan.cuts[threshold][OVERALL] and second.plan.cuts[threshold][OVERALL]:
            change = (one.risk >= threshold).astype(float) - (other.risk >= threshold)
            value = extend_limits(
                estimate_net_benefit_difference(
                    one, other, threshold, confidence_level=settings.level
                ),
                change * (outcome - threshold) / (1 - threshold),
            )
        return ThresholdValue(threshold=threshold, value=value)

    brier = compare_score("brier", (outcome - one.risk) ** 2 - (outcome - other.risk) ** 2)
    log_loss = compare_score("log_loss", first.log_losses - second.log_losses)
    return PolicyDifference(
        first=first.name,
        second=second.name,
        brier=brier,
        log_loss=log_loss,
        net_benefit=list(map(compare_net_benefit, sorted(settings.threshold))),
        verdict="unclear" if brier.estimate is None else classify_score_changes(brier, log_loss),
    )
