"""Progress appears on a terminal, and only there."""

import io
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from rich.console import Console

import calcheck
from calcheck.cli import progress as display
from calcheck.progress import TaskProgress, collect_progress, track_progress


def test_nested_work_reports_its_proportions_to_another_thread():
    with collect_progress() as list_tasks, ThreadPoolExecutor(1) as executor:
        snapshots = [
            [task[:2] for task in executor.submit(list_tasks).result()]
            for _ in track_progress("ab", "Models")
            for _ in track_progress("wxyz", "Groups")
        ]
        assert list_tasks() == []
    assert snapshots[0] == [("Models", 0), ("Groups", 0)]
    assert snapshots[-1] == [("Models", 0.5), ("Groups", 0.75)]


def test_resampling_reports_how_far_it_is():
    rng, snapshots = np.random.default_rng(1), []
    risk = rng.uniform(0.1, 0.9, 200)

    def fit(*_):
        snapshots.extend(task[:2] for task in list_tasks())
        return lambda features: features[:, 0]

    with collect_progress() as list_tasks:
        calcheck.validate_internally(fit, risk[:, None], rng.random(200) < risk, folds=4)
    assert [proportion for name, proportion in snapshots if name == "Folds"] == [0, 0.25, 0.5, 0.75]


def test_only_a_task_that_has_lasted_gets_a_bar():
    console = Console(file=io.StringIO(), width=80)
    console.print(
        display._build_display(
            "Assessing", [TaskProgress("Models", 0.4, 5), TaskProgress("Groups", 0, 0.01)]
        )
    )
    status, bar = console.file.getvalue().splitlines()
    assert status == "Assessing"
    assert bar.split()[0] == "Models"
    assert bar.endswith("40%")


def test_steps_are_named_on_a_terminal_alone(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for is_terminal in (True, False):
        monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
        stream.isatty = lambda answer=is_terminal: answer
        with display.show_progress() as set_status:
            set_status("Reading")
        assert ("Reading (0 s)" in stream.getvalue()) == is_terminal
