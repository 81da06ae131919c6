"""Overall intervals of held-out centres, with the centre as the sampling unit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from math import inf
from typing import Any

import numpy as np
lazy from scipy.special import stdtrit

from calcheck.assessment.decisions import estimate_net_benefits
from calcheck.assessment.precision import assess_precision
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.prediction import Prediction
from calcheck.messages.decisions import ACCURACY_LABELS
from calcheck.messages.findings import build_findings
from calcheck.pipeline.recalibrate.cross_validation import compute_measures, replace_ranking_changes
from calcheck.pipeline.recalibrate.evaluation import AssessedUpdate
from calcheck.progress import track_progress
from calcheck.results.assessment import Assessment, Comparison, NetBenefit
from calcheck.results.recalibrate import Evaluation
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Floats, Ints
from calcheck.stats.estimate import Estimate
from calcheck.stats.hierarchy import find_contradicted_levels
from calcheck.stats.intervals import Scale, compute_wald_interval
from calcheck.stats.measures.declaration import Measure
from calcheck.stats.measures.registry import get_measures
from calcheck.stats.recalibration.effects import classify_score_changes

type _Key = tuple[str, float | None]
"""A field of the metrics, or of the net benefit at a threshold."""

# Beyond this, centres are deleted in groups: Student's t on 29 df is within 5% of the normal.
_MAX_REPLICATE_COUNT = 30
_CURVE_ESTIMATES = {"observed_risk", "wrong_side_share"}  # These have no replicates.
_BENEFIT_RANGES = {
    **dict.fromkeys(ACCURACY_LABELS, (0.0, 1.0)),
    **dict.fromkeys(["true_positives_per_100", "false_positives_per_100"], (0.0, 100.0)),
    **dict.fromkeys(["model", "treat_all", "standardised"], (-inf, 1.0)),
}


@dataclass(frozen=True)
class _Jackknife:
    """Each value's `replicates` without one group of centres, and its `optimism`, if any."""

    replicates: dict[_Key, Floats]
    optimism: dict[_Key, float]
    confidence_level: float

    def widen(self, value: Estimate, key: _Key, scale: Scale = Scale.IDENTITY) -> Estimate:
        """Return `value` with limits that also cover the jackknife interval of `key` on `scale`."""
        if value.estimate is None or value.lower is None or value.upper is None:
            return value
        if key[0] == "event_rate" and value.lower == value.upper:  # A known prevalence.
            return value
        replicates = self.replicates[key]
        if not np.isfinite(replicates).all():  # The value then depends on a single centre.
            return Estimate(value.estimate)
        df = len(replicates) - 1
        error = np.hypot(np.sqrt(df * replicates.var()), self.optimism.get(key, 0))
        margin = float(stdtrit(df, (1 + self.confidence_level) / 2) * error)
        limits = compute_wald_interval(value.estimate, margin, scale)
        if limits.lower is None or limits.upper is None:
            return value
        return replace(
            value, lower=min(value.lower, limits.lower), upper=max(value.upper, limits.upper)
        )


def widen_for_centres(
    evaluation: Evaluation,
    assessed: AssessedUpdate,
    apparent: Prediction,
    centres: Mapping[str, Ints],
    settings: EstimationSettings,
) -> Evaluation:
    """Return `evaluation` with intervals and a verdict that allow for the number of `centres`.

    The delete-one-centre jackknife (MacKinnon, Nielsen and Webb 2023) keeps the held-out risks of
    `assessed` fixed, and so misses the second-order error of fitting. For one parameter, the SD of
    that error is the optimism of the `apparent` risks, which is therefore added in quadrature.
    That step is calcheck's own. `settings` give the measures and the confidence level.
    """
    cohort, updated = assessed.cohort, assessed.updated
    groups = list(centres.values()), _merge_withheld_centres(evaluation, centres)
    before, after = (
        _compute_safe_replicates(cohort, prediction, groups, settings)
        for prediction in (cohort.predictions[0], updated)
    )
    held_out, fitted = (_compute_values(cohort, p, None, settings) for p in (updated, apparent))
    ranking = get_measures(evaluation.after.metrics, "Discrimination")
    optimism = {
        key: float(np.nan_to_num(held_out[key] - fitted[key]))
        for key in held_out
        if key[0] in {"brier", "log_loss", "model"}
    }
    changes = _Jackknife({key: after[key] - before[key] for key in after}, optimism, settings.level)
    evaluation = _correct_ranking_changes(evaluation, list(ranking))
    difference = _widen_comparison(evaluation.difference, changes)
    return replace(
        evaluation,
        before=_widen_model(evaluation.before, _Jackknife(before, {}, settings.level), settings),
        after=_widen_model(evaluation.after, _Jackknife(after, optimism, settings.level), settings),
        difference=replace(
            difference,
            pooled=[
                replace(
                    entry,
                    mean=_add_error(entry.mean, error, changes),
                    new_centre=_add_error(entry.new_centre, error, changes),
                )
                for entry in difference.pooled
                for error in [optimism.get(_get_key(entry.measure, entry.threshold), 0)]
            ],
        ),
        verdict=classify_score_changes(difference.brier, difference.log_loss),
    )


def _get_key(measure: str, threshold: float | None) -> _Key:
    return "model" if measure == "net_benefit" else measure, threshold


def _add_error(value: Estimate, error: float, jackknife: _Jackknife) -> Estimate:
    """Return `value` with an independent `error` added to each margin, on the jackknife's df."""
    if value.estimate is None or value.lower is None or value.upper is None:
        return value
    df = len(jackknife.replicates["brier", None]) - 1
    margin = stdtrit(df, (1 + jackknife.confidence_level) / 2) * error
    below, above = np.hypot([value.estimate - value.lower, value.upper - value.estimate], margin)
    return Estimate.from_values(value.estimate, value.estimate - below, value.estimate + above)


def _merge_withheld_centres(evaluation: Evaluation, centres: Mapping[str, Ints]) -> list[Ints]:
    """Return the rows of `centres`, with those that withhold a net benefit as one group."""
    column = evaluation.after.pooled[0].column
    withheld = {
        group.level
        for model in (evaluation.before, evaluation.after)
        for group in model.subgroups
        for benefit in model.net_benefit
        if group.column == column
        and group.get_estimate("net_benefit", benefit.threshold).estimate is None
    }
    merged = [rows for name, rows in centres.items() if name in withheld]
    others = [rows for name, rows in centres.items() if name not in withheld]
    return [*others, np.concatenate(merged)] if merged else others


def _compute_safe_replicates(
    cohort: Cohort,
    prediction: Prediction,
    groups: tuple[list[Ints], list[Ints]],
    settings: EstimationSettings,
) -> dict[_Key, Floats]:
    """Return replicates over the first of `groups`, but at each threshold over the second.

    The width of an interval would otherwise disclose the centres' withheld values.
    """
    centres, merged = groups
    replicates = _compute_replicates(cohort, prediction, centres, settings)
    if len(merged) == len(centres):
        return replicates
    safe = _compute_replicates(cohort, prediction, merged, settings) if merged[1:] else {}
    undefined = np.full(len(merged), np.nan)
    return replicates | {key: safe.get(key, undefined) for key in replicates if key[1]}


def _compute_replicates(
    cohort: Cohort, prediction: Prediction, centres: Sequence[Ints], settings: EstimationSettings
) -> dict[_Key, Floats]:
    count, all_rows = min(len(centres), _MAX_REPLICATE_COUNT), np.arange(cohort.design.row_count)
    subsets = (np.delete(all_rows, np.concatenate(centres[i::count])) for i in range(count))
    values = [
        _compute_values(cohort, prediction, next(subsets), settings)
        for _ in track_progress(range(count), "Jackknife")
    ]
    keys = {key for entry in values for key in entry}
    return {key: np.array([entry.get(key, np.nan) for entry in values]) for key in keys}


def _compute_values(
    cohort: Cohort, prediction: Prediction, rows: Ints | None, settings: EstimationSettings
) -> dict[_Key, float]:
    """Return the point estimates for `prediction` in `rows`, with NaN where undefined."""
    sample = cohort.to_sample(prediction, rows)
    if not sample.outcome.is_estimable:
        return {}
    measures = get_measures(sample)
    estimates = compute_measures(list(measures.values()), settings, sample).tolist()
    values: dict[_Key, float] = {(key, None): x for key, x in zip(measures, estimates, strict=True)}
    values["event_rate", None] = sample.event_rate
    for benefit in estimate_net_benefits(sample, settings):
        for name, value in _get_estimates(benefit).items():
            values[name, benefit.threshold] = np.nan if value.estimate is None else value.estimate
    return values


def _get_estimates(entry: Any) -> dict[str, Estimate]:
    values = {field.name: getattr(entry, field.name) for field in fields(entry)}
    return {name: value for name, value in values.items() if isinstance(value, Estimate)}


def _correct_ranking_changes(evaluation: Evaluation, keys: list[str]) -> Evaluation:
    """Set the overall changes in the measures `keys` to their means within centres.

    A centre with more events gets a lower update from the others, which biases the overall AUC.
    """
    means = {entry.measure: entry.mean.estimate for entry in evaluation.difference.pooled}
    pairs = list(zip(evaluation.before.subgroups, evaluation.after.subgroups, strict=True))
    column = evaluation.after.pooled[0].column
    for key in keys:
        values = [
            [group.get_estimate(key).estimate for group in pair]
            for pair in pairs
            if pair[0].column == column
        ]
        if not (np.abs(np.diff(np.array(values, float))) > 1e-12).any():
            means[key] = 0.0
    changes = np.array([means.get(key) for key in keys], float)
    corrected = replace_ranking_changes(evaluation, keys, changes)
    subgroups = [
        new if new.column != column else old
        for old, new in zip(evaluation.after.subgroups, corrected.after.subgroups, strict=True)
    ]
    return replace(corrected, after=replace(corrected.after, subgroups=subgroups))


def _widen_measure(value: Estimate, key: str, measure: Measure, jackknife: _Jackknife) -> Estimate:
    widened = jackknife.widen(value, (key, None), measure.scale)
    if measure.is_proportion:
        return widened.shift(0, 0, 1)
    high = measure.ideal if measure.better > 0 and measure.ideal is not None else inf
    return widened.shift(0, 0 if measure.is_distance else -inf, high)


def _widen_benefit(benefit: NetBenefit, jackknife: _Jackknife) -> NetBenefit:
    widened: dict[str, Any] = {
        name: jackknife.widen(value, (name, benefit.threshold)).shift(
            0, *_BENEFIT_RANGES.get(name, (-inf, inf))
        )
        for name, value in _get_estimates(benefit).items()
        if name not in _CURVE_ESTIMATES
    }
    return replace(benefit, **widened)


def _widen_model(
    model: Assessment, jackknife: _Jackknife, settings: EstimationSettings
) -> Assessment:
    widened: dict[str, Any] = {
        key: _widen_measure(getattr(model.metrics, key), key, measure, jackknife)
        for key, measure in get_measures(model.metrics).items()
    }
    model = replace(
        model,
        metrics=replace(model.metrics, **widened),
        event_rate=jackknife.widen(model.event_rate, ("event_rate", None), Scale.LOGIT),
        net_benefit=[_widen_benefit(benefit, jackknife) for benefit in model.net_benefit],
        notes=[note for note in model.notes if note.code != "development_data"],
    )
    if not find_contradicted_levels(model.metrics, settings.level):
        model = replace(model, percentile_risks=[])
    findings = build_findings(model, settings.level)
    return replace(model, findings=findings, precision=assess_precision(model, settings))


def _widen_comparison[C: Comparison](comparison: C, jackknife: _Jackknife) -> C:
    # A change that is exactly 0 by construction has no error.
    widened: dict[str, Any] = {
        key: jackknife.widen(value, (key, None))
        for key, value in _get_estimates(comparison).items()
        if value.lower or value.upper
    }
    benefits = []
    for entry in comparison.net_benefit:
        values: dict[str, Any] = {
            name: jackknife.widen(value, (name.replace("difference", "model"), entry.threshold))
            for name, value in _get_estimates(entry).items()
        }
        benefits.append(replace(entry, **values))
    return replace(comparison, net_benefit=benefits, **widened)
