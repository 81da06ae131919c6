"""The Word file of `--manuscript`, read back through python-docx."""

import json
import re
from pathlib import Path
from zipfile import ZipFile

import docx
import numpy as np
import pytest

import calcheck
from calcheck.output.manuscript.citations import number_citations
from calcheck.output.manuscript.model import Passage

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "sample_data"
STORED_RESULTS = [
    path
    for path in sorted((ROOT / "tests/stored").glob("*/*.result.json"))
    if json.loads(path.read_bytes())["command"] in ("assess", "recalibrate")
]


def read_paragraphs(directory):
    document = docx.Document(directory / "manuscript.docx")
    text = "\n".join(paragraph.text for paragraph in document.paragraphs)
    return text.replace("\N{MINUS SIGN}", "-")


def read_rows(directory):
    tables = docx.Document(directory / "manuscript.docx").tables
    return [[cell.text for cell in row.cells] for table in tables for row in table.rows]


def simulate_columns(row_count=300):
    rng = np.random.default_rng(3)
    risk = rng.uniform(0.05, 0.8, row_count)
    return {"outcome": (rng.random(row_count) < risk).astype(float), "prediction": risk}


@pytest.fixture
def write_manuscript(run_cli, tmp_path):
    def run_command(*args):
        process = run_cli(*args, "--manuscript", "--out", tmp_path)
        assert process.exit_code == 0, process.output
        return json.loads((tmp_path / "result.json").read_bytes())

    return run_command


def test_citations_are_numbered_by_first_use():
    text = "A (Wilson 1927). B (ECE; Naeini et al. 2015). C of Cox 1958 (Cox 1958; Wilson 1927)."
    (passage,), references = number_citations([Passage("Methods", [text])])
    assert passage.paragraphs == ["A [1]. B (ECE) [2]. C of Cox [3] [1, 3]."]
    assert [reference.split()[0] for reference in references] == ["Wilson", "Naeini", "Cox"]


@pytest.mark.slow
def test_prose_equals_json_and_figures_are_embedded(write_manuscript, tmp_path):
    result = write_manuscript("assess", SAMPLES / "wilms.csv", "--threshold", 0.15)
    text, metrics = read_paragraphs(tmp_path), result["models"][0]["metrics"]
    for name, key, decimals in [("in-the-large", "intercept", 2), ("AUC", "auc", 3)]:
        value, lower, upper = (
            f"{metrics[key][part]:.{decimals}f}" for part in ("estimate", "lower", "upper")
        )
        assert f"{name} was {value} ({lower} to {upper})" in text
    assert "DeLong" in text
    assert not re.search(r"censor|imput|well.calibrated|poor", text.partition("\nReferences")[0])
    with ZipFile(tmp_path / "manuscript.docx") as archive:
        images = {archive.read(name) for name in archive.namelist() if name.endswith(".png")}
        assert str(tmp_path).encode() not in archive.read("docProps/core.xml")
    assert images == {path.read_bytes() for path in tmp_path.glob("*.png")}
    assert docx.Document(tmp_path / "manuscript.docx").core_properties.author == ""


@pytest.mark.slow
def test_censored_study_states_horizon_and_omits_delong(write_manuscript, tmp_path):
    write_manuscript("assess", SAMPLES / "breast.csv", "--follow-up", "follow_up", "--at", 5)
    text = read_paragraphs(tmp_path)
    assert "DeLong" not in text
    assert re.search(r"Figure \d\. Calibration plot.*Prediction horizon: 5,", text)


@pytest.mark.slow
def test_update_has_its_equation(write_manuscript, tmp_path):
    arguments = ["--method", "logistic", "--resamples", 20, "--no-plots"]
    result = write_manuscript("recalibrate", SAMPLES / "wilms.csv", *arguments)
    assert result["equation"] in read_paragraphs(tmp_path)
    assert ["Measure", "original", "updated"] in read_rows(tmp_path)


@pytest.mark.slow
def test_flow_counts_and_user_text_and_withheld_events(tmp_path):
    columns = simulate_columns()
    columns["outcome"][-7:] = np.nan
    columns["ward"] = ["tiny"] * 2 + ["<w:b/>&\x07x"] * 98 + ["B"] * 100 + ["C"] * 100
    result = calcheck.assess(data=columns, by="ward", population="<b>&\x07adults")
    result.write(tmp_path, manuscript=True, plots=False)
    rows = read_rows(tmp_path)
    assert rows[4:6] == [["without the outcome", "7"], ["Analysed", "293"]]
    assert any(row[0] == "<w:b/>& x" for row in rows)
    assert "<b>& adults" in read_paragraphs(tmp_path)
    tiny_row = next(row for row in rows if row[0] == "tiny")
    assert tiny_row[1:] == ["-/2", "n/a", "n/a", "n/a"]


@pytest.mark.slow
def test_stale_manuscript_is_removed_and_edited_one_is_kept(tmp_path):
    result, path = calcheck.assess(data=simulate_columns()), tmp_path / "manuscript.docx"
    result.write(tmp_path, manuscript=True, plots=False)
    result.write(tmp_path, plots=False)
    assert not path.exists()
    assert not (tmp_path / "tables.tex").exists()
    result.write(tmp_path, manuscript=True, plots=False)
    document = docx.Document(path)
    document.add_paragraph("Discussion by the author")
    document.save(path)
    result.write(tmp_path, plots=False)
    with pytest.raises(calcheck.CalcheckError, match=r"manuscript\.docx exists"):
        result.write(tmp_path, manuscript=True, plots=False)
    assert "Discussion by the author" in read_paragraphs(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("path", STORED_RESULTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_stored_result_cites_every_reference(path, tmp_path):
    calcheck.load(path).write(tmp_path, manuscript=True, plots=False)
    body, _, back_matter = read_paragraphs(tmp_path).partition("\nReferences\n")
    groups = re.findall(r"\[([\d, ]+)\]", body.partition("\nResults\n")[0])
    cited = {number for group in groups for number in group.split(", ")}
    assert cited == set(re.findall(r"^(\d+)\. ", back_matter, re.MULTILINE))
    assert "Table 1. Flow of participants." in back_matter
    assert "None" not in body
