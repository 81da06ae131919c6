"""The headline of an audit."""

import pytest

from calcheck.results.audit import DetectionLimit
from calcheck.results.notes import Note
from calcheck.stats.estimate import Estimate
from tests.audit_results import LONG_RULE, build_result, build_subgroup, build_trend


def test_no_finding_states_the_detection_limit_and_claims_no_calibration():
    conclusion, limit = build_result().headline
    assert conclusion.startswith("The search found no subgroup")
    assert "1.90" in limit
    assert "5% of the rows" in limit
    assert "calibrated" not in conclusion + limit


def test_no_detection_limit_is_stated_as_too_few_data():
    limits = [DetectionLimit(proportion=0.05, odds_ratio=None)]
    assert "too few" in build_result(detection_limits=limits).headline[1]


def test_withheld_finding_is_not_stated_as_no_finding():
    notes = [Note("findings_withheld", "The result omits 1 subgroup.", "warning")]
    assert build_result(notes=notes).headline == [
        "The search found errors, but they isolate too few patients to publish.",
        "The result omits 1 subgroup.",
    ]


def test_no_covariate_is_stated_without_a_detection_limit():
    (conclusion,) = build_result(covariates=["risk"]).headline
    assert "no usable covariate" in conclusion


def test_overall_error_is_stated_as_shared():
    result = build_result(predicted=0.15, slope=Estimate(0.7, 0.65, 0.75))
    assert result.headline[-1] == (
        "The rows share an error: risks are too high and too extreme "
        "(10 in 100 had the event, against 15 predicted)."
    )


def test_borderline_slope_is_not_an_overall_error():
    assert len(build_result(slope=Estimate(0.9, 0.805, 0.995)).headline) == 2


def test_subgroup_sentence_has_its_rule_and_frequencies():
    assert build_result(subgroups=[build_subgroup("x == '{}'")]).headline == [
        "Risks are off for some patients: the search found 1 subgroup.",
        "Risks are too low where x == '{}': 31 in 100 had the event, against 18 predicted.",
        "At a threshold of 10%, correcting subgroup 1 would change 210 of its 1,000 decisions.",
    ]


def test_direction_is_omitted_when_the_overall_error_reverses_it():
    sentence = build_result(subgroups=[build_subgroup(observed=0.15)]).headline[1]
    assert "too low" not in sentence
    assert "2.1 times" in sentence


@pytest.mark.parametrize("rule", ["age >= 70", LONG_RULE])
@pytest.mark.parametrize("subgroup_count", [0, 1, 4])
def test_headline_has_at_most_five_sentences_of_25_words(rule, subgroup_count):
    result = build_result(
        subgroups=[build_subgroup(rule)] * subgroup_count,
        trends=[build_trend()] * subgroup_count,
        predicted=0.15,
        slope=Estimate(1.3, 1.2, 1.4),
        tolerance=1.25,
    )
    assert len(result.headline) <= 5
    assert max(len(sentence.split()) for sentence in result.headline) <= 25
    assert "1.25" in result.headline[0]
