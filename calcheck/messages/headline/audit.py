"""The headline of `audit`."""

from collections.abc import Iterator
from statistics import NormalDist

from calcheck.messages.audit import describe_detection_limit, describe_trend, format_odds_ratio
from calcheck.messages.findings import format_sentence
from calcheck.messages.headline.jobs import MAX_SENTENCE_COUNT
from calcheck.messages.headline.opening import list_warning_clauses
from calcheck.messages.numbers import format_exact_percent, format_frequencies
from calcheck.results.audit import AuditResult, AuditSubgroup
from calcheck.stats.estimate import Estimate
from calcheck.text import format_count

_MAX_WORD_COUNT = 25


def build_audit_headline(result: AuditResult) -> list[str]:
    """Return the conclusion of `result`, its main findings, overall error and worst warning."""
    closing = [*_iter_overall_sentences(result), *_iter_warning_sentences(result)]
    opening = [*_iter_conclusion_sentences(result), *_iter_finding_sentences(result)]
    return [*opening[: MAX_SENTENCE_COUNT - len(closing)], *closing]


def _iter_conclusion_sentences(result: AuditResult) -> Iterator[str]:
    suffix = f" beyond an odds ratio of {result.tolerance:g}" if result.tolerance > 1 else ""
    counts = []
    if result.subgroups:
        counts.append(format_count(len(result.subgroups), "subgroup"))
    if result.trends:
        counts.append(format_count(len(result.trends), "smooth trend"))
    if counts:
        found = " and ".join(counts)
        yield f"Risks are off for some patients{suffix}: the search found {found}."
    elif any(note.code == "findings_withheld" for note in result.notes):
        yield f"The search found errors{suffix}, but they isolate too few patients to publish."
    elif set(result.covariates) <= {*result.input.predictions, result.model}:
        yield "The data have no usable covariate, so no kind of patient could be searched."
    else:
        yield f"The search found no subgroup or trend with an error of its own{suffix}."
        yield describe_detection_limit(result)


def _iter_warning_sentences(result: AuditResult) -> Iterator[str]:
    for clause in list_warning_clauses(result.input, result.notes)[:1]:
        yield format_sentence(clause) if _is_short(clause) else "The notes have a warning."


def _is_short(sentence: str) -> bool:
    return len(sentence.split()) <= _MAX_WORD_COUNT


def _iter_finding_sentences(result: AuditResult) -> Iterator[str]:
    """Yield sentences on the first subgroup, the first trend, changed decisions, then the rest."""
    subgroups = [
        _describe_subgroup(subgroup, number) for number, subgroup in enumerate(result.subgroups, 1)
    ]
    trends = list(map(describe_trend, result.trends))
    yield from (*subgroups[:1], *trends[:1])
    if result.subgroups:
        yield from _iter_decision_sentences(result.subgroups[0])
    yield from (*subgroups[1:], *trends[1:])


def _describe_subgroup(subgroup: AuditSubgroup, number: int) -> str:
    """Describe `subgroup` by its rule, or by its `number` in the table if the rule is too long."""
    observed, side = subgroup.observed.estimate, subgroup.odds_ratio.compare_to(1)
    # A subgroup can differ from the other rows while its own mean risk is right.
    if observed is not None and side * subgroup.observed.compare_to(subgroup.predicted) > 0:
        template = f"Risks are too {'low' if side > 0 else 'high'} {{}}: "
        template += f"{_compare_frequencies(observed, subgroup.predicted)}."
    else:
        odds_ratio = format_odds_ratio(subgroup.odds_ratio.estimate)
        template = f"At the same predicted risk, the odds are {odds_ratio} times as high {{}}."
    sentence = template.format(f"where {subgroup.where}")
    return sentence if _is_short(sentence) else template.format(f"in subgroup {number}")


def _iter_decision_sentences(subgroup: AuditSubgroup) -> Iterator[str]:
    for change in subgroup.decisions[:1]:
        if change.newly_treated is not None and change.no_longer_treated is not None:
            yield (
                f"At a threshold of {format_exact_percent(change.threshold)}, correcting subgroup "
                f"1 would change {change.newly_treated + change.no_longer_treated:,} of its "
                f"{subgroup.n:,} decisions."
            )


def _iter_overall_sentences(result: AuditResult) -> Iterator[str]:
    observed, confidence_level = result.observed.estimate, result.settings["level"]
    mean_side = _compare_adjusted(result.observed, result.predicted, confidence_level)
    slope_side = _compare_adjusted(result.slope, 1, confidence_level)
    errors = [
        {1: "too low", -1: "too high"}.get(mean_side),
        {1: "too moderate", -1: "too extreme"}.get(slope_side),
    ]
    if not any(errors):
        return
    # With a finding, the overall error may come from that finding's rows alone.
    has_findings = result.subgroups or result.trends
    opening = "Over all rows," if has_findings else "The rows share an error:"
    sentence = f"{opening} risks are {' and '.join(filter(None, errors))}"
    if mean_side and observed is not None:
        sentence += f" ({_compare_frequencies(observed, result.predicted)})"
    yield f"{sentence}."


def _compare_adjusted(value: Estimate, ideal: float, confidence_level: float) -> int:
    """Return `value.compare_to(ideal)`, with Bonferroni's adjustment for two tests."""
    if value.estimate is None:
        return 0
    alpha, quantile = 1 - confidence_level, NormalDist().inv_cdf
    factor = quantile(1 - alpha / 4) / quantile(1 - alpha / 2)
    return value.shift(-value.estimate).scale(factor).compare_to(ideal - value.estimate)


def _compare_frequencies(observed: float, predicted: float) -> str:
    (observed_text, predicted_text), denominator = format_frequencies(observed, predicted)
    return f"{observed_text} in {denominator} had the event, against {predicted_text} predicted"
