"""The targets of a cohort."""

from dataclasses import replace

import numpy as np
import pytest

from calcheck.cohort.arguments import read_cohort_from_arguments
from calcheck.cohort.imputed import list_imputations, stack_imputations
from tests.support import simulate

OUTCOME, RISK = simulate(100)
DATA = {"y": OUTCOME, "p": RISK, "ward": np.arange(100) % 4}


def read_data(data, **settings):
    return read_cohort_from_arguments("assess", data, settings)[0]


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({}, "outcome"),
        ({"one_vs_rest": True, "event": 1}, "class"),
        ({"follow_up": "ward", "at": 2}, "horizon"),
    ],
)
def test_settings_determine_the_kind(settings, kind):
    (target,) = read_data(DATA, **settings).targets
    assert (target.name, target.kind) == ("y", kind)


def test_selection_and_splitting_apply_to_every_target():
    cohort, reversed_cohort = read_data(DATA), read_data({"y": 1 - OUTCOME, "p": 1 - RISK})
    cohort = replace(cohort, targets=[*cohort.targets, *reversed_cohort.targets])
    first, second = cohort.select_rows(RISK > 0.2).split_by_target()
    assert first.predictions[0].risk == pytest.approx(RISK[RISK > 0.2])
    assert (second.outcome.is_event == (OUTCOME[RISK > 0.2] == 0)).all()


def test_splitting_retains_the_imputations():
    stacked = {name: np.tile(values, 2) for name, values in DATA.items()}
    (cohort,) = read_data(stacked | {".imp": np.repeat([1, 2], 100)}).split_by_target()
    assert len(list_imputations(cohort)) == 2
    assert stack_imputations(cohort).outcome.is_event.sum() == 2 * OUTCOME.sum()
