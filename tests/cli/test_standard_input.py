"""Piped data is never ignored, and a silent pipe never hangs a run."""

import os
import sys
from pathlib import Path

import pytest

from calcheck.cli import standard_input
from calcheck.cli.run import build_invocation
from calcheck.errors import CalcheckError
from tests.support import CLEAN, FLCHAIN, ROOT


@pytest.fixture
def config():
    Path("calcheck.yaml").write_text(f"data: '{FLCHAIN}'\n")


@pytest.fixture
def pipe(monkeypatch):
    """The write end of a pipe to standard input."""
    monkeypatch.setattr(standard_input, "SHORT_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(standard_input, "LONG_TIMEOUT_SECONDS", 0.01)
    read_descriptor, write_descriptor = os.pipe()
    with open(read_descriptor) as stdin, open(write_descriptor, "wb", buffering=0) as writer:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdin", stdin)
        yield writer


def create_invocation(command="assess"):
    return build_invocation(command, {"config": None})


@pytest.mark.usefixtures("config")
def test_piped_data_comes_before_the_config(run_json, run_cli):
    assert run_json(input=CLEAN.read_bytes())["input"]["name"] == "standard input"
    stored = ROOT / "tests/stored/v1/logistic.recalibrator.json"
    assert len(run_cli("apply", stored, input="prediction\n0.3\n").stdout.splitlines()) == 2


@pytest.mark.usefixtures("config")
@pytest.mark.parametrize("command", ["assess", "audit", "recalibrate", "apply", "samplesize"])
def test_looking_at_a_pipe_takes_nothing_from_it(command, pipe):
    pipe.write(b"prediction\n")
    pipe.close()
    assert (create_invocation(command).data_path, sys.stdin.buffer.read()) == ("-", b"prediction\n")


@pytest.mark.usefixtures("config")
def test_a_silent_pipe_gives_way_unless_its_data_comes_late(pipe):
    run = create_invocation()
    assert Path(run.data_path) == FLCHAIN
    run.reject_late_data()
    pipe.write(b"prediction\n")
    with pytest.raises(CalcheckError, match="Give - as DATA"):
        run.reject_late_data()


@pytest.mark.usefixtures("pipe")
def test_a_silent_pipe_alone_is_refused():
    with pytest.raises(CalcheckError, match="No data came"):
        _ = create_invocation().data_path
