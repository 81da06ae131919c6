"""A declared measure reaches every output without further code."""

from pathlib import Path

import pytest

from calcheck.stats.measures.registry import MEASURES, Metrics, get_paired_measures
from tests.support import FLCHAIN


def test_every_measure_reaches_json_tables_gates_and_subgroups(run_json):
    with_limits = [key for key, measure in MEASURES.items() if measure.has_interval]
    gates = [f"--gate=subgroup.{key}>-1" for key in with_limits if key != "joint_intercept"]
    gates += [f"--gate=difference.{key}<1" for key in get_paired_measures(Metrics)]
    models = ["--prediction=prediction", "--prediction=prediction_b"]
    result = run_json(FLCHAIN, *models, "--by=sex", *gates)
    report = Path("calcheck-results/assess/report.md").read_text().replace("\\", "")
    (comparison,), women = result["comparisons"], result["models"][1]["subgroups"][0]
    assert {gate["verdict"] for gate in result["gates"]} == {"pass"}
    for key, measure in MEASURES.items():
        assert f"| {measure.label}" in report
        assert women["metrics"][key]["estimate"] is not None
    for key in with_limits:
        assert women["metrics"][key]["lower"] < women["metrics"][key]["upper"]
    for key in get_paired_measures(Metrics):
        first, second = (model["metrics"][key]["estimate"] for model in result["models"])
        assert comparison[key]["estimate"] == pytest.approx(first - second)
