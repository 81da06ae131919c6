"""The CUSUM signals drift, and nothing else."""

import numpy as np
import pytest

import calcheck
from tests.support import simulate, simulate_drift


@pytest.mark.parametrize(
    ("intercept", "direction"), [(0.6, "underprediction"), (-0.6, "overprediction")]
)
def test_drift_is_signalled_soon_after_it_starts_whatever_the_row_order(intercept, direction):
    outcome, risk, time = simulate_drift(intercept)
    order = np.random.default_rng(0).permutation(len(risk))
    first, second = (
        calcheck.monitor(outcome[rows], risk[rows], time=time[rows], every="year")
        for rows in (order, order[::-1])
    )
    assert first.alarms == second.alarms
    assert first.alarms[0].direction == direction
    assert "2022-01-01" < first.alarms[0].time < "2022-04-01"


def test_the_limits_for_repeated_rows_ignore_row_order():
    outcome, risk = simulate(200)
    patient, order = np.arange(600) // 3, np.random.default_rng(0).permutation(600)
    first, second = (
        calcheck.monitor(
            outcome[patient[rows]],
            risk.round(1)[patient[rows]],
            id=patient[rows] * sign,
            time=2000 + rows // 30,
        )
        for rows, sign in [(order, 1), (order[::-1], -1)]
    )
    assert [chart.limit for chart in first.cusum] == pytest.approx(
        [chart.limit for chart in second.cusum]
    )


def test_drift_is_signalled_among_patients_who_return():
    outcome, risk, time = simulate_drift(1)
    (alarm,) = calcheck.monitor(
        outcome, risk, time=time, id=np.arange(6000) % 300, every="year"
    ).alarms
    assert alarm.time.startswith("2022")


def test_a_change_of_case_mix_raises_no_calibration_alarm():
    outcome, risk = map(
        np.concatenate, zip(simulate(3000), simulate(3000, mean=0, seed=1), strict=True)
    )
    alarms = calcheck.monitor(outcome, risk, time=simulate_drift(0)[2], every="year").alarms
    assert not [alarm for alarm in alarms if alarm.kind != "feed"]
