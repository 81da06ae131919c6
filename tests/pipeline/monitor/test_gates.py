"""Gates on the latest complete period."""

from pathlib import Path

import numpy as np
import pytest

import calcheck
from calcheck.errors import CalcheckError
from tests.pipeline.monitor.hospital import (
    build_date_mask,
    run_monitor,
    select_rows,
    simulate_wards,
)
from tests.support import write_csv


@pytest.mark.parametrize(
    ("days", "delay", "period"), [(365, 0, "2023-Q4"), (340, 0, "2023-Q3"), (365, 100, "2023-Q2")]
)
def test_gates_judge_the_latest_complete_period(days, delay, period):
    result = run_monitor(simulate_wards(1500, days=days), gate="auc>0.5", outcome_delay=delay)
    (check,) = result.gates[0].checks
    (gated,) = (candidate for candidate in result.periods if candidate.period == period)
    assert (result.gated_period, check.subject, result.verdict) == (period, period, "pass")
    assert check.value == gated.metrics.auc


def test_a_period_that_ends_in_a_weekend_is_complete_on_friday():
    data = simulate_wards(1500)
    assert run_monitor(select_rows(data, np.is_busday(data["day"]))).periods[-1].complete


def test_a_subgroup_gate_equals_assess_and_an_absent_ward_is_inconclusive():
    data = simulate_wards(2000)
    data = select_rows(data, ~(build_date_mask(data, "2023-10-01") & (data["ward"] == "B")))
    gates = ["subgroup[ward=A].sensitivity@0.1>0.2", "subgroup[ward=B].sensitivity@0.1>0.2"]
    present, absent = run_monitor(data, by="ward", gate=gates).gates
    rows = select_rows(data, build_date_mask(data, "2023-10-01") & (data["ward"] == "A"))
    expected = calcheck.assess(rows["y"], rows["p"], threshold=0.1)
    assert present.checks[0].value == expected.net_benefit[0].sensitivity
    assert absent.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("missing_rows", "verdict"),
    [
        (slice(100, 150), "pass"),
        (slice(-50, None), "inconclusive"),
        (slice(-500, None), "inconclusive"),
    ],
)
def test_only_missing_predictions_in_the_period_make_its_gates_inconclusive(missing_rows, verdict):
    data = simulate_wards(1500)
    data["p"][missing_rows] = np.nan
    assert run_monitor(data, gate="sensitivity@0.1>0.2").verdict == verdict


def test_without_a_complete_period_no_gate_passes():
    assert run_monitor(simulate_wards(300, days=40), gate="n>=0").verdict == "inconclusive"


def test_a_gate_that_monitor_cannot_judge_is_refused():
    with pytest.raises(CalcheckError, match=r"Use calcheck\.assess\(\)"):
        run_monitor(simulate_wards(100), gate="range.ici<0.1")


@pytest.mark.parametrize(("gate", "code"), [("auc>0.5", 0), ("auc>0.95", 1), ("slope>1", 3)])
def test_exit_codes_and_junit(run_cli, gate, code):
    args = ["--time=day", "--every=year", "--no-plots", "--junit=gates.xml", "--gate", gate]
    assert run_cli("monitor", write_csv(**simulate_wards(1000)), *args).exit_code == code
    assert f'failures="{code == 1:d}" errors="{code == 3:d}"' in Path("gates.xml").read_text()
