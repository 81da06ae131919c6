"""Assessment of yes/no rules, each compared with the models on the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from calcheck.assessment.decisions import (
    estimate_accuracies,
    estimate_decision_curve,
    estimate_net_benefits,
    pool_evpi,
)
from calcheck.assessment.imputations.assessment import pool_decision_curves, update_best_default
from calcheck.assessment.imputations.values import pool_fields
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.imputed import list_imputations
from calcheck.results.rules import Rule, RuleBenefit, RuleDifference
from calcheck.settings.fields import EstimationSettings
from calcheck.stats.arrays import Floats
from calcheck.stats.measures.net_benefit import DecisionAnalysis, estimate_net_benefit_difference
from calcheck.stats.rubin import RubinRules
from calcheck.stats.sample import Sample


def assess_rules(
    cohort: Cohort,
    models: Mapping[str, Sequence[Sample]],
    grid: Floats,
    settings: EstimationSettings,
) -> list[Rule]:
    """Return each rule of `cohort`, pooled over any imputations, with a decision curve on `grid`.

    `models` maps the name of each model to its sample in each imputation.
    """
    rules = []
    for rule_index, column in enumerate(cohort.rules):
        results, rule_samples = [], []
        for index, imputation in enumerate(list_imputations(cohort)):
            # Risks of 0 and 1 treat the same rows at every threshold.
            risk = imputation.rules[rule_index].is_positive.astype(float)
            sample = Sample.from_arrays(imputation.outcome, risk, imputation.design)
            model_samples = {name: samples[index] for name, samples in models.items()}
            results.append(_assess_rule(column.name, sample, model_samples, grid, settings))
            rule_samples.append(sample)
        rules.append(_pool_rule(results, rule_samples, settings.level))
    return rules


def _assess_rule(
    name: str,
    sample: Sample,
    models: Mapping[str, Sample],
    grid: Floats,
    settings: EstimationSettings,
) -> Rule:
    benefits = []
    for benefit in estimate_net_benefits(sample, settings):
        differences = []
        for model_name, model_sample in models.items():
            difference = estimate_net_benefit_difference(
                model_sample, sample, benefit.threshold, confidence_level=settings.level
            )
            differences.append(RuleDifference(first=model_name, second=name, difference=difference))
        benefits.append(RuleBenefit(**vars(benefit), differences=differences))
    analysis = DecisionAnalysis(sample, np.array([0.5]), confidence_level=settings.level)
    (accuracy,) = estimate_accuracies(analysis)
    curve = estimate_decision_curve(sample, grid, settings.level)
    return Rule(**vars(accuracy), name=name, net_benefit=benefits, decision_curve=curve)


def _pool_rule(results: Sequence[Rule], samples: Sequence[Sample], confidence_level: float) -> Rule:
    if len(results) == 1:
        return results[0]
    rubin = RubinRules.from_designs([sample.design for sample in samples], confidence_level)
    curve = pool_decision_curves([result.decision_curve for result in results], rubin)
    rule = pool_fields(results, rubin, decision_curve=curve)
    benefits = pool_evpi(rule.net_benefit, samples, confidence_level)
    return replace(rule, net_benefit=list(map(update_best_default, benefits)))
