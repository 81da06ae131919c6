"""Differences between subgroups, and crossed columns."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.proportion import confint_proportions_2indep

import calcheck
from tests.support import simulate


@pytest.fixture
def frame():
    outcome, risk = simulate(600)
    sex, age = np.resize(["F", "M", "M"], 600), np.resize([50, 70, 80, 40, 65], 600)
    return pd.DataFrame({"y": outcome, "p": risk, "sex": sex, "age": age})


def test_a_difference_in_risk_has_newcombes_limits(frame):
    women, men = calcheck.assess(data=frame, by="sex").subgroups
    assert not men.differences
    rate = women.differences[0]
    assert (rate.minus, rate.measure) == ("M", "event_rate")
    limits = confint_proportions_2indep(women.events, 200, men.events, 400, method="newcomb")
    assert (rate.difference.lower, rate.difference.upper) == pytest.approx(limits)


def test_patients_in_both_groups_are_paired(frame):
    repeated = pd.concat([frame.assign(visit=visit, who=frame.index) for visit in "ab"])
    first, second = calcheck.assess(data=repeated, by="visit", id="who", threshold=0.2).subgroups
    assert len(second.differences) == 5
    slope = next(entry.difference for entry in second.differences if entry.measure == "slope")
    assert slope.upper - slope.lower < (first.metrics.slope.upper - first.metrics.slope.lower) / 10


def test_crossed_columns_with_cuts_and_gates(frame, run_json):
    frame.loc[:9, "age"] = None
    frame.to_csv("data.csv", index=False)
    result = run_json("data.csv", "--by=age:60+sex", "--gate=subgroup[age+sex=>=60+F].n>1")
    sizes = {group["level"]: group["n"] for group in result["models"][0]["subgroups"]}
    assert list(sizes) == ["<60+F", "<60+M", ">=60+F", ">=60+M", "(missing)"]
    older_women = ((frame.age >= 60) & (frame.sex == "F")).sum()
    assert sizes[">=60+F"] == result["gates"][0]["checks"][0]["value"]["estimate"] == older_women


def test_a_column_name_with_a_plus_takes_precedence_over_crossing(frame):
    frame["sex+age"] = "all"
    groups = calcheck.assess(data=frame, by=["sex+age", "sex+age + sex"]).subgroups
    assert [group.level for group in groups] == ["all", "all+F", "all+M"]
    with pytest.raises(calcheck.CalcheckError, match="no column 'agee'"):
        calcheck.assess(data=frame, by="sex+agee")


def test_shared_patients_give_the_width_of_a_cluster_robust_regression(frame):
    later = frame.assign(y=np.where(frame.index % 3, frame.y, frame.y[::-1]))
    visits = pd.concat([frame.assign(visit=0), later.assign(visit=1)]).reset_index(names="who")
    rate = calcheck.assess(data=visits, by="visit", id="who").subgroups[1].differences[0].difference
    fit = sm.OLS(visits.y.astype(float), sm.add_constant(visits.visit)).fit(
        cov_type="cluster", cov_kwds={"groups": visits.who}
    )
    assert (rate.upper - rate.lower) / 2 == pytest.approx(1.96 * fit.bse["visit"], rel=0.03)
