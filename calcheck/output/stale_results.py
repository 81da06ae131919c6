"""Removing an earlier run's pass, so that CI cannot publish it for a run that did not finish."""

import json
from contextlib import suppress
from pathlib import Path

from calcheck.output.files import has_signature

# result.json is the last, as it is the evidence that the reports show a pass.
_FILES_WITH_VERDICT = ("report.html", "report.md", "result.json")
_JUNIT_HEADER = b'<testsuites name="calcheck"'
_JUNIT_HEADER_BYTES = 200


def remove_stale_pass(output_directory: str | None, junit_path: str | None) -> None:
    """Delete calcheck's files in `output_directory` and at `junit_path` if they show a pass.

    Results without a verdict, or with another verdict, stay until a run replaces them. A location
    that cannot be changed is reported when the new results are written.
    """
    with suppress(OSError):
        if junit_path and _is_passing_junit(Path(junit_path)):
            Path(junit_path).resolve().unlink()
    with suppress(OSError, ValueError, RecursionError):
        if output_directory is not None and _is_passing_result(Path(output_directory)):
            for name in _FILES_WITH_VERDICT:
                if has_signature(path := Path(output_directory, name)):
                    path.resolve().unlink()


def _is_passing_junit(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        header = stream.read(_JUNIT_HEADER_BYTES)
    return _JUNIT_HEADER in header and b'failures="0" errors="0"' in header


def _is_passing_result(output_directory: Path) -> bool:
    if not has_signature(path := output_directory / "result.json"):
        return False
    content = json.loads(path.read_bytes())
    return isinstance(content, dict) and content.get("verdict") == "pass"
