"""Expressions that parse and validate the input columns of exported code."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import prod, sumprod

from calcheck.cohort.columns.covariates import get_boolean_coding
from calcheck.cohort.columns.extrapolation import get_supported_range
from calcheck.cohort.columns.missing_codes import select_column_codes, select_numeric_codes
from calcheck.cohort.columns.numbers import MAX_MEASUREMENT, MULTI_DIGIT_MISSING_CODES
from calcheck.cohort.columns.outcome import IS_EVENT_BY_VALUE
from calcheck.cohort.columns.prediction import MAX_LOG_ODDS, RISK_ROUNDING_TOLERANCE
from calcheck.formula.booleans import BOOLEAN_VALUES
from calcheck.output.export.tree import (
    Call,
    Category,
    Cell,
    Expression,
    Lookup,
    Name,
    OneOf,
    StepLookup,
)
from calcheck.readers.table import MISSING_TOKENS
from calcheck.results.covariates import CovariateTerms
from calcheck.results.recalibrate import Recalibrator
from calcheck.text import normalize_label, normalize_unicode

_MAX_SCORE_POINTS = 100  # A common missing code from 0 to this, such as 88, may be a valid score.
_PADDED_WIDTHS = (2, 3)  # The labels 01 and 001 denote the category 1.
_DECIMAL_PATTERN = re.compile(r"-?[0-9]+(\.[0-9]*[1-9])?(e-[0-9]+)?")


@dataclass(frozen=True)
class ColumnInput:
    """The parsed `value` of `column`, bound to `name`.

    A row gets a risk only if all `checks` hold. `contribution` is the value's term in the update.
    `helpers` are further named values of the cell, which the checks use.
    """

    name: str
    column: str
    value: Expression
    checks: list[Expression]
    contribution: Expression
    helpers: dict[str, Expression] = field(default_factory=dict)


def compile_prediction(recalibrator: Recalibrator, column: str, name: str) -> ColumnInput:
    """Return the input `name` for `recalibrator`'s prediction `column`: a risk or log odds."""
    variable = Name(name)
    codes = select_numeric_codes(column, recalibrator.missing)
    contribution: Expression = variable
    if recalibrator.scale == "logit":
        minimum, maximum = 0 if recalibrator.predicted_class else -MAX_LOG_ODDS, MAX_LOG_ODDS
        codes += [code for code in MULTI_DIGIT_MISSING_CODES if not 0 <= code <= _MAX_SCORE_POINTS]
    else:
        scale_factor = 100 if recalibrator.scale == "percent" else 1
        minimum = scale_factor * (0.5 if recalibrator.predicted_class else -RISK_ROUNDING_TOLERANCE)
        maximum = scale_factor * (1 + RISK_ROUNDING_TOLERANCE)
        contribution = variable if scale_factor == 1 else Call("over", variable, scale_factor)
    checks = _build_number_checks(variable, minimum, maximum, codes)
    return ColumnInput(variable.name, column, Call("number", Cell(column)), checks, contribution)


def compile_predicted_class(column: str, missing_codes: Sequence[str]) -> ColumnInput:
    """Return the input for whether `column` predicts the event, rejecting `missing_codes`."""
    name = Name("predicted")
    outcome_by_label = {
        key if isinstance(key, str) else f"{key:g}": float(is_positive)
        for key, is_positive in IS_EVENT_BY_VALUE.items()
    }
    labels = _expand_spellings(outcome_by_label, column, missing_codes)
    is_event = OneOf(name, [label for label, is_positive in labels.items() if is_positive])
    value = _build_category(_build_lowercase_label(column), outcome_by_label)
    return ColumnInput(name.name, column, value, [OneOf(name, list(labels))], is_event)


def compile_covariate(
    name: str, covariate: CovariateTerms, weights: list[float], missing_codes: Sequence[str]
) -> ColumnInput:
    """Return the input `name` for `covariate`, whose terms add `weights` to the log odds.

    A row with one of `missing_codes` fails its checks.
    """
    if covariate.levels is None or covariate.cuts:
        return _compile_numeric_covariate(name, covariate, weights, missing_codes)
    column, variable = covariate.column, Name(name)
    if coding := get_boolean_coding(covariate):
        value = Category(_build_lowercase_label(column), ["0", "1"])
        weight_by_category = {
            label: weights[0] if boolean == coding[1] else 0
            for label, boolean in BOOLEAN_VALUES.items()
        }
    else:
        value = _build_category(Call("label", Cell(column)), covariate.levels)
        weight_by_category = dict(zip(covariate.levels, [0, *weights], strict=True))
    labels = _expand_spellings(weight_by_category, column, missing_codes)
    checks: list[Expression] = [OneOf(variable, list(labels))]
    return ColumnInput(name, column, value, checks, Lookup(variable, labels))


def _compile_numeric_covariate(
    name: str, covariate: CovariateTerms, weights: list[float], missing_codes: Sequence[str]
) -> ColumnInput:
    column, variable, cuts = covariate.column, Name(name), covariate.cuts
    value = Call("number", Cell(column))
    if get_boolean_coding(covariate):
        # Parse the text, as PostgreSQL cannot cast a Boolean column to a number.
        text = _build_lowercase_label(column)
        labels = _expand_spellings(BOOLEAN_VALUES, column, missing_codes)
        is_boolean = OneOf(text, list(labels))
        value = Call("if", is_boolean, Lookup(text, labels), Call("parse_number", text))
    minimum, maximum = get_supported_range(covariate)
    limits = max(minimum, -MAX_MEASUREMENT), min(maximum, MAX_MEASUREMENT)
    checks = _build_number_checks(variable, *limits, select_numeric_codes(column, missing_codes))
    if cuts:
        return ColumnInput(name, column, value, checks, StepLookup(variable, cuts, [0, *weights]))
    return ColumnInput(name, column, value, checks, Call("times", weights[0], variable))


def _build_category(text: Expression, categories: Iterable[str]) -> Category:
    return Category(text, list(filter(_DECIMAL_PATTERN.fullmatch, categories)))


def compile_crossed_covariate(
    name: str, covariate: CovariateTerms, weights: list[float], missing_codes: Sequence[str]
) -> list[ColumnInput]:
    """Return an input for each column that `covariate` crosses; the last adds one of `weights`.

    A combination's code has each column's category index as a digit, in mixed radix. The inputs are
    named after `name`, and reject `missing_codes`.
    """
    category_counts = [len(component.levels or ()) for component in covariate.inputs]
    strides = [prod(category_counts[index + 1 :]) for index in range(len(category_counts))]
    inputs = []
    for index, component in enumerate(covariate.inputs):
        offsets = [float(strides[index] * digit) for digit in range(1, category_counts[index])]
        inputs.append(compile_covariate(f"{name}_{index + 1}", component, offsets, missing_codes))
    code = Call("sum", *(column_input.contribution for column_input in inputs))
    fitted_codes = [sumprod(strides, combination) for combination in covariate.combinations or ()]
    weight_by_code = dict(sorted(zip(fitted_codes, [0, *weights], strict=True)))
    cuts = [fitted_code + 0.5 for fitted_code in weight_by_code][:-1]
    is_fitted = Call("equal", code, StepLookup(code, cuts, list(weight_by_code)))
    weight = StepLookup(code, cuts, list(weight_by_code.values()))
    *leading, last_input = inputs
    return [
        *(replace(column_input, contribution=0) for column_input in leading),
        replace(last_input, checks=[*last_input.checks, is_fitted], contribution=weight),
    ]


def build_missing_test(column: str, missing_codes: Sequence[str]) -> Expression:
    """Return a test of whether `column` is empty, a missing token or one of `missing_codes`."""
    numbers = [f"{number:.12g}" for number in select_numeric_codes(column, missing_codes)]
    codes = [*map(str.lower, select_column_codes(column, missing_codes)), *numbers]
    labels = [spelling for code in [*MISSING_TOKENS, *codes] for spelling in _list_spellings(code)]
    text = _build_category(Call("text_or_empty", _build_lowercase_label(column)), numbers)
    return OneOf(text, list(dict.fromkeys(labels)))


def _build_lowercase_label(column: str) -> Expression:
    return Call("lower", Call("label", Cell(column)))


def _build_number_checks(
    value: Name, minimum: float, maximum: float, missing_codes: Iterable[float]
) -> list[Expression]:
    codes_in_range = sorted({code for code in missing_codes if minimum <= code <= maximum})
    code_checks = (Call("unequal", value, code) for code in codes_in_range)
    return [Call("between", value, minimum, maximum), *code_checks]


def _expand_spellings(
    value_by_category: dict[str, float], column: str, missing_codes: Sequence[str]
) -> dict[str, float]:
    """Return each category's value under all its spellings, omitting missing-value codes."""
    missing_labels = set(map(normalize_label, select_column_codes(column, missing_codes)))
    missing_labels |= {f"{number:.12g}" for number in select_numeric_codes(column, missing_codes)}
    return {
        spelling: number
        for category, number in value_by_category.items()
        if normalize_label(category) not in missing_labels
        for spelling in _list_spellings(category)
    }


def _list_spellings(category: str) -> list[str]:
    if re.fullmatch("-?[0-9]+", category):
        return [category, f"{category}.0", *(category.zfill(width) for width in _PADDED_WIDTHS)]
    composed = normalize_unicode(category)
    return [composed, unicodedata.normalize("NFD", category), composed.replace(" ", "\u00a0")]
