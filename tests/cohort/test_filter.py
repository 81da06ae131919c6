"""`where` and `ignore`, against masks that NumPy computes."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calcheck
from calcheck.formula.conditions import format_equality, parse_condition
from calcheck.formula.tree import CategoryTest

ROW_COUNT = 400


@pytest.fixture
def frame():
    generator = np.random.default_rng(5)
    risk = generator.uniform(0.1, 0.8, ROW_COUNT).round(4)
    days = pd.Timestamp("2024-10-01 13:30") + pd.to_timedelta(np.arange(ROW_COUNT), "D")
    data = pd.DataFrame(
        {
            "patient_id": [f"ZX{index:04}" for index in range(ROW_COUNT)],
            "y": generator.binomial(1, risk),
            "p": risk,
            "age": generator.integers(5, 90, ROW_COUNT),
            "ward": generator.choice(["A", "B", "Zoë's"], ROW_COUNT),
            "lactate": np.where(generator.random(ROW_COUNT) < 0.2, np.nan, risk * 5),
            "admitted": days,
            ".dose": generator.choice([12.0, 24.0], ROW_COUNT),
            "code": generator.choice(["038", "38", "V1"], ROW_COUNT),
            "is_urgent": generator.random(ROW_COUNT) < 0.5,
        }
    )
    data.to_csv("data.csv", index=False)
    return data


CONDITIONS = {
    "ward == 'A' and age >= 18": lambda d: (d.ward == "A") & (d.age >= 18),
    "ward IN ('A', \"Zoë's\")": lambda d: d.ward != "B",
    "ward not in ('A',) or 18 <= age < 30": lambda d: (d.ward != "A") | d.age.between(18, 29),
    "missing(lactate) or lactate > 2": lambda d: ~(d.lactate <= 2),
    "not missing(lactate) and lactate > 2": lambda d: d.lactate > 2,
    "'2025-01-01' <= admitted <= '2025-06-30'": lambda d: d.admitted.between(
        "2025-01-01", "2025-07-01"
    ),
    ".dose == '24'": lambda d: d[".dose"] == 24,
    "code == '038'": lambda d: d.code == "038",
    "is_urgent and age / 2 > 10": lambda d: d.is_urgent & (d.age > 20),
    "is_urgent == 'false'": lambda d: ~d.is_urgent,
}


@pytest.mark.parametrize("condition", CONDITIONS)
def test_condition_keeps_the_same_rows_in_a_file_and_a_frame(frame, condition):
    kept = frame[CONDITIONS[condition](frame)]
    for data in ("data.csv", frame):
        result = calcheck.assess(data=data, where=condition)
        assert result.input.excluded["filtered_out"] == ROW_COUNT - len(kept)
        assert (result.input.rows_read, result.input.rows_dropped) == (ROW_COUNT, 0)
        assert result.models[0].metrics.oe_ratio.estimate == pytest.approx(
            kept.y.sum() / kept.p.sum()
        )


def test_undefined_condition_is_a_loss_unless_another_is_false(frame, run_json):
    summary = run_json("data.csv", "--where", "lactate > 1", "--where", "ward == 'A'")["input"]
    assert summary["rows_dropped"] == (frame.lactate.isna() & (frame.ward == "A")).sum()
    assert summary["rows_used"] == ((frame.lactate > 1) & (frame.ward == "A")).sum()
    assert summary["has_material_loss"]


def test_missing_code_leaves_a_condition_undefined(frame, run_json):
    summary = run_json("data.csv", "--where", "ward != 'A'", "--missing", "ward=b")["input"]
    assert summary["dropped"]["undefined_condition"] == (frame.ward == "B").sum()
    assert summary["rows_used"] == (frame.ward == "Zoë's").sum()


@pytest.mark.slow
def test_filtered_rows_may_hold_anything(frame, run_json, run_refused):
    damaged = frame.astype(str)
    damaged.loc[frame.ward == "B", ["y", "p", "age", "admitted"]] = "pending"
    damaged.to_csv("data.csv", index=False)
    condition = "admitted > '2020-01-01' and age > 1 and ward != 'B'"
    result = run_json("data.csv", "--where", condition, "--by", "ward")
    assert result["models"][0]["n"] == (frame.ward != "B").sum()
    assert "'pending'" in run_refused("data.csv", "--where", "age > 1")


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("ward == 'a'", "has 'A', 'B' and 'Zoë's'. Did you mean 'A'?"),
        ("age > 200", "ranges from 5 to 89"),
        ("wards == 'A'", "Did you mean 'ward'?"),
        ("ward = 'A'", "write =="),
        ("admitted > 2025-01-01", "needs quotes around the date"),
        ("admitted > '2025-02-30'", "not a valid date"),
        ("age", "neither true nor false"),
        ("age + 1", "not a condition"),
        ("age == 20 or 30", "uses a number as a condition"),
        ("1 < 2", "names no column"),
        ("ward in 'A'", "should use `in`"),
        ("open('x')", "not a function"),
    ],
)
def test_bad_condition_is_refused(frame, run_refused, condition, expected):
    assert expected in " ".join(run_refused("data.csv", "--where", condition).split())


@pytest.mark.slow
def test_identifiers_in_conditions_reach_no_output(frame, run_cli):
    process = run_cli(
        "assess", "data.csv", "--where", "patient_id not in ('ZX0007', 'ZX0008')", "--out", "out"
    )
    assert process.exit_code == 0, process.output
    assert json.loads(Path("out/result.json").read_text())["input"]["rows_used"] == ROW_COUNT - 2
    assert not [path for path in Path("out").iterdir() if b"ZX000" in path.read_bytes()]
    assert "patient_id not in (<withheld>, <withheld>)" in " ".join(process.stdout.split())


def test_filtered_counts_are_patients(run_json):
    Path("counts.csv").write_text(
        "site,p,y,n\nA,0.2,1,20\nA,0.2,0,80\nA,0.5,1,50\nA,0.5,0,50\nB,0.5,1,700\n,0.5,1,9\n"
    )
    summary = run_json("counts.csv", "--count", "n", "--where", "site == 'A'")["input"]
    assert [summary[f"rows_{key}"] for key in ("used", "excluded", "dropped")] == [200, 700, 9]


def test_outcomes_of_filtered_rows_are_no_loss(frame, run_json):
    frame.drop(columns="y").to_csv("scores.csv", index=False)
    frame.loc[frame.ward != "B", ["patient_id", "y"]].to_csv("labels.csv", index=False)
    join = ("--outcomes", "labels.csv", "--join", "patient_id")
    result = run_json("scores.csv", *join, "--where", "ward == 'A'")
    assert result["input"]["rows_used"] == (frame.ward == "A").sum()
    assert result["input"]["rows_dropped"] == 0
    assert "unmatched_rows" not in [note["code"] for note in result["notes"]]


def test_filter_counts_one_imputation(frame, run_json):
    copies = [frame.assign(**{".imp": m, "p": frame.p + m / 100}) for m in (1, 2, 3)]
    pd.concat(copies).to_csv("data.csv", index=False)
    summary = run_json("data.csv", "--where", "age >= 18")["input"]
    assert (summary["imputations"], summary["rows_read"]) == (3, ROW_COUNT)
    assert summary["rows_used"] == (frame.age >= 18).sum()


@pytest.mark.slow
def test_other_commands_filter(frame, run_json, run_cli):
    where, expected = ("--where", "age >= 18"), (frame.age >= 18).sum()
    monitored = run_json("data.csv", "--time", "admitted", *where, command="monitor")
    planned = run_json("data.csv", *where, command="samplesize")
    frame[:300].assign(patient_id=range(300), p=frame.p[:300] * 0.9).to_csv("test.csv", index=False)
    updated = run_json("data.csv", "--test", "test.csv", *where, command="recalibrate")
    assert {result["input"]["rows_used"] for result in (monitored, planned, updated)} == {expected}
    assert updated["evaluation"]["input"]["rows_used"] == (frame.age[:300] >= 18).sum()
    assert run_cli("init", "data.csv", *where).exit_code == 0
    assert run_json()["input"]["rows_used"] == expected


def test_apply_keeps_matching_rows(frame, run_cli):
    Path("model.yaml").write_text("intercept: -2\nterms:\n  age: 0.02\n")
    expected = 1 / (1 + np.exp(2 - 0.02 * frame.age.where(frame.ward == "A")))
    process = run_cli("apply", "model.yaml", "data.csv", "--where", "ward == 'A'")
    assert process.exit_code == 0, process.output
    _, *rows = csv.reader(io.StringIO(process.stdout))
    assert [row[0] for row in rows] == list(frame.patient_id[frame.ward == "A"])
    assert [float(row[-1]) for row in rows] == pytest.approx(list(expected.dropna()))
    Path("calcheck.yaml").write_text("where: ward == 'A'\n")
    assert len(run_cli("apply", "model.yaml", "data.csv").stdout.splitlines()) == ROW_COUNT + 1
    risks = calcheck.apply("model.yaml", data=frame, where="ward == 'A'")
    np.testing.assert_allclose(risks, expected)


@pytest.mark.parametrize("name", ["ward", ".eval_time", "type of set", "in", "2x"])
def test_formatted_equality_parses_back(name):
    assert parse_condition(format_equality(name, "it's"), "") == CategoryTest(name, "it's")


def test_ignored_column_is_not_a_default(frame, run_json, run_refused):
    frame.assign(label=1 - frame.y).to_csv("data.csv", index=False)
    assert "could be" in run_refused("data.csv")
    assert run_json("data.csv", "--ignore", "label")["input"]["outcome"] == "y"
    assert "Did you mean 'label'?" in run_refused("data.csv", "--ignore", "lable")


@pytest.mark.slow
def test_summary_says_how_the_file_was_read(frame, run_cli, run_json):
    frame.assign(p=100 * frame.p).to_csv("data.csv", index=False)
    arguments = ("data.csv", "--scale", "percent", "--id", "patient_id", "--where", "age > 17")
    expected = (
        "the event is y = 1; risk in p in percent; patients by patient_id; only where age > 17"
    )
    assert run_json(*arguments)["input"]["read_as"] == expected
    assert expected in " ".join(run_cli("assess", *arguments, "--no-plots").stdout.split())


@pytest.mark.parametrize("condition", ["ward == 'north'", "ward == 1", "ward not in ('south', 3)"])
def test_value_labels_match_by_label_or_code(frame, run_json, condition):
    data = frame[["y", "p"]].assign(ward=np.where(frame.ward == "A", 1, 2))
    data.to_stata("data.dta", write_index=False, value_labels={"ward": {1: "north", 2: "south"}})
    summary = run_json("data.dta", "--where", condition)["input"]
    assert summary["rows_used"] == (frame.ward == "A").sum()


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%Y%m%d", "%Y-%m-%dT23:30:00-05:00"])
def test_dates_compare_by_their_written_day(frame, run_json, date_format):
    frame.assign(admitted=frame.admitted.dt.strftime(date_format)).to_csv("data.csv", index=False)
    summary = run_json("data.csv", "--where", "admitted >= '2025-01-01'")["input"]
    assert summary["rows_used"] == (frame.admitted >= "2025-01-01").sum()


@pytest.mark.slow
def test_imputations_are_stacked_after_the_file_is_closed(frame, run_json):
    data = frame[["y", "p", "age", "ward"]].assign(patient=range(ROW_COUNT), site=frame.ward)
    pd.concat([data.assign(copy=m, p=data.p + m / 100) for m in (1, 2)]).to_csv("data.csv")
    arguments = ("data.csv", "--imputation", "copy", "--id", "patient", "--where", "age >= 18")
    summary = run_json(*arguments, command="recalibrate")["input"]
    assert summary["rows_used"] == (frame.age >= 18).sum()


@pytest.mark.slow
def test_late_rows_are_sampled_for_detectors(frame, run_refused):
    late = frame.assign(site="B", split=np.where(np.arange(ROW_COUNT) % 3, "train", "test"))
    pd.concat([frame.assign(site="A", split="test"), late]).to_csv("data.csv", index=False)
    assert "split == 'test'" in run_refused("data.csv", "--where", "site == 'B'")
    assert calcheck.assess(data="data.csv", where="site == 'A'").input.rows_used == ROW_COUNT
