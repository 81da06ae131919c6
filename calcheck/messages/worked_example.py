"""An update applied to one patient, and the old thresholds that match the new ones."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from calcheck.formula.terms import evaluate_terms
from calcheck.messages.numbers import format_exact_percent, format_number
from calcheck.results.covariates import CovariateTerms
from calcheck.results.recalibrate import RecalibrateResult, Recalibrator
from calcheck.stats.numerics import expit, logit
from calcheck.stats.recalibration.formula import CoxModel
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.search.features import Feature
from calcheck.text import format_list

# Old log odds from -50 to 50, in steps far finer than the four digits that are shown.
_STEP = 1e-7
_STEPS = range(-500_000_000, 500_000_001)
# Lets a step whose risk is exactly the threshold reach it, despite the logit's rounding.
_LOGIT_TOLERANCE = 1e-12


def iter_example_paragraphs(result: RecalibrateResult) -> Iterator[str]:
    """Yield the update in `result` applied to one risk, then the equivalent old thresholds."""
    recalibrator = result.recalibrator
    if not recalibrator.update.changes_risks:
        return
    sample = recalibrator.sample
    event_rate = sample.events / sample.n if sample.events else 0.1
    thresholds = result.settings["threshold"] or [min(float(f"{event_rate:.1g}"), 0.9)]
    yield _describe_example(recalibrator, thresholds[0])
    if recalibrator.terms:  # A term may read the old risk, so the map need not be monotone.
        yield "No single old threshold matches a new one, as the terms differ between patients."
        return
    sentences = [_describe_equivalent_threshold(recalibrator, risk) for risk in thresholds]
    if recalibrator.covariates:
        sentences.insert(0, "The old threshold depends on the covariates. With those values:")
    yield " ".join(sentences)


def _describe_example(recalibrator: Recalibrator, risk: float) -> str:
    log_odds = float(logit(risk))
    updated = _apply_update(recalibrator, log_odds)
    values = [text for text, _ in _iter_example_covariates(recalibrator)]
    covariates = f", with {format_list(values, max_count=len(values))}," if values else ""
    inputs = f"p = {risk:g}"
    if "logit(p)" in recalibrator.equation:
        inputs += f" and logit(p) = {format_number(log_odds, 3)}"
    z = updated
    if isinstance(model := recalibrator.update.formula, CoxModel):
        z = float(np.log(np.logaddexp(0, updated) / -np.log(model.baseline_survival)))
    predictor = "" if recalibrator.update.has_steps else f"z = {format_number(z, 3)} and "
    return (
        f"Example: an old risk of {format_exact_percent(risk)}{covariates} has {inputs}, which "
        f"gives {predictor}a new risk of {_format_risk(updated)}."
    )


def _iter_example_covariates(recalibrator: Recalibrator) -> Iterator[tuple[str, list[float]]]:
    """Yield each covariate's text and term values, at its reference category or rounded mean."""
    for covariate in recalibrator.covariates:
        if covariate.levels:
            yield f"{covariate.column} = {covariate.levels[0]}", [0.0] * len(covariate.terms)
        else:
            value = float(f"{covariate.mean:.3g}")
            yield f"{covariate.column} = {value:g}", [value]


def _build_example_feature(covariate: CovariateTerms) -> Feature:
    value = 0.0 if covariate.levels else float(f"{covariate.mean:.3g}")
    return Feature(covariate.column, np.array([value]), covariate.levels)


def _apply_update(recalibrator: Recalibrator, log_odds: float) -> float:
    log_odds = log_odds if recalibrator.floor is None else max(log_odds, recalibrator.floor)
    log_odds = log_odds if recalibrator.ceiling is None else min(log_odds, recalibrator.ceiling)
    terms = [[value] for _, values in _iter_example_covariates(recalibrator) for value in values]
    covariates = TermMatrix.from_covariates(np.array(terms)) if terms else None
    if recalibrator.terms:
        features = map(_build_example_feature, recalibrator.covariates)
        original = np.array([log_odds])
        # Rounding restores a risk that lies exactly on a rule's cut point.
        risk = np.round(expit(original), 12)
        covariates = evaluate_terms(recalibrator.terms, features, risk, original)
    return float(recalibrator.update(np.array([log_odds]), covariates)[0])


def _describe_equivalent_threshold(recalibrator: Recalibrator, threshold: float) -> str:
    target = float(logit(threshold)) - _LOGIT_TOLERANCE

    def is_treated(step: int) -> bool:
        return _apply_update(recalibrator, step * _STEP) >= target

    rule = f"Treating at a new risk of {format_exact_percent(threshold)} or more"
    is_top_treated = is_treated(_STEPS[-1])
    if is_treated(_STEPS[0]) == is_top_treated:
        return f"{rule} treats {'everyone' if is_top_treated else 'nobody'}, whatever the old risk."
    # A revision's slope can be negative, and then the low old risks are treated.
    index = bisect_left(_STEPS, True, key=lambda step: is_treated(step) == is_top_treated)
    cutoff, side = _STEPS[index] * _STEP, "more" if is_top_treated else "less"
    is_score = recalibrator.scale == "logit"
    value = f"score of {cutoff:.4g}" if is_score else f"risk of {_format_risk(cutoff)}"
    return f"{rule} is the same as treating at an old {value} or {side}."


def _format_risk(log_odds: float) -> str:
    return f"{100 * expit(np.array([log_odds]))[0]:.4g}%"
