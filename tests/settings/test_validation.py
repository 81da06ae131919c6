"""Settings that are refused, and the words of the refusal."""

from pathlib import Path

import pytest

import calcheck
from tests.support import CLEAN, list_codes, simulate


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([f"--model={i}.yaml" for i in range(11)], "11 values are more than the limit of 10."),
        (
            [f"--threshold={i / 99}" for i in range(1, 61)],
            "60 values are more than the limit of 50",
        ),
        (["--draws=5"], "'5' is not allowed: it should be from 100 to 100,000."),
        (["--draws=many"], "it should be a whole number."),
        (["--level=high"], "it should be a number."),
    ],
)
def test_limits_are_stated_in_the_error(flags, message, run_refused):
    assert message in run_refused(CLEAN, *flags)


@pytest.mark.parametrize("option", ["--out", "--junit"])
def test_an_unwritable_path_is_found_before_the_data_are_read(option, run_refused):
    Path("file").touch()
    message = run_refused("absent.csv", f"{option}=file/results")
    assert "Cannot write file/results" in message
    assert option in message
    assert [path.name for path in Path().iterdir()] == ["file"]


def test_python_finds_an_unwritable_path_first_too():
    Path("file").touch()
    with pytest.raises(calcheck.CalcheckError, match="Cannot write file"):
        calcheck.assess(data="absent.csv", out="file")


def test_options_that_would_do_nothing_are_refused(run_refused):
    assert "No such option" in run_refused(CLEAN, "--no-guides-treatment", command="monitor")
    with pytest.raises(calcheck.CalcheckError, match="to_json"):
        calcheck.assess(data=CLEAN, json=True)


@pytest.mark.parametrize("curve", ["adaptive", "spline"])
@pytest.mark.parametrize("decimals", [1, 6])
def test_a_span_that_does_not_apply_changes_nothing(curve, decimals):
    outcome, risk = simulate(300, sd=0.3)
    risk = risk.round(decimals)  # Few distinct risks leave the spline without a fit.
    recorded = calcheck.assess(outcome, risk, curve=curve).settings
    arrays = {"outcome": outcome, "prediction": risk}
    narrow, wide = (calcheck.assess(**recorded | arrays | {"span": span}) for span in (0.3, 1))
    assert "unused_setting" in list_codes(narrow.notes)
    assert narrow.metrics == wide.metrics
