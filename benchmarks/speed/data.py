"""Write a simulated file: data.py SHAPE ROWS PATH."""

import sys

import duckdb
import numpy as np

IMPUTATIONS = 50
STAY_HOURS = 50
SCORE_TIME = f"TIMESTAMP '2020-01-01' + to_hours(row // {STAY_HOURS} % 40000 + row % {STAY_HOURS})"
PLAIN = "outcome, prediction"
RIVALS = ", ".join(f"prediction ** (1 + noise / {i + 2}) AS rival{i}" for i in range(1, 10))
AGE = "40 + hash(row + 1) % 50 AS age"
# Measurements, flags and categories, in turn.
COVARIATE_KINDS = ("hash(row, {0}) % 2000 / 10", "hash(row, {0}) % 2", "'c' || hash(row, {0}) % 6")
COVARIATES = [f", {COVARIATE_KINDS[i % 3].format(i)} AS x{i}" for i in range(30)]
COLUMNS = {
    "tied": "outcome, round(prediction, 2) AS prediction",
    "commas": "outcome, replace(prediction::VARCHAR, '.', ',') AS prediction",
    "vectors": "outcome, [1 - prediction, prediction]::VARCHAR AS prediction",
    "repeated": f"{PLAIN}, 'P' || (row // 5) AS patient_id",
    "study": (
        f"{PLAIN}, prediction ** (1 + noise / 3) AS rival, 'ward ' || hash(row) % 20 AS ward, {AGE}"
        ", if(noise < 0.5, 'F', 'M') AS sex, prediction + noise > 0.8 AS flagged"
        ", TIMESTAMP '2020-01-01' + to_seconds(noise * 1826 * 86400 // 1) AS admitted"
    ),
    "sites": f"{PLAIN}, {RIVALS}, 'site ' || hash(row) % 200 AS site, {AGE}",
    "censored": f"{PLAIN}, 0.2 + 2 * noise AS follow_up",
    "horizons": (
        f"{PLAIN}, prediction / 5 AS early, prediction / 2 AS middle, 0.2 + 2 * noise AS follow_up"
    ),
    "competing": (
        "if(outcome = 0 AND row % 9 = 0, 2, outcome) AS outcome, prediction"
        ", 0.2 + 2 * noise AS follow_up"
    ),
    "counted": f"{PLAIN}, 1 + hash(row) % 9 AS patients",
    "imputed": f'{PLAIN}, row // patients + 1 AS ".imp", row % patients + 1 AS ".id"',
    "wide": PLAIN + "".join(f", round(noise * {i}, 3) AS x{i}" for i in range(200)),
    "scores": "'V' || row AS visit, prediction",
    "outcomes": "'V' || row AS visit, outcome",
    "directory": f"{PLAIN}, row % 20 AS part",
    "covariates20": PLAIN + "".join(COVARIATES[:20]),
    "covariates30": PLAIN + "".join(COVARIATES),
    "aged": f"{PLAIN}, {AGE}",
    "hourly": f"row // {STAY_HOURS} AS stay, {SCORE_TIME} AS scored, prediction",
    "events": f"row // {STAY_HOURS} AS stay, {SCORE_TIME} + INTERVAL 30 MINUTE AS onset",
}
# About one stay in ten has an event, which follows one of its last 12 scores.
FILTERS = {
    "events": (
        f"WHERE outcome = 1 AND noise < 0.05 AND row % {STAY_HOURS} >= {STAY_HOURS - 12} "
        f"QUALIFY row = min(row) OVER (PARTITION BY row // {STAY_HOURS})"
    )
}
FORMATS = {
    "parquet": "FORMAT parquet",
    "directory": "FORMAT parquet, PARTITION_BY part",
    "jsonl": "FORMAT json",
    "commas": "DELIMITER ';'",
}


def simulate_columns(shape, row_count):
    """Return `row_count` simulated rows for `shape`, as arrays by column name."""
    rng, row = np.random.default_rng(row_count), np.arange(row_count)
    log_odds = rng.normal(-5 if shape == "rare" else -1.5, 1.3, row_count)
    outcome = rng.random(row_count) < 1 / (1 + np.exp(0.3 - 0.85 * log_odds))
    if shape == "imputed":  # All imputations have the same patients; a third are imputed.
        patient = row % (row_count // IMPUTATIONS)
        outcome = outcome[patient]
        log_odds = log_odds[patient] + np.where(patient % 3, 0, rng.normal(0, 0.5, row_count))
    risk = 1 / (1 + np.exp(-log_odds))
    return {"outcome": outcome * 1, "prediction": risk, "row": row, "noise": rng.random(row_count)}


def simulate_classes(class_count, row_count):
    """Return an outcome and the slightly too extreme probabilities of its `class_count` classes."""
    rng = np.random.default_rng(row_count)
    scores = rng.normal(0, 1.3, (class_count, row_count))
    outcome = (0.85 * scores + rng.gumbel(size=scores.shape)).argmax(axis=0)
    probabilities = (np.exp(scores) / np.exp(scores).sum(axis=0)).round(8)
    return {"outcome": outcome} | {f"p_{index}": row for index, row in enumerate(probabilities)}


def main(shape, row_count, path):
    if shape.startswith("classes"):
        duckdb.register("drawn", simulate_classes(int(shape.removeprefix("classes")), row_count))
        duckdb.execute(f"COPY drawn TO '{path}' (FORMAT csv)")
        return
    duckdb.register("drawn", simulate_columns(shape, row_count))
    duckdb.execute("SET enable_progress_bar = false")
    source = f"(SELECT *, {row_count // IMPUTATIONS} AS patients FROM drawn)"
    query = f"SELECT {COLUMNS.get(shape, PLAIN)} FROM {source} {FILTERS.get(shape, '')}"
    duckdb.execute(f"COPY ({query}) TO '{path}' ({FORMATS.get(shape, 'FORMAT csv')})")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
