"""The simulation studies behind docs/coverage.md. It prints that page's tables.

make coverage ARGS="--runs 100 intervals"
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from benchmarks import curve_study, interval_tables
from benchmarks.alarm_study import print_alarm_tables, print_rerun_table
from benchmarks.audit_study import print_audit_null_table, print_audit_power_table
from benchmarks.censoring_study import print_censoring_table
from benchmarks.centre_study import print_centre_table
from benchmarks.joint_study import print_joint_table
from benchmarks.scenarios import Scenario
from benchmarks.subgroup_study import print_subgroup_table
from benchmarks.tables import format_markdown_table
from benchmarks.update_and_plan_study import (
    PLANNED_STUDIES,
    simulate_designed_plan,
    simulate_plan,
    simulate_update,
)

OPTIMISM_KEYS = ("brier_optimism", "net_benefit_optimism")
UPDATES = [
    (Scenario(300, 0.2, "overfitted"), "logistic"),
    (Scenario(2000, 0.2, "wavy"), "logistic"),
    (Scenario(1000, 0.2, "overfitted", "repeated"), "logistic"),
    (Scenario(500, 0.2, "overfitted"), "intercept"),
    (Scenario(500, 0.2, "shifted"), "beta"),
    (Scenario(1000, 0.2, "wavy"), "spline"),
    (Scenario(1000, 0.2, "wavy"), "isotonic"),
    (Scenario(200, 0.2, "perfect"), "isotonic"),
    (Scenario(500, 0.2, "overfitted"), "auto"),
]


def print_update_table(executor, run_count):
    run_count = max(run_count // 3, 2)  # Each run refits the update over a hundred times.
    results = executor.map(simulate_update, *zip(*UPDATES, strict=True), repeat(run_count))
    rows = []
    for (scenario, method), result in zip(UPDATES, results, strict=True):
        rates = [f"{result[key].mean():.0%}" for key in ("intercept", "slope", "ici", "worse")]
        optimism = [
            f"{values.mean():+.4f} ({values.std() / np.sqrt(values.count()):.4f})"
            for values in (np.ma.masked_invalid(result[key]) for key in OPTIMISM_KEYS)
        ]
        rows.append([method, scenario, *rates, *optimism])
    header = ["Method", "Scenario", "Intercept", "Slope", "ICI", "Called worse"]
    print(format_markdown_table([*header, "Brier optimism", "Net benefit optimism"], rows))


def print_plan_table(executor, run_count):
    cases = [(0.1, 0.8), (0.4, 0.7)]
    results = list(
        executor.map(simulate_plan, *zip(*cases, strict=True), repeat(max(run_count // 5, 2)))
    )
    rows = [
        [*case, *(f"{ratio:.2f}" for ratio in ratios.values())]
        for case, ratios in zip(cases, results, strict=True)
    ]
    print(format_markdown_table(["Event rate", "AUC", *results[0]], rows))
    run_counts = repeat(max(run_count // 5, 2))
    results = list(executor.map(simulate_designed_plan, PLANNED_STUDIES.values(), run_counts))
    rows = [
        [name, *(f"{ratio:.2f}" for ratio in ratios.values())]
        for name, ratios in zip(PLANNED_STUDIES, results, strict=True)
    ]
    print(f"\n{format_markdown_table(['Design', *results[0]], rows)}")


STUDIES = {
    "curves": curve_study.print_curve_table,
    "curve_designs": curve_study.print_design_table,
    "false_findings": curve_study.print_false_finding_table,
    "ici_differences": curve_study.print_ici_difference_table,
    "small_curves": curve_study.print_small_curve_table,
    "naming": print_subgroup_table,
    "audit_null": print_audit_null_table,
    "audit_power": print_audit_power_table,
    "intervals": interval_tables.print_interval_tables,
    "updates": print_update_table,
    "alarms": print_alarm_tables,
    "reruns": print_rerun_table,
    "plans": print_plan_table,
    "centres": print_centre_table,
    "censoring": print_censoring_table,
    "joint": print_joint_table,
    "small": interval_tables.print_small_sample_table,
    "unseen_curves": curve_study.print_unseen_curve_table,
    "fresh": interval_tables.print_holdout_tables,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
    parser.add_argument("--runs", type=int, default=500)
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as executor:
        for name in arguments.names:
            print(f"\n## {name}\n", flush=True)
            STUDIES[name](executor, arguments.runs)


if __name__ == "__main__":
    main()
