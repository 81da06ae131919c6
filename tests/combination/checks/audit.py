"""An audit finds the simulated error and no other, and describes its subgroups truly."""

import numpy as np

from tests.combination.checks.estimates import is_consistent
from tests.combination.truth import TrueDistribution

MIN_PUBLISHED_PATIENT_COUNT = 5


def check_audit_findings(execution):
    case, result = execution.case, execution.result
    if case.command != "audit":
        return
    assert {"sex", "site"} <= set(result["covariates"]) <= {"sex", "site", "risk", "region", "feed"}
    conditions = [subgroup["where"] for subgroup in result["subgroups"]]
    if case.calibration == "miscalibrated":
        assert any("sex" in condition for condition in conditions), result["headline"]
    elif not case.degenerate.startswith("centre_"):  # Those centres were selected by outcome.
        assert not conditions
        assert not result["trends"]


def check_audit_estimates(execution):
    if execution.case.command != "audit":
        return
    result, target, rows = execution.result, execution.target, execution.used_rows
    overall = target.get_distribution(target.patients.risk)
    assert result["n"] == rows["count"].sum()
    assert is_consistent(result["observed"], overall.event_rate, is_required=True)
    assert is_consistent(result["slope"], overall.metrics["slope"], is_required=True)
    for subgroup in result["subgroups"]:
        _check_subgroup(execution, subgroup)


def _check_subgroup(execution, subgroup):
    target, rows, where = execution.target, execution.used_rows, subgroup["where"]
    is_member = execution.evaluate_expression(where, rows)
    if execution.case.design != "imputations" or "risk" not in where:
        assert subgroup["n"] == rows["count"][is_member].sum(), where
    for side in (is_member, ~is_member):
        assert rows["count"][side].sum() >= MIN_PUBLISHED_PATIENT_COUNT, where
    mask = execution.evaluate_expression(where, target.patients)
    if not mask.any():  # The degenerate centre is not in the population.
        return
    risk = target.patients.risk.to_numpy()
    truth = TrueDistribution(risk[mask], target.event_mass[mask], target.non_event_mass[mask])
    assert is_consistent(subgroup["observed"], truth.event_rate, is_required=True), subgroup
    true_odds_ratio = np.exp(target.fit_log_odds_ratio(risk, mask))
    assert is_consistent(subgroup["odds_ratio"], true_odds_ratio, is_required=True), (
        f"{subgroup | {'curve': None}}, but the true odds ratio is {true_odds_ratio:.2f}"
    )
