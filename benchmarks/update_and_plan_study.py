"""Simulations of updates and of planned sample sizes."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np
from scipy.special import expit, logit
from scipy.stats import norm

import calcheck
from benchmarks.scenarios import compute_true_measures


def simulate_update(scenario, method, run_count, **options):
    """Return coverage, optimism and verdicts for `run_count` fits of `method` to `scenario`.

    The true performance is that in new patients. `options` are passed to `recalibrate`.
    """
    rng = np.random.default_rng(crc32(f"{scenario}{method}".encode()))
    population, rows = scenario.draw_population(rng, 50_000), []
    for run in range(run_count):
        study = scenario.draw_study(rng)
        settings = {"method": method, "threshold": scenario.rate, "seed": run, **options}
        result = calcheck.recalibrate(study.outcome, study.risk, **study.design_columns, **settings)
        updated, after = result.apply(population.risk), result.evaluation.after
        truth = compute_true_measures(updated, population.truth, scenario.rate) | {
            "ici": _compute_true_ici(updated, population.truth)
        }
        intervals = {name: getattr(after.metrics, name) for name in ("intercept", "slope", "ici")}
        # NaN where disclosure control withholds the net benefit.
        net_benefit = np.float64(after.net_benefit[0].model.estimate)
        rows.append(
            {
                name: interval.lower is not None
                and interval.lower - 1e-9 <= truth[name] <= interval.upper
                for name, interval in intervals.items()
            }
            | {
                "brier_optimism": truth["brier"] - after.metrics.brier.estimate,
                "net_benefit_optimism": net_benefit - truth["net_benefit"],
                "worse": result.evaluation.verdict == "worse",
            }
        )
    return {key: np.array([row[key] for row in rows], float) for key in rows[0]}


def simulate_plan(prevalence, auc, run_count):
    """Return each criterion's mean interval width at its planned n, relative to its target.

    It uses `run_count` samples with `prevalence` and `auc`.
    """
    rng, sd = np.random.default_rng(1), np.sqrt(2) * norm.ppf(auc)
    plan = calcheck.samplesize(
        prevalence=prevalence, auc=auc, threshold=prevalence, intercept_width=0.3
    )
    ratios = {}
    for name, criterion in vars(plan.criteria).items():
        widths = []
        for _ in range(run_count):
            outcome = rng.random(criterion.n) < prevalence
            risk = expit(rng.normal(logit(prevalence) + (outcome - 0.5) * sd**2, sd))
            result = calcheck.assess(outcome, risk, threshold=prevalence, draws=100)
            value = getattr(result.metrics, name, result.net_benefit[0].standardised)
            widths.append(value.upper - value.lower)
        ratios[name] = np.mean(widths) / criterion.width
    return ratios


def _compute_true_ici(risk, truth):
    """Return the ICI of `risk`, averaging `truth` within ties, such as isotonic steps."""
    prediction_index = np.unique(risk, return_inverse=True)[1]
    return np.abs(np.bincount(prediction_index, truth - risk)).sum() / len(risk)


@dataclass(frozen=True)
class PlannedStudy:
    """A population with normal log odds, and how a study samples and follows it.

    Event times are Weibull with `shape`, and censoring times exponential with `censoring_hazard`.
    If `is_stated`, the plan gets the proportion censored in place of a pilot.
    """

    mean: float = -1.8
    censoring_hazard: float = 0
    shape: float = 1
    competing_risk: float = 0
    max_row_count: int = 1
    is_weighted: bool = False
    is_stated: bool = False
    psu_size: int = 0

    def draw_arguments(self, rng, patient_count):
        """Return the keywords of `assess` for a study of `patient_count` patients."""
        row_counts = rng.integers(1, self.max_row_count + 1, patient_count)
        patient = np.repeat(np.arange(patient_count), row_counts)
        log_odds, arguments = rng.normal(self.mean, 1, patient_count), {}
        if self.is_weighted:  # High risks are sampled four times as often.
            pool = rng.normal(self.mean, 1, 8 * patient_count)
            is_sampled = rng.random(len(pool)) < np.where(pool > self.mean + 0.5, 1, 0.25)
            log_odds = pool[is_sampled][:patient_count]
            arguments["weight"] = np.where(log_odds > self.mean + 0.5, 1.1, 4.4)[patient]
        risk, uniform = expit(log_odds[patient]), rng.random(len(patient))
        if self.max_row_count > 1:  # A Gaussian copula correlates a patient's outcomes.
            risk = expit(log_odds[patient] + rng.normal(0, 0.3, len(patient)))
            shared = rng.normal(size=patient_count)[patient]
            uniform = norm.cdf(0.8 * shared + 0.6 * rng.normal(size=len(patient)))
            arguments["id"] = patient
        if self.psu_size:
            psu = patient // self.psu_size
            shared = rng.normal(size=psu.max() + 1)[psu]
            uniform = norm.cdf(0.28 * shared + 0.96 * norm.ppf(uniform))
            arguments |= {"psu": psu, "strata": psu % 4}
        arguments |= {"prediction": risk, "outcome": uniform < risk}
        return arguments | (
            self._draw_follow_up(rng, risk, uniform) if self.censoring_hazard else {}
        )

    def _draw_follow_up(self, rng, risk, uniform):
        time = (np.log1p(-uniform) / np.log1p(-risk)) ** (1 / self.shape)
        is_competing = (time > 1) & (rng.random(len(risk)) < self.competing_risk)
        time = np.where(is_competing, rng.random(len(risk)), time)
        end = np.minimum(rng.exponential(1 / self.censoring_hazard, len(risk)), 1.5)
        status = np.where(time <= end, 1 + is_competing, 0)
        competing = {"competing": 2, "event": 1} if self.competing_risk else {}
        return {"outcome": status, "follow_up": np.minimum(time, end), "at": 1, **competing}


PLANNED_STUDIES = {
    "Light censoring, stated": PlannedStudy(censoring_hazard=0.2, is_stated=True),
    "Heavy censoring, stated": PlannedStudy(censoring_hazard=1.5, is_stated=True),
    "Rare outcome, stated": PlannedStudy(-4.3, 0.7, is_stated=True),
    "Light censoring, pilot": PlannedStudy(censoring_hazard=0.2),
    "Heavy censoring, late events, pilot": PlannedStudy(censoring_hazard=1.5, shape=2),
    "Rare outcome, pilot": PlannedStudy(-4.3, 0.7),
    "Competing events, pilot": PlannedStudy(censoring_hazard=0.7, competing_risk=0.3),
    "Repeated rows, pilot": PlannedStudy(max_row_count=6),
    "Weights, pilot": PlannedStudy(is_weighted=True),
    "Survey, pilot": PlannedStudy(is_weighted=True, psu_size=15),
}


def simulate_designed_plan(study, run_count, seed=1):
    """Return each criterion's mean interval width at its planned n, relative to its target.

    It uses `run_count` samples of `study`. The pilot has about 500 events before censoring.
    """
    rng, threshold = np.random.default_rng(seed), round(expit(study.mean + 0.4), 2)
    options = {"threshold": threshold, "oe_width": 0.25, "slope_width": 0.3}
    pilot = study.draw_arguments(rng, 200_000 if study.is_stated else round(500 / threshold))
    if study.is_stated:
        rate = np.mean((pilot["outcome"] == 0) & (pilot["follow_up"] < 1))
        plan = calcheck.samplesize(lp_normal=(study.mean, 1), censoring_rate=rate, **options)
    else:
        plan = calcheck.samplesize(**pilot, **options)
    ratios = {}
    for name, criterion in vars(plan.criteria).items():
        widths = []
        for _ in range(run_count):
            arguments = study.draw_arguments(rng, criterion.n)
            result = calcheck.assess(**arguments, threshold=threshold, draws=100)
            value = getattr(result.metrics, name, result.net_benefit[0].standardised)
            widths.append(value.upper - value.lower)
        ratios[name] = np.mean(widths) / criterion.width
    return ratios
