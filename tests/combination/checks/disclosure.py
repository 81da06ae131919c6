"""No linear combination of published values isolates the patient who is a group of one."""

import numpy as np

from tests.combination.dataset import DEGENERATE_LABEL, EXTREME_THRESHOLD

# Each is a sum over a group's patients, or gives one together with the group's size.
ADDITIVE_STATISTICS = {
    "events": lambda cell: cell["events"],
    "event_rate": lambda cell: cell["event_rate"]["estimate"],
    "mean_prediction": lambda cell: cell["mean_prediction"],
    "brier": lambda cell: cell["metrics"]["brier"]["estimate"],
    "log_loss": lambda cell: cell["metrics"]["log_loss"]["estimate"],
}


def check_disclosure(execution):
    is_singleton = execution.used_rows.is_singleton.to_numpy(float)
    if not is_singleton.any():
        return
    _check_search_rules(execution)
    for model_name in execution.assessments:
        cells = execution.list_cells(model_name)
        memberships = np.array([execution.match_rows(labels) for labels, _ in cells], float)
        for name, get_statistic in ADDITIVE_STATISTICS.items():
            published = memberships[[get_statistic(cell) is not None for _, cell in cells]].T
            coefficients = np.linalg.lstsq(published, is_singleton)[0]
            is_revealed = np.allclose(published @ coefficients, is_singleton, atol=1e-6)
            assert not is_revealed, f"Subtraction reveals one patient's {name} for {model_name}."
        _check_extreme_threshold(execution, model_name)


def _check_search_rules(execution):
    """The side of a rule that one patient joins would reveal that patient's residual."""
    result = execution.result
    rules = [subgroup["where"] for subgroup in result.get("subgroups", [])]
    for rule in [*rules, *result.get("recalibrator", {}).get("terms", [])]:
        assert "missing" not in rule
        assert DEGENERATE_LABEL not in rule


def _check_extreme_threshold(execution, model_name):
    rows = execution.used_rows
    is_flagged = execution.predict_risks(model_name, rows) >= EXTREME_THRESHOLD
    # Another class or label may have many patients above the threshold.
    if model_name == "after" or not (is_flagged.any() and rows.is_singleton[is_flagged].all()):
        return
    for entry in execution.assessments[model_name]["net_benefit"]:
        if entry["threshold"] == EXTREME_THRESHOLD:
            for key in ["ppv", "sensitivity", "model"]:
                assert entry[key]["estimate"] is None, f"{key} reveals the one flagged patient."
    for entry in execution.assessments[model_name].get("alerts", []):
        if entry["threshold"] == EXTREME_THRESHOLD:
            for key in ["ppv", "sensitivity", "median_lead_hours"]:
                assert entry[key]["estimate"] is None, f"alerts.{key} reveals one patient."
