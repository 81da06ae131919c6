"""Store examples of the current formats: `python -m tests.stored.write_results`."""

import json
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import calcheck
from calcheck.results.base import SCHEMA_VERSION
from tests.support import QUICK, ROOT, simulate, simulate_drift

DIRECTORY = Path(__file__).with_name(f"v{SCHEMA_VERSION}")
INPUTS = Path(__file__).with_name("v2")
WILMS = ROOT / "sample_data/wilms.csv"
LABS = ROOT / "sample_data/flchain_labs.csv"
STAGES = ROOT / "sample_data/pbc_stage.csv"
HORIZONS = ROOT / "sample_data/gbsg_horizons.csv"
FITTING = {"folds": 2, **QUICK}


def build_basic_results():
    """Small results that between them use the optional parts of the format."""
    outcome, risk = simulate(400, intercept=0.5, slope=0.6)
    ward, times = ["a", "b"] * 200, [1 + row % 7 for row in range(400)]
    later, later_risk, dates = (values[::6] for values in simulate_drift(1.5))
    return {
        "assess": calcheck.assess(
            outcome,
            {"new": risk, "old": risk / 2},
            by={"ward": ward},
            rule={"high": risk > 0.3},
            threshold=0.2,
            gate=["slope>=0.95", "events>=10"],
            draws=100,
        ),
        "censored": calcheck.assess(outcome, risk, follow_up=times, at=5, draws=100),
        "recalibrate": calcheck.recalibrate(outcome, risk, threshold=0.2, **FITTING),
        "prior_correction": calcheck.recalibrate(
            prediction=risk, method="intercept", training_prevalence=0.5, population_prevalence=0.1
        ),
        "monitor": calcheck.monitor(later, later_risk, time=dates, every="year", draws=100),
        "samplesize": calcheck.samplesize(prevalence=0.1, auc=0.8, threshold=0.1),
        "pilot": calcheck.samplesize(risk, outcome=outcome),
    }


def build_study_results():
    """Results for a points score, whose curves are short, under each further kind of input."""
    row, outcome, risk = np.arange(400), *simulate(400, intercept=0.5)
    score = risk.round(1).clip(0.1, 0.5)
    status = np.where(row % 9 == 0, 2, outcome)
    ward = np.where(row < 2, "c", np.where(row % 2, "a", "b"))
    keyed = {"key": row, "prediction": np.where(row < 10, np.nan, score)}
    calls = {
        "imputations": {
            "outcome": np.tile(outcome, 2),
            "prediction": np.r_[score, np.where(row % 10, score, 0.3)],
            "imputation": np.repeat([1, 2], 400),
        },
        "counts": {
            "outcome": [20, 35, 50],
            "prediction": [0.02, 0.05, 0.1],
            "total": [200, 150, 100],
            "population_prevalence": 0.05,
        },
        "competing": {
            "outcome": status,
            "prediction": {"new": score, "old": score / 2},
            "follow_up": 1 + row % 7,
            "at": 5,
            "competing": 2,
        },
        "centres": {
            "data": {"y": outcome, "p": score, "ward": ward, "sex": row // 200, "site": row % 3},
            "centre": "site",
            "by": "ward+sex",
        },
        "joined": {
            "data": keyed,
            "outcomes": {"key": row[5:], "outcome": outcome[5:]},
            "join": "key",
            "gate": "n>100",
        },
    }
    return {name: calcheck.assess(**call, draws=100) for name, call in calls.items()}


def build_episode_result():
    """Monitoring with a reference period, subgroups, a gate and missing predictions."""
    outcome, risk, dates = (values[::3] for values in simulate_drift(1.5))
    row = np.arange(len(risk))
    return calcheck.monitor(
        outcome,
        np.where(row // 100 == 15, np.nan, risk.round(1).clip(0.1, 0.5)),
        time=dates,
        by={"ward": row % 2},
        every="year",
        reference_until="2021-06",
        outcome_delay=10,
        fail_on_alarm=True,
        threshold=0.2,
        gate="subgroup.oe_ratio<1.5",
        draws=100,
    )


def build_alert_result():
    """Filtered early-warning scores of two models, with a gate on their alerts."""
    return calcheck.assess(
        data=ROOT / "sample_data/sepsis_scores.csv",
        prediction=["risk", "risk_new"],
        where="ward != 'surgical'",
        outcomes=ROOT / "sample_data/sepsis_events.csv",
        join="stay_id",
        time="scored_at",
        event_time="onset",
        within="12h",
        snooze="8h",
        gate="alerts.sensitivity@0.1>0.5",
        draws=100,
    )


def build_updates():
    """An update for each optional part of recalibrator.json."""
    outcome, risk = simulate(400, intercept=0.5, mean=0)
    return {
        "published": calcheck.recalibrate(
            data=WILMS, model=INPUTS / "logistic.model.yaml", **FITTING
        ),
        "predicted_class": calcheck.recalibrate(
            data={
                "outcome": np.where(outcome, "relapse", "none"),
                "confidence": np.maximum(risk, 1 - risk),
                "called": np.where(risk > 0.5, "relapse", "none"),
            },
            prediction="confidence",
            predicted_class="called",
            event="relapse",
            **FITTING,
        ),
        "cuts": calcheck.recalibrate(
            data=WILMS, method="revision", covariate="age_months:24,48", gate="auc>0.6", **FITTING
        ),
        "survival": calcheck.recalibrate(outcome, 1 - risk, scale="survival", **FITTING),
        "event": calcheck.recalibrate(outcome + 1, risk, event=2, **FITTING),
        "undersampled": calcheck.recalibrate(
            prediction=risk, method="intercept", training_prevalence=0.5, population_prevalence=0.1
        ),
    }


def build_target_updates():
    """Updates that read other columns than those of the stored patients. Stores some rows too."""
    calls = {
        "terms": {"data": LABS, "method": "multicalibration"},
        "classes": {"data": STAGES},
        "horizons": {"data": HORIZONS, "follow_up": "time", "at": [1, 5], "prediction": "risk_{}"},
    }
    for name, call in calls.items():
        lines = call["data"].read_text(encoding="utf-8").splitlines(keepends=True)
        store_text(f"{name}.patients.csv", "".join(lines[:6]))
    return {name: calcheck.recalibrate(**call, **FITTING) for name, call in calls.items()}


def build_target_results():
    """Ordered grades, monitored versions, and a replay of update policies."""
    outcome, risk, dates = (values[::3] for values in simulate_drift(1.5))
    row, score = np.arange(len(risk)), risk.round(1).clip(0.1, 0.5)
    timed = {"time": dates, "every": "year", "draws": 100}
    return {
        "grades": calcheck.assess(data=STAGES, ordinal=True, gate="joint.pdi>0.2", draws=100),
        "versions": calcheck.monitor(outcome, score, model_column=1 + 2 * row // len(row), **timed),
        "replay": calcheck.recalibrate(outcome, score, **FITTING | timed),
    }


def find_patients(path):
    """Return the rows to which the stored update or model at `path` is applied."""
    own_rows = path.with_name(f"{path.name.split('.')[0]}.patients.csv")
    return own_rows if own_rows.exists() else INPUTS / "patients.csv"


def store_text(name, text):
    if not (path := DIRECTORY / name).exists():  # A stored file is never edited.
        path.write_text(text, encoding="utf-8")
        print(path)


def store_update(name, update):
    with TemporaryDirectory() as directory:
        for path in update.write(directory, plots=False):
            if path.name in {"recalibrator.json", "model.yaml"}:
                store_text(f"{name}.{path.name}", path.read_text(encoding="utf-8"))


if __name__ == "__main__":
    warnings.simplefilter("ignore", calcheck.CalcheckWarning)
    DIRECTORY.mkdir(exist_ok=True)
    fitted = build_updates()
    results = build_basic_results() | build_study_results() | {"episodes": build_episode_result()}
    results["alerts"] = build_alert_result()
    results["audit"] = calcheck.audit(data=LABS, threshold=0.1, fail_on_finding=True)
    target_updates = build_target_updates()
    results |= build_target_results() | target_updates
    for name, result in (results | {"published": fitted["published"]}).items():
        store_text(f"{name}.result.json", result.to_json())
    for name, update in (fitted | target_updates).items():
        store_update(name, update)
    for path in [*DIRECTORY.glob("*.recalibrator.json"), *DIRECTORY.glob("*.model.yaml")]:
        risks = calcheck.apply(path, data=find_patients(path)).tolist()
        store_text(f"{path.stem}.risks.json", json.dumps(risks) + "\n")
