"""The accuracy of the curve, and the coverage of its band and error measures, against the truth."""

from collections import defaultdict
from functools import cache
from itertools import repeat
from zlib import crc32

import numpy as np
from scipy.special import expit, logit

from benchmarks.curve_shapes import MAX_DISTINCT_PREDICTIONS, SHAPES, UNSEEN_SHAPES, CurveScenario
from benchmarks.tables import format_markdown_table
from calcheck.assessment.single_sample import assess_sample, build_estimation_context
from calcheck.messages.findings import build_findings
from calcheck.settings.fields import Settings
from calcheck.stats.curves.errors import estimate_curve_errors
from calcheck.stats.curves.loess import fit_loess
from calcheck.stats.design import Design
from calcheck.stats.measures.inference import estimate_measure, estimate_paired_difference
from calcheck.stats.measures.registry import MEASURES
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.prediction_table import PredictionTable, compute_finite_log_odds
from calcheck.stats.sample import Sample

SIZES = (200, 1700, 14_000, 120_000, 1_000_000)
PERCENTILES = np.arange(1, 100) / 100
ERRORS = ("ici", "e50", "e90", "emax")
MIN_EXPECTED_EVENTS = 30
DESIGN_SHAPES = ("perfect", "overconfident", "floor", "waves", "score", "class-weighted")
CALIBRATED_SCENARIOS = [
    *(CurveScenario("perfect", n) for n in (60, 200, 2000, 1_000_000)),
    *(
        CurveScenario("perfect", 1000, design)
        for design in ("repeated", "weighted", "case-control")
    ),
]
# A rival's log odds are the model's, shifted and with noise of this SD.
RIVALS = {"similar": (0.02, 0.03), "shifted": (0.4, 0), "noisy": (0, 0.7)}


def list_scenarios(shapes, sizes):
    """Return each combination of `shapes` and `sizes` that has enough expected events."""
    candidates = (CurveScenario(shape, n) for shape in shapes for n in sizes)
    return [
        scenario
        for scenario in candidates
        if scenario.n * scenario.compute_true_risk(scenario.compute_population_risks()).mean()
        >= MIN_EXPECTED_EVENTS
    ]


def draw_sample(scenario, rng):
    """Return a sample of `scenario` from `rng`, as counts if it is large."""
    if scenario.n > MAX_DISTINCT_PREDICTIONS:
        risk, events, total = scenario.draw_counts(rng)
        return Sample.from_table(
            PredictionTable(risk, compute_finite_log_odds(risk), events, total)
        )
    outcome, risk, design = scenario.draw_rows(rng)
    return Sample.from_arrays(Outcome(outcome), risk, Design.from_arrays(len(risk), **design))


def compute_true_errors(scenario, table):
    """Return the population's ICI, E50 and E90, and the true Emax over the sample's `table`."""
    emax = np.abs(scenario.compute_true_risk(table.risk) - table.risk).max()
    return *scenario.compute_population_errors(), emax


def simulate_curve_coverage(scenario, run_count):
    """Return the coverage and relative widths of the band and errors for `scenario`.

    Each is a mean over `run_count` runs.
    """
    rng, statistics = np.random.default_rng(crc32(str(scenario).encode())), defaultdict(list)
    for run in range(run_count):
        sample = draw_sample(scenario, rng)
        context, table = build_estimation_context(sample, Settings(seed=run)), sample.table
        truth = scenario.compute_true_risk(table.risk)
        indices = np.searchsorted(table.ranks, PERCENTILES * table.ranks[-1])
        _, lower, upper = context.curve.predict_with_band(table[indices], context.confidence_level)
        statistics["band"].append((lower <= truth[indices]) & (truth[indices] <= upper))
        true_errors = dict(zip(ERRORS, compute_true_errors(scenario, table), strict=True))
        if (ici := estimate_measure(MEASURES["ici"], context).interval).lower is None:
            continue  # Coverage is that of the intervals that are reported.
        for key, value in true_errors.items():
            interval = estimate_measure(MEASURES[key], context).interval
            statistics[key].append(interval.lower - 1e-9 <= value <= interval.upper + 1e-9)
        statistics["ici_width"].append(ici.upper - ici.lower)
        statistics["ici_square"].append((ici.estimate - true_errors["ici"]) ** 2)
        statistics["band_width"].append(upper - lower)
        statistics["band_square"].append(
            (context.curve.at_predictions[indices] - truth[indices]) ** 2
        )
        if not context.curve.is_discrete:
            statistics["error"].append(table.total @ np.abs(context.curve.at_predictions - truth))
            statistics["loess"].append(table.total @ np.abs(_predict_loess(table) - truth))
    mean = {key: np.mean(values, axis=0) for key, values in statistics.items()}
    return mean | {
        "error": mean["error"] / mean["loess"] if "loess" in mean else np.nan,
        "ici_ratio": mean["ici_width"] / (3.92 * np.sqrt(mean["ici_square"])),
        "band_ratio": mean["band_width"].mean() / (3.92 * np.sqrt(mean["band_square"]).mean()),
    }


def _predict_loess(table):
    return np.clip(fit_loess(table, span=0.75).predict(table), 0, 1)


def simulate_false_findings(scenario, run_count):
    """Return the proportion of `run_count` samples of `scenario` reported as miscalibrated."""
    rng, finding_count = np.random.default_rng(crc32(f"findings {scenario}".encode())), 0
    for run in range(run_count):
        model = assess_sample("perfect", draw_sample(scenario, rng), Settings(seed=run))[0]
        finding_count += "against_none" not in [
            finding.code for finding in build_findings(model, 0.95)
        ]
    return finding_count / run_count


def simulate_ici_difference(scenario, rival, run_count):
    """Return the coverage of the ICI difference from `rival`, in `run_count` runs of `scenario`.

    Also return its width relative to that of the first model's ICI.
    """
    (shift, sd), covered, widths = RIVALS[rival], [], []
    rng = np.random.default_rng(crc32(f"{rival} {scenario}".encode()))
    truth = scenario.compute_population_errors()[0] - _compute_rival_ici(scenario, shift, sd)
    for run in range(run_count):
        outcome, risk, design = scenario.draw_rows(rng)
        rival_risk = expit(logit(risk) + shift + sd * rng.normal(size=len(risk)))
        first, second = (
            build_estimation_context(
                Sample.from_arrays(
                    Outcome(outcome), prediction, Design.from_arrays(len(prediction), **design)
                ),
                Settings(seed=run),
            )
            for prediction in (risk, rival_risk)
        )
        first_ici = estimate_measure(MEASURES["ici"], first).interval
        difference = estimate_paired_difference(MEASURES["ici"], first, second)
        if None in (difference.lower, first_ici.lower):
            continue
        covered.append(not difference.compare_to(truth))
        widths.append([difference.upper - difference.lower, first_ici.upper - first_ici.lower])
    return np.mean(covered), np.divide(*np.mean(widths, axis=0))


@cache
def _compute_rival_ici(scenario, shift, sd):
    """Return the rival's ICI in the population, by Gauss-Hermite quadrature over its noise."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(21)
    log_odds = logit(scenario.compute_population_risks()[2::5, None]) + shift + sd * nodes
    errors = np.abs(_make_rival_curve(scenario, shift, sd)(log_odds) - expit(log_odds))
    return np.average(errors.mean(axis=0), weights=weights)


def _make_rival_curve(scenario, shift, sd):
    """Return a map from the rival's log odds to the mean true risk of those patients."""
    if not sd:
        return lambda x: scenario.compute_true_risk(expit(x - shift))
    risk = scenario.compute_population_risks()[2::5]
    grid = np.linspace(logit(risk[0]) - 3 * sd, logit(risk[-1]) + 3 * sd, 400) + shift
    density = np.exp(-(((grid[:, None] - logit(risk) - shift) / sd) ** 2) / 2)
    mean = density @ scenario.compute_true_risk(risk) / density.sum(axis=1)
    return lambda x: np.interp(x, grid, mean)


def simulate_small_samples(scenario, run_count):
    """Return a row per usable run of `run_count` samples of `scenario`.

    It has the patient count of the rarer outcome, and the coverage of the band and each error.
    """
    rng, rows = np.random.default_rng(crc32(f"small {scenario}".encode())), []
    for run in range(run_count):
        if (sample := draw_sample(scenario, rng)).has_both_outcomes:
            curve, table = build_estimation_context(sample, Settings()).curve, sample.table
            truth = scenario.compute_true_risk(table.risk)
            _, lower, upper = curve.predict_with_band(table, 0.95)
            normal = curve.draw_deviates(400, 0.95, np.random.default_rng(run))
            errors = estimate_curve_errors(curve, slice(None), normal, confidence_level=0.95)
            covered = [
                not interval.compare_to(round(true_error, 9))
                for interval, true_error in zip(
                    errors, compute_true_errors(scenario, table), strict=True
                )
            ]
            band = np.average((lower <= truth) & (truth <= upper), weights=table.total)
            rows.append([sample.design.effective_minority_count, band, *covered])
    return np.reshape(rows, (-1, 6))


def _print_coverage_table(executor, run_count, scenarios, get_group):
    groups, shortfalls = defaultdict(list), []
    results = executor.map(simulate_curve_coverage, scenarios, repeat(run_count))
    for scenario, result in zip(scenarios, results, strict=True):
        groups[get_group(scenario)].append(result)
        if shortfall := _format_shortfalls(result):
            shortfalls.append(f"{scenario} ({shortfall})")
    groups["All"] = [result for group in groups.values() for result in group]
    header = ["", "Band, mean", "Band, worst", "ICI", "E50", "E90", "Emax"]
    header += ["Error", "Band width", "ICI width"]
    rows = [[name, *_format_summary(group)] for name, group in groups.items()]
    print(format_markdown_table(header, rows))
    print("\nFalling short:", "; ".join(shortfalls) or "none", "\n")


def _format_summary(results):
    min_coverage = [
        min(result["band"].mean() for result in results),
        min(result["band"].min() for result in results),
    ]
    min_coverage += [min(result[key] for result in results) for key in ERRORS]
    log_ratios = np.ma.masked_invalid(
        [
            [np.log(result[key]) for key in ("error", "band_ratio", "ici_ratio")]
            for result in results
        ]
    )
    ratios = np.exp(log_ratios.mean(axis=0)).filled(np.nan)
    return [
        *(f"{x:.0%}" for x in min_coverage),
        *("" if np.isnan(x) else f"{x:.2f}" for x in ratios),
    ]


def _format_shortfalls(result):
    goals = {
        "band mean": (result["band"].mean(), 0.92),
        "worst percentile": (result["band"].min(), 0.85),
    }
    goals |= {key: (result[key], 0.9) for key in ERRORS}
    return ", ".join(
        f"{name} {coverage:.0%}"
        for name, (coverage, goal) in goals.items()
        if coverage < goal - 1e-9
    )


def print_curve_table(executor, run_count):
    _print_coverage_table(
        executor, run_count, list_scenarios(SHAPES, SIZES), lambda scenario: scenario.shape
    )


def print_design_table(executor, run_count):
    designs = ("repeated", "weighted", "case-control")
    scenarios = [
        CurveScenario(shape, n, design)
        for design in designs
        for shape in DESIGN_SHAPES
        for n in (600, 6000)
    ]
    _print_coverage_table(executor, run_count, scenarios, lambda scenario: scenario.design)


def print_false_finding_table(executor, run_count):
    rates = executor.map(simulate_false_findings, CALIBRATED_SCENARIOS, repeat(2 * run_count))
    rows = [
        [scenario, f"{rate:.1%}"]
        for scenario, rate in zip(CALIBRATED_SCENARIOS, rates, strict=True)
    ]
    print(format_markdown_table(["Scenario", "Said to be miscalibrated"], rows))


def print_ici_difference_table(executor, run_count):
    scenarios = [
        CurveScenario(shape, n)
        for shape in ("perfect", "floor", "waves", "class-weighted")
        for n in (400, 10_000)
    ]
    scenarios += [
        CurveScenario(shape, 1500, design)
        for shape in ("perfect", "class-weighted")
        for design in ("repeated", "case-control")
    ]
    rows = []
    for rival in RIVALS:
        coverage, width = np.transpose(
            list(executor.map(simulate_ici_difference, scenarios, repeat(rival), repeat(run_count)))
        )
        rows.append(
            [
                rival,
                f"{np.median(coverage):.0%}",
                f"{coverage.min():.0%}",
                scenarios[coverage.argmin()],
                f"{width.mean():.2f}",
            ]
        )
    print(format_markdown_table(["Rival", "Median", "Worst", "Worst scenario", "Width"], rows))


def print_small_curve_table(executor, run_count):
    """Print the worst shape's coverage by the patient count of the rarer outcome."""
    rows, edges = [], np.array([1, 2, 3, 5, 10, 20])
    for design in ("plain", "repeated"):
        by_shape = []
        for shape in DESIGN_SHAPES:
            scenarios = [CurveScenario(shape, n, design) for n in (8, 14, 25, 50, 100)]
            results = np.vstack(
                list(executor.map(simulate_small_samples, scenarios, repeat(run_count)))
            )
            bin_index = np.searchsorted(edges, results[:, 0], "right")
            by_shape.append(
                [
                    results[bin_index == i, 1:].mean(axis=0)
                    if (bin_index == i).sum() >= 30
                    else np.ones(5)
                    for i in range(1, len(edges))
                ]
            )
        for low, high, worst in zip(edges, edges[1:], np.min(by_shape, axis=0), strict=False):
            rows.append([design, f"{low} to under {high}", *(f"{x:.0%}" for x in worst)])
    print(
        format_markdown_table(["Rows", "Rarer outcome", "Band", "ICI", "E50", "E90", "Emax"], rows)
    )


def print_unseen_curve_table(executor, run_count):
    _print_coverage_table(
        executor,
        run_count,
        list_scenarios(UNSEEN_SHAPES, (350, 3000, 50_000, 600_000)),
        lambda scenario: scenario.shape,
    )
