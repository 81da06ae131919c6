"""Files that a detector could misread, or refuse needlessly."""

import io

import pandas as pd
import pytest

from tests.support import ROOT

MISREAD = ROOT / "tests/data/layouts/misread"


def write_renamed(file_name, **new_names):
    table = pd.read_csv(MISREAD / file_name).rename(columns=new_names)
    table.to_csv("data.csv", index=False)
    return table


@pytest.mark.parametrize("name", ["time_to_stroke", "mace_days", "tt_cvd", "ltfu"])
def test_hidden_censoring_is_refused(name, run_refused):
    write_renamed("time_to_stroke.csv", time_to_stroke=name)
    assert f"--follow-up {name}" in run_refused("data.csv")


def test_two_dates_are_refused_and_then_read_as_follow_up(run_refused, run_json):
    message = run_refused(MISREAD / "dates_only.csv")
    flags = ["--origin diagnosis_date", "--follow-up last_followup_date"]
    assert all(flag in message for flag in flags), message
    (model,) = run_json(MISREAD / "dates_only.csv", *" ".join(flags).split(), "--at=5y")["models"]
    assert model["metrics"]["oe_ratio"]["estimate"] == pytest.approx(1.04, abs=0.02)


def test_total_row_is_not_counted(run_cli):
    arguments = [MISREAD / "total_row.csv", "--outcome=events", "--total=n", "--no-plots"]
    process = run_cli("assess", *arguments)
    assert "n = 1,963" in process.stdout or (process.exit_code == 2 and "Total" in process.stderr)


def test_unnamed_counts_are_refused_and_then_read(run_refused, run_json):
    assert "--count count" in run_refused(MISREAD / "count_unnamed.csv")
    (model,) = run_json(MISREAD / "count_unnamed.csv", "--count=count")["models"]
    assert model["metrics"]["oe_ratio"]["estimate"] == pytest.approx(1, abs=0.005)


def test_identifiers_in_scientific_notation_are_refused(run_refused):
    assert "mrn" in run_refused(MISREAD / "mrn_excel.csv")


@pytest.mark.parametrize(
    ("file_name", "new_names", "flags"),
    [
        ("imp_arm.csv", {}, []),
        ("temperature.csv", {}, []),
        ("temperature.csv", {"T": "T3"}, []),
        ("disease_duration.csv", {}, []),
        ("disease_duration.csv", {"disease_duration": "or_time"}, []),
        ("visit_number.csv", {}, []),
        ("per_site_ids.csv", {}, ["--centre=site"]),
        ("prednisone.csv", {}, []),
    ],
    ids=str,
)
def test_each_row_of_an_ordinary_file_is_a_patient(file_name, new_names, flags, run_json):
    table = write_renamed(file_name, **new_names)
    (model,) = run_json("data.csv", *flags)["models"]
    assert model["n"] == model["patients"] == len(table)
    expected = table.outcome.sum() / table.risk.sum()
    assert model["metrics"]["oe_ratio"]["estimate"] == pytest.approx(expected)


def test_missing_code_that_never_occurred_blanks_no_risk(run_json, run_cli):
    flags = ["--scale=percent", "--missing=9", "--resamples=20", "--draws=100"]
    run_json(MISREAD / "pct_no9.csv", *flags, command="recalibrate")
    update_path = "calcheck-results/recalibrate/recalibrator.json"
    process = run_cli("apply", update_path, MISREAD / "pct_new.csv")
    assert pd.read_csv(io.StringIO(process.stdout)).risk_recalibrated.notna().all()


def test_implausible_predictor_is_named_and_not_scored(run_cli):
    process = run_cli("apply", MISREAD / "age_model.yaml", MISREAD / "age_batch.csv")
    scored = pd.read_csv(io.StringIO(process.stdout))
    assert scored.age[scored.iloc[:, -1].isna()].tolist() == [270]
    assert "age" in process.stderr


@pytest.mark.parametrize("command", ["assess", "audit", "recalibrate", "samplesize"])
def test_header_without_rows_is_refused(command, run_refused):
    assert "rows" in run_refused(MISREAD / "header_only.csv", command=command)


def test_no_break_space_does_not_split_a_subgroup(run_json):
    table = pd.read_csv(MISREAD / "prednisone.csv")
    table["ward"] = ["Ward A", "Ward\N{NO-BREAK SPACE}A", "Ward B"] * 100
    table.to_csv("data.csv", index=False)
    (model,) = run_json("data.csv", "--by=ward")["models"]
    assert [group["n"] for group in model["subgroups"]] == [200, 100]
