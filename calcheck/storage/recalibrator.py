"""Reading recalibrator.json."""

import json
from math import isfinite
from pathlib import Path

import numpy as np

from calcheck import limits
from calcheck.errors import CalcheckError
from calcheck.formula.terms import (
    find_category_index,
    list_term_columns,
    parse_category,
    parse_term,
)
from calcheck.formula.tree import CategoryTest, ColumnReference, Node, Operation
from calcheck.readers.encoding import open_text
from calcheck.readers.source import read_bytes
from calcheck.results.covariates import CovariateTerms, list_covariate_inputs
from calcheck.results.recalibrate import RECALIBRATOR_VERSION, Recalibrator
from calcheck.stats.recalibration.classes.update import CLASS_UPDATE_METHODS
from calcheck.stats.recalibration.multicalibration import MulticalibrationUpdate
from calcheck.stats.recalibration.registry import UPDATE_METHODS
from calcheck.stats.search.features import LOG_ODDS_NAME, RISK_NAME
from calcheck.storage.versioned import check_version, validate_content
from calcheck.text import quote_value


def read_recalibrator(path: Path) -> Recalibrator:
    """Return the validated recalibrator in the file at `path`."""
    text = open_text(read_bytes(path, limits.RECALIBRATOR_BYTES), str(path)).read()
    error_prefix = (
        f"{path} is damaged, or is not the recalibrator.json that `calcheck recalibrate` writes"
    )
    try:
        content = json.loads(text)
    except ValueError, RecursionError:
        raise CalcheckError(
            f"{error_prefix}: it is not valid JSON. A model file's name ends in .yaml."
        ) from None
    check_version(content, RECALIBRATOR_VERSION, str(path), error_prefix)
    stored = validate_content(Recalibrator, content, error_prefix, depth=2)
    check_parameters(stored, error_prefix)
    return stored


def check_parameters(stored: Recalibrator, error_prefix: str) -> None:
    """Raise if no fit could have produced `stored`. The message begins with `error_prefix`."""
    if stored.classes:
        _check_classes(stored, error_prefix)
    if not (_is_valid_for_classes if stored.classes else _is_valid)(stored):
        raise CalcheckError(
            f"{error_prefix}: its parameters do not fit the {stored.method} method."
        )
    if stored.method == MulticalibrationUpdate.method:
        _check_terms(stored, error_prefix)


def _check_classes(stored: Recalibrator, error_prefix: str) -> None:
    """Raise unless each class is distinct, and has its own column."""
    lengths = {len(stored.columns), len(set(stored.columns)), len(set(stored.classes))}
    if lengths != {len(stored.classes)} or not all(stored.columns):
        raise CalcheckError(
            f"{error_prefix}: `classes` and `columns` must list each class and its column once."
        )


def _is_valid_for_classes(stored: Recalibrator) -> bool:
    return (
        stored.method in CLASS_UPDATE_METHODS
        and stored.class_update.has_valid_parameters()
        and stored.scale != "survival"
        and stored.ceiling is None
        and not (stored.covariates or stored.terms or stored.model or stored.predicted_class)
        and not stored.horizons
    )


def _check_terms(stored: Recalibrator, error_prefix: str) -> None:
    """Raise unless each term parses, and reads the stored covariates according to their types."""
    levels_by_column = {covariate.column: covariate.levels for covariate in stored.covariates}
    levels_by_column |= dict.fromkeys([RISK_NAME, LOG_ODDS_NAME])
    for term in stored.terms:
        tree = parse_term(term, context := f"{error_prefix}: the term")
        if problem := _find_term_problem(tree, levels_by_column):
            raise CalcheckError(f"{context} {quote_value(term)} {problem}.")
    columns = [covariate.column for covariate in stored.covariates]
    if sorted(columns) != sorted(list_term_columns(stored.terms)):
        raise CalcheckError(
            f"{error_prefix}: `covariates` must list each column of `terms` once, and no other."
        )


def _find_term_problem(node: Node, levels_by_column: dict[str, list[str] | None]) -> str | None:
    match node:
        case ColumnReference(column) | CategoryTest(column) if column not in levels_by_column:
            return f"reads {quote_value(column)}, which is not in `covariates`"
        case ColumnReference(column):
            if not all(isfinite(parse_category(x)) for x in levels_by_column[column] or ()):
                return f"uses the categories of {quote_value(column)} as numbers"
        case CategoryTest(column, category):
            levels = levels_by_column[column]
            is_number = levels is None and isfinite(parse_category(category))
            if not is_number and find_category_index(category, levels or ()) is None:
                value = quote_value(str(category))
                return f"tests for {value}, which is not a level of {quote_value(column)}"
        case Operation("missing", (ColumnReference(column),)) if column in levels_by_column:
            return None
        case Operation(_, operands):
            problems = (_find_term_problem(operand, levels_by_column) for operand in operands)
            return next(filter(None, problems), None)
    return None


def _is_valid(stored: Recalibrator) -> bool:
    """Return whether the parameters and covariates suit the method, and the bounds are in order."""
    inputs = list_covariate_inputs(stored.covariates)
    return (
        stored.method in UPDATE_METHODS
        and stored.update.has_valid_parameters(len(stored.term_names))
        and all(map(_has_valid_limits, inputs))
        and all(map(_has_valid_cuts, inputs))
        and all(map(_has_valid_combinations, stored.covariates))
        and _has_valid_inputs(stored)
        and _has_valid_horizons(stored)
        and (stored.floor is None or stored.ceiling is None or stored.floor < stored.ceiling)
    )


def _has_valid_inputs(stored: Recalibrator) -> bool:
    if stored.method != MulticalibrationUpdate.method:
        return not stored.terms and bool(stored.covariates) == stored.update.takes_covariates
    return len(stored.terms) <= limits.REVISION_TERMS and all(
        not (covariate.cuts or covariate.crossed)
        and (bool(covariate.levels) if covariate.lowest is None else covariate.levels is None)
        for covariate in stored.covariates
    )


def _has_valid_horizons(stored: Recalibrator) -> bool:
    """Return whether there is one old risk, and a distinct name for each of several `at`."""
    horizon_count = np.size(stored.parameters.get("at", 1))
    name_count = horizon_count if horizon_count > 1 else 0
    return (
        not stored.columns
        and len(stored.horizons) == len(set(stored.horizons)) == name_count
        and not (stored.model and isinstance(stored.model.baseline_survival, dict))
    )


def _has_valid_limits(terms: CovariateTerms) -> bool:
    if terms.lowest is None or terms.highest is None:
        return terms.lowest is terms.highest
    return terms.lowest <= terms.highest


def _has_valid_cuts(terms: CovariateTerms) -> bool:
    if terms.cuts is None:
        return True
    is_ascending = terms.cuts == sorted(set(terms.cuts))
    return is_ascending and len(terms.levels or ()) == len(terms.cuts) + 1 > 1


def _has_valid_combinations(terms: CovariateTerms) -> bool:
    if terms.crossed is None or terms.combinations is None:
        return terms.crossed is None and terms.combinations is None
    level_counts = [0 if part.crossed else len(part.levels or ()) for part in terms.crossed]
    return (
        len(level_counts) > 1
        and len(set(map(tuple, terms.combinations))) == len(terms.combinations)
        and len(terms.combinations) == len(terms.levels or ()) > 0
        and all(
            len(combination) == len(level_counts)
            and all(0 <= i < count for i, count in zip(combination, level_counts, strict=True))
            for combination in terms.combinations
        )
    )
