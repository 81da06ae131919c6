"""Outcomes that are not yet due or not yet recorded, and the summaries that need none."""

import numpy as np
import pytest

from calcheck.errors import CalcheckError
from tests.pipeline.monitor.hospital import build_date_mask, run_monitor, simulate_wards
from tests.support import list_codes


def test_outcome_delay_excludes_pending_outcomes_coded_0():
    data = simulate_wards()
    is_late = build_date_mask(data, "2023-10-01")
    data["y"][is_late] = 0
    assert run_monitor(data).alarms
    result = run_monitor(data, outcome_delay=92, threshold=0.2)
    last, log_odds = result.periods[-1], np.log(data["p"] / (1 - data["p"]))
    first = log_odds[~build_date_mask(data, "2023-04-01")]
    assert result.alarms == []
    assert result.overall.n == result.input.rows_used == (~is_late).sum()
    assert [period.complete for period in result.periods] == [True, True, True, False]
    assert (last.n, last.volume, last.outcomes_not_due) == (0, is_late.sum(), is_late.sum())
    assert last.mean_prediction == last.predictions.mean == pytest.approx(data["p"][is_late].mean())
    assert last.predictions.flagged[0].share == pytest.approx((data["p"][is_late] >= 0.2).mean())
    shift = (log_odds[is_late].mean() - first.mean()) / first.std()
    assert last.predictions.shift == pytest.approx(shift)


@pytest.mark.parametrize(
    ("delayed_outcome", "proportion", "since", "wards"),
    [
        (0, 1, "2023-12-22", "ABCD"),
        (0, 0.5, "2023-09-01", "ABCD"),
        (1, 0.45, "2023-09-01", "ABCD"),
        (0, 0.8, "2023-11-01", "B"),
    ],
)
def test_one_outcome_recorded_sooner_raises_no_alarm(delayed_outcome, proportion, since, wards):
    data = simulate_wards(8000)
    is_late = (
        build_date_mask(data, since)
        & np.isin(data["ward"], list(wards))
        & (data["y"] == delayed_outcome)
    )
    data["y"][is_late & (np.random.default_rng(1).random(8000) < proportion)] = np.nan
    result = run_monitor(data, by="ward")
    assert result.alarms == []
    assert "outcomes_incomplete" in list_codes(result.notes)
    assert result.periods[0].set_aside == 0


def test_a_constant_proportion_of_missing_outcomes_hides_no_drift():
    data, rng = simulate_wards(), np.random.default_rng(1)
    odds = data["p"] / (1 - data["p"]) * np.where(build_date_mask(data, "2023-07-01"), 2.5, 1)
    data["y"] = (rng.random(4000) < odds / (1 + odds)).astype(float)
    data["y"][rng.random(4000) < 0.3] = np.nan
    result = run_monitor(data)
    assert result.alarms[0].direction == "underprediction"
    assert all(period.complete and not period.set_aside for period in result.periods)


def test_predictions_of_a_few_patients_without_outcomes_are_not_disclosed():
    data = simulate_wards(1000)
    data["y"][[0, -1]] = np.nan
    data["day"][-1] = np.datetime64("2024-01-02")
    first, *_, last = run_monitor(data, threshold=0.2).periods
    assert first.predictions.mean == pytest.approx(first.mean_prediction)
    assert (last.volume, last.mean_prediction, last.predictions.flagged) == (1, None, [])


def test_a_delay_longer_than_the_file_is_refused():
    with pytest.raises(CalcheckError, match="100 within the outcome_delay="):
        run_monitor(simulate_wards(100), outcome_delay=400)
