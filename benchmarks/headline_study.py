"""The bias and coverage of the risks that headlines quote. The argument is the run count."""

import sys
from zlib import crc32

import numpy as np
from scipy.special import expit, logit

import calcheck
from benchmarks.curve_shapes import SHAPES, make_log_odds_curve, make_logit_normal
from benchmarks.tables import format_markdown_table

_PREDICTIONS = make_logit_normal(-2, 1.1)
# Each scenario has a row count, a distribution of predictions and a true curve.
SCENARIOS = {
    "slope 0.85": (1000, _PREDICTIONS, make_log_odds_curve(lambda x: 0.85 * x - 0.15)),
    "slope 0.85, larger": (4000, _PREDICTIONS, make_log_odds_curve(lambda x: 0.85 * x - 0.15)),
    "slope 0.6": (500, _PREDICTIONS, make_log_odds_curve(lambda x: 0.6 * x - 0.7)),
    "slope 1.25": (1000, _PREDICTIONS, make_log_odds_curve(lambda x: 1.25 * x + 0.4)),
    "odds times 0.8": (1000, _PREDICTIONS, lambda risk: expit(logit(risk) + np.log(0.8))),
    "odds times 1.1": (1000, _PREDICTIONS, lambda risk: expit(logit(risk) + np.log(1.1))),
    "floor": (700, *SHAPES["floor"]),
    "kink": (700, *SHAPES["kink"]),
    "score": (700, *SHAPES["score"]),
}


def simulate_quoted_risks(name, run_count):
    """Simulate `run_count` samples of the scenario `name`.

    Return the proportion that quote risks, the mean stated and true gaps, and the coverage. Both
    gaps are signed in the direction of the stated one, so noise counts as inflation.
    """
    row_count, predict, compute_truth = SCENARIOS[name]
    rng, rows, quoted_count = np.random.default_rng(crc32(name.encode())), [], 0
    for run in range(run_count):
        risk = predict(rng.normal(size=row_count))
        outcome = rng.random(row_count) < compute_truth(risk)
        quoted = calcheck.assess(outcome, risk, seed=run, draws=300).models[0].percentile_risks
        quoted_count += bool(quoted)
        for point in quoted:
            truth, gap = compute_truth(point.predicted), point.observed.estimate - point.predicted
            true_gap = np.sign(gap) * (truth - point.predicted)
            rows.append([abs(gap), true_gap, not point.observed.compare_to(truth)])
    return quoted_count / run_count, *np.mean(rows or [[np.nan] * 3], axis=0)


def main(run_count=200):
    rows = []
    for name, (row_count, *_) in SCENARIOS.items():
        quoted, stated, true, coverage = simulate_quoted_risks(name, run_count)
        gaps = f"{100 * stated:.1f}", f"{100 * true:.1f}"
        rows.append([name, f"{row_count:,}", f"{quoted:.0%}", *gaps, f"{coverage:.0%}"])
    print(
        format_markdown_table(
            ["Model", "Rows", "Quoted", "Stated gap", "True gap", "Coverage"], rows
        )
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
