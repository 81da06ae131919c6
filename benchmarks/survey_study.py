"""The coverage of intervals in stratified, clustered surveys with informative weights.

python -m benchmarks.survey_study RUN_COUNT
"""

import sys
import warnings

import numpy as np
from scipy.special import expit, logit

import calcheck
from benchmarks.tables import format_markdown_table

STRATUM_COUNT = 15
MEASURES = ("intercept", "oe_ratio", "slope", "auc", "brier", "ici")
UNIT_EFFECT_SD = 0.4


def simulate_survey(rng, units_per_stratum=2, rows_per_unit=60, is_censored=False):
    """Return `assess` keywords for a survey whose strata and units shift the true log odds."""
    unit = np.arange(STRATUM_COUNT * units_per_stratum).repeat(rows_per_unit)
    stratum, row_count = unit // units_per_stratum, len(unit)
    stratum_effect = np.linspace(-0.4, 0.4, STRATUM_COUNT)[stratum]
    unit_effect, case_mix = rng.normal(0, [[UNIT_EFFECT_SD], [0.3]], (2, unit[-1] + 1))[:, unit]
    score = rng.normal(-1.5 + case_mix, 1.1)
    risk = expit(-0.2 + 0.85 * score + stratum_effect + unit_effect)
    event_time = rng.exponential(-1 / np.log1p(-risk))
    keywords = {
        "outcome": event_time <= 1,
        "prediction": expit(score),
        "weight": np.exp(stratum_effect + rng.normal(0, 0.4, row_count)),
        "strata": stratum,
        "psu": unit % units_per_stratum,
    }
    if not is_censored:
        return keywords
    censoring_time = rng.uniform(0, 3, row_count)
    follow_up = np.minimum(event_time, censoring_time)
    return keywords | {"outcome": event_time <= censoring_time, "follow_up": follow_up, "at": 1}


def list_estimates(assessment):
    return [
        *(getattr(assessment.metrics, key) for key in MEASURES),
        assessment.net_benefit[0].model,
    ]


def simulate_coverage(population, run_count, *, is_censored=False, uses_design=True):
    """Return the coverage of each value of `population`, and last that of its whole curve."""
    rng, coverages = np.random.default_rng(27), []
    true_values = [value.estimate for value in list_estimates(population)]
    true_curve = logit(population.curve.predicted), population.curve.observed
    for _ in range(run_count):
        keywords = simulate_survey(rng, is_censored=is_censored)
        if not uses_design:
            del keywords["strata"], keywords["psu"]
        (model,) = calcheck.assess(**keywords, threshold=0.2).models
        pairs = zip(list_estimates(model), true_values, strict=True)
        risk = np.interp(logit(model.curve.predicted), *true_curve)
        is_curve_covered = np.all((model.curve.lower <= risk) & (risk <= model.curve.upper))
        coverages.append([*(e.lower <= value <= e.upper for e, value in pairs), is_curve_covered])
    return np.mean(coverages, axis=0)


def print_survey_table(run_count):
    keywords = simulate_survey(np.random.default_rng(1), units_per_stratum=50_000, rows_per_unit=2)
    del keywords["strata"], keywords["psu"]
    (population,) = calcheck.assess(**keywords, threshold=0.2).models
    scenarios = {
        "design": {},
        "design, censored": {"is_censored": True},
        "weights only": {"uses_design": False},
    }
    rows = [
        [name, *(f"{rate:.1%}" for rate in simulate_coverage(population, run_count, **options))]
        for name, options in scenarios.items()
    ]
    print(format_markdown_table(["Analysis", *MEASURES, "net_benefit", "curve"], rows))


if __name__ == "__main__":
    warnings.simplefilter("ignore", calcheck.CalcheckWarning)
    print_survey_table(int(sys.argv[1]))
