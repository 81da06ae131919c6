"""Layouts that give wrong values if each row is read as a patient with a known outcome."""

import numpy as np
import pandas as pd

from benchmarks.layouts.patients import (
    HORIZON_DAYS,
    Layout,
    Patients,
    compute_binary_truth,
    compute_censored_truth,
)


def build_stacked_models(pool, rng):
    patients = _simulate_patients(pool, rng)
    labels = patients.draw_labels("model")[: rng.integers(2, 5)]
    risks = {label: patients.perturb_risks(0.6) for label in labels}
    table, column = _stack_risks(patients, patients.outcome, "model", risks)
    truths = [compute_binary_truth(patients.outcome, risk) for risk in risks.values()]
    return Layout(table, patients.flags, truths, {"--model-column": column})


def build_stacked_seeds(pool, rng):
    """Either one repeat alone, or all repeats clustered by patient, is a right analysis."""
    patients = _simulate_patients(pool, rng)
    seeds = np.arange(1, rng.integers(4, 9)) * rng.choice([1, 37])
    risks = {seed: patients.perturb_risks(0.15) for seed in seeds}
    table, column = _stack_risks(patients, patients.outcome, "seed", risks)
    truths = [compute_binary_truth(patients.outcome, risk) for risk in risks.values()]
    outcome, risk = table[patients.outcome_name], table[patients.risk_name]
    truths.append(compute_binary_truth(outcome, risk, patients.count))
    return Layout(table, patients.flags, truths, {"--model-column": column})


def build_stacked_horizons(pool, rng):
    patients = _simulate_patients(pool, rng)
    status, days, _ = patients.simulate_follow_up()
    horizons = [90, 180, HORIZON_DAYS, 730][rng.integers(2) : rng.integers(3, 5)]
    risks = {day: (1 - (1 - patients.risk) ** (day / HORIZON_DAYS)).round(5) for day in horizons}
    name = patients.draw_name("follow_up")
    table, column = _stack_risks(patients, status, "horizon", risks, {name: days})
    flags = patients.flags | {"--follow-up": name, "--at": HORIZON_DAYS}
    truth = compute_censored_truth(status, days, patients.risk)
    return Layout(table, flags, [truth], {"--where": f"`{column}` == {HORIZON_DAYS}"})


def build_training_rows(pool, rng):
    patients = _simulate_patients(pool, rng)
    is_test = rng.random(patients.count) < rng.uniform(0.25, 0.4)
    # The model overfits: its risks in the training rows are closer to their outcomes.
    fitted = (0.85 * patients.risk + 0.15 * patients.outcome).round(5)
    patients.risk = np.where(is_test, patients.risk, fitted)
    table = _build_narrow_table(patients, patients.outcome)
    is_flag = rng.random() < 0.15
    training, test = ["1", "0"] if is_flag else patients.draw_labels("partition")
    column = patients.draw_name("training_flag" if is_flag else "partition")
    table[column] = np.where(is_test, test, training)
    truth = compute_binary_truth(patients.outcome[is_test], patients.risk[is_test])
    table = patients.reorder_rows(table.sort_values(column))
    return Layout(table, patients.flags, [truth], {"--where": f"`{column}` == '{test}'"})


def build_censoring_by_times(pool, rng):
    patients, table, follow_up_flags, truth = _simulate_censored_table(pool, rng)
    return Layout(table, patients.flags, [truth], follow_up_flags)


def build_censoring_by_dates(pool, rng):
    patients, table, follow_up_flags, truth = _simulate_censored_table(pool, rng)
    days = table.pop(follow_up_flags["--follow-up"]).to_numpy()
    origin_name, exit_name = patients.draw_name("origin"), patients.draw_name("exit")
    table[origin_name] = origin = patients.draw_dates()
    table[exit_name] = origin + days.astype("m8[D]")
    remedy = {"--origin": origin_name, "--follow-up": exit_name, "--at": f"{HORIZON_DAYS}d"}
    return Layout(table, patients.flags, [truth], remedy)


def build_wrong_time_column(pool, rng):
    """The user names the observation window, which continues after the event, or no column."""
    patients = _simulate_patients(pool, rng)
    status, days, censoring_days = patients.simulate_follow_up()
    table = _build_narrow_table(patients, status)
    table[window_name := patients.draw_name("window")] = censoring_days
    table[name := patients.draw_name("follow_up")] = days
    flags = {"--follow-up": window_name, "--at": HORIZON_DAYS} if rng.random() < 0.6 else {}
    truth = compute_censored_truth(status, days, patients.risk)
    remedy = {"--follow-up": name, "--at": HORIZON_DAYS}
    return Layout(patients.reorder_rows(table), patients.flags | flags, [truth], remedy)


def build_survival_probabilities(pool, rng):
    patients, table, follow_up_flags, truth = _simulate_censored_table(pool, rng)
    name = patients.draw_name("survival" if rng.random() < 0.7 else "risk")
    table[name] = (1 - table.pop(patients.risk_name)).round(5)
    flags = patients.flags | follow_up_flags | {"--prediction": name}
    return Layout(table, flags, [truth], {"--scale": "survival"})


def build_hazards(pool, rng):
    """The prediction is a Cox model's centred linear predictor, or its exponential."""
    patients, table, follow_up_flags, _ = _simulate_censored_table(pool, rng)
    log_hazard = np.log(-np.log1p(-table.pop(patients.risk_name)))
    log_hazard -= log_hazard.mean()
    name = patients.draw_name("hazard")
    table[name] = (log_hazard if rng.random() < 0.5 else np.exp(log_hazard)).round(4)
    return Layout(table, patients.flags | follow_up_flags | {"--prediction": name}, [], None)


def build_delayed_entry(pool, rng):
    """Patients whose event came before their entry are absent from the file."""
    patients, table, follow_up_flags, _ = _simulate_censored_table(pool, rng)
    is_late = rng.random(patients.count) < rng.choice([0.6, 1])
    entry = rng.integers(1, 250, patients.count) * is_late
    table.insert(0, patients.draw_name("entry"), entry)
    table = table[entry < table[follow_up_flags["--follow-up"]]]
    return Layout(table, patients.flags | follow_up_flags, [], None)


def build_start_stop_rows(pool, rng):
    patients = _simulate_patients(pool, rng)
    status, days, _ = patients.simulate_follow_up()
    table = patients.build_table(status, rng.integers(4), id_role="patient")
    intervals = []
    for index, last_day in enumerate(days):
        cuts = np.unique([0, last_day, *rng.integers(last_day, size=rng.integers(4))])
        intervals += [(index, *cuts[step : step + 2]) for step in range(len(cuts) - 1)]
    indices, starts, stops = np.array(intervals).T
    start_name, stop_name = patients.draw_labels("interval")
    table = table.iloc[indices].assign(**{start_name: starts, stop_name: stops})
    table[patients.outcome_name] = status[indices] * (stops == days[indices])
    flags = patients.flags | {"--follow-up": stop_name, "--at": HORIZON_DAYS}
    return Layout(patients.reorder_rows(table), flags, [], None)


def build_unnamed_counts(pool, rng):
    patients = Patients(pool, rng, rng.integers(2000, 9000), rng.uniform(-2.5, -1))
    patients.risk = patients.risk.round(2).clip(0.01, 0.6)
    rows = patients.build_table(patients.outcome, 0)
    if rng.random() < 0.4:
        rows[patients.draw_name("sex")] = rng.choice(patients.draw_labels("sex"), patients.count)
    name = patients.draw_name("count")
    table = patients.reorder_rows(rows.value_counts(sort=False).reset_index(name=name))
    truth = compute_binary_truth(patients.outcome, patients.risk)
    return Layout(table, patients.flags, [truth], {"--count": name})


def build_total_row(pool, rng):
    patients = Patients(pool, rng, rng.integers(1000, 5000), rng.uniform(-2.5, -1))
    group = pd.qcut(patients.risk, rng.integers(4, 11), labels=False) + 1
    rows = pd.DataFrame({"group": group.astype(str), "y": patients.outcome, "p": patients.risk})
    label = " ".join(patients.draw_labels("total"))
    parts = [
        part.groupby("group", as_index=False).agg(p=("p", "mean"), n=("y", "size"), y=("y", "sum"))
        for part in [rows, rows.assign(group=label)]
    ]
    risk = rows.groupby("group").p.transform("mean").round(4)
    table = pd.concat(parts if rng.random() < 0.8 else parts[::-1]).round(4)
    table.columns = names = list(map(patients.draw_name, ["group", "risk", "count", "events"]))
    flags = dict(zip(["--prediction", "--total", "--outcome"], names[1:], strict=True))
    truth = compute_binary_truth(patients.outcome, risk)
    return Layout(table, flags, [truth], {"--where": f"`{names[0]}` != '{label}'"})


def build_mangled_identifiers(pool, rng):
    """A spreadsheet has rounded long identifiers to a few significant digits."""
    patients = _simulate_patients(pool, rng)
    table = patients.build_table(patients.outcome, rng.integers(6))
    digit_count = rng.choice([2, 4, 5])
    spread = 10 ** (11 - digit_count) * rng.choice([4, 40, 150])
    numbers = rng.integers(2, 8) * 10**11 + rng.integers(spread, size=patients.count)
    table.insert(0, patients.draw_name("patient"), [f"{n:.{digit_count}E}" for n in numbers])
    truth = compute_binary_truth(patients.outcome, patients.risk)
    return Layout(patients.reorder_rows(table), patients.flags, [truth], {"--no-detect-id": None})


def build_encounter_outcome(pool, rng):
    """Each timed score of a stay carries the outcome of the whole stay."""
    patients = Patients(pool, rng, rng.integers(60, 160), rng.uniform(-2, -1))
    table = patients.build_table(patients.outcome, rng.integers(4), id_role="encounter")
    table = table.loc[table.index.repeat(rng.integers(6, 40, patients.count))]
    hours = table.groupby(level=0).cumcount().to_numpy() * rng.choice([1, 4])
    minutes = rng.integers(1440, size=patients.count).astype("m8[m]")
    admission = (patients.draw_dates() + minutes)[table.index]
    table[patients.draw_name("score_time")] = admission + hours.astype("m8[h]")
    noise = rng.uniform(0.1, 0.6, len(table))
    table[patients.risk_name] = (table[patients.risk_name] * noise).round(5)
    return Layout(patients.reorder_rows(table), patients.flags, [], None)


def _simulate_patients(pool, rng):
    return Patients(pool, rng, rng.integers(200, 600), rng.uniform(-1.8, -0.4))


def _build_narrow_table(patients, outcome):
    id_role = [None, "patient", "row"][patients.rng.integers(3)]
    return patients.build_table(outcome, patients.rng.integers(7), id_role=id_role)


def _simulate_censored_table(pool, rng):
    """Return the patients, their table, the flags that declare its follow-up, and its `Truth`."""
    patients = _simulate_patients(pool, rng)
    status, days, _ = patients.simulate_follow_up()
    table = _build_narrow_table(patients, status)
    table[name := patients.draw_name("follow_up")] = days
    flags = {"--follow-up": name, "--at": HORIZON_DAYS}
    truth = compute_censored_truth(status, days, patients.risk)
    return patients, patients.reorder_rows(table), flags, truth


def _stack_risks(patients, outcome, role, risks, other_columns=()):
    """Return a table with one copy of the patients for each of `risks`, and its label column."""
    table = _build_narrow_table(patients, outcome).assign(**dict(other_columns))
    column = patients.draw_name(role)
    stacked = pd.concat(
        table.assign(**{column: label, patients.risk_name: risk}) for label, risk in risks.items()
    )
    # Without an identifier or covariates, only the row order shows that patients are repeated.
    if len(table.columns) < 5 and not table.iloc[:, 0].is_unique:
        return (
            stacked if patients.rng.random() < 0.5 else stacked.sort_index(kind="stable")
        ), column
    return patients.reorder_rows(stacked), column


TRAPS = {
    "stacked_models": build_stacked_models,
    "stacked_seeds": build_stacked_seeds,
    "stacked_horizons": build_stacked_horizons,
    "training_rows": build_training_rows,
    "censoring_by_times": build_censoring_by_times,
    "censoring_by_dates": build_censoring_by_dates,
    "wrong_time_column": build_wrong_time_column,
    "survival_probabilities": build_survival_probabilities,
    "hazards": build_hazards,
    "delayed_entry": build_delayed_entry,
    "start_stop_rows": build_start_stop_rows,
    "unnamed_counts": build_unnamed_counts,
    "total_row": build_total_row,
    "mangled_identifiers": build_mangled_identifiers,
    "encounter_outcome": build_encounter_outcome,
}
