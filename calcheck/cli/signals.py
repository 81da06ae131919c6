"""Cleanup on Ctrl-C, termination or a closed terminal."""

import signal
import sys

_received_signals: list[int] = []


def exit_on_signals() -> None:
    """Install handlers that unwind the stack, which removes partial files and data copies."""

    def handle_signal(number: int, _: object) -> None:
        if number == getattr(signal, "SIGHUP", None):
            # Both the shell and the terminal send it, and the second would interrupt the cleanup.
            signal.signal(number, signal.SIG_IGN)
        _received_signals.append(number)
        exit_if_signalled()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle_signal)
    for name in ("SIGHUP", "SIGQUIT", "SIGBREAK"):
        # Each system lacks some of these, and nohup asks that SIGHUP stay ignored.
        if (optional_signal := getattr(signal, name, None)) and signal.getsignal(
            optional_signal
        ) != signal.SIG_IGN:
            signal.signal(optional_signal, handle_signal)


def exit_if_signalled() -> None:
    """Exit with the shell's code for the first signal received, if there was one."""
    if _received_signals:
        sys.exit(128 + _received_signals[0])
