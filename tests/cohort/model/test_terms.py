"""What terms and coefficients mean, and which model files are refused."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import logit

import calcheck
from calcheck import CalcheckError, limits

X, Y = np.array([0.5, 1, 2, 3]), np.array([2.0, 1, 0, -1])
DATA = {
    **{"x": X, "y": Y, "heart rate": X, "OS.time": Y, "sex": ["M", "F", "M", "F"]},
    **{"smoker": ["yes", "No", "no", "YES"], "flag": X > 1, "stage": ["1", "2", "3a", "1"]},
}


def apply_model(text):
    Path("model.yaml").write_text(text, encoding="utf-8")
    return calcheck.apply("model.yaml", DATA)


def format_model(term, coefficient="0.1"):
    return f"intercept: 0\nterms:\n  {term}: {coefficient}\n"


@pytest.mark.parametrize(
    ("term", "value"),
    [
        ("x - y - 1 + x / 2 / 4 * 3", X - Y - 1 + X / 2 / 4 * 3),
        ("-x^2", -(X**2)),
        ("x**-2 * 3", 3 / X**2),
        ("2^x^0.5", 2 ** np.sqrt(X)),
        ("ln(x) + LOG(x) + log10(x) + log2(x)", 2 * np.log(X) + np.log10(X) + np.log2(X)),
        ("exp(y) * sqrt(x) - abs(y)", np.exp(Y) * np.sqrt(X) - np.abs(Y)),
        ("min(x, y, 0.7) + max(x \u2212 1, 0)", [0.5, 0.7, 1, 1]),
        ("1 <= x < 3", [0, 1, 1, 0]),
        ("x \u2265 2 or y > 1 and x > 1", [0, 0, 1, 1]),
        ("not x > 1 and y != 2", [0, 1, 0, 0]),
        ("y == -1", [0, 0, 0, 1]),
        ("x == y", [0, 1, 0, 0]),
        ('(sex == "M") * x', [0.5, 0, 2, 0]),
        ("SEX != \u201cM\u201d", [0, 1, 0, 1]),
        ("smoker + 2 * (flag == false)", [3, 2, 0, 1]),
        ("smoker == True and flag", [0, 0, 0, 1]),
        ("stage == 2 or stage == '3a'", [0, 1, 1, 0]),
        ("y == '2'", [1, 0, 0, 0]),
        ('column("heart rate") + `heart rate` * OS.time', X + X * Y),
    ],
)
def test_terms(term, value):
    assert logit(apply_model(format_model(term))) == pytest.approx(0.1 * np.array(value), abs=1e-12)


@pytest.mark.parametrize(
    "typed",
    ["-1e-3", "\u22120.001", "\u2013 0\u00b7001", "-.001", "-0,001", "-1 \u00d7 10\u207b\u00b3"],
)
def test_coefficients_as_people_type_them(typed):
    assert logit(apply_model(format_model("x", typed))) == pytest.approx(-0.001 * X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_model("x * y") + "  Y*x: 1", "line 4: the term 'Y*x' is a duplicate of 'x * y'"),
        (format_model("x") + "  x: 1", "line 4: 'x' is a duplicate"),
        (format_model("x") + "intercep: 1", "line 4: 'intercep' is not a key of a model file. Did"),
        (format_model("x") + "baseline_survival: 0.9", "line 4: give `intercept`"),
        (format_model("x") + "mean_score: 1", "line 4: mean_score belongs to a Cox"),
        (format_model("x") + "  y 2\n  z: 1", "not valid YAML"),
        (format_model("x") + "ranges:\n  z: [1, 2]", "line 5: no term uses the column 'z'"),
        (format_model("x") + "ranges:\n  x: [2, 1]", "line 5: a range is two numbers"),
        ("terms:\n  x: 1", "has neither"),
        ("baseline_survival: 95\nterms:\n  x: 1", "line 1: baseline_survival is 95"),
        ("intercept: 1\nterms:", "line 2: there are no terms"),
        ("intercept: 1\nterms:\n  - x: 1", "line 3: expected indented lines"),
        ("", "should hold a model"),
        *[(format_model("x", bad), "line 3") for bad in ["", ".nan", "1e999", "1,234", "2 (1-3)"]],
        (format_model("!flag x"), "line 3: a term cannot begin with !"),
        (format_model("sex = 'M'"), "To compare, write =="),
        (format_model("sex > 'M'"), "uses the text 'M' as a number"),
        (format_model("sex == M"), "Text needs quotes"),
        (format_model("heart rate"), 'column("the name")'),
        (format_model("log(x"), "ends too soon"),
        (format_model("log(x, 2)"), "should give log one value"),
        (format_model("open('x')"), "calls 'open', which is not a function"),
        (format_model("2 * 3"), "uses no column"),
        (format_model("0 < (0 < x < 1) < 1"), "Join them with `and`"),
        (format_model("(" * 400 + "x" + ")" * 400), "limit of 50 levels"),
        (format_model("+".join("x" * 400)), "limit of 50 levels"),
        (format_model("x" * (limits.TERM_CHARACTERS + 1)), "limit of 1,000 characters"),
        (format_model("x") + "".join(f"  x^{i}: 1\n" for i in range(1000)), "limit of 1,000."),
        ("#" * (limits.MODEL_BYTES + 1), "limit"),
    ],
    ids=lambda value: value[-30:],
)
def test_refused_files(text, message):
    with pytest.raises(CalcheckError) as error:
        apply_model(text)
    assert message in str(error.value)
