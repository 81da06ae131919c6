"""What `monitor` shows: episodes, periods without outcomes, and the time axis."""

from datetime import date
from pathlib import Path

import numpy as np
import pytest

from calcheck.output.figures import decisions_over_time, over_time
from calcheck.output.figures.time_axis import parse_period_start, to_day_numbers
from tests.pipeline.monitor.hospital import build_date_mask, run_monitor, simulate_wards
from tests.support import write_csv


def simulate_outage():
    data = simulate_wards(1500)
    data["p"][build_date_mask(data, "2023-02-01", "2023-03-01")] = np.nan
    return data


def test_the_terminal_and_report_list_episodes_and_pending_periods(run_cli):
    arguments = [
        "--time=day",
        "--every=quarter",
        "--outcome-delay=92",
        "--threshold=0.2",
        "--no-plots",
    ]
    stdout = " ".join(run_cli("monitor", write_csv(**simulate_outage()), *arguments).stdout.split())
    assert "Missing overall 2023-02-01 2023-02-02 2023-03-01 100.0%" in stdout
    assert "2023-Q4* 378 0 0" in stdout
    report = Path("calcheck-results/monitor/report.md").read_text()
    assert all(title in report for title in ("Episodes", "Alert rate", "Predictions by quarter"))


@pytest.mark.parametrize("figure", [over_time, decisions_over_time])
def test_figures_shade_episodes_and_tick_where_periods_start(figure):
    result = run_monitor(simulate_outage(), threshold=0.2)
    axes = figure.draw_figure(result)
    (span,) = axes.patches
    assert [span.get_x(), span.get_width()] == [to_day_numbers(["2023-02-01"])[0], 28]
    assert list(axes.get_xticks()) == list(
        to_day_numbers([period.start for period in result.periods])
    )


@pytest.mark.parametrize(
    ("label", "day"),
    [
        ("2021-W01", "2021-01-04"),
        ("2021-Q3", "2021-07-01"),
        ("2021-02", "2021-02-01"),
        ("2021", "2021-01-01"),
    ],
)
def test_a_period_label_parses_to_its_first_day(label, day):
    assert parse_period_start(label) == (date.fromisoformat(day) - date(1970, 1, 1)).days
