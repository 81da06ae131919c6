"""The manual's commands and code run, and what it states is current."""

import re
import shutil
from pathlib import Path

import pytest

from calcheck import limits
from docs.make_examples import (
    EXAMPLE_PAGES,
    PAGES,
    find_generated_figure,
    list_figures,
    render_page_with_output,
)
from docs.make_reference import PAGE, render_reference_page
from tests.support import ROOT


def list_anchors(page):
    titles = re.findall("^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.slow
@pytest.mark.parametrize("page", EXAMPLE_PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_the_page_shows(page):
    text = page.read_text(encoding="utf-8")
    if "jq " in text and not shutil.which("jq"):
        pytest.skip("needs jq")
    assert render_page_with_output(page) == text, "run `make docs`, and read the prose again"
    for figure in list_figures(page):
        assert figure.exists()
        assert find_generated_figure(figure).exists()


def test_stale_output_is_replaced():
    page = Path("page.md")
    example = "```sh\nprintf 'AUC 0.7\\n\\nn 9\\n\\nSlope 1.2'\n```\n```text\n{}\n```"
    page.write_text(example.format("AUC 0.8\n\nSlope"))
    assert render_page_with_output(page) == example.format("AUC 0.7\n\n...\n\nSlope 1.2")


def test_a_failing_example_is_noticed():
    page = Path("page.md")
    page.write_text("```sh\ncalcheck assess absent.csv\n```")
    with pytest.raises(RuntimeError, match="Exit code 2"):
        render_page_with_output(page)


def test_the_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == render_reference_page(), "run `make docs`"


def test_links_resolve():
    for page in [*PAGES, ROOT / "CHANGELOG.md", ROOT / "sample_data/README.md"]:
        for target in re.findall(r"\]\(([^)]+)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = target.partition("#")
            linked = page.parent / name if name else page
            assert linked.exists(), (page.name, target)
            assert not anchor or anchor in list_anchors(linked), (page.name, target)


def test_counted_limits_are_documented():
    text = (ROOT / "docs/input.md").read_text(encoding="utf-8")
    for name in ("ROWS", "LINE_CHARACTERS", "COLUMNS", "TEXT_VALUES", "PERIODS", "RESAMPLES"):
        assert f" {getattr(limits, name):,}" in text
