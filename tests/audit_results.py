"""Hand-built audit results, which fix every finding that the output must show."""

import numpy as np

from calcheck.messages.headline.audit import build_audit_headline
from calcheck.results.audit import (
    AuditResult,
    AuditSubgroup,
    AuditTrend,
    DecisionChange,
    DetectionLimit,
    ExcludedColumn,
    ResidualPoint,
    ResidualProfile,
)
from calcheck.results.base import Context
from calcheck.results.input import Input
from calcheck.stats.curves.summary import Curve
from calcheck.stats.estimate import Estimate

LONG_RULE = (
    "ward in ('Acute medicine', 'Care of the elderly', 'Trauma and orthopaedics', 'Stroke unit') "
    "and systolic_blood_pressure_at_admission >= 140 and albumin < 30"
)


def build_ratio(value):
    return Estimate(value, value / 1.3, value * 1.3)


def build_curve(odds_ratio):
    risks = np.linspace(0.01, 0.5, 30)
    observed, lower, upper = (
        (ratio * risks / (1 - risks + ratio * risks)).tolist()
        for ratio in build_ratio(odds_ratio).to_tuple()
    )
    sparse = (risks > 0.4).tolist()
    return Curve(
        method="adaptive",
        predicted=risks.tolist(),
        observed=observed,
        lower=lower,
        upper=upper,
        sparse=sparse,
    )


def build_subgroup(where="age >= 70 and sex == 'F'", odds_ratio=2.1, observed=0.31, **fields):
    defaults = {
        "n": 1000,
        "events": round(1000 * observed),
        "predicted": 0.18,
        "observed": Estimate(observed, observed - 0.04, observed + 0.04),
        "decisions": [DecisionChange(threshold=0.1, newly_treated=210, no_longer_treated=0)],
        "curve": build_curve(odds_ratio),
    }
    return AuditSubgroup(where=where, odds_ratio=build_ratio(odds_ratio), **defaults | fields)


def build_profile(column, labels, values=None):
    points = [
        ResidualPoint(label=label, value=value, n=500, odds_ratio=build_ratio(0.7 * 1.2**index))
        for index, (label, value) in enumerate(
            zip(labels, values or [None] * len(labels), strict=True)
        )
    ]
    return ResidualProfile(column=column, points=points)


def build_trend(column="creatinine"):
    return AuditTrend(
        column=column, shape="increasing", low=0.8, high=1.4, odds_ratio=build_ratio(1.8)
    )


def build_result(**fields):
    source = Input(
        name="cohort.csv",
        sha256=None,
        rows_read=20_000,
        rows_used=20_000,
        rows_dropped=0,
        dropped={},
        outcome="died",
        event="1",
        id=None,
        weight=None,
    )
    defaults = {
        "settings": {"level": 0.95, "threshold": []},
        "notes": [],
        "input": source,
        "context": Context(**dict.fromkeys(Context.__dataclass_fields__)),
        "model": "risk",
        "n": 20_000,
        "events": 2000,
        "predicted": 0.1,
        "observed": Estimate(0.1, 0.096, 0.104),
        "slope": Estimate(1.0, 0.95, 1.05),
        "curve": build_curve(1),
        "covariates": ["age", "sex", "creatinine"],
        "excluded": [ExcludedColumn(column="discharge_status", reason="reveals_outcome")],
        "tolerance": 1,
        "subgroups": [],
        "trends": [],
        "profiles": [],
        "detection_limits": [
            DetectionLimit(proportion=0.01, odds_ratio=None),
            DetectionLimit(proportion=0.05, odds_ratio=1.9),
        ],
        "gates": [],
    }
    fields = defaults | fields
    return AuditResult(**fields, headline=build_audit_headline(AuditResult(**fields)))
