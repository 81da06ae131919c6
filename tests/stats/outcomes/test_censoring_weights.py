"""Censored outcomes give R's estimates, and intervals as wide as its bootstrap's."""

import numpy as np
import pandas as pd
import pytest

import calcheck
from benchmarks.censoring_study import CensoringScenario, simulate_censored_coverage
from tests.support import (
    REFERENCE,
    ROOT,
    get_interval_width,
    list_codes,
    load_expected,
    simulate,
    tabulate_metrics,
)

BREAST = ROOT / "sample_data/breast.csv"


def simulate_censored(row_count=600, censored_proportion=0.4, seed=0):
    time, status, risk = CensoringScenario(
        row_count, censored_proportion, "high risks leave"
    ).draw_patients(np.random.default_rng(seed), row_count)
    return {"outcome": status, "prediction": risk, "follow_up": time}


@pytest.mark.parametrize("setting", ["by_risk", "independent"])
@pytest.mark.parametrize("name", ["breast", "mgus", "dropout"])
def test_the_command_matches_r(name, setting, run_json):
    reference, thresholds = load_expected(f"censored/{name}.expected"), [0.05, 0.1, 0.2, 0.3, 0.5]
    flags = ["--follow-up=follow_up", f"--at={reference['horizon']}", f"--censoring={setting}"]
    flags += [f"--threshold={threshold}" for threshold in thresholds] + (
        ["--competing=2"] if reference["competing"] else []
    )
    path = BREAST if name == "breast" else REFERENCE / f"censored/{name}.csv"
    (model,) = run_json(path, *flags)["models"]
    expected_values, follow_up = reference[setting], model["follow_up"]
    assert follow_up["groups"] == expected_values.pop("groups")
    for key in ("n", "events", "censored", "competing"):
        assert (follow_up | model)[key] == reference[key]
    assert follow_up["cumulative_incidence"]["estimate"] == pytest.approx(
        reference["cumulative_incidence"]["estimate"], abs=1e-9
    )
    actual = model["metrics"] | {"event_rate": model["event_rate"]}
    actual |= {
        f"net_benefit_{benefit['threshold']}": benefit["model"] for benefit in model["net_benefit"]
    }
    for key, value in expected_values.items():
        assert actual[key]["estimate"] == pytest.approx(value["estimate"], abs=1e-6), key
        # mgus treats almost nobody from 30%, and a bootstrap cannot see absent events.
        if (name, key) not in {("mgus", "net_benefit_0.3"), ("mgus", "net_benefit_0.5")}:
            assert actual[key]["upper"] - actual[key]["lower"] == pytest.approx(
                3.92 * value["se"], rel=0.15
            ), key


def test_censoring_note_appears_only_where_the_settings_differ():
    breast = calcheck.assess(data=BREAST, follow_up="follow_up", at=5)
    (message,) = [note.message for note in breast.notes if note.code == "censoring_matters"]
    assert "the AUC is 0.681, not 0.646" in message
    mgus = calcheck.assess(
        data=REFERENCE / "censored/mgus.csv", follow_up="follow_up", at=120, competing=2
    )
    assert "censoring_matters" not in list_codes(mgus.notes)


def test_complete_follow_up_gives_the_binary_result():
    outcome, risk = simulate(300)
    timed = calcheck.assess(outcome, risk, follow_up=np.where(outcome, 0.5, 1), at=1).metrics
    assert vars(calcheck.assess(outcome, risk).metrics).items() <= vars(timed).items()


def test_a_subgroup_has_its_own_weights_or_no_measures():
    data, ward = simulate_censored(), np.resize(["a", "b"], 600).astype(object)
    ward[np.flatnonzero(data["follow_up"] < 0.5)[:30]] = "recent"
    result = calcheck.assess(**data, at=1, by=ward)
    alone = calcheck.assess(**{key: column[ward == "a"] for key, column in data.items()}, at=1)
    assert tabulate_metrics(result.subgroups[0].metrics) == pytest.approx(
        tabulate_metrics(alone.metrics)
    )
    assert result.subgroups[2].metrics.oe_ratio.estimate is None
    assert "past_follow_up" in list_codes(result.notes)


def test_row_order_changes_nothing():
    data, order = simulate_censored(), np.random.default_rng(1).permutation(600)
    data |= {"follow_up": data["follow_up"].round(1), "id": np.arange(600) // 2}
    first, second = (
        calcheck.assess(**{key: column[rows] for key, column in data.items()}, at=1)
        for rows in (order, order[::-1])
    )
    assert tabulate_metrics(first.metrics) == pytest.approx(
        tabulate_metrics(second.metrics), abs=1e-6
    )


def test_integer_weights_act_as_rows_and_duplicates_add_no_information():
    data, settings = simulate_censored(), {"at": 1, "censoring": "independent", "threshold": 0.3}
    weight = np.random.default_rng(2).integers(1, 4, 600)
    weighted = calcheck.assess(**data, weight=weight, **settings)
    repeated = calcheck.assess(
        **{key: column.repeat(weight) for key, column in data.items()}, **settings
    )
    once = calcheck.assess(**data, **settings)
    duplicated = calcheck.assess(
        **{key: column.repeat(3) for key, column in data.items()},
        id=np.arange(600).repeat(3),
        **settings,
    )
    for key in ("oe_ratio", "slope", "auc", "brier"):
        assert getattr(weighted.metrics, key).estimate == pytest.approx(
            getattr(repeated.metrics, key).estimate
        )
        assert duplicated.standard_errors[key] == pytest.approx(once.standard_errors[key], rel=0.01)
    assert get_interval_width(duplicated.net_benefit[0].model) == pytest.approx(
        get_interval_width(once.net_benefit[0].model), rel=0.02
    )


@pytest.mark.slow
def test_intervals_cover_where_most_high_risks_are_censored():
    assert (
        min(
            simulate_censored_coverage(CensoringScenario(700, 0.7, "high risks leave"), 60).values()
        )
        >= 0.9
    )


@pytest.mark.parametrize(
    ("method", "name", "key"), [("intercept", "a", "intercept"), ("logistic", "b", "slope")]
)
def test_an_update_matches_r(method, name, key):
    result = calcheck.recalibrate(
        data=BREAST, follow_up="follow_up", at=5, method=method, resamples=20
    )
    expected_values = load_expected("censored/breast.expected")["by_risk"][key]["estimate"]
    assert result.parameters[name] == pytest.approx(expected_values, abs=1e-6)


@pytest.mark.parametrize("method", ["beta", "spline", "isotonic", "auto", "revision"])
def test_every_update_calibrates_the_risk_at_the_horizon(method):
    data = simulate_censored(3000, 0.5)
    data["prediction"] /= 2
    covariate = {"noise": np.arange(3000) % 7} if method == "revision" else None
    evaluation = calcheck.recalibrate(
        **data, at=1, method=method, covariate=covariate, resamples=20
    ).evaluation
    assert evaluation.before.metrics.oe_ratio.lower > 1.5
    assert (evaluation.verdict, evaluation.after.metrics.oe_ratio.compare_to(1)) == ("better", 0)


@pytest.mark.parametrize(("odds", "alarms"), [(1, []), (0.4, ["underprediction"])])
def test_recent_patients_raise_no_alarm_but_a_drift_does(odds, alarms):
    rng = np.random.default_rng(0)
    day, (outcome, risk) = rng.integers(0, 1460, 12_000), simulate(12_000)
    end_time, cutoff_time = np.where(outcome, rng.uniform(0, 365, 12_000), 400), 1460 - day
    reported_risk = np.where(day < 500, risk, odds * risk / (1 - risk + odds * risk))
    result = calcheck.monitor(
        outcome & (end_time <= cutoff_time),
        reported_risk,
        follow_up=np.minimum(end_time, cutoff_time),
        at=365,
        time=pd.to_datetime(day, unit="D", origin="2020-01-01"),
        every="quarter",
    )
    assert [alarm.direction for alarm in result.alarms] == alarms
    assert result.periods[-1].metrics.intercept.estimate is None
