"""`--covariate` cuts and crosses columns, in the fit, the stored update and exported code."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

import calcheck

COVARIATES = {
    "cut": ["creatinine:1.2,2"],
    "cross": ["sex+creatinine:2"],
    "numeric-cross": ["sex+diabetes"],
    "shared-column": ["creatinine", "creatinine:2"],
}


def simulate_patients(seed, row_count=1500):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "risk": expit(rng.normal(-1, 1, row_count)),
            "creatinine": rng.uniform(0.5, 3, row_count).round(1),  # Some equal a cut point.
            "sex": rng.choice(["F", "M"], row_count),
            "diabetes": rng.integers(0, 2, row_count),
        }
    )
    true_risk = expit(logit(frame.risk) + (frame.creatinine >= 2) * (1 + (frame.sex == "M")))
    return frame.assign(outcome=rng.binomial(1, true_risk))


def build_design_matrix(frame, case):
    creatinine, is_male = frame.creatinine, frame.sex == "M"
    is_high = frame.diabetes == 1 if case == "numeric-cross" else creatinine >= 2
    terms = {
        "cut": [(creatinine >= 1.2) & ~is_high, is_high],
        "shared-column": [creatinine, is_high],
    }.get(case, [~is_male & is_high, is_male & ~is_high, is_male & is_high])
    return np.column_stack([np.ones(len(frame)), logit(frame.risk), *terms]).astype(float)


def fit_update(covariates, data=None, test=None):
    result = calcheck.recalibrate(
        data=simulate_patients(0) if data is None else data,
        test=simulate_patients(1) if test is None else test,
        method="revision",
        covariate=covariates,
        draws=100,
    )
    result.write("out", plots=False)
    return result, next(Path("out").glob("recalibrator*.json"))


@pytest.mark.parametrize("case", COVARIATES)
def test_fit_apply_and_export_equal_statsmodels(run_cli, case):
    training, new_rows = simulate_patients(0), simulate_patients(2, 200)
    model = sm.Logit(training.outcome, build_design_matrix(training, case)).fit(disp=0)
    expected = model.predict(build_design_matrix(new_rows, case))
    new_rows.loc[0, ["creatinine", "sex"]] = None
    expected[0] = np.nan
    if case != "numeric-cross":
        new_rows.loc[1, "creatinine"], expected[1] = 180, np.nan  # Another unit.
    _, path = fit_update(COVARIATES[case])

    new_rows.to_csv("new.csv", index=False)
    assert run_cli("apply", path, "new.csv", "--output", "applied.csv").exit_code == 0
    applied = pd.read_csv("applied.csv").risk_recalibrated
    np.testing.assert_allclose(applied, expected, atol=1e-7)

    assert run_cli("export", path, "--to", "python", "--output", "update.py").exit_code == 0
    compute_risk = runpy.run_path("update.py")["new_risk"]
    exported = [compute_risk(row) for row in new_rows.to_dict("records")]
    np.testing.assert_allclose(np.array(exported, float), expected, atol=1e-7)
    examples = [line for line in Path("update.py").read_text().splitlines() if "} gives " in line]
    assert len(examples) > 3
    for cells, risk in (line.lstrip("# ").split(" gives ") for line in examples):
        assert compute_risk(json.loads(cells)) == pytest.approx(json.loads(risk))


def test_cross_validated_command_names_the_intervals(run_json):
    simulate_patients(0).to_csv("data.csv", index=False)
    flags = ("--method", "revision", "--covariate", "creatinine:2", "--resamples", 20)
    result = run_json("data.csv", *flags, "--covariate", "sex+diabetes", command="recalibrate")
    terms = [coefficient["term"] for coefficient in result["coefficients"]]
    assert terms[2:4] == ["creatinine >=2", "sex+diabetes=F+1"]
    assert result["evaluation"]["verdict"] == "better"


def test_unfitted_combination_is_refused_by_apply_and_empty_in_export(run_cli):
    training, test = (
        simulate_patients(seed).query("sex == 'M' or diabetes == 0") for seed in (0, 1)
    )
    _, path = fit_update(["sex+diabetes"], training, test)
    with pytest.raises(calcheck.CalcheckError, match=r"combination 'F\+1'"):
        calcheck.apply(path, data=simulate_patients(2))
    assert run_cli("export", path, "--to", "python", "--output", "update.py").exit_code == 0
    compute_risk = runpy.run_path("update.py")["new_risk"]
    assert compute_risk({"risk": 0.2, "sex": "F", "diabetes": 1}) is None
    assert compute_risk({"risk": 0.2, "sex": "M", "diabetes": 1}) > 0


def test_out_of_range_test_rows_are_excluded_for_a_cut_covariate():
    test = simulate_patients(1)
    test.loc[:2, "creatinine"] = 180
    with pytest.warns(calcheck.CalcheckWarning, match="outside"):
        result, _ = fit_update(["sex+creatinine:2"], test=test)
    assert result.evaluation.input.rows_used == len(test) - 3


@pytest.mark.parametrize(
    ("covariate", "message"),
    [
        ("creatinine:2,177", "no usable row in the interval >=177"),
        ("sex+creatinine", "only categories can be crossed"),
        ("creatinine:2,,3", "write cut points as numbers"),
    ],
)
def test_unusable_covariate_is_refused(covariate, message):
    with pytest.raises(calcheck.CalcheckError, match=message):
        fit_update([covariate])


@pytest.mark.parametrize(
    ("covariate", "change"),
    [
        ("creatinine:1.2,2", {"cuts": [2, 1.2]}),
        ("creatinine:1.2,2", {"cuts": [2]}),
        ("sex+diabetes", {"combinations": None}),
        ("sex+diabetes", {"combinations": [[0, 0], [0, 1], [1, 0], [1, 2]]}),
    ],
)
def test_damaged_covariate_is_refused(run_refused, covariate, change):
    _, path = fit_update([covariate])
    content = json.loads(path.read_text())
    content["covariates"][0] |= change
    path.write_text(json.dumps(content))
    assert "is damaged" in run_refused(path, "--to", "r", command="export")
