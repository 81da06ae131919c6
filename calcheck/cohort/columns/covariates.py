"""Reading the covariates of model revision."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calcheck import limits
from calcheck.cohort.columns.extrapolation import compute_supported_range, find_out_of_range_rows
from calcheck.cohort.columns.groups import GroupSpec, read_grouping, sort_categories
from calcheck.cohort.columns.na_category import restore_na_category
from calcheck.cohort.columns.numbers import (
    MAX_NUMERIC_CATEGORIES,
    format_missing_setting,
    read_measurements,
)
from calcheck.errors import CalcheckError
from calcheck.formula.booleans import BOOLEAN_VALUES
from calcheck.readers.table import NA, Column
from calcheck.results.covariates import CovariateTerms
from calcheck.results.notes import Note
from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.recalibration.terms import CategoricalCovariate, TermMatrix
from calcheck.text import format_list, normalize_unicode, quote_value


@dataclass(frozen=True)
class Covariate:
    """Numeric `values`, or each row's index in `categories`; NaN where missing.

    `count` is the number of patients in each row of a table of counts. A covariate with `cuts`
    retains its `measurements`, and a cross retains its `crossed` covariates.
    """

    name: str
    values: Floats
    categories: list[str] | None = None
    count: Floats | None = None
    cuts: tuple[float, ...] = ()
    measurements: Floats | None = None
    crossed: tuple[Covariate, ...] = ()

    @property
    def is_missing(self) -> Mask:
        """The mask of rows without a value."""
        return np.isnan(self.values)

    def select_rows(self, rows: Ints | Mask) -> Covariate:
        """Return the covariate restricted to `rows`."""
        return replace(
            self,
            values=self.values[rows],
            count=None if self.count is None else self.count[rows],
            measurements=None if self.measurements is None else self.measurements[rows],
            crossed=tuple(covariate.select_rows(rows) for covariate in self.crossed),
        )

    @property
    def terms(self) -> CovariateTerms:
        """The model terms that can be fitted on these rows."""
        if self.crossed:
            return _fit_crossed_terms(self)
        if self.measurements is not None:
            return _fit_cut_terms(self, self.measurements)
        known = self.values[~self.is_missing]
        if self.categories is None:
            count = None if self.count is None else self.count[~self.is_missing]
            mean = float(np.average(known, weights=count))
            sd = float(np.sqrt(np.average((known - mean) ** 2, weights=count)))
            lower, upper = compute_supported_range(known, mean, sd)
            return CovariateTerms(column=self.name, mean=mean, sd=sd, lowest=lower, highest=upper)
        return CovariateTerms(
            column=self.name, levels=[self.categories[int(i)] for i in np.unique(known)]
        )

    def encode_terms(self, terms: CovariateTerms) -> Floats:
        """Return a row of values for each of `terms`, which may have been fitted on other data."""
        if (booleans := self._to_booleans()) is not None and (coding := get_boolean_coding(terms)):
            return np.where(self.is_missing, np.nan, booleans == np.array(coding[1:])[:, None])
        if terms.levels is None:
            if self.categories is not None:
                raise CalcheckError(f"Column {quote_value(self.name)} should hold only numbers.")
            return self.values[None]
        if (labels := self.categories) is None:  # Such as stages 1 and 2, if the fit also saw 3a.
            numbers, codes = np.unique(self.values, return_inverse=True)
            labels = [f"{number:.12g}" for number in numbers]
            categorical = Covariate(self.name, np.where(self.is_missing, np.nan, codes), labels)
            return categorical.encode_terms(terms)
        fitted_labels = list(map(normalize_unicode, terms.levels))
        if unknown := [label for label in self.terms.levels or [] if label not in fitted_labels]:
            raise CalcheckError(
                f"Column {quote_value(self.name)} has {format_list(map(quote_value, unknown))}, "
                "which the update was not fitted on. Its levels are "
                f"{format_list(map(quote_value, terms.levels))}. Correct the value, or declare it "
                f"with {format_missing_setting()}."
            )
        codes = np.array(
            [labels.index(text) if text in labels else -1 for text in fitted_labels[1:]]
        )
        return np.where(self.is_missing, np.nan, self.values == codes[:, None])

    def _to_booleans(self) -> Floats | None:
        """Return the values as 0 and 1 if all are Booleans, which programs spell differently."""
        if self.categories is None:
            return self.values if np.isin(self.values[~self.is_missing], (0, 1)).all() else None
        booleans = _parse_booleans(self.categories)
        return np.array(booleans)[np.nan_to_num(self.values).astype(int)] if booleans else None


def _fit_cut_terms(covariate: Covariate, measurements: Floats) -> CovariateTerms:
    for index, category in enumerate(covariate.categories or ()):
        if index not in covariate.values:
            raise CalcheckError(
                f"Covariate {quote_value(covariate.name)} has no usable row in the interval "
                f"{category}, so no coefficient can be fitted for it. Change the cut points, or "
                "check their unit."
            )
    numeric_terms = Covariate(covariate.name, measurements, count=covariate.count).terms
    return replace(numeric_terms, levels=covariate.categories, cuts=list(covariate.cuts))


def _fit_crossed_terms(covariate: Covariate) -> CovariateTerms:
    codes, first_rows = np.unique(covariate.values, return_index=True)
    crossed = [replace(part, count=covariate.count) for part in covariate.crossed]
    indices = [np.unique(part.values[first_rows], return_inverse=True)[1] for part in crossed]
    return CovariateTerms(
        column=covariate.name,
        levels=[(covariate.categories or [])[int(code)] for code in codes],
        crossed=[part.terms for part in crossed],
        combinations=np.transpose(indices).tolist(),
    )


def _parse_booleans(categories: list[str]) -> list[float] | None:
    texts = [category.casefold() for category in categories]
    return [BOOLEAN_VALUES[text] for text in texts] if set(texts) <= BOOLEAN_VALUES.keys() else None


def get_boolean_coding(terms: CovariateTerms) -> list[float] | None:
    """Return the Boolean values of the reference and the term, if a Boolean fitted `terms`."""
    if terms.levels is not None:
        booleans = _parse_booleans(terms.levels)
        return booleans if booleans and sorted(booleans) == [0, 1] else None
    mean, sd = terms.mean or 0, terms.sd or 0
    return [0, 1] if sd and np.isclose(sd**2, mean * (1 - mean)) else None


def read_covariate(column: Column, decimal: str | None, *, is_categorical: bool) -> Covariate:
    """Return `column` as a covariate, reading numbers with the `decimal` mark.

    It has categories if `is_categorical`, or if it mixes text with few numbers, as in 1, 2, 3a.
    """
    cells = column.cells
    is_number = ~np.isnan(cells.numbers)
    if not is_categorical and (
        not cells.text_by_key or len(np.unique(cells.numbers[is_number])) > MAX_NUMERIC_CATEGORIES
    ):
        return Covariate(column.name, read_measurements(column, decimal))
    # A number's bits are inverted, as those of 0 would be the key of a missing cell.
    _, first_rows, codes = np.unique(
        np.where(is_number, ~(cells.numbers + 0.0).view(np.uint64), cells.keys),
        return_index=True,
        return_inverse=True,
    )
    if len(first_rows) > min(limits.REVISION_TERMS, max(len(codes) // 2, MAX_NUMERIC_CATEGORIES)):
        raise column.build_error(
            f"has {len(first_rows):,} categories: too many for these rows, or past the limit of "
            f"{limits.REVISION_TERMS}. Merge them into fewer."
        )
    texts = [
        column.format_value(row) if is_number[row] or cells.keys[row] else None
        for row in first_rows.tolist()
    ]
    categories = sort_categories([text for text in texts if text], cells.category_order)
    indices = np.array([categories.index(text) if text else np.nan for text in texts])
    return Covariate(column.name, indices[codes], categories)


def read_cut_covariate(column: Column, cuts: Sequence[float], decimal: str | None) -> Covariate:
    """Return the intervals of `column` between `cuts`, reading it with the `decimal` mark."""
    grouping = read_grouping(column, GroupSpec(column.name, tuple(cuts)), decimal)
    measurements = read_measurements(column, decimal)
    codes = np.where(np.isnan(measurements), np.nan, grouping.codes)
    categories = grouping.categories[:-1]  # The last category is for missing values.
    return Covariate(column.name, codes, categories, cuts=tuple(cuts), measurements=measurements)


def cross_covariates(parts: Sequence[Covariate]) -> Covariate:
    """Return a covariate with a category for each combination of `parts` that occurs.

    A single part is returned unchanged. A row is missing if it is missing in any part.
    """
    if len(parts) == 1:
        return parts[0]
    is_complete = ~np.logical_or.reduce([part.is_missing for part in parts])
    codes = np.zeros(np.count_nonzero(is_complete), np.int64)
    for part in parts:  # Renumbering after each part prevents an overflow.
        codes = codes * len(part.categories or ()) + part.values[is_complete].astype(np.int64)
        _, first_rows, codes = np.unique(codes, return_index=True, return_inverse=True)
    name = "+".join(part.name for part in parts)
    if len(first_rows) > limits.REVISION_TERMS:
        raise CalcheckError(
            f"Covariate {quote_value(name)} has {len(first_rows):,} combinations, and the limit is "
            f"{limits.REVISION_TERMS}. Cross fewer columns, or merge their levels."
        )
    categories = [
        "+".join((part.categories or [])[int(part.values[row])] for part in parts)
        for row in np.flatnonzero(is_complete)[first_rows]
    ]
    values = np.full(len(is_complete), np.nan)
    values[is_complete] = codes
    return Covariate(name, values, categories, crossed=tuple(parts))


def _read_fitted_column(column: Column, terms: CovariateTerms, decimal: str | None) -> Covariate:
    if terms.cuts:
        return read_cut_covariate(column, terms.cuts, decimal)
    if NA in (terms.levels or ()):
        column = restore_na_category(column)
    return read_covariate(column, decimal, is_categorical=terms.levels is not None)


def encode_covariates(
    covariates: list[Covariate], fitted: list[CovariateTerms]
) -> TermMatrix | None:
    """Return the matrix of the `fitted` terms of `covariates`, or None if there are none."""
    encoded = list(map(_encode_covariate, covariates, fitted, strict=True)) if covariates else []
    return TermMatrix.from_covariates(encoded) if encoded else None


def _encode_covariate(
    covariate: Covariate, fitted: CovariateTerms
) -> Floats | CategoricalCovariate:
    """Encode `covariate`, building indicators only for the distinct values of a categorical one."""
    if fitted.levels is None:
        return covariate.encode_terms(fitted).ravel()
    _, first_rows, codes = np.unique(covariate.values, return_index=True, return_inverse=True)
    find_indices = _find_combination_indices if fitted.crossed else _find_category_indices
    indices = find_indices(covariate.select_rows(first_rows), fitted)
    return CategoricalCovariate(indices[codes], len(fitted.levels))


def _find_category_indices(covariate: Covariate, fitted: CovariateTerms) -> Floats:
    """Return each row's index in `fitted.levels`, or NaN."""
    uncut = Covariate(covariate.name, covariate.values, covariate.categories)
    indicators = uncut.encode_terms(fitted)
    return np.asarray(np.arange(1, len(fitted.levels or ())) @ indicators, float)


def _find_combination_indices(covariate: Covariate, fitted: CovariateTerms) -> Floats:
    """Return each row's index in `fitted.combinations`, or NaN."""
    index_by_combination = {
        tuple(combination): i for i, combination in enumerate(fitted.combinations or ())
    }
    complete = covariate.select_rows(~covariate.is_missing)
    part_indices = map(_find_category_indices, complete.crossed, fitted.inputs, strict=True)
    combinations = zip(*part_indices, strict=True)
    indices = np.full(len(covariate.values), np.nan)
    for row, combination in zip(np.flatnonzero(~covariate.is_missing), combinations, strict=True):
        if combination not in index_by_combination:
            category = (covariate.categories or [])[int(covariate.values[row])]
            raise CalcheckError(
                f"Covariate {quote_value(covariate.name)} has the combination "
                f"{quote_value(category)}, which the update was not fitted on. Its levels are "
                f"{format_list(map(quote_value, fitted.levels or ()))}. Correct or remove those "
                "rows, or fit the update with the columns as separate covariates."
            )
        indices[row] = index_by_combination[combination]
    return indices


def find_extrapolated_rows(covariate: Covariate, fitted: CovariateTerms) -> tuple[Mask, list[Note]]:
    """Return the mask of rows where `covariate` is outside the range in `fitted`, and notes."""
    is_outside, notes = np.zeros(len(covariate.values), bool), []
    for part, terms in zip(covariate.crossed or [covariate], fitted.inputs, strict=True):
        numbers = part.values if part.categories is None else part.measurements
        if numbers is not None:
            is_part_outside, part_notes = find_out_of_range_rows(numbers, terms)
            is_outside |= is_part_outside
            notes += part_notes
    return is_outside, notes


def read_fitted_covariates(
    columns: Iterable[Column], fitted: Iterable[CovariateTerms], decimal: str | None
) -> list[Covariate]:
    """Return the covariates of new data, from the `columns` of `list_covariate_inputs(fitted)`."""
    remaining = iter(columns)
    return [
        cross_covariates([_read_fitted_column(next(remaining), t, decimal) for t in terms.inputs])
        for terms in fitted
    ]
