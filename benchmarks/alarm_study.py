"""The power, delay and false alarms of `monitor`."""

from itertools import repeat
from typing import NamedTuple
from zlib import crc32

import numpy as np
from scipy.special import expit

from benchmarks import alarm_designs
from benchmarks.alarm_designs import DESIGNS, MEAN, SD, WARDS, extract_rows
from benchmarks.tables import format_markdown_table
from calcheck.cohort.arguments import read_cohort_from_arguments
from calcheck.cohort.columns.groups import Grouping
from calcheck.pipeline.monitor import detection
from calcheck.pipeline.monitor.chart_input import ChartInput
from calcheck.pipeline.monitor.drift_alarms import find_drift_alarms
from calcheck.settings.fields import Settings
from calcheck.stats.design import Design
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.sample import Sample

START, CHANGE, RECOVERY = np.array(["2022-01-01", "2023-07-01", "2023-09-01"], "M8[D]")
DAY_COUNT, ROW_COUNT = 730, 24_000
DESIGN_ROW_COUNT = 60_000
# The change, and the kind and ward that should be reported.
CHANGES = {
    "doubled odds": ("level", None),
    "halved odds": ("level", None),
    "halved slope": ("slope", None),
    "shuffled scores": ("discrimination", None),
    "tripled odds in one ward": ("level", "C"),
    "doubled odds for two months": ("level", None),
    "odds times 1.3": ("level", None),
}


class HospitalData(NamedTuple):
    """The columns of one simulated data set."""

    outcome: np.ndarray
    risk: np.ndarray
    day: np.ndarray
    ward: np.ndarray


def simulate_hospital(change, rng):
    """Return 24 months of 1,000 patients in 8 wards from `rng`; `change` affects the last six."""
    day = START + (np.arange(ROW_COUNT) * DAY_COUNT // ROW_COUNT).astype("m8[D]")
    ward, is_after_change = rng.integers(len(WARDS), size=ROW_COUNT), day >= CHANGE
    predicted_log_odds = rng.normal(MEAN, SD, ROW_COUNT)
    if change == "case mix":
        predicted_log_odds[is_after_change] += 1
    true_log_odds = predicted_log_odds.copy()
    odds_ratio, is_affected = {
        "doubled odds": (2, is_after_change),
        "halved odds": (0.5, is_after_change),
        "odds times 1.3": (1.3, is_after_change),
        "tripled odds in one ward": (3, is_after_change & (ward == WARDS.index("C"))),
        "doubled odds for two months": (2, is_after_change & (day < RECOVERY)),
    }.get(change, (1, is_after_change))
    true_log_odds[is_affected] += np.log(odds_ratio)
    if change == "halved slope":  # The event rate stays at 15%.
        true_log_odds[is_after_change] = -1.9 + (predicted_log_odds[is_after_change] - MEAN) / 2
    if change == "shuffled scores":
        predicted_log_odds[is_after_change] = rng.permutation(predicted_log_odds[is_after_change])
    return HospitalData(
        rng.random(ROW_COUNT) < expit(true_log_odds), expit(predicted_log_odds), day, ward
    )


def detect_alarms(data, *, wards, **settings):
    """Return the alarms for `data` under `settings`, also monitoring each ward if `wards`."""
    sample = Sample.from_arrays(Outcome(data.outcome), data.risk, Design(len(data.risk)))
    groupings = [Grouping("ward", WARDS, data.ward)] if wards else []
    return find_drift_alarms(
        ChartInput(sample, data.day, "day", groupings), Settings(**settings)
    ).alarms


def simulate_change_detection(change, run_count):
    """Return the power table's row for `change` over `run_count` runs, counting later alarms."""
    rng = np.random.default_rng(crc32(change.encode()))
    correct_alarms, detected_count, sole_alarm_count = [], 0, 0
    for _ in range(run_count):
        alarms = detect_alarms(simulate_hospital(change, rng), wards=True)
        later_alarms = [alarm for alarm in alarms if alarm.time >= str(CHANGE)]
        matching = [alarm for alarm in later_alarms if (alarm.kind, alarm.level) == CHANGES[change]]
        detected_count += bool(later_alarms)
        sole_alarm_count += bool(matching) and len(alarms) == 1
        correct_alarms += matching[:1]
    onset, time = (
        (np.array([getattr(alarm, key) for alarm in correct_alarms], "M8[D]") - CHANGE).astype(int)
        for key in ("onset", "time")
    )
    counts = detected_count, len(correct_alarms), sole_alarm_count
    delays = f"{np.median(time):.0f}", f"{np.median(abs(onset)):.0f}"
    ended_proportion = np.mean([alarm.ended is not None for alarm in correct_alarms])
    proportions = (f"{count / run_count:.0%}" for count in counts)
    return [change, *proportions, *delays, f"{ended_proportion:.0%}"]


def build_arguments(design, columns):
    """Return the keyword arguments of `calcheck.monitor` for the `columns` of `design`."""
    arguments = columns | DESIGNS[design][1]
    arguments["time"] = alarm_designs.START + arguments.pop("day").astype("m8[D]")
    arguments["by"] = {"ward": arguments.pop("ward")}
    arguments["prediction"] = arguments.pop("risk")
    return arguments


def detect_design_alarms(design, columns):
    """Return the alarms of every kind for the `columns` of `design`, without assessing periods."""
    cohort, settings = read_cohort_from_arguments("monitor", None, build_arguments(design, columns))
    return detection.detect_alarms(cohort, settings).alarms


def simulate_false_alarms(design, run_count, row_count=DESIGN_ROW_COUNT):
    """Return the alarms of each of `run_count` runs of `design`, with about `row_count` rows.

    A signal depends only on earlier rows, so one run on five years stands for all its reruns.
    """
    rng, draw = np.random.default_rng(crc32(design.encode())), DESIGNS[design][0]
    return [detect_design_alarms(design, draw(rng, row_count)) for _ in range(run_count)]


def count_false_alarms(design, run_count):
    """Return the false-alarm table's row for `run_count` runs of `design`."""
    kinds = [{alarm.kind for alarm in run} for run in simulate_false_alarms(design, run_count)]
    groups = {"level", "slope"}, {"discrimination"}, {"feed"}
    counts = [sum(bool(run & group) for run in kinds) for group in groups]
    return [design, run_count, *counts, f"{np.mean([bool(run) for run in kinds]):.1%}"]


def compare_reruns(design, rerun_count, row_count=DESIGN_ROW_COUNT):
    """Return the signals in the last of `rerun_count` extracts of `design`, and the mismatches.

    Predicted odds are divided by 3 in the third year, to cause signals. A mismatch is a signal
    of an earlier extract that the last one lacks.
    """
    columns = DESIGNS[design][0](np.random.default_rng(crc32(design.encode())), row_count)
    risk = columns["risk"]
    columns["risk"] = np.where(columns["day"] // 365 == 2, risk / (3 - 2 * risk), risk)
    *earlier, last = (
        {
            (alarm.time, alarm.level, alarm.direction)
            for alarm in detect_design_alarms(design, extract_rows(columns, day_count))
        }
        for day_count in [
            *np.linspace(750, 1400, rerun_count - 1, dtype=int),
            alarm_designs.DAY_COUNT,
        ]
    )
    return last, [signal for signals in earlier for signal in signals - last]


def print_alarm_tables(executor, run_count):
    header = ["Change", "Caught", "Right kind and ward", "And no other alarm"]
    header += ["Delay (days)", "Onset error (days)", "Ended"]
    rows = executor.map(simulate_change_detection, CHANGES, repeat(run_count))
    print(format_markdown_table(header, rows))
    header = ["Design", "Runs", "Calibration", "Discrimination", "Feed", "Any false alarm"]
    print(
        format_markdown_table(header, executor.map(count_false_alarms, DESIGNS, repeat(run_count)))
    )


def print_rerun_table(executor, run_count):
    results = executor.map(compare_reruns, DESIGNS, repeat(max(run_count // 20, 2)))
    rows = [[design, *map(len, result)] for design, result in zip(DESIGNS, results, strict=True)]
    print(format_markdown_table(["Design", "Signals", "Removed or redated"], rows))
