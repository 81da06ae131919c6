"""False alarms over five years, and delays, of the feed alarms that need no outcomes.

Run `python -m benchmarks.feed_study [RUN_COUNT] [SEED]`. Each run draws its own parameters.
A signal depends only on earlier rows, so one look at the end counts the alarms of every rerun.
"""

import sys

import numpy as np

from benchmarks.tables import format_markdown_table
from calcheck.cohort.arguments import read_cohort_from_arguments
from calcheck.pipeline.monitor.duplicated_loads import find_duplicated_loads
from calcheck.pipeline.monitor.feed_alarms import find_feed_alarms
from calcheck.pipeline.monitor.feed_streams import build_feed_streams

START = np.datetime64("2021-01-01")
FAULT_DAYS = 42
ROUTINE_PATTERNS = [
    "steady",
    "seasons",
    "weekends",
    "holidays",
    "growth",
    "launch",
    "case mix",
    "repeated rows",
    "rounded scores",
    "points score",
    "weekly dates",
    "monthly dates",
]
DIRECTION_BY_FAULT = {
    "mean up": "score_shift",
    "mean down": "score_shift",
    "spread halved": "score_shift",
    "spread doubled": "score_shift",
    "collapse": "volume",
    "surge": "volume",
    "loaded twice": "duplicated",
    "replayed": "duplicated",
}


def convert_to_dates(days):
    """Return the dates that are `days` after `START`."""
    return START + np.asarray(days).astype("m8[D]")


def simulate_feed(rng, patterns=(), day_count=1826, daily_rate=100):
    """Return the rows of a fault-free feed with the routine `patterns` and a partial last day."""
    day = np.arange(day_count)
    rate, mean = np.full(day_count, float(daily_rate)), np.zeros(day_count)
    if "seasons" in patterns:
        season = np.sin(2 * np.pi * (day / 365 + rng.random()))
        rate *= 1 + rng.uniform(0.2, 0.5) * season
        mean += rng.uniform(0.1, 0.5) * season
    if "weekends" in patterns:
        is_weekend = ~np.is_busday(convert_to_dates(day))
        rate[is_weekend] *= rng.choice([0, 0.1, 0.3, 0.6])
        mean[is_weekend] += rng.uniform(0, 0.8)
    if "holidays" in patterns:
        rate[(day + 9) % 365 < 14] *= rng.choice([0, 0.4, 0.6])
        rate[(day - 95) % 365 < 4] *= 0.1
        rate[(day - 210) % 365 < 35] *= rng.uniform(0.5, 0.8)
    if "growth" in patterns:
        rate *= rng.uniform(0.7, 1.8) ** ((day - day_count / 2) / 365)
    if "launch" in patterns:
        rate *= np.minimum((day + 1) / rng.uniform(14, 180), 1) ** rng.uniform(1, 2)
    if "case mix" in patterns:
        mean += rng.uniform(-0.25, 0.25, day_count)[day // rng.integers(60, 400)]
    rate[-1] *= rng.random() / 4
    day = np.repeat(day, rng.poisson(rate))
    ward = rng.choice(4, len(day), p=[0.4, 0.3, 0.2, 0.1])
    rows = {"day": day, "ward": ward, "z": rng.normal(mean[day], 1), "u": rng.random(len(day))}
    return apply_layout(rng, rows, patterns, day_count)


def apply_layout(rng, rows, patterns, day_count):
    """Return `rows` with the repeats, dates and scores of `patterns`, within `day_count` days."""
    if "repeated rows" in patterns:
        rows = repeat_patients(rng, rows, day_count)
    if "weekly dates" in patterns:
        rows["day"] = rows["day"] // 7 * 7
    if "monthly dates" in patterns:
        rows["day"] = (convert_to_dates(rows["day"]).astype("M8[M]") - START).astype(int)
    if "points score" in patterns:
        rows["z"] = np.round(rows["z"] * (scale := rng.uniform(0.5, 3))) / scale
    return rows


def repeat_patients(rng, rows, day_count):
    """Return a fifth of `rows` as patients with a daily row, whose score may never change."""
    stays = rng.geometric(0.2, len(rows["day"])) * (rng.random(len(rows["day"])) < 0.2)
    patient = np.repeat(np.arange(len(stays)), stays)
    rows = select_rows(rows, patient) | {"patient_id": patient}
    rows["day"] += np.arange(len(patient)) - (stays.cumsum() - stays)[patient]
    rows["z"] += rng.normal(0, rng.choice([0, 0.3]), len(patient))
    return select_rows(rows, rows["day"] < day_count)


def select_rows(rows, selection):
    """Return the `selection` of each column of `rows`."""
    return {name: values[selection] for name, values in rows.items()}


def inject_fault(rng, rows, fault, onset, ward=None):
    """Return `rows` with `fault` for `FAULT_DAYS` from the day `onset`, in `ward` or in all."""
    day, z = rows["day"], rows["z"]
    is_faulty = (day >= onset) & (day < onset + FAULT_DAYS)
    if ward is not None:
        is_faulty &= rows["ward"] == ward
    changes = {
        "mean up": z + 1,
        "mean down": z - 1,
        "spread halved": z / 2,
        "spread doubled": z * 2,
    }
    if fault in changes:
        return rows | {"z": np.where(is_faulty, changes[fault], z)}
    if fault == "collapse":
        return select_rows(rows, ~is_faulty | (rng.random(len(day)) < 0.1))
    extra = select_rows(rows, np.tile(np.flatnonzero(is_faulty), 2 if fault == "surge" else 1))
    if fault == "surge":
        extra |= {"z": rng.normal(size=len(extra["z"])), "u": rng.random(len(extra["z"]))}
    if fault == "replayed":
        is_source = np.isin(day + 63, day[is_faulty]) & np.isin(rows["ward"], extra["ward"])
        extra = select_rows(rows, is_source) | {"day": day[is_source] + 63}
    return {name: np.r_[values, extra[name]] for name, values in rows.items()}


def build_table(rows, decimals=15):
    """Return `rows` as the input of `monitor`, with risks rounded to `decimals`."""
    risk = 1 / (1 + np.exp(2 - 1.1 * rows["z"]))
    table = {name: rows[name] for name in ("ward", "patient_id") if name in rows}
    return table | {
        "day": convert_to_dates(rows["day"]),
        "p": risk.round(decimals),
        "y": rows["u"] < risk,
    }


def detect_feed_alarms(table, **settings):
    """Return the feed alarms of `table` by ward, unless `settings` differ."""
    settings = {"time": "day", "by": "ward", **settings}
    timeline = read_cohort_from_arguments("monitor", table, settings)[0].timeline
    streams = build_feed_streams(timeline.unfiltered_rows)
    return find_feed_alarms(timeline, streams, find_duplicated_loads(timeline, streams))


def measure_false_alarms(rng, pattern, run_count):
    """Return the table row of `pattern`, or of three patterns at a time if it is "mixed"."""
    alarmed_count, directions = 0, set()
    for _ in range(run_count):
        patterns = rng.choice(ROUTINE_PATTERNS, 3, False) if pattern == "mixed" else [pattern]
        rows = simulate_feed(rng, patterns, daily_rate=rng.choice([5, 20, 100]))
        decimals = rng.integers(2, 5) if "rounded scores" in patterns else 15
        alarms = detect_feed_alarms(build_table(rows, decimals))
        alarmed_count += bool(alarms)
        directions |= {alarm.direction for alarm in alarms}
    return [pattern, f"{alarmed_count} of {run_count}", ", ".join(sorted(directions))]


def measure_delays(rng, fault, ward, run_count):
    """Return the table row of `fault` at 100 rows a day. The day of its onset counts as day 1."""
    delays, exact_count = [], 0
    for _ in range(run_count):
        onset = int(rng.integers(90, 150))
        rows = inject_fault(rng, simulate_feed(rng, day_count=230), fault, onset, ward)
        alarms = detect_feed_alarms(build_table(rows, rng.choice([3, 15])))
        times = [alarm.time for alarm in alarms if alarm.direction == DIRECTION_BY_FAULT[fault]]
        delays.append((np.datetime64(min(times, default="2100-01-01")) - START).item().days - onset)
        expected = [(DIRECTION_BY_FAULT[fault], None if ward is None else str(ward), True)]
        exact_count += [(a.direction, a.level, bool(a.ended)) for a in alarms] == expected
    timely_count = sum(0 <= delay < 7 for delay in delays)
    scope = "all" if ward is None else "30 rows a day"
    return [fault, scope, f"{np.median(delays) + 1:g}", timely_count, exact_count]


def main(run_count=20, seed=0):
    """Print both tables, from `run_count` runs of each scenario under `seed`."""
    rng = np.random.default_rng(seed)
    rows = [measure_false_alarms(rng, name, run_count) for name in [*ROUTINE_PATTERNS, "mixed"]]
    print(format_markdown_table(["Pattern", "Runs with an alarm", "Directions"], rows), end="\n\n")
    rows = [
        measure_delays(rng, fault, ward, run_count)
        for fault in DIRECTION_BY_FAULT
        for ward in (None, 1)
    ]
    header = ["Fault", "Rows", "Median days", "Within a week", "Reported once, and ended"]
    print(format_markdown_table(header, rows))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
