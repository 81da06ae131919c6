"""Results print, draw, tabulate and judge themselves."""

import pickle
from dataclasses import replace

import nbclient
import nbformat
import pandas as pd
import pytest
from matplotlib.figure import Figure

import calcheck
from tests.support import ROOT, simulate


def test_reprs_are_short(results):
    comparison, update = results["assess"], results["recalibrate"]
    nested = [
        comparison["old"],
        comparison["old"].subgroups[0],
        results["monitor"].periods[0],
        update["after"],
    ]
    assert max(len(repr(item)) for item in [*results.values(), *nested]) < 200
    assert "'new' and 'old'" in repr(comparison)
    assert "gates: fail" in repr(comparison)
    assert "'ward' 'a'" in repr(nested[1])


def test_an_internal_validation_has_a_short_repr():
    outcome, risk = simulate(200)
    validation = calcheck.validate_internally(
        lambda *_: lambda new: new, risk, outcome, design="cross_validation", folds=2, draws=100
    )
    assert f"auc={validation.metrics.auc.estimate:.3g}>" in repr(validation)
    assert len(repr(validation)) < 200


def test_print_gives_the_summary_in_keywords(results):
    for result in results.values():
        assert " --" not in result.summary(details=True).replace("---", "")
    comparison = results["assess"]
    assert comparison.headline[0] in " ".join(str(comparison).split())
    assert "summary(details=True)" in str(comparison)
    assert "Findings" in comparison.summary(details=True)


def test_the_frame_is_measures_csv(results):
    for name in ("assess", "recalibrate", "monitor"):
        results[name].write(name, plots=False)
        frame = results[name].to_frame()
        written = pd.read_csv(f"{name}/measures.csv", dtype={"period": str})
        cells = [table.astype(object).where(table.notna(), None) for table in (frame, written)]
        pd.testing.assert_frame_equal(*cells, check_exact=False, rtol=1e-12)
        assert results[name].to_frame("polars").shape == written.shape
    plan = results["samplesize"]
    assert plan.to_frame().set_index("criterion").n[plan.deciding] == plan.n


def test_only_a_pass_is_truthy(results):
    failed = results["assess"]
    assert (failed.passed, bool(failed)) == (False, False)
    assert [bool(gate) for gate in failed.gates] == [False, True]
    assert not failed.gates[0].deciding_check
    assert replace(failed, verdict="inconclusive").passed is False
    assert replace(failed, verdict="pass").passed is True
    assert (results["censored"].passed, bool(results["censored"])) == (None, True)


def test_one_of_several_models_must_be_named(results):
    comparison = pickle.loads(pickle.dumps(results["assess"]))
    assert comparison["old"] is comparison.models[1]
    assert comparison.n == 400
    with pytest.raises(AttributeError, match=r"2 models.*result\['new'\].metrics"):
        _ = comparison.metrics
    with pytest.raises(KeyError, match="'new' and 'old'"):
        comparison["newer"]
    assert "metrics" in set(dir(results["censored"])) - set(dir(comparison))


def test_each_figure_draws_on_the_callers_axes(results):
    drawn_kinds = set()
    for result in results.values():
        for kind in set(result.figures) - drawn_kinds:
            target, other = Figure().subplots(1, 2)
            axes = result.plot(kind, ax=target)
            assert axes is target or axes in target.child_axes
            assert axes.has_data()
            assert not other.has_data()
            drawn_kinds.add(kind)
    assert len(drawn_kinds) >= 8
    with pytest.raises(calcheck.CalcheckError, match="Did you mean 'calibration'"):
        results["assess"].plot("calibraton")


def test_labels_stay_text_in_html():
    outcome, risk = simulate(200)
    html = calcheck.assess(outcome, {"<i>a": risk, "b": risk / 2}, draws=100)._repr_html_()
    assert "&lt;i&gt;a" in html
    assert "<i>" not in html


@pytest.mark.slow
def test_a_notebook_shows_the_headline_table_and_curve(tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    path = ROOT / "tests/stored/v1/assess.result.json"
    sources = [f"import calcheck\nresult = calcheck.load({str(path)!r})\nresult", "print(result)"]
    cells = [nbformat.v4.new_code_cell(text) for text in [*sources, "result.plot();"]]
    nbclient.execute(nbformat.v4.new_notebook(cells=cells), timeout=120)
    (displayed,), printed, (plotted,) = (cell.outputs for cell in cells)
    result = calcheck.load(path)
    assert displayed.data["text/plain"] == repr(result)
    for part in (result.headline[0], "<table>", "data:image/png"):
        assert part in displayed.data["text/html"]
    assert "".join(output.text for output in printed) == f"{result}\n"
    assert "image/png" in plotted.data
