"""Help and shell completion."""

import os
import subprocess

import pytest

from calcheck.settings.fields import COMMAND_SETTINGS, format_flag
from tests.support import COMMAND


@pytest.mark.parametrize("command", [*COMMAND_SETTINGS, "schema"])
def test_every_help_has_an_example(command, run_cli):
    assert f"Example: calcheck {command}" in run_cli(command, "--help").stdout


def test_shell_completion():
    request = {
        "_CALCHECK_COMPLETE": "complete_bash",
        "COMP_WORDS": "calcheck assess --thr",
        "COMP_CWORD": "2",
    }
    process = subprocess.run([COMMAND], env=os.environ | request, capture_output=True, text=True)
    assert process.stdout.split() == ["--threshold"]


@pytest.mark.parametrize("command", COMMAND_SETTINGS)
def test_help_shows_every_flag_whole_in_80_columns(command, run_cli):
    *lines, _example = run_cli(command, "--help", env={"COLUMNS": "80"}).stdout.splitlines()
    words = " ".join(lines).replace(",", " ").split()
    assert {format_flag(name) for name in COMMAND_SETTINGS[command] if name != "data"} <= set(words)
    assert not {"<bool>", "<str>"} & set(words)
    assert max(map(len, lines)) <= 80
    headings = [line for line in lines if line.endswith(":") and not line.startswith(" ")]
    assert headings[:2] == ["Arguments:", "Everyday options:"]
