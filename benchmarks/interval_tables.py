"""The scenarios and tables of the intervals that do not come from the calibration curve."""

from itertools import cycle, repeat

import numpy as np

from benchmarks.interval_study import (
    STUDIED_MEASURES,
    remove_patient_minimums,
    simulate_intervals,
    simulate_small_sample_intervals,
)
from benchmarks.scenarios import HOLDOUT_SHAPES, SHAPES, Scenario
from benchmarks.tables import format_markdown_table

DESIGNS = [
    (200, 0.2, "plain"),
    (200, 0.7, "plain"),
    (2000, 0.02, "plain"),
    (10_000, 0.2, "plain"),
    (1000, 0.2, "tied"),
    (1000, 0.2, "score"),
    (400, 0.1, "repeated"),
    (1000, 0.01, "case-control"),
    (1000, 0.05, "weighted"),
]
HOLDOUT_DESIGNS = [
    (300, 0.1, "plain"),
    (3000, 0.03, "plain"),
    (600, 0.3, "score"),
    (800, 0.15, "repeated"),
    (600, 0.15, "survey"),
    (600, 0.08, "weighted"),
    (800, 0.01, "case-control"),
]
SMALL_KINDS = ("plain", "repeated", "survey", "weighted")
COVERAGE_GOAL = 0.9
# An interval 1.5 times wider than its estimate's error needs over twice the patients.
WIDTH_GOAL = 1.5
MAX_SMALL_SAMPLE_PATIENTS = 20


def print_interval_tables(executor, run_count):
    _print_intervals(executor, run_count, DESIGNS, SHAPES)


def print_holdout_tables(executor, run_count):
    _print_intervals(executor, run_count, HOLDOUT_DESIGNS, HOLDOUT_SHAPES)


def print_small_sample_table(executor, run_count):
    results = list(executor.map(_simulate_small_samples, SMALL_KINDS, repeat(4 * run_count)))
    rows = [
        [
            name,
            *(
                _format_small_sample_cell(name, kind, result[name])
                for kind, result in zip(SMALL_KINDS, results, strict=True)
            ),
        ]
        for name in sorted(results[0])
    ]
    print(format_markdown_table(["Interval", *SMALL_KINDS], rows))


def _print_intervals(executor, run_count, designs, shapes):
    scenarios = [
        Scenario(n, rate, shape, kind) for (n, rate, kind), shape in zip(designs, cycle(shapes))
    ]
    results = list(executor.map(simulate_intervals, scenarios, repeat(run_count)))
    rows, shortfalls = [], []
    for name in results[0]:
        trials = [result[name] for result in results]
        coverage, widths = np.array([[trial.coverage, trial.width] for trial in trials]).T
        proportions = (
            np.median(coverage),
            coverage.min(),
            max(trial.miss_rates.max() for trial in trials),
        )
        ratios = np.median(widths), widths.max()
        rows.append([name, *(f"{x:.1%}" for x in proportions), *(f"{x:.2f}" for x in ratios)])
        shortfalls += [
            [name, scenario, f"{proportion:.1%}", f"{width:.2f}"]
            for scenario, proportion, width in zip(scenarios, coverage, widths, strict=True)
            if proportion < COVERAGE_GOAL - 1e-9 or width > WIDTH_GOAL
        ]
    header = ["Interval", "Median", "Worst", "Worst side", "Median width", "Largest width"]
    print(format_markdown_table(header, rows), end="\n\n")
    print(format_markdown_table(["Falls short", "Scenario", "Coverage", "Width"], shortfalls))


def _simulate_small_samples(kind, run_count):
    return simulate_small_sample_intervals(
        kind, tuple(HOLDOUT_SHAPES), run_count, remove_patient_minimums(STUDIED_MEASURES)
    )


def _format_small_sample_cell(name, kind, trials):
    """Return the coverage of the reported limits, and in brackets that of the withheld limits."""
    measure = STUDIED_MEASURES.get(name.removesuffix("_difference"))
    uses_sandwich = kind != "plain" or name.endswith("_difference")
    min_patient_count = (
        measure.get_min_minority_count(uses_sandwich=uses_sandwich) if measure else 0
    )
    trials = trials.select_runs(
        trials.has_interval & (trials.patient_count <= MAX_SMALL_SAMPLE_PATIENTS)
    )
    reported, withheld = (
        trials.select_runs(mask)
        for mask in (
            trials.patient_count >= min_patient_count,
            trials.patient_count < min_patient_count,
        )
    )
    return f"{reported.coverage:.0%}" + (
        f" ({withheld.coverage:.0%})" if len(withheld.runs) else ""
    )
