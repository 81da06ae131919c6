"""Results contain no single patient's prediction or outcome."""

import json

import numpy as np
import pandas as pd
import pytest

import calcheck
from tests.support import QUICK


def simulate_wards(seed, sizes=(1, 5, 12, 41, 300)):
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(sizes)), sizes)
    risk = rng.uniform(0.02, 0.98, len(group))
    return pd.DataFrame(
        {
            "outcome": rng.binomial(1, risk),
            "prediction": risk,
            "ward": [f"w{index}" for index in group],
            "date": [f"2021-{index + 1:02}-15" for index in group],
        }
    )


def find_published_risks(result, risks):
    """Return the `risks` that `result` contains as a risk, an error or log odds."""
    numbers = []
    json.loads(result.to_json(), parse_float=lambda text: numbers.append(float(text)))
    transformed = np.r_[risks, 1 - risks, np.log(risks / (1 - risks))]
    return np.intersect1d(np.round(numbers, 11), transformed.round(11)).tolist()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("job", "settings"),
    [
        (calcheck.assess, {"by": "ward", "risk_range": (0.5, 0.6)}),
        (calcheck.monitor, {"time": "date", "every": "month"}),
        (calcheck.recalibrate, {"method": "spline", "by": "ward", **QUICK}),
        (calcheck.recalibrate, {"method": "isotonic", **QUICK}),
    ],
)
def test_no_exact_prediction_is_published(job, settings, seed):
    frame = simulate_wards(seed)
    assert not find_published_risks(job(data=frame, **settings), frame.prediction.to_numpy())


def test_a_tiny_sample_does_not_publish_its_errors():
    risks = np.random.default_rng(0).uniform(size=9)
    result = calcheck.assess([0, 1, 0, 1, 1, 0, 0, 1, 0], risks)
    assert not find_published_risks(result, risks)
    assert "errors_withheld" in [note.code for note in result.notes]


def test_the_outcome_of_a_subgroup_of_one_is_withheld(run_cli):
    simulate_wards(0).to_csv("wards.csv", index=False)
    assert (
        "-/1 " in run_cli("assess", "wards.csv", "--by", "ward", "--no-plots", "--details").stdout
    )


@pytest.mark.parametrize(
    ("sizes", "withheld"),
    [
        ((1, 12, 5, 41), ["w0", "w2"]),
        ((2, 2, 30, 12), ["w0", "w1", "w3"]),
        ((2, 3, 30, 12), ["w0", "w1"]),
        ((5, 30), []),
    ],
)
def test_subtraction_gives_nothing_about_fewer_than_five_patients(sizes, withheld):
    groups = calcheck.assess(
        data=simulate_wards(0, sizes), by="ward", threshold=0.3, draws=100
    ).subgroups
    assert [group.n for group in groups] == list(sizes)
    assert [group.level for group in groups if group.events is None] == withheld
    for group in (group for group in groups if group.level in withheld):
        assert (group.mean_prediction, group.distribution, group.net_benefit) == (None, None, [])
        assert (group.event_rate.estimate, group.risk_groups) == (None, [])
        published = {
            key for key, entry in vars(group.metrics).items() if entry.estimate is not None
        }
        published |= {entry.measure for entry in group.differences if entry.difference.estimate}
        non_additive = {"intercept", "slope", "joint_intercept", "auc", "ici", "e50", "e90", "emax"}
        assert published == (non_additive if group.n >= 20 else set())


@pytest.mark.slow
def test_a_complementary_suppression_keeps_the_slope_and_a_rounded_ici(tmp_path):
    frame = simulate_wards(0, (1, 300, 400))
    expected = calcheck.assess(data=frame[frame.ward == "w1"], draws=100)
    group = calcheck.assess(data=frame, by="ward", draws=100, out=tmp_path).subgroups[1]
    assert group.events is None
    # The batched fit of subgroups sums in another order.
    assert vars(group.metrics.slope) == pytest.approx(vars(expected.metrics.slope), rel=1e-12)
    assert group.metrics.ici.estimate == round(expected.metrics.ici.estimate, 2)
    assert f"{expected.events}/300" not in (tmp_path / "report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("others", [np.linspace(0.05, 0.5, 60), np.repeat([0.1, 0.2, 0.3], 20)])
def test_one_patients_rows_form_no_risk_group_bin_or_curve_point(others):
    risk = np.r_[others, [0.81] * 8]
    outcome, patient = np.r_[[0, 0, 1] * 20, [1] * 8], np.r_[np.arange(60), [60] * 8]
    result = calcheck.assess(outcome, risk, id=patient, draws=100)
    bin_index = np.searchsorted(result.distribution.edges, 0.81, "right") - 1
    assert result.risk_groups[-1].n >= 10
    assert result.distribution.non_events[bin_index] > 0
    assert (0.81, 1) not in zip(result.curve.predicted, result.curve.observed, strict=True)


@pytest.mark.parametrize(
    ("column", "constant", "cause"), [("name", False, "list of people"), ("g", True, "one outcome")]
)
def test_people_with_many_rows_are_not_subgroups(run_refused, column, constant, cause):
    frame = simulate_wards(1, [10] * 60).rename(columns={"ward": column}).drop(columns="date")
    if constant:
        frame["outcome"] = frame.groupby(column).outcome.transform("first")
    frame.to_csv("people.csv", index=False)
    assert cause in run_refused("people.csv", "--by", column)
