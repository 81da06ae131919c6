"""A subprocess that runs jobs in order. It uses no threads, so either side may fork safely."""

import multiprocessing
import signal
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from multiprocessing.connection import Connection
from typing import Any, Self

from calcheck.errors import CalcheckError

_START_METHOD = "fork" if sys.platform == "linux" else "spawn"
# The host may refuse another process, and the peer may be killed.
_CONNECTION_ERRORS = (OSError, EOFError)


def can_fork() -> bool:
    """Return whether a worker inherits the modules that its parent has loaded."""
    return _START_METHOD == "fork"


class WorkerProcess:
    """A context manager that starts a worker, which first calls `initializer`, and kills it."""

    def __init__(self, initializer: Callable[[], None] | None = None) -> None:
        context: Any = multiprocessing.get_context(_START_METHOD)
        self._connection, self._child_connection = context.Pipe()
        arguments = (self._child_connection, self._connection, initializer)
        self._process = context.Process(target=_serve_jobs, args=arguments)

    def __enter__(self) -> Self:
        with closing(self._child_connection), suppress(*_CONNECTION_ERRORS):
            self._process.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()
        if self._process.pid is not None:
            self._process.kill()
            self._process.join()

    def submit_job[T](self, job: Callable[[], T], fallback: Callable[[], T]) -> Callable[[], T]:
        """Start `job`, and return a function that waits for its value; call that before the next.

        If the worker is not running, that function calls `fallback` in this process.
        """
        with suppress(*_CONNECTION_ERRORS):
            self._connection.send(job)

        @cache
        def wait_for_value() -> T:
            with suppress(*_CONNECTION_ERRORS):
                value: T = self._connection.recv()
                return value
            return fallback()

        return wait_for_value


def _serve_jobs(
    connection: Connection, parent_connection: Connection, initializer: Callable[[], None] | None
) -> None:
    """Run jobs until the parent's end of the pipe closes, as it does however the parent exits."""
    parent_connection.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if initializer:
        initializer()
    # After a `CalcheckError` the worker exits, and the parent's fallback raises it again.
    with suppress(CalcheckError, *_CONNECTION_ERRORS):
        while True:
            connection.send(connection.recv()())
