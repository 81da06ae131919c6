"""report.md as a pull-request comment."""

import pytest
from markdown_it import MarkdownIt

import calcheck
from calcheck.output.document import Report, Section, TextTable
from calcheck.output.report.markdown import render_markdown_report
from tests.support import OUTPUT_DIRECTORY, simulate

GITHUB_COMMENT_LIMIT = 65_536


def test_verdict_headline_and_gates_precede_collapsed_sections():
    result = calcheck.assess(*simulate(300), gate=["auc>=0.999"], out=OUTPUT_DIRECTORY, plots=False)
    visible, _, collapsed = (
        (OUTPUT_DIRECTORY / "report.md").read_text("utf-8").partition("<details>")
    )
    assert "FAIL: Calibration assessment" in visible.splitlines()[1]
    assert visible.count("\n- ") == len(result.headline) > 0
    assert "**FAIL** | auc&gt;=0.999" in visible
    assert "Brackets hold 95% confidence intervals." in visible
    assert "\n#" not in collapsed
    assert "**missing: " in collapsed
    assert "<table>" in MarkdownIt("commonmark").enable("table").render(f"<details>{collapsed}")


@pytest.mark.parametrize(("table_count", "row_count"), [(1, 3000), (300, 10)])
def test_long_report_is_truncated_to_fit_a_comment(table_count, row_count):
    table = TextTable(["Centre", "Slope"], [["Zürich", "0.88 (0.81 to 0.95)"]] * row_count)
    sections = [*[Section("Centres", [table])] * table_count, Section("Methods", ["How."])]
    text = render_markdown_report(Report("Title", "fail", ["The gist."], sections), {}).decode()
    assert len(text) < GITHUB_COMMENT_LIMIT
    assert all(part in text for part in ("FAIL", "The gist.", "Left out to fit a comment"))
    assert text.count("<details>") == text.count("</details>") > 1


def test_category_named_like_a_verdict_is_not_marked():
    sections = [Section("Subgroups", [TextTable(["sex", "n"], [["missing", "3"], ["FAIL", "4"]])])]
    assert b"**" not in render_markdown_report(Report("Title", None, [], sections), {})


def render_label(label):
    """Return the inline tokens of `label` as a title, list item, paragraph, caption and cell."""
    table = TextTable([label, "n"], [[label, "3"], [label]], caption=label)
    report = Report(label, None, [label], [Section("Subgroups", [label, table])])
    tokens = (
        MarkdownIt("commonmark").enable("table").parse(render_markdown_report(report, {}).decode())
    )
    return [token.children for token in tokens if token.children]


@pytest.mark.parametrize(
    ("label", "reference"),
    [
        ("@home", "@home"),
        ("Ward #3", "#3"),
        ("see owner/repo#3.", "owner/repo#3"),
        ("gh-3", "gh-3"),
        ("(https://example.org/a_b?c=1)", "https://example.org/a_b?c=1"),
        ("www.example.org", "www.example.org"),
        ("a.b@example.org", "a.b@example.org"),
        ("rated :+1:", ":+1:"),
        ("$x$", "$x$"),
        ("build 459040d", "459040d"),
        ("`@a`|*b* \\", "@a"),
    ],
)
def test_github_references_are_code_spans_with_unchanged_text(label, reference):
    occurrences = [
        tokens for tokens in render_label(label) if "".join(t.content for t in tokens) == label
    ]
    assert len(occurrences) == 7
    for tokens in occurrences:
        assert [token.content for token in tokens if token.type == "code_inline"] == [reference]


def test_ordinary_text_has_no_code_spans():
    tokens = render_label("O:E 0.00000012 (p_value: 5%), 1,234,567 rows")
    assert not [token for inline in tokens for token in inline if token.type == "code_inline"]


def test_references_in_a_collapsed_title_are_code():
    report = Report("Title", None, [], [Section("By @home <b>", ["Text."])])
    assert b"<summary>By <code>@home</code> &lt;b&gt;</summary>" in render_markdown_report(
        report, {}
    )
