"""The headline, terminal summary, figures and reports of several targets."""

import re

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len

import calcheck

HOSTILE_LABEL = "<b>$x$ [red]an unusually long name for a class of patients"


def simulate_classes(seed, row_count=1500, class_count=4, first_class_shift=0):
    """Return outcomes and probabilities whose first logit is too high by `first_class_shift`."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(row_count, class_count))
    outcome = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    logits[:, 0] += first_class_shift
    return outcome, np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def assess_classes(outcome, probabilities, names=None, **settings):
    names = names or [f"c{index}" for index in range(probabilities.shape[1])]
    return calcheck.assess(np.array(names)[outcome], probabilities, category=names, **settings)


def list_panel_texts(result, kind):
    return [text.get_text() for text in result.plot(kind).figure.texts]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture(scope="module")
def shifted_result():
    return assess_classes(*simulate_classes(1, first_class_shift=0.8), threshold=0.3)


def test_headline_names_the_worst_class_and_its_direction(shifted_result):
    assert shifted_result.headline[0].startswith("The risks are too high")
    assert shifted_result.headline[0].endswith("for class 'c0', the worst of 4 classes.")


def test_headline_sentences_are_short(shifted_result):
    assert len(shifted_result.headline) <= 5
    for sentence in shifted_result.headline:
        assert len(sentence.split()) <= 25
        assert len(re.findall(r" in 100\b| in 1,000\b", sentence)) <= 2


def test_headline_asserts_no_error_for_a_calibrated_model():
    headline = assess_classes(*simulate_classes(2)).headline
    assert headline[0].startswith("No error is clear; class 'c")
    assert headline[0].endswith("possibly by chance.")


@pytest.mark.slow
def test_headline_asserts_an_error_in_few_calibrated_runs():
    results = (assess_classes(*simulate_classes(seed, 300)) for seed in range(100, 200))
    assert sum(not result.headline[0].startswith("No error is clear") for result in results) <= 5


def test_headline_names_a_class_that_was_predicted_but_never_occurred():
    outcome, probabilities = simulate_classes(3)
    result = assess_classes(outcome[outcome > 0], probabilities[outcome > 0])
    assert "The risks are too high for class 'c0', the worst of 4 classes." in result.headline


@pytest.mark.slow
def test_cumulative_grades_that_repeat_a_class_are_not_counted():
    result = assess_classes(*simulate_classes(2, 400), ordinal=True)
    assert "of 5 targets" in result.headline[0]
    assert re.findall(r"^ (>=\w+)", result.summary(), re.MULTILINE) == [">=c2"]


def test_summary_has_a_row_for_each_target_and_the_joint_measures(shifted_result):
    lines = shifted_result.summary().splitlines()
    for target, label in zip(shifted_result.targets, ["c0*", "c1", "c2", "c3", "Top"], strict=True):
        (row,) = (line for line in lines if line.startswith(f" {label}") and line.count("(") == 3)
        assert f"{target.models[0].metrics.oe_ratio.estimate:.2f}" in row
    pdi = shifted_result.joint[0].metrics.pdi.estimate
    assert any(line.startswith(" PDI") and f"{pdi:.3f}" in line for line in lines)


@pytest.mark.slow
def test_long_labels_wrap_and_stay_text(tmp_path):
    result = assess_classes(*simulate_classes(4, 400, 3), names=[HOSTILE_LABEL, "b", "c"])
    for details in (False, True):
        assert max(map(cell_len, result.summary(details=details).splitlines())) <= 80
    assert result.summary().count(" Target ") == 1
    assert "[red]" in result.summary()
    assert max(map(len, list_panel_texts(result, "calibration")[1].splitlines())) <= 20
    result.write(tmp_path)
    for text in [(tmp_path / name).read_text("utf-8") for name in ("report.html", "report.md")]:
        assert "<b>$" not in text
        assert "&lt;b&gt;" in text


def test_report_has_details_methods_and_references(shifted_result, tmp_path):
    shifted_result.write(tmp_path, plots=False)
    report = (tmp_path / "report.md").read_text("utf-8")
    assert report.count("<summary>Details for ") == len(shifted_result.targets)
    assert "Van Calster et al. 2012. Extending the c-statistic" in report
    assert "Epstein" not in report


@pytest.mark.slow
def test_many_classes_show_only_the_worst():
    outcome, probabilities = simulate_classes(5, 2000, 30, first_class_shift=1.5)
    result = assess_classes(outcome, probabilities)
    assert "Shown: the 12 worst of 31 targets." in " ".join(result.summary().split())
    assert len(result.plot().figure.axes) == 12
    caption, first_title, *_ = list_panel_texts(result, "calibration")
    assert (caption.splitlines()[0], first_title) == ("Shown: the 12 worst of 31 targets.", "c0")


def test_result_with_a_failed_gate_is_printed_and_drawn():
    result = assess_classes(*simulate_classes(7, 400, 3), gate="auc>=0.99")
    assert result.summary().startswith("FAIL\nYour gate failed")
    assert len(result.plot().figure.axes) == 4


def test_decision_curves_omit_the_top_class(shifted_result):
    assert len(shifted_result.plot("decision_curve").figure.axes) == 4


@pytest.mark.slow
def test_update_is_shown_before_and_after(run_cli, request, tmp_path):
    path = request.config.rootpath / "tests/data/reference/targets/triage.csv"
    options = ["--prediction", "p_{}", "--method", "temperature", "--no-plots", "--out", tmp_path]
    text = " ".join(run_cli("recalibrate", path, *options).stdout.split())
    assert "Before the update, the risks are too extreme for class '" in text
    assert "After it, no error is clear" in text
    assert text.count("Each target (95% CI)") == 2
    assert "temperature scaling (Guo et al. 2017)" in (tmp_path / "report.md").read_text("utf-8")


def test_horizons_figure_plots_each_ratio(request):
    data = pd.read_csv(request.config.rootpath / "sample_data/gbsg_horizons.csv")
    result = calcheck.assess(
        "status", "risk_{}", data=data, follow_up="time", at=[1, 3, 5], censoring="independent"
    )
    assert "horizon 1 looks worst of 3 horizons (O:E 0.74," in result.headline[0]
    x, y = result.plot("horizons").lines[0].get_data()
    assert list(x) == [1, 3, 5]
    assert [y[0], y[2]] == pytest.approx([0.74, 1.01], abs=0.006)


@pytest.mark.slow
def test_subgroup_error_is_named_with_its_target():
    outcome, probabilities = simulate_classes(6, 3000, 3)
    _, shifted = simulate_classes(6, 3000, 3, first_class_shift=1.5)
    site = np.where(np.arange(3000) % 5, "north", "south")
    probabilities[site == "south"] = shifted[site == "south"]
    result = assess_classes(outcome, probabilities, by={"site": site})
    assert "The risks for class 'c0' are too high where site is 'south'" in " ".join(
        result.headline
    )
    assert "c0" in list_panel_texts(result, "subgroup_forest")
