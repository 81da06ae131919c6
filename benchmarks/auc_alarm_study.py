"""The false alarms and delays of the alarm for a fall in the AUC.

Run `python -m benchmarks.auc_alarm_study RUNS`.
"""

import sys
from zlib import crc32

import numpy as np
from scipy.special import expit

import calcheck
from benchmarks.tables import format_markdown_table

START, CHANGE_DAY, DAY_COUNT, ROWS_PER_DAY = np.datetime64("2022-01-01"), 365, 730, 100
# The standard deviation of the true log odds, which gives an AUC of 0.78.
SD = 1.15
# The later standard deviation, the wards affected, and the design.
SCENARIOS = {
    "no change": (SD, "ABCD", None),
    "case mix: 0.78 to 0.74": (0.92, "ABCD", None),
    "case mix, weights": (0.92, "ABCD", "weights"),
    "case mix, repeated rows": (0.92, "ABCD", "repeated"),
    "case mix, censoring": (0.92, "ABCD", "censoring"),
    "case mix, reference": (0.92, "ABCD", "reference"),
    "0.78 to 0.66": (0.6, "ABCD", None),
    "0.78 to 0.59": (0.32, "ABCD", None),
    "0.78 to 0.59 in one ward": (0.32, "C", None),
    "0.78 to 0.59, weights": (0.32, "ABCD", "weights"),
    "0.78 to 0.59, repeated rows": (0.32, "ABCD", "repeated"),
    "0.78 to 0.59, censoring": (0.32, "ABCD", "censoring"),
    "0.78 to 0.59, reference": (0.32, "ABCD", "reference"),
}


def simulate_arguments(rng, later_sd, wards="ABCD", design=None, stop_day=DAY_COUNT):
    """Return `monitor`'s arguments for a model that stays calibrated, drawn from `rng`.

    In `wards`, the log odds have the standard deviation `later_sd` from `CHANGE_DAY` to `stop_day`.
    """
    count = DAY_COUNT * ROWS_PER_DAY
    day, ward = np.arange(count) // ROWS_PER_DAY, rng.choice(list("ABCD"), count)
    is_changed = (day >= CHANGE_DAY) & (day < stop_day) & np.isin(ward, list(wards))
    sd = np.where(is_changed, later_sd, SD)
    risk = expit(-2.2 - sd**2 / 3 + sd * rng.normal(size=count))
    data = {"day": day, "ward": ward, "risk": risk, "y": rng.random(count) < risk}
    settings = {"outcome": "y", "prediction": "risk", "time": "day", "by": "ward", "every": "year"}
    if design == "weights":  # Low risks are sampled at a third of the rate.
        data["w"] = np.where(risk < 0.1, 3, 1)
        is_sampled = rng.random(count) < 1 / data["w"]
        data = {name: values[is_sampled] for name, values in data.items()}
        settings["weight"] = "w"
    elif design == "repeated":  # A third of the patients, each with a row on three days.
        data["patient"] = np.arange(count)
        data = {name: np.repeat(values[::3], 3) for name, values in data.items()}
        data["day"] = data["day"] + np.arange(len(data["day"])) % 3
        settings["id"] = "patient"
    elif design == "censoring":
        event_time, censoring_time = (
            rng.exponential(-30 / np.log1p(-risk)),
            rng.exponential(60, count),
        )
        data |= {"y": event_time < censoring_time, "t": np.minimum(event_time, censoring_time)}
        settings |= {"follow_up": "t", "at": 30}
    elif design == "reference":
        settings["reference_until"] = "2022-06"
    return {"data": data | {"day": START + data["day"].astype("m8[D]")}, **settings}


def find_auc_alarms(arguments):
    """Return the alarms of `monitor` with `arguments` that report a fall in the AUC."""
    alarms = calcheck.monitor(**arguments).alarms
    return [alarm for alarm in alarms if alarm.direction == "auc_drop" or alarm.auc_after]


def summarise_scenario(name, run_count):
    """Return the table's row for `run_count` runs of the scenario `name`."""
    rng, level = np.random.default_rng(crc32(name.encode())), "C" if "ward" in name else None
    runs = [find_auc_alarms(simulate_arguments(rng, *SCENARIOS[name])) for _ in range(run_count)]
    sole_count = sum([alarm.level for alarm in run] == [level] for run in runs)
    dates = np.array([(run[0].time, run[0].onset) for run in runs if run], "M8[D]")
    days = abs((dates - START).astype(int) - CHANGE_DAY)
    medians = [f"{value:.0f}" for value in np.median(days, axis=0)] if len(days) else ["", ""]
    return [name, run_count, len(dates), sole_count, *medians]


if __name__ == "__main__":
    header = ["Scenario", "Runs", "Alarmed", "Once, in the right rows", "Delay", "Onset error"]
    rows = [summarise_scenario(name, int(sys.argv[1])) for name in SCENARIOS]
    print(format_markdown_table(header, rows))
