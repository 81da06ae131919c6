"""The summary in the terminal."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

import calcheck
from calcheck.output.document import Section, TextTable
from calcheck.output.sections.subgroups import format_risk_cells
from calcheck.output.terminal.summary import SummaryWriter
from calcheck.stats.estimate import Estimate
from tests.support import FLCHAIN, simulate


def test_the_summary_is_one_plain_screen(run_cli):
    # The suggested command cannot break inside a path, so the checkout's must stay out of it.
    text = run_cli("assess", shutil.copyfile(FLCHAIN, "flchain.csv"), "--no-plots").stdout
    assert max(map(len, text.splitlines())) <= 80
    assert len(text.splitlines()) <= 40
    assert text.isascii()
    assert "\x1b" not in text
    for part in ("Horizon: not stated", "Discrimination", "noise floor", "result.json"):
        assert part in text
    assert "Hosmer" not in text
    assert (
        "cannot show"
        in run_cli("assess", FLCHAIN, "--no-plots", "--significance-tests", "--details").stdout
    )


@pytest.mark.slow
def test_three_models_with_centres_and_gates_fit_a_screen(run_cli):
    outcome, risk = simulate(600)
    groups = {"sex": np.resize(["F", "M"], 600), "site": np.resize(list("ABCDE"), 600)}
    frame = pd.DataFrame({"y": outcome, "a": risk, "b": risk / 2, "c": risk**0.5, **groups})
    frame.to_csv("data.csv", index=False)
    flags = "--prediction=a --prediction=b --prediction=c --by=sex --centre=site --threshold=0.2"
    gates = ["--gate=subgroup.oe_ratio<1.3", "--gate=difference.brier<0"]
    text = run_cli("assess", "data.csv", *flags.split(), *gates, "--no-plots").stdout
    assert len(text.splitlines()) <= 50
    assert text.splitlines()[0] == "FAIL"
    assert "gates failed" in text.splitlines()[1]
    assert re.search(r"Slope( +\S+ \(\S+ to \S+\)){3}", text)
    assert re.search(r"Pooled( +\S+ \(\S+ to \S+\)){3}\n New( +\S+ to \S+){3}", text)
    assert "a minus " in " ".join(text.split())


def test_a_wide_table_is_split_without_breaking_an_interval():
    cell, writer = "-0.0012 (-0.0034 to 0.0011)", SummaryWriter()
    writer.write_sections(Section("Wide", [TextTable(["", *"abcde"], [["row", *[cell] * 5]])]))
    assert writer.get_text().count(cell) == 5


def test_a_rare_risk_is_not_printed_as_zero():
    cells = format_risk_cells(2e-5, Estimate(3e-5, 1e-5, 9e-5))
    assert cells == ["0.0020", "0.0030 (0.0010 to 0.0090)"]


def test_centres_are_pooled_on_the_default_screen():
    result = calcheck.assess(*simulate(600), centre=np.resize(list("ABC"), 600), draws=100)
    ratio = next(entry for entry in result.pooled if entry.measure == "oe_ratio")
    mean, new, text = ratio.mean, ratio.new_centre, result.summary()
    assert f"Pooled O:E ratio {mean.estimate:.2f} ({mean.lower:.2f} to {mean.upper:.2f})" in text
    assert f"over 3 centres; {new.lower:.2f} to {new.upper:.2f} in a new one." in text
    assert "Pooled slope" in text
