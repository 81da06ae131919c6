"""Fitting the requested update, or explaining why it does not exist."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from calcheck import limits
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.covariates import encode_covariates
from calcheck.cohort.imputed import list_imputation_rows
from calcheck.errors import CalcheckError
from calcheck.messages.reasons import REASON_DESCRIPTIONS
from calcheck.messages.updates import build_search_finding, iter_excluded_column_notes
from calcheck.pipeline.recalibrate.cox_fitting import (
    estimate_cox_coefficients,
    list_competing_event_notes,
)
from calcheck.pipeline.recalibrate.imputed_update import (
    estimate_stacked_design_effect,
    pool_coefficients,
)
from calcheck.pipeline.recalibrate.multicalibration import SearchFit
from calcheck.pipeline.recalibrate.replay_checks import check_replay_settings
from calcheck.results.covariates import CovariateTerms, list_covariate_terms
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Candidate, RiskMapping, Term
from calcheck.settings.fields import Settings, UpdateSettings
from calcheck.settings.names import Metavar, format_command, format_setting
from calcheck.settings.validation import require_one_model
from calcheck.stats.estimate import remove_limits
from calcheck.stats.multicalibration.selection import TermSelector
from calcheck.stats.numerics import logit
from calcheck.stats.recalibration.cox_fitting import CoxProcedure
from calcheck.stats.recalibration.effects import tabulate_mapping, tabulate_mapping_percentiles
from calcheck.stats.recalibration.line import InterceptUpdate
from calcheck.stats.recalibration.multicalibration import MulticalibrationUpdate
from calcheck.stats.recalibration.procedure import (
    AUTO_METHOD,
    UpdateProcedure,
    get_candidate_methods,
)
from calcheck.stats.recalibration.registry import UPDATE_METHODS
from calcheck.stats.recalibration.selection import CandidateFit
from calcheck.stats.recalibration.terms import TermMatrix
from calcheck.stats.recalibration.update import Update, build_training_table
from calcheck.stats.sample import Sample
from calcheck.stats.undefined import UndefinedError, UndefinedReason
from calcheck.text import format_count, format_list

UNINFORMATIVE_REASONS = {UndefinedReason.REVERSED, UndefinedReason.CONSTANT_PREDICTION}
"""Faults of the predictions themselves, which selecting a simpler update would hide."""

# With fewer of the rarer outcome, chance alone often reverses or separates a fit.
_MIN_MINORITY_COUNT = 5


@dataclass(frozen=True)
class UpdateFit:
    """An `update`, the `procedure` that fitted it to `covariates`, and what a result reports."""

    update: Update
    procedure: UpdateProcedure | TermSelector | CoxProcedure
    covariates: TermMatrix | None
    coefficients: list[Term]
    candidates: list[Candidate] = field(default_factory=list)
    expressions: list[str] = field(default_factory=list)
    findings: list[Note] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def check_update_settings(settings: Settings) -> None:
    """Raise `CalcheckError` unless `settings` describe one update of one model."""
    check_replay_settings(settings)
    build_prior_correction(settings)
    require_one_model(settings, "recalibrate updates")
    if settings.method == "cox" and not settings.follow_up:
        raise CalcheckError(
            f"{format_setting('method', 'cox')} needs the time of each event. Add "
            f"{format_setting('follow_up', ...)} and {format_setting('at', ...)}, or use "
            f"{format_setting('method', 'logistic')}."
        )
    if is_search_requested(settings):
        return
    methods = get_candidate_methods(settings.method)
    needs_covariates = any(method.takes_covariates for method in methods)
    if needs_covariates and not settings.covariate:
        raise CalcheckError(
            f"{format_setting('method', settings.method)} needs at least one "
            f"{format_setting('covariate', Metavar('COLUMN'))}."
        )
    if settings.covariate and not needs_covariates:
        first, *rest = (name for name, method in UPDATE_METHODS.items() if method.takes_covariates)
        choices = format_list([format_setting("method", first), *rest], conjunction="or")
        raise CalcheckError(f"{format_setting('covariate')} needs {choices}.")


def is_search_requested(settings: UpdateSettings) -> bool:
    """Return whether the method in `settings` searches the columns for its terms."""
    return settings.method == MulticalibrationUpdate.method


def check_terms(covariates: list[CovariateTerms]) -> None:
    """Raise `CalcheckError` if one of `covariates` is constant, or they have too many terms."""
    for covariate in covariates:
        if not covariate.terms:
            raise CalcheckError(f"Covariate '{covariate.column}' is constant. Leave it out.")
    if len(list_covariate_terms(covariates)) > limits.REVISION_TERMS:
        raise CalcheckError(f"The covariates make over {limits.REVISION_TERMS} terms, the limit.")


def build_prior_correction(settings: Settings) -> InterceptUpdate | None:
    """Return the log odds shift from the training to the population prevalence in `settings`.

    It is None without a training prevalence. It assumes that the model is calibrated at that
    prevalence, and that its rows were sampled by outcome alone (King and Zeng 2001).
    """
    if settings.training_prevalence is None:
        return None
    setting = format_setting("training_prevalence")
    if settings.population_prevalence is None:
        raise CalcheckError(
            f"{setting} needs {format_setting('population_prevalence')}, the event rate where the "
            "model will be used."
        )
    if settings.method != InterceptUpdate.method:
        raise CalcheckError(
            f"{setting} gives only a shift of the log odds. Add "
            f"{format_setting('method', 'intercept')}, or drop it to fit an update to the outcomes."
        )
    rates = np.array([settings.training_prevalence, settings.population_prevalence])
    return InterceptUpdate({"a": float(np.diff(logit(rates))[0])})


def fit_requested_update(cohort: Cohort, sample: Sample, settings: Settings) -> UpdateFit:
    """Return the update that `settings` request for `sample`, the stacked rows of `cohort`.

    If none exists, raise a `CalcheckError`.
    """
    if is_search_requested(settings):
        return _fit_by_search(cohort, sample, settings)
    if settings.method == "matrix":
        raise CalcheckError(
            f"{format_setting('method', 'matrix')} needs an outcome with several classes. For one "
            f"risk, its equivalent is {format_setting('method', 'beta')}."
        )
    if settings.method == "cox":
        return fit_cox_update(cohort, sample, settings)
    terms = [covariate.terms for covariate in cohort.covariates]
    check_terms(terms)
    covariates = encode_covariates(cohort.covariates, terms)
    procedure = build_procedure(cohort, sample, settings)
    update, candidates = fit_update(procedure, sample, covariates, settings.method)
    coefficients = estimate_coefficients(update, cohort, sample, covariates, settings.level)
    return UpdateFit(update, procedure, covariates, coefficients, candidates)


def fit_cox_update(cohort: Cohort, sample: Sample, settings: Settings) -> UpdateFit:
    """Return the Cox update at each `at` in `settings`; `sample` and `cohort` hold the last."""
    try:
        procedure = CoxProcedure(sample, settings.at)
    except UndefinedError as error:
        raise _build_fit_error("cox", error.reason, sample) from None
    coefficients = estimate_cox_coefficients(procedure, cohort, settings.level)
    notes = list_competing_event_notes(sample)
    return UpdateFit(procedure.update, procedure, None, coefficients, notes=notes)


def _fit_by_search(cohort: Cohort, sample: Sample, settings: UpdateSettings) -> UpdateFit:
    try:
        fit = SearchFit.from_sample(sample, cohort.features, list_imputation_rows(cohort))
        coefficients = fit.estimate_coefficients(settings.level)
    except UndefinedError as error:
        raise _build_fit_error(settings.method, error.reason, sample) from None
    update, expressions = fit.model.update, fit.expressions
    return UpdateFit(
        update,
        fit.selector,
        fit.build_term_matrix(),
        coefficients,
        expressions=expressions,
        findings=[build_search_finding(update, len(expressions), len(cohort.features))],
        notes=list(iter_excluded_column_notes(cohort.excluded_columns)),
    )


def build_procedure(cohort: Cohort, sample: Sample, settings: UpdateSettings) -> UpdateProcedure:
    """Return the procedure that `settings` request for `sample`, the stacked rows of `cohort`."""
    effect = None
    if cohort.imputed and settings.method == AUTO_METHOD:
        effect = estimate_stacked_design_effect(cohort, sample, settings.level)
    return UpdateProcedure(settings.method, sample, knot_count=settings.knots, design_effect=effect)


def fit_update(
    procedure: UpdateProcedure, sample: Sample, covariates: TermMatrix | None, method: str
) -> tuple[Update, list[Candidate]]:
    """Return the update that `procedure` fits to `sample` and `covariates`, and its candidates.

    If none exists, raise a `CalcheckError` that names `method`.
    """
    try:
        update, fits = procedure.fit(build_training_table(sample, covariates))
    except UndefinedError as error:
        raise _build_fit_error(method, error.reason, sample) from None
    for fit in fits:
        if fit.failure_reason and fit.failure_reason in UNINFORMATIVE_REASONS:
            raise _build_fit_error(method, fit.failure_reason, sample)
    return update, list(map(_build_candidate, fits))


def estimate_coefficients(
    update: Update,
    cohort: Cohort,
    sample: Sample,
    covariates: TermMatrix | None,
    confidence_level: float,
) -> list[Term]:
    """Return the coefficients of `update`, with intervals from `sample` and `covariates`.

    They are pooled if `cohort` is imputed. A step function has none.
    """
    covariate_terms = list_covariate_terms([covariate.terms for covariate in cohort.covariates])
    names = update.get_term_names(covariate_terms)
    if cohort.imputed is not None:
        return pool_coefficients(update, cohort, covariates, names, confidence_level)
    values = update.estimate_coefficients(sample, covariates, confidence_level=confidence_level)
    if sample.design.has_dominant_row:
        values = remove_limits(values)
    return list(map(Term, names, update.convert_coefficients(values), strict=True))


def compute_risk_mapping(
    update: Update, cohort: Cohort, sample: Sample, covariates: TermMatrix | None
) -> RiskMapping:
    """Return points of `update` over the risks of `sample`; with `covariates`, percentiles."""
    if covariates is None:
        old, new = tabulate_mapping(update, sample.table)
        return RiskMapping(predicted=old.tolist(), updated=new.tolist())
    if cohort.imputed is not None:  # A group of stacked rows could be a single patient.
        rows = list_imputation_rows(cohort)[0]
        sample, covariates = sample.select_rows(rows), covariates[rows]
    risks, lower, median, upper = tabulate_mapping_percentiles(update, sample, covariates).tolist()
    return RiskMapping(predicted=risks, updated=median, lower=lower, upper=upper)


def _build_fit_error(method: str, reason: UndefinedReason, sample: Sample) -> CalcheckError:
    non_event_count = sample.design.expanded_row_count - sample.event_count
    count, noun = min((sample.event_count, "event"), (non_event_count, "non-event"))
    if count < _MIN_MINORITY_COUNT and reason is not UndefinedReason.CONSTANT_PREDICTION:
        return CalcheckError(
            f"No {method} update exists: the data have {format_count(count, noun)}, which is too "
            f"few to fit one. Collect more {noun}s; `{format_command('samplesize')}` says how many."
        )
    cause = REASON_DESCRIPTIONS[reason]
    return CalcheckError(f"No {method} update exists: {cause}. {_describe_remedy(reason)}")


def _describe_remedy(reason: UndefinedReason) -> str:
    isotonic = format_setting("method", "isotonic")
    remedies = {
        UndefinedReason.REVERSED: (
            "The predictions may be those of the other class: check "
            f"{format_setting('prediction')} and {format_setting('event')}. If they are right, the "
            "model needs to be rebuilt."
        ),
        UndefinedReason.COLLINEAR: "Leave that covariate out.",
        UndefinedReason.TIED_KNOTS: f"Use fewer {format_setting('knots')}, or {isotonic}.",
        UndefinedReason.TOO_FEW_RISKS: f"Use {format_setting('method', 'logistic')} or {isotonic}.",
        UndefinedReason.NO_CONVERGENCE: (
            f"Use a simpler {format_setting('method')}, or merge categories with only one outcome."
        ),
    }
    return remedies.get(reason, f"Use {format_setting('method', 'intercept')}, or more data.")


def _build_candidate(fit: CandidateFit) -> Candidate:
    build = partial(Candidate, method=fit.method, parameters=fit.parameter_count)
    if fit.failure_reason:
        return build(reason=REASON_DESCRIPTIONS[fit.failure_reason])
    return build(deviance_gain=fit.deviance_gain, criterion=fit.criterion)
