"""Clinical utility: the decision curve, and the net benefit at each requested threshold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calcheck.messages.decisions import build_undefined_accuracy_notes
from calcheck.messages.notes import build_threshold_off_curve_notes
from calcheck.results.assessment import Accuracy, DecisionCurve, NetBenefit
from calcheck.results.notes import Note
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Floats
from calcheck.stats.curves.fitted import FittedCurve
from calcheck.stats.curves.summary import estimate_observed_risk
from calcheck.stats.estimate import remove_limits
from calcheck.stats.measures.net_benefit import DecisionAnalysis, estimate_threshold_disagreement
from calcheck.stats.measures.perfect_information import estimate_evpi, pool_strategy_moments
from calcheck.stats.numerics import round_risk_up
from calcheck.stats.sample import Sample

_GRID_STEP_COUNT = 100  # Enough for a decision curve to look smooth.


def build_threshold_grid(samples: Sequence[Sample], settings: EstimationSettings) -> Floats:
    """Return the thresholds of a decision curve that suits all `samples`.

    The grid extends past the 99th percentile of the predictions and `settings.threshold`.
    `settings.risk_range` gets a second grid, because the figure then shows only that range.
    """
    upper_quantile = max(sample.table.compute_quantiles(np.array([0.99]))[0] for sample in samples)
    padded_thresholds = (1.25 * threshold for threshold in settings.threshold)
    upper_limit = max(upper_quantile, 1.5 * samples[0].event_rate, *padded_thresholds)
    grid = round_risk_up(upper_limit) / _GRID_STEP_COUNT * np.arange(1, _GRID_STEP_COUNT)
    if settings.risk_range:
        grid = np.r_[grid, np.linspace(*settings.risk_range, _GRID_STEP_COUNT + 1)]
    return np.union1d(grid[(grid > 0) & (grid < 1)].round(15), settings.threshold)


def estimate_decision_curve(
    sample: Sample, thresholds: Floats, confidence_level: float
) -> DecisionCurve:
    """Return the net benefit of `sample`, with its band, and of treating all, at `thresholds`."""
    analysis = DecisionAnalysis(sample, thresholds, confidence_level=confidence_level)
    model = analysis.estimate_net_benefit()
    curve = DecisionCurve(
        threshold=thresholds.tolist(),
        model=model.estimate.tolist(),
        lower=model.lower.tolist(),
        upper=model.upper.tolist(),
        treat_all=analysis.estimate_treat_all_benefit().estimate.tolist(),
    )
    return remove_limits(curve) if sample.design.has_dominant_row else curve


def estimate_net_benefits(sample: Sample, settings: EstimationSettings) -> list[NetBenefit]:
    """Return the net benefit and accuracy of `sample` at each of `settings.threshold`, in order."""
    if not settings.threshold:
        return []
    thresholds = sorted(settings.threshold)
    analysis = DecisionAnalysis(sample, np.array(thresholds), confidence_level=settings.level)
    model, treat_all = analysis.estimate_net_benefit(), analysis.estimate_treat_all_benefit()
    gain = analysis.estimate_gain_over_best_default()
    gain_over_treat_all = analysis.estimate_gain_over_treat_all()
    standardised = analysis.estimate_standardised_benefit()
    true_positives = analysis.estimate_true_positives()
    false_positives = analysis.estimate_false_positives()
    moments = analysis.estimate_strategy_moments()
    benefits = [
        NetBenefit(
            **vars(accuracy),
            threshold=thresholds[index],
            model=model.get_estimate(index),
            treat_all=treat_all.get_estimate(index),
            best_default="treat_all" if treat_all.estimate[index] > 0 else "treat_none",
            gain=gain.get_estimate(index),
            standardised=standardised.get_estimate(index),
            true_positives_per_100=true_positives.get_estimate(index, 100),
            false_positives_per_100=false_positives.get_estimate(index, 100),
            avoided_per_100=gain_over_treat_all.get_estimate(index, 100 / analysis.odds[index]),
            evpi=estimate_evpi(moments[index]),
        )
        for index, accuracy in enumerate(estimate_accuracies(analysis))
    ]
    return [benefits[thresholds.index(threshold)] for threshold in settings.threshold]


def pool_evpi[T: NetBenefit](
    benefits: Sequence[T], samples: Sequence[Sample], confidence_level: float
) -> list[T]:
    """Return the pooled `benefits` at `confidence_level`, with the EVPI of the imputed `samples`.

    The mean of the imputations' EVPIs would omit the uncertainty about the missing values.
    """
    thresholds = sorted(item.threshold for item in benefits if item.evpi.estimate is not None)
    if not thresholds:
        return list(benefits)
    analyses = (
        DecisionAnalysis(sample, np.array(thresholds), confidence_level=confidence_level)
        for sample in samples
    )
    moments = zip(*(analysis.estimate_strategy_moments() for analysis in analyses), strict=True)
    values = dict(
        zip(thresholds, map(estimate_evpi, map(pool_strategy_moments, moments)), strict=True)
    )
    return [replace(item, evpi=values.get(item.threshold, item.evpi)) for item in benefits]


def assess_thresholds(
    sample: Sample, curve: FittedCurve | None, settings: EstimationSettings
) -> tuple[list[NetBenefit], list[Note]]:
    """Return the net benefits of `sample` with estimates from `curve`, and notes on null values."""
    benefits = estimate_net_benefits(sample, settings)
    notes = build_undefined_accuracy_notes(benefits)
    if curve is None:
        return benefits, notes
    benefits = [_add_curve_estimates(benefit, curve, settings.level) for benefit in benefits]
    return benefits, [*notes, *build_threshold_off_curve_notes(benefits)]


def estimate_accuracies(analysis: DecisionAnalysis) -> list[Accuracy]:
    """Return the sensitivity, specificity and predictive values at each threshold of `analysis`."""
    sensitivity, specificity = analysis.estimate_sensitivity(), analysis.estimate_specificity()
    ppv, npv = analysis.estimate_ppv(), analysis.estimate_npv()
    treated = analysis.estimate_treated_proportion()
    return [
        Accuracy(
            sensitivity=sensitivity.get_estimate(index),
            specificity=specificity.get_estimate(index),
            ppv=ppv.get_estimate(index),
            npv=npv.get_estimate(index),
            treated_share=treated.get_estimate(index),
            patients_flagged=int(flagged_count),
        )
        for index, flagged_count in enumerate(analysis.count_flagged_patients())
    ]


def _add_curve_estimates(
    benefit: NetBenefit, curve: FittedCurve, confidence_level: float
) -> NetBenefit:
    disagreement = estimate_threshold_disagreement(
        curve, benefit.threshold, confidence_level=confidence_level
    )
    return replace(
        benefit,
        observed_risk=estimate_observed_risk(curve, benefit.threshold, confidence_level),
        overtreated=disagreement.overtreated,
        undertreated=disagreement.undertreated,
        wrong_side_share=disagreement.proportion,
    )
