"""Importing matplotlib regardless of MPLBACKEND."""

import os
import sys
from contextlib import suppress


def load_matplotlib() -> None:
    """Import matplotlib, ignoring an MPLBACKEND that is not installed.

    Jupyter exports a backend that its subprocesses may lack, which makes the import fail.
    calcheck's figures need no backend, and a valid one still applies to the caller's plots.
    """
    if "matplotlib" in sys.modules or not (backend := os.environ.pop("MPLBACKEND", None)):
        return
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = backend
    with suppress(ValueError):
        matplotlib.rcParams["backend"] = backend
