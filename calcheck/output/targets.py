"""Access to the targets of a result, and the selection of those that are shown."""

from collections.abc import Mapping, Sequence
from typing import Any

from calcheck.results.base import Result
from calcheck.results.targets import MultiTargetResult, TargetAssessments, TargetResult
lazy from calcheck.messages.targets import format_target_count, select_worst_targets
lazy from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult

type TargetedResult = MultiTargetResult | MultiTargetRecalibrateResult

MAX_SHOWN_TARGETS = 12
"""The number of panels in a figure, and of targets with details in a report."""


def get_target_assessments(result: Result) -> TargetAssessments | None:
    """Return the assessments of several targets in `result` or in its evaluation, if it has any.

    Compare the return value with None, as a result whose gate failed is falsy.
    """
    source = getattr(result, "evaluation", result)
    return source if isinstance(source, TargetAssessments) else None


def list_targets(result: TargetedResult) -> list[TargetResult]:
    """Return the targets of `result`, or of its evaluation."""
    return (result if isinstance(result, MultiTargetResult) else result.evaluation).targets


def select_shown_targets(
    targets: Sequence[TargetResult], settings: Mapping[str, Any], max_count: int = MAX_SHOWN_TARGETS
) -> tuple[list[TargetResult], str]:
    """Return up to `max_count` of `targets`, and a sentence that says so if any are omitted.

    The worst are selected, at the confidence level in `settings`.
    """
    shown = select_worst_targets(targets, settings["level"], max_count)
    if len(shown) == len(targets):
        return shown, ""
    return shown, f"Shown: the {len(shown)} worst of {format_target_count(targets)}."
