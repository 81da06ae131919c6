"""Compiling a recalibrator to an expression tree that is equivalent to `apply` for one row."""

from math import log

from calcheck.cohort.columns.prediction import COMPLEMENT_DECIMALS
from calcheck.cohort.update_inputs import list_output_columns
from calcheck.output.export.classes import compile_class_program
from calcheck.output.export.inputs import (
    ColumnInput,
    compile_covariate,
    compile_crossed_covariate,
    compile_predicted_class,
    compile_prediction,
)
from calcheck.output.export.terms import compile_terms
from calcheck.output.export.tree import Call, Expression, Name, Program, StepLookup, build_clamp
from calcheck.results.recalibrate import Recalibrator
from calcheck.stats.recalibration.cox import CoxUpdate
from calcheck.stats.recalibration.formula import (
    CovariateTerm,
    CoxModel,
    Identity,
    LinearPredictor,
    LogComplement,
    LogOdds,
    LogRisk,
    StepFunction,
    TruncatedSquare,
)
from calcheck.stats.recalibration.update import BOUNDARY_LOG_ODDS, MAX_INPUT_LOG_ODDS

_MAX_EXPONENT = 700  # Beyond this, some databases report an underflow as an error.
# Below this, ln(1 + exp(x)) loses more digits than the first terms of its series.
_SERIES_LOG_ODDS = -12
_P, _X, _Z = Name("p"), Name("x"), Name("z")


def compile_program(recalibrator: Recalibrator) -> Program:
    """Return the program for `recalibrator`.

    Its stages define the original risk p, its log odds x and the updated log odds z. Its result is
    the updated risk at each horizon, or missing for an invalid row.
    """
    if recalibrator.classes:
        return compile_class_program(recalibrator)
    prediction = compile_prediction(recalibrator, recalibrator.prediction, "old")
    covariates, contributions = _compile_covariates(recalibrator)
    formula, column = recalibrator.update.formula, recalibrator.predicted_class
    predicted_class = compile_predicted_class(column, recalibrator.missing) if column else None
    inputs = [prediction, *([predicted_class] if predicted_class else []), *covariates]
    stages = [{column_input.name: column_input.value for column_input in inputs}]
    stages[0] |= {name: value for item in inputs for name, value in item.helpers.items()}
    stages += _build_log_odds_stages(recalibrator, prediction, predicted_class)
    risks: list[Expression]
    if isinstance(formula, StepFunction):
        risks = [StepLookup(_X, formula.cuts, formula.risks) if formula.cuts else formula.risks[0]]
    elif isinstance(formula, CoxModel):
        stages.append({_Z.name: _build_cox_score(formula)})
        risks = [
            _build_cox_risk(update.formula)
            for update in CoxUpdate(recalibrator.parameters).split_by_horizon()
        ]
    else:
        terms = [_X] if isinstance(formula, Identity) else _build_terms(formula, recalibrator)
        stages.append({_Z.name: Call("sum", *terms, *contributions)})
        risks = [_build_risk(_Z)]
    is_usable = Call("all", *(check for column_input in inputs for check in column_input.checks))
    names = list_output_columns(recalibrator, recalibrator.prediction)
    return Program(
        columns=list(dict.fromkeys(column_input.column for column_input in inputs)),
        stages=stages,
        results={
            name: Call("if", is_usable, risk, Call("missing"))
            for name, risk in zip(names, risks, strict=True)
        },
    )


def _build_risk(log_odds: Expression) -> Expression:
    bounded = build_clamp(log_odds, -BOUNDARY_LOG_ODDS, BOUNDARY_LOG_ODDS)
    return Call("over", 1, Call("sum", 1, Call("exp", Call("minus", 0, bounded))))


def _build_cox_score(formula: CoxModel) -> Expression:
    """Return the log hazard ratio of `formula`, from ln(-ln(1 - p)) = ln(ln(1 + exp(x)))."""
    odds = Call("exp", build_clamp(_X, -_MAX_EXPONENT, 0))
    series = Call("minus", _X, Call("over", odds, 2))
    exact = Call("ln", _build_softplus(Call("max", _X, _SERIES_LOG_ODDS)))
    log_hazard = Call("if", Call("less", _X, _SERIES_LOG_ODDS), series, exact)
    return Call("times", formula.slope, Call("minus", log_hazard, formula.mean_score))


def _build_cox_risk(formula: CoxModel) -> Expression:
    """Return 1 - S ^ exp(z) for the baseline survival S of `formula`."""
    log_hazard = Call("sum", _Z, log(-log(formula.baseline_survival)))
    hazard = Call("exp", build_clamp(log_hazard, -BOUNDARY_LOG_ODDS, log(BOUNDARY_LOG_ODDS)))
    return Call("minus", 1, Call("exp", Call("minus", 0, hazard)))


def _compile_covariates(recalibrator: Recalibrator) -> tuple[list[ColumnInput], list[Expression]]:
    """Return the inputs of the covariates, and what they add to the log odds."""
    formula = recalibrator.update.formula
    terms = formula.terms if isinstance(formula, LinearPredictor) else []
    weights = (weight for weight, term in terms if isinstance(term, CovariateTerm))
    if recalibrator.terms:
        risk = _build_risk(_X) if recalibrator.scale == "logit" else _P
        inputs, values = compile_terms(recalibrator, risk, _X)
        return inputs, [Call("times", *pair) for pair in zip(weights, values, strict=True)]
    inputs = []
    for index, covariate in enumerate(recalibrator.covariates, 1):
        covariate_weights = [next(weights) for _ in covariate.terms]
        arguments = f"c{index}", covariate, covariate_weights, recalibrator.missing
        if covariate.crossed:
            inputs += compile_crossed_covariate(*arguments)
        else:
            inputs.append(compile_covariate(*arguments))
    return inputs, [column_input.contribution for column_input in inputs]


def _build_log_odds_stages(
    recalibrator: Recalibrator, prediction: ColumnInput, predicted_class: ColumnInput | None
) -> list[dict[str, Expression]]:
    floor, ceiling = recalibrator.floor, recalibrator.ceiling
    if recalibrator.scale == "logit":
        x = prediction.contribution
        if predicted_class:
            x = Call("if", predicted_class.contribution, x, Call("minus", 0, x))
        return [{_X.name: build_clamp(x, floor, ceiling)}]
    p = build_clamp(prediction.contribution, 0, 1)
    if recalibrator.scale == "survival":
        p = _build_complement(p)
    if predicted_class:
        p = Call("if", predicted_class.contribution, p, _build_complement(p))
    x = build_clamp(Call("ln", Call("over", _P, Call("minus", 1, _P))), floor, ceiling)
    x = Call("if", Call("equal", _P, 1), MAX_INPUT_LOG_ODDS if ceiling is None else ceiling, x)
    x = Call("if", Call("equal", _P, 0), -MAX_INPUT_LOG_ODDS if floor is None else floor, x)
    return [{_P.name: p}, {_X.name: x}]


def _build_complement(probability: Expression) -> Expression:
    """Return 1 - `probability`, rounded as `apply` rounds it."""
    factor = 10.0**COMPLEMENT_DECIMALS
    scaled = Call("times", Call("minus", 1, probability), factor)
    return Call("over", Call("floor", Call("sum", scaled, 0.5)), factor)


def _build_terms(formula: LinearPredictor, recalibrator: Recalibrator) -> list[Expression]:
    """Return the constant of `formula` and its terms in x."""
    knots = [term.knot for _, term in formula.terms if isinstance(term, TruncatedSquare)]
    # Past a spline's last knot the squares cancel, which would lose precision: add the line.
    x = build_clamp(_X, None, max(knots, default=None))
    terms: list[Expression] = [formula.constant]
    for weight, term in formula.terms:
        match term:
            case LogOdds():
                terms.append(Call("times", weight, x))
            case LogRisk():
                terms.append(Call("times", -weight, _build_softplus(Call("minus", 0, x))))
            case LogComplement():
                terms.append(Call("times", -weight, _build_softplus(x)))
            case TruncatedSquare(knot) if knot < knots[-1]:
                terms.append(Call("times", weight, Call("square", _build_positive_part(x, knot))))
    if isinstance(slopes := recalibrator.parameters.get("slopes"), list):
        terms.append(Call("times", slopes[-1], _build_positive_part(_X, knots[-1])))
    return terms


def _build_positive_part(value: Expression, knot: float) -> Expression:
    return Call("max", Call("minus", value, knot), 0)


def _build_softplus(value: Expression) -> Expression:
    """Return ln(1 + exp(`value`)) in a form that cannot overflow."""
    magnitude = Call("min", Call("abs", value), _MAX_EXPONENT)
    remainder = Call("ln", Call("sum", 1, Call("exp", Call("minus", 0, magnitude))))
    return Call("sum", Call("max", value, 0), remainder)
