"""Layouts of the input that must not change the result: each is undone by a setting."""

import numpy as np
import pandas as pd

PREDICTION_COLUMNS = ["risk", "comparator"]
_PREDICTION_PATTERN = r"^(risk|comparator)(_|$)"  # The suffix is the name of a target.
FILTERED_ROW_COUNT = 200
TREATED_ROW_COUNT = 300
FAULT_DAY = 182
LATE_SCORE_COUNT = 50
# The file has dates without times, so each score is at midnight.
EVENT_HOUR, LATE_SCORE_HOUR, WINDOW_HOURS = 6, 7, 12
FILTER = "feed == 'current'"


def build_filtered_rows(rows, case):
    """Return other patients than `rows`, with reversed risks, which `FILTER` must remove."""
    count = FILTERED_ROW_COUNT if case.selection == "where" else 0
    others = rows[~rows.is_unscored].head(count)
    identifiers = [f"x{index}" for index in range(len(others))]
    return others.assign(
        feed="legacy", risk=(1 - others.risk).round(6), record=identifiers, patient=identifiers
    )


def build_treated_rows(rows, case):
    """Return other patients than `rows`, who were treated and had no event."""
    count = TREATED_ROW_COUNT if case.history == "treated" else 0
    others = rows[~(rows.is_unscored | rows.is_incomplete | rows.is_pending) & (rows.risk > 0.4)]
    identifiers = [f"t{index}" for index in range(len(others.head(count)))]
    return others.head(count).assign(treated=1, status=0, record=identifiers, patient=identifiers)


def inject_fault(rows, case):
    """Return `rows` with the fault of `case.history`, from `FAULT_DAY` onwards."""
    is_later = rows.day >= FAULT_DAY
    match case.history:
        case "auc_drop":  # Selection on the risk alone keeps the model calibrated.
            return rows[~is_later | rows.risk.between(0.18, 0.38)].reset_index(drop=True)
        case "score_shift":
            return rows.assign(risk=rows.risk.mask(is_later, (rows.risk / 100).round(6)))
        case "volume":
            return rows[~is_later | (rows.index % 10 == 0)].reset_index(drop=True)
    return rows


def build_late_scores(rows, case):
    """Return a second score, after the event, for some of the encounters in `rows`."""
    count = LATE_SCORE_COUNT if case.outcome == "early_warning" else 0
    is_usable = ~(rows.is_unscored | rows.is_incomplete | rows.is_pending | rows.is_singleton)
    return rows[is_usable & (rows.status == 1)].head(count).assign(risk=0.9, hour=LATE_SCORE_HOUR)


def reshape_columns(table, columns, case):
    """Return `table` and its `columns` to write, with the times and the scale of `case`."""
    if case.scale == "survival":
        table = table.assign(**(1 - table.filter(regex=_PREDICTION_PATTERN)).round(6))
    if case.follow_up == "two_dates":
        origin = np.datetime64("2020-02-01") + (pd.factorize(table.record)[0] % 50).astype("m8[D]")
        exit_date = origin + table.follow_up.to_numpy().astype("m8[D]")
        table = table.assign(origin=origin.astype(str), follow_up=exit_date.astype(str))
        columns = [*columns, "origin"]
    if case.outcome == "early_warning":
        table = table.assign(
            onset=(table.date + f" {EVENT_HOUR:02}:00:00").where(table.status == 1),
            date=table.date + table.hour.map(" {:02}:00:00".format),
        )
        columns = ["onset" if column == "status" else column for column in columns]
        columns += ["record"] if case.join == "no_join" else []
    if case.history == "treated":
        columns = [*columns, "treated"]
    return table, [*columns, *(["feed"] if case.selection == "where" else [])]


def stack_models(table):
    """Return `table` with one block of rows for each of its two models."""
    shared = table.drop(columns=table.filter(regex=_PREDICTION_PATTERN).columns)
    blocks = []
    for model in PREDICTION_COLUMNS:
        scores = table.filter(regex=f"^{model}(_|$)")
        scores.columns = scores.columns.str.replace(model, "score")
        blocks.append(shared.assign(learner=model, **scores))
    return pd.concat(blocks, ignore_index=True)
