"""What the figures draw, read from their axes."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import expit, logit

import calcheck
from calcheck.output.figures import calibration, decision_curve, subgroup_curves, subgroup_forest
from calcheck.output.figures.histograms import count_rows_by_outcome
from calcheck.output.figures.style import use_figure_style
from calcheck.stats.design import Design
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.recalibration.effects import tabulate_mapping_percentiles
from calcheck.stats.sample import Sample
from tests.support import CLEAN, simulate


@pytest.fixture(autouse=True)
def _figure_style():
    with use_figure_style():
        yield


@pytest.fixture(scope="module")
def centre_result():
    """Two models in four centres, and in three that are tiny."""
    outcome, risk = simulate(1217)
    outcome[-17:] = np.arange(17) % 2
    site = np.repeat(["A", "B", "C", "D", "tiny", "three", "two"], [*[300] * 4, 12, 3, 2])
    data = {"y": outcome, "old": risk, "new": risk**1.2, "site": site}
    options = {"centre": "site", "risk_range": (0.1, 0.3), "draws": 100}
    return calcheck.assess("y", ["old", "new"], data=data, **options)


def with_settings(result, **settings):
    return replace(result, settings=result.settings | settings)


def get_marker_lines(axes):
    return [line for line in axes.lines if line.get_marker() not in {"None", ""}]


def test_only_risk_groups_have_markers(centre_result):
    assert not get_marker_lines(calibration.draw_figure(centre_result))
    assert not get_marker_lines(decision_curve.draw_figure(centre_result))
    marker_lines = get_marker_lines(
        calibration.draw_figure(with_settings(centre_result, plot_groups=True))
    )
    for line, model in zip(marker_lines, centre_result.models, strict=True):
        points = [[group.predicted, group.observed.estimate] for group in model.risk_groups]
        assert line.get_xydata().tolist() == points


def test_limits_and_statistics_follow_the_settings(centre_result):
    configured_result = with_settings(
        centre_result, axis_range=[0.1, 0.5], net_benefit_range=[0, 0.2], plot_statistics=False
    )
    axes = calibration.draw_figure(configured_result)
    assert axes.get_xlim() == axes.get_ylim() == pytest.approx((0.1, 0.5), abs=0.005)
    assert "not shown" in axes.figure.axes[1].get_xlabel()
    assert not axes.figure.texts
    assert any(
        "Slope" in text.get_text() for text in calibration.draw_figure(centre_result).figure.texts
    )
    axes = decision_curve.draw_figure(configured_result)
    assert (axes.get_xlim(), axes.get_ylim()) == ((0.1, 0.3), (0, 0.2))
    assert {0.1, 0.3} <= set(centre_result.models[0].decision_curve.threshold)


def test_log_axes_span_the_risks_of_a_rare_outcome():
    result = calcheck.assess(*simulate(8000, mean=-6), log_axes=True, draws=100)
    axes = calibration.draw_figure(result)
    assert axes.get_xscale() == axes.get_yscale() == "log"
    assert 1e-5 < axes.get_xlim()[0] < 2e-4
    assert max(result.models[0].distribution.non_events) < 0.1
    assert "per 1,000" in decision_curve.draw_figure(result).get_ylabel()


def test_subgroup_panels_share_their_axes(centre_result):
    panels = subgroup_curves.draw_figure(centre_result).figure.axes
    assert len({(axes.get_xlim(), axes.get_ylim()) for axes in panels}) == 1
    unclipped = [
        [artist for artist in axes.collections if not artist.get_clip_on()] for axes in panels
    ]
    assert [len(histograms.get_paths()) for (histograms,) in unclipped] == [2, 2, 2, 2, 0, 0, 0]


@pytest.mark.parametrize("limits", [(0, 0.009), (0, 0.35), (0, 0.7), (0, 0.9), (0, 1), (0.65, 1)])
def test_subgroup_panels_have_three_or_four_ticks(centre_result, limits):
    panels = subgroup_curves.draw_figure(
        with_settings(centre_result, axis_range=limits)
    ).figure.axes
    assert len(panels[0].get_yticks()) in {3, 4}
    assert list(panels[-1].get_xticks()) == list(panels[0].get_yticks())


def test_forest_plot_draws_pooled_means_and_clips_wide_intervals(centre_result):
    axes, model = subgroup_forest.draw_figure(centre_result), centre_result.models[0]
    pooled = next(p.mean for p in model.pooled if p.measure == "intercept")
    vertices = [pooled.lower, pooled.estimate, pooled.upper, pooled.estimate]
    assert axes.patches[0].get_xy()[:4, 0].tolist() == vertices
    intercepts = {group.level: group.metrics.intercept for group in model.subgroups}
    low, high = axes.get_xlim()
    assert all(low < intercepts[name].lower < intercepts[name].upper < high for name in "ABCD")
    assert intercepts["tiny"].upper > high
    assert ">" in {line.get_marker() for line in axes.lines}


@pytest.mark.parametrize("module", [calibration, decision_curve, subgroup_forest])
def test_a_figure_draws_in_a_callers_axes(centre_result, module):
    target_axes, other_axes = Figure().subplots(1, 2)
    main_axes = module.draw_figure(centre_result, target_axes)
    assert main_axes is target_axes or main_axes in target_axes.child_axes
    assert main_axes.lines
    assert not other_axes.has_data()
    assert not target_axes.figure.texts + target_axes.figure.legends


def test_no_bar_discloses_a_single_patients_outcome():
    outcome, risk = simulate(200, sd=0.3)
    outcome[0], risk[0] = 1, 0.55
    model = calcheck.assess(outcome, risk, draws=100).models[0]
    events, non_events = count_rows_by_outcome(model, model.distribution)
    bin_index = np.flatnonzero(model.distribution.events)[-1]
    assert events[bin_index] + non_events[bin_index] == pytest.approx(1)
    assert 0 < events[bin_index] < 0.9
    assert events.sum() == pytest.approx(outcome.sum())


def test_a_revisions_mapping_is_smooth_and_near_the_truth():
    outcome, risk = simulate(2000)
    covariates = np.random.default_rng(1).normal(size=(2000, 1))
    sample = Sample.from_arrays(Outcome(outcome == 1), risk, Design.from_arrays(len(risk)))
    original_risk, *lines = tabulate_mapping_percentiles(
        lambda log_odds, x: 0.8 * log_odds + 0.5 * x[:, 0], sample, covariates
    )
    for line, z in zip(lines, [-1.2816, 0, 1.2816], strict=True):
        assert (np.diff(line) > 0).all()
        assert line == pytest.approx(expit(0.8 * logit(original_risk) + 0.5 * z), abs=0.03)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--axis-range 0 20", "two risks from 0 to 1"),
        ("--axis-range 0 0.2 --log-axes", "cannot start at 0"),
        ("--net-benefit-range 0.2 0", "the lower first"),
    ],
)
def test_impossible_limits_are_refused(run_refused, flags, message):
    assert message in " ".join(run_refused(CLEAN, *flags.split()).split())
