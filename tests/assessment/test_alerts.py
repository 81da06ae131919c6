"""Alert measures, against a loop over encounters and against a simulation's truth."""

import csv
from functools import partial

import numpy as np
import pandas as pd
import pytest

from calcheck.assessment.alert_analysis import AlertAnalysis, ThresholdAlerts, compare_alerts
from calcheck.assessment.disclosure.alerts import select_curve_thresholds
from calcheck.results.alerts import ALERT_MEASURES
from calcheck.stats.alerts import build_score_series
from calcheck.stats.encounters import EncounterTimes

ORIGIN = pd.Timestamp("2024-01-01")
HOUR = pd.Timedelta(hours=1)


def simulate_scores(patient_count, seed):
    """Return scores at irregular hours. A patient's stays share a risk level and a weight."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patient_count), rng.integers(1, 4, patient_count))
    frailty = rng.normal(size=patient_count)[patient]
    lengths = rng.integers(4, 30, len(patient))
    stay, ends = np.repeat(np.arange(len(patient)), lengths), lengths.cumsum()
    elapsed = rng.choice([0.5, 1, 1, 1, 2.25], len(stay)).cumsum()
    hour = elapsed - elapsed[ends - lengths][stay] + rng.integers(0, 2100, len(patient))[stay]
    has_event = rng.random(len(patient)) < 1 / (1 + np.exp(1 - frailty))
    onset = np.where(has_event, hour[ends - 1] + rng.integers(1, 180, len(patient)) / 64, np.nan)
    outcome = onset[stay] - hour <= 12
    log_odds = -3 + 0.7 * frailty[stay] + 0.5 * outcome + rng.normal(0, 0.6, len(stay))
    return pd.DataFrame(
        {
            "patient_id": patient[stay],
            "stay": stay,
            "hour": hour,
            "onset_hour": onset[stay],
            "risk": 1 / (1 + np.exp(-log_odds)),
            "rival": 1 / (1 + np.exp(-log_odds - rng.normal(0, 0.5, len(stay)))),
            "ward": np.where((hour // 24 + stay) % 2, "east", "west"),
            "weight": rng.integers(1, 4, patient_count)[patient[stay]],
        }
    )


def write_arguments(scores, directory, as_of="2024-06-01"):
    table = scores.sample(frac=1, random_state=0)
    table = table.assign(at=ORIGIN + table.hour * HOUR, onset=ORIGIN + table.onset_hour * HOUR)
    table.drop(columns=["hour", "onset_hour"]).to_csv(directory / "scores.csv", index=False)
    options = "--prediction risk --time at --encounter stay --event-time onset --within 12h"
    options += f" --threshold 0.15 --snooze 4h --as-of {as_of}"
    return [directory / "scores.csv", *options.split()]


def compute_expected(scores, is_member=lambda row: True, column="risk", *, is_weighted=False):
    """Return the measures at the threshold 0.15 with a snooze of 4 hours, row by row."""
    alerts = true_alerts = events = hours = 0
    leads = []
    for _, stay in scores.groupby("stay"):
        rows, last_alert, lead = list(stay.itertuples()), -np.inf, None
        for row, following in zip(rows, [*rows[1:], None], strict=True):
            weight = (row.weight if is_weighted else 1) * is_member(row)
            remaining = row.onset_hour - row.hour
            hours += weight * (following.hour - row.hour if following else np.fmin(1, remaining))
            if getattr(row, column) >= 0.15:
                lead = lead or (remaining if remaining <= 12 else None)
                if row.hour - last_alert >= 4:
                    last_alert = row.hour
                    alerts += weight
                    true_alerts += weight * (remaining <= 12)
        events += weight * np.isfinite(remaining)
        leads += [lead] * weight if lead else []
    return np.array(
        [len(leads) / events, true_alerts / alerts, 2400 * alerts / hours, np.median(leads)]
    )


def get_estimates(part):
    return [part["alerts"][0][key]["estimate"] for key in ALERT_MEASURES]


@pytest.fixture(scope="module")
def scores():
    return simulate_scores(200, seed=1)


@pytest.mark.slow
@pytest.mark.parametrize("is_weighted", [False, True])
def test_models_subgroups_and_differences_match_a_loop(run_json, scores, tmp_path, is_weighted):
    options = ["--prediction", "rival", "--by", "ward", *["--weight", "weight"] * is_weighted]
    result = run_json(*write_arguments(scores, tmp_path), *options)
    compute = partial(compute_expected, scores, is_weighted=is_weighted)
    model, expected = result["models"][0], compute()
    assert get_estimates(model) == pytest.approx(expected)
    difference = expected - compute(column="rival")
    assert get_estimates(result["comparisons"][0]) == pytest.approx(difference)
    east = next(group for group in model["subgroups"] if group["level"] == "east")
    assert get_estimates(east) == pytest.approx(compute(lambda row: row.ward == "east"))
    curve = model["alert_curve"]
    index = curve["threshold"].index(0.15)
    assert curve["sensitivity"][index] == pytest.approx(expected[0])
    assert curve["alerts_per_100_days"][index] == pytest.approx(expected[2])


def test_events_with_incomplete_windows_are_not_counted_as_missed(run_json, scores, tmp_path):
    # Every stay starts 22 hours before the extract, so the scores after 12:00 are excluded.
    start = scores.groupby("stay").hour.transform("min") - 2
    shifted = scores.assign(hour=scores.hour - start, onset_hour=scores.onset_hour - start)
    (model,) = run_json(*write_arguments(shifted, tmp_path, as_of="2024-01-02"))["models"]
    expected = compute_expected(shifted[shifted.onset_hour <= 13])
    assert get_estimates(model)[0] == pytest.approx(expected[0])


@pytest.mark.slow
def test_periods_match_a_loop(run_json, scores, tmp_path):
    options = ["--by", "ward", "--gate", "subgroup.alerts.ppv>0.01"]
    arguments = write_arguments(scores, tmp_path)
    arguments[arguments.index("--as-of") + 1] = "2024-04-01"  # A later one makes the period stale.
    result = run_json(*arguments, *options, command="monitor")
    assert get_estimates(result["overall"]) == pytest.approx(compute_expected(scores))
    january = compute_expected(scores, lambda row: row.hour < 31 * 24)
    assert get_estimates(result["periods"][0]) == pytest.approx(january)
    assert result["verdict"] == "pass"


@pytest.mark.slow
def test_recalibration_reports_alerts_before_and_after(run_json, scores, tmp_path):
    arguments = [*write_arguments(scores, tmp_path), "--out", tmp_path / "out"]
    evaluation = run_json(*arguments, "--method", "intercept", command="recalibrate")["evaluation"]
    before, after = get_estimates(evaluation["before"]), get_estimates(evaluation["after"])
    assert before == pytest.approx(compute_expected(scores))
    assert after[2] > before[2]  # The simulated risks are too low.
    assert get_estimates(evaluation["difference"]) == pytest.approx(np.subtract(after, before))


@pytest.mark.slow
def test_gates_and_measures_csv_read_the_alerts(run_json, scores, tmp_path):
    gates = ["alerts.sensitivity@0.15>=0.99", "subgroup.alerts.ppv>0.01", "alerts.ppv@0.99>0"]
    arguments = [*write_arguments(scores, tmp_path), "--by", "ward", "--out", tmp_path / "out"]
    result = run_json(*arguments, *(f"--gate={gate}" for gate in gates[::2]), code=1)
    assert [gate["verdict"] for gate in result["gates"]] == ["fail", "inconclusive"]
    assert "no_alerts_ppv" in {note["code"] for note in result["models"][0]["notes"]}
    assert run_json(*arguments, "--gate", gates[1])["verdict"] == "pass"
    rows = csv.DictReader((tmp_path / "out" / "measures.csv").read_text().splitlines())
    row = next(row for row in rows if row["measure"] == "alerts.ppv")
    assert float(row["estimate"]) == pytest.approx(compute_expected(scores)[1])


def test_alert_gate_needs_event_times(run_refused, tmp_path):
    (tmp_path / "risks.csv").write_text("outcome,risk\n0,0.1\n1,0.4\n")
    message = run_refused(tmp_path / "risks.csv", "--gate", "alerts.ppv@0.1>0.2")
    assert "--event-time" in message


def test_small_cells_are_withheld(run_json, scores, tmp_path):
    with_event = scores.dropna().patient_id.unique()
    without_event = np.setdiff1d(scores.patient_id, with_event)
    ward = np.where(scores.patient_id % 2, "east", "west")
    ward[scores.patient_id.isin([*with_event[:2], *without_event[:30]])] = "rare"
    ward[scores.patient_id.isin(with_event[2:4])] = "tiny"
    arguments = write_arguments(scores.assign(ward=ward), tmp_path)
    (model,) = run_json(*arguments, "--by", "ward")["models"]
    alerts = {group["level"]: group["alerts"] for group in model["subgroups"]}
    assert alerts["tiny"] == []
    published = [entry["event_encounters"] for entries in alerts.values() for entry in entries]
    assert model["alerts"][0]["event_encounters"] - sum(filter(None, published)) >= 5
    assert all(entry["sensitivity"]["estimate"] is None for entry in alerts["rare"])
    counts = [entry["count"] for entry in model["alerts"][0]["lead_times"]]
    assert min(filter(None, counts)) >= 5


def test_curve_steps_count_patients_and_not_encounters():
    peaks, patient = np.arange(20) / 20, np.arange(20) // 2
    assert select_curve_thresholds([0.25, 0.5, 0.75], [], peaks, patient) == [0.5]


def build_analysis(scores, column):
    seconds, event_seconds = 3600 * scores.hour.to_numpy(), 3600 * scores.onset_hour.to_numpy()
    times = EncounterTimes(
        codes=scores.stay.to_numpy(), seconds=seconds, event_seconds=event_seconds
    )
    is_event, risk = event_seconds - seconds <= 12 * 3600, scores[column].to_numpy()
    series = build_score_series(times, risk, is_event, 4 * 3600, is_cut_off=False)
    rows, lead_hours = series.find_alert_rows(0.15), series.compute_lead_hours(0.15)
    return AlertAnalysis(
        series=series,
        patient=scores.patient_id.to_numpy(),
        weight=scores.weight.to_numpy(float),
        within_hours=12,
        level=0.95,
        by_threshold={0.15: ThresholdAlerts(rows=rows, lead_hours=lead_hours)},
    )


def estimate_intervals(scores):
    first, second = build_analysis(scores, "risk"), build_analysis(scores, "rival")
    (differences,) = compare_alerts(first, second)
    estimates = [entry.value for entry in first.overall.estimate_measures(0.15).values()]
    estimates += [getattr(differences, key) for key in ALERT_MEASURES]
    return [estimate.to_tuple() for estimate in estimates]


@pytest.mark.slow
@pytest.mark.parametrize("patient_count", [60, 300])
def test_intervals_cover_with_weights_and_repeated_stays(patient_count):
    truth = np.array(estimate_intervals(simulate_scores(60_000, seed=0)))[:, 0]
    samples = (simulate_scores(patient_count, seed) for seed in range(1, 401))
    _, lower, upper = np.array(list(map(estimate_intervals, samples)), float).T
    coverage = ((truth >= lower.T) & (truth <= upper.T)).mean(axis=0)
    assert coverage.min() >= 0.9, coverage
