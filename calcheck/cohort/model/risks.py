"""Evaluating a published model on the rows of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from calcheck.cohort.columns.prediction import Prediction
from calcheck.cohort.model.baselines import select_horizon_keys
from calcheck.cohort.model.outliers import build_outlier_note, compute_bulk_range
from calcheck.cohort.model.predictors import Predictor, build_predictor
from calcheck.errors import CalcheckError
from calcheck.formula.evaluator import NonBooleanError, evaluate_expression
from calcheck.formula.tree import ColumnReference, Node, iter_column_uses
from calcheck.readers.table import Column
from calcheck.results.notes import Note
from calcheck.results.published import PublishedModel
from calcheck.settings.fields import DataSettings
from calcheck.settings.horizons import are_horizons_inconsistent
from calcheck.settings.names import Metavar, format_setting
from calcheck.stats.arrays import Floats, Mask
from calcheck.stats.numerics import expit
from calcheck.storage.parsed_model import ParsedModel, Term
from calcheck.text import format_count, format_list, quote_value
lazy from calcheck.storage.model_file import read_model

_DEFAULT_NAME = "prediction"
_MIN_PLAUSIBLE_RISK = 1e-9  # No clinical model intends a risk this near to 0 or 1.
_MAX_CONTRIBUTION = 1e9  # Beyond this, a double loses the decimals of the other terms.
_MAX_OUTLIER_EFFECT = 3.0  # On the score: an odds or hazard ratio of 20.


@dataclass(frozen=True)
class ModelRisks:
    """A model's risks at each horizon. They are NaN in the rows of `missing_masks`, by column."""

    model: PublishedModel
    predictions: list[Prediction]
    missing_masks: dict[str, Mask]
    notes: list[Note]

    @property
    def prediction(self) -> Prediction:
        """The risks at the only horizon."""
        (prediction,) = self.predictions
        return prediction

    @property
    def exclusion_masks(self) -> dict[str, list[Mask]]:
        """The rows without each predictor, under its key in `input.dropped`."""
        return {f"missing_predictor:{name}": [rows] for name, rows in self.missing_masks.items()}


def load_model(path: str) -> ParsedModel:
    """Return the model in the file at `path`, the value of the setting `model`."""
    if Path(path).is_fifo():  # It is read for the header, and again for the rows.
        raise CalcheckError(
            f"{format_setting('model')} needs a file, and {path} is a pipe. Save the model first."
        )
    return read_model(Path(path))


def compute_all_model_risks(columns: Sequence[Column], settings: DataSettings) -> list[ModelRisks]:
    """Return the risks of each model file in `settings`, with a prediction for each horizon.

    `columns` follow the `column_specs` of each file in turn.
    """
    remaining, all_risks = iter(columns), []
    for path, name in zip(settings.model, list_model_names(settings), strict=True):
        parsed = load_model(path)
        own_columns = list(islice(remaining, len(parsed.uses)))
        all_risks.append(_compute_requested_risks(parsed, own_columns, settings, name))
    return all_risks


def list_model_names(settings: DataSettings) -> list[str]:
    """Return a distinct name for each model file in `settings`: with several, the file's stem."""
    names = [Path(path).stem for path in settings.model]
    if len(names) == 1:
        names = ["model" if settings.prediction else _DEFAULT_NAME]
    elif len(set(map(str.casefold, names))) < len(names):
        names = [f"{name}_{number}" for number, name in enumerate(names, 1)]
    while not set(map(str.casefold, settings.prediction)).isdisjoint(map(str.casefold, names)):
        names = [f"published_{name}" for name in names]
    return names


def _compute_requested_risks(
    parsed: ParsedModel, columns: Sequence[Column], settings: DataSettings, name: str
) -> ModelRisks:
    keys, notes = None, []
    if isinstance(parsed.model.baseline_survival, dict):
        keys = select_horizon_keys(parsed.model, settings)
    else:
        notes = _check_horizon(parsed.model, settings)
    risks = compute_model_risks(parsed, columns, settings.decimal, name=name, horizon_keys=keys)
    return replace(risks, notes=[*risks.notes, *notes])


def _check_horizon(model: PublishedModel, settings: DataSettings) -> list[Note]:
    """Raise if `settings` contradict `model.horizon`; return a note if it cannot be checked."""
    if len(settings.at) > 1:
        raise CalcheckError(
            f"The model {quote_value(model.name)} gives risks at one horizon, but "
            f"{format_setting('at')} names {len(settings.at)}. Give one, or for a Cox model indent "
            "a line such as `5 years: 0.8` under `baseline_survival:` for each."
        )
    for name, value in [*(("at", at) for at in settings.at), ("horizon", settings.horizon)]:
        if are_horizons_inconsistent(model.horizon, value):
            stated, given = (
                quote_value(horizon) if isinstance(horizon, str) else f"{horizon:g}"
                for horizon in (model.horizon, value)
            )
            raise CalcheckError(
                f"The model {quote_value(model.name)} gives risks at the horizon {stated}, but "
                f"{format_setting(name)} is {given}. Assess it at its own horizon. If only the "
                "units differ, write the unit in the model file, as in `horizon: 5 years`."
            )
    if model.horizon is not None or model.baseline_survival is None or not settings.at:
        return []
    message = (
        f"The model {quote_value(model.name)} states no horizon, "
        f"so its baseline_survival is assumed "
        f"to refer to {format_setting('at', f'{settings.at[0]:g}')}. To have this checked, add the "
        "published horizon to the file, as in `horizon: 5 years`."
    )
    return [Note("model_horizon_assumed", message, "warning")]


def compute_model_risks(
    parsed: ParsedModel,
    columns: Sequence[Column],
    decimal: str | None,
    *,
    name: str = _DEFAULT_NAME,
    allow_absent_categories: bool = False,
    horizon_keys: Sequence[str] | None = None,
) -> ModelRisks:
    """Return the risks of `parsed` as the prediction `name`. `columns` follow its `column_specs`.

    `allow_absent_categories` marks a batch for `apply`: a category that a term tests for need not
    occur in `columns`, and a row with an absurd predictor gets no risk. Where `baseline_survival`
    is a mapping, `horizon_keys` select from it; by default, each key is a suffix of `name`.
    """
    predictors = {
        key: build_predictor(key, column, parsed, decimal, allow_absent=allow_absent_categories)
        for key, column in zip(parsed.uses, columns, strict=True)
    }
    missing_masks = {p.column.name: p.column.cells.is_missing for p in predictors.values()}
    is_complete = ~np.logical_or.reduce(list(missing_masks.values()))
    score = np.where(is_complete, 0.0, np.nan)
    for term in parsed.terms:
        score += _compute_contribution(term, predictors, is_complete)
    notes = [note for predictor in predictors.values() for note in predictor.notes]
    if allow_absent_categories:
        is_absurd, outlier_notes = _find_absurd_rows(parsed, predictors, score)
        score[is_absurd] = np.nan
        notes += outlier_notes
    predictions = _convert_score(parsed.model, score, name, horizon_keys)
    notes += _build_extreme_risk_notes(predictions)
    return ModelRisks(parsed.model, predictions, missing_masks, notes)


def _find_absurd_rows(
    parsed: ParsedModel, predictors: Mapping[str, Predictor], score: Floats
) -> tuple[Mask, list[Note]]:
    """Return the rows where an isolated value of a predictor dominates `score`, and notes on them.

    A rare but real value, such as a creatinine in dialysis, seldom moves the score that far.
    """
    is_absurd, unchecked, notes = np.zeros(len(score), bool), np.zeros(len(score), bool), []
    for name, predictor in predictors.items():
        if name in parsed.model.ranges or ColumnReference(name) not in parsed.uses[name]:
            continue
        bounds, values = compute_bulk_range(predictor.numbers), predictor.numbers
        if not ((values < bounds[0]) | (values > bounds[1])).any():
            continue
        clipped = {**predictors, name: replace(predictor, numbers=np.clip(values, *bounds))}
        clipped_score = sum(_compute_contribution(t, clipped, unchecked) for t in parsed.terms)
        if (rows := np.abs(score - clipped_score) > _MAX_OUTLIER_EFFECT).any():
            is_absurd |= rows
            notes.append(build_outlier_note(predictor.column, rows, bounds))
    return is_absurd, notes


def _compute_contribution(
    term: Term, predictors: Mapping[str, Predictor], is_complete: Mask
) -> Floats:
    """Return `term` times its coefficient, or raise if that is invalid in a complete row."""

    def build_error(problem: str, node: Node, rows: Mask, hint: str) -> CalcheckError:
        names = dict.fromkeys(use.column for use in iter_column_uses(node))
        columns = [predictors[name].column for name in names]
        values = format_list(
            f"{quote_value(c.name)} is {c.format_examples(rows, 1)}" for c in columns
        )
        return CalcheckError(
            f"{term.location}: the term {quote_value(term.text)} {problem} in "
            f"{format_count(int(rows.sum()), 'row')}{f', as where {values}' if values else ''}. "
            f"{hint}"
        )

    try:
        with np.errstate(all="ignore"):
            contribution: Floats = term.coefficient * evaluate_expression(
                term.tree, lambda use: predictors[use.column].evaluate(use), is_complete
            )
    except NonBooleanError as error:
        problem = "needs yes or no (1 or 0) but has another value"
        hint = "Compare it with the code that means yes, as in smoker == 2."
        raise build_error(problem, error.operand, error.rows, hint) from None
    if (is_invalid := is_complete & ~np.isfinite(contribution)).any():
        hint = (
            f"Correct the data; declare a code with "
            f"{format_setting('missing', Metavar('COLUMN=VALUE'))}; "
            "or bound the value as the model's authors did, as in log(max(x, 0.1))."
        )
        raise build_error("is undefined or infinite", term.tree, is_invalid, hint)
    if (is_invalid := is_complete & (np.abs(contribution) > _MAX_CONTRIBUTION)).any():
        hint = "Check the values, their units and the coefficient."
        raise build_error("is too large for a risk", term.tree, is_invalid, hint)
    return contribution


def _convert_score(
    model: PublishedModel, score: Floats, name: str, horizon_keys: Sequence[str] | None
) -> list[Prediction]:
    """Return expit(intercept + score), or each 1 - baseline_survival ^ exp(score - mean_score)."""
    if (survival := model.baseline_survival) is None:
        assert model.intercept is not None
        log_odds = model.intercept + score
        return [Prediction(name, expit(log_odds), log_odds)]
    if not isinstance(survival, dict):
        baselines = [(name, survival)]
    elif horizon_keys:
        baselines = [(name, survival[key]) for key in horizon_keys]
    else:
        baselines = [(f"{name}_{key.replace(' ', '_')}", value) for key, value in survival.items()]
    with np.errstate(over="ignore"):
        hazard_ratio = np.exp(score - (model.mean_score or 0))
        return [
            Prediction(label, -np.expm1(np.log(value) * hazard_ratio)) for label, value in baselines
        ]


def _build_extreme_risk_notes(predictions: list[Prediction]) -> list[Note]:
    risk = np.array([prediction.risk for prediction in predictions])
    is_extreme = (risk < _MIN_PLAUSIBLE_RISK) | (risk > 1 - _MIN_PLAUSIBLE_RISK)
    row_count = np.count_nonzero(is_extreme.any(axis=0))
    message = (
        f"The model gives {format_count(int(row_count), 'row')} a risk within one in a billion "
        f"of 0 or "
        "1. Check the predictors' units and centring, and that the coefficients are the logs of "
        "odds or hazard ratios."
    )
    return [Note("extreme_model_risks", message, "warning")] if row_count else []
