"""An update's equation, in a form that can be typed into SQL or a spreadsheet."""

from collections.abc import Mapping, Sequence
from typing import assert_never

from calcheck.stats.recalibration.formula import (
    CovariateTerm,
    CoxModel,
    Formula,
    FormulaTerm,
    Identity,
    LinearPredictor,
    LogComplement,
    LogOdds,
    LogRisk,
    StepFunction,
    TruncatedSquare,
)
from calcheck.stats.search.features import LOG_ODDS_NAME, RISK_NAME

_INPUT_DEFINITIONS = {
    "survival": "p is the old risk (1 minus the column)",
    "probability": "p is the old risk (0 to 1)",
    "percent": "p is the old risk (the column divided by 100)",
    "logit": "p is the old risk, whose log odds are the column itself",
}
_LOGIT = "logit(p)"


def format_equation(
    formula: Formula,
    covariate_terms: Sequence[str],
    floor: float | None,
    ceiling: float | None,
    *,
    scale: str,
    has_expressions: bool = False,
) -> str:
    """Return `formula` as text, followed by the definitions of p on `scale` and `covariate_terms`.

    The input log odds are clipped to the range from `floor` to `ceiling`. With `has_expressions`,
    the terms are those of multicalibration.
    """
    log_odds = _LOGIT if floor is None else f"max({_LOGIT}, {format_constant(floor)})"
    log_odds = log_odds if ceiling is None else f"min({log_odds}, {format_constant(ceiling)})"
    expression = _format_new_risk(formula, log_odds, covariate_terms)
    definitions = [_INPUT_DEFINITIONS[scale]]
    if _LOGIT in expression:
        definitions.append(f"{_LOGIT} = ln(p / (1 - p))")
    if covariate_terms and has_expressions:
        definitions += _define_expressions(covariate_terms, log_odds)
    elif covariate_terms:
        definitions.append("[column] is that column's value")
        if any("=" in term for term in covariate_terms):
            definitions.append("[column=level] is 1 at that level and 0 otherwise")
    return "; ".join([f"new risk = {expression}", *definitions])


def format_horizons_equation(last_equation: str, formulas: Mapping[str, CoxModel]) -> str:
    """Return `last_equation`, that of the last of `formulas` by horizon, for all the horizons."""
    values = ", ".join(f"{model.baseline_survival:.12g} at {at}" for at, model in formulas.items())
    _, exponent = last_equation.split(" ^ ", 1)
    return f"new risk = 1 - S ^ {exponent} at the horizon {list(formulas)[-1]}; S is {values}"


def _define_expressions(terms: Sequence[str], log_odds: str) -> list[str]:
    meanings = {RISK_NAME: "p", LOG_ODDS_NAME: log_odds}
    return [
        "a condition is 1 if true and 0 otherwise",
        "[term] is 0 if it needs a value that is missing",
        *(f"{name} is {text}" for name, text in meanings.items() if name in " ".join(terms)),
    ]


def _format_new_risk(formula: Formula, log_odds: str, covariate_terms: Sequence[str]) -> str:
    match formula:
        case Identity():
            return "p" if log_odds == _LOGIT else f"1 / (1 + exp(-z)), where z = {log_odds}"
        case StepFunction(cuts, risks):
            steps = "".join(
                f"{format_constant(risk)} if x < {format_constant(cut)}, else "
                for risk, cut in zip(risks[:-1], cuts, strict=True)
            )
            return f"{steps}{format_constant(risks[-1])}, where x = {log_odds}"
        case CoxModel(slope, mean_score, survival):
            score = f"ln(-ln(1 - p)) {'+' if mean_score < 0 else '-'} "
            score += format_constant(abs(mean_score))
            bounds = "" if log_odds == _LOGIT else f"; {_LOGIT} is taken as {log_odds}"
            return (
                f"1 - {survival:.12g} ^ exp(z), where z = {format_constant(slope)} * ({score})"
                f"{bounds}"
            )
        case LinearPredictor():
            predictor = _format_linear_predictor(formula, log_odds, covariate_terms)
            return f"1 / (1 + exp(-z)), where z = {predictor}"
        case _:
            assert_never(formula)


def _format_linear_predictor(
    formula: LinearPredictor, log_odds: str, covariate_terms: Sequence[str]
) -> str:
    term_types, definition = {type(term) for _, term in formula.terms}, ""
    if TruncatedSquare in term_types:  # The log odds recur, so they get a short name.
        log_odds, definition = "x", f"; x = {log_odds}"
    elif term_types & {LogRisk, LogComplement} and log_odds != _LOGIT:
        definition = f"; {_LOGIT} is taken as {log_odds}"
    text = format_constant(formula.constant)
    for weight, term in formula.terms:
        if weight:
            sign = "+" if (weight > 0) != isinstance(term, LogComplement) else "-"
            factor = "" if abs(weight) == 1 else f"{format_constant(abs(weight))} * "
            text += f" {sign} {factor}{format_term(term, log_odds, covariate_terms)}"
    return text + definition


def format_term(term: FormulaTerm, log_odds: str, covariate_terms: Sequence[str]) -> str:
    """Return `term` as text, given the text of the `log_odds` and the `covariate_terms`.

    ln(1 - p) is negated, so that beta calibration's coefficient b keeps its sign.
    """
    match term:
        case LogOdds():
            return log_odds
        case LogRisk():
            return "ln(p)"
        case LogComplement():
            return "(-ln(1 - p))"
        case TruncatedSquare(knot):
            return f"max({log_odds} {'+' if knot < 0 else '-'} {format_constant(abs(knot))}, 0)^2"
        case CovariateTerm(index):
            return f"[{covariate_terms[index]}]"
        case _:
            assert_never(term)


def format_constant(value: float) -> str:
    """Return `value` to eight digits: short enough to type, and finer than any reported risk."""
    return f"{value:.8g}"
