"""A case's sample of the population, and the files that hold it."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from tests.combination.population import HORIZON_DAYS, simulate_population
from tests.combination.reshaping import (
    build_filtered_rows,
    build_late_scores,
    build_treated_rows,
    inject_fault,
    reshape_columns,
    stack_models,
)
from tests.combination.targets import expand_target_columns
from tests.combination.truth import TargetPopulation

PATIENT_COUNT = 3000
IMPUTATION_COUNT = 3
SAMPLING_UNIT_COUNT, STRATUM_COUNT = 120, 10
DELAY_DAYS = 60
FIRST_DATE = np.datetime64("2023-01-01")
DEGENERATE_LABEL = "Z"
# Only the patient of `group_of_one` has a risk above this threshold.
EXTREME_THRESHOLD = 0.96
OUTCOME_COLUMNS = ["status", "follow_up"]


@dataclass(frozen=True)
class Dataset:
    """`rows` is one imputation of the sample, with flags that say what happens to each row.

    The file also holds `extra_rows`, which a filter or an earlier event excludes.
    """

    rows: pd.DataFrame
    extra_rows: pd.DataFrame
    population: pd.DataFrame
    blank_column: str | None
    prevalence: float | None

    def select_usable(self, table, columns):
        """Return the rows of `table` that are complete for a run that reads `columns`."""
        return table[~(table.is_unscored | (table.is_incomplete & (self.blank_column in columns)))]

    def get_used_rows(self, columns):
        """Return the rows that a run that reads `columns` must use."""
        return self.select_usable(self.rows[~self.rows.is_pending], columns)

    def get_target(self, columns):
        """Return the `TargetPopulation` of a run that reads `columns`."""
        return TargetPopulation(self.select_usable(self.population, columns), self.prevalence)


def write_dataset(case, patient_count=PATIENT_COUNT):
    """Write the input files of `case` to the working directory, and return its `Dataset`."""
    population = simulate_population(case.calibration, case.outcome, coarse=case.design == "counts")
    population = population.assign(
        is_unscored=population.is_unscored & (case.join == "lossy_join"),
        is_incomplete=population.is_incomplete & case.loss.startswith("lost_"),
    )
    rng = np.random.default_rng(2)
    rows = inject_fault(_sample_patients(population, case, patient_count, rng), case)
    rows["is_pending"] = (rows.day > rows.day.max() - DELAY_DAYS) & (case.delay == "delay")
    _add_degenerate_part(rows, case)
    if case.loss == "small_loss":
        rows.loc[rows.index[rows.status == 0][-5:], "is_incomplete"] = True
    rows["date"] = np.datetime_as_string(FIRST_DATE + rows.day.to_numpy().astype("m8[D]"))
    rows = _apply_design(_add_study_columns(rows), case, rng)
    rows["record"] = [f"r{index}" for index in range(len(rows))]
    rows = rows.assign(feed="current", hour=0, treated=0)
    extra_rows = pd.concat(
        [
            build(rows, case)
            for build in (build_filtered_rows, build_treated_rows, build_late_scores)
        ]
    )
    prevalence = round(float(population.true_risk.mean()), 4)
    dataset = Dataset(
        rows,
        extra_rows,
        population,
        _get_blank_column(case),
        prevalence if case.design == "case_control" else None,
    )
    table = pd.concat([rows, extra_rows], ignore_index=True)
    if case.design == "imputations":
        table = _stack_imputations(table, population, rng)
    _write_files(table, case, dataset.blank_column)
    return dataset


def list_columns(case):
    """Return the names of the columns that `case` writes and reads."""
    is_search = case.command == "audit" or case.method == "multicalibration"
    has_second_outcome = case.targets not in {"one_target", "horizons"}
    is_included = {
        "risk": True,
        "comparator": case.models != "one_model",
        "status": True,
        "second_risk": has_second_outcome,
        "second_status": has_second_outcome,
        "follow_up": case.outcome in {"censored", "competing"},
        "rule": case.decisions == "rule",
        "sex": case.subgroups == "by_sex" or is_search,
        "site": case.subgroups == "by_nested_columns" or case.centres == "centres" or is_search,
        "region": case.subgroups == "by_nested_columns",
        "stratum": case.study == "survey",
        "unit": case.study == "survey",
        "age": case.study == "manuscript",
        "date": case.command == "monitor"
        or case.history == "replay"
        or case.delay == "delay"
        or case.outcome == "early_warning",
    }
    return [column for column, included in is_included.items() if included]


def _get_blank_column(case):
    return {
        "small_loss": "risk",
        "lost_predictions": "risk" if case.models == "one_model" else "comparator",
        "lost_outcomes": "status",
        "lost_rule_results": "rule",
    }.get(case.loss)


def _sample_patients(population, case, patient_count, rng):
    """Sample `patient_count` patients. Weighted designs undersample those without the event."""
    rows = population.head(4 * patient_count).astype({"sex": object, "site": object})
    if case.design in {"weights", "case_control"}:
        rows["weight"] = np.where(rows.status == 1, 1, 2.5)
        rows = rows[rng.random(len(rows)) < 1 / rows.weight]
    rows = rows.head(patient_count).reset_index(drop=True)
    return rows.assign(patient=[f"p{index}" for index in rows.index], count=1, is_singleton=False)


def _add_degenerate_part(rows, case):
    """Relabel a few usable `rows` in place, too few to move the true values of other groups."""
    usable = rows[~(rows.is_unscored | rows.is_incomplete | rows.is_pending)]
    singleton = usable[(usable.status == 1) & (usable.site == "A")].risk.idxmax()
    match case.degenerate:
        case "centre_without_events":
            indices = usable[usable.status == 0].risk.nsmallest(25).index
        case "centre_without_follow_up":
            indices = usable[usable.follow_up < HORIZON_DAYS].index[:25]
        case "group_of_one":
            # The region stays that of site A, so the region minus site A is this patient.
            columns = ["sex", "site", "day", "risk", "is_singleton"]
            rows.loc[singleton, columns] = [DEGENERATE_LABEL, DEGENERATE_LABEL, -1, 0.97, True]
            return
        case "one_missing_label":
            rows.loc[singleton, ["sex", "site", "is_singleton"]] = [None, None, True]
            return
        case _:
            return
    rows.loc[indices, ["site", "region"]] = [DEGENERATE_LABEL, "north"]


def _add_study_columns(rows):
    """The rows are in random order, so these columns are independent of all others."""
    unit = rows.index % SAMPLING_UNIT_COUNT
    return rows.assign(stratum=unit % STRATUM_COUNT, unit=unit, age=40 + rows.index % 41)


def _apply_design(rows, case, rng):
    if case.design == "repeated_rows":
        # The singleton has more rows than the minimum group size, which must count patients.
        row_counts = np.where(rows.is_singleton, 6, rng.integers(1, 4, size=len(rows)))
        return rows.loc[rows.index.repeat(row_counts)].reset_index(drop=True)
    if case.design == "counts":
        flags = ["is_unscored", "is_incomplete", "is_pending", "is_singleton"]
        groups = rows.groupby(list_columns(case) + flags, dropna=False, observed=True)
        return groups["count"].sum().reset_index()
    return rows


def _stack_imputations(rows, population, rng):
    """Redraw a tenth of the predictions from their true distribution given the other columns."""
    observed = [*OUTCOME_COLUMNS, "sex", "site", "is_unscored", "is_incomplete"]
    imputed = ["risk", "comparator", "rule"]
    recipients = rows.loc[(rows.index % 10 == 0) & ~rows.is_singleton, observed].reset_index()
    donors = recipients.merge(population.tail(20_000)[observed + imputed], on=observed)
    imputations = []
    for number in range(1, IMPUTATION_COUNT + 1):
        draws = donors.sample(frac=1, random_state=rng).drop_duplicates("index").set_index("index")
        imputation = rows.assign(copy_number=number)
        imputation.loc[draws.index, imputed] = draws[imputed]
        imputations.append(imputation)
    return pd.concat(imputations, ignore_index=True)


def _write_files(table, case, blank_column):
    table = table.astype(dict.fromkeys({"status", "rule"} & set(table), "Int32"))
    table.loc[table.is_pending, "status"] = 0
    if blank_column:
        table.loc[table.is_incomplete, blank_column] = None
    columns = list_columns(case) + {
        "weights": ["weight"],
        "repeated_rows": ["patient"],
        "counts": ["count"],
        "imputations": ["copy_number", "patient"],
    }.get(case.design, [])
    if case.targets != "one_target":
        table, columns = expand_target_columns(table, columns, case)
    table, columns = reshape_columns(table, columns, case)
    if case.join != "no_join":
        joined = {*OUTCOME_COLUMNS, "onset", "second_status"}
        outcome_columns = [column for column in columns if column in joined]
        outcomes = table.drop_duplicates("record")[["record", *outcome_columns]]
        if case.outcome == "early_warning":
            outcomes = outcomes.dropna()
        _write_table(outcomes.sample(frac=1, random_state=0), Path(f"outcomes.{case.file_format}"))
        columns = ["record", *(column for column in columns if column not in outcome_columns)]
    table = table.loc[~table.is_unscored, columns]
    if case.models == "stacked_models":
        table = stack_models(table)
    is_empty = case.degenerate == "empty_file"
    _write_table(table.head(0) if is_empty else table, Path(f"data.{case.file_format}"))


def _write_table(table, path):
    text_columns = table.select_dtypes(exclude="number").columns
    table = table.astype(dict.fromkeys(text_columns, "string")).reset_index(drop=True)
    match path.suffix:
        case ".csv":
            table.to_csv(path, index=False)
        case ".jsonl":
            table.to_json(path, orient="records", lines=True)
        case ".parquet":
            duckdb.connect().from_df(table).write_parquet(str(path))
        case ".sqlite":
            with closing(sqlite3.connect(path)) as connection:
                table.to_sql(path.stem, connection, index=False)
        case ".dta":
            table = table.fillna(dict.fromkeys(text_columns, ""))
            # A fixed time stamp keeps the file's hash, and so result.json, reproducible.
            table.to_stata(path, write_index=False, time_stamp=pd.Timestamp(FIRST_DATE))
