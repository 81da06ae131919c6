"""Coverage of the joint measures of classes, and of their differences between two models."""

from itertools import product, repeat
from typing import NamedTuple

import numpy as np

from benchmarks.tables import format_markdown_table
from calcheck.assessment.joint import assess_class_rows
from calcheck.cohort.classes import Classes, ClassPrediction
from calcheck.stats.design import Design
from calcheck.stats.multiclass.measures import CLASS_MEASURES
from calcheck.stats.multiclass.regression import compute_softmax

POPULATION_SIZE = 400_000
# Each class's intercept against the first, and the standard deviation of the true score.
POPULATIONS = {
    "3 balanced": ([0, 0], 1),
    "4, last rare": ([-0.5, -1.3, -3.8], 1),
    "3, first rare": ([3.6, 3.2], 1),
    "5, strong model": ([1.5, 1.5, 0.5, -1.5], 2.5),
}
DESIGNS = ("plain", "weights", "by class", "repeated")
ROWS_PER_PATIENT = 4


class JointScenario(NamedTuple):
    """Samples of `row_count` rows from `population`, drawn by `design`."""

    population: str
    design: str
    row_count: int


def simulate_population(name, rng):
    """Return ordered classes with two miscalibrated models. Consecutive rows share a patient."""
    intercepts, spread = POPULATIONS[name]
    shape = len(intercepts), POPULATION_SIZE

    def draw_by_patient(draw, row_count):
        values = draw(size=(row_count, POPULATION_SIZE // ROWS_PER_PATIENT))
        return values.repeat(ROWS_PER_PATIENT, axis=1)

    score = 0.8 * draw_by_patient(rng.normal, 1) + 0.6 * rng.normal(size=POPULATION_SIZE)
    loadings = 2 * spread * np.arange(1, shape[0] + 1)[:, None] / shape[0]
    log_ratios = np.array(intercepts)[:, None] + loadings * score + 0.5 * rng.normal(size=shape)
    cumulative = compute_softmax(log_ratios)[0].cumsum(axis=0)[:-1]
    is_shared = rng.random(POPULATION_SIZE) < 0.7
    uniform = np.where(is_shared, draw_by_patient(rng.random, 1)[0], rng.random(POPULATION_SIZE))
    models = {"first": 1.25 * log_ratios - 0.2, "second": log_ratios + 0.6 * rng.normal(size=shape)}
    predictions = [ClassPrediction(key, [], compute_softmax(x)[0]) for key, x in models.items()]
    names = list(map(str, range(shape[0] + 1)))
    return Classes(names, (uniform > cumulative).sum(axis=0), predictions, is_ordinal=True)


def iter_samples(population, scenario, rng):
    """Yield the row indices and the design of samples from `population`."""
    size = scenario.row_count
    weight = np.ones(POPULATION_SIZE)
    if scenario.design == "weights":
        weight = rng.lognormal(0, 0.6, POPULATION_SIZE)
    elif scenario.design == "by class":  # Samples the classes in about equal numbers.
        weight = np.bincount(population.class_index)[population.class_index].astype(float)
    cumulative = (1 / weight).cumsum()
    while True:
        if scenario.design == "repeated":
            patients = rng.integers(
                POPULATION_SIZE // ROWS_PER_PATIENT, size=size // ROWS_PER_PATIENT
            )
            rows = (patients[:, None] * ROWS_PER_PATIENT + np.arange(ROWS_PER_PATIENT)).ravel()
            yield rows, Design.from_arrays(size, patient=np.arange(size) // ROWS_PER_PATIENT)
        else:
            rows = cumulative.searchsorted(rng.random(size) * cumulative[-1])
            yield rows, Design.from_arrays(size, weight[rows])


def collect_estimates(classes, design):
    """Return the first model's (estimate, lower, upper) by (column of the table, class index)."""
    (model, _), (comparison,) = assess_class_rows(classes, design, 0.95)
    estimates = {(key, 0): getattr(model.metrics, key) for key in CLASS_MEASURES}
    for key in ("intercepts", "slopes"):
        estimates |= {(key, index): value for index, value in enumerate(getattr(model, key))}
    for index, key in enumerate(CLASS_MEASURES):
        estimates["differences", index] = getattr(comparison.metrics, key)
    return {key: value.to_tuple() for key, value in estimates.items()}


def simulate_coverage(scenario, run_count, seed=0):
    """Return by key the numbers of intervals that contain the truth, and of intervals given."""
    rng = np.random.default_rng([seed, *str(scenario).encode()])
    population = simulate_population(scenario.population, rng)
    truth = collect_estimates(population, Design(POPULATION_SIZE))
    counts = {key: np.zeros(2, int) for key in truth}
    samples = iter_samples(population, scenario, rng)
    for _ in range(run_count):
        rows, design = next(samples)
        estimates = collect_estimates(population.select_rows(rows), design)
        for key, (_, lower, upper) in estimates.items():
            if lower is not None:
                counts[key] += lower <= truth[key][0] <= upper, 1
    return counts


def format_lowest_coverage(counts, column, run_count):
    """Return the lowest coverage in `column`, with the proportion of intervals given if not all."""
    entries = [value for (key, _), value in counts.items() if key == column and value[1]]
    if not entries:
        return "none given"
    covered, given = min(entries, key=lambda entry: entry[0] / entry[1])
    suffix = f" ({given / run_count:.0%} given)" if given < 0.95 * run_count else ""
    return f"{covered / given:.1%}{suffix}"


def print_joint_table(executor, run_count, seed=1, row_counts=(200, 1000)):
    scenarios = [JointScenario(*values) for values in product(POPULATIONS, DESIGNS, row_counts)]
    results = executor.map(simulate_coverage, scenarios, repeat(run_count), repeat(seed))
    columns = [*CLASS_MEASURES, "intercepts", "slopes", "differences"]
    rows = [
        [*scenario, *(format_lowest_coverage(counts, column, run_count) for column in columns)]
        for scenario, counts in zip(scenarios, results, strict=True)
    ]
    print(format_markdown_table(["Classes", "Design", "Rows", *columns], rows))
