"""Reading an outcome that has several classes."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest

from calcheck.cohort.arguments import read_cohort_from_arguments, read_test_cohort
from calcheck.cohort.imputed import stack_imputations
from calcheck.errors import CalcheckError

CLASSES = ["low", "Very High", "mid"]
ROW_COUNT = 600
GENERATOR = np.random.default_rng(7)
PROBABILITIES = GENERATOR.dirichlet([1, 1, 1], ROW_COUNT)
CLASS_INDEX = GENERATOR.multinomial(1, PROBABILITIES).argmax(axis=1)
OUTCOME = np.array(CLASSES)[CLASS_INDEX]


def build_frame(template="p_{}", names=CLASSES, probabilities=PROBABILITIES, outcome=OUTCOME):
    columns = [template.format(name) for name in names]
    return pd.DataFrame(probabilities, columns=columns).assign(outcome=outcome)


def read_cohort(data=None, **settings):
    return read_cohort_from_arguments("assess", data, settings)[0]


def assert_classes(cohort, names=CLASSES, rows=slice(None), model_index=0):
    assert cohort.classes.names == names
    assert (cohort.classes.class_index == CLASS_INDEX[rows]).all()
    probabilities = cohort.classes.predictions[model_index].probabilities
    np.testing.assert_allclose(probabilities.T, PROBABILITIES[rows], atol=1e-9)


@pytest.mark.parametrize("template", ["p_{}", "prob_{}", ".pred_{}", "{}", "P({})", "{}_score"])
def test_columns_are_found_without_settings(template, tmp_path):
    frame = build_frame(template, ["LOW", "very_high", "Mid"]).assign(age=np.arange(ROW_COUNT))
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    assert_classes(read_cohort(path))


def test_numeric_classes_are_sorted_and_predictors_are_not_probabilities():
    frame = build_frame(names=["1.0", "2.0", "10.0"], outcome=np.array([1, 2, 10])[CLASS_INDEX])
    frame[["x1", "x2", "x10"]] = PROBABILITIES[::-1] / 2
    assert_classes(read_cohort(frame[frame.columns[::-1]]), ["1", "2", "10"])


def test_a_column_of_predicted_classes_is_not_the_prediction():
    assert_classes(read_cohort(build_frame("{}").assign(pred=OUTCOME)))


def test_listed_columns_are_matched_by_name():
    prediction = ["p_mid", "p_low", "p_Very High"]
    assert_classes(read_cohort(build_frame(), prediction=prediction, category=CLASSES))


def test_unnamed_columns_follow_the_categories():
    frame = build_frame(names="xyz")
    assert_classes(read_cohort(frame, prediction=["p_x", "p_y", "p_z"], category=CLASSES))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "ndjson"])
def test_a_column_of_vectors_is_expanded(suffix, tmp_path):
    frame = pl.DataFrame({"outcome": CLASS_INDEX, "probability": PROBABILITIES.tolist()})
    path = tmp_path / f"data.{suffix}"
    if suffix == "csv":
        pd.DataFrame(frame.to_dict(as_series=False)).to_csv(path, index=False)
    else:
        getattr(frame, f"write_{suffix}")(path)
    assert_classes(read_cohort(path), ["0", "1", "2"])


def test_a_vector_of_another_length_is_refused(tmp_path):
    vectors = [*PROBABILITIES.tolist()[:-1], [0.5, 0.5]]
    frame = pd.DataFrame({"outcome": CLASS_INDEX, "probability": vectors})
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    with pytest.raises(CalcheckError, match=r"should hold 3 numbers.*line 601"):
        read_cohort(path)


@pytest.mark.parametrize("suffix", ["db", "dta", "xlsx"])
def test_other_formats_are_read(suffix, tmp_path):
    frame, path = build_frame(names=["low", "very_high", "mid"]), tmp_path / f"data.{suffix}"
    frame["risk"] = PROBABILITIES[:, 0]
    if suffix == "db":
        with closing(sqlite3.connect(path)) as connection:
            frame.to_sql("patients", connection, index=False)
    elif suffix == "dta":
        frame.to_stata(path, write_index=False)
    else:
        frame.to_excel(path, index=False)
    assert_classes(read_cohort(path))


def test_matrices_are_models():
    prediction = {"old": PROBABILITIES, "new": build_frame().iloc[:, :3].to_numpy()}
    cohort = read_cohort(outcome=OUTCOME, prediction=prediction, category=np.array(CLASSES))
    assert_classes(cohort, model_index=1)
    assert [prediction.name for prediction in cohort.targets[2].predictions] == ["old", "new"]


def test_a_matrix_defaults_to_sorted_classes():
    cohort = read_cohort(outcome=OUTCOME, prediction=PROBABILITIES[:, [1, 0, 2]])
    assert cohort.classes.names == ["Very High", "low", "mid"]


def test_a_flag_of_one_class_beside_a_matrix_is_refused():
    with pytest.raises(CalcheckError, match="has 3 columns"):
        read_cohort(outcome=CLASS_INDEX == 1, prediction=PROBABILITIES)


@pytest.mark.parametrize("order", [[1, 0, 2], [1, 2, 0]])
def test_permuted_columns_are_refused(order):
    with pytest.raises(CalcheckError, match="wrong order"):
        read_cohort(build_frame(probabilities=PROBABILITIES[:, order]))


def test_a_useless_model_is_assessed():
    assert len(read_cohort(build_frame(probabilities=PROBABILITIES[::-1])).targets) == 3


@pytest.mark.parametrize(
    ("scale", "values"),
    [
        ("percent", 100 * PROBABILITIES),
        ("logit", np.log(PROBABILITIES) + np.arange(ROW_COUNT)[:, None] % 5),
        ("logit", np.log(PROBABILITIES / (1 - PROBABILITIES))),
    ],
)
def test_scales_are_converted(scale, values):
    assert_classes(read_cohort(build_frame(probabilities=values), scale=scale))


def test_rounded_rows_are_normalised():
    cohort = read_cohort(build_frame(probabilities=PROBABILITIES.round(2)))
    assert cohort.classes.predictions[0].probabilities.sum(axis=0) == pytest.approx(1, abs=1e-12)
    assert "probabilities_normalised" in [note.code for note in cohort.notes]


def test_a_wrong_sum_is_refused_with_its_line(run_refused, tmp_path):
    frame = build_frame(probabilities=PROBABILITIES.round(3))
    frame.iloc[8, :3] = [0.5, 0.3, 0.21]
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    assert "line 10, where the sum is 1.01" in " ".join(run_refused(path).split())


def test_an_absent_class_is_a_target():
    cohort = read_cohort(build_frame()[CLASS_INDEX != 1].assign(p_max=0.9))
    assert [target.outcome.is_event.any() for target in cohort.targets] == [True, False, True]


def test_a_value_without_a_column_is_refused():
    with pytest.raises(CalcheckError, match="no column 'p_unknown'"):
        read_cohort(build_frame(outcome=["unknown", *OUTCOME[1:]]))


def test_grades_need_a_known_order():
    with pytest.raises(CalcheckError, match="order cannot be told"):
        read_cohort(build_frame(), ordinal=True)
    outcome = pd.Categorical(OUTCOME, ["low", "mid", "Very High"], ordered=True)
    target = read_cohort(build_frame(outcome=outcome), ordinal=True).targets[3]
    assert (target.name, target.kind) == (">=mid", "at_least")
    assert (target.outcome.is_event == (CLASS_INDEX > 0)).all()
    assert target.predictions[0].risk == pytest.approx(1 - PROBABILITIES[:, 0])
    with pytest.raises(CalcheckError, match="alphabetically"):
        read_cohort(build_frame(outcome=outcome), ordinal=True, category=sorted(CLASSES))


def test_several_sets_of_columns_need_a_choice():
    frame = build_frame("old_{}").join(build_frame("new_{}").iloc[:, :3])
    with pytest.raises(CalcheckError, match="several sets"):
        read_cohort(frame)
    assert_classes(read_cohort(frame, prediction=["old_{}", "new_{}"]), model_index=1)


@pytest.mark.parametrize("suffix", ["", "_{}"])
def test_models_are_limited(suffix):
    frame = pd.DataFrame({f"m{index}": PROBABILITIES[:, 0] for index in range(11)})
    with pytest.raises(CalcheckError, match="11 models, and the limit is 10"):
        read_cohort(frame.assign(y=CLASS_INDEX == 0), prediction=[c + suffix for c in frame])


def test_stacked_models_are_unstacked():
    frame = build_frame().assign(patient_id=np.arange(ROW_COUNT))
    other = frame.assign(**dict.fromkeys(frame.columns[:3], 1 / 3))
    stacked = pd.concat([other.assign(version="a"), frame.assign(version="b")[::-1]])
    cohort = read_cohort(stacked.reset_index(drop=True), model_column="version")
    assert_classes(cohort, model_index=1)
    assert [prediction.name for prediction in cohort.classes.predictions] == ["a", "b"]


def test_imputations_share_the_classes():
    stacked = pd.concat([build_frame().assign(**{".imp": n}) for n in (1, 2)], ignore_index=True)
    cohort = read_cohort(stacked)
    assert_classes(cohort.imputed.cohorts[1])
    assert_classes(stack_imputations(cohort), rows=np.tile(np.arange(ROW_COUNT), 2))


def test_each_class_has_its_own_ledger_after_a_join_and_a_filter():
    frame = build_frame().assign(key=np.arange(ROW_COUNT), age=np.arange(ROW_COUNT) % 2)
    cohort = read_cohort(
        frame.drop(columns="outcome")[10:],
        outcomes=frame[["key", "outcome"]],
        join="key",
        where="age == 1",
    )
    assert_classes(cohort, rows=slice(11, None, 2))
    dropped = [part.ledger.dropped.events for part in cohort.split_by_target()]
    assert dropped == np.bincount(CLASS_INDEX[:10]).tolist()


def test_counts_are_patients():
    cohort = read_cohort(build_frame().assign(n=3), count="n")
    events = [part.ledger.used.events for part in cohort.split_by_target()]
    assert events == (3 * np.bincount(CLASS_INDEX)).tolist()


def test_test_data_keep_the_classes_and_their_order():
    cohort, settings = read_cohort_from_arguments("recalibrate", build_frame(), {})
    test = build_frame()[CLASS_INDEX == 0].iloc[:, ::-1]
    assert_classes(read_test_cohort(test, cohort, settings, None), rows=CLASS_INDEX == 0)


@pytest.mark.parametrize("command", ["audit", "samplesize"])
def test_single_target_commands_refuse_classes(command, run_refused, tmp_path):
    build_frame().to_csv(path := tmp_path / "data.csv", index=False)
    message = " ".join(run_refused(path, command=command).split())
    assert command in message
    assert "the classes 'low', 'Very High' and 'mid'" in message


def test_init_writes_the_template(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_frame().to_csv("data.csv", index=False)
    assert run_cli("init", "data.csv").exit_code == 0
    config = (tmp_path / "calcheck.yaml").read_text()
    assert "prediction: p_{}" in config
    assert "TO SETTLE" not in config


@pytest.mark.parametrize(
    ("names", "template"),
    [(["0", "1", "2"], "{}"), (["1", "2", "3"], "X{}"), (["NA", "EU", "AS"], "p_{}")],
)
def test_unusual_class_names_are_read(names, template, tmp_path):
    frame = build_frame(template, names, outcome=np.array(names)[CLASS_INDEX])
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    assert_classes(read_cohort(path), names)


def test_a_listed_column_named_for_another_class_is_refused():
    frame = build_frame(names=["mid", "other", "low"])
    with pytest.raises(CalcheckError, match="'p_mid' is named for 'mid'"):
        read_cohort(frame, prediction=list(frame.columns[:3]), category=CLASSES)


def test_a_model_without_vectors_is_refused():
    prediction = {"old": PROBABILITIES, "new": PROBABILITIES[:, 0]}
    with pytest.raises(CalcheckError, match="'new' should hold 3 numbers"):
        read_cohort(outcome=CLASS_INDEX, prediction=prediction)
