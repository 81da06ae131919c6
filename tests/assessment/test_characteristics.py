"""The table of characteristics, against pandas, and its disclosure control."""

import numpy as np
import pandas as pd
import pytest

import calcheck
from calcheck.assessment.disclosure.frequency_tables import is_small, select_protected_rows

QUARTILES = [0.25, 0.5, 0.75]


@pytest.fixture
def frame():
    rng = np.random.default_rng(3)
    row_count = 600
    risk = rng.uniform(0.1, 0.7, row_count)
    frame = pd.DataFrame(
        {
            "outcome": (rng.random(row_count) < risk).astype(int),
            "prediction": risk,
            "age": rng.normal(60, 12, row_count),
            "sex": rng.choice(["F", "M"], row_count),
            "smoker": rng.integers(0, 2, row_count),
        }
    )
    frame.loc[:59, "age"] = np.nan
    return frame


def describe(frame, *columns, **settings):
    return calcheck.assess(data=frame, describe=list(columns), **settings).characteristics


def test_summaries_equal_those_of_pandas(frame, run_json, tmp_path):
    frame.to_csv(tmp_path / "data.csv", index=False)
    flags = [flag for name in ("age", "sex", "smoker") for flag in ("--describe", name)]
    result = run_json(tmp_path / "data.csv", *flags, "--out", tmp_path / "out")
    table = result["characteristics"]
    groups = [frame, frame[frame.outcome == 1], frame[frame.outcome == 0]]
    assert result["input"]["rows_used"] == len(frame)
    assert (table["groups"], table["n"]) == (["All", "Event", "No event"], list(map(len, groups)))
    age, *categorical = table["columns"]
    for summary, group in zip(age["summaries"], groups, strict=True):
        assert summary["quartiles"] == group.age.quantile(QUARTILES).round(1).tolist()
        assert summary["missing"] == group.age.isna().sum()
    for column in categorical:
        for summary, group in zip(column["summaries"], groups, strict=True):
            expected = group[column["column"]].astype(str).value_counts()[column["categories"]]
            assert summary["counts"] == expected.tolist()
            assert summary["proportions"] == pytest.approx(expected / len(group), abs=1e-6)
    assert "sex: F, n (%)" in (tmp_path / "out" / "report.md").read_text()


@pytest.mark.slow
def test_manuscript_describes_the_predictors(frame, run_cli, tmp_path):
    frame.drop(columns="prediction").to_csv(tmp_path / "data.csv", index=False)
    model = tmp_path / "model.yaml"
    model.write_text('intercept: -1\nterms:\n  age: 0.01\n  sex == "M": 0.2\n')
    process = run_cli(
        "assess", tmp_path / "data.csv", "--model", model, "--manuscript", "--out", tmp_path / "out"
    )
    assert process.exit_code == 0, process.output
    table = calcheck.load(tmp_path / "out" / "result.json").characteristics
    assert [column.column for column in table.columns] == ["age", "sex"]
    assert table.excluded_by_predictor == {"age": 60, "sex": 0}
    assert "sex: F, n (%)" in (tmp_path / "out" / "report.html").read_text()


def test_na_beside_abbreviations_is_a_category(frame, run_json, tmp_path):
    frame.assign(region=np.resize(["EU", "NA"], len(frame))).to_csv(tmp_path / "data.csv")
    (column,) = run_json(tmp_path / "data.csv", "--describe", "region")["characteristics"][
        "columns"
    ]
    assert column["categories"] == ["EU", "NA"]


@pytest.mark.slow
def test_table_of_counts_equals_its_expansion(frame):
    frame["copies"] = np.arange(len(frame)) % 3 + 1
    expanded = frame.loc[frame.index.repeat(frame.copies)].drop(columns="copies")
    expected = describe(expanded.sample(frac=1, random_state=1), "age", "sex")
    assert describe(frame, "age", "sex", count="copies") == expected


def test_weights_change_percentages_and_not_counts(frame):
    frame["w"] = np.where(frame.sex == "F", 3.0, 1.0)
    table = describe(frame, "sex", weight="w")
    summary = table.columns[0].summaries[0]
    assert summary.counts == frame.groupby("sex").size().tolist()
    expected = frame.groupby("sex").w.sum() / frame.w.sum()
    assert summary.proportions == pytest.approx(expected.tolist(), abs=1e-6)
    assert "weighted by 'w'" in " ".join(table.notes)


def test_groups_are_the_status_at_the_horizon(frame):
    frame["months"] = np.random.default_rng(1).uniform(1, 20, len(frame))
    table = describe(frame, "sex", follow_up="months", at=10)
    early = frame[frame.months <= 10]
    assert dict(zip(table.groups, table.n, strict=True)) == {
        "All": len(frame),
        "Event": early.outcome.sum(),
        "No event": len(frame) - len(early),
        "Censored": len(early) - early.outcome.sum(),
    }


@pytest.mark.parametrize("has_original", [True, False])
def test_imputed_cells_count_as_missing(frame, has_original):
    copies = [frame.assign(age=frame.age.fillna(50 + i), **{".imp": i}) for i in (1, 2)]
    copies += [frame.assign(**{".imp": 0})] if has_original else []
    stacked = pd.concat(copies).rename_axis(".id").reset_index().sample(frac=1, random_state=1)
    table = describe(stacked, "age")
    event_count = frame.outcome[:60].sum()
    assert [s.missing for s in table.columns[0].summaries] == [60, event_count, 60 - event_count]
    expected = pd.concat(copies[:2]).age.quantile(QUARTILES).round(1).tolist()
    assert table.columns[0].summaries[0].quartiles == expected


def test_rare_labels_and_small_counts_are_withheld(frame):
    frame["blood"] = np.resize(["A", "B", "O", "O"], len(frame))
    frame.loc[:1, "blood"] = "Bombay"
    frame.loc[:2, "sex"] = None
    table = describe(frame, "blood", "sex")
    blood, sex = table.columns
    assert "Bombay" not in repr(table)
    assert sum(blood.summaries[0].counts) == len(frame)
    for summary in sex.summaries:
        assert summary.missing is None
        assert summary.counts.count(None) == summary.proportions.count(None) == 1


def test_limits_count_patients_and_not_rows(frame):
    frame["patient_id"] = np.arange(len(frame)) // 10
    frame["blood"] = np.where(frame.patient_id < 2, "Bombay", "O")
    table = describe(frame, "blood", id="patient_id")
    assert table.unit == "rows"
    assert table.columns[0].categories == []


def test_small_group_has_no_quartiles(frame):
    small = pd.concat([frame[frame.outcome == 0], frame[frame.outcome == 1].tail(12)])
    summaries = describe(small, "age").columns[0].summaries
    assert [summary.quartiles is None for summary in summaries] == [False, True, False]


def test_no_published_count_or_remainder_is_small():
    rng = np.random.default_rng(0)
    for _ in range(300):
        sizes = rng.integers(0, 14, (rng.integers(2, 6), 3)).astype(float)
        sizes[0] += 5  # Small groups are pooled earlier.
        is_withheld = select_protected_rows(sizes, lambda s: s.sum(0), np.zeros(len(sizes), bool))
        assert not is_small(sizes[~is_withheld]).any()
        assert not is_small(sizes[is_withheld].sum(0)).any()


@pytest.mark.parametrize(
    ("name", "template", "problem"),
    [
        ("reference", "AB{}", "could identify patients"),
        ("seen", "2024-01-1{:.1}", "holds dates or times"),
        ("comment", "was seen in room {}", "holds free text"),
    ],
)
def test_identifying_columns_are_refused(frame, name, template, problem):
    frame[name] = [template.format(str(index)) for index in frame.index]
    with pytest.raises(calcheck.CalcheckError, match=f"'{name}'.* {problem}"):
        describe(frame, name)


def test_arrays_equal_columns(frame):
    result = calcheck.assess(
        frame.outcome, frame.prediction, describe=frame[["age", "sex"]], by=frame.sex
    )
    assert result.characteristics == describe(frame, "age", "sex")


@pytest.mark.slow
def test_recalibrate_describes_both_data_sets(frame):
    result = calcheck.recalibrate(
        data=frame[:400], test=frame[400:], describe="sex", method="intercept"
    )
    assert (result.characteristics.n[0], result.test_characteristics.n[0]) == (400, 200)


def test_described_column_does_not_restore_a_withheld_subgroup():
    rng = np.random.default_rng(3)
    ward = np.repeat(["a", "b", "c", "d"], [3, 60, 100, 137])
    risk = rng.uniform(0.3, 0.7, len(ward))
    data = {"outcome": rng.random(len(ward)) < risk, "prediction": risk, "ward": ward}
    result = calcheck.assess(data=data, by="ward", describe="ward", draws=100)
    overall, *by_outcome = result.characteristics.columns[0].summaries
    assert sum(overall.counts) == len(ward)
    assert {count for summary in by_outcome for count in summary.counts} == {None}
    assert "withheld subgroup" in result.characteristics.notes[-1]
