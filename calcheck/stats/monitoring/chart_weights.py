"""Weights for censoring and for a known prevalence that later rows cannot change."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.design import Design
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.outcomes.censoring_score import fit_log_hazards
from calcheck.stats.outcomes.censoring_weights import CensoredDesign
from calcheck.stats.prediction_table import compute_finite_log_odds

# A block has a tenth as many patients as precede it, within these limits. The upper one gives each
# tenth of risk its own censoring curve, and the lower one lets a small file be charted.
_MIN_BLOCK_SIZE, _MAX_BLOCK_SIZE, _BLOCK_PROPORTION = 50, 500, 0.1
# A subgroup with less of a block than this has too few censored rows for its own coefficient.
_MIN_SUBGROUP_PROPORTION = 0.02


def compute_prevalence_weights(
    design: Design, is_event: Mask, step: Ints, prevalence: float
) -> Floats:
    """Return row weights that would give the rows up to each `step` the rate `prevalence`.

    They multiply the weights of `design`, and are 0 until `is_event` has taken both values.
    """
    weight = design.apply_weights(np.ones(len(step)))
    events, non_events = (
        np.bincount(step, weight * mask).cumsum()[step] for mask in (is_event, ~is_event)
    )
    # Each outcome's weights have an arbitrary factor, so the patients set the common scale.
    patient_count = np.bincount(step, design.apply_counts()).cumsum()[step]
    target = np.where(is_event, prevalence, 1 - prevalence) * patient_count
    scaled = weight * target / np.where(is_event, events, non_events)
    return as_array(np.where((events > 0) & (non_events > 0), scaled, 0))


def compute_censoring_weights(
    outcome: CensoredOutcome, sampling: Design, step: Ints, risk: Floats, codes: Sequence[Ints] = ()
) -> tuple[Floats, Ints]:
    """Return each row's weight under `sampling` and censoring, and the step at which it is final.

    Rows before the first `step` with censoring keep their weight and step. The others get inverse
    probability of censoring weights within blocks of steps, and the last step of their block. The
    weight is 0 if `outcome` is censored, if its horizon has not passed, or if its block is open.
    Censoring may depend on `risk` and on the subgroups, which have `codes` in each column.
    """
    sampling_weight = sampling.apply_weights(np.ones(len(step)))
    is_due = _find_due_rows(outcome, step)
    first_censored = step[is_due & outcome.is_censored].min(initial=step.max() + 1)
    weight = np.where(is_due & (step < first_censored), sampling_weight, 0.0)
    final_step = step.copy()
    remaining = np.flatnonzero(is_due & (step >= first_censored))
    blocks = list(_iter_blocks(outcome, sampling.apply_counts(), step, remaining))
    if not blocks and not weight.any():  # Too few rows for one block, so it is charted while open.
        blocks = [np.flatnonzero(step <= step[outcome.time == outcome.time.max()].max())]
    for rows in blocks:
        block, block_sampling = outcome.select_rows(rows), sampling.select_rows(rows)
        indicators = _build_indicators([column[rows] for column in codes], block_sampling)
        unscaled = _compute_block_weights(block, block_sampling, risk[rows], indicators)
        weight[rows] = unscaled * sampling_weight[rows].sum() / unscaled.sum()
        final_step[rows] = step[rows].max()
    return as_array(weight * ~outcome.is_censored), final_step


def _compute_block_weights(
    outcome: CensoredOutcome, sampling: Design, risk: Floats, indicators: Sequence[Mask]
) -> Floats:
    """Return the products of the weights of `sampling` and of censoring, on any scale.

    With subgroup `indicators`, the Kaplan-Meier curves are for groups of a Cox model's hazard. Such
    a group still mixes subgroups and risks, so a row's curve is raised to its relative hazard.
    The weights are stabilised by the probability of staying uncensored to the horizon. That depends
    only on risk and subgroup, so it preserves calibration, and it removes the largest weights.
    """
    ones = np.ones(len(risk))
    if not (indicators and outcome.max_group_count > 1 and outcome.is_censored.any()):
        return outcome.build_design(sampling).apply_weights(ones)
    weight = sampling.apply_weights(ones * sampling.expanded_row_count / sampling.total_weight)
    predictors = np.column_stack([compute_finite_log_odds(risk), *indicators])
    score = fit_log_hazards(predictors, outcome.time, outcome.is_censored, weight)
    group = replace(outcome, score=score).assign_groups(sampling)
    design = CensoredDesign.fit(sampling, outcome.time, outcome.is_censored, group)
    if not group.any():  # A block too small for two groups is too small for the Cox model.
        return design.apply_weights(ones)
    hazard = np.exp(score)
    mean_hazard = np.bincount(group, weight * hazard)[group] / np.bincount(group, weight)[group]
    inverse_survival = design.apply_weights(ones) / design.sampling_weight
    at_horizon = np.ones(int(group.max()) + 1)
    np.maximum.at(at_horizon, group, inverse_survival)
    stabilised = (inverse_survival / at_horizon[group]) ** (hazard / mean_hazard)
    return as_array(weight * stabilised * ~outcome.is_censored)


def _build_indicators(codes: Sequence[Ints], sampling: Design) -> list[Mask]:
    """Return a row mask for each of the common subgroups in each column of `codes`."""
    count = sampling.apply_counts()
    min_count = _MIN_SUBGROUP_PROPORTION * count.sum()
    return [
        column == code
        for column in codes
        for code in np.flatnonzero(np.bincount(column, count) >= min_count)
    ]


def _find_due_rows(outcome: CensoredOutcome, step: Ints) -> Mask:
    """Return the mask of the rows whose horizon has passed, in any unit of follow-up time.

    It has passed for all steps before the last one in which a row was followed to the horizon. That
    step itself may be a month whose later rows are still followed, unless none is censored.
    """
    last = step[outcome.time >= outcome.horizon].max(initial=-1)
    return as_array(step < last + (not outcome.is_censored[step == last].any()))


def _iter_blocks(outcome: CensoredOutcome, count: Floats, step: Ints, rows: Ints) -> Iterator[Ints]:
    """Split `rows` into runs of whole steps that end with enough patients and a full follow-up."""
    rows = rows[np.argsort(step[rows], kind="stable")]
    totals = count[rows].cumsum()
    start, earlier_count = 0, 0.0
    last_steps = np.unique(step[rows[outcome.time[rows] >= outcome.horizon]])
    for stop in np.searchsorted(step[rows], last_steps, "right").tolist():
        size = min(max(_BLOCK_PROPORTION * earlier_count, _MIN_BLOCK_SIZE), _MAX_BLOCK_SIZE)
        if totals[stop - 1] - earlier_count >= size:
            yield rows[start:stop]
            start, earlier_count = stop, float(totals[stop - 1])
