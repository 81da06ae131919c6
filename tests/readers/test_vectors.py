"""Two-class vectors and Weka's stars give the risks within them, and hints drop no real value."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import calcheck
from calcheck.cohort.arguments import read_cohort_from_arguments
from calcheck.errors import CalcheckError
from tests.readers.support import read_input
from tests.support import ROOT

Y, RISKS = [0, 1, 0, 1], [0.125, 0.25, 0.6, 1e-05]
PAIRS = [[1 - risk, risk] for risk in RISKS]
STRUCTS = [{"type": 1, "size": None, "indices": None, "values": pair} for pair in PAIRS]


@pytest.mark.parametrize(
    ("file", "args", "expected"),
    [
        (
            "probability_vector.csv",
            "--outcome label --prediction probability",
            [0.49120891, 0.84491433, 0.7618961, 0.19948349],
        ),
        (
            "starred_probabilities.csv",
            "--outcome actual --event 2:sick --prediction p_sick",
            [0.10912647, 0.82615095, 0.76277569, 0.19483594],
        ),
    ],
)
def test_exports(file, args, expected, run_json):
    (model,) = run_json(ROOT / "tests/data/exports" / file, *args.split())["models"]
    actual = [model["metrics"][key]["estimate"] for key in ("intercept", "slope", "auc", "brier")]
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize("form", ["[{},{}]", "[{} {} ]", "DenseVector([{}, {}])", "{{{},{}}}"])
def test_vectors_as_text(form):
    rows = "".join(f'{y},"{form.format(*pair)}"\n' for y, pair in zip(Y, PAIRS, strict=True))
    assert read_input("y,p\n" + rows).predictions[0].risk.tolist() == RISKS


@pytest.mark.parametrize("vectors", [PAIRS, STRUCTS])
def test_vectors_in_typed_files(vectors):
    frame = pl.DataFrame({"y": Y, "p": vectors})
    frame.write_parquet("data")
    assert read_input().predictions[0].risk.tolist() == RISKS
    assert (
        read_input("\n".join(map(json.dumps, frame.to_dicts()))).predictions[0].risk.tolist()
        == RISKS
    )


@pytest.mark.parametrize(
    "vectors",
    [PAIRS, np.array(PAIRS), pd.DataFrame(PAIRS), pl.Series("p", PAIRS), pd.Series(STRUCTS)],
)
def test_vectors_from_python(vectors):
    cohort, _ = read_cohort_from_arguments("assess", None, {"outcome": Y, "prediction": vectors})
    assert cohort.predictions[0].risk.tolist() == RISKS


def test_vector_of_an_unclear_event_is_refused():
    with pytest.raises(CalcheckError, match="does not say which"):
        calcheck.assess(Y, PAIRS, event=0)


@pytest.mark.parametrize("cell", ["[0.2,0.3,0.5]", "[0.2,0.3]", "0.9 (high)", "high", "inf"])
def test_no_hint_drops_a_value(cell):
    with pytest.raises(CalcheckError) as refusal:
        read_input(f'y,p\n0,0.2\n1,0.4\n1,"{cell}"\n')
    assert "--missing" not in str(refusal.value)


@pytest.mark.parametrize("cell", ["?", "unknown", "not scored", "#DIV/0!", ".a", "-99"])
def test_a_code_gets_its_hint(cell):
    with pytest.raises(CalcheckError, match="--missing="):
        read_input(f"y,p\n0,0.2\n1,0.4\n1,{cell}\n")
