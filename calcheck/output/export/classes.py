"""Compiling an update of several classes to an expression tree."""

from calcheck.cohort.columns.class_probabilities import compute_sum_tolerance
from calcheck.output.export.inputs import compile_prediction
from calcheck.output.export.tree import Call, Expression, Name, Program, build_clamp
from calcheck.results.recalibrate import UPDATED_SUFFIX, Recalibrator
from calcheck.stats.recalibration.classes.update import ClassUpdate

# Exported code sees one row, so it cannot infer how the probabilities were rounded.
_ASSUMED_DECIMALS = 2
_MAX_SCORE_DIFFERENCE = 690  # A sum of many such exponentials, and its reciprocal, stay finite.
_TOTAL, _IS_VALID = Name("total"), Name("is_valid")

type _Stage = dict[str, Expression]


def compile_class_program(recalibrator: Recalibrator) -> Program:
    """Return the program for `recalibrator`, with a result for each class.

    For each class, its stages define the old probability p, its logarithm x and the new score z.
    """
    columns = recalibrator.columns
    inputs = [
        compile_prediction(recalibrator, column, f"old{number}")
        for number, column in enumerate(columns, 1)
    ]
    stages: list[_Stage] = [{item.name: item.value for item in inputs}]
    # Nested, as a spreadsheet function takes at most 255 arguments.
    checks = [Call("all", *item.checks) for item in inputs]
    values = [item.contribution for item in inputs]
    if recalibrator.scale == "logit":
        probabilities = _build_softmax(values)
    else:
        values = [build_clamp(value, 0, 1) for value in values]
        tolerance = get_sum_tolerance(recalibrator)
        stages.append({_TOTAL.name: Call("sum", *values)})
        checks.append(Call("between", _TOTAL, 1 - tolerance, 1 + tolerance))
        divisor = Call("max", _TOTAL, 1 - tolerance)  # No stage may divide by 0.
        probabilities = [Call("over", value, divisor) for value in values]
    risks = _append_stage(stages, "p", probabilities)
    stages[-1][_IS_VALID.name] = Call("if", Call("all", *checks), 1, 0)
    if recalibrator.changes_risks:
        update = recalibrator.class_update
        logarithms = _append_stage(stages, "x", [_build_logarithm(p, update.floor) for p in risks])
        risks = _build_softmax(_append_stage(stages, "z", _build_scores(update, logarithms)))
    results: _Stage = {
        column + UPDATED_SUFFIX: Call("if", Call("equal", _IS_VALID, 1), risk, Call("missing"))
        for column, risk in zip(columns, risks, strict=True)
    }
    return Program(columns=columns, stages=stages, results=results)


def get_sum_tolerance(recalibrator: Recalibrator) -> float:
    """Return how far from 1 a row's old probabilities may sum in the code for `recalibrator`."""
    return compute_sum_tolerance(len(recalibrator.classes), _ASSUMED_DECIMALS)


def _append_stage(stages: list[_Stage], prefix: str, values: list[Expression]) -> list[Expression]:
    """Append to `stages` one that numbers `values` after `prefix`, and return their names."""
    stages.append({f"{prefix}{number}": value for number, value in enumerate(values, 1)})
    return [Name(name) for name in stages[-1]]


def _build_logarithm(probability: Expression, floor: float) -> Expression:
    floored = Call("max", Call("ln", probability), floor)
    return Call("if", Call("less", 0, probability), floored, floor)


def _build_scores(update: ClassUpdate, logarithms: list[Expression]) -> list[Expression]:
    return [
        Call(
            "sum",
            intercept,
            *(Call("times", w, x) for w, x in zip(weights, logarithms, strict=True) if w),
        )
        for intercept, weights in zip(
            update.intercepts.tolist(), update.weights.tolist(), strict=True
        )
    ]


def _build_softmax(scores: list[Expression]) -> list[Expression]:
    """Return 1 / sum_j exp(z_j - z_k) for each z_k in `scores`, which cannot overflow.

    Subtracting the maximum instead would nest a CASE for each class, doubling the SQL each time.
    """

    def build_ratio(other: Expression, score: Expression) -> Expression:
        difference = Call("minus", other, score)
        return Call("exp", build_clamp(difference, -_MAX_SCORE_DIFFERENCE, _MAX_SCORE_DIFFERENCE))

    return [
        Call("over", 1, Call("sum", 1, *(build_ratio(z, score) for z in scores if z is not score)))
        for score in scores
    ]
