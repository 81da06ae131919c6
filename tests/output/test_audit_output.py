"""The terminal summary, reports and figures of an audit."""

from html import unescape

import pytest

from calcheck.output.figures import audit_curves, residuals
from calcheck.output.figures.catalogue import list_figure_names, render_figures
from calcheck.output.figures.specification import FigureSpecification
from calcheck.output.figures.style import use_figure_style
from calcheck.output.python_summary import render_summary_html, render_summary_text
from calcheck.output.report.html import render_html_report
from calcheck.output.report.markdown import render_markdown_report
from calcheck.output.views import build_report
from tests.audit_results import LONG_RULE, build_profile, build_result, build_subgroup, build_trend

MARKUP = "<b>[red]$x^$"


@pytest.fixture(scope="module")
def result():
    return build_result(
        subgroups=[
            build_subgroup(LONG_RULE),
            build_subgroup(f"site == '{MARKUP}'", 0.4, 0.08, events=None, curve=None),
        ],
        trends=[build_trend(MARKUP)],
        profiles=[
            build_profile(MARKUP, ["a", "b", "c", "missing"], [0.7, 1.0, 1.6, None]),
            build_profile("ward", ["Acute medicine", "Care of the elderly", "Stroke", MARKUP]),
        ],
    )


def normalize_spaces(text):
    return " ".join(text.split())


def test_summary_wraps_a_long_rule_without_truncation(result):
    text = render_summary_text(result, details=True)
    assert max(map(len, text.splitlines())) <= 80
    assert LONG_RULE in normalize_spaces(text)
    assert MARKUP in text
    assert "Left out as revealing the outcome: discharge_status." in text


def test_summary_without_findings_has_the_detection_limits():
    text = normalize_spaces(render_summary_text(build_result()))
    assert "1% of the rows none: too few data 5% of the rows 1.90" in text
    assert list_figure_names(build_result()) == ["audit_curves"]


def test_reports_escape_users_text_and_cite_the_methods(result):
    report = build_report(result)
    files = render_figures(list_figure_names(result), result, FigureSpecification())
    assert list(files) == ["audit_curves.png", "residuals.png"]
    page = render_html_report(report, [(png, name) for name, png in files.items()]).decode()
    for text in [page, render_markdown_report(report, {}).decode(), render_summary_html(result)]:
        assert "<b>[red]" not in text
        assert LONG_RULE in unescape(text)
    assert "Multiple comparisons among means" in page


@pytest.mark.parametrize("module", [audit_curves, residuals])
def test_figure_holds_all_its_text(result, module):
    with use_figure_style():
        figure = module.draw_figure(result).figure
        bounds = figure.get_tightbbox()
    assert figure.bbox_inches.contains(*bounds.min)
    assert figure.bbox_inches.contains(*bounds.max)


def test_legend_has_the_whole_rule(result):
    with use_figure_style():
        label = audit_curves.draw_figure(result).get_legend().get_texts()[0].get_text()
    assert normalize_spaces(label) == f"1: {LONG_RULE}"
