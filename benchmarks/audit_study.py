"""The false findings, power and interval coverage of the search for subgroups."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from benchmarks.tables import format_markdown_table
from calcheck.stats.design import Design
from calcheck.stats.outcomes.binary import Outcome
from calcheck.stats.outcomes.censored import CensoredOutcome
from calcheck.stats.outcomes.counted import CountedDesign
from calcheck.stats.outcomes.known_prevalence import KnownPrevalenceDesign
from calcheck.stats.sample import Sample
from calcheck.stats.search.discovery import discover_errors
from calcheck.stats.search.features import Feature, match_conditions

# Each error as a function of the covariates and the predicted log odds. Rules select 5% of rows.
ERRORS = {
    "none": lambda x, score: np.zeros(len(score)),
    "shared curve": lambda x, score: 0.5 * np.sin(2 * score) - 0.3 * score,
    "shared step": lambda x, score: 0.8 * (score > -1.2),
    "one condition": lambda x, score: x[2] > 1.645,
    "two conditions": lambda x, score: (x[0] > 0.76) & (x[2] > 0.76),
    "three conditions": lambda x, score: (x[0] > 0.336) & (x[2] > 0.336) & (x[3] < -0.336),
    "line": lambda x, score: x[2],
    "parabola": lambda x, score: x[2] ** 2 - 1,
    "product": lambda x, score: x[2] * x[3],
}
IMPUTATION_COUNT = 5
ROWS_PER_PATIENT = 4


@dataclass(frozen=True)
class AuditScenario:
    """Simulated rows whose true odds are `odds_ratio` ** `error` times the predicted odds."""

    row_count: int
    error: str = "none"
    odds_ratio: float = np.e
    design: str = "simple"
    mean_log_odds: float = -1.8
    covariate_count: int = 20
    correlation: float = 0.0
    tolerance: float = 1.0


def simulate_audit_data(scenario, rng):
    """Return each imputation's sample and features, and the population's features and risks."""
    row_count, design = scenario.row_count, scenario.design
    patient = np.arange(row_count) // (ROWS_PER_PATIENT if design == "repeated rows" else 1)
    x = rng.normal(size=(scenario.covariate_count, row_count))[:, patient]
    x = np.sqrt(1 - scenario.correlation) * x
    x += np.sqrt(scenario.correlation) * rng.normal(size=row_count)[patient]
    x = np.round(x) if design == "counts" else x
    score = scenario.mean_log_odds + (
        x[0] if design == "one predictor" else 0.6 * x[0] + 0.5 * x[1] + 0.5 * x[-1]
    )
    risk = expit(score)
    true_risk = expit(score + np.log(scenario.odds_ratio) * ERRORS[scenario.error](x, score))
    uniform = rng.random(row_count)
    uniform = np.where(rng.random(row_count) < 0.8, uniform[patient], uniform)
    is_event = uniform < true_risk
    rows, outcome, sampling = _draw_sample(design, x, score, true_risk, is_event, patient, rng)
    sample = Sample.from_arrays(outcome, risk[rows], sampling)
    imputations = _impute(x, score, scenario, is_event, rng) if design == "imputations" else [x]
    features = [_build_features(values[:, rows], risk[rows]) for values in imputations]
    return [sample] * len(features), features, (_build_features(x, risk), true_risk)


def _build_features(x, risk):
    return [Feature(f"x{index}", values) for index, values in enumerate([*x, risk])]


def _draw_sample(design, x, score, true_risk, is_event, patient, rng):
    """Return the indices of the sampled rows, with their outcome and sampling design."""
    count = len(score)
    rows = np.arange(count)
    if design == "weights":
        weight = np.exp(0.5 * x[2] + 0.7 * rng.normal(size=count))
        return rows, Outcome(is_event), Design.from_arrays(count, weight)
    if design == "counts":
        events = rng.binomial(10, true_risk)
        counts = np.r_[events, 10 - events].astype(float)
        cells = np.flatnonzero(counts)
        return cells % count, Outcome(cells < count), CountedDesign.from_counts(counts[cells])
    if design == "known prevalence":
        rows = np.flatnonzero(is_event | (rng.random(count) < 0.2))
        cases, prevalence = is_event[rows], true_risk.mean()
        sampling = KnownPrevalenceDesign.from_sampling(Design(len(rows)), cases, prevalence)
        return rows, Outcome(cases), sampling
    if design == "censoring":  # Its hazard depends on a covariate that the model omits.
        event_time = np.where(is_event, rng.random(count), np.inf)
        censoring_time = rng.exponential(np.where(x[2] > 0.5, 0.8, 4))
        follow_up = np.minimum(event_time, censoring_time), event_time < censoring_time
        outcome = CensoredOutcome.from_follow_up(
            *follow_up, np.zeros(count, bool), horizon=1, score=score, by_risk=True
        )
        return rows, outcome, Design(count)
    return rows, Outcome(is_event), Design.from_arrays(count, patient=patient)


def _impute(x, score, scenario, is_event, rng):
    """Return copies of `x` in which 25% of one covariate is drawn from its true posterior."""
    copies, is_missing = [], rng.random(len(score)) < 0.25
    for _ in range(IMPUTATION_COUNT):
        copy, is_pending = x.copy(), is_missing.copy()
        for _ in range(30):  # Rejection sampling; the rare row left keeps its last proposal.
            copy[2, is_pending] = rng.normal(size=is_pending.sum())
            risk = expit(score + np.log(scenario.odds_ratio) * ERRORS[scenario.error](copy, score))
            is_pending &= rng.random(len(score)) > np.where(is_event, risk, 1 - risk)
        copies.append(copy)
    return copies


def compute_true_odds_ratio(is_member, risk, true_risk):
    """Return the odds ratio of the members against other rows in 40 strata of `risk`."""
    stratum = np.searchsorted(np.quantile(risk, np.arange(1, 40) / 40), risk)
    total, members = np.bincount(stratum), np.bincount(stratum, is_member)
    others = np.bincount(stratum, true_risk * ~is_member) + 1e-9
    other_rate = others / (total - members + 2e-9)

    def compute_excess(shift):
        return members @ expit(logit(other_rate) + shift) - true_risk[is_member].sum()

    return np.exp(brentq(compute_excess, -10, 10))


def simulate_audits(scenario, run_count):
    """Return the proportions of runs with each result, and the coverage of selected subgroups."""
    rng, runs, coverage = np.random.default_rng(crc32(repr(scenario).encode())), [], []
    for _ in range(run_count):
        samples, features, (population, true_risk) = simulate_audit_data(scenario, rng)
        found = discover_errors(samples, features, tolerance=scenario.tolerance, describes=False)
        *x, risk = (feature.values for feature in population)
        is_planted, overlap = ERRORS[scenario.error](x, logit(risk)) == 1, 0
        for subgroup in found.subgroups:
            rows = match_conditions(subgroup.conditions, population)
            overlap = max(overlap, (rows & is_planted).sum() / (rows | is_planted).sum())
            truths = compute_true_odds_ratio(rows, risk, true_risk), true_risk[rows].mean()
            intervals = subgroup.odds_ratio, subgroup.observed
            coverage.append([x.compare_to(y) == 0 for x, y in zip(intervals, truths, strict=True)])
        finding_count = len(found.subgroups) + len(found.trends)
        is_one_trend = finding_count == len(found.trends) == 1
        runs.append([finding_count > 0, overlap >= 0.6, is_one_trend, finding_count > 1])
    names = "any", "overlap", "one_trend", "several", "odds_ratio", "observed"
    covered = np.mean(coverage, axis=0) if coverage else [np.nan] * 2
    return dict(zip(names, [*np.mean(runs, axis=0), *covered], strict=True))


DESIGNS = "weights", "repeated rows", "counts", "known prevalence", "censoring", "imputations"
NULL_SCENARIOS = [
    *(AuditScenario(row_count) for row_count in (500, 5000, 20_000, 1_000_000)),
    AuditScenario(500, mean_log_odds=-3.8),
    AuditScenario(20_000, mean_log_odds=-5.5),
    AuditScenario(5000, correlation=0.7),
    AuditScenario(20_000, "shared curve"),
    AuditScenario(100_000, "shared step", design="one predictor", correlation=0.9),
    AuditScenario(100_000, "two conditions", 1.5, tolerance=1.5),
    *(AuditScenario(5000, design=design) for design in DESIGNS),
    *(AuditScenario(2000, design=design, mean_log_odds=-3.8) for design in DESIGNS),
]
POWER_SCENARIOS = [
    *(
        AuditScenario(row_count, error, odds_ratio)
        for row_count in (5000, 20_000)
        for error, odds_ratio in [
            *((f"{count} conditions", 2) for count in ("two", "three")),
            ("one condition", 2),
            ("line", 1.2),
            ("parabola", 1.2),
            ("product", 1.3),
        ]
    ),
    AuditScenario(20_000, "two conditions", 1.5),
    *(AuditScenario(20_000, "two conditions", 2, design) for design in DESIGNS),
]


def _print_table(executor, scenarios, run_count, columns):
    # A large sample has fewer runs, so that every scenario takes about as long.
    run_counts = [max(run_count * 50_000 // max(x.row_count, 50_000), 2) for x in scenarios]
    results = executor.map(simulate_audits, scenarios, run_counts)
    rows = [
        [
            *(f"{x.row_count:,}", x.design, f"{expit(x.mean_log_odds):.1%}", x.correlation),
            x.error if x.odds_ratio == np.e else f"{x.error}, {x.odds_ratio}",
            *(x.tolerance, count),
            *("" if np.isnan(result[key]) else f"{result[key]:.0%}" for key in columns),
        ]
        for x, count, result in zip(scenarios, run_counts, results, strict=True)
    ]
    header = ["Rows", "Design", "Median risk", "Correlation", "Error", "Tolerance", "Runs"]
    print(format_markdown_table([*header, *columns.values()], rows))


def print_audit_null_table(executor, run_count):
    _print_table(executor, NULL_SCENARIOS, run_count, {"any": "Any finding"})


def print_audit_power_table(executor, run_count):
    columns = {
        "any": "Any finding",
        "overlap": "Overlap of 0.6",
        "one_trend": "One trend",
        "several": "Several findings",
        "odds_ratio": "Odds ratio covered",
        "observed": "Risk covered",
    }
    _print_table(executor, POWER_SCENARIOS, run_count, columns)
