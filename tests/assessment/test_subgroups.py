"""The measures, limits and disclosure control of subgroups."""

import numpy as np
import pytest

import calcheck
from tests.support import FLCHAIN, list_codes, load_columns, simulate, tabulate_metrics

DATA = load_columns("flchain")
OUTCOME, RISK = DATA["outcome"], DATA["prediction"]


def test_a_subgroup_equals_its_rows_assessed_alone():
    design = {"weight": DATA["age"] / 7, "id": np.arange(len(OUTCOME)) // 3}
    result = calcheck.assess(
        OUTCOME, RISK, by={"sex": DATA["sex"], "age:60,75": DATA["age"]}, **design
    )
    assert [group.level for group in result.subgroups] == ["F", "M", "<60", "60 to <75", ">=75"]
    for group, rows in [
        (result.subgroups[1], DATA["sex"] == "M"),
        (result.subgroups[4], DATA["age"] >= 75),
    ]:
        ungrouped = calcheck.assess(
            OUTCOME[rows], RISK[rows], **{key: values[rows] for key, values in design.items()}
        )
        assert tabulate_metrics(group.metrics) == pytest.approx(
            tabulate_metrics(ungrouped.metrics), abs=1e-6
        )


@pytest.mark.slow
def test_small_and_missing_groups_never_stop_the_run():
    outcome, risk = simulate(200)
    ward = np.array(["10", "9", "09", None] * 50, object)
    ward[:2], ward[np.flatnonzero(outcome == 0)[-8:]] = "tiny", "no events"
    ward[2:5] = "small"
    result = calcheck.assess(outcome, risk, by={"ward": ward}, threshold=0.2, out="out")
    groups = {group.level: group for group in result.subgroups}
    assert list(groups) == ["09", "9", "10", "no events", "small", "tiny", "(missing)"]
    assert sum(group.n for group in result.subgroups) == 200
    assert groups["tiny"].mean_prediction is None
    assert groups["no events"].metrics.auc.estimate is None
    assert groups["no events"].metrics.brier.estimate > 0
    assert {"too_few_patients", "one_outcome"} <= set(list_codes(result.notes))


@pytest.mark.slow
def test_a_numeric_column_needs_cut_points(run_refused, run_json):
    assert "--by age:" in run_refused(FLCHAIN, "--by=age", "--no-plots")
    assert len(run_json(FLCHAIN, "--by=age:each")["models"][0]["subgroups"]) == len(
        set(DATA["age"])
    )
    with pytest.raises(calcheck.CalcheckError, match="limit"):
        calcheck.assess(OUTCOME, RISK, by=[f"ward {i % 300}" for i in range(len(OUTCOME))])


def test_a_missing_value_code_in_a_cut_column_is_rejected():
    with pytest.raises(calcheck.CalcheckError, match="missing=-99"):
        calcheck.assess(OUTCOME, RISK, by={"age:60": np.r_[-99, DATA["age"][1:]]})


def test_no_patients_record_can_be_read_from_a_small_group():
    outcome, risk = simulate(107, mean=0)
    grouped = calcheck.assess(outcome, risk, by=np.arange(107) < 7)
    assert [group.curve is None for group in grouped.subgroups] == [False, True]
    assert grouped.subgroups[1].metrics.brier.estimate > 0
    ungrouped = calcheck.assess(outcome[:7], risk[:7])
    assert len(ungrouped.curve.predicted) == 1
    assert not set(ungrouped.curve.predicted) & set(risk)
    assert ungrouped.largest_error is None


@pytest.mark.parametrize("mean", [-7, -1, 7])
def test_very_many_subgroups_keep_their_measures_and_coarser_plots(monkeypatch, mean):
    outcome, risk = simulate(30_000, mean=mean)
    wards = np.arange(len(risk)) % 2
    full = calcheck.assess(outcome, risk, by=wards)
    monkeypatch.setattr("calcheck.assessment.downsampling.MAX_FULL_SUBGROUP_COUNT", 1)
    downsampled = calcheck.assess(outcome, risk, by=wards)
    assert set(list_codes(downsampled.notes)) - set(list_codes(full.notes)) == {
        "subgroups_abridged"
    }
    assert (downsampled.curve, downsampled.risk_groups) == (full.curve, full.risk_groups)
    for group, full_group in zip(downsampled.subgroups, full.subgroups, strict=True):
        assert (group.metrics, group.differences) == (full_group.metrics, full_group.differences)
        assert full_group.risk_groups
        assert not group.risk_groups
        predicted, full_predicted = group.curve.predicted, full_group.curve.predicted
        assert 20 <= len(predicted) <= 26
        assert [predicted[0], predicted[-1]] == pytest.approx(
            [full_predicted[0], full_predicted[-1]]
        )
        for line in ("observed", "lower", "upper"):
            exact = np.interp(predicted, full_predicted, getattr(full_group.curve, line))
            error = np.abs(getattr(group.curve, line) - exact)
            assert (error <= 0.005 * np.minimum(exact, 1 - exact) + 1e-12).all()
        assert len(group.distribution.edges) == len(group.distribution.events) + 1 == 26
        proportions = np.cumsum(full_group.distribution.events)[1::2]
        assert np.cumsum(group.distribution.events) == pytest.approx(proportions, abs=0.005)
