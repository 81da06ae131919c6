"""Paths, data and helpers that the tests share."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.special import expit

from calcheck.assessment.single_sample import build_estimation_context
from calcheck.settings.fields import Settings
from calcheck.stats.design import Design
from calcheck.stats.measures.inference import estimate_measure
from calcheck.stats.measures.registry import MEASURES, get_measures
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.sample import Sample

ROOT = Path(__file__).parents[1]
REFERENCE, CASES = ROOT / "tests/data/reference", ROOT / "tests/data/cases"
FLCHAIN, CLEAN = ROOT / "sample_data/flchain.csv", CASES / "clean.csv"
COMMAND = str(Path(sys.executable).with_name("calcheck"))
OUTPUT_DIRECTORY = Path("calcheck-results/assess")
DATASETS = ["flchain", "wilms", "pima", "rare", "ties", "score", "small"]
SMOOTH_DATASETS = [name for name in DATASETS if name != "score"]
METHODS = ["intercept", "logistic", "beta", "spline", "isotonic", "auto"]
QUICK = {"resamples": 20, "draws": 100}


def get_dataset_path(name):
    return (
        ROOT / f"sample_data/{name}.csv"
        if name in {"flchain", "wilms"}
        else REFERENCE / f"{name}.csv"
    )


def load_expected(name):
    return json.loads((REFERENCE / f"{name}.json").read_text())


def load_columns(name):
    return np.genfromtxt(
        get_dataset_path(name), delimiter=",", names=True, dtype=None, encoding="utf-8"
    )


def simulate(n, *, intercept=0.0, slope=1.0, mean=-1.5, sd=1.3, seed=0):
    """Outcomes and predictions, where the true log odds are intercept + slope x predicted."""
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(mean, sd, n)
    return (rng.random(n) < expit(intercept + slope * log_odds)).astype(int), expit(log_odds)


def simulate_drift(intercept):
    """A calibrated year, then one with the intercept."""
    outcome, risk = map(
        np.concatenate,
        zip(simulate(3000), simulate(3000, intercept=intercept, seed=1), strict=True),
    )
    return (
        outcome,
        risk,
        np.datetime64("2021-01-01") + (np.arange(6000) * 730 // 6000).astype("m8[D]"),
    )


def write_csv(path="data.csv", **columns):
    rows = zip(*(np.asarray(values, object) for values in columns.values()), strict=True)
    lines = [",".join(columns), *(",".join(map(str, row)) for row in rows)]
    Path(path).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def tabulate_metrics(metrics, parts=("estimate", "lower", "upper")):
    """Every measure that has `parts` as a row of numbers, NaN where undefined."""
    estimates = [
        getattr(metrics, key)
        for key, measure in get_measures(metrics).items()
        if measure.has_interval or list(parts) == ["estimate"]
    ]
    return np.array([[getattr(value, part) for part in parts] for value in estimates], float)


def get_interval_width(estimate):
    return estimate.upper - estimate.lower


def list_codes(notes):
    return [note.code for note in notes]


def read_directory(directory=OUTPUT_DIRECTORY):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def run_shell(command, **options):
    return subprocess.run(command, shell=True, capture_output=True, text=True, **options)


def estimate_interval(key, outcome, risk, **design):
    """One measure's interval, without the rest of an assessment."""
    sample = Sample.from_arrays(
        Outcome(outcome == 1), risk, Design.from_arrays(len(risk), **design)
    )
    return estimate_measure(MEASURES[key], build_estimation_context(sample, Settings())).interval
