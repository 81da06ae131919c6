"""Progress on standard error, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

lazy from rich.console import Console, Group
lazy from rich.live import Live
lazy from rich.progress_bar import ProgressBar
lazy from rich.table import Table
lazy from rich.text import Text

from calcheck.progress import TaskProgress, collect_progress

_MIN_BAR_SECONDS = 0.3  # A shorter task's bar would only flicker.
_BAR_WIDTH = 30


@contextmanager
def show_progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that sets the status line, under which each long task gets a bar."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return

    statuses, start_time = [""], monotonic()
    with (
        collect_progress() as list_tasks,
        Live(
            get_renderable=lambda: _build_display(
                f"{statuses[-1]} ({monotonic() - start_time:.0f} s)", list_tasks()
            ),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        ),
    ):
        yield statuses.append


def _build_display(status: str, tasks: list[TaskProgress]) -> Group:
    bars = Table.grid(padding=(0, 1))
    for name, proportion, elapsed_seconds in tasks:
        if elapsed_seconds >= _MIN_BAR_SECONDS:
            bars.add_row(f"  {name}", ProgressBar(1, proportion, _BAR_WIDTH), f"{proportion:4.0%}")
    return Group(Text(status), bars)
