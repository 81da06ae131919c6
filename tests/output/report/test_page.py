"""The report's page, and users' text in every output."""

import html
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from markdown_it import MarkdownIt

from tests.support import OUTPUT_DIRECTORY, simulate

LABELS = ["<script>", "[/bold]", "$x$", "a|b", "_u_", "../up", "![i](x)"]


def test_labels_are_escaped_in_every_output(run_cli):
    outcome, risk = simulate(700)
    frame = {"y": outcome, LABELS[0]: risk, LABELS[2]: risk / 2, LABELS[1]: np.resize(LABELS, 700)}
    pd.DataFrame(frame).to_csv("data.csv", index=False)
    flags = [
        f"--prediction={LABELS[0]}",
        f"--prediction={LABELS[2]}",
        f"--by={LABELS[1]}",
        "--population=\x1b[31m<b>",
        "--details",
    ]
    process = run_cli(
        "assess", "data.csv", *flags, "--gate=subgroup.n>0", "--junit=j.xml", "--figure-format=svg"
    )
    assert process.exit_code == 0, process.output
    assert "\x1b" not in process.stdout
    rendered = (
        MarkdownIt("commonmark")
        .enable("table")
        .render((OUTPUT_DIRECTORY / "report.md").read_text())
    )
    for page in (rendered, (OUTPUT_DIRECTORY / "report.html").read_text()):
        assert not re.search("<script>|<b>|<em>", page)
        cells = page.replace("<code>", "").replace("</code>", "")  # GitHub would typeset $x$.
        assert all(
            re.search(f">{re.escape(html.escape(label))}</t[dh]>", cells) for label in LABELS
        )
    junit = "".join(ElementTree.parse("j.xml").getroot().itertext())
    figure = html.unescape((OUTPUT_DIRECTORY / "subgroup_forest.svg").read_text())
    assert all(label in text for label in LABELS for text in (process.stdout, junit, figure))
    assert "Oblique" not in figure
    assert {path.name for path in Path().iterdir()} == {"data.csv", "j.xml", "calcheck-results"}
