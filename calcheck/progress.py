"""Progress of long tasks. Any layer may report it, and the command line displays it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from threading import RLock
from time import monotonic
from typing import NamedTuple


class TaskProgress(NamedTuple):
    """The completed proportion of a running task, and the time since it started."""

    name: str
    proportion: float
    elapsed_seconds: float


_POLLERS: ContextVar[list[Callable[[], TaskProgress]]] = ContextVar("pollers")
# Keeps a task's file or database from being closed while another thread polls its progress.
_POLL_LOCK = RLock()


@contextmanager
def collect_progress() -> Iterator[Callable[[], list[TaskProgress]]]:
    """Yield a thread-safe function that returns the running tasks, the outermost first."""
    pollers: list[Callable[[], TaskProgress]] = []

    def list_tasks() -> list[TaskProgress]:
        with _POLL_LOCK:
            return [poll() for poll in pollers]

    with _POLLERS.set(pollers):
        yield list_tasks


def is_progress_collected() -> bool:
    """Return whether the caller is inside `collect_progress`."""
    return _POLLERS.get(None) is not None


@contextmanager
def report_progress(name: str, get_proportion: Callable[[], float]) -> Iterator[None]:
    """Report the task `name` inside the block. `get_proportion` returns how much is complete."""
    pollers, start_time = _POLLERS.get([]), monotonic()

    def poll() -> TaskProgress:
        return TaskProgress(name, min(max(get_proportion(), 0), 1), monotonic() - start_time)

    pollers.append(poll)
    try:
        yield
    finally:
        with _POLL_LOCK:
            pollers.remove(poll)


def track_progress[T](items: Collection[T], name: str) -> Iterator[T]:
    """Yield `items`, and report progress under `name` if there are several."""
    completed_count = 0
    task = report_progress(name, lambda: completed_count / len(items))
    with task if len(items) > 1 else nullcontext():
        for item in items:
            yield item
            completed_count += 1
