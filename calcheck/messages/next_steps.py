"""What to do about each alarm. A feed is repaired, and a cause found, before any update."""

from collections.abc import Sequence

from calcheck.messages.labels import get_episode_label
from calcheck.results.monitor import Alarm
from calcheck.settings.names import Metavar, format_command, format_setting

_FEED_STEPS = {
    "missing": "Check the scoring service and its inputs.",
    "stuck": "Check whether the scoring service is returning a default value.",
    "stopped": "Check the export, and whether the model is still running there.",
    "score_shift": "Check the model's inputs, units and version before anyone acts on its scores.",
    "volume": "Check the export's filters and sources, and who is being scored.",
    "duplicated": "Check the load, remove any repeated rows, and run again.",
    "outcomes_stopped": "Check the supply of outcomes, as drift cannot be seen without them.",
}


def describe_next_step(alarm: Alarm, alarms: Sequence[Alarm]) -> str:
    """Return a sentence on what to do about `alarm`, given all the `alarms` of its run."""
    if alarm.direction == "outcomes_pending":
        setting = format_setting("outcome_delay", round(alarm.size or 0) or Metavar("DAYS"))
        return f"If outcomes take time to arrive, give {setting}; otherwise check their supply."
    if alarm.direction == "stale":
        setting = format_setting("as_of", Metavar("DATE"))
        return f"Check the job that makes the extract; if it is meant to be old, give {setting}."
    if alarm.kind == "feed":
        return _FEED_STEPS[alarm.direction]
    if alarm.treatment_threshold is not None:
        setting = format_setting("treated", Metavar("COLUMN"))
        return f"Do not update the model yet; if alerts lead to treatment, give {setting}."
    if alarm.kind == "discrimination" or alarm.auc_after is not None:
        return "Check the model's inputs and the case mix; recalibration cannot restore ranking."
    if any(other.kind == "feed" and _can_explain(other, alarm) for other in alarms):
        return "Deal with the feed alarm first, as it may be the cause."
    return (
        "Look for a change in inputs, outcome recording or treatment. "
        f"Consider {format_command('recalibrate')} only once those are ruled out."
    )


def list_next_steps(alarms: Sequence[Alarm]) -> list[str]:
    """Return each distinct step for the open `alarms`, after the labels of its episodes."""
    labels_by_step: dict[str, dict[str, None]] = {}
    for alarm in sorted(alarms, key=lambda alarm: alarm.kind != "feed"):
        if alarm.ended is None and not alarm.past:
            labels = labels_by_step.setdefault(describe_next_step(alarm, alarms), {})
            labels[get_episode_label(alarm.kind, alarm.direction)] = None
    return [f"{', '.join(labels)}: {step}" for step, labels in labels_by_step.items()]


def _can_explain(feed_alarm: Alarm, alarm: Alarm) -> bool:
    """Return whether `feed_alarm` is open, in a subgroup that may share rows with `alarm`'s."""
    is_disjoint = feed_alarm.column == alarm.column and feed_alarm.level != alarm.level
    is_absence = feed_alarm.direction in {"stopped", "stale"}
    return feed_alarm.ended is None and not is_disjoint and not is_absence
