"""No subtraction among the numbers of one result isolates fewer than five patients."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calcheck
from tests.assessment.disclosure.subtraction import (
    check_sums,
    collect_binned_sums,
    collect_histogram_sums,
    collect_sums,
    find_disclosed_rows,
)
from tests.support import QUICK, list_codes

FAULTS = Path(__file__).parents[2] / "data" / "faults"


def read_fault(name):
    return pd.read_csv(FAULTS / f"{name}.csv")


def simulate_frame(seed, row_count=240):
    rng = np.random.default_rng(seed)
    risk = rng.beta(2, 5, row_count).round(4)
    site = rng.choice(6, row_count, p=[0.35, 0.25, 0.2, 0.17, 0.02, 0.01])
    region = np.where(rng.random(row_count) < 0.01, 0, site % 2)
    return pd.DataFrame(
        {
            "outcome": rng.binomial(1, risk),
            "risk": risk,
            "site": [f"s{index}" for index in site],
            "region": [f"r{index}" for index in region],
            "sex": rng.choice(["F", "M", None], row_count, p=[0.5, 0.49, 0.01]),
        }
    )


def collect_model_sums(model, frame, risk):
    risk = np.asarray(risk)
    yield from collect_sums(model, np.ones(len(frame), bool), risk)
    for group in model.subgroups:
        is_member = (frame[group.column].fillna("(missing)") == group.level).to_numpy()
        yield from collect_sums(group, is_member, risk)


def get_withheld_categories(model):
    return [group.level for group in model.subgroups if group.events is None]


@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [("lone_site", ["site", "region"], ["A", "Island"]), ("one_missing", ["sex"], None)],
)
def test_no_subgroups_sum_to_all_but_one_patient(name, columns, expected):
    frame = read_fault(name)
    (model,) = calcheck.assess(data=frame, by=columns, draws=100).models
    masks = check_sums(collect_model_sums(model, frame, frame.risk), frame.outcome)
    assert find_disclosed_rows(masks) is None
    assert get_withheld_categories(model) == (
        expected or [frame.sex.value_counts().idxmin(), "(missing)"]
    )
    category_masks = [
        frame[column] == category for column in columns for category in frame[column].unique()
    ]
    unprotected = [mask for mask in category_masks if mask.sum() >= 5]
    assert len(find_disclosed_rows(np.array([*unprotected, np.ones(len(frame), bool)]))) == 1


def test_no_file_holds_a_withheld_subgroups_events(run_cli):
    frame = read_fault("lone_site")
    site = frame[frame.site == "A"]
    arguments = ["--by", "site", "--by", "region", "--gate", "subgroup.oe_ratio>0.1"]
    process = run_cli(
        "assess", FAULTS / "lone_site.csv", *arguments, "--out", "out", "--junit", "out/j.xml"
    )
    assert process.exit_code != 0
    texts = [path.read_text() for path in Path("out").iterdir() if path.suffix != ".png"]
    assert len(texts) == 5
    for text in (process.output, *texts):
        assert f"{site.outcome.sum()}/{len(site)}" not in text
        for value in (site.outcome.mean(), site.risk.mean(), site.outcome.sum() / site.risk.sum()):
            assert f"{value:.12f}"[:10] not in text


def test_a_withheld_subgroups_auc_and_intercept_do_not_give_its_events():
    frame = read_fault("lone_site")
    site = frame[frame.site == "A"]
    group = calcheck.assess(data=frame, by=["site", "region"], draws=100).subgroups[0]
    exact = calcheck.assess(data=site, draws=100).metrics
    # The batched fit of subgroups sums in another order.
    assert vars(group.metrics.slope) == pytest.approx(vars(exact.slope), rel=1e-12)
    for key in ("auc", "intercept", "ici"):
        rounded, expected = getattr(group.metrics, key), getattr(exact, key)
        assert rounded.estimate == round(rounded.estimate, 2)
        assert rounded.lower <= expected.lower < expected.upper <= rounded.upper
        assert abs(rounded.estimate - expected.estimate) < (expected.upper - expected.lower) / 4
    assert list(group.standard_errors) == ["slope"]


def test_no_periods_sum_to_all_but_one_patient(run_json):
    frame = read_fault("lone_period")
    result = run_json(FAULTS / "lone_period.csv", "--time", "date", command="monitor")
    periods = {period["period"]: period for period in result["periods"]}
    # March is the smallest other period, but gates judge it.
    assert [key for key, period in periods.items() if period["events"] is None] == [
        "2024-01",
        "2024-04",
    ]
    january = periods["2024-01"]
    assert january["mean_prediction"] is january["predictions"]["mean"] is None
    assert january["predictions"]["shift"] is None
    for chart in result["cusum"] + result["slope_cusum"]:
        row_counts = np.bincount(np.searchsorted(chart["times"], frame.date.to_numpy(str)))
        assert row_counts.min() >= 5
        assert all(value % 0.25 == 0 for value in chart["values"])


def test_a_period_gate_does_not_publish_a_complement():
    frame = simulate_frame(0).assign(date=np.repeat(["2024-01-31", "2024-02-29"], 120), ward="a")
    frame.loc[180:, "ward"], frame.loc[239, "ward"] = "b", "c"
    frame.loc[:40, "ward"] = "c"
    gate = "subgroup.event_rate>0"
    result = calcheck.monitor(data=frame, time="date", by="ward", gate=gate, draws=100)
    assert [check.value.estimate is None for check in result.gates[0].checks] == [False, True, True]


def test_one_flagged_patient_has_no_predictive_value(run_json):
    arguments = ["--threshold", 0.8, "--threshold", 0.3, "--rule", "rule"]
    result = run_json(FAULTS / "one_flagged.csv", *arguments)
    ((model,), (rule,)) = result["models"], result["rules"]
    withheld, published = model["net_benefit"]
    for decision in (withheld, rule, *rule["net_benefit"]):
        assert decision["treated_share"]["estimate"] == 1 / 500
        for key in ("ppv", "npv", "sensitivity", "specificity"):
            assert decision[key]["estimate"] is None
    assert published["ppv"]["estimate"] > 0
    assert not [
        threshold for threshold in model["decision_curve"]["threshold"] if 0.6 < threshold <= 0.9137
    ]
    assert rule["decision_curve"]["model"] == []
    assert {"threshold_withheld", "rule_withheld"} <= {note["code"] for note in result["notes"]}


def test_one_patients_many_rows_give_no_error_or_point():
    result = calcheck.assess(data=FAULTS / "one_patient_rows.csv", threshold=0.8, draws=100)
    assert result.largest_error is result.metrics.emax.estimate is None
    assert max(result.curve.predicted) < 0.8
    assert all(departure.low < 0.8 for departure in result.departures)
    assert result.net_benefit[0].ppv.estimate is None


def test_the_histogram_does_not_give_the_outcome_of_a_patient_beyond_it():
    risk = np.r_[np.linspace(0.02, 0.2, 600), 0.95]
    result = calcheck.assess(np.arange(601) % 3 == 0, risk, draws=100)
    assert result.distribution.beyond == 1
    assert 0.1 < result.events * (1 - sum(result.distribution.events)) < 0.9


@pytest.mark.parametrize("seed", range(12))
def test_random_subgroups_thresholds_and_ranges_isolate_nobody(seed):
    frame, rng = simulate_frame(seed), np.random.default_rng(seed)
    patient_ids = rng.integers(150, size=len(frame)) if seed % 3 == 0 else np.arange(240)
    frame["person"] = patient_ids
    (model,) = calcheck.assess(
        data=frame,
        by=rng.choice(["site", "region", "sex"], 1 + seed % 3, replace=False).tolist(),
        threshold=rng.choice(np.arange(5, 65) / 100, 3, replace=False).tolist(),
        risk_range=(rng.integers(3, 20) / 100, rng.integers(30, 70) / 100),
        id="person",
        draws=100,
    ).models
    masks = check_sums(collect_model_sums(model, frame, frame.risk), frame.outcome)
    assert find_disclosed_rows(masks, patient_ids, 2) is None


@pytest.mark.parametrize("seed", range(8))
def test_the_bins_and_grids_of_two_models_isolate_nobody(seed):
    frame = simulate_frame(seed, 400)[["outcome", "risk"]]
    frame["updated"] = (frame.risk**1.1).round(6)
    patient_ids = np.arange(400) // 2 if seed % 2 else np.arange(400)
    frame["person"] = patient_ids
    result = calcheck.assess(
        data=frame,
        prediction=["risk", "updated"],
        threshold=[0.2, 0.21, 0.5],
        id="person",
        draws=100,
    )
    sums = []
    for model in result.models:
        risk = frame[model.name].to_numpy()
        sums += [*collect_model_sums(model, frame, risk), *collect_binned_sums(model, risk)]
        sums += collect_histogram_sums(model, risk)
        assert len(model.risk_groups) >= 7
        assert len(model.decision_curve.threshold) >= 20
    assert find_disclosed_rows(check_sums(sums, frame.outcome), patient_ids, 2) is None


def test_a_sparse_score_value_in_one_subgroup_cannot_be_found_by_subtraction():
    risk = np.r_[np.repeat([0.1, 0.2, 0.4], 40), np.repeat([0.1, 0.2], 40), 0.4]
    outcome = np.random.default_rng(0).binomial(1, risk)
    result = calcheck.assess(outcome, risk, by=np.repeat(["a", "b"], [120, 81]), draws=100)
    assert result.curve.predicted == [0.1, 0.2, 0.4]
    for group in result.subgroups:
        assert len(group.curve.predicted) == len(group.risk_groups) == 2
        assert group.distribution.events == group.distribution.non_events


def test_a_model_that_differs_for_one_patient_is_withheld(run_cli):
    frame = simulate_frame(0)[["outcome", "risk", "region"]]
    frame["edited"] = np.r_[0.9, frame.risk[1:]]
    options = {"prediction": ["risk", "edited"], "threshold": 0.3, "by": "region", "draws": 100}
    result = calcheck.assess(data=frame, out="out", **options)
    first, second = result.models
    assert first.metrics.brier.estimate > 0
    for part in (second, *second.subgroups):
        assert part.mean_prediction is part.metrics.brier.estimate is part.curve is None
    assert result.comparisons[0].brier.estimate is None
    assert result.comparisons[0].net_benefit[0].difference.estimate is None
    assert "withheld_with_similar_model" in list_codes(result.notes)


def test_an_update_that_moves_one_patient_across_a_threshold_withholds_its_benefit():
    rng = np.random.default_rng(0)
    risk = np.r_[rng.uniform(0.02, 0.1, 300), 0.28, rng.uniform(0.5, 0.7, 300)]
    outcome = rng.binomial(1, risk * 1.3)
    result = calcheck.recalibrate(outcome, risk, method="intercept", threshold=0.3, **QUICK)
    evaluation = result.evaluation
    assert evaluation.crossings[0].newly_treated == 1
    assert evaluation.before.net_benefit[0].model.estimate > 0
    assert evaluation.after.net_benefit[0].model.estimate is None
    assert evaluation.difference.net_benefit[0].difference.estimate is None


@pytest.mark.slow
@pytest.mark.parametrize("design", ["imputations", "counts", "weights"])
def test_every_design_counts_patients(design):
    frame, options = read_fault("lone_site")[["outcome", "risk", "site", "region"]], {}
    frame.loc[frame.site == "Island", "risk"] = 0.97
    if design == "imputations":
        imputations = [
            frame.assign(_Imputation_=i, risk=frame.risk * (1 - i / 200)) for i in range(1, 7)
        ]
        frame = pd.concat(imputations)
    else:
        frame["size"] = np.where(frame.site == "Island", 4 if design == "counts" else 50, 2)
        options = {"count" if design == "counts" else "weight": "size"}
    result = calcheck.assess(data=frame, by=["site", "region"], threshold=0.9, draws=100, **options)
    assert get_withheld_categories(result) == ["A", "Island"]
    assert result.net_benefit[0].ppv.estimate is None


def test_an_ordinary_result_withholds_no_requested_estimate():
    frame = simulate_frame(0, 6000).dropna()
    options = {"threshold": [0.2, 0.3], "risk_range": (0.1, 0.5), "draws": 100}
    result = calcheck.assess(data=frame, by=["region", "sex"], **options)
    for part in (result.models[0], *result.subgroups):
        assert part.risk_range.events > 0
        assert all(benefit.ppv.estimate > 0 for benefit in part.net_benefit)
    assert len(result.risk_groups) >= 9
    assert len(result.decision_curve.threshold) > 80
