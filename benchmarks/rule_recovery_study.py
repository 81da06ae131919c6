"""How well the best rule of a search overlaps a planted subgroup."""

import numpy as np

from benchmarks.tables import format_markdown_table
from calcheck.stats.search.beam import find_candidates
from calcheck.stats.search.binning import bin_features
from calcheck.stats.search.features import Feature
from calcheck.stats.search.refinement import refine_cuts

RUN_COUNT = 50
SUBGROUPS = {
    "One bound": lambda c: c["age"] >= 78,
    "Two conditions": lambda c: (c["age"] >= 65) & (c["x0"] < -0.85),
    "Three conditions": lambda c: (c["age"] >= 60) & (c["x0"] < -0.4) & (c["flag"] == 1),
    "A range": lambda c: (c["x0"] >= 0.3) & (c["x0"] < 0.45),
    "A range and a Boolean": lambda c: (c["age"] >= 50) & (c["age"] < 55) & (c["flag"] == 1),
    "A skewed column, mostly zero": lambda c: c["dose"] >= 3,
    "3 of 12 levels, and a bound": lambda c: (c["ward"] < 3) & (c["age"] >= 65),
    "10 of 200 levels": lambda c: c["site"] < 10,
    "Missing, and a Boolean": lambda c: np.isnan(c["lab"]) & (c["flag"] == 1),
    "High or missing, and a bound": lambda c: ~(c["lab"] < 1.5) & (c["x0"] < -0.6),
}


def simulate_columns(rng, row_count):
    """Return 20 columns by name, of which the normal ones have a correlation of 0.3."""
    normal = 0.55 * rng.normal(size=row_count) + 0.835 * rng.normal(size=(14, row_count))
    return {f"x{index}": values for index, values in enumerate(normal)} | {
        "age": rng.normal(56, 13, row_count).round(),
        "dose": rng.lognormal(0, 1.5, row_count) * (rng.random(row_count) < 0.2),
        "lab": np.where(rng.random(row_count) < 0.12, np.nan, rng.normal(size=row_count)),
        "flag": (rng.random(row_count) < 0.4).astype(float),
        "ward": rng.integers(12, size=row_count).astype(float),
        "site": rng.integers(200, size=row_count).astype(float),
    }


def measure_overlap(rng, row_count, select_subgroup, odds_ratio=2):
    """Return the planted subgroup's Jaccard index with the best rule, unrefined and refined."""
    columns = simulate_columns(rng, row_count)
    level_counts = {"flag": 2, "ward": 12, "site": 200}
    labels = {name: list(map(str, range(count))) for name, count in level_counts.items()}
    binned = bin_features([Feature(name, v, labels.get(name)) for name, v in columns.items()])
    is_planted, odds = select_subgroup(columns), np.exp(columns["x1"] - 1.5)
    risk = odds / (1 + odds)
    outcome = rng.random(row_count) < 1 - 1 / (1 + odds * odds_ratio**is_planted)
    weights = outcome - risk, risk * (1 - risk)
    best = find_candidates(binned, *weights)[0]
    return [
        is_planted[rows].sum() / (is_planted.sum() + (~is_planted[rows]).sum())
        for rows in (best.rows, refine_cuts(binned, best, *weights).rows)
    ]


def main():
    """Print the mean overlap for each kind of subgroup, and the share of runs with 0.6 or more."""
    rng = np.random.default_rng(1)
    rows = []
    for row_count in (20_000, 100_000):
        for name, select in SUBGROUPS.items():
            runs = np.array([measure_overlap(rng, row_count, select) for _ in range(RUN_COUNT)])
            (unrefined, refined), share = runs.mean(axis=0), (runs[:, 1] >= 0.6).mean()
            rows.append([name, row_count, f"{unrefined:.2f}", f"{refined:.2f}", f"{share:.0%}"])
    print(format_markdown_table(["Subgroup", "Rows", "Unrefined", "Refined", "0.6 or more"], rows))


if __name__ == "__main__":
    main()
