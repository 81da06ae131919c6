"""The smallest errors that a search would usually find."""

import math
from statistics import NormalDist

import numpy as np

from calcheck.stats.numerics import expit, logit, softplus
from calcheck.stats.search.binning import BinnedFeatures
from calcheck.stats.search.design_effect import estimate_design_effect
from calcheck.stats.search.rules import estimate_log_share
from calcheck.stats.search.testing import Tester

PROPORTIONS = (0.01, 0.05, 0.2)
_POWER = 0.8
_MAX_ODDS_RATIO = 100


def compute_detection_limits(tester: Tester, binned: BinnedFeatures) -> dict[float, float | None]:
    """Return the odds ratio that `tester` finds with 80% power in each of `PROPORTIONS`.

    It assumes a rule of two conditions on `binned`, whose rows have the whole sample's predictions
    and include all the rows of their patients.
    """
    baseline = tester.baselines[0]
    sample, risk, total = baseline.sample, baseline.compute_cell_risk(), baseline.cells.total
    design_effect = 1.0
    if not sample.design.is_simple:
        row_risk, contrast = risk[baseline.cells.cell], np.ones(len(sample.risk))
        design_effect = estimate_design_effect(
            sample, baseline.weight, contrast, row_risk, row_risk
        )
    critical_value = tester.compute_critical_value(estimate_log_share(binned, 2))
    min_deviance = (critical_value + NormalDist().inv_cdf(_POWER)) ** 2 * design_effect
    shifts = np.geomspace(0.002, math.log(_MAX_ODDS_RATIO), 400)
    null = logit(risk.clip(1e-12, 1 - 1e-12)) + tester.log_tolerance
    alternative = null + shifts[:, None]
    divergence = expit(alternative) * shifts[:, None] - softplus(alternative) + softplus(null)
    limits: dict[float, float | None] = {}
    for proportion in PROPORTIONS:
        is_found = 2 * proportion * (1 - proportion) * (divergence @ total) >= min_deviance
        odds_ratio = math.exp(shifts[is_found.argmax()] + tester.log_tolerance)
        limits[proportion] = odds_ratio if is_found.any() else None
    return limits
