"""The tables of the replay of update policies."""

from collections.abc import Iterator, Sequence

from calcheck.messages.numbers import format_estimate, format_exact_percent
from calcheck.messages.replay import describe_saved_update, format_policy_label
from calcheck.output.document import Section, TextTable
from calcheck.results.recalibrate import RecalibrateResult
from calcheck.results.replay import POLICY_MEASURES, Policy, PolicyDifference, Replay
from calcheck.stats.measures.registry import MEASURES

_DIFFERENCE_DECIMALS = 4
_NET_BENEFIT_LEGEND = "NB is the net benefit of treating at that risk or above."


def iter_replay_sections(result: RecalibrateResult, *, with_details: bool) -> Iterator[Section]:
    """Yield the policies of any replay in `result`; `with_details`, also every update."""
    if (replay := result.replay) is None:
        return
    corner = f"({format_exact_percent(result.settings['level'])} CI)"
    legend = [_NET_BENEFIT_LEGEND] if replay.policies[0].net_benefit else []
    table = _build_policies_table(replay, corner)
    yield Section("Update policies", [table, *legend], is_collapsed=False)
    differences, description = (
        _build_differences_table(replay, corner),
        describe_saved_update(replay),
    )
    yield Section("Differences between policies", [differences, description], is_collapsed=False)
    if with_details:
        yield Section("Updates in the replay", [_build_updates_table(replay)])


def _build_policies_table(replay: Replay, corner: str) -> TextTable:
    policies = replay.policies
    rows = [["Updates", *(f"{len(policy.updates):,}" for policy in policies)]]
    for key in POLICY_MEASURES:
        measure = MEASURES[key]
        cells = (format_estimate(getattr(policy, key), measure.decimals) for policy in policies)
        rows.append([measure.label.partition(" (")[0], *cells])
    header = [corner, *(format_policy_label(policy.name, replay.every) for policy in policies)]
    return TextTable(header, rows + _build_net_benefit_rows(policies, 3))


def _build_differences_table(replay: Replay, corner: str) -> TextTable:
    rows = []
    for pair in replay.differences:
        first, second = (format_policy_label(n, replay.every) for n in (pair.first, pair.second))
        if pair.verdict == "unchanged":
            rows.append([f"{first} minus {second.lower()}: the same risks"])
            continue
        rows.append([f"{first} minus {second.lower()}: {pair.verdict}"])
        for key in ("brier", "log_loss"):
            value = format_estimate(getattr(pair, key), _DIFFERENCE_DECIMALS)
            rows.append([MEASURES[key].label, value])
        rows += _build_net_benefit_rows([pair], _DIFFERENCE_DECIMALS)
    return TextTable(["Measure", f"Difference {corner}"], rows)


def _build_net_benefit_rows(
    columns: Sequence[Policy | PolicyDifference], decimals: int
) -> list[list[str]]:
    return [
        [
            f"NB at {format_exact_percent(entries[0].threshold)}",
            *(format_estimate(entry.value, decimals) for entry in entries),
        ]
        for entries in zip(*(column.net_benefit for column in columns), strict=True)
    ]


def _build_updates_table(replay: Replay) -> TextTable:
    _, scheduled, after_alarm = replay.policies
    rows = [
        [
            update.date,
            f"{update.fitted_from} to {update.fitted_until}",
            f"{update.n:,}",
            "yes" if update in after_alarm.updates else "",
        ]
        for update in scheduled.updates
    ]
    return TextTable(["In use from", "Fitted on", "Rows", "After an alarm"], rows)
