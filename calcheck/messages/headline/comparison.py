"""The headline's comparison of models."""

from collections.abc import Sequence
from functools import partial

from calcheck.messages.numbers import format_estimate, format_exact_percent
from calcheck.results.assessment import Assessment, Comparison
from calcheck.stats.hierarchy import compare_with_bonferroni
from calcheck.text import format_list, quote_value

_BRIER = "Brier score (the mean squared error of the risks)"


def rank_models(models: Sequence[Assessment]) -> list[Assessment]:
    """Return `models` by ascending Brier score, which rewards calibration and discrimination."""
    return sorted(models, key=lambda model: model.metrics.brier.estimate or 0)


def describe_comparison(best: str, pairs: Sequence[Comparison], confidence_level: float) -> str:
    """Return a clause on the model `best` against its rivals, Bonferroni-adjusted for `pairs`."""
    compare = partial(
        compare_with_bonferroni, comparison_count=len(pairs), confidence_level=confidence_level
    )
    name, caveats = quote_value(best), []
    beaten: list[str] = []
    tied: list[str] = []
    for pair in (pair for pair in pairs if best in {pair.first, pair.second}):
        sign = -1 if pair.second == best else 1  # Orients each difference as best minus rival.
        rival = quote_value(pair.second if sign > 0 else pair.first)
        is_beaten = sign * compare(pair.brier, 0) < 0
        (beaten if is_beaten else tied).append(rival)
        margin = format_estimate(pair.brier.scale(-sign), 4)
        for entry in pair.net_benefit:
            side = sign * compare(entry.difference, 0)
            if side < 0 or (side and not is_beaten):
                winner, loser = (name, rival) if side > 0 else (rival, name)
                decisions = f"decisions at {format_exact_percent(entry.threshold)}"
                caveats.append(f"{decisions} are better with {winner} than with {loser}")
        if sign * compare(pair.auc, 0) < 0:
            caveats.append(
                f"{rival} is better at ranking patients, and could lead once recalibrated"
            )
    clause = _describe_brier_ranking(name, beaten, tied)
    if len(beaten) + len(tied) == 1:
        clause += f", which is lower by {margin}"
    return f"{clause}, but {caveats[0]}" if caveats else clause


def _describe_brier_ranking(name: str, beaten: list[str], tied: list[str]) -> str:
    tied_names = format_list(tied, conjunction="or", max_count=3)
    if not beaten:
        return f"the data cannot tell whether {name} does better than {tied_names} on the {_BRIER}"
    clause = f"{name} does better than {format_list(beaten, max_count=3)} on the {_BRIER}"
    return f"{clause}, and the data cannot tell it from {tied_names}" if tied else clause
