"""Finding where a run would write, even if its flags or config are refused."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from calcheck.errors import CalcheckError
from calcheck.output.stale_results import remove_stale_pass
lazy from calcheck.cli.run import DEFAULT_CONFIG
lazy from calcheck.storage.config import read_output_paths


def remove_stale_pass_after_refusal(command: str, flags: Mapping[str, Any]) -> None:
    """Remove an earlier pass from the output paths that `flags`, or else the config, name."""
    paths = {"out": str(Path("calcheck-results", command))}
    with suppress(CalcheckError):
        paths |= read_output_paths(Path(flags.get("config") or DEFAULT_CONFIG))
    remove_stale_pass(flags.get("out") or paths["out"], flags.get("junit") or paths.get("junit"))
