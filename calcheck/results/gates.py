"""The verdicts of the user's gates."""

from dataclasses import dataclass
from math import inf
from typing import Literal

from calcheck.stats.estimate import Estimate

ALARM_GATE_EXPRESSION = "fail_on_alarm"
"""The expression of the gate that represents the setting `fail_on_alarm`."""

Verdict = Literal["pass", "fail", "inconclusive"]


@dataclass(frozen=True, kw_only=True)
class GateCheck:
    """A gate applied to one model, subgroup or count."""

    subject: str
    value: Estimate
    verdict: Verdict

    def __bool__(self) -> bool:
        return self.verdict == "pass"


@dataclass(frozen=True, kw_only=True)
class Gate:
    """A user's condition. Its verdict is the worst of its checks, unless `reason` says why not."""

    expression: str
    verdict: Verdict
    minimum: float | None
    maximum: float | None
    checks: list[GateCheck]
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    @property
    def deciding_check(self) -> GateCheck:
        """Of the checks with the gate's verdict, the one that is furthest from meeting it."""

        def compute_margin(check: GateCheck) -> float:
            pairs = [(check.value.upper, self.minimum), (self.maximum, check.value.lower)]
            return min(
                (
                    upper - lower
                    for upper, lower in pairs
                    if upper is not None and lower is not None
                ),
                default=inf,
            )

        matching = [check for check in self.checks if check.verdict == self.verdict]
        return min(matching or self.checks, key=compute_margin)
