"""The reporting checklist."""

import json
import re

import pytest

import calcheck
from tests.support import CLEAN, OUTPUT_DIRECTORY, ROOT


def get_statuses(result):
    return [item.status for item in result.checklist]


@pytest.mark.slow
def test_the_demo_meets_every_item_that_applies(run_cli):
    assert (
        "9 met, 0 missing, 1 not applicable"
        in run_cli("assess", "--config", ROOT / "configs/demo.yaml", "--details").stdout
    )
    page = (OUTPUT_DIRECTORY / "report.html").read_text()
    assert not re.search(r'(src|href)="(?!data:|#)|<script|<link', page)
    assert len(re.findall(r'<img [^>]*alt="[^"]{20}', page)) == page.count("<img") == 4
    sha256 = json.loads((OUTPUT_DIRECTORY / "result.json").read_text())["input"]["sha256"]
    assert sha256 in page
    headings = re.findall(
        "^(?:### |<summary>)([^<\n]*)", (OUTPUT_DIRECTORY / "report.md").read_text(), re.MULTILINE
    )
    assert headings == re.findall("<h2>(.*)</h2>", page)


@pytest.mark.slow
def test_statuses_follow_the_settings_and_estimates():
    default_result = calcheck.assess(data=CLEAN)
    assert get_statuses(default_result) == ["missing"] * 3 + ["met"] * 3 + ["missing"] * 3 + [
        "not_applicable"
    ]
    assert default_result.checklist[7].remedy == "set risk_range and by"
    assert get_statuses(calcheck.assess(data=CLEAN, guides_treatment=False))[8] == "not_applicable"
    assert get_statuses(calcheck.assess([0, 0, 1, 1], [0.1, 0.2, 0.3, 0.4]))[4] == "missing"
    assert get_statuses(calcheck.recalibrate(data=CLEAN))[9] == "met"
