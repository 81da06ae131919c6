"""JSON Schemas of the files that users store."""

from typing import Any

from pydantic import TypeAdapter

from calcheck.results.recalibrate import Recalibrator
from calcheck.results.reportable import ReportableResult
from calcheck.results.samplesize import SampleSizeResult
from calcheck.settings.fields import REPEATABLE_SETTINGS, Settings

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_ANNOTATIONS = ("title", "description", "default")


def build_json_schema(name: str) -> dict[str, Any]:
    """Return the JSON Schema for `name`, which is `config`, `result` or `recalibrator`."""
    if name == "config":
        return _DIALECT | _build_config_schema()
    results = ReportableResult | SampleSizeResult
    adapter: TypeAdapter[Any] = TypeAdapter(results if name == "result" else Recalibrator)
    return _DIALECT | adapter.json_schema()


def _build_config_schema() -> dict[str, Any]:
    """Relax `Settings` as a config does: a scalar for a list, numbers as labels, and null."""
    schema = TypeAdapter(Settings).json_schema()
    properties = schema["properties"]
    scalar = {"type": ["string", "number", "boolean", "null"]}
    for name, entry in properties.items():
        if name in REPEATABLE_SETTINGS:
            item = scalar if entry["items"] == {"type": "string"} else entry["items"]
            array_schema = {"type": entry.pop("type"), "items": item}
            entry.pop("items")
            entry["anyOf"] = [array_schema, item]
        elif {"type": "string"} in entry.get("anyOf", []):
            entry["anyOf"] = [scalar]
        # An empty key means the default.
        if {"type": "null"} not in entry.get("anyOf", []):
            constraints = {
                keyword: entry.pop(keyword)
                for keyword in list(entry)
                if keyword not in _ANNOTATIONS
            }
            entry["anyOf"] = [constraints, {"type": "null"}]
    durations = {"type": ["string", "array"], "items": {"type": "string"}}  # Beside `origin`.
    properties["at"]["anyOf"].append(durations)
    schema["type"] = ["object", "null"]
    properties |= {name.replace("_", "-"): entry for name, entry in properties.items()} | {
        "gates": properties["gate"]
    }
    return schema
