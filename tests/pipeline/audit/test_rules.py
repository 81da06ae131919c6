"""A rule selects the rows of its conditions, and overlapping groups isolate no patient."""

import numpy as np
import pandas as pd
import pytest

from calcheck.assessment.disclosure.audit import protect_profiles, protect_subgroups
from calcheck.assessment.imputations.assessment import ScoredCohort
from calcheck.cohort.assembly import read_cohort
from calcheck.cohort.stages.filter import filter_rows
from calcheck.formula.rules import format_rule
from calcheck.pipeline.audit.subgroups import assess_selection, select_rows
from calcheck.readers.memory import MemoryTable
from calcheck.results.audit import ResidualPoint, ResidualProfile
from calcheck.settings.fields import Settings
from calcheck.stats.design import Design
from calcheck.stats.estimate import Estimate
from calcheck.stats.search.features import Condition, Feature, match_conditions
from tests.support import simulate, write_csv

VALUES_BY_COLUMN = {
    "heart rate (bpm)": [-1.5, 0, 1e-7, 60.25, 1e22, None],
    "in": [True, False, None],
    'it\'s "odd"': ["O'Neil", 'the "annex"', "5' 3\"", "a or b", "é", None],
    "2nd": ["yes", "no"],
    "code": ["007", "7", "1.50", "x", None],
    "grade": [1, 2, 3, None],
}


def draw_condition(rng, index, feature):
    includes_missing = bool(rng.integers(2))
    if feature.categories:
        indices = np.flatnonzero(rng.random(len(feature.categories)) < 0.6).tolist()
        return Condition(index, None, None, tuple(indices), includes_missing or not indices)
    bounds = np.sort(rng.choice(feature.values[~np.isnan(feature.values)], 2))
    lower, upper = (bound if rng.integers(2) else None for bound in bounds)
    return Condition(index, lower, upper, None, includes_missing)


@pytest.mark.slow
def test_rule_selects_the_rows_of_its_conditions():
    rng = np.random.default_rng(0)
    outcome, risk = simulate(600)
    columns = {name: rng.choice(np.array(v, object), 600) for name, v in VALUES_BY_COLUMN.items()}
    pd.DataFrame({"outcome": outcome, "risk": risk, **columns}).to_csv("data.csv", index=False)
    cohort = read_cohort("data.csv", Settings(), reads_features=True)
    features = cohort.features
    assert not cohort.excluded_columns
    assert [feature.name for feature in features] == list(columns)
    text = pd.read_csv("data.csv", dtype=object)
    table = MemoryTable(list(text), [text[name] for name in text])
    for _ in range(30):
        indices = rng.choice(len(features), rng.integers(1, 4), replace=False)
        conditions = [draw_condition(rng, index, features[index]) for index in indices]
        if len(expected := np.flatnonzero(match_conditions(conditions, features))):
            rule = format_rule(conditions, features)
            selected = filter_rows(table, Settings(where=(rule,)), "data").view.rows
            assert selected.tolist() == expected.tolist(), rule


@pytest.mark.parametrize(("difference", "published_count"), [(4, 1), (5, 2)])
def test_overlapping_subgroups_isolate_no_patients(difference, published_count):
    outcome, risk = simulate(400)
    cohort, settings = read_cohort(str(write_csv(y=outcome, p=risk)), Settings()), Settings()
    imputations = [ScoredCohort.from_prediction(cohort, cohort.predictions[0])]
    masks = [[np.arange(400) < size] for size in (100, 100 + difference)]
    selections = [imputations, *(select_rows(imputations, mask) for mask in masks)]
    assessments = [assess_selection(selection, settings) for selection in selections]
    _, *groups = protect_subgroups(assessments, imputations, masks, settings)
    assert groups[0].events is not None
    assert sum(group.events is not None for group in groups) == published_count


@pytest.mark.parametrize(("size", "labels"), [(104, ["2", "3"]), (105, ["0", "1", "2", "3"])])
def test_profile_points_isolate_no_patients_beside_a_subgroup(size, labels):
    points = [ResidualPoint(label=str(i), value=i, n=100, odds_ratio=Estimate(1)) for i in range(4)]
    profiles, rows = [ResidualProfile(column="age", points=points)], np.arange(400)
    (profile,) = protect_profiles(profiles, [[rows // 100]], [[rows < size]], [Design(400)])
    assert [point.label for point in profile.points] == labels


@pytest.mark.parametrize(
    ("row_count", "expected"), [(2, "ward in ('A', 'B', 'C', 'D')"), (20, "ward != 'E'")]
)
def test_rule_never_names_a_rare_category(row_count, expected):
    feature = Feature("ward", np.repeat(np.arange(5.0), [20] * 4 + [row_count]), list("ABCDE"))
    assert format_rule([Condition(0, category_indices=(0, 1, 2, 3))], [feature]) == expected
