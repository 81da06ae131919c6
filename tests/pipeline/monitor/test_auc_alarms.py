"""The alarm for a fall in the AUC."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import calcheck
from benchmarks.auc_alarm_study import SD, find_auc_alarms, simulate_arguments
from calcheck.stats.monitoring.auc_charts import (
    RankedRows,
    compute_variance_increments,
    estimate_block_aucs,
)
from tests.pipeline.monitor.hospital import build_date_mask, select_rows


def simulate(*args, **options):
    return simulate_arguments(np.random.default_rng(11), *args, **options)


def count_days_between(first, second):
    return abs((np.datetime64(first) - np.datetime64(second)).astype(int))


def test_block_aucs_match_scikit_learn_with_ties_and_weights():
    rng = np.random.default_rng(0)
    risk, step = np.sort(rng.random(600).round(1)), rng.integers(10, size=600)
    y, weight = rng.random(600) < risk, rng.uniform(1, 4, 600)
    rows = RankedRows(risk, step, weight * y, weight * ~y, np.ones(600), weight**2)
    masks = step < 3, (step >= 3) & (step < 8)
    expected = [roc_auc_score(y[mask], risk[mask], sample_weight=weight[mask]) for mask in masks]
    assert estimate_block_aucs(rows, np.array([0, 3, 8])).auc == pytest.approx(expected)


def test_variance_increments_sum_to_squared_cluster_weights_at_every_step():
    rng = np.random.default_rng(0)
    step, cluster, weight = rng.integers(5, size=80), rng.integers(9, size=80), rng.random(80)
    increments = compute_variance_increments(step, weight, cluster)
    for mask in (step <= last for last in range(5)):
        expected = (np.bincount(cluster[mask], weight[mask]) ** 2).sum()
        assert increments[mask].sum() == pytest.approx(expected)


def test_lost_predictor_fails_the_alarm_gate(run_json, tmp_path):
    data = pd.DataFrame(simulate(0.32)["data"])
    data.to_csv(path := tmp_path / "lost.csv", index=False)
    options = "--time", "day", "--by", "ward", "--every", "year", "--fail-on-alarm"
    result = run_json(path, *options, command="monitor", code=1)
    (alarm,) = (alarm for alarm in result["alarms"] if alarm["kind"] != "feed")
    assert (alarm["kind"], alarm["column"], alarm["ended"]) == ("discrimination", None, None)
    assert count_days_between(alarm["onset"], "2023-01-01") <= 7
    assert "2023-01-01" <= alarm["time"] < "2023-02-15"
    for key, rows in (
        ("auc_before", data.day < alarm["onset"]),
        ("auc_after", data.day >= alarm["onset"]),
    ):
        assert alarm[key] == pytest.approx(roc_auc_score(data.y[rows], data.risk[rows]))


@pytest.mark.slow
@pytest.mark.parametrize("design", [None, "weights", "repeated", "censoring", "reference"])
def test_only_a_material_fall_alarms(design):
    assert not find_auc_alarms(simulate(0.92, design=design))
    (alarm,) = find_auc_alarms(simulate(0.32, design=design))
    assert alarm.column is None
    assert (alarm.auc_before, alarm.auc_after) == pytest.approx((0.78, 0.59), abs=0.03)


@pytest.mark.slow
def test_fall_in_one_ward_names_it():
    (alarm,) = find_auc_alarms(simulate(0.32, "C"))
    assert (alarm.column, alarm.level) == ("ward", "C")


@pytest.mark.slow
def test_episode_ends_and_keeps_its_signal_in_every_extract():
    arguments = simulate(0.32, stop_day=485)
    (alarm,) = find_auc_alarms(arguments)
    assert count_days_between(alarm.ended, "2023-05-01") <= 10
    for day_count, expected in (0, []), (1, [alarm.time]), (60, [alarm.time]):
        mask = build_date_mask(
            arguments["data"], "2000", np.datetime64(alarm.time) + np.timedelta64(day_count, "D")
        )
        extract = arguments | {"data": select_rows(arguments["data"], mask)}
        assert [alarm.time for alarm in find_auc_alarms(extract)] == expected


@pytest.mark.slow
def test_shuffled_scores_are_reported_once():
    arguments = simulate(SD)
    risk, later = arguments["data"]["risk"], build_date_mask(arguments["data"], "2023-01-01")
    risk[later] = np.random.default_rng(0).permutation(risk[later])
    (alarm,) = calcheck.monitor(**arguments).alarms
    assert alarm.kind == "discrimination"
    assert alarm.auc_after == pytest.approx(0.5, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(("later_sd", "alarm_count"), [(SD, 0), (0.32, 1)])
def test_leaving_out_treated_rows_is_no_fall(later_sd, alarm_count):
    arguments = simulate(later_sd)
    data = arguments["data"]
    data["treated"] = build_date_mask(data, "2022-09-01") & (data["risk"] > 0.11)
    assert len(find_auc_alarms(arguments | {"treated": "treated"})) == alarm_count


@pytest.mark.slow
def test_rescaled_scores_in_one_ward_are_no_overall_fall():
    arguments = simulate(SD)
    data = arguments["data"]
    data["risk"][build_date_mask(data, "2023-01-01") & (data["ward"] == "C")] /= 100
    assert {alarm.level for alarm in calcheck.monitor(**arguments).alarms} == {"C"}
