"""Building the stored form of an update of one column of risks."""

from collections.abc import Sequence

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.columns.outcome import parse_boolean_outcome
from calcheck.cohort.imputed import (
    list_imputations,
)
from calcheck.cohort.model.baselines import select_last_horizon
from calcheck.cohort.term_inputs import describe_term_inputs
from calcheck.messages.equation import format_equation
from calcheck.results.covariates import list_covariate_terms
from calcheck.results.recalibrate import Recalibrator, UpdatingSample
from calcheck.settings.fields import DataSettings
from calcheck.stats.recalibration.update import Update, get_boundary_log_odds
from calcheck.stats.sample import Sample


def build_recalibrator(
    update: Update,
    cohort: Cohort,
    sample: Sample,
    settings: DataSettings,
    expressions: Sequence[str] = (),
) -> Recalibrator:
    """Return `update` with all that `apply` needs, given the `sample` of `cohort` that fitted it.

    `settings` describe the columns, and `expressions` are the terms of multicalibration.
    """
    terms = [covariate.terms for covariate in cohort.covariates]
    term_names = list_covariate_terms(terms)
    if expressions:
        terms, term_names = describe_term_inputs(expressions, cohort.features), list(expressions)
    scale = "probability" if cohort.input.model else settings.scale
    has_log_odds = cohort.predictions[0].log_odds is not None
    floor, ceiling = (None, None) if has_log_odds else get_boundary_log_odds(sample.table)
    imputation_count = len(list_imputations(cohort))
    event = settings.event
    if event and not settings.predicted_class and parse_boolean_outcome(event):
        event = None  # `apply` assumes this event by default.
    return Recalibrator(
        method=update.method,
        parameters=update.parameters,
        covariates=terms,
        terms=list(expressions),
        prediction=cohort.predictions[0].name,
        scale=scale,
        missing=cohort.missing_codes,
        model=cohort.input.model and select_last_horizon(cohort.input.model, settings),
        predicted_class=settings.predicted_class,
        event=event,
        floor=floor,
        ceiling=ceiling,
        equation=format_equation(
            update.formula,
            term_names,
            floor,
            ceiling,
            scale=scale,
            has_expressions=bool(expressions),
        ),
        sample=UpdatingSample(
            name=cohort.input.name,
            sha256=cohort.input.sha256,
            n=round(sample.design.expanded_row_count / imputation_count),
            events=round(sample.event_count / imputation_count),
        ),
    )
