"""The cases with several targets, and their unsupported combinations."""

from itertools import product

from tests.combination.covering_array import build_covering_array
from tests.combination.factors import (
    CENSORED,
    COSTLY,
    FACTORS,
    FORBIDDEN,
    TARGET_LEVELS,
    UNCENSORED,
    Case,
    Refusal,
)
from tests.combination.targets import CLASS_LEVELS

TARGET_METHODS = ["intercept", "temperature", "matrix", "cox"]
TARGET_FACTORS = FACTORS | {
    "method": [*FACTORS["method"], *TARGET_METHODS],
    "targets": TARGET_LEVELS,
}
_UNTIMED = [*CLASS_LEVELS, "labels"]
_RECALIBRATE = {"command": ["recalibrate"]}

TARGET_UNSUPPORTED = [
    Refusal({"command": ["samplesize", "audit"], "targets": _UNTIMED}, ["samplesize|audit"]),
    Refusal({"command": ["samplesize", "audit"], "targets": ["horizons"]}, ["samplesize|audit"]),
    Refusal(_RECALIBRATE | {"targets": ["labels"]}, ["recalibrate", "outcome"]),
    Refusal({"targets": _UNTIMED, "outcome": CENSORED}, ["follow.up|competing"]),
    Refusal({"targets": _UNTIMED, "design": ["case_control"]}, ["population.prevalence"]),
    Refusal(
        _RECALIBRATE | {"targets": [*CLASS_LEVELS, "horizons"], "method": ["multicalibration"]},
        ["multicalibration"],
    ),
    Refusal(_RECALIBRATE | {"targets": CLASS_LEVELS, "method": ["cox"]}, ["cox"]),
    Refusal(
        _RECALIBRATE | {"targets": ["horizons"], "method": TARGET_METHODS[:-1]},
        ["intercept|temperature|matrix"],
    ),
]
_INAPPLICABLE = [
    {"targets": ["horizons"], "outcome": UNCENSORED},
    {"outcome": ["early_warning"]},  # It has no outcome column, and one window.
    {"targets": _UNTIMED, "scale": ["survival"]},
    {"method": TARGET_METHODS, "command": ["assess", "monitor", "samplesize", "audit"]},
    _RECALIBRATE | {"method": ["default_method"], "targets": ["horizons"]},  # The same as `cox`.
]
_FORBIDDEN = [*FORBIDDEN, *_INAPPLICABLE, *(refusal.levels for refusal in TARGET_UNSUPPORTED)]


def draw_target_cases():
    """Return cases that combine each supported command and kind of target with every level."""
    pairs = product(FACTORS["command"], TARGET_LEVELS)
    return [
        case
        for seed, (command, targets) in enumerate(pairs)
        for case in draw_cases({"command": command, "targets": targets}, _FORBIDDEN, seed)
    ]


def draw_refused_target_cases():
    """Return a (case, refusal) pair for each unsupported combination, with other levels default."""
    pairs = []
    for refusal in TARGET_UNSUPPORTED:
        for levels in product(*refusal.levels.values()):
            fixed = dict(zip(refusal.levels, levels, strict=True))
            outcome = {"outcome": "censored"} if fixed["targets"] == "horizons" else {}
            pairs.append((build_case(**outcome | fixed), refusal))
    return pairs


def build_case(**levels):
    """Return the case with `levels`, and the default level of every other factor."""
    return Case(**{name: values[0] for name, values in FACTORS.items()} | levels)


def draw_cases(fixed, forbidden, seed, factors=TARGET_FACTORS):
    """Return cases with the `fixed` levels, which cover the other levels of `factors`."""
    others = [
        {name: [other for other in factors[name] if other != level]}
        for name, level in fixed.items()
    ]
    rows = build_covering_array(factors, forbidden + others, 1, seed=seed, costly=COSTLY)
    return [Case(**row) for row in rows]
