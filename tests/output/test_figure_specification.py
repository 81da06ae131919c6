"""The width, resolution and horizon of saved figures."""

import re
from pathlib import Path

import pytest
from matplotlib.text import Text
from PIL import Image

import calcheck
from calcheck.output.figures.catalogue import load_figure_module
from calcheck.output.figures.drawing import draw_new_figure
from calcheck.output.figures.horizon_label import format_horizon_label
from calcheck.output.figures.layout import TARGET_WIDTH, limit_column_count
from calcheck.output.figures.style import use_figure_style
from calcheck.results.base import Result
from tests.support import CLEAN, OUTPUT_DIRECTORY

BREAST = Path(__file__).parents[2] / "sample_data" / "breast.csv"


@pytest.mark.slow
@pytest.mark.parametrize(("width", "dpi", "pixel_count"), [(85, 300, 1004), (174, 100, 685)])
def test_every_format_has_the_requested_width(run_cli, width, dpi, pixel_count):
    formats = ["--figure-format=tiff", "--figure-format=pdf"]
    process = run_cli("assess", CLEAN, f"--figure-width={width}", f"--dpi={dpi}", *formats)
    assert process.exit_code == 0
    for name in ("calibration.png", "decision_curve.png", "calibration.tiff"):
        with Image.open(OUTPUT_DIRECTORY / name) as image:
            assert (image.mode, image.width) == ("RGB", pixel_count)
            assert round(image.info["dpi"][0]) == dpi
    assert image.info["compression"] == "tiff_lzw"
    pdf = (OUTPUT_DIRECTORY / "calibration.pdf").read_bytes()
    points = float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1])
    assert points / 72 * 25.4 == pytest.approx(width)
    assert run_cli("assess", CLEAN, "--no-plots").exit_code == 0
    assert not list(OUTPUT_DIRECTORY.glob("*.tiff"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected"),
    [(["--figure-width=50"], "at least 65 mm"), (["--figure-width=220", "--dpi=1200"], "million")],
)
def test_an_unusable_size_is_refused(run_refused, options, expected):
    assert expected in run_refused(CLEAN, *options)
    assert not list(OUTPUT_DIRECTORY.glob("*"))


@pytest.mark.slow
def test_survival_figures_state_the_horizon_in_legible_text_within_the_figure():
    result = calcheck.assess(data=BREAST, follow_up="follow_up", at=5, horizon="5 years")
    for name in result.figures:
        with use_figure_style():
            figure = draw_new_figure(load_figure_module(name, result), result, 85).figure
            figure.draw_without_rendering()
            box = figure.get_tightbbox()
        assert "Horizon: 5 years" in [text.get_text() for text in figure.texts]
        assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 6
        assert figure.bbox_inches.contains(*box.min)
        assert figure.bbox_inches.contains(*box.max)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"follow_up": "time", "at": 5.0}, "Horizon: follow-up time 5"),
        ({"follow_up": "end", "origin": "start", "at": 30.0}, "Horizon: 30 days"),
        ({"follow_up": "time", "at": [2.0, 5.0]}, ""),
        ({}, ""),
    ],
)
def test_the_horizon_label_needs_one_horizon_of_a_censored_outcome(settings, expected):
    assert format_horizon_label(Result(command="assess", settings=settings, notes=[])) == expected


@pytest.mark.parametrize(("width", "expected"), [(None, 5), (85, 2), (174, 4)])
def test_a_narrow_grid_has_fewer_columns(width, expected):
    with TARGET_WIDTH.set(width):
        assert limit_column_count(5, 2.1) == expected
