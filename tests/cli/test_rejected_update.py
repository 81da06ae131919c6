"""`apply` and `export` report the verdict that is stored with an update."""

import json
from pathlib import Path

import pytest

import calcheck
from tests.support import QUICK, simulate

REASON = "rejected, because it failed a gate"


def fit_update(gate):
    data = simulate(1500, intercept=1)
    return calcheck.recalibrate(*data, gate=gate, out="update", plots=False, **QUICK)


def test_a_rejected_update_works_with_a_warning(run_cli):
    update, path = fit_update("auc>=0.99"), "update/recalibrator.rejected.json"
    Path("new.csv").write_text("prediction\n0.2\n0.4\n")
    with pytest.warns(calcheck.CalcheckWarning, match=REASON):
        risk = update.apply([0.2])[0]
    applied = run_cli("apply", path, "new.csv")
    assert applied.exit_code == 0
    assert float(applied.stdout.splitlines()[1].split(",")[1]) == pytest.approx(risk)
    assert f"Warning: This update was {REASON}" in applied.stderr
    exported = run_cli("export", path, "--to=python")
    assert REASON in exported.stderr
    assert REASON in exported.stdout.splitlines()[1]
    with pytest.warns(calcheck.CalcheckWarning, match=REASON):
        assert calcheck.export(update, "python") == exported.stdout


def test_an_accepted_update_states_its_verdict_without_a_warning(run_cli):
    fit_update("auc>=0.6")
    path = Path("update/recalibrator.json")
    exported = run_cli("export", path, "--to=r")
    assert not exported.stderr
    evaluation = json.loads(path.read_text())["evaluation"]
    assert f"# Verdict of its gates: pass.\n# Evaluation: {evaluation}.\n" in exported.stdout


def test_a_rejected_model_file_states_the_reason():
    Path("model.yaml").write_text("intercept: -2\nterms:\n  score: 4\n")
    outcome, risk = simulate(1500)
    data = {"outcome": outcome, "score": risk}
    settings = {"method": "logistic", "gate": "auc>=0.99", "out": "update", "plots": False}
    calcheck.recalibrate(data=data, model="model.yaml", **settings, **QUICK)
    assert REASON in Path("update/model.rejected.yaml").read_text()
