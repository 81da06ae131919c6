"""A year of a calibrated model in four wards."""

import numpy as np

import calcheck

START = np.datetime64("2023-01-01")


def simulate_wards(row_count=4000, seed=0, days=365):
    rng = np.random.default_rng(seed)
    risk = 1 / (1 + np.exp(-rng.normal(-2, 1.1, row_count)))
    return {
        "y": (rng.random(row_count) < risk).astype(float),
        "p": risk,
        "day": START + (np.arange(row_count) * days // row_count).astype("m8[D]"),
        "ward": rng.choice(list("ABCD"), row_count),
    }


def build_date_mask(data, start, stop="2100"):
    return (data["day"] >= np.datetime64(start)) & (data["day"] < np.datetime64(stop))


def select_rows(data, rows):
    return {name: values[rows] for name, values in data.items()}


def run_monitor(data, **settings):
    return calcheck.monitor(data=data, time="day", **{"every": "quarter", "draws": 200, **settings})
