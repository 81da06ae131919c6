"""The gate that represents the setting `fail_on_alarm` in the overall verdict."""

from collections.abc import Sequence

from calcheck.results.gates import ALARM_GATE_EXPRESSION, Gate, GateCheck, Verdict
from calcheck.results.monitor import Alarm
from calcheck.stats.estimate import Estimate


def build_alarm_gate(alarms: Sequence[Alarm]) -> Gate:
    """Return a gate that fails if any of `alarms` had not ended before the `since` date."""
    alarm_count = sum(not alarm.past for alarm in alarms)
    verdict: Verdict = "fail" if alarm_count else "pass"
    value = Estimate(alarm_count, alarm_count, alarm_count)
    check = GateCheck(subject="alarms", value=value, verdict=verdict)
    return Gate(
        expression=ALARM_GATE_EXPRESSION, verdict=verdict, minimum=None, maximum=0, checks=[check]
    )
