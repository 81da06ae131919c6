"""In each sampling design, `monitor` signals a change only, and a rerun keeps the signal."""

import pytest

from benchmarks.alarm_designs import DESIGNS
from benchmarks.alarm_study import compare_reruns, simulate_false_alarms

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("design", DESIGNS)
def test_a_rerun_keeps_earlier_signals(design):
    signals, mismatches = compare_reruns(design, 3, 20_000)
    assert signals
    assert not mismatches


def test_false_alarms_are_rare():
    runs = [run for design in DESIGNS for run in simulate_false_alarms(design, 1, 10_000)]
    assert sum(bool(alarms) for alarms in runs) <= 1
