"""Applying a stored update."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, logit

import calcheck
from tests.support import CASES, CLEAN, FLCHAIN, load_expected

RECALIBRATOR_PATH = Path("fit/recalibrator.json")
EXPECTED_LINE = load_expected("flchain.expected")["recalibration"]["logistic"]


def fit_recalibrator(**settings):
    calcheck.recalibrate(data=FLCHAIN, out="fit", plots=False, resamples=20, **settings)


def compute_expected_risk(risk):
    return expit(EXPECTED_LINE["a"] + EXPECTED_LINE["b"] * logit(risk))


@pytest.fixture
def run_apply(run_cli):
    def apply_and_parse(*args, **options):
        completed = run_cli("apply", RECALIBRATOR_PATH, *args, **options)
        assert completed.exit_code == 0, completed.output
        return list(csv.reader(io.StringIO(completed.stdout)))

    return apply_and_parse


def test_every_row_and_cell_is_kept_as_written(run_apply):
    fit_recalibrator()
    text = 'id,Prediction,note\n007,0.10," a, ""b""\nc"\n1e3,NA,\n,,\n008,25e-2,é\n'
    rows = run_apply(input=text)
    assert [row[:-1] for row in rows] == list(csv.reader(io.StringIO(text)))
    assert [rows[0][-1], rows[2][-1], rows[3][-1]] == ["Prediction_recalibrated", "", ""]
    assert [float(rows[i][-1]) for i in (1, 4)] == pytest.approx(compute_expected_risk([0.1, 0.25]))


def test_a_single_column_keeps_its_blank_lines(run_apply):
    fit_recalibrator()
    assert [bool(row[1]) for row in run_apply(input="prediction\n0.1\n\n0.2\n")] == [
        True,
        True,
        False,
        True,
    ]


@pytest.mark.parametrize(
    "name", ["cp1252_semicolons.csv", "r_write_table.txt", "workbook.xlsx", "a.parquet", "a.dta"]
)
def test_every_file_format_gives_the_same_risks(name, run_apply):
    fit_recalibrator()
    clean = pd.read_csv(CLEAN)
    pl.read_csv(CLEAN).write_parquet("a.parquet")
    clean.to_stata("a.dta", version=118)
    assert run_apply(name if name.startswith("a.") else CASES / name, "--output=new.csv") == []
    new = pd.read_csv("new.csv", encoding="cp1252" if "cp1252" in name else "utf-8")
    assert new.prediction_recalibrated.to_numpy() == pytest.approx(
        compute_expected_risk(clean.prediction)
    )
    assert new[["id", "site"]].equals(clean[["id", "site"]])


def test_the_stored_scale_is_used_unless_another_is_given(run_apply):
    fit_recalibrator()
    RECALIBRATOR_PATH.write_text(
        RECALIBRATOR_PATH.read_text().replace('"probability"', '"percent"')
    )
    assert float(run_apply(input="prediction\n10\n")[1][1]) == pytest.approx(
        compute_expected_risk(0.1)
    )
    assert float(
        run_apply("--scale=probability", input="prediction\n0.1\n")[1][1]
    ) == pytest.approx(compute_expected_risk(0.1))


def test_revision_needs_known_categories(run_apply, run_refused):
    fit_recalibrator(method="revision", covariate=["sex", "age"])
    rows = run_apply(input="sex,prediction,age\nM,0.1,70\nF,0.1,70\n,0.1,70\n")
    male_coefficient = json.loads(RECALIBRATOR_PATH.read_text())["parameters"]["covariates"][0]
    assert logit(float(rows[1][-1])) - logit(float(rows[2][-1])) == pytest.approx(male_coefficient)
    assert rows[3][-1] == ""
    assert "'X'" in run_refused(
        RECALIBRATOR_PATH, command="apply", input="sex,prediction,age\nX,0.1,70\n"
    )
    assert "no column 'age'" in run_refused(
        RECALIBRATOR_PATH, command="apply", input="sex,prediction\nM,0.1\n"
    )


def test_nothing_is_written_over_an_input_or_after_a_refusal(run_refused):
    fit_recalibrator()
    Path("data.csv").write_text("prediction\n0.1\n")
    for target in ("data.csv", RECALIBRATOR_PATH):
        assert "is an input" in run_refused(
            RECALIBRATOR_PATH, "data.csv", "--output", target, command="apply"
        )
    assert "not valid JSON" in run_refused("data.csv", "data.csv", command="apply")
    assert "percent" in run_refused(
        RECALIBRATOR_PATH, "--output=new.csv", command="apply", input="prediction\n35\n20\n"
    )
    assert not Path("new.csv").exists()


def test_python_takes_lists_scalars_and_missing_values():
    fit_recalibrator()
    assert calcheck.apply(RECALIBRATOR_PATH, [0.1, None]) == pytest.approx(
        [compute_expected_risk(0.1), np.nan], nan_ok=True
    )
    assert calcheck.apply(RECALIBRATOR_PATH, 0.1) == pytest.approx([compute_expected_risk(0.1)])


def test_missing_value_codes_are_stored():
    fit_recalibrator(missing="prediction=0.99")
    assert np.isnan(calcheck.apply(RECALIBRATOR_PATH, [0.5, 0.99])).tolist() == [False, True]


def test_a_missing_code_of_the_outcome_does_not_apply_to_predictions():
    fit_recalibrator(missing="outcome=0.5")
    assert calcheck.apply(RECALIBRATOR_PATH, [0.5]) == pytest.approx([compute_expected_risk(0.5)])


@pytest.mark.slow
def test_probabilities_are_not_read_as_the_stored_percentages(run_refused, run_cli, run_json):
    clean = pd.read_csv(CLEAN)
    clean.assign(prediction=100 * clean.prediction).to_csv("percent.csv", index=False)
    result = calcheck.recalibrate(data="percent.csv", scale="percent", out="fit", plots=False)
    assert "divided by 100" in result.equation
    assert "--scale probability" in run_refused(RECALIBRATOR_PATH, CLEAN, command="apply")
    assert "ends in .csv" in run_refused(
        RECALIBRATOR_PATH, "percent.csv", "--output=new.xlsx", command="apply"
    )
    run_cli("apply", RECALIBRATOR_PATH, "percent.csv", "--output=new.csv")
    new = ["new.csv", "--prediction=prediction_recalibrated"]
    plain, stated = (run_json(*new, *s)["models"][0]["metrics"] for s in ([], ["--scale=percent"]))
    assert plain["slope"]["estimate"] == pytest.approx(1)
    assert stated["oe_ratio"]["estimate"] == pytest.approx(100 * plain["oe_ratio"]["estimate"])


def test_a_covariate_in_other_units_gets_a_warning():
    fit_recalibrator(method="revision", covariate="age")
    with pytest.warns(UserWarning, match="Check its units"):
        calcheck.apply(RECALIBRATOR_PATH, [0.1], covariate={"age": [70 * 365]})
