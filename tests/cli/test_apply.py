"""`apply` omits risks for invalid input, preserves every cell and introduces no ties."""

import csv
import io
import json
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from scipy.special import expit, logit
from scipy.stats import rankdata

import calcheck
from tests.support import QUICK, ROOT, simulate, write_csv

RECALIBRATOR_PATH = Path("fit/recalibrator.json")
OUTCOME, RISK = simulate(600, intercept=0.4)


def fit_update(outcome=OUTCOME, prediction=RISK, **settings):
    return calcheck.recalibrate(outcome, prediction, out="fit", plots=False, **QUICK, **settings)


@pytest.fixture
def apply_update(run_cli):
    def apply_to_text(text, *args):
        process = run_cli("apply", RECALIBRATOR_PATH, *args, input=text)
        assert process.exit_code == 0, process.output
        return pl.read_csv(io.StringIO(process.stdout))[:, -1].to_list()

    return apply_to_text


@pytest.mark.parametrize(("scale", "values"), [("percent", 100 * RISK), ("logit", logit(RISK))])
def test_an_ambiguous_scale_is_required_even_for_one_row(scale, values, apply_update, run_refused):
    update = fit_update(prediction=values, scale=scale)
    assert "--scale" in run_refused(RECALIBRATOR_PATH, command="apply", input="prediction\n0.9\n")
    with pytest.raises(calcheck.CalcheckError, match="scale"):
        update.apply([0.9])
    a, b = update.parameters.values()
    x = logit(0.01) if scale == "percent" else 1
    assert apply_update("prediction\n1\n", "--scale", scale) == pytest.approx([expit(a + b * x)])


@pytest.mark.parametrize("labels", [[0, 1, 1, 0], [1, 1], [0]])
def test_class_labels_are_refused(labels, run_refused):
    update = fit_update()
    assert "class labels" in run_refused(
        RECALIBRATOR_PATH, write_csv(prediction=labels), command="apply"
    )
    with pytest.raises(calcheck.CalcheckError, match="class labels"):
        update.apply(labels)


def test_out_of_range_covariates_get_no_risk(run_cli, apply_update):
    age = np.random.default_rng(1).normal(60, 12, len(OUTCOME)).round()
    fit_update(method="revision", covariate={"age": age})
    text = "prediction,age\n0.2,60\n0.2,720\n0.2,-9\n0.2,105\n0.2,18\n"
    assert [risk is None for risk in apply_update(text)] == [False, True, True, False, False]
    assert "2 rows where 'age'" in run_cli("apply", RECALIBRATOR_PATH, input=text).stderr


def test_a_version_1_file_gives_no_risk_for_out_of_range_covariates():
    path = ROOT / "tests/stored/v1/revision.recalibrator.json"
    covariate = {"stage": ["I", "I"], "age_months": [40, 999]}
    with pytest.warns(UserWarning, match="1 row"):
        assert np.isnan(calcheck.apply(path, [0.1, 0.1], covariate=covariate)).tolist() == [0, 1]


def test_a_missing_code_applies_only_to_the_column_that_contained_it(apply_update):
    percent = np.r_[100 * RISK[:-5], [99] * 5]
    fit_update(np.r_[[9] * 5, OUTCOME[5:]], percent, scale="percent", missing=["9", "99"])
    Path("calcheck.yaml").write_text("missing: [9, 99]\n")
    assert [risk is None for risk in apply_update("prediction\n8\n9\n99\n")] == [False, False, True]
    assert apply_update("other\n8\n99\n", "--prediction=other")[1] is None
    assert apply_update("prediction\n8\n9\n", "--missing=9")[1] is None


@pytest.mark.parametrize("fitted", [(False, True), ("false", "true"), ("FALSE", "TRUE"), (0, 1)])
def test_booleans_match_in_any_spelling(fitted, apply_update):
    update = fit_update(method="revision", covariate={"smoker": np.resize(fitted, len(OUTCOME))})
    for false_label, true_label in [("False", "True"), ("false", "true"), (0, 1)]:
        false_risk, true_risk, missing_risk = apply_update(
            f"prediction,smoker\n0.2,{false_label}\n0.2,{true_label}\n0.2,\n"
        )
        assert logit(true_risk) - logit(false_risk) == pytest.approx(
            update.parameters["covariates"][0]
        )
        assert missing_risk is None


@pytest.mark.parametrize("options", [[], ["--encoding=cp1250"]])
def test_cells_keep_their_bytes(options, run_cli):
    fit_update()
    process = run_cli(
        "apply", RECALIBRATOR_PATH, *options, input="name,prediction\nGyőr,0.1\n".encode("cp1250")
    )
    assert process.stdout_bytes.splitlines()[1].startswith("Győr,0.1,".encode("cp1250"))


@pytest.mark.parametrize("width", [30, 600])
def test_extreme_log_odds_keep_their_ranks(width, apply_update):
    update = fit_update(prediction=logit(RISK), scale="logit", method="intercept")
    score = np.random.default_rng(2).normal(0, width, 500).round(4).repeat(2)
    updated_risks = np.array(apply_update(None, write_csv(prediction=score)))
    assert (rankdata(updated_risks) == rankdata(score)).all()
    assert 0 < updated_risks.min() < updated_risks.max() < 1
    assert updated_risks == pytest.approx(expit(score + update.parameters["a"]), abs=1e-13)
    assert (update.apply(score) == updated_risks).all()


def test_risks_of_0_and_1_keep_their_ranks():
    assert (np.diff(fit_update().apply([0, 1e-40, 1e-30, 0.5, 1 - 1e-15, 1])) > 0).all()


def test_parquet_keeps_its_types(run_cli):
    update = fit_update()
    frame = pl.DataFrame(
        {
            "id": [2**62 + 1, None],
            'a "b"': ["", "007"],
            "day": [date(2020, 1, 2), None],
            "flag": [True, None],
            "cost": [Decimal("1.10"), None],
            "value": [[1, 2], []],
            "prediction": [0.1, None],
        }
    )
    frame.write_parquet("in.parquet")
    assert run_cli("apply", RECALIBRATOR_PATH, "in.parquet", "--output=out.parquet").exit_code == 0
    output = pl.read_parquet("out.parquet")
    assert output[:, :-1].schema == frame.schema
    assert output[:, :-1].equals(frame)
    assert output["prediction_recalibrated"].to_list() == [update.apply(0.1)[0], None]


def test_text_stays_text_in_parquet(run_cli, run_refused):
    fit_update()
    run_cli("apply", RECALIBRATOR_PATH, "--output=out.parquet", input="id,prediction\n007,0.10\n")
    assert pl.read_parquet("out.parquet").row(0)[:2] == ("007", "0.10")
    legacy = "name,prediction\nGyőr,0.1\n".encode("cp1250")
    assert "--encoding" in run_refused(
        RECALIBRATOR_PATH, "--output=out.parquet", command="apply", input=legacy
    )


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes.")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(mode, run_cli):
    fit_update()
    target = Path("new.csv")
    target.touch()
    target.chmod(mode)
    run_cli("apply", RECALIBRATOR_PATH, "--output", target, input="prediction\n0.1\n")
    assert (target.stat().st_mode & 0o777, bool(target.read_text())) == (mode, True)


@pytest.mark.slow
def test_an_update_that_fails_a_gate_replaces_nothing():
    fit_update()
    earlier, rejected = RECALIBRATOR_PATH.read_bytes(), Path("fit/recalibrator.rejected.json")
    fit_update(method="intercept", gate="auc>0.99")
    assert RECALIBRATOR_PATH.read_bytes() == earlier
    assert json.loads(rejected.read_text())["method"] == "intercept"
    fit_update()
    assert not rejected.exists()


def test_spaces_inside_a_quoted_cell_are_kept(run_cli):
    fit_update()
    row = '0.1,"said,  ""no"""'
    assert row in run_cli("apply", RECALIBRATOR_PATH, input=f"prediction,note\n{row}\n").stdout


NOTES = ["a\r\nb", "a\nb\r", "a\r\n\r\n , ,\r\nb\n", 'we say  "\n""\nx', "\ufdd0n\u2028", "plain"]


def apply_and_read_notes(run_cli, path):
    process = run_cli(
        "apply", ROOT / "tests/stored/v1/logistic.recalibrator.json", path, "--output=o.csv"
    )
    assert process.exit_code == 0, process.output
    with Path("o.csv").open(encoding="utf-8", newline="") as stream:
        return [(row["note"], row["prediction"]) for row in csv.DictReader(stream)]


@pytest.mark.parametrize("ending", ["\r\n", "\n", "\r"])
@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "utf-8-sig"), (" ", "utf-16")])
def test_line_breaks_inside_a_quoted_cell_are_kept(run_cli, ending, delimiter, encoding):
    rows = [(note, f"0.{index}") for index, note in enumerate(NOTES, 1)]
    with Path("new.csv").open("w", encoding=encoding, newline="") as stream:
        writer = csv.writer(
            stream, delimiter=delimiter, lineterminator=ending, quoting=csv.QUOTE_ALL
        )
        writer.writerows([["Title"], ["note", "prediction"], *rows[:2], [], *rows[2:]])
    assert apply_and_read_notes(run_cli, "new.csv") == rows


def test_line_breaks_inside_a_sheets_cell_are_kept(run_cli):
    rows = [("a\n\n \nb\n", "0.1"), ("a\u2028b", "0.2"), ("", ""), ("plain", "0.3")]
    workbook = openpyxl.Workbook()
    for row in [("Title",), ("note", "prediction"), *rows]:
        workbook.active.append(row)
    workbook.save("new.xlsx")
    assert apply_and_read_notes(run_cli, "new.xlsx") == rows


def test_a_line_break_in_a_column_name_is_kept(run_cli):
    path = ROOT / "tests/stored/v1/logistic.recalibrator.json"
    process = run_cli("apply", path, input=b'"age\r\n(years)",prediction\r\n50,0.2\r\n')
    assert process.stdout_bytes.startswith(
        b'"age\r\n(years)",prediction,prediction_recalibrated\n50,'
    )
