"""How often the headline names a subgroup when none differs."""

from itertools import repeat
from zlib import crc32

import numpy as np
from scipy.special import expit

import calcheck
from benchmarks.tables import format_markdown_table

# Rows, subgroups, mean log odds, a shift that all subgroups share, and rows for each patient.
NULL_SCENARIOS = [
    (1000, 2, -1.5, 0, 1),
    (2000, 12, -3.5, 0, 1),
    (2000, 8, -1.5, 0.7, 1),
    (2400, 6, -1.5, 0, 4),
]


def simulate_false_subgroup_findings(scenario, run_count):
    """Return the proportion of `run_count` samples of `scenario` in which a subgroup is named."""
    row_count, group_count, mean, shift, rows_per_patient = scenario
    rng, finding_count = np.random.default_rng(crc32(f"naming {scenario}".encode())), 0
    patient = np.arange(row_count) // rows_per_patient
    for _ in range(run_count):
        score = rng.normal(mean, 1.2, row_count)[patient]
        outcome = rng.random(row_count)[patient] < expit(score + shift)
        result = calcheck.assess(outcome, expit(score), by={"g": patient % group_count}, id=patient)
        finding_count += any(group.stands_out for group in result.subgroups)
    return finding_count / run_count


def print_subgroup_table(executor, run_count):
    rates = executor.map(simulate_false_subgroup_findings, NULL_SCENARIOS, repeat(run_count))
    header = ["Rows", "Subgroups", "Mean log odds", "Shared shift", "Rows a patient", "Named"]
    rows = [
        [*scenario, f"{rate:.1%}"] for scenario, rate in zip(NULL_SCENARIOS, rates, strict=True)
    ]
    print(format_markdown_table(header, rows))
