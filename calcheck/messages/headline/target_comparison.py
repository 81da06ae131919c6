"""The headline's clauses on models and decision thresholds, for several targets."""

from collections.abc import Sequence
from functools import partial

from calcheck.messages.labels import STRATEGY_LABELS
from calcheck.messages.numbers import format_exact_percent
from calcheck.messages.targets import describe_target, format_target_count
from calcheck.results.targets import TargetAssessments, TargetResult
from calcheck.stats.estimate import Estimate
from calcheck.stats.hierarchy import compare_with_bonferroni
from calcheck.text import format_list, quote_value

_JOINT_SCORES = {"brier": "the joint Brier score", "integrated_brier": "the integrated Brier score"}

type _Difference = tuple[str, str, Estimate]
"""Two models' names, and the first one's score minus the second one's."""


def describe_model_comparison(result: TargetAssessments, confidence_level: float) -> str:
    """Return a clause on the Brier scores of the models in `result`, or "" for a single model.

    The comparisons share the error rate `1 - confidence_level`.
    """
    if len(result.targets[0].models) < 2:
        return ""
    for key, label in _JOINT_SCORES.items():
        pairs = [(p.first, p.second, getattr(p.metrics, key)) for p in result.joint_comparisons]
        if any(difference.estimate is not None for _, _, difference in pairs):
            best = min(result.joint, key=lambda joint: getattr(joint.metrics, key).estimate or 0)
            wins = _list_wins(pairs, confidence_level)
            if losers := [quote_value(loser) for winner, loser in wins if winner == best.name]:
                rivals = format_list(losers, max_count=2)
                return f"the model {quote_value(best.name)} does better than {rivals} on {label}"
            return f"the data cannot tell which model does best on {label}"
    return _describe_wins_by_target(result.targets, confidence_level)


def describe_target_decisions(targets: Sequence[TargetResult], confidence_level: float) -> str:
    """Return a clause on the net benefit of `targets` at their thresholds, or "" without any.

    Harm is reported first. The comparisons share the error rate `1 - confidence_level`.
    """
    # The top class is not an outcome that a patient is treated for.
    targets = [target for target in targets if target.kind != "top_class"]
    cases = [(t, m, benefit) for t in targets for m in t.models for benefit in m.net_benefit]
    if not cases:
        return ""
    compare = partial(
        compare_with_bonferroni, comparison_count=len(cases), confidence_level=confidence_level
    )
    has_several_models = len(targets[0].models) > 1
    if harms := [case for case in cases if compare(case[2].gain, 0) < 0]:
        target, model, benefit = min(harms, key=lambda case: case[2].gain.estimate or 0)
        name = quote_value(model.name) if has_several_models else "the model"
        return (
            f"acting on {name} does worse than {STRATEGY_LABELS[benefit.best_default]} for "
            f"{describe_target(target)} at the {format_exact_percent(benefit.threshold)} threshold"
        )
    thresholds = {benefit.threshold for _, _, benefit in cases}
    scope = "one threshold or more" if len(thresholds) > 1 else format_exact_percent(*thresholds)
    gain_count = len({id(target) for target, _, benefit in cases if compare(benefit.gain, 0) > 0})
    subject = f"acting on {'a' if has_several_models else 'the'} model"
    count = format_target_count(targets)
    if not gain_count:
        return f"{subject} does not clearly beat treating everyone or nobody for any of the {count}"
    return f"at {scope}, {subject} beats treating everyone or nobody for {gain_count} of {count}"


def _describe_wins_by_target(targets: Sequence[TargetResult], confidence_level: float) -> str:
    pairs = [(p.first, p.second, p.brier) for target in targets for p in target.comparisons]
    count = format_target_count(targets)
    if not (wins := _list_wins(pairs, confidence_level)):
        return f"the data cannot tell the models' Brier scores apart for any of the {count}"
    winner, loser = max(wins, key=wins.count)
    loss_count = wins.count((loser, winner))
    return (
        f"the model {quote_value(winner)} has a better Brier score than {quote_value(loser)} for "
        f"{wins.count((winner, loser))} of {count}"
        + (f", and a worse one for {loss_count}" if loss_count else "")
    )


def _list_wins(pairs: Sequence[_Difference], confidence_level: float) -> list[tuple[str, str]]:
    """Return the winner and the loser of each significant difference in `pairs`."""
    compare = partial(
        compare_with_bonferroni, comparison_count=len(pairs), confidence_level=confidence_level
    )
    return [
        (first, second) if side < 0 else (second, first)
        for first, second, difference in pairs
        if (side := compare(difference, 0))
    ]
