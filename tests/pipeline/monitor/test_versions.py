"""Model versions in `monitor`, against the truth of simulated deployments."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import calcheck

ROWS_PER_DAY = 60
pytestmark = pytest.mark.filterwarnings("ignore::calcheck.CalcheckWarning")


def simulate_feed(day_count=120, seed=3):
    generator = np.random.default_rng(seed)
    index = np.arange(day_count * ROWS_PER_DAY)
    risk = expit(generator.normal(-1.5, 1, len(index)))
    return pd.DataFrame(
        {
            "date": np.datetime64("2024-01-01") + (index // ROWS_PER_DAY).astype("m8[D]"),
            "patient_id": index,
            "risk": risk,
            "y": (generator.random(len(index)) < risk).astype(int),
        }
    )


def select_version(feed, name, start_day, stop_day, shift=0):
    rows = feed[start_day * ROWS_PER_DAY : stop_day * ROWS_PER_DAY]
    return rows.assign(version=name, risk=expit(logit(rows.risk) + shift))


def monitor_versions(*parts, **settings):
    data = pd.concat(parts)
    as_of = str(data.date.max().date())
    return calcheck.monitor(
        data=data, time="date", model_column="version", as_of=as_of, fail_on_alarm=True, **settings
    )


def test_retired_version_fails_no_gate_and_release_is_no_score_shift(run_json):
    feed = simulate_feed()
    parts = [select_version(feed, "v1", 0, 60, shift=1.5), select_version(feed, "v2", 60, 120)]
    pd.concat(parts).to_csv("data.csv", index=False)
    result = run_json(
        *("data.csv", "--time", "date", "--model-column", "version", "--as-of", "2024-04-30"),
        *("--fail-on-alarm", "--gate", "oe_ratio > 0.7"),
        command="monitor",
    )
    (alarm,) = result["alarms"]
    assert (alarm["version"], alarm["direction"]) == ("v1", "overprediction")
    assert (alarm["ended"], alarm["past"]) == ("2024-03-01", True)
    assert [version["retired"] for version in result["versions"]] == [True, False]
    assert [check["subject"] for check in result["gates"][0]["checks"]] == ["version v2, 2024-03"]
    assert not result["comparisons"]


@pytest.mark.slow
def test_later_version_leaves_earlier_charts_unchanged():
    feed = simulate_feed()
    first = select_version(feed, "b", 0, 60, shift=0.6)
    alone = monitor_versions(first)
    both = monitor_versions(first, select_version(feed, "a", 60, 120, shift=1))
    assert both.targets[0].cusum == alone.cusum
    assert both.targets[0].alarms[0].time == alone.alarms[0].time
    assert [version.false_alarm for version in both.versions] == pytest.approx([0.025, 0.05 / 6])
    assert both.verdict == "fail"


@pytest.mark.slow
@pytest.mark.parametrize("has_id", [True, False])
def test_shadow_version_is_compared_on_the_same_patients(has_id):
    feed = simulate_feed()
    feed = feed if has_id else feed.drop(columns="patient_id")
    old, new = select_version(feed, "old", 0, 90, shift=0.5), select_version(feed, "new", 50, 120)
    result = monitor_versions(old, new.sample(frac=1, random_state=0) if has_id else new)
    (comparison,) = result.comparisons
    common = old.index.intersection(new.index)
    old_brier, new_brier = (((v.y - v.risk)[common] ** 2).mean() for v in (old, new))
    assert comparison.paired
    assert comparison.differences.brier.estimate == pytest.approx(new_brier - old_brier)
    assert comparison.differences.auc.upper == pytest.approx(0, abs=1e-6)
    assert all(alarm.kind != "feed" for alarm in result.alarms)


@pytest.mark.slow
def test_split_traffic_is_compared_as_independent_samples():
    feed = simulate_feed()
    first, second = feed[::2].assign(version="a"), feed[1::2].assign(version="b")
    (comparison,) = monitor_versions(first, second).comparisons
    losses = [(part.y - part.risk) ** 2 for part in (second, first)]
    half_width = 1.96 * np.hypot(*(loss.sem() for loss in losses))
    brier = comparison.differences.brier
    assert not comparison.paired
    assert brier.estimate == pytest.approx(losses[0].mean() - losses[1].mean())
    assert (brier.upper - brier.lower) / 2 == pytest.approx(half_width, rel=0.03)


@pytest.mark.slow
def test_version_without_due_outcomes_has_only_feed_checks():
    feed = simulate_feed()
    parts = select_version(feed, "v1", 0, 110), select_version(feed, "v2", 110, 120)
    result = monitor_versions(*parts, outcome_delay=30, gate="auc > 0.5")
    assert [gate.verdict for gate in result.gates] == ["inconclusive", "pass"]
    assert result.targets[1].monitored is None
    assert sum(period.volume for period in result.targets[1].periods) == 10 * ROWS_PER_DAY


@pytest.mark.slow
def test_pending_outcomes_of_a_new_version_are_not_drift():
    feed = simulate_feed()
    pending = select_version(feed, "v2", 105, 120).assign(y=0)
    result = monitor_versions(select_version(feed, "v1", 0, 105), pending)
    assert [(alarm.direction, alarm.version) for alarm in result.alarms] == [
        ("outcomes_pending", None)
    ]


def test_prediction_without_a_version_is_refused():
    feed = simulate_feed(day_count=4)
    with pytest.raises(calcheck.CalcheckError, match="Name the version of every prediction"):
        monitor_versions(select_version(feed, "v1", 0, 2), select_version(feed, None, 2, 4))
