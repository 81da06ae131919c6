"""The table of gates."""

from collections.abc import Sequence
from dataclasses import replace

from calcheck.messages.numbers import format_estimate
from calcheck.output.document import Section, TextTable
from calcheck.results.gates import Gate, GateCheck


def build_gates_section(
    gates: Sequence[Gate], gate_on: str | None, *, is_brief: bool = False
) -> Section:
    """Return `gates`, judged on `gate_on`, with every check or, if `is_brief`, the deciding one."""
    rows = []
    for gate in map(_keep_deciding_check, gates) if is_brief else gates:
        if len(gate.checks) > 1:
            rows.append([gate.verdict.upper(), gate.expression, ""])
            for check in gate.checks:
                rows.append([f"  {check.verdict}", f"  {check.subject}", format_check_value(check)])
        else:
            (check,) = gate.checks
            label = gate.expression + ("" if check.subject == "overall" else f" ({check.subject})")
            rows.append([gate.verdict.upper(), label, format_check_value(check)])
    reasons = dict.fromkeys(gate.reason for gate in gates if gate.reason)
    table = TextTable(["Verdict", "Gate", "Value"], rows)
    return Section(f"Gates, judged on the {gate_on}" if gate_on else "Gates", [table, *reasons])


def format_check_value(check: GateCheck) -> str:
    """Return the value of `check`: a count, an estimate with its interval, or "undefined"."""
    value = check.value.estimate
    if isinstance(value, int):
        return f"{value:,}"
    return "undefined" if value is None else format_estimate(check.value, 3)


def _keep_deciding_check(gate: Gate) -> Gate:
    if len(gate.checks) == 1:
        return gate
    check = gate.deciding_check
    match_count = sum(other.verdict == check.verdict for other in gate.checks)
    subject = f"{match_count} of {len(gate.checks)} {check.verdict}; {check.subject}"
    return replace(gate, checks=[replace(check, subject=subject)])
