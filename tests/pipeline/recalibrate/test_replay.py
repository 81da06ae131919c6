"""The replay of update policies, against independent fits and simulated histories."""

import csv
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

import calcheck
from calcheck.cohort.arguments import read_cohort_from_arguments
from calcheck.pipeline.recalibrate.replay_history import History
from tests.support import list_codes, write_csv

START = np.datetime64("2021-01-01")
REPLAY = ("--time", "date", "--every", "quarter")
QUICK = ("--resamples", 20, "--draws", 100, "--folds", 2)


def simulate_history(row_count=6000, shift=1.0, seed=0):
    """Two years of shuffled rows, whose log odds rise by `shift` on day 270."""
    rng = np.random.default_rng(seed)
    day, log_odds = rng.integers(0, 730, row_count), rng.normal(-1, 1.2, row_count)
    outcome = rng.random(row_count) < expit(log_odds + shift * (day >= 270))
    return {
        "date": START + day.astype("m8[D]"),
        "prediction": expit(log_odds),
        "outcome": outcome.astype(int),
    }


def write_history(columns):
    return write_csv(**columns | {"date": columns["date"].astype(str)})


def predict_policies(columns, **settings):
    arguments = {"time": "date", "every": "quarter", "prediction": "prediction", **settings}
    cohort, validated = read_cohort_from_arguments("recalibrate", write_history(columns), arguments)
    history = History(cohort, None, validated)
    scheduled = history.fit_scheduled_updates()
    policies = scheduled, list(history.iter_alarm_updates(scheduled))
    return cohort.timeline.days, np.array([history.predict(updates).risk for updates in policies])


def test_command_matches_independent_fits_on_the_stated_rows(run_json):
    columns = simulate_history()
    options = "--outcome-delay", 30, "--as-of", "2024-01-01", "--threshold", 0.3
    result = run_json(write_history(columns), *REPLAY, *QUICK, *options, command="recalibrate")
    date, risk, outcome = columns.values()
    never, scheduled, after_alarm = result["replay"]["policies"]
    assert never["updates"] == []
    assert after_alarm["updates"][0]["date"] == "2022-01-01"
    assert scheduled["updates"][-1]["fitted_until"] == "2022-08-31"
    for policy in scheduled, after_alarm:
        expected, design_matrix = risk.copy(), sm.add_constant(logit(risk))
        for update in policy["updates"]:
            first, last, start = (
                np.datetime64(update[key]) for key in ("fitted_from", "fitted_until", "date")
            )
            rows = (date >= first) & (date <= last)
            assert rows.sum() == update["n"]
            fit = sm.Logit(outcome[rows], design_matrix[rows]).fit(disp=0)
            expected[date >= start] = fit.predict(design_matrix[date >= start])
        assert policy["brier"]["estimate"] == pytest.approx(np.mean((outcome - expected) ** 2))
        benefit = np.mean((expected >= 0.3) * (outcome - 0.3) / 0.7)
        assert policy["net_benefit"][0]["value"]["estimate"] == pytest.approx(benefit)
    assert result["replay"]["choices"] == ["scheduled", "after_alarm"]
    assert result["headline"][0].startswith("Choose updating each quarter or updating after")


@pytest.mark.parametrize("kind", ["delay", "censored", "window", "monthly_dates"])
def test_later_outcome_cannot_change_an_earlier_prediction(kind):
    columns = simulate_history(3000)
    date, update_date = columns["date"], np.datetime64("2022-07-01")
    first_unknown = np.datetime64("2022-05-01" if kind == "monthly_dates" else "2022-05-22")
    is_lost = np.random.default_rng(1).random(len(date)) < 0.1

    def predict(outcome):
        data, settings = columns | {"outcome": outcome}, {"outcome_delay": 40}
        if kind == "censored":
            follow_up = np.where(is_lost, 10, np.where(outcome, 20, 60)).astype("m8[D]")
            data |= {"outcome": outcome * ~is_lost, "exit": (date + follow_up).astype(str)}
            settings = {"origin": "date", "follow_up": "exit", "at": "40d"}
        elif kind == "window":
            event = np.where(data.pop("outcome"), (date + np.timedelta64(39, "D")).astype(str), "")
            data |= {"event": event, "stay": np.arange(len(date))}
            settings = {"event_time": "event", "encounter": "stay", "within": "40d"}
            settings["as_of"] = "2024-01-01"
        elif kind == "monthly_dates":
            data["date"] = date.astype("M8[M]")
        return predict_policies(data, **settings)

    outcome = columns["outcome"]
    days, expected = predict(outcome)
    _, actual = predict(np.where(date >= first_unknown, 1 - outcome, outcome))
    is_earlier = days < np.datetime64("2022-10-01")
    assert np.array_equal(actual[:, is_earlier], expected[:, is_earlier])
    assert (actual[0, ~is_earlier] != expected[0, ~is_earlier]).all()
    # The outcomes of the last known dates are used at once.
    is_last_known = (date < first_unknown) & (date >= first_unknown - np.timedelta64(1, "D"))
    _, actual = predict(
        np.where(is_last_known, 0, outcome)
        if outcome[is_last_known].any()
        else outcome | is_last_known
    )
    assert days[actual[0] != expected[0]].min() == update_date


@pytest.mark.slow
def test_calibrated_model_is_not_updated_after_an_alarm():
    columns = simulate_history(shift=0)
    result = calcheck.recalibrate(data=write_history(columns), time="date", every="month")
    assert result.replay.policies[2].updates == []
    assert "never" in result.replay.choices
    assert result.replay.differences[1].verdict == "unchanged"
    assert "replay_without_delay" in list_codes(result.notes)


@pytest.mark.slow
def test_outputs_show_the_policies_and_the_result_loads(run_cli):
    process = run_cli("recalibrate", write_history(simulate_history()), *REPLAY, *QUICK)
    assert "Each quarter minus never: better" in process.stdout
    directory = Path("calcheck-results/recalibrate")
    assert (directory / "policies.png").exists()
    assert "Updates in the replay" in (directory / "report.md").read_text()
    replay = calcheck.load(directory / "result.json").replay
    rows = csv.DictReader((directory / "measures.csv").read_text().splitlines())
    values = {(row["model"], row["minus_model"], row["measure"]): row["estimate"] for row in rows}
    actual = values["policy.scheduled", "policy.never", "difference.log_loss"]
    assert float(actual) == pytest.approx(replay.differences[0].log_loss.estimate)


@pytest.mark.slow
def test_config_for_monitor_does_not_start_a_replay(run_json):
    columns = simulate_history(500)
    columns["date"] = np.where(np.arange(500) < 50, "", columns["date"].astype(str))
    Path("config.yaml").write_text("time: date\nevery: month\n")
    result = run_json(write_csv(**columns), "--config", "config.yaml", command="recalibrate")
    assert result["replay"] is None
    assert result["recalibrator"]["sample"]["n"] == 500


@pytest.mark.slow
def test_span_is_withheld_if_a_subgroup_differs_from_it_by_one_patient(run_json):
    columns = simulate_history()
    is_first_year = columns["date"] < np.datetime64("2022-01-01")
    is_first_year[np.argmax(is_first_year)] = False
    columns["site"] = np.where(is_first_year, "old", "new")
    result = run_json(write_history(columns), *REPLAY, "--by", "site", command="recalibrate")
    rates = [span["event_rate"] for span in result["replay"]["spans"]]
    assert None in rates[:4]
    assert None in rates[4:]
    assert "replay_withheld" in [note["code"] for note in result["notes"]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--every", "month"), "add --time"),
        ((*REPLAY, "--test", "data.csv"), "cannot use --test"),
        ((*REPLAY, "--population-prevalence", 0.1), "cannot use --population-prevalence"),
        ((*REPLAY, "--method", "multicalibration"), "cannot use --method multicalibration"),
        ((*REPLAY, "--follow-up", "days", "--at", 30), "as --outcome-delay"),
        ((*REPLAY, *QUICK), "too short to replay"),
    ],
)
def test_unsound_replay_is_refused(run_refused, options, expected):
    path = write_history(simulate_history(200))
    assert expected in " ".join(run_refused(path, *options, command="recalibrate").split())


@pytest.mark.slow
def test_rows_whose_horizon_is_after_the_data_are_left_out(run_json):
    columns = simulate_history(3000)
    date, end = columns["date"], np.datetime64("2022-12-31")
    exit_date = date + np.where(columns["outcome"], 20, 200).astype("m8[D]")
    columns["outcome"] *= exit_date <= end
    columns["exit"] = np.minimum(exit_date, end).astype(str)
    options = "--origin", "date", "--follow-up", "exit", "--at", "90d"
    result = run_json(write_history(columns), *REPLAY, *QUICK, *options, command="recalibrate")
    assert result["replay"]["delay_days"] == 90
    assert result["recalibrator"]["sample"]["n"] == (date <= np.datetime64("2022-10-02")).sum()
    assert "outcome_not_due" in str(result["input"])
