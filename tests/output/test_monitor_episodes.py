"""The sentences, curves and figures of each alarm episode."""

import re
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import calcheck
from calcheck.messages.labels import get_episode_label
from calcheck.messages.monitoring import build_alarm_finding, describe_alarm
from calcheck.messages.monitoring_methods import describe_monitoring_methods
from calcheck.messages.next_steps import describe_next_step
from calcheck.output.figures import cusum, episode_curves, feed
from calcheck.output.views.monitor import build_episodes_table
from calcheck.pipeline.monitor.episode_curves import _drop_disclosive_cells
from calcheck.results.monitor import Alarm, FeedDirection
from calcheck.stats.design import Design
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.sample import Sample
from tests.pipeline.monitor.hospital import build_date_mask, run_monitor, simulate_wards

ALARM = Alarm(
    time="2023-08-01",
    onset="2023-07-01",
    direction="overprediction",
    column="ward",
    level="C",
    size=0.4,
)
SLOPE_ALARM = replace(ALARM, kind="slope", direction="too_extreme", changed="2023-09-01")
ALARMS = [
    ALARM,
    replace(SLOPE_ALARM, odds_ratio=0.5, auc_before=0.8, auc_after=0.6),
    replace(SLOPE_ALARM, kind="discrimination", size=0.1),
    replace(ALARM, kind="discrimination", direction="auc_drop", auc_before=0.8, auc_after=0.6),
    *(replace(ALARM, kind="feed", direction=direction) for direction in get_args(FeedDirection)),
]


@pytest.fixture(scope="module")
def two_faults():
    """Ward C's odds are five times too low from July, and February has no predictions."""
    data = simulate_wards(6000)
    is_changed = build_date_mask(data, "2023-07-01") & (data["ward"] == "C")
    risk = data["p"][is_changed]
    uniform = np.random.default_rng(1).random(len(risk))
    data["y"][is_changed] = uniform < 5 * risk / (1 + 4 * risk)
    data["p"][build_date_mask(data, "2023-02-01", "2023-03-01")] = np.nan
    return data, run_monitor(data, by="ward")


@pytest.mark.parametrize("ended", [None, "2023-10-01"])
@pytest.mark.parametrize("alarm", ALARMS, ids=lambda alarm: f"{alarm.kind}-{alarm.direction}")
def test_each_alarm_has_a_table_row_and_short_sentences_with_its_onset(alarm, ended):
    alarm = replace(alarm, ended=ended)
    clause = describe_alarm(alarm, None, has_reference=True)
    message = build_alarm_finding(alarm, clause, [alarm]).message
    assert "2023-07-01" in clause
    assert "ward 'C'" in clause or alarm.direction == "stale"
    assert max(len(sentence.split()) for sentence in re.split(r"\. ", message)) <= 25
    assert message.endswith(describe_next_step(alarm, [alarm])) == (ended is None)
    assert build_episodes_table([alarm]).rows[0][0] == get_episode_label(
        alarm.kind, alarm.direction
    )


def test_an_update_is_not_suggested_under_treatment_or_a_feed_fault():
    shift = replace(ALARM, kind="feed", direction="score_shift")
    treated = replace(ALARM, treatment_threshold=0.2)
    assert "recalibrate" in describe_next_step(ALARM, [ALARM, replace(shift, level="D")])
    assert "recalibrate" not in describe_next_step(ALARM, [ALARM, shift])
    assert "recalibrate" not in describe_next_step(treated, [treated])


def test_the_curve_is_that_of_the_subgroup_during_its_episode(two_faults):
    data, result = two_faults
    (episode,) = result.episode_curves
    rows = build_date_mask(data, episode.onset) & (data["ward"] == "C")
    assert (episode.level, episode.n, episode.events) == ("C", rows.sum(), data["y"][rows].sum())
    observed = np.interp(0.15, episode.curve.predicted, episode.curve.observed)
    assert observed == pytest.approx(5 * 0.15 / (1 + 4 * 0.15), abs=0.06)


@pytest.mark.parametrize(("start", "expected_start"), [(98, 100), (102, 200), (90, 90), (100, 100)])
def test_a_curve_never_differs_from_whole_periods_by_a_few_patients(start, expected_start):
    index = np.arange(300)
    sample = Sample.from_arrays(Outcome(index % 2 == 0), np.full(300, 0.5), Design.from_arrays(300))
    mask = _drop_disclosive_cells(index >= start, index // 100, sample)
    assert np.array_equal(mask, index >= expected_start)


def test_the_feed_series_shows_the_outage(two_faults):
    (series,) = two_faults[1].feed_series
    index = np.searchsorted(series.edges, "2023-02-15", "right") - 1
    assert (series.share_without_prediction[index], series.mean_prediction[index]) == (1, None)
    assert series.share_without_prediction[0] == 0
    assert np.mean(series.rows_per_day) == pytest.approx(6000 / 365, rel=0.01)


@pytest.mark.parametrize(
    ("figure", "title"),
    [(cusum, "ward: C"), (episode_curves, "ward: C"), (feed, "All patients, rows without")],
)
def test_figures_name_the_subgroup_that_alarmed(two_faults, figure, title):
    texts = figure.draw_figure(two_faults[1]).figure.texts
    assert any(text.get_text().startswith(title) for text in texts)


def test_the_methods_are_those_that_computed_the_result(two_faults):
    stored = calcheck.load(Path(__file__).parents[1] / "stored/v3/monitor.result.json")
    assert "limits were simulated" in describe_monitoring_methods(stored)
    assert "e-process" not in describe_monitoring_methods(stored)
    assert "e-process" in describe_monitoring_methods(two_faults[1])


def test_the_all_clear_names_what_was_not_checked():
    headline = run_monitor(simulate_wards(1500), outcome_delay=30).headline[0]
    assert "Not checked: calibration after 2023-12-01; the file's age" in headline
