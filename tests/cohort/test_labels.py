"""Reading several binary outcomes, and the columns of several horizons."""

import numpy as np
import pandas as pd
import pytest

from calcheck.cohort.arguments import read_cohort_from_arguments
from calcheck.errors import CalcheckError

ROW_COUNT = 400
GENERATOR = np.random.default_rng(3)
RISKS = GENERATOR.uniform(0.05, 0.6, (ROW_COUNT, 2))
LABELS = pd.DataFrame(GENERATOR.binomial(1, RISKS).astype(float), columns=["aki", "sepsis"])
FRAME = LABELS.assign(p_aki=RISKS[:, 0], p_sepsis=RISKS[:, 1], key=np.arange(ROW_COUNT))
SETTINGS = {"outcome": ["aki", "sepsis"], "prediction": "p_{}"}


def read_cohort(data=None, **settings):
    return read_cohort_from_arguments("assess", data, settings)[0]


def test_each_label_is_read_as_in_its_own_run():
    frame = FRAME.assign(w=1 + np.arange(ROW_COUNT) % 3 / 2, site=np.arange(ROW_COUNT) % 4)
    frame.loc[20:39, "aki"] = frame.loc[30:59, "sepsis"] = frame.loc[55:64, "p_aki"] = np.nan
    data, outcomes = frame.drop(columns=LABELS.columns)[5:], frame[["key", *LABELS]]
    shared = {"outcomes": outcomes, "join": "key", "weight": "w", "where": "site != 0"}
    parts = read_cohort(data, **SETTINGS, **shared).split_by_target()
    for name, part in zip(LABELS, parts, strict=True):
        expected = read_cohort(data, outcome=name, prediction=f"p_{name}", **shared)
        assert part.ledger == expected.ledger
        assert part.input.rows_used == part.design.row_count == expected.input.rows_used
        assert (part.outcome.is_event == expected.outcome.is_event).all()
        assert (part.predictions[0].risk == expected.predictions[0].risk).all()


def test_dropped_rows_count_only_for_the_labels_that_used_them():
    cohort = read_cohort(FRAME.assign(aki=FRAME.aki.mask(FRAME.key < 10)), **SETTINGS)
    parts = cohort.drop_rows("missing_time", np.arange(ROW_COUNT) < 15).split_by_target()
    assert [part.input.dropped["missing_time"] for part in parts] == [5, 15]
    assert [part.input.rows_used for part in parts] == [ROW_COUNT - 15] * 2


@pytest.mark.parametrize(
    "prediction",
    [
        RISKS,
        {"sepsis": RISKS[:, 1], "aki": RISKS[:, 0]},
        FRAME[["p_sepsis", "p_aki"]],
        {"new": FRAME[["p_sepsis", "p_aki"]]},
    ],
)
def test_python_matches_predictions_to_labels(prediction):
    aki, sepsis = read_cohort(outcome=LABELS, prediction=prediction).targets
    assert (aki.name, sepsis.name) == ("aki", "sepsis")
    assert (sepsis.predictions[0].risk == RISKS[:, 1]).all()


def test_a_label_may_lack_the_event():
    frame = FRAME.assign(aki=np.where(FRAME.aki, "pos", "neg"), sepsis="neg")
    _, sepsis = read_cohort(frame, **SETTINGS, event="pos").targets
    assert not sepsis.outcome.is_event.any()


def test_each_label_needs_a_column():
    with pytest.raises(CalcheckError, match="1 column for 2 targets"):
        read_cohort(FRAME, outcome=["aki", "sepsis"], prediction="p_aki")


def test_a_template_also_serves_one_label():
    cohort = read_cohort(FRAME, outcome="aki", prediction="p_{}")
    assert cohort.predictions[0].name == "p_aki"


def test_a_matrix_has_a_column_for_each_horizon():
    hazard = RISKS[:, 0]
    time, risks = GENERATOR.exponential(1 / hazard), -np.expm1(-np.outer(hazard, [1, 2]))
    cohort = read_cohort(outcome=time < 3, follow_up=time.clip(max=3), at=[1, 2], prediction=risks)
    for index, target in enumerate(cohort.targets):
        assert (target.outcome.is_event == (time <= index + 1)).all()
        assert (target.predictions[0].risk == risks[:, index]).all()
