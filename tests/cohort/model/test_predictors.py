"""No predictor gives a wrong risk in silence."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import logit

import calcheck
from calcheck import CalcheckError

AGES = list(range(30, 80))


def write_model(term, declarations=""):
    Path("model.yaml").write_text(f"intercept: 0\nterms:\n  {term}: 0.001\n{declarations}")
    return "model.yaml"


def evaluate_term(term, column, declarations="", **settings):
    return 1000 * logit(calcheck.apply(write_model(term, declarations), {"x": column}, **settings))


@pytest.mark.parametrize(
    ("term", "column", "message"),
    [
        ("log(x)", [1, 0, 0], "infinite in 2 rows, as where 'x' is '0' (position 1)"),
        ("sqrt(x) > 1", [1, -2], "undefined or infinite in 1 row"),
        ("x", [*AGES, 999], "add missing='x=999'"),
        ("x", [*AGES, -1], "add missing='x=-1'"),
        ("x", [60, -99], "add missing='x=-99'"),
        ("x", [999], "add missing='x=999'"),
        ("x", [0, 1, 99], "add missing='x=99'"),
        ("x == 1", [0, 1] * 20 + [9], "add missing='x=9'"),
        ("x == 'M'", ["M", "F", "-99"], "add missing='x=-99'"),
        ("x == 'M'", ["M", "F", "Unknown"], "would count as the reference level"),
        ("x == 1", ["1", "0", "maybe"], "would count as the reference level"),
        ("x == 'M'", ["male", "female"], "but has 'male'"),
        ("x == 'M'", ["M", "m", "F"], "but has 'm'"),
        ("x == 'male'", ["M"], "but has 'M'"),
        ("x == 'yes'", ["TRUE"], "but has 'TRUE'"),
        ("x == 'unfavourable'", ["unfavorable"], "but has 'unfavorable'"),
        ("x == 'M'", [1, 2], "never occurs. It has 1 and 2"),
        ("x == 1", ["M", "F"], "never occurs. It has 'F' and 'M'"),
        ("x == 'M'", ["H", "F"] * 50, "never occurs"),
        ("x == true", [1, 2], "needs yes or no"),
        ("not x", [1, 2], "needs yes or no"),
        ("x", ["M", "F"], "holds text"),
        (
            "xx",
            [1],
            "no column 'xx', which the model needs (model.yaml, line 3). Did you mean 'x'?",
        ),
    ],
)
def test_refused_predictors(term, column, message):
    with pytest.raises(CalcheckError) as error:
        evaluate_term(term, column)
    assert message in str(error.value)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("term", "column", "expected"),
    [
        ("x == 'M'", ["F"], 0),
        ("x == 'male'", ["female"], 0),
        ("x == 1", [0], 0),
        ("(x == 'II') + 2 * (x == 'III') + 3 * (x == 'IV')", ["III"], 2),
    ],
)
def test_a_patient_whose_level_is_plain_gets_no_warning(term, column, expected):
    assert evaluate_term(term, column) == pytest.approx([expected])


@pytest.mark.parametrize(
    ("term", "value"),
    [("x == 'M'", "H"), ("(x == 'II') + (x == 'IV')", "I"), ("x == 'unfavourable'", "favourable")],
)
def test_a_value_that_may_be_an_absent_level_is_named_once(term, value):
    with pytest.warns(UserWarning, match=f"has '{value}', which no term names") as caught:
        assert not evaluate_term(term, [value]).any()
    assert len(caught) == 1


def test_an_assessment_may_lack_only_a_declared_level():
    data = {"outcome": [0, 1, 0, 1], "x": ["F"] * 4, "age": [50, 60, 70, 80]}
    with pytest.raises(CalcheckError, match="never occurs"):
        calcheck.assess(data=data, model=write_model("age + (x == 'M')"))
    declared = write_model("age + (x == 'M')", "levels:\n  x: [F, M]")
    assert calcheck.assess(data=data, model=declared).metrics.auc.estimate == 0.75
    with pytest.raises(CalcheckError, match="the model's levels are 'F' and 'M'"):
        calcheck.apply(declared, data | {"x": ["F", "F", "H", "F"]})


def test_a_measurement_may_lack_a_value():
    with pytest.warns(UserWarning, match="never occurs"):
        assert not evaluate_term("x == 0", AGES * 3).any()


def test_real_values_that_resemble_codes():
    assert evaluate_term("x", [60, 99]) == pytest.approx([60, 99])
    assert evaluate_term("x", [80, 999], "ranges:\n  x: [10, 2000]") == pytest.approx([80, 999])
    with pytest.raises(CalcheckError, match="outside the model's range of 10 to 2000"):
        evaluate_term("x", [0.9], "ranges:\n  x: [10, 2000]")


def test_a_missing_predictor_is_never_the_reference_level():
    actual = evaluate_term("x == 'M'", ["M", None, "F", "?"], missing="x=?")
    assert actual == pytest.approx([1, np.nan, 0, np.nan], nan_ok=True)


def test_risks_that_suggest_other_units_are_pointed_out():
    with pytest.warns(UserWarning, match="Check the predictors' units"):
        evaluate_term("x", [50_000])


@pytest.mark.parametrize("level", ["NA", "Besanc\u0327on"])
def test_a_level_matches_itself_however_cells_are_tidied(level):
    Path("model.yaml").write_text(f"intercept: 0\nterms:\n  x == '{level}': 1\n", "utf-8")
    assert logit(calcheck.apply("model.yaml", {"x": [level, "EU"]})) == pytest.approx([1, 0])
