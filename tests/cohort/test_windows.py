"""Labels of repeated scores, against a loop over rows and events."""

import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import calcheck
from calcheck.cohort.assembly import read_cohort
from calcheck.errors import CalcheckError
from calcheck.settings.validation import build_settings

START, WINDOW, AS_OF = datetime(2025, 3, 25), timedelta(hours=6), "2025-04-03"
WINDOW_FLAGS = ("--time", "scored_at", "--event-time", "onset", "--within", "6h")
WINDOW_KEYWORDS = {"time": "scored_at", "event_time": "onset", "within": "6h"}


def simulate_stays(stay_count=120):
    """Shuffled hourly scores, and up to two events per stay, many on a window's boundary."""
    rng = np.random.default_rng(4)
    scores, events = [], []
    for stay in range(stay_count):
        admission = START + timedelta(hours=int(rng.integers(240)))
        for hour in range(length := int(rng.integers(4, 30))):
            risk = round(rng.uniform(0.01, 0.5), 4)
            scores.append((stay // 2, f"s{stay}", admission + timedelta(hours=hour), risk))
        for _ in range(rng.integers(3)):
            delay = timedelta(hours=int(rng.integers(length + 8)), seconds=int(rng.integers(-1, 2)))
            events.append((f"s{stay}", admission + delay))
    return (
        pd.DataFrame(scores, columns=["patient_id", "stay", "scored_at", "risk"])
        .sample(frac=1, random_state=1)
        .reset_index(drop=True),
        pd.DataFrame(events, columns=["stay", "onset"]),
    )


SCORES, EVENTS = simulate_stays()


def label_by_loop(as_of=AS_OF):
    """Each score's label, or its reason for exclusion."""
    labels, events = [], list(EVENTS.itertuples(index=False))
    for score in SCORES.itertuples():
        onset = min((onset for stay, onset in events if stay == score.stay), default=None)
        if onset is not None and score.scored_at >= onset:
            labels.append("after_event")
        elif score.scored_at + WINDOW > pd.Timestamp(as_of):
            labels.append("window_incomplete")
        else:
            labels.append(int(onset is not None and onset <= score.scored_at + WINDOW))
    return labels


LABELS = label_by_loop()
USED_LABELS = [label for label in LABELS if label in {0, 1}]


@pytest.fixture
def write_tables(tmp_path):
    """The arguments that join the given scores and events, as CSV files."""

    def write_files(scores=SCORES, events=EVENTS):
        scores.to_csv(tmp_path / "scores.csv", index=False)
        events.to_csv(tmp_path / "events.csv", index=False)
        return tmp_path / "scores.csv", "--outcomes", tmp_path / "events.csv", "--join", "stay"

    return write_files


def read_windows(arguments, **keywords):
    path, _, outcomes, _, key = map(str, arguments)
    values = {"data": path, "outcomes": outcomes, "join": [key], **WINDOW_KEYWORDS, **keywords}
    return read_cohort(path, build_settings("assess", values, {}))


def convert_times(convert_scores, convert_events=None):
    return (
        SCORES.assign(scored_at=convert_scores(SCORES.scored_at)),
        EVENTS.assign(onset=(convert_events or convert_scores)(EVENTS.onset)),
    )


def convert_to_berlin(times):
    return times.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")  # Crosses summer time.


def count_hours(times):
    return (times - START) / timedelta(hours=1)


def test_labels_and_ledger_match_the_loop(write_tables):
    cohort = read_windows(write_tables(), as_of=AS_OF)
    assert cohort.outcome.is_event.tolist() == USED_LABELS
    for reason in ("after_event", "window_incomplete"):
        assert cohort.input.excluded[reason] == LABELS.count(reason) > 0
    assert (cohort.input.rows_dropped, cohort.input.id) == (0, "patient_id")
    lead_seconds = cohort.encounters.event_seconds - cohort.encounters.seconds
    assert (lead_seconds <= WINDOW.seconds).tolist() == USED_LABELS
    assert {1, WINDOW.seconds, WINDOW.seconds + 1} <= set(lead_seconds)
    assert np.nanmin(lead_seconds) > 0


@pytest.mark.parametrize(
    ("tables", "time_format"),
    [
        (convert_times(convert_to_berlin, lambda t: t.dt.strftime("%Y-%m-%dT%H:%M:%SZ")), None),
        (convert_times(lambda t: t.dt.strftime("%m/%d/%Y %I:%M:%S %p")), None),
        (convert_times(lambda t: t.dt.strftime("%H%M%S %d.%m.%Y")), "%H%M%S %d.%m.%Y"),
        (convert_times(lambda t: (t - datetime(1970, 1, 1)) // timedelta(milliseconds=1)), "unix"),
        (convert_times(lambda t: (t - datetime(1899, 12, 30)) / timedelta(days=1)), "excel"),
    ],
)
def test_time_notations_give_the_same_labels(write_tables, tables, time_format):
    cohort = read_windows(write_tables(*tables), as_of=AS_OF, time_format=time_format)
    assert cohort.outcome.is_event.tolist() == USED_LABELS


def test_elapsed_hours_need_their_unit(write_tables, run_refused):
    arguments = write_tables(*convert_times(count_hours))
    assert "--time-format hours" in run_refused(*arguments, *WINDOW_FLAGS)
    expected = [label for label in label_by_loop("2030-01-01") if label in {0, 1}]
    assert read_windows(arguments, time_format="hours").outcome.is_event.tolist() == expected


def test_open_windows_are_excluded_by_default_only_if_material(write_tables):
    assert not read_windows(write_tables()).input.excluded["window_incomplete"]
    scores, events = SCORES[SCORES.scored_at <= AS_OF], EVENTS[EVENTS.onset <= AS_OF]
    cohort = read_windows(write_tables(scores, events))
    assert cohort.input.excluded["window_incomplete"] > 0.01 * len(scores)
    assert cohort.outcome.is_event.tolist() == USED_LABELS


def test_zoned_and_naive_times_are_refused(write_tables, run_refused):
    arguments = write_tables(*convert_times(convert_to_berlin, lambda times: times))
    assert "without a time zone" in run_refused(*arguments, *WINDOW_FLAGS)
    mixed = EVENTS.assign(onset=[f"{EVENTS.onset[0]}Z", *map(str, EVENTS.onset[1:])])
    assert "line 2 of" in run_refused(*write_tables(events=mixed), *WINDOW_FLAGS)


def test_event_dates_cannot_place_a_window_of_hours(write_tables, run_refused):
    arguments = write_tables(events=EVENTS.assign(onset=EVENTS.onset.dt.date))
    assert "without a time of day" in run_refused(*arguments, *WINDOW_FLAGS)


def test_both_tables_may_give_their_times_one_name(write_tables):
    arguments = write_tables(events=EVENTS.rename(columns={"onset": "scored_at"}))
    cohort = read_windows(arguments, as_of=AS_OF, event_time="scored_at")
    assert cohort.outcome.is_event.tolist() == USED_LABELS


def test_unscored_events_are_a_material_loss(write_tables):
    unscored = pd.DataFrame({"stay": [f"x{i // 2}" for i in range(40)], "onset": START})
    summary = read_windows(write_tables(events=pd.concat([EVENTS, unscored]))).input
    assert summary.dropped["unmatched_outcome"] == 20
    assert summary.has_material_loss


def test_rows_are_clustered_by_encounter_without_a_patient_id(write_tables):
    events = EVENTS.assign(patient_id=EVENTS.stay)  # Known only for the stays with an event.
    cohort = read_windows(write_tables(SCORES.drop(columns="patient_id"), events), as_of=AS_OF)
    assert cohort.design.patient_count == SCORES.stay[[x in {0, 1} for x in LABELS]].nunique()


@pytest.mark.slow
def test_every_input_equals_labels_made_by_hand(write_tables, run_json):
    labelled = SCORES[[label in {0, 1} for label in LABELS]].assign(outcome=USED_LABELS)
    expected = json.loads(calcheck.assess(data=labelled).to_json())["models"][0]["metrics"]
    keywords = {**WINDOW_KEYWORDS, "as_of": AS_OF}
    scores, events = convert_times(convert_to_berlin)
    single = SCORES.merge(EVENTS.groupby("stay", as_index=False).min(), how="left")
    arrays = {"time": single.scored_at, "event_time": single.onset, "encounter": single.stay}
    results = [
        calcheck.assess(data=scores, outcomes=events, join="stay", **keywords),
        calcheck.assess(data=single, encounter="stay", **keywords),
        calcheck.assess(prediction=single.risk, id=single.patient_id, **keywords | arrays),
    ]
    from_files = run_json(*write_tables(), *WINDOW_FLAGS, "--as-of", AS_OF)
    for result in [from_files, *(json.loads(result.to_json()) for result in results)]:
        for name in ("auc", "oe_ratio"):
            assert result["models"][0]["metrics"][name] == pytest.approx(expected[name])


def test_monitor_marks_open_windows_as_not_due(write_tables, run_json):
    flags = (*WINDOW_FLAGS, "--as-of", AS_OF, "--every", "week")
    periods = run_json(*write_tables(), *flags, command="monitor")["periods"]
    assert sum(period["outcomes_not_due"] for period in periods) == LABELS.count(
        "window_incomplete"
    )
    assert sum(period["events"] for period in periods) == sum(USED_LABELS)


@pytest.mark.slow
def test_recalibrate_labels_the_test_data_too(write_tables, run_json):
    path, *join = write_tables()
    is_early = SCORES.patient_id < 30
    SCORES[is_early].to_csv(path, index=False)
    SCORES[~is_early].to_csv(test_path := path.with_name("test.csv"), index=False)
    flags = (*join, *WINDOW_FLAGS, "--as-of", AS_OF, "--test", test_path, "--method", "intercept")
    result = run_json(path, *flags, command="recalibrate")
    assert result["input"]["rows_used"] + result["evaluation"]["input"]["rows_used"] == len(
        USED_LABELS
    )
    assert result["input"]["rows_dropped"] == result["evaluation"]["input"]["rows_dropped"] == 0


def test_as_of_replaces_the_last_date_for_the_outcome_delay():
    frame = SCORES.assign(outcome=np.arange(len(SCORES)) % 2)
    result = calcheck.assess(data=frame, time="scored_at", outcome_delay=3, as_of=AS_OF)
    assert result.input.rows_used == (SCORES.scored_at < "2025-04-01").sum()


@pytest.mark.slow
def test_an_encounter_outcome_on_timed_scores_is_refused(write_tables, run_refused, run_json):
    outcomes = SCORES[["stay"]].drop_duplicates().assign(outcome=lambda t: t.stay.isin(EVENTS.stay))
    arguments = write_tables(events=outcomes)
    message = run_refused(*arguments)
    for flag in ("--time scored_at", "--event-time", "--within", "--encounter-outcome"):
        assert flag in message
    assert run_json(*arguments, "--encounter-outcome")["input"]["rows_used"] == len(SCORES)
    single = SCORES.merge(outcomes).rename(columns={"stay": "stay_id"})
    with pytest.raises(CalcheckError, match="encounter_outcome"):
        calcheck.assess(data=single)
    for ordinary in (single.drop(columns="scored_at"), single.groupby("stay_id").head(2)):
        assert calcheck.assess(data=ordinary).input.rows_used == len(ordinary)


def test_a_filter_keeps_an_event_that_only_one_row_holds():
    single = SCORES.merge(EVENTS.groupby("stay", as_index=False).min(), how="left")
    single.loc[single.duplicated("stay"), "onset"] = pd.NaT
    result = calcheck.assess(
        data=single, encounter="stay", where="risk < 0.3", as_of=AS_OF, **WINDOW_KEYWORDS
    )
    is_kept = SCORES.risk < 0.3
    assert result.models[0].events == np.array(LABELS, object)[is_kept].tolist().count(1)


@pytest.mark.slow
def test_stacked_models_are_refused_and_then_compared(write_tables, run_refused, run_json):
    rival = SCORES.assign(model="rival", risk=SCORES.risk / 2)
    arguments = write_tables(pd.concat([SCORES.assign(model="current"), rival]))
    flags = (*arguments, *WINDOW_FLAGS, "--as-of", AS_OF)
    assert "--model-column model" in run_refused(*flags)
    models = run_json(*flags, "--model-column", "model")["models"]
    assert [model["events"] for model in models] == [sum(USED_LABELS)] * 2


def test_weights_apply_to_the_scores(write_tables, run_json):
    weight = 1 + SCORES.patient_id % 3
    flags = (*WINDOW_FLAGS, "--as-of", AS_OF, "--weight", "w")
    (model,) = run_json(*write_tables(SCORES.assign(w=weight)), *flags)["models"]
    is_used = [label in {0, 1} for label in LABELS]
    expected = weight[is_used] @ USED_LABELS / (weight[is_used] @ SCORES.risk[is_used])
    assert model["metrics"]["oe_ratio"]["estimate"] == pytest.approx(expected)
