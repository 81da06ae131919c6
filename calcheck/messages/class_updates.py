"""The equations, notes and errors of updates of several classes."""

from collections.abc import Iterator, Sequence
from itertools import compress

from calcheck.errors import CalcheckError
from calcheck.messages.equation import format_constant
from calcheck.results.notes import Note
from calcheck.settings.names import format_setting
from calcheck.stats.arrays import Mask
from calcheck.stats.recalibration.classes.models import MAX_DENSE_CLASS_COUNT
from calcheck.stats.recalibration.classes.procedure import RARE_CLASS_COUNT
from calcheck.stats.recalibration.classes.update import (
    ClassLogisticUpdate,
    ClassTemperatureUpdate,
    ClassUpdate,
    MatrixUpdate,
)
from calcheck.stats.undefined import UndefinedReason
from calcheck.text import format_list, quote_value

CLASS_FAILURE_DESCRIPTIONS = {
    UndefinedReason.REVERSED: "higher probabilities do not go with the classes that occurred",
    UndefinedReason.NO_CONVERGENCE: (
        "the predictions separate a class completely, or do not vary, so a coefficient has no "
        "finite estimate"
    ),
}
# A larger matrix is not written out in the equation.
_MAX_WRITTEN_CLASS_COUNT = 6


def format_class_equation(update: ClassUpdate, names: Sequence[str]) -> str:
    """Return `update` of the classes `names` as text, with the definitions of its symbols."""
    if not update.changes_risks:
        return "new p[k] = p[k]; p[k] is the old probability of class k (0 to 1)"
    return "; ".join(
        [
            "new p[k] = exp(z[k]) / sum(exp(z))",
            *_format_scores(update, names),
            f"x[k] = max(ln(p[k]), {format_constant(update.floor)})",
            "p[k] is the old probability of class k (0 to 1)",
        ]
    )


def _format_scores(update: ClassUpdate, names: Sequence[str]) -> list[str]:
    if isinstance(update, ClassTemperatureUpdate):
        return [f"z[k] = x[k] / {format_constant(1 / update.weights[0, 0])}"]
    if isinstance(update, MatrixUpdate) and len(names) > _MAX_WRITTEN_CLASS_COUNT:
        return ["z = a + W x, where the parameter w holds W row by row"]
    scores = []
    for index, (name, weights) in enumerate(zip(names, update.weights, strict=True)):
        terms = [(weight, f"x[{other}]") for weight, other in zip(weights, names, strict=True)]
        if isinstance(update, ClassLogisticUpdate):
            terms = [(weights[index], f"(x[{name}] - x[{names[0]}])")]
        text = "".join(_format_term(weight, symbol) for weight, symbol in terms if weight)
        scores.append(f"z[{name}] = {format_constant(update.intercepts[index])}{text}")
    return scores


def _format_term(weight: float, symbol: str) -> str:
    factor = "" if abs(weight) == 1 else f"{format_constant(abs(weight))} * "
    return f" {'+' if weight > 0 else '-'} {factor}{symbol}"


def build_class_fit_error(method: str, reason: UndefinedReason) -> CalcheckError:
    """Return the error that `method` has no fit to the classes, for `reason`."""
    remedy = f"Use {format_setting('method', 'intercept')}, or more data."
    if reason is UndefinedReason.REVERSED:
        remedy = (
            f"Check that each column of {format_setting('prediction')} belongs to its class. If "
            "so, the model needs to be rebuilt."
        )
    return CalcheckError(
        f"No {method} update exists: {CLASS_FAILURE_DESCRIPTIONS[reason]}. {remedy}"
    )


def iter_class_fit_notes(
    update: ClassUpdate, names: Sequence[str], is_rare: Mask
) -> Iterator[Note]:
    """Yield the notes on `update` of the classes `names`, given which class `is_rare`."""
    has_class_terms = update.changes_risks and not isinstance(update, ClassTemperatureUpdate)
    if has_class_terms and is_rare.any():
        rare = format_list([quote_value(name) for name in compress(names, is_rare)])
        message = (
            f"Fewer than {RARE_CLASS_COUNT} patients are in {rare}, so those coefficients were "
            "shrunk toward no update, and have no intervals."
        )
        yield Note("rare_class_shrunk", message, "warning")
    if isinstance(update, ClassLogisticUpdate):
        is_reversed = update.weights.diagonal()[1:] <= 0
        if reversed_names := [quote_value(name) for name in compress(names[1:], is_reversed)]:
            message = (
                f"The slope is not above 0 for {format_list(reversed_names)}, so higher old odds "
                f"against {quote_value(names[0])} give lower new ones."
            )
            yield Note("reversed_class", message, "warning")


def build_class_selection_finding(update: ClassUpdate) -> Note:
    """Return why `auto` selected `update`."""
    message = (
        "The data support no update: none gains enough deviance for its parameters. That does "
        "not confirm calibration."
    )
    if update.changes_risks:
        message = (
            f"The {update.method} update gains the most deviance, allowing for its parameters."
        )
    if update.class_count > MAX_DENSE_CLASS_COUNT:
        message += (
            f" With over {MAX_DENSE_CLASS_COUNT} classes, matrix scaling is fitted only by "
            f"{format_setting('method', 'matrix')}."
        )
    return Note("auto_choice", message)
