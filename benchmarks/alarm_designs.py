"""Five years of a hospital whose calibration never changes, under each sampling design."""

import numpy as np
from scipy.special import expit, logit, ndtr

START, DAY_COUNT, WARDS = np.datetime64("2022-01-01"), 1826, list("ABCDEFGH")
MEAN, SD = -2.35, 1.5  # Of the log odds: 15% events and an AUC of 0.83.
HORIZON = 90


def draw_rows(rng, row_count, day=None):
    """Return `row_count` independent calibrated rows from `rng`, on `day` or on random days."""
    risk = expit(rng.normal(MEAN, SD, row_count))
    return {
        "day": np.sort(rng.integers(DAY_COUNT, size=row_count)) if day is None else day,
        "ward": rng.integers(len(WARDS), size=row_count),
        "risk": risk,
        "outcome": rng.random(row_count) < risk,
    }


def select_rows(columns, rows):
    """Return `rows` of each of `columns`."""
    return {name: values[rows] for name, values in columns.items()}


def draw_stays(rng, row_count):
    """Score each stay about 20 times, 8 times a day; all its rows share one outcome."""
    stays = draw_rows(rng, row_count // 20)
    lengths = np.ceil(rng.lognormal(2.65, 0.8, len(stays["day"]))).astype(int)
    patient = np.repeat(np.arange(len(lengths)), lengths)
    columns = select_rows(stays, patient) | {"id": patient}
    columns["day"] += (np.arange(len(patient)) - (lengths.cumsum() - lengths)[patient]) // 8
    # A patient's outcome is one uniform draw, compared with a risk that varies within the stay.
    columns["risk"] = expit(logit(columns["risk"]) + rng.normal(0, 0.3, len(patient)))
    columns["outcome"] = rng.random(len(lengths))[patient] < columns["risk"]
    return select_rows(columns, columns["day"] < DAY_COUNT)


def draw_returning_patients(rng, row_count):
    """Give each patient about 20 visits over the years, with a latent correlation of 0.5."""
    columns, patient_count = draw_rows(rng, row_count), row_count // 20
    patient = rng.integers(patient_count, size=row_count)
    latent = (rng.normal(size=patient_count)[patient] + rng.normal(size=row_count)) / np.sqrt(2)
    outcome = ndtr(latent) < columns["risk"]
    return columns | {"id": patient, "ward": patient % len(WARDS), "outcome": outcome}


def draw_weighted_rows(rng, row_count):
    """Give the rows lognormal weights, whose design effect is 2.7."""
    return draw_rows(rng, row_count) | {"weight": rng.lognormal(0, 1, row_count)}


def draw_case_control_rows(rng, row_count):
    """Keep all events and a fifth of the non-events, with inverse probability weights."""
    columns = draw_rows(rng, 3 * row_count)
    weight = np.where(columns["outcome"], 1.0, 5.0)
    return select_rows(columns | {"weight": weight}, rng.random(len(weight)) < 1 / weight)


def draw_unweighted_case_control_rows(rng, row_count):
    """Sample by outcome as `draw_case_control_rows` does, and omit the weights."""
    columns = draw_case_control_rows(rng, row_count)
    del columns["weight"]
    return columns


def draw_counts(rng, row_count):
    """Count the patients of a points score by day, ward, score and outcome."""
    rows = draw_rows(rng, row_count * 3 // 2)
    points = np.rint(logit(rows["risk"])).clip(-8, 7).astype(int)
    outcome = rng.random(len(points)) < expit(points)
    shape = DAY_COUNT, len(WARDS), 16, 2
    keys = np.ravel_multi_index((rows["day"], rows["ward"], points + 8, outcome), shape)
    cells, count = np.unique(keys, return_counts=True)
    day, ward, level, outcome = np.unravel_index(cells, shape)
    return {"day": day, "ward": ward, "risk": expit(level - 8), "outcome": outcome, "count": count}


def draw_follow_up(rng, row_count):
    """Add competing events (outcome 2), and dropout that varies by risk, year and ward."""
    columns = draw_rows(rng, row_count)
    is_competing = ~columns["outcome"] & (rng.random(row_count) < 0.1)
    status = columns["outcome"] + 2 * is_competing
    end = HORIZON * np.where(status > 0, rng.random(row_count), 2)
    hazard = (0.1 + 0.3 * columns["day"] / DAY_COUNT) * (1 + 2 * columns["risk"]) / HORIZON
    dropout = rng.exponential(1 / hazard) / np.where(columns["ward"] == 0, 3, 1)
    columns |= {"outcome": status * (end <= dropout), "follow_up": np.minimum(end, dropout)}
    return extract_rows(columns, DAY_COUNT)


def draw_offsets(rng, row_count):
    """Give the model a slope of 0.8 and a different level in each ward."""
    columns = draw_rows(rng, row_count)
    true_log_odds = 0.8 * logit(columns["risk"]) - 0.6 + 0.1 * columns["ward"]
    return columns | {"outcome": rng.random(row_count) < expit(true_log_odds)}


def extract_rows(columns, day_count):
    """Return `columns` as an extract after `day_count` days would show them."""
    columns = select_rows(columns, columns["day"] < day_count)
    if "follow_up" in columns:
        elapsed = day_count - columns["day"]
        columns["outcome"] = columns["outcome"] * (columns["follow_up"] <= elapsed)
        columns["follow_up"] = np.minimum(columns["follow_up"], elapsed)
    return columns


# The function that draws each design's rows, and its settings.
DESIGNS = {
    "independent rows": (draw_rows, {}),
    "20 rows per stay": (draw_stays, {}),
    "20 visits over the years": (draw_returning_patients, {}),
    "lognormal weights": (draw_weighted_rows, {}),
    "weights by outcome": (draw_case_control_rows, {}),
    "known prevalence": (draw_unweighted_case_control_rows, {"population_prevalence": 0.15207}),
    "table of counts": (draw_counts, {}),
    "censoring and competing events": (
        draw_follow_up,
        {"at": HORIZON, "event": "1", "competing": "2"},
    ),
    "reference of 3 months": (draw_offsets, {"reference_until": "2022-03"}),
    "reference of 12 months": (draw_offsets, {"reference_until": "2022-12"}),
}
