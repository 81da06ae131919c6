"""The calcheck.yaml that `init` writes."""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import yaml

from calcheck.cohort.inspection import FileInspection
from calcheck.results.base import Context
from calcheck.settings.fields import DATA, SETTINGS, Settings, get_choices, list_settings_in
from calcheck.text import format_list, strip_control_characters


def render_config_template(settings: Settings, inspection: FileInspection) -> str:
    """Return YAML with the known `settings` and the columns that `inspection` detected.

    Settings that the user must still decide are comments.
    """
    values = {name: getattr(settings, name) for name in list_settings_in(DATA)}
    values = {name: value for name, value in values.items() if value != SETTINGS[name].default}
    lines = ["# Run `calcheck assess` in this folder. Flags override these settings."]
    if inspection.problem:
        lines.append(f"# TO SETTLE: {inspection.problem}")
        lines.append("# A flag such as --event 2 is written here as `event: 2`.")
    if (path := values.pop("data", "-")) != "-":
        lines.append(_format_yaml_entry("data", path))
    candidates_by_role = {"outcome": inspection.outcomes, "prediction": inspection.predictions}
    for role, candidates in candidates_by_role.items():
        if configured := values.pop(role, candidates[0] if len(candidates) == 1 else None):
            lines.append(_format_yaml_entry(role, configured))
        elif role == "outcome" or not settings.model:
            options = format_list(map(strip_control_characters, candidates), conjunction="or")
            lines.append(f"{role}:  # Choose: {options or 'no column looks like one'}.")
    if inspection.id:
        values["id"] = inspection.id
    lines += [_format_yaml_entry(name, value) for name, value in values.items()]
    has_follow_up_setting = settings.follow_up or settings.complete_follow_up
    if inspection.problem and inspection.follow_ups and not has_follow_up_setting:
        lines += _format_follow_up_options(inspection.follow_ups)
    lines += ["", "# The context, which the summary and the report repeat."]
    for name in (field.name for field in fields(Context)):
        configured, description = getattr(settings, name), SETTINGS[name].metadata["description"]
        hint = format_list(get_choices(name), conjunction="or") or description
        lines.append(_format_yaml_entry(name, configured) if configured else f"{name}:  # {hint}")
    if not settings.guides_treatment:
        lines.append(_format_yaml_entry("guides_treatment", False))
    lines += [
        "",
        "# Optional; decide these before you see the results.",
        "# threshold: [0.1]         # Risks at which you would treat.",
        "# risk_range: [0.05, 0.3]  # The clinically relevant range.",
        "# by: [sex]                # Subgroups.",
        "# slope_width: 0.3         # The precision that the study needs.",
        "# gates: ['slope>=0.8']    # Your own conditions, which set the exit code.",
    ]
    return "\n".join(lines) + "\n"


def _format_follow_up_options(columns: Sequence[str]) -> list[str]:
    first, *others = map(strip_control_characters, columns)
    alternatives = f"  # Or {format_list(others, conjunction='or')}." if others else ""
    return [
        "",
        "# If some patients were not followed to the horizon, set these.",
        f"# {_format_yaml_entry('follow_up', first)}{alternatives}",
        "# at:  # The horizon of the predicted risks, in that column's unit.",
        "# competing: []  # Any statuses that rule out the event, such as death.",
        "# If every outcome is known at the horizon, set this instead.",
        "# complete_follow_up: true",
    ]


def _format_yaml_entry(name: str, value: Any) -> str:
    if isinstance(value, tuple):
        value = list(value) if len(value) > 1 else value[0]
    text: str = yaml.safe_dump({name: value}, allow_unicode=True, width=math.inf)
    return text.rstrip("\n")
