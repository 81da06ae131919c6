"""Reading follow-up times and statuses."""

import numpy as np
import pytest
from scipy.special import logit

import calcheck
from calcheck.cohort.arguments import read_cohort_from_arguments
from calcheck.errors import CalcheckError
from tests.support import QUICK, REFERENCE, ROOT, load_expected, write_csv

FILES = {name: REFERENCE / f"censored/{name}.csv" for name in ("mgus", "dropout")}
FILES["breast"] = BREAST = ROOT / "sample_data/breast.csv"
TIME, STATUS, RISK = np.loadtxt(BREAST, delimiter=",", skiprows=1, usecols=(0, 1, 2)).T
ARRAYS = {"outcome": STATUS, "prediction": RISK, "follow_up": TIME, "at": 5}
COMPETING_STATUS = np.where((np.arange(686) % 5 == 0) & (STATUS == 0), 2, STATUS)
DATES = np.datetime64("2015-01-01") + (TIME * 365).astype("m8[D]")


def read_test_data(data=None, **arguments):
    defaults = ARRAYS if data is None else {}
    return read_cohort_from_arguments("assess", data, defaults | arguments)[0]


def replace_first(values, *first):
    return [*first, *values[len(first) :]]


@pytest.mark.parametrize("name", FILES)
def test_counts_match_r_and_survival_probabilities_are_named(name):
    expected = load_expected(f"censored/{name}.expected")
    settings = {"at": expected["horizon"], "competing": [2] if expected["competing"] else []}
    cohort = read_test_data(FILES[name], follow_up="FOLLOW_UP", **settings)
    counts = [
        mask.sum()
        for mask in (
            cohort.outcome.is_event,
            cohort.outcome.is_competing,
            cohort.outcome.is_censored,
        )
    ]
    assert counts == [expected["events"], expected["competing"], expected["censored"]]
    assert (cohort.input.outcome, cohort.input.follow_up) == ("status", "follow_up")
    time, status, risk = np.loadtxt(FILES[name], delimiter=",", skiprows=1, usecols=(0, 1, 2)).T
    with pytest.raises(CalcheckError, match="survival probabilities"):
        read_test_data(outcome=status, prediction=1 - risk, follow_up=time, **settings)


def test_a_random_model_is_not_rejected_as_survival():
    rng = np.random.default_rng(1)
    for _ in range(20):
        assert read_test_data(prediction=rng.permutation(RISK)).input.rows_used == 686


def test_rows_without_a_time_are_dropped_and_counted():
    cohort = read_test_data(follow_up=replace_first(TIME, None, -99, 0), missing=-99)
    assert (cohort.input.dropped["missing_follow_up"], len(cohort.outcome.time)) == (2, 684)
    assert "2 without a follow-up time" in cohort.notes[0].message


def test_several_models_give_a_column_of_log_odds_each():
    score = read_test_data(prediction={"a": RISK, "b": RISK**2}).outcome.score
    assert score == pytest.approx(logit([RISK, RISK**2]).T)


@pytest.mark.parametrize(
    ("name", "status", "settings"),
    [
        ("status", STATUS + 1, {"event": 2}),
        (
            "status",
            np.array(["alive", "relapse", "died"])[COMPETING_STATUS.astype(int)],
            {"event": "relapse", "competing": "Died"},
        ),
        ("CNSR", 1 - STATUS, {"event": 0}),
        ("CNSR", np.where(COMPETING_STATUS == 2, 2, 1 - STATUS), {"event": 0}),
    ],
)
def test_other_codings_of_the_status(name, status, settings):
    cohort = read_test_data(
        {name: status, "AVAL": TIME, "risk": RISK}, follow_up="AVAL", at=5, **settings
    )
    assert (cohort.outcome.is_event == read_test_data().outcome.is_event).all()


def test_events_after_the_horizon_are_non_events():
    outcome = read_test_data(outcome=np.ones(686)).outcome
    assert (outcome.is_non_event == (TIME > 5)).all()


@pytest.mark.parametrize(
    ("changes", "pattern"),
    [
        ({"at": None}, "add --at T"),
        ({"follow_up": None}, "add --follow-up"),
        ({"follow_up": None, "at": None, "competing": 2}, "competing: it needs --follow-up"),
        ({"follow_up": None, "at": None, "censoring": "independent"}, "censoring: it needs"),
        ({"complete_follow_up": True}, "Drop one"),
        ({"follow_up": replace_first(TIME, 1, -0.5)}, r"negative.*'-0.5' \(position 1\)"),
        ({"follow_up": replace_first(TIME, np.inf)}, "infinite"),
        ({"follow_up": replace_first(TIME, -99)}, "--missing=-99"),
        ({"follow_up": replace_first(TIME.round(), 99)}, "--missing=99"),
        ({"follow_up": replace_first(TIME * 1000, 9999, 9999)}, "--missing=9999"),
        ({"follow_up": DATES}, "add --origin COL"),
        ({"follow_up": DATES.astype(int)}, "add --origin COL"),
        ({"follow_up": 2015 + TIME.round()}, "dates or years"),
        ({"follow_up": ["03JAN2020"] * 686}, "holds dates"),
        ({"follow_up": ["12 days"] * 686}, "plain numbers"),
        ({"at": 60}, "nobody followed.*longest time is 7.279"),
        ({"follow_up": TIME * 365}, "no events by the horizon.*first is at 71"),
        ({"outcome": np.zeros(686)}, "in no usable row"),
        ({"outcome": np.ones(686), "at": TIME.max()}, "nobody known to be free"),
        ({"competing": 2}, "never has the value '2'"),
        ({"competing": 1}, "both the event and --competing"),
        ({"outcome": STATUS + 1}, "--event=2.*R's survival"),
        ({"outcome": STATUS + 1, "competing": 2}, "R's survival"),
        ({"outcome": replace_first(COMPETING_STATUS, 3), "competing": 2}, "--competing=3"),
    ],
)
def test_refusals(changes, pattern):
    with pytest.raises(CalcheckError, match=pattern):
        read_test_data(**changes)


@pytest.mark.parametrize("flags", [(), ("--follow-up", "follow_up", "--at", 120)])
def test_a_third_status_points_to_competing(run_refused, flags):
    message = run_refused(FILES["mgus"], *flags)
    assert "--competing=2" in message
    assert "--missing" not in message


@pytest.mark.parametrize("name", ["CNSR", "censored", "is_censored"])
def test_a_censoring_flag_is_never_silently_the_event(run_refused, name):
    path = write_csv(**{name: 1 - STATUS}, AVAL=TIME, risk=RISK)
    assert "--event=0" in run_refused(path, "--outcome", name, "--follow-up", "AVAL", "--at", 5)


def test_conflicting_flags_are_refused(run_refused):
    assert "needs --follow-up" in run_refused(BREAST, "--censoring", "by_risk")
    assert "both --outcome and --follow-up" in run_refused(
        BREAST, "--follow-up", "status", "--at", 1
    )


def test_test_data_are_read_with_the_same_settings(run_refused):
    short = write_csv(status=STATUS, follow_up=TIME / 2, prediction=RISK)
    flags = ("--follow-up", "follow_up", "--at", 5, "--test", short)
    assert "nobody followed" in run_refused(BREAST, *flags, command="recalibrate")
    with pytest.raises(CalcheckError, match="outcome, prediction and follow_up"):
        calcheck.recalibrate(**ARRAYS, test=(STATUS, RISK))
    test = {"outcome": STATUS[:400], "prediction": RISK[:400], "follow_up": TIME[:400]}
    result = calcheck.recalibrate(**ARRAYS, test=test, method="intercept", **QUICK)
    assert result.evaluation.before.events == np.sum((STATUS == 1)[:400] & (TIME[:400] <= 5))
