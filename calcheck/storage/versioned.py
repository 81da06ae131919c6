"""What the stored JSON files share: a format version, and a check against their dataclass."""

import json
from typing import Any

from pydantic import TypeAdapter, ValidationError

from calcheck.errors import CalcheckError


def check_version(content: Any, max_version: int, name: str, error_prefix: str) -> None:
    """Raise if the JSON `content` of `name` has no format version, or one past `max_version`."""
    version = content.get("schema_version") if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        raise CalcheckError(f"{error_prefix}: it has no schema_version.")
    if version > max_version:
        raise CalcheckError(
            f"{name} has format version {version}, which is newer than this calcheck reads "
            f"({max_version}). Upgrade calcheck."
        )


def validate_content[Stored](
    stored_type: type[Stored], content: Any, error_prefix: str, depth: int | None = None
) -> Stored:
    """Return the JSON `content` as `stored_type`. An error names the location, to `depth` keys."""
    try:
        return TypeAdapter(stored_type).validate_json(json.dumps(content), strict=True)
    except ValidationError as error:
        problem = error.errors()[0]
        location = ".".join(map(str, problem["loc"][:depth]))
        raise CalcheckError(f"{error_prefix}: {location}: {problem['msg']}.") from None
