"""`calcheck.load` returns the stored object, or raises an error that names the cause."""

import json
from pathlib import Path

import pytest

import calcheck
from tests.support import ROOT, list_codes, read_directory

V1 = ROOT / "tests/stored/v1"


def write_edited_result(change, name="assess"):
    content = json.loads((V1 / f"{name}.result.json").read_text())
    change(content)
    Path("result.json").write_text(json.dumps(content))
    return "result.json"


@pytest.mark.slow
def test_write_and_load_round_trip(results):
    for name, result in results.items():
        result.write(name, plots=False)
        loaded = calcheck.load(name)
        assert loaded == result
        assert str(loaded) == str(result)
        loaded.write("again", plots=False)
        assert read_directory(Path(name)).items() <= read_directory(Path("again")).items()


def test_a_loaded_update_applies(results):
    results["recalibrate"].write("update", plots=False)
    assert calcheck.load("update/result.json").apply([0.3]) == results["recalibrate"].apply([0.3])


def test_version_1_gains_a_verdict_and_severities():
    def add_failure_and_note(content):
        content["gates"][0]["verdict"] = "fail"
        content["notes"].append({"code": "few_events", "message": "There are only 9 events."})

    with pytest.warns(calcheck.CalcheckWarning, match="only 9 events"):
        result = calcheck.load(write_edited_result(add_failure_and_note))
    assert (result.schema_version, result.verdict, result.passed) == (4, "fail", False)
    assert result.headline[0] == "There are only 9 events."
    assert result.metrics.ece.estimate is None
    assert "format_version_1" in list_codes(result.notes)


def test_version_1_claims_nothing_that_it_did_not_record():
    result = calcheck.load(V1 / "monitor.result.json")
    result.write("again", plots=False)
    report = Path("again/report.md").read_text()
    assert result.headline[0].startswith("Alarm at 2021")
    assert "ongoing" not in report
    assert "Steiner" not in report


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content.update(schema_version=99), "version 99, which is newer"),
        (lambda content: content.pop("schema_version"), "no schema_version"),
        (lambda content: content.pop("command"), "names no command"),
        (lambda content: content.pop("notes"), "notes: Field required"),
        (lambda content: content.update(models=[]), "no models"),
        (lambda content: content["models"][0].update(n="many"), "models.0.n: "),
        (
            lambda content: content["models"][0].update(mean_prediction=float("nan")),
            "not valid JSON",
        ),
        (
            lambda content: content["models"][0]["metrics"].update(mae=1),
            "'models.0.metrics.mae' is unknown",
        ),
        (
            lambda content: content["models"][0]["curve"]["lower"].pop(),
            "models.0.curve differ in length",
        ),
        (lambda content: content["settings"].update(level="high"), "settings: level"),
    ],
)
def test_a_damaged_or_later_file_is_refused(change, message):
    with pytest.raises(calcheck.CalcheckError, match=message):
        calcheck.load(write_edited_result(change))


def test_other_files_are_refused():
    Path("cut.json").write_text((V1 / "assess.result.json").read_text()[:500])
    invalid_path = write_edited_result(
        lambda content: content["recalibrator"]["parameters"].pop("b"), "recalibrate"
    )
    for path, message in [
        ("cut.json", "not valid JSON"),
        ("absent.json", "absent.json"),
        (V1 / "logistic.recalibrator.json", "calcheck.apply"),
        (invalid_path, "do not fit the logistic method"),
    ]:
        with pytest.raises(calcheck.CalcheckError, match=message):
            calcheck.load(path)
