"""Centres that cannot be pooled, and claims about a new centre after an update."""

import numpy as np
import pandas as pd
import pytest

import calcheck
from tests.support import QUICK, ROOT, list_codes

FAULTS = ROOT / "tests/data/faults"
CENSORED = {"follow_up": "fu", "at": 5, "centre": "site", "draws": 100}


def get_exclusion_messages(result):
    return [note.message for note in result.notes if note.code == "centres_left_out"]


def test_a_late_centre_is_named_and_the_others_are_pooled():
    data = pd.read_csv(FAULTS / "late_centre.csv")
    result, expected = (
        calcheck.assess(data=frame, **CENSORED) for frame in (data, data[data.site != "E"])
    )
    assert [entry.centres for entry in result.pooled] == [4] * 4
    assert result.pooled == expected.pooled
    assert get_exclusion_messages(result) == [
        "Pooling leaves out 1 of 5 centres, where nobody was followed up to the horizon: 'E'."
    ]


def test_each_exclusion_has_its_own_cause_and_a_small_centre_is_not_named():
    data = pd.read_csv(FAULTS / "late_centre.csv")
    without_events = data.head(40).assign(site="F", outcome=0, fu=6.0)
    small = data.head(2).assign(site="G", outcome=0, fu=1.0)
    result = calcheck.assess(data=pd.concat([data, without_events, small]), **CENSORED)
    late, slope, auc = get_exclusion_messages(result)
    assert "2 of 7 centres" in late
    assert late.endswith("'E' and 1 too small to name.")
    assert "slope leaves out 1 of 5 centres, where every outcome" in slope
    assert "AUC leaves out 1 of 5 centres, where every outcome" in auc


def test_only_late_centres_give_no_pooled_value():
    data = pd.read_csv(FAULTS / "late_centre.csv")
    result = calcheck.assess(data=data.assign(site=data.site.where(data.fu < 5)), **CENSORED)
    assert [entry.mean.estimate for entry in result.pooled] == [None] * 4
    assert "5 of 5 centres" in get_exclusion_messages(result)[0]


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--method", "revision", "--covariate", "centre"]])
def test_cross_validation_gives_no_range_in_a_new_centre(run_json, options):
    arguments = [FAULTS / "centres.csv", "--centre", "centre", "--resamples", 20, *options]
    result = run_json(*arguments, command="recalibrate")
    before, after = (result["evaluation"][key]["pooled"] for key in ("before", "after"))
    assert all(entry["new_centre"]["lower"] is not None for entry in before)
    assert {value for entry in after for value in entry["new_centre"].values()} == {None}
    assert "no_new_centre_range" in [note["code"] for note in result["notes"]]


@pytest.mark.parametrize("are_centres_new", [True, False])
def test_test_data_give_a_range_only_from_other_centres(are_centres_new):
    data = pd.read_csv(FAULTS / "centres.csv")
    is_test = data.centre > "F" if are_centres_new else np.arange(len(data)) % 2 == 0
    result = calcheck.recalibrate(
        data=data[~is_test], test=data[is_test], centre="centre", draws=QUICK["draws"]
    )
    assert result.evaluation.design == "test_data"
    has_range = {entry.new_centre.lower is not None for entry in result.evaluation.after.pooled}
    assert has_range == {are_centres_new}
    assert ("no_new_centre_range" in list_codes(result.notes)) != are_centres_new
