"""The page as Chromium lays it out on a phone and on a desktop."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

import calcheck
from calcheck.output.figures.catalogue import list_figure_names
from calcheck.output.figures.style import SMALL_FONT_SIZE
from tests.support import FLCHAIN

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "headless disable-gpu disable-background-networking disable-component-update disable-sync "
    "no-first-run hide-scrollbars allow-file-access-from-files user-data-dir=profile dump-dom"
)
SCREEN_HEIGHT = 740


def measure_layouts(report, widths):
    script = Path(__file__).with_name("layout.js").read_text()
    frames = "".join(
        f'<iframe src="{report}" width="{width}" height="{SCREEN_HEIGHT}"></iframe>'
        for width in widths
    )
    Path("frames.html").write_text(f"<script>{script}</script>{frames}")
    flags = [f"--{flag}" for flag in FLAGS.split()]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [BROWSER, *flags, Path("frames.html").resolve().as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    return json.loads(re.search("<title>(.*)</title>", page)[1])


def read_width_in_inches(path):
    with Image.open(path) as image:
        return image.width / image.info["dpi"][0]


@pytest.mark.slow
@pytest.mark.skipif(not BROWSER, reason="Chromium is not on the PATH, so the layout is untested")
def test_the_page_can_be_read_on_a_phone_and_a_desktop():
    result = calcheck.assess(
        data=FLCHAIN,
        prediction=["prediction", "prediction_b"],
        by="sex",
        threshold=[0.1, 0.2],
        gate=["auc>=0.99"],
        draws=100,
        out="out",
    )
    inches = [read_width_in_inches(f"out/{name}.png") for name in list_figure_names(result)]
    phone, desktop = measure_layouts("out/report.html", [360, 1280])
    for page in (phone, desktop):
        assert (page["overflow"], page["cut"]) == (0, [])
        assert page["deadLinks"] == page["uncaptioned"] == page["unlabelled"] == 0
        assert {"FAIL", "missing"} <= set(page["marked"])
        assert page["headlineBottom"] < SCREEN_HEIGHT
        for pixels, width in zip(page["imageWidths"], inches, strict=True):
            assert round(SMALL_FONT_SIZE / 72 * pixels / width) >= 10
    assert phone["curveRight"] <= 360
    assert desktop["curveTop"] < 50
