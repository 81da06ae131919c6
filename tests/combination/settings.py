"""A case's settings, as flags or as a config file."""

from datetime import date, timedelta
from pathlib import Path

import yaml

from tests.combination.dataset import DELAY_DAYS, EXTREME_THRESHOLD
from tests.combination.population import HORIZON_DAYS
from tests.combination.reshaping import FILTER, WINDOW_HOURS
from tests.combination.targets import CLASSES, LABELS, list_column_targets

THRESHOLD = 0.3
PASSING_GATE, FAILING_GATE, LOSS_GATE = "auc>=0.4", "auc>=0.97", "rows_dropped<=5000"
SUBGROUP_GATE = "subgroup.n>=1"
ACCURACY_MEASURES = ["sensitivity", "specificity", "ppv"]
JUNIT_PATH = Path("gates.xml")
# Fewer draws, resamples and folds than the defaults keep the run time low.
FAST_SETTINGS = {
    "assess": {"draws": 100},
    "recalibrate": {"draws": 100, "resamples": 20, "folds": 5},
    "monitor": {"draws": 100},
    "samplesize": {},
    "audit": {},
}


def build_settings(case, dataset):
    """Return the settings that describe `dataset` and request the features of `case`."""
    follow_up = {"follow_up": "follow_up", "at": HORIZON_DAYS}
    join = {"outcomes": f"outcomes.{case.file_format}", "join": ["record"]}
    thresholds = [THRESHOLD, *([EXTREME_THRESHOLD] if case.degenerate == "group_of_one" else [])]
    settings_of_level = {
        "monitor": {"time": "date", "every": "quarter"},
        "censored": follow_up,
        "competing": follow_up | {"competing": ["2"]},
        "early_warning": {"time": "date", "event_time": "onset", "within": f"{WINDOW_HOURS}h"}
        | ({"encounter": "record"} if case.join == "no_join" else {}),
        "two_dates": {"origin": "origin", "at": f"{HORIZON_DAYS}d"},
        "survival": {"scale": "survival"},
        "where": {"where": [FILTER]},
        "weights": {"weight": "weight"},
        "repeated_rows": {"id": "patient"},
        "counts": {"count": "count"},
        "case_control": {"population_prevalence": dataset.prevalence},
        "imputations": {"imputation": "copy_number", "id": "patient"},
        "one_model": {"prediction": ["risk"]},
        "two_models": {"prediction": ["risk", "comparator"]},
        "stacked_models": {"prediction": ["score"], "model_column": "learner"},
        "by_sex": {"by": ["sex"]},
        "by_nested_columns": {
            "by": ["region"] if case.centres == "centres" else ["site", "region"]
        },
        "centres": {"centre": "site"},
        "complete_join": join,
        "lossy_join": join,
        "delay": {"time": "date", "outcome_delay": DELAY_DAYS},
        "threshold": {"threshold": thresholds},
        "rule": {"threshold": thresholds, "rule": ["rule"]},
        "passing": {"gate": [PASSING_GATE]},
        "bounded_loss": {"gate": [PASSING_GATE, LOSS_GATE]},
        "failing": {"gate": [PASSING_GATE, FAILING_GATE]},
        "split_gates": {"gate": [FAILING_GATE, LOSS_GATE]},
        "fail_on_detection": {"fail_on_finding": True}
        if case.command == "audit"
        else {"fail_on_alarm": True, "gate": [PASSING_GATE]},
        "multicalibration": {"method": "multicalibration"},
        **{method: {"method": method} for method in ["intercept", "temperature", "matrix", "cox"]},
        "treated": {"treated": "treated"},
        "replay": {"time": "date", "every": "quarter"},
        "stale": {"as_of": "2024-06-01"},
        "survey": {"strata": "stratum", "psu": "unit"},
        "held_out_centres": {"leave_centre_out": True},
        "manuscript": {"manuscript": True, "describe": ["age"]},
        "no_plots": {"plots": False},
    }
    outcome = {} if case.outcome == "early_warning" else {"outcome": "status"}
    settings = outcome | FAST_SETTINGS[case.command]
    for level in vars(case).values():
        settings |= settings_of_level.get(level, {})
    if case.targets != "one_target":
        settings |= _build_target_settings(case, settings)
    if case.outcome == "early_warning" and case.history != "stale":
        # Unless a delay excludes the last scores, their windows must end by `as_of`.
        last_date = date.fromisoformat(dataset.rows.date.max())
        settings["as_of"] = str(last_date + timedelta(days=case.delay == "no_delay"))
    if case.command == "monitor" and settings.get("fail_on_alarm") and "date" in dataset.rows:
        settings.setdefault("as_of", dataset.rows.date.max())  # Otherwise the extract is stale.
    if case.study == "held_out_centres":
        del settings["folds"], settings["resamples"]
    if "gate" in settings:
        settings["gate"] += [SUBGROUP_GATE] if "by" in settings else []
        settings["gate"] += _list_difference_gates(case, settings)
    if "gate" in settings or "fail_on_finding" in settings:
        settings["junit"] = str(JUNIT_PATH)
    return settings


def _build_target_settings(case, settings):
    """Return the settings that replace those of a single target."""
    names = list_column_targets(case)
    overrides = {"prediction": [f"{model}_{{}}" for model in settings["prediction"]]}
    if "gate" in settings:
        overrides["gate"] = [*settings["gate"], f"target[{names[0]}].n>=1"]
    if case.targets == "horizons":
        return overrides | {"at": [name if name.endswith("d") else int(name) for name in names]}
    return (
        overrides
        | {
            "classes": {},
            "ordered_classes": {"ordinal": True, "category": CLASSES},
            "labels": {"outcome": LABELS},
        }[case.targets]
    )


def _list_difference_gates(case, settings):
    """Return gates that any defined value passes. One that may be withheld needs a failing run."""
    is_failing, gates = FAILING_GATE in settings["gate"], []
    has_subgroups = "by" in settings or "centre" in settings
    if has_subgroups and (is_failing or case.degenerate == "regular"):
        gates += ["subgroup.difference.auc<=1", "subgroup.difference.intercept<=10"]
    if is_failing and "threshold" in settings:
        if has_subgroups:
            gates.append(f"subgroup.difference.sensitivity@{THRESHOLD}<=1")
        has_comparison = case.command == "assess" and case.models != "one_model"
        if case.command == "recalibrate" or has_comparison:
            gates += [f"difference.{key}@{THRESHOLD}>=-1" for key in ACCURACY_MEASURES]
    return gates


def build_arguments(case, settings):
    """Return the command line for `settings`, and write calcheck.yaml if `case` needs it."""
    data_path = f"data.{case.file_format}"
    config, flags = (
        ({"data": data_path} | settings, {}) if case.source == "config" else ({}, settings)
    )
    if case.gates == "split_gates":
        config, flags = (
            config | {"gate": settings["gate"][:1]},
            flags | {"gate": settings["gate"][1:]},
        )
    if config:
        Path("calcheck.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
    return [case.command, *([] if "data" in config else [data_path]), *format_flags(flags)]


def format_flags(settings):
    """Return `settings` as command-line flags."""
    flags = []
    for name, value in settings.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            flags.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            flags += [
                f"--{flag}={item}" for item in (value if isinstance(value, list) else [value])
            ]
    return flags
