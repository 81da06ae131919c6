"""Which columns become features, and whether their values agree with `where`."""

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from calcheck.cohort.arguments import read_cohort_from_arguments, read_test_cohort
from calcheck.cohort.assembly import read_cohort
from calcheck.cohort.imputed import stack_imputations
from calcheck.errors import CalcheckError
from calcheck.readers.casting import read_relation_columns
from calcheck.readers.database import open_database
from calcheck.readers.table import ColumnKind, NumberFormat
from calcheck.settings.fields import DataSettings

ROW_COUNT = 2000


@pytest.fixture
def rng():
    return np.random.default_rng(24)


@pytest.fixture
def frame(rng):
    risk = rng.uniform(0.02, 0.4, ROW_COUNT)
    return pd.DataFrame(
        {
            "y": (rng.random(ROW_COUNT) < risk).astype(int),
            "p": risk,
            "age": np.where(rng.random(ROW_COUNT) < 0.1, np.nan, rng.integers(20, 90, ROW_COUNT)),
            "sex": rng.choice(["F", "M", None], ROW_COUNT),
        }
    )


@pytest.fixture
def read_csv(tmp_path):
    def read_frame(frame, **settings):
        frame.to_csv(tmp_path / "data.csv", index=False)
        return read_cohort(
            str(tmp_path / "data.csv"), DataSettings(**settings), reads_features=True
        )

    return read_frame


def read_memory(data, **arguments):
    return read_cohort_from_arguments("audit", data, {"prediction": "p", **arguments})[0]


def get_features(cohort):
    return {feature.name: feature for feature in cohort.features}


def get_reasons(cohort):
    return {excluded.column: excluded.reason for excluded in cohort.excluded_columns}


def decode_labels(feature):
    return ["" if np.isnan(code) else feature.categories[int(code)] for code in feature.values]


@pytest.mark.parametrize("reader", ["csv", "parquet", "pandas", "polars", "stata"])
def test_every_reader_gives_the_same_features(frame, read_csv, tmp_path, reader):
    path = tmp_path / "data"
    if reader == "csv":
        cohort = read_csv(frame)
    elif reader == "pandas":
        cohort = read_memory(frame)
    elif reader == "stata":
        coded = frame.assign(sex=frame.sex.map({"F": 1.0, "M": 2.0}))
        pyreadstat.write_dta(coded, str(path), variable_value_labels={"sex": {1: "F", 2: "M"}})
        cohort = read_memory(path)
    else:
        read_csv(frame)
        table = pl.read_csv(tmp_path / "data.csv")
        table.write_parquet(path)
        cohort = read_memory(table if reader == "polars" else path)
    age, sex = cohort.features
    np.testing.assert_array_equal(age.values, frame.age)
    np.testing.assert_allclose(cohort.prediction_feature.values, frame.p)
    assert decode_labels(sex) == frame.sex.fillna("").tolist()


@pytest.mark.slow
def test_unusable_columns_are_named_with_their_reasons(frame, read_csv, rng):
    is_event, days = frame.y == 1, pd.to_timedelta(rng.integers(0, 700, ROW_COUNT), "D")
    dates = pd.Timestamp("2024-01-01") + days
    dies_later = rng.random(ROW_COUNT) < 0.2
    columns = {
        "identifier": {
            "mrn": rng.permutation(ROW_COUNT),
            "serial": rng.permutation(ROW_COUNT) + 500,
            "account": rng.integers(10**7, 10**8, ROW_COUNT),
            "token": [f"a{value:x}z" for value in rng.integers(0, 2**40, ROW_COUNT)],
            "contact": [f"p{i}@example.org" if i < 4 else "none" for i in range(ROW_COUNT)],
        },
        "free_text": {"comment": [f"seen on ward round {i}" for i in range(ROW_COUNT)]},
        "too_many_categories": {"diagnosis": [f"K{i}" for i in rng.integers(0, 300, ROW_COUNT)]},
        "time": {
            "seen": dates,
            "compact": dates.strftime("%Y%m%d"),
            "epoch": 1_700_000_000 + rng.integers(0, 10**7, ROW_COUNT),
        },
        "constant": {"version": "v2", "empty": None},
        "reveals_outcome": {
            "copy": 1 - frame.y,
            "noisy_copy": is_event ^ (rng.random(ROW_COUNT) < 0.03),
            "destination": np.where(is_event, "morgue", rng.choice(["home", "rehab"], ROW_COUNT)),
            "registered": dates.where(is_event | dies_later),
            "one_sided": (is_event & (rng.random(ROW_COUNT) < 0.15)).astype(int),
            "observed_for": np.where(is_event, rng.integers(1, 30, ROW_COUNT), 30),
            "doses": np.where(is_event & dies_later, rng.integers(1, 30, ROW_COUNT), 0),
        },
    }
    expected = {name: reason for reason, group in columns.items() for name in group}
    data = frame.assign(**{name: columns[reason][name] for name, reason in expected.items()})
    for cohort in (
        read_csv(data, complete_follow_up=True),
        read_memory(data, complete_follow_up=True),
    ):
        assert get_reasons(cohort) == expected
        assert list(get_features(cohort)) == ["age", "sex"]


@pytest.mark.parametrize("row_count", [500, 20_000])
def test_strong_predictors_and_large_errors_remain_features(rng, row_count):
    risk, marker = rng.uniform(0.05, 0.3, row_count), rng.normal(size=row_count)
    is_member = rng.random(row_count) < 0.1
    columns = {
        "p": risk,
        "marker": marker,
        "grade": np.round(2 * marker),
        "stage": np.round(marker / 1.5 * 2).clip(-2, 2),
        "is_member": is_member,
        "income": rng.lognormal(10, 1, row_count).round(),
        "platelets": rng.integers(150, 450, row_count) * 1000,
        "other_risk": rng.random(row_count),
    }
    for shift in 3 * marker, np.log(20) * is_member, np.log(0.2) * is_member:
        outcome = rng.logistic(size=row_count) < np.log(risk / (1 - risk)) + shift
        assert get_reasons(read_memory({**columns, "y": outcome}, complete_follow_up=True)) == {}


@pytest.mark.slow
def test_values_select_the_same_rows_as_where(frame, read_csv, rng):
    data = frame.assign(
        smoker=rng.choice(["Yes", "yes", "NO", "no"], ROW_COUNT),
        stage=rng.choice(["1", "2.0", "2", "3a", "n/a"], ROW_COUNT),
        site=rng.choice(["01", "02", "10"], ROW_COUNT),
        crp=rng.choice([*map(str, range(5, 60)), "<5", "clotted", "n/a", "999", "77"], ROW_COUNT),
    )
    cohort = read_csv(data, missing=("crp=77",))
    features = get_features(cohort)
    masks = {"crp >= 30": features["crp"].values >= 30}
    masks["missing(crp)"] = np.isnan(features["crp"].values)
    for name, count in [("smoker", 2), ("stage", 3), ("site", 3)]:
        assert len(features[name].categories) == count
        masks[f"{name} == '{features[name].categories[1]}'"] = features[name].values == 1
    for condition, mask in masks.items():
        selected = read_csv(data, where=(condition,), missing=tuple(cohort.missing_codes))
        np.testing.assert_array_equal(
            selected.predictions[0].risk, cohort.predictions[0].risk[mask]
        )


def test_roles_ignored_columns_and_joined_outcomes_are_not_features(frame, read_csv, rng, tmp_path):
    data = frame.assign(key=np.arange(ROW_COUNT), w=rng.uniform(1, 2, ROW_COUNT))
    outcomes = data[["key", "y"]].assign(stay=rng.integers(1, 9, ROW_COUNT))
    outcomes[::-1].to_csv(tmp_path / "outcomes.csv", index=False)
    settings = {"outcomes": str(tmp_path / "outcomes.csv"), "join": ("key",), "weight": "w"}
    cohort = read_csv(data.drop(columns="y"), ignore=("sex",), where=("age > 50",), **settings)
    (age,) = cohort.features
    np.testing.assert_array_equal(age.values, frame.age[frame.age > 50])
    assert get_reasons(cohort) == {"stay": "reveals_outcome"}


def test_stacked_models_have_one_row_of_features_for_each_patient(frame, read_csv):
    data = pd.concat([frame.assign(model="a"), frame.assign(model="b", p=frame.p / 2)])
    cohort = read_csv(data, model_column="model")
    assert list(get_features(cohort)) == ["age", "sex"]
    np.testing.assert_array_equal(cohort.features[0].values, frame.age)


def test_imputations_share_their_categories(frame, read_csv):
    parts = [frame.assign(imp=i, sex=frame.sex.fillna(fill)) for i, fill in [(1, "A"), (2, "M")]]
    cohort = read_csv(pd.concat(parts), imputation="imp")
    for part, imputation in zip(parts, cohort.imputed.cohorts, strict=True):
        assert imputation.features[1].categories == ["A", "F", "M"]
        assert decode_labels(imputation.features[1]) == part.sex.tolist()
    assert decode_labels(stack_imputations(cohort).features[1]) == pd.concat(parts).sex.tolist()


def test_a_table_of_counts_has_features_for_both_outcomes(read_csv):
    data = pd.DataFrame({"y": [5, 30, 9], "n": 100, "p": [0.1, 0.2, 0.3], "ward": list("abc")})
    assert decode_labels(read_csv(data, total="n").features[0]) == list("aabbcc")


def test_covariate_selects_features_and_drops_no_row(frame, read_csv):
    cohort = read_csv(frame.assign(copy=frame.y), covariate=("age:each", "copy"))
    assert cohort.design.row_count == ROW_COUNT
    assert list(get_features(cohort)) == ["age", "copy"]
    assert cohort.features[0].categories[:2] == ["20", "21"]


@pytest.mark.parametrize(
    ("covariate", "message"),
    [("age:60", "own cut points"), ("age+sex", "own cut points"), ("token", "could identify")],
)
def test_covariates_that_no_rule_can_express_are_refused(frame, read_csv, covariate, message):
    with pytest.raises(CalcheckError, match=message):
        read_csv(frame.assign(token=[f"t{i}" for i in range(ROW_COUNT)]), covariate=(covariate,))


def test_too_many_columns_are_refused(frame, monkeypatch):
    monkeypatch.setattr("calcheck.limits.FEATURES", 1)
    with pytest.raises(CalcheckError, match="2 columns to search, and the limit is 1"):
        read_memory(frame)


@pytest.mark.slow
def test_the_plain_cast_agrees_with_the_general_parser():
    last_cells = ["NA", "", "1_2", "<5", "5%", " 7 ", "-inf", "n/a", "1e3"]
    rows = [["1.5"] * len(last_cells)] * 300 + [last_cells]
    relation = f"(VALUES {', '.join(str(tuple(row)) for row in rows)})"
    requests = [("x", f"col{index}", ColumnKind.PROFILE) for index in range(len(last_cells))]
    with open_database() as database:
        together = read_relation_columns(database, relation, requests, decimal=None)
        for request, cells in zip(requests, together, strict=True):
            (expected,) = read_relation_columns(database, relation, [request], decimal=None)
            np.testing.assert_array_equal(cells.numbers, expected.numbers)
            np.testing.assert_array_equal(cells.keys, expected.keys)
    assert together[0].number_formats[-1] == NumberFormat.NA


def test_a_site_without_events_remains_a_feature(frame, rng):
    site = rng.choice(["A", "B", "C"], ROW_COUNT)
    assert get_reasons(read_memory(frame.assign(site=site, y=frame.y * (site != "A")))) == {}


def test_an_update_never_reads_a_named_copy_of_the_outcome(frame):
    arguments = {"method": "multicalibration", "covariate": ["copy", "age"]}
    cohort, _ = read_cohort_from_arguments("recalibrate", frame.assign(copy=frame.y), arguments)
    assert get_reasons(cohort) == {"copy": "reveals_outcome"}


def test_test_data_keep_a_fitted_feature_that_is_constant(frame):
    fitted, settings = read_cohort_from_arguments(
        "recalibrate", frame, {"method": "multicalibration"}
    )
    test = read_test_cohort(
        frame[frame.sex == "F"].assign(age=50, extra=frame.age), fitted, settings, None
    )
    assert [(f.name, f.categories) for f in test.features] == [("age", None), ("sex", ["F"])]
