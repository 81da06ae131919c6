"""The methods paragraph."""

import re

import calcheck
from calcheck.messages.methods import describe_assessment_methods
from calcheck.messages.references import find_cited_references
from tests.support import FLCHAIN, OUTPUT_DIRECTORY


def test_the_methods_paragraph_follows_the_settings():
    calcheck.assess(
        data=FLCHAIN,
        curve="spline",
        knots=4,
        level=0.9,
        weight="age",
        out=OUTPUT_DIRECTORY,
        plots=False,
    )
    methods = (OUTPUT_DIRECTORY / "report.md").read_text().partition("Methods")[2]
    assert all(part in methods for part in ("4 knots", "90% confidence", "sampling weights"))
    assert not any(part in methods for part in ("loess", "Sensitivity", "cluster"))


def test_every_measure_is_described_and_every_citation_is_listed():
    result = calcheck.assess(data=FLCHAIN, by="sex", threshold=[0.1], draws=100)
    text = describe_assessment_methods(result, result.models)
    names = ["O:E", "AUC", "joint intercept", "slope", "ICI", "E50", "E90", "Emax", "ECE", "Brier"]
    names += ["Log loss", "average precision", "Sensitivity", "PPV", "Net benefit", "Bonferroni"]
    assert [name for name in names if name not in text] == []
    years = set(re.findall(r"[a-z.] ((?:19|20)\d\d)\b", text))
    assert years == {re.search(r"\d{4}", work)[0] for work in find_cited_references(text)}
