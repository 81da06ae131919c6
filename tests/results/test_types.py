"""The declared fields and properties of the result types."""

from dataclasses import fields

import pytest

import calcheck
from calcheck.results.assessment import CensoredComparison, Comparison
from calcheck.stats.estimate import Estimate
from calcheck.stats.measures.registry import CensoredMetrics, Metrics, get_paired_measures
from tests.support import simulate


@pytest.mark.parametrize(
    ("comparison_type", "metrics_type"),
    [(Comparison, Metrics), (CensoredComparison, CensoredMetrics)],
)
def test_a_comparison_has_a_field_for_each_paired_measure(comparison_type, metrics_type):
    names = [field.name for field in fields(comparison_type) if field.default == Estimate()]
    assert names == list(get_paired_measures(metrics_type))


@pytest.mark.parametrize("name", ["metrics", "curve", "risk_groups"])
def test_a_model_field_is_an_attribute_only_of_a_result_with_one_model(name):
    outcome, risk = simulate(200)
    single = calcheck.assess(outcome, risk, draws=100)
    assert getattr(single, name) is getattr(single.models[0], name)
    assert name in dir(single)
    several = calcheck.assess(outcome, {"a": risk, "b": risk / 2}, draws=100)
    assert name not in dir(several)
    with pytest.raises(AttributeError, match=rf"result\['a'\]\.{name}"):
        getattr(several, name)
