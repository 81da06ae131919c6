"""The arguments, errors and warnings of the Python functions."""

import pickle
import warnings
from functools import partial

import pandas as pd
import polars as pl
import pytest

import calcheck
from docs.make_keywords import MODULE, render_keywords_module
from tests.support import QUICK, simulate, simulate_drift, write_csv

OUTCOME, RISK = simulate(1000)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_of_models_is_compared_and_one_of_classes_is_one_model(frame):
    result = calcheck.assess(OUTCOME, frame({"a": RISK, "b": RISK / 2}), draws=100)
    assert result["b"].mean_prediction == pytest.approx(RISK.mean() / 2)
    classes = calcheck.assess(OUTCOME, frame({"no": 1 - RISK, "yes": RISK}), draws=100)
    assert classes.metrics == result["a"].metrics
    with pytest.raises(calcheck.CalcheckError, match="3 columns"):
        calcheck.assess(OUTCOME, frame({"no": 1 - RISK, "a": RISK / 2, "b": RISK / 2}))


@pytest.mark.parametrize("name", ["assess", "audit", "recalibrate", "monitor", "samplesize"])
def test_a_table_as_first_argument_is_sent_to_data(name):
    frame, function = pd.DataFrame({"y": OUTCOME, "p": RISK}), getattr(calcheck, name)
    for args, keywords in [([frame], {"outcome": "y"}), ([frame, "y", "p"], {}), (["a.csv"], {})]:
        with pytest.raises(calcheck.CalcheckError, match=rf"{name}\(data=frame"):
            function(*args, **keywords)


def test_a_refusal_names_keywords():
    with pytest.raises(calcheck.CalcheckError, match="add scale='percent'"):
        calcheck.assess(OUTCOME, 100 * RISK)


def test_keyword_style_ends_with_the_call(run_refused):
    with pytest.raises(calcheck.CalcheckError, match="needs population_prevalence=,"):
        calcheck.recalibrate(OUTCOME, RISK, training_prevalence=0.5)
    args = write_csv(y=OUTCOME, p=RISK), "--training-prevalence=0.5"
    assert "needs --population-prevalence," in run_refused(*args, command="recalibrate")


def test_a_label_that_looks_like_a_flag_is_printed_unchanged():
    result = calcheck.assess(OUTCOME, {"--scale": RISK, "other": RISK / 2}, draws=100)
    assert "--scale" in str(result)
    assert "scale=" not in str(result)


def test_a_warning_from_a_result_method_points_at_the_caller():
    update = calcheck.recalibrate(
        OUTCOME, RISK, method="revision", covariate={"age": 60 + OUTCOME + 20 * RISK[::-1]}, **QUICK
    )
    with pytest.warns(calcheck.CalcheckWarning) as caught:
        update.apply([0.1], covariate={"age": [70 * 365]})
    assert {warning.filename for warning in caught} == {__file__}


def test_only_notes_that_undermine_are_warnings():
    with pytest.warns(calcheck.CalcheckWarning) as caught:
        result = calcheck.assess(1 - OUTCOME, RISK, draws=100)
    assert len(caught) == sum(note.undermines for note in result.notes)
    assert "check prediction= and event=" in str(caught[0].message)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        assert calcheck.samplesize(prevalence=0.1, auc=0.8).notes


def test_the_keywords_are_current():
    assert MODULE.read_text(encoding="utf-8") == render_keywords_module(), "run `make docs`"


@pytest.mark.slow
def test_output_keywords_are_defaults_for_the_result():
    outcome, risk = simulate(200)
    result = calcheck.assess(outcome, risk, details=True, plots=False, draws=100)
    for instance in (result, pickle.loads(pickle.dumps(result))):
        assert "Findings" in str(instance)
        assert "Findings" not in instance.summary(details=False)
    assert {path.suffix for path in result.write("plain")} == {".json", ".md", ".csv"}
    assert calcheck.load("plain") == result
    plan = calcheck.samplesize(prevalence=0.1, auc=0.8, figure_format="svg")
    assert "sample_size.svg" in [path.name for path in plan.write("drawn")]


def test_notes_and_the_headline_name_keywords():
    outcome, risk = simulate(400, intercept=1.5)
    recorded = calcheck.assess(outcome, risk, draws=100).settings
    result = calcheck.assess(**recorded | {"outcome": outcome, "prediction": risk, "knots": 4})
    assert "knots= does not apply to curve='adaptive'." in [note.message for note in result.notes]
    assert result.headline[-1].endswith("as in threshold=0.1.")


def test_a_pilot_takes_its_outcomes_from_a_frame():
    outcome, risk = simulate(200)
    data, outcomes = {"k": range(200), "p": risk}, {"k": range(200), "y": outcome}
    plan = calcheck.samplesize(data=data, outcomes=outcomes, join="k")
    assert plan.assumptions.prevalence == pytest.approx(outcome.mean())


@pytest.mark.slow
def test_fail_on_alarm_decides_whether_monitoring_passed():
    outcome, risk, dates = simulate_drift(1.5)

    def get_passed(rows, **settings):
        columns = outcome[rows], risk[rows]
        settings["as_of"] = str(dates[rows][-1])
        return calcheck.monitor(*columns, time=dates[rows], every="year", **settings).passed

    assert get_passed(slice(None)) is None
    assert get_passed(slice(None), fail_on_alarm=True) is False
    assert get_passed(slice(3000), fail_on_alarm=True) is True


def test_a_plan_without_a_pilot_names_the_recorded_settings_that_it_ignored():
    recorded = calcheck.samplesize(prevalence=0.1, auc=0.8, threshold=0.1).settings
    plan = calcheck.samplesize(**recorded | {"population_prevalence": 0.2})
    assert [note.message for note in plan.notes] == [
        "No pilot was read, so the plan ignores population_prevalence=."
    ]


@pytest.mark.parametrize("keyword", [{"sheet": "first"}, {"encoding": "cp1250"}])
def test_keywords_for_files_are_refused_for_data_in_memory(keyword):
    data = {"outcome": [0, 1], "prediction": [0.2, 0.6]}
    calls = [
        calcheck.assess,
        calcheck.audit,
        calcheck.recalibrate,
        calcheck.monitor,
        calcheck.samplesize,
    ]
    for call in [*calls, partial(calcheck.apply, "model.yaml")]:
        with pytest.raises(calcheck.CalcheckError, match="is for reading a file"):
            call(data=data, **keyword)


@pytest.mark.parametrize(
    ("outcome", "keywords", "advice"),
    [
        (["Y", "N", "Pending"], {}, "if it is, add missing='Pending'"),
        (["Died", "Relapse", "None"], {}, "If one is a competing event"),
        ([0, 1, 0], {"threshold": 20}, "For 20%, write 0.2."),
        (None, {"y_true": [0, 1, 0]}, "Did you mean 'outcome'?"),
    ],
)
def test_common_mistakes_get_a_hint(outcome, keywords, advice):
    with pytest.raises(calcheck.CalcheckError) as error:
        calcheck.assess(outcome, [0.1, 0.2, 0.3], **keywords)
    assert advice in str(error.value)
