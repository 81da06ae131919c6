"""Reading stacked imputations."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import calcheck
from tests.assessment.imputations.support import load_mice_frame, simulate_imputations
from tests.support import list_codes, simulate, tabulate_metrics


def write_frame(frame):
    frame.to_csv("data.csv", index=False)
    return "data.csv"


def to_mlong(frame):
    incomplete = frame.loc[frame["prediction"].isna(), ".id"]
    rows = frame[(frame[".imp"] == 0) | frame[".id"].isin(incomplete)]
    return rows.rename(columns={".imp": "_mi_m", ".id": "_mi_id"})


def to_spss(frame):
    labels = frame[".imp"].astype(str).replace("0", "Original data")
    return frame.drop(columns=[".imp", ".id"]).assign(Imputation_=labels)


LAYOUTS = {
    "flong": lambda frame: frame.rename(columns={".imp": "_mi_m", ".id": "_mi_id"}),
    "mlong": to_mlong,
    "ice": lambda frame: frame.rename(columns={".imp": "_mj", ".id": "_mi"}),
    "sas": lambda frame: (
        frame[frame[".imp"] > 0].drop(columns=".id").rename(columns={".imp": "_Imputation_"})
    ),
    "sas_through_r": lambda frame: frame.rename(columns={".imp": "X_Imputation_"}),
    "spss": to_spss,
    "cleaned_names": lambda frame: frame.rename(columns={".imp": "imp", ".id": "id"}),
    "shuffled": lambda frame: frame.sample(frac=1, random_state=0),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_result(layout):
    frame = load_mice_frame()
    expected = calcheck.assess(data=frame, draws=100)
    actual = calcheck.assess(data=write_frame(LAYOUTS[layout](frame)), draws=100)
    assert tabulate_metrics(actual.metrics) == pytest.approx(tabulate_metrics(expected.metrics))
    assert (actual.n, actual.input.imputations, actual.input.rows_dropped) == (700, 3, 0)
    assert "repeated_rows" not in list_codes(actual.notes)


def test_arrays_in_python():
    frame = load_mice_frame()
    result = calcheck.assess(frame["outcome"], frame["prediction"], imputation=frame[".imp"])
    assert (result.n, result.input.imputations) == (700, 3)


def test_a_flag_named_imputation_is_an_ordinary_column():
    frame = (
        simulate_imputations(imputation_count=1)
        .drop(columns=".imp")
        .assign(imputation=np.arange(400) % 2)
    )
    assert calcheck.assess(data=frame, draws=100).n == 400


def test_repeated_patients_are_found_beside_the_row_number():
    result = calcheck.assess(
        data=simulate_imputations().rename(columns={"family": "id"}), draws=100
    )
    assert (result.n, result.patients) == (400, 200)


def test_a_row_missing_in_every_imputation_is_dropped_once():
    frame = load_mice_frame()
    frame.loc[frame[".id"] == 5, "outcome"] = np.nan
    result = calcheck.assess(data=frame, draws=100)
    assert (result.n, result.input.rows_dropped) == (699, 1)


def test_imputed_outcomes_are_pooled_with_a_warning():
    frame = simulate_imputations()
    frame.loc[(frame[".imp"] == 1) & (frame[".id"] < 40), "outcome"] = 1
    result = calcheck.assess(data=frame, draws=100)
    assert result.event_rate.estimate == pytest.approx(frame["outcome"].mean())
    assert "imputed_outcomes" in list_codes(result.notes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame[:-1], "700 rows in imputation 1 but 699 in imputation 3"),
        (lambda frame: frame[frame[".imp"] < 2], "shows one imputation"),
        (lambda frame: to_mlong(frame).drop(columns="_mi_id"), "mi convert flong"),
        (lambda frame: frame.assign(_mj=1), "Choose one with --imputation"),
        (
            lambda frame: frame.assign(**{".imp": frame[".imp"].mask(frame.index == 3)}),
            "empty at line 5",
        ),
        (
            lambda frame: frame.assign(prediction=frame["prediction"].mask(frame.index == 2000)),
            "usable patients",
        ),
        (
            lambda frame: frame.assign(
                prediction=frame["prediction"].mask(frame.index == 2000, -0.5)
            ),
            "line 2002",
        ),
    ],
)
def test_refusals(change, message, run_refused):
    assert message in " ".join(run_refused(write_frame(change(load_mice_frame()))).split())


@pytest.mark.slow
def test_other_commands(run_cli, run_refused, run_json):
    frame = load_mice_frame()
    path = write_frame(
        frame.assign(day=pd.Timestamp("2020-01-01") + frame[".id"] * pd.Timedelta("1D"))
    )
    assert "cannot pool imputations" in run_refused(path, "--time", "day", command="monitor")
    assert run_json(path, command="samplesize")["input"]["rows_used"] == 700
    assert "settle" not in run_cli("init", path).stdout
    assert run_json()["models"][0]["n"] == 700


def test_a_missing_code_behind_a_value_label_holds_in_every_imputation():
    outcome, risk = simulate(60)
    frame = pd.DataFrame({"y": outcome, "p": risk, "ward": [1, 2, 9] * 20})
    stack = pd.concat([frame.assign(imputation=imputation) for imputation in (1, 2)])
    labels = {"ward": {1: "east", 2: "west", 9: "unknown"}}
    pyreadstat.write_sav(stack, "stack.sav", variable_value_labels=labels)
    result = calcheck.assess(data="stack.sav", by="ward", missing="ward=9", draws=100)
    assert [group.level for group in result.subgroups] == ["east", "west", "(missing)"]
