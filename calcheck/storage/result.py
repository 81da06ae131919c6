"""Reading result.json, of any released format version."""

import json
from collections.abc import Iterator
from dataclasses import is_dataclass, replace
from math import isfinite
from pathlib import Path
from typing import Any

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.readers.encoding import open_text
from calcheck.readers.source import read_bytes
from calcheck.results.assess import AssessResult
from calcheck.results.assessment import DecisionCurve
from calcheck.results.audit import AuditResult
from calcheck.results.base import SCHEMA_VERSION, VERSION_1_NOTE_CODE, Result
from calcheck.results.monitor import MonitorResult
from calcheck.results.monitor_targets import MultiTargetMonitorResult
from calcheck.results.recalibrate import RECALIBRATOR_VERSION, RecalibrateResult, UpdateResult
from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult
from calcheck.results.samplesize import SampleSizeResult
from calcheck.results.targets import MultiTargetResult
from calcheck.settings.fields import Settings, expand_record
from calcheck.stats.curves.summary import Curve
from calcheck.storage.recalibrator import check_parameters
from calcheck.storage.versioned import check_version, validate_content
from calcheck.text import quote_value

_RESULT_TYPES: dict[str, type[Result]] = {
    result_type.command: result_type
    for result_type in (
        AssessResult,
        AuditResult,
        RecalibrateResult,
        MonitorResult,
        SampleSizeResult,
    )
}
_MULTI_TARGET_TYPES: dict[str, type[Result]] = {
    result_type.command: result_type
    for result_type in (MultiTargetResult, MultiTargetRecalibrateResult, MultiTargetMonitorResult)
}
# Version 1 gave notes no severity. These are the codes of its own that undermine a result.
_SEVERITIES = {"auc_below_half": "critical"} | dict.fromkeys(
    [
        *("development_data", "scale_doubtful", "few_events"),
        *("outcomes_incomplete", "predictions_incomplete"),
        *("test_is_updating_sample", "test_shares_patients", "before_reads_log_odds"),
    ],
    "warning",
)
_MIGRATION_MESSAGE = (
    "This result was stored in format version 1, and nothing was computed again. Measures that "
    "the file lacks are null, and settings that it lacks show their defaults."
)


def read_result(path: Path) -> Result:
    """Return the validated result in the file at `path`, migrated to the current version."""
    text = open_text(read_bytes(path, limits.RESULT_BYTES), str(path)).read()
    error_prefix = f"{path} is damaged, or is not a result.json that calcheck wrote"
    try:
        content = json.loads(text, parse_float=_parse_finite, parse_constant=_parse_finite)
    except ValueError, RecursionError:
        raise CalcheckError(f"{error_prefix}: it is not valid JSON.") from None
    check_version(content, SCHEMA_VERSION, str(path), error_prefix)
    if not (result_type := _RESULT_TYPES.get(str(content.get("command")))):
        hint = " Give a recalibrator.json to calcheck.apply." if "parameters" in content else ""
        raise CalcheckError(f"{error_prefix}: it names no command.{hint}")
    if "targets" in _get_assessed_part(content):
        result_type = _MULTI_TARGET_TYPES.get(content["command"], result_type)
    if content["schema_version"] == 1 and isinstance(content.get("notes"), list):
        _migrate_version_1(content)
    content["schema_version"] = SCHEMA_VERSION
    result = validate_content(result_type, content, error_prefix)
    for problem in _iter_problems(result, content):
        raise CalcheckError(f"{error_prefix}: {problem}")
    if isinstance(result, UpdateResult):
        check_version(content["recalibrator"], RECALIBRATOR_VERSION, str(path), error_prefix)
        check_parameters(result.recalibrator, error_prefix)
    validate_content(Settings, expand_record(result.settings), f"{error_prefix}: settings")
    return replace(result, settings=Settings().to_record(result.command) | result.settings)


def _get_assessed_part(content: dict[str, Any]) -> dict[str, Any]:
    """Return the object in `content` that has the key `targets` if there are several."""
    evaluation = content.get("evaluation")
    return evaluation if isinstance(evaluation, dict) else content


def _parse_finite(text: str) -> float:
    if not isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _migrate_version_1(content: dict[str, Any]) -> None:
    """Every other field that version 2 added has a default."""
    pending: list[Any] = [content]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            if value.keys() == {"code", "message"} and str(value["code"]) in _SEVERITIES:
                value["severity"] = _SEVERITIES[value["code"]]
            pending += value.values()
        elif isinstance(value, list):
            pending += value
    content["notes"].append({"code": VERSION_1_NOTE_CODE, "message": _MIGRATION_MESSAGE})


def _iter_problems(result: Result, content: dict[str, Any]) -> Iterator[str]:
    targets = _get_assessed_part(content).get("targets")
    if targets == []:
        yield "it has no targets."
    if any(
        isinstance(part, dict) and part.get("models") == []
        for part in [content, *(targets if isinstance(targets, list) else [])]
    ):
        yield "it has no models."
    if "level" not in result.settings:
        yield "its settings have no level."
    yield from _reconcile_fields(result, content, "")


def _reconcile_fields(loaded: Any, stored: Any, key_path: str) -> Iterator[str]:
    """Name each key that validation dropped, and restore the counts that it made into floats."""
    if isinstance(loaded, list):
        for index, (item, source) in enumerate(zip(loaded, stored, strict=True)):
            if isinstance(source, dict):
                yield from _reconcile_fields(item, source, f"{key_path}{index}.")
    elif is_dataclass(loaded) or isinstance(loaded, dict):
        fields = loaded if isinstance(loaded, dict) else vars(loaded)
        for key, value in stored.items():
            if key not in fields:
                name = quote_value(key_path + key)
                yield f"{name} is unknown. If a later calcheck wrote it, upgrade."
            elif type(value) is int:
                fields[key] = value
            else:
                yield from _reconcile_fields(fields[key], value, f"{key_path}{key}.")
        lengths = {len(value) for value in fields.values() if isinstance(value, list)}
        if isinstance(loaded, Curve | DecisionCurve) and len(lengths) > 1:
            yield f"the lists in {key_path.rstrip('.')} differ in length."
