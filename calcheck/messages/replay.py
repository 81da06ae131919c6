"""Sentences about the replay of update policies."""

from collections.abc import Iterator, Mapping
from typing import Any

from calcheck.messages.numbers import format_estimate, format_exact_percent
from calcheck.results.notes import Note
from calcheck.results.replay import MIN_OUTCOME_COUNT, TARGET_OUTCOME_COUNT, PolicyName, Replay
from calcheck.settings.fields import Settings
from calcheck.settings.names import Metavar, format_setting
from calcheck.text import format_count


def format_policy_label(name: PolicyName, every: str) -> str:
    """Return the short label of the policy `name`, for periods of the unit `every`."""
    return {"never": "Never", "scheduled": f"Each {every}", "after_alarm": "After an alarm"}[name]


def _describe_policy(name: PolicyName, every: str) -> str:
    label = format_policy_label(name, every).lower()
    return "never updating" if name == "never" else f"updating {label}"


def describe_policy_choice(replay: Replay) -> list[str]:
    """Return the headline of `replay`: the choice, its evidence, and the numbers of updates."""
    _, scheduled, after_alarm = replay.policies
    counts = (
        f"Updating each {replay.every} took {format_count(len(scheduled.updates), 'update')}, and "
        f"updating after an alarm took {len(after_alarm.updates) or 'none'}."
    )
    return [_describe_choice(replay), _describe_evidence(replay), counts]


def _describe_choice(replay: Replay) -> str:
    choices, every = replay.choices, replay.every
    names = [_describe_policy(name, every) for name in choices]
    if len(choices) == 1:
        return f"Choose {names[0]}: on this history, it gave the most accurate risks."
    if len(choices) == len(replay.policies):
        return f"The data cannot tell whether to update never, each {every}, or after an alarm."
    if choices == ["never", "after_alarm"] and not replay.policies[-1].updates:
        return (
            f"Choose updating only after an alarm: on this history, updating each {every} gave "
            "less accurate risks than the unchanged model."
        )
    (beaten,) = (policy.name for policy in replay.policies if policy.name not in choices)
    return (
        f"Choose {names[0]} or {names[1]}: the data cannot tell them apart, and "
        f"{_describe_policy(beaten, every)} gave less accurate risks on this history."
    )


def _describe_evidence(replay: Replay) -> str:
    clauses = [
        f"{format_estimate(pair.log_loss, 4)} when {_describe_policy(pair.first, replay.every)}"
        for pair in replay.differences
        if pair.second == "never" and pair.verdict != "unchanged"
    ]
    if not clauses:
        return "No update changed any risk."
    return f"Against never updating, the log loss changed by {', and by '.join(clauses)}."


def iter_replay_notes(replay: Replay, failed_count: int, settings: Settings) -> Iterator[Note]:
    """Yield the notes of `replay` under `settings`, in which `failed_count` fits did not exist."""
    if settings.outcome_delay is None and not replay.delay_days:
        yield Note(
            "replay_without_delay",
            "The replay assumes that each outcome was known by the next day. If outcomes take "
            f"longer, it overstates the gain from updating: add "
            f"{format_setting('outcome_delay', Metavar('DAYS'))}.",
            "warning",
        )
    if failed_count:
        yield Note(
            "replay_failed_fits",
            f"No {settings.method} update existed on {format_count(failed_count, 'date')} of the "
            "replay, so the risks in use were kept.",
            "warning",
        )
    values = [entry.value for policy in replay.policies for entry in policy.net_benefit]
    values += [policy.brier for policy in replay.policies]
    changes = [change for policy in replay.policies for change in policy.log_loss_changes]
    if None in changes or any(value.estimate is None for value in values):
        yield Note(
            "replay_withheld",
            "Some values of the replay are withheld, because subtraction would give the outcomes "
            "of a few patients.",
        )


def describe_saved_update(replay: Replay) -> str:
    """Return how the saved update differs from those of `replay`."""
    latest = replay.policies[1].updates[-1]
    return (
        "The saved update, below, is fitted on all dates. The policies use only recent rows: the "
        f"last update used {latest.fitted_from} to {latest.fitted_until}. To do likewise, select "
        f"the latest rows with {format_setting('where')}."
    )


def describe_replay_methods(replay: Replay, settings: Mapping[str, Any]) -> str:
    """Return the paragraph on how `replay` was computed under the recorded `settings`."""
    return (
        f"The history was replayed under three policies: never updating, updating each "
        f"{replay.every}, and updating at the start of the {replay.every} after an alarm. An "
        f"outcome counted as known {format_count(replay.delay_days + 1, 'day')} after its row's "
        f"date. Each update was fitted to the original risks of the latest known rows, from at "
        f"least one whole {replay.every} and back until they held {TARGET_OUTCOME_COUNT} patients "
        f"with each outcome; none was fitted with fewer than {MIN_OUTCOME_COUNT}. Alarms came from "
        "an e-process for the level and slope of the risks in use, in all patients, restarted at "
        "each update with a false-alarm probability of at most "
        f"{format_exact_percent(settings['false_alarm'])}. Each paired difference has the wider "
        "of its interval over patients and one from successive differences between periods. The "
        "replay assumes that other risks would not have changed the outcomes."
    )
