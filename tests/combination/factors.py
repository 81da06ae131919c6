"""The factors, their unsupported combinations, and the cases drawn from them."""

from dataclasses import dataclass, make_dataclass
from itertools import product

from tests.combination.covering_array import build_covering_array

# The first level of each factor is its default.
FACTORS = {
    "command": ["assess", "recalibrate", "monitor", "samplesize", "audit"],
    "method": ["default_method", "multicalibration"],
    "calibration": ["calibrated", "miscalibrated"],
    "outcome": ["binary", "censored", "competing", "early_warning"],
    "follow_up": ["durations", "two_dates"],
    "scale": ["risks", "survival"],
    "selection": ["all_rows", "where"],
    "design": ["plain", "weights", "repeated_rows", "counts", "case_control", "imputations"],
    "models": ["one_model", "two_models", "stacked_models"],
    "subgroups": ["no_subgroups", "by_sex", "by_nested_columns"],
    "centres": ["no_centres", "centres"],
    "join": ["no_join", "complete_join", "lossy_join"],
    "loss": ["no_loss", "small_loss", "lost_predictions", "lost_outcomes", "lost_rule_results"],
    "delay": ["no_delay", "delay"],
    "decisions": ["no_threshold", "threshold", "rule"],
    "gates": ["no_gates", "passing", "bounded_loss", "failing", "split_gates", "fail_on_detection"],
    "source": ["flags", "config"],
    "file_format": ["csv", "parquet", "jsonl", "dta", "sqlite"],
    "plots": ["no_plots", "plots"],
    "degenerate": [
        "regular",
        "empty_file",
        "centre_without_events",
        "centre_without_follow_up",
        "group_of_one",
        "one_missing_label",
    ],
}
# These have their own arrays, in target_factors.py, as each of their cases costs several others.
TARGET_LEVELS = ["classes", "ordered_classes", "labels", "horizons"]
# The levels of `history` and `study` are in test_{history,study}_combinations.py.
_OTHER_DEFAULTS = {"targets": "one_target", "history": "steady", "study": "plain_study"}
Case = make_dataclass(
    "Case",
    [*FACTORS, *((name, str, level) for name, level in _OTHER_DEFAULTS.items())],
    frozen=True,
)
CENSORED, UNCENSORED = ["censored", "competing"], ["binary", "early_warning"]
SINGLE_MODEL_COMMANDS = ["recalibrate", "monitor", "samplesize", "audit"]
GATED = ["passing", "bounded_loss", "failing", "split_gates"]


@dataclass(frozen=True)
class Refusal:
    """An unsupported combination of `levels`, whose error message matches all `patterns`."""

    levels: dict
    patterns: list
    # A config serves every command, so it may hold keys for which a command has no flag.
    flags_only: bool = False


def refuse_flag(flag, commands, **levels):
    """Return the `Refusal` of a `flag` that `commands` do not have."""
    return Refusal({"command": commands, **levels}, ["No such option", flag], flags_only=True)


UNSUPPORTED = [
    Refusal(
        {
            "degenerate": ["empty_file"],
            "command": FACTORS["command"],
            "file_format": FACTORS["file_format"],
        },
        [r"data\.\w+", "no (data )?rows|empty"],
    ),
    Refusal(
        {"command": SINGLE_MODEL_COMMANDS, "models": ["two_models"]},
        ["one model", "--prediction"],
    ),
    Refusal({"command": ["monitor"], "design": ["imputations"]}, ["monitor", "imputation"]),
    Refusal(
        {"design": ["case_control"], "outcome": CENSORED},
        ["population.prevalence", "follow.up"],
    ),
    Refusal({"command": ["samplesize"], "outcome": ["early_warning"]}, ["event.time"]),
    Refusal(
        {"design": ["counts", "case_control", "imputations"], "outcome": ["early_warning"]},
        ["event.time", "cannot be combined"],
    ),
    refuse_flag("--by", ["samplesize", "audit"], subgroups=["by_sex", "by_nested_columns"]),
    refuse_flag("--centre", ["monitor", "samplesize", "audit"], centres=["centres"]),
    refuse_flag("--rule", SINGLE_MODEL_COMMANDS, decisions=["rule"]),
    refuse_flag("--gate", ["samplesize", "audit"], gates=GATED),
    refuse_flag(
        "--fail-on-alarm", ["assess", "recalibrate", "samplesize"], gates=["fail_on_detection"]
    ),
]

# In these combinations a level would have no effect, so they must not count as covering it.
INAPPLICABLE = [
    {"loss": ["lost_rule_results"], "decisions": ["no_threshold", "threshold"]},
    {"degenerate": ["centre_without_follow_up"], "outcome": UNCENSORED},
    {"follow_up": ["two_dates"], "outcome": UNCENSORED},
    {"loss": ["lost_outcomes"], "outcome": ["early_warning"]},
    {"models": ["stacked_models"], "command": SINGLE_MODEL_COMMANDS},
    {"method": ["multicalibration"], "command": ["assess", "monitor", "samplesize", "audit"]},
    {
        "degenerate": ["centre_without_events", "centre_without_follow_up"],
        "command": ["assess", "recalibrate", "monitor", "samplesize"],
        "centres": ["no_centres"],
        "subgroups": ["no_subgroups", "by_sex"],
    },
    {
        "degenerate": ["one_missing_label"],
        "command": ["assess", "recalibrate", "monitor", "samplesize"],
        "centres": ["no_centres"],
        "subgroups": ["no_subgroups"],
    },
    {
        "degenerate": ["group_of_one"],
        "command": ["assess", "recalibrate", "samplesize"],
        "centres": ["no_centres"],
        "subgroups": ["no_subgroups"],
    },
]
FORBIDDEN = [*INAPPLICABLE, *(refusal.levels for refusal in UNSUPPORTED)]
# Figures triple the run time, but report.html needs them.
COSTLY = [("plots", "plots")]
_QUICK_REFUSAL_STRIDE = 3  # The slow set has every combination.


def draw_supported_cases(strength, candidate_count):
    """Return cases that run, and cover every supported combination of `strength` levels."""
    rows = build_covering_array(
        FACTORS, FORBIDDEN, strength, candidate_count=candidate_count, costly=COSTLY
    )
    return [Case(**row) for row in rows]


def draw_refused_cases(*, all_levels):
    """Return (case, refusal) pairs, in which only that refusal applies.

    Some combinations of each refusal have one case. With `all_levels`, every combination has
    enough cases to combine it with every level of the other factors.
    """
    pairs = []
    for refusal in UNSUPPORTED:
        forbidden = [entry for entry in FORBIDDEN if entry is not refusal.levels]
        if refusal.flags_only:
            forbidden.append({"source": ["config"]})
        combinations = list(product(*refusal.levels.values()))
        for levels in combinations if all_levels else combinations[::_QUICK_REFUSAL_STRIDE]:
            other_levels = [
                {name: [other for other in FACTORS[name] if other != level]}
                for name, level in zip(refusal.levels, levels, strict=True)
            ]
            rows = build_covering_array(FACTORS, forbidden + other_levels, 1, seed=len(pairs))
            pairs += [(Case(**row), refusal) for row in (rows if all_levels else rows[:1])]
    return pairs


def format_case(case):
    """Return the command and the levels of `case` that are not defaults, as a test id."""
    defaults = {*_OTHER_DEFAULTS.values(), *(levels[0] for levels in FACTORS.values())}
    levels = [level for level in vars(case).values() if level not in defaults]
    return "-".join(dict.fromkeys([case.command, *levels]))
