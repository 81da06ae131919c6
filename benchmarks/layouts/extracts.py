"""Ordinary wide clinical extracts, which must be read as they are."""

import numpy as np

from benchmarks.layouts.patients import (
    HORIZON_DAYS,
    Layout,
    Patients,
    compute_binary_truth,
    compute_censored_truth,
)


def build_plain_extract(pool, rng):
    return _build_binary_extract(Patients(pool, rng, rng.integers(200, 1200), rng.uniform(-2.5, 0)))


def build_small_extract(pool, rng):
    return _build_binary_extract(Patients(pool, rng, rng.integers(30, 100), rng.uniform(-1.5, 0)))


def build_rare_outcome_extract(pool, rng):
    return _build_binary_extract(Patients(pool, rng, rng.integers(500, 2000), rng.uniform(-5, -4)))


def build_points_score_extract(pool, rng):
    """The risk takes about ten values, so many rows share an outcome and a risk."""
    patients = Patients(pool, rng, rng.integers(200, 1000), rng.uniform(-2, -0.5))
    patients.risk = (np.floor(patients.risk * 12) / 12 + 0.04).round(2)
    return _build_binary_extract(patients)


def build_readmission_extract(pool, rng):
    """A patient has one or several admissions, each with its own risk and outcome."""
    patients = Patients(pool, rng, rng.integers(300, 1000), rng.uniform(-2, -0.5))
    table = _build_wide_table(patients, patients.outcome, id_role="encounter")
    identifiers = rng.choice(patients.draw_identifiers()[: patients.count // 2], patients.count)
    table.insert(0, id_name := patients.draw_name("patient"), identifiers)
    truth = compute_binary_truth(patients.outcome, patients.risk, len(set(identifiers)))
    return Layout(patients.reorder_rows(table), patients.flags | {"--id": id_name}, [truth])


def build_censored_extract(pool, rng):
    """The user names the right follow-up column, among other durations."""
    patients = Patients(pool, rng, rng.integers(300, 1000), rng.uniform(-2, -0.5))
    status, days, _ = patients.simulate_follow_up()
    table = _build_wide_table(patients, status, id_role="patient")
    table[follow_up_name := patients.draw_name("follow_up")] = days
    flags = patients.flags | {"--follow-up": follow_up_name, "--at": HORIZON_DAYS}
    truth = compute_censored_truth(status, days, patients.risk)
    return Layout(patients.reorder_rows(table), flags, [truth])


def _build_binary_extract(patients):
    id_role = [None, "patient", "patient", "encounter", "row"][patients.rng.integers(5)]
    table = _build_wide_table(patients, patients.outcome, id_role=id_role)
    truth = compute_binary_truth(patients.outcome, patients.risk)
    return Layout(patients.reorder_rows(table), patients.flags, [truth])


def _build_wide_table(patients, outcome, *, id_role):
    rng = patients.rng
    table = patients.build_table(outcome, rng.integers(6, 25), id_role=id_role)
    if rng.random() < 0.6:
        table[patients.draw_name("admission_date")] = admission = patients.draw_dates()
        if rng.random() < 0.6:
            log_days = rng.normal(1.5 + rng.choice([-0.4, 0, 0.5]) * outcome, 0.7)
            table[patients.draw_name("discharge_date")] = admission + np.exp(log_days).astype(
                int
            ).astype("m8[D]")
    return table


EXTRACTS = {
    "plain": build_plain_extract,
    "small": build_small_extract,
    "rare_outcome": build_rare_outcome_extract,
    "points_score": build_points_score_extract,
    "readmissions": build_readmission_extract,
    "censored": build_censored_extract,
}
