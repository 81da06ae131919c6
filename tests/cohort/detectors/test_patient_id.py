"""Detecting the patient identifier."""

from pathlib import Path

import numpy as np
import pytest

import calcheck
from tests.support import CASES, ROOT, get_interval_width, list_codes, simulate, write_csv

ROWS = np.arange(600)
OUTCOME, RISK = simulate(600)


def assess_columns(outcome=OUTCOME, **columns):
    return calcheck.assess(data={"y": outcome, "p": RISK, **columns}, draws=100, threshold=[0.2])


@pytest.mark.parametrize(
    "name",
    [
        "encounter_id",
        "hadm_id",
        "stay_id",
        "CSN",
        "visit_occurrence_id",
        "rowIndex",
        ".row",
        "subject_id",
        "MRN",
        "personId",
        "PAT_ENC_CSN_ID",
        "patientunitstayid",
        "hashed_mrn",
        "PatientDurableKey",
        "id",
    ],
)
def test_identifiers_are_detected(name):
    result = assess_columns(**{name: ROWS // 6})
    assert (result.input.id, result.patients) == (name, 100)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"hadm_id": ROWS // 2, "subject_id": ROWS // 6}, "subject_id"),
        ({"encounter_id": ROWS // 2, "id": ROWS // 6}, "id"),
        ({"id": ROWS, "encounter_id": ROWS // 6}, "encounter_id"),
        ({"patient_id": [""] * 600, "encounter_id": ROWS // 6}, "encounter_id"),
        ({"id": ROWS // 40, ".row": ROWS % 40}, ".row"),
        ({"id": ROWS % 50, "patient_id": ROWS}, None),
        ({"id": ROWS % 3}, None),
        ({"stay": ROWS % 40, "client_id": ROWS % 6, "patient_code": ROWS % 3}, None),
        ({"visit_id": ROWS % 4}, None),
        ({"id": [f"Fold{i % 50}" for i in ROWS]}, None),
        ({"id": ROWS % 50, "hospital": ROWS % 50 + 7}, None),
        ({"site_id": ROWS // 4, "admission_type_id": ROWS % 8}, None),
    ],
)
def test_the_patient_is_preferred_and_is_never_a_fold_or_site(columns, expected):
    assert assess_columns(**columns).input.id == expected


def test_long_series_are_patients_if_their_outcomes_agree():
    assert assess_columns(np.resize([0, 0, 1], 30)[ROWS % 30], id=ROWS % 30).patients == 30


@pytest.mark.slow
@pytest.mark.parametrize(("name", "value_count"), [("id", 15), ("customer_id", 200)])
def test_an_ambiguous_column_is_refused(name, value_count, run_refused, run_json, run_cli):
    write_csv(y=OUTCOME, p=RISK, **{name: ROWS % value_count})
    message = " ".join(run_refused("data.csv").split())
    assert f"--id {name}" in message
    assert "--no-detect-id" in message
    assert run_json("data.csv", "--no-detect-id")["models"][0]["patients"] == 600
    assert run_json("data.csv", "--id", name)["models"][0]["patients"] == value_count
    run_cli("init", "data.csv")
    assert f"TO SETTLE: Column '{name}'" in Path("calcheck.yaml").read_text()


@pytest.mark.parametrize(
    ("file", "outcome", "prediction", "patients", "errors", "note"),
    [
        ("repeated_cv_rowindex", "obs", "Yes", 240, (0.15686092, 0.16514869), "repeated_rows"),
        (
            "fold_in_id_column",
            "died",
            ".pred_yes",
            1000,
            (0.07760834, 0.07631689),
            "id_not_patient",
        ),
    ],
)
def test_exports_of_caret_and_tidymodels(file, outcome, prediction, patients, errors, note):
    result = calcheck.assess(outcome, prediction, data=ROOT / f"tests/data/exports/{file}.csv")
    assert result.patients == patients
    actual = [result.standard_errors[name] for name in ("intercept", "slope")]
    # R's vcovCL multiplies a clustered variance by G / (G - 1); `standard_errors` does not.
    factor = np.sqrt(patients / (patients - 1)) if result.input.id else 1
    assert np.multiply(actual, factor) == pytest.approx(errors, rel=1e-5)
    assert note in list_codes(result.notes)


def test_repeated_rows_are_not_called_patients():
    text = " ".join(finding.message for finding in assess_columns(mrn=ROWS // 2).findings)
    assert "per 100 rows" in text
    assert "patient" not in text


REPEATED = {
    "data": CASES / "repeated_rows.csv",
    "outcome": "died_in_hospital",
    "prediction": "mortality_risk",
}


@pytest.mark.slow
def test_detection_equals_declaration_and_can_be_disabled():
    detected, disabled = calcheck.assess(**REPEATED), calcheck.assess(**REPEATED, detect_id=False)
    assert (detected.input.id, detected.patients, disabled.input.id) == ("patient_id", 200, None)
    assert detected.metrics == calcheck.assess(**REPEATED, id="patient_id").metrics
    assert get_interval_width(detected.metrics.intercept) > 2.5 * get_interval_width(
        disabled.metrics.intercept
    )
    assert "P10001" not in detected.to_json()
