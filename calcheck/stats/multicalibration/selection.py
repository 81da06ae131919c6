"""Stepwise selection of rules and smooth terms, at critical values that allow for the search."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import exp
from operator import itemgetter
from statistics import NormalDist

import numpy as np

from calcheck.stats.arrays import Floats, Ints
from calcheck.stats.design import count_selected_rows
from calcheck.stats.estimate import Estimate
from calcheck.stats.intervals import compute_wald_interval
from calcheck.stats.logistic import compute_binomial_terms
from calcheck.stats.multicalibration.regression import OffsetRegression, TrainingRows
from calcheck.stats.multicalibration.smooth_search import SmoothSearch
from calcheck.stats.multicalibration.terms import ProductTerm, round_to_resolution
from calcheck.stats.numerics import expit
from calcheck.stats.recalibration.line import InterceptUpdate, LogisticUpdate
from calcheck.stats.recalibration.multicalibration import MulticalibrationUpdate
from calcheck.stats.recalibration.update import NO_UPDATE, Update, build_row_table
from calcheck.stats.sample import Sample
from calcheck.stats.search.beam import Candidate, find_candidates
from calcheck.stats.search.binning import bin_features
from calcheck.stats.search.features import LOG_ODDS_NAME, Feature
from calcheck.stats.search.refinement import refine_cuts
from calcheck.stats.undefined import UndefinedError

MAX_TERM_COUNT = 12
# The intercept, the slope, the rules and the smooth terms share a 5% chance of a needless update.
_FAMILY_ALPHA = 0.05 / 4
# Pruning can undo a step, so the steps have their own limit.
_MAX_STEP_COUNT = 2 * MAX_TERM_COUNT
# The number of rules that each step tests.
_RULE_COUNT = 3
# The likelihood ratio is about twice the score statistic in a subgroup without events.
_MIN_SCORE_PROPORTION = 0.45
# A published term must not describe a few patients.
_MIN_PATIENT_COUNT = 20
# Coefficients are rounded to at most this many standard errors, given the other coefficients.
_COEFFICIENT_RESOLUTION = 0.5


@dataclass(frozen=True)
class SelectedModel:
    """The selected `terms`, and the `coefficients` that are added to the original log odds.

    The coefficients are those of 1, the log odds and each term. Without terms, there are only as
    many of the first two as the data support.
    """

    terms: list[ProductTerm]
    coefficients: Floats

    @property
    def line(self) -> tuple[float, float]:
        """The intercept and the slope of the update."""
        intercept, slope_change = np.append(self.coefficients, [0, 0])[:2].tolist()
        return intercept, round(1 + slope_change, 12)

    @property
    def update(self) -> Update:
        """The model as an update, of the simplest method that can hold it."""
        a, b = self.line
        if self.terms:
            return MulticalibrationUpdate({"a": a, "b": b, "terms": self.coefficients[2:].tolist()})
        updates = NO_UPDATE, InterceptUpdate({"a": a}), LogisticUpdate({"a": a, "b": b})
        return updates[len(self.coefficients)]


class TermSelector:
    """Selects terms of `features` and of the log odds, for `sample` or for a part of its rows.

    `imputation_rows` lists each imputation's rows, if `sample` stacks several.
    """

    def __init__(
        self, sample: Sample, features: Sequence[Feature], imputation_rows: Sequence[Ints] = ()
    ) -> None:
        log_odds, design = build_row_table(sample, None).log_odds, sample.design
        self.features = [*features, Feature(LOG_ODDS_NAME, log_odds)]
        self.rows = TrainingRows(
            log_odds, sample.get_outcome_values(), design, np.ones(len(log_odds)), imputation_rows
        )
        self._binned = bin_features(self.features, design.count)
        self._smooth_search = SmoothSearch(self.features, design.count)

    def select_model(self, multiplier: Floats | float = 1) -> SelectedModel:
        """Return the model, with rounded coefficients, for the rows' weights times `multiplier`."""
        fit, terms = self._fit_line(self.rows.scale_weights(multiplier)), list[ProductTerm]()
        line_fit = fit
        for _ in range(_MAX_STEP_COUNT):
            if len(terms) == MAX_TERM_COUNT or not (step := self._find_best_step(fit, terms)):
                break
            previous_terms = terms
            fit, terms = _prune_terms(*self._refine_rule(step[0], [*terms, step[1]], len(terms)))
            if terms == previous_terms:
                break
        for term in terms[:-1]:
            fit, terms = self._refine_rule(fit, terms, terms.index(term))
        if terms:
            return SelectedModel(terms, _round_coefficients(fit))
        return SelectedModel([], _select_overall_coefficients(line_fit))

    def build_columns(self, model: SelectedModel) -> Floats:
        """Return the transposed design matrix of `model`, for all rows."""
        log_odds = self.rows.log_odds
        terms = [term.evaluate(self.features) for term in model.terms]
        return np.array([np.ones(len(log_odds)), log_odds, *terms])[: len(model.coefficients)]

    def estimate_coefficients(
        self, model: SelectedModel, confidence_level: float
    ) -> list[Estimate]:
        """Return the intercept, slope and terms of `model`, with limits at `confidence_level`.

        A term's Wald limits are simultaneous over all the terms that the search could have
        selected (Bonferroni), so they hold whichever it selected.
        """
        columns, design = self.build_columns(model), self.rows.design
        fit = OffsetRegression.fit(self._fit_line(self.rows).rows, columns, model.coefficients)
        small_sample_factor = design.compute_critical_value(confidence_level) / _compute_quantile(
            1 - confidence_level
        )
        counts = [0, 0, *(term.log_hypothesis_count + term.log_cut_count for term in model.terms)]
        estimates = []
        for index, value in enumerate([*model.line, *model.coefficients[2:]][: len(columns)]):
            variance = fit.covariance[index, index] * fit.compute_design_effect(index)
            quantile = _compute_quantile(1 - confidence_level, counts[index])
            margin = small_sample_factor * quantile * np.sqrt(variance)
            estimates.append(compute_wald_interval(value, margin))
        return estimates

    def _fit_line(self, rows: TrainingRows) -> OffsetRegression:
        """Return the calibration line, with the weights divided by their design effect."""
        columns = np.array([np.ones(len(rows.log_odds)), rows.log_odds])
        fit = OffsetRegression.fit(rows, columns, np.zeros(2))
        if rows.design.is_simple and len(rows.imputation_rows) < 2:
            return fit
        residual = rows.outcome - expit(fit.log_odds)
        effect = rows.compute_score_variance(residual) / fit.point.information[0, 0]
        return OffsetRegression.fit(rows.scale_weights(1 / effect), columns, fit.point.coefficients)

    def _find_best_step(
        self, fit: OffsetRegression, terms: list[ProductTerm]
    ) -> tuple[OffsetRegression, ProductTerm] | None:
        """Return the fit with the first significant term, ranked by score less critical value."""
        ranked = []
        for term in dict.fromkeys(self._iter_candidates(fit)):
            column, critical_value = term.evaluate(self.features), _compute_critical_value(term)
            statistic = fit.compute_score_statistic(column)
            if term not in terms and statistic > _MIN_SCORE_PROPORTION * critical_value:
                ranked.append((critical_value - statistic, term, column))
        for _, term, column in sorted(ranked, key=itemgetter(0)):
            if _has_enough_patients(fit.rows, column):
                with suppress(UndefinedError):
                    extended = fit.add_column(column)
                    statistic = _compute_test_statistic(extended, fit, len(fit.columns))
                    if statistic > _compute_critical_value(term):
                        return extended, term
        return None

    def _iter_candidates(self, fit: OffsetRegression) -> Iterator[ProductTerm]:
        residual, variance = fit.residual_and_variance
        yield from self._smooth_search.find_terms(fit.columns, residual, variance)
        for rule in find_candidates(self._binned, residual, variance, candidate_count=_RULE_COUNT):
            yield ProductTerm(rule.conditions, rule.log_hypothesis_count)

    def _refine_rule(
        self, fit: OffsetRegression, terms: list[ProductTerm], index: int
    ) -> tuple[OffsetRegression, list[ProductTerm]]:
        """Move the cut points of `terms[index]`, given the other terms, and then list it last."""
        term = terms[index]
        if term.ramps:
            return fit, terms
        reduced = fit.remove_column(index + 2)
        rows = np.flatnonzero(fit.columns[index + 2])
        candidate = Candidate(tuple(term.conditions), rows, log_hypothesis_count=0, statistic=0)
        rule = refine_cuts(self._binned, candidate, *reduced.residual_and_variance)
        term = replace(term, factors=rule.conditions, log_cut_count=rule.log_hypothesis_count)
        column = term.evaluate(self.features)
        if not _has_enough_patients(fit.rows, column):
            return fit, terms
        return reduced.add_column(column), [*terms[:index], *terms[index + 1 :], term]


def _prune_terms(
    fit: OffsetRegression, terms: list[ProductTerm]
) -> tuple[OffsetRegression, list[ProductTerm]]:
    """Remove the earlier `terms` that later ones have made insignificant, the weakest first."""
    while len(terms) > 1:
        reduced_fits = [fit.remove_column(index + 2) for index in range(len(terms) - 1)]
        margins = [
            _compute_test_statistic(fit, reduced, index + 2) - _compute_critical_value(terms[index])
            for index, reduced in enumerate(reduced_fits)
        ]
        if margins[weakest := int(np.argmin(margins))] > 0:
            break
        fit, terms = reduced_fits[weakest], [*terms[:weakest], *terms[weakest + 1 :]]
    return fit, terms


def _select_overall_coefficients(line_fit: OffsetRegression) -> Floats:
    """Return both coefficients of `line_fit`, the intercept alone, or none, as tests support."""
    critical_value = _compute_quantile(_FAMILY_ALPHA) ** 2
    shift_fit = line_fit.remove_column(1)
    if _compute_test_statistic(line_fit, shift_fit, 1) > critical_value:
        return _round_coefficients(line_fit)
    rows = line_fit.rows
    null_likelihood = compute_binomial_terms(rows.log_odds, rows.events, rows.weight)[0]
    is_shifted = 2 * (shift_fit.point.log_likelihood - null_likelihood) > critical_value
    return _round_coefficients(shift_fit) if is_shifted else np.zeros(0)


def _compute_test_statistic(fit: OffsetRegression, reduced: OffsetRegression, index: int) -> float:
    """Return the likelihood ratio of column `index`, over its design effect (Rao and Scott 1984).

    The weights already allow for the overall design effect. That is the minimum, because the
    sandwich variance of a subgroup with few events is too small.
    """
    return fit.compute_deviance_gain(reduced) / max(fit.compute_design_effect(index, reduced), 1)


def _compute_critical_value(term: ProductTerm) -> float:
    return _compute_quantile(_FAMILY_ALPHA, term.log_hypothesis_count) ** 2


def _compute_quantile(alpha: float, log_hypothesis_count: float = 0) -> float:
    """Return the two-sided normal quantile at `alpha`, with Bonferroni's correction."""
    return -NormalDist().inv_cdf(alpha / 2 * exp(-log_hypothesis_count))


def _has_enough_patients(rows: TrainingRows, column: Floats) -> bool:
    """Return whether `column` is nonzero for at least `_MIN_PATIENT_COUNT` training patients."""
    is_selected, design = (column != 0) & (rows.multiplier > 0), rows.design
    patient = design.patient
    if (
        patient is not None
        and np.count_nonzero(np.bincount(patient[is_selected])) < _MIN_PATIENT_COUNT
    ):
        return False
    row_count = count_selected_rows(is_selected, design.count)
    return row_count >= _MIN_PATIENT_COUNT * max(len(rows.imputation_rows), 1)


def _round_coefficients(fit: OffsetRegression) -> Floats:
    resolutions = _COEFFICIENT_RESOLUTION / np.sqrt(np.diag(fit.point.information))
    return np.array(
        list(map(round_to_resolution, fit.point.coefficients, resolutions, strict=True))
    )
