"""Fitting the requested update of several classes, or explaining why it does not exist."""

from dataclasses import dataclass

import numpy as np

from calcheck.cohort.cohort import Cohort
from calcheck.cohort.imputed import list_imputation_rows, list_imputations
from calcheck.errors import CalcheckError
from calcheck.messages.class_updates import (
    CLASS_FAILURE_DESCRIPTIONS,
    build_class_fit_error,
    format_class_equation,
    iter_class_fit_notes,
)
from calcheck.pipeline.recalibrate.imputed_update import recentre_estimate
from calcheck.results.notes import Note
from calcheck.results.recalibrate import Candidate, Recalibrator, Term, UpdatingSample
from calcheck.settings.fields import Settings
from calcheck.settings.names import format_setting
from calcheck.stats.estimate import Estimate
from calcheck.stats.recalibration.classes.inference import (
    estimate_coefficients,
    estimate_effective_size,
)
from calcheck.stats.recalibration.classes.models import CLASS_MODELS, MatrixModel
from calcheck.stats.recalibration.classes.procedure import ClassCandidate, ClassProcedure
from calcheck.stats.recalibration.classes.update import ClassUpdate
from calcheck.stats.recalibration.procedure import AUTO_METHOD
from calcheck.stats.recalibration.temperature import invert_slope
from calcheck.stats.rubin import RubinRules
from calcheck.stats.undefined import UndefinedReason
from calcheck.text import format_list


@dataclass(frozen=True)
class ClassFit:
    """An `update`, the `procedure` that fitted it, and what a result reports of it."""

    update: ClassUpdate
    procedure: ClassProcedure
    recalibrator: Recalibrator
    coefficients: list[Term]
    candidates: list[Candidate]
    notes: list[Note]


def check_class_settings(cohort: Cohort, settings: Settings) -> None:
    """Raise `CalcheckError` unless `settings` describe one update of the classes of `cohort`."""
    assert cohort.classes is not None
    if len(cohort.classes.predictions) > 1:
        raise CalcheckError(
            f"recalibrate updates one model. Choose it with {format_setting('prediction')}."
        )
    if any(note.code == "class_log_odds" for note in cohort.notes):
        raise CalcheckError(
            "The columns are each class's own log odds, which a stored update would misread as "
            f"softmax logits. Convert them to probabilities, and drop {format_setting('scale')}."
        )
    for name in ("training_prevalence", "population_prevalence"):
        if getattr(settings, name) is not None:
            raise CalcheckError(
                f"{format_setting(name)} is the rate of one event, but the outcome has several "
                "classes. Drop it, to fit an update to the outcomes."
            )
    if settings.method not in (AUTO_METHOD, *CLASS_MODELS):
        methods = [format_setting("method", AUTO_METHOD), *CLASS_MODELS]
        covariates = f", without {format_setting('covariate')}" if settings.covariate else ""
        raise CalcheckError(
            f"{format_setting('method', settings.method)} updates one risk, so the "
            f"{len(cohort.classes.names)} classes' probabilities would not sum to 1. Use "
            f"{format_list(methods, conjunction='or')}{covariates}."
        )


def fit_class_update(cohort: Cohort, settings: Settings) -> ClassFit:
    """Return the update that `settings` request for the classes of `cohort`.

    Any imputations must be stacked. If no update exists, raise a `CalcheckError`.
    """
    check_class_settings(cohort, settings)
    assert cohort.classes is not None
    first = list_imputations(cohort)[0]
    assert first.classes is not None
    size = estimate_effective_size(
        first.classes.class_index, first.classes.predictions[0].probabilities, first.design
    )
    procedure = ClassProcedure.from_arrays(
        settings.method,
        cohort.classes.class_index,
        cohort.classes.predictions[0].probabilities,
        cohort.design,
        effective_size=size,
        imputation_count=len(list_imputations(cohort)),
    )
    update = select_class_update(procedure, settings.method)
    best = procedure.select(procedure.candidates)
    is_auto = settings.method == AUTO_METHOD
    return ClassFit(
        update,
        procedure,
        _build_recalibrator(update, cohort, settings),
        _estimate_terms(best, procedure, cohort, settings.level) if best else [],
        _list_candidates(procedure.candidates) if is_auto else [],
        list(iter_class_fit_notes(update, cohort.classes.names, procedure.is_rare)),
    )


def select_class_update(procedure: ClassProcedure, method: str) -> ClassUpdate:
    """Return the update that `procedure` fitted, or raise a `CalcheckError` that names `method`."""
    # Selecting another update would hide that both methods with a slope are reversed.
    if [c.failure_reason for c in procedure.candidates].count(UndefinedReason.REVERSED) > 1:
        raise build_class_fit_error(method, UndefinedReason.REVERSED)
    best = procedure.select(procedure.candidates)
    if best and best.failure_reason:
        raise build_class_fit_error(method, best.failure_reason)
    return best.update if best and best.update else procedure.no_update


def _estimate_terms(
    best: ClassCandidate, procedure: ClassProcedure, cohort: Cohort, confidence_level: float
) -> list[Term]:
    """Return the coefficients of `best`, pooled over any imputations. A matrix has none."""
    if best.fit is None or best.update is None or isinstance(best.model, MatrixModel):
        return []
    assert cohort.classes is not None
    designs = [imputation.design for imputation in list_imputations(cohort)]
    by_imputation = []
    for design, indices in zip(designs, list_imputation_rows(cohort), strict=True):
        rows = procedure.rows[slice(indices[0], indices[-1] + 1)].scale(len(designs))
        by_imputation.append(
            estimate_coefficients(best.fit, rows, design, procedure.is_rare, confidence_level)
        )
    values: list[Estimate] = by_imputation[0]
    if len(designs) > 1:
        rules = RubinRules.from_designs(designs, confidence_level)
        values = list(map(rules.pool_estimates, zip(*by_imputation, strict=True)))
    parameters = best.update.parameters
    centres = np.hstack(list(parameters.values())).tolist()
    if "temperature" in parameters:
        return [Term("temperature", invert_slope(recentre_estimate(values[0], 1 / centres[0])))]
    names = [f"{key}[{name}]" for key in parameters for name in cohort.classes.names[1:]]
    values = list(map(recentre_estimate, values, centres, strict=True))
    return list(map(Term, names, values, strict=True))


def _list_candidates(candidates: list[ClassCandidate]) -> list[Candidate]:
    entries = [Candidate(method="none", parameters=0, deviance_gain=0, criterion=0)]
    for candidate in candidates:
        fit, reason = candidate.fit, candidate.failure_reason
        count = fit.effective_parameter_count if fit else candidate.model.is_free.sum()
        entries.append(
            Candidate(
                method=candidate.model.update_type.method,
                parameters=round(float(count)),
                deviance_gain=candidate.deviance_gain if fit else None,
                criterion=candidate.criterion if fit else None,
                reason=CLASS_FAILURE_DESCRIPTIONS[reason] if reason else None,
            )
        )
    return entries


def _build_recalibrator(update: ClassUpdate, cohort: Cohort, settings: Settings) -> Recalibrator:
    assert cohort.classes is not None
    (prediction,) = cohort.classes.predictions
    return Recalibrator(
        method=update.method,
        parameters=update.parameters,
        covariates=[],
        prediction=prediction.name,
        classes=cohort.classes.names,
        columns=prediction.columns,
        scale=settings.scale,
        missing=cohort.missing_codes,
        floor=update.floor,
        ceiling=None,
        equation=format_class_equation(update, cohort.classes.names),
        sample=UpdatingSample(
            name=cohort.input.name,
            sha256=cohort.input.sha256,
            n=list_imputations(cohort)[0].design.expanded_row_count,
            events=None,
        ),
    )
