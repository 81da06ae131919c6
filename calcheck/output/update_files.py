"""Rendering a fitted update as recalibrator.json and, where possible, as a model file."""

import math

lazy import yaml

from calcheck.cohort.model.baselines import select_horizon_keys
from calcheck.output.files import SIGNATURE
from calcheck.results.published import PublishedModel
from calcheck.results.recalibrate import Recalibrator, UpdateResult
from calcheck.results.serialisation import serialise_json
from calcheck.settings.fields import DataSettings
from calcheck.stats.recalibration.cox import CoxUpdate
from calcheck.storage.parsed_model import parse_horizon_key
from calcheck.text import format_count, strip_control_characters

_FILE_NAMES = ("recalibrator.json", "model.yaml")
REJECTED_FILE_NAMES = ("recalibrator.rejected.json", "model.rejected.yaml")


def render_update_files(result: UpdateResult) -> dict[str, bytes]:
    """Return the recalibrator and any updated model of `result`, as bytes by file name.

    A rejected update has other file names, as the usual files may be in production use.
    """
    names = REJECTED_FILE_NAMES if result.is_rejected else _FILE_NAMES
    texts = (serialise_json(result.recalibrator), _render_updated_model(result))
    return {name: text.encode() for name, text in zip(names, texts, strict=True) if text}


def _expand_line(recalibrator: Recalibrator, model: PublishedModel) -> dict[str, object] | None:
    """Return `model` with a + b (intercept + score) expanded, if `recalibrator` is such a line."""
    if model.intercept is None or recalibrator.method not in {"intercept", "logistic"}:
        return None
    a, b = recalibrator.parameters["a"], recalibrator.parameters.get("b", 1.0)
    assert isinstance(a, float)
    assert isinstance(b, float)
    return {"intercept": a + b * model.intercept, "terms": _scale_terms(model, b)}


def _expand_cox_update(result: UpdateResult, model: PublishedModel) -> dict[str, object] | None:
    """Return `model`, at its last horizon, with the slope and baseline survival of `result`."""
    if not isinstance(model.baseline_survival, float):
        return None
    formulas = [update.formula for update in CoxUpdate(result.parameters).split_by_horizon()]
    slope, survivals = formulas[0].slope, [formula.baseline_survival for formula in formulas]
    # The update's score is the model's own, plus the log of its baseline hazard.
    centre = formulas[0].mean_score + (model.mean_score or 0)
    centre -= math.log(-math.log(model.baseline_survival))
    horizons = _list_model_horizons(result, model)
    baseline: dict[str, object] = {"horizon": horizons[0], "baseline_survival": survivals[0]}
    if len(survivals) > 1:
        baseline = {"baseline_survival": dict(zip(horizons, survivals, strict=True))}
    return baseline | {"mean_score": slope * centre, "terms": _scale_terms(model, slope)}


def _list_model_horizons(result: UpdateResult, model: PublishedModel) -> list[float | str]:
    """Return the ascending horizons of `result`, written as its model file writes them."""
    at = CoxUpdate(result.parameters).horizons
    settings = DataSettings(at=at, origin=result.settings["origin"])
    horizons = [model.horizon or (f"{at[0]:g} days" if settings.origin else at[0])]
    if len(at) > 1 and (original := result.input.model):
        horizons = list(map(parse_horizon_key, select_horizon_keys(original, settings)))
    return [int(h) if isinstance(h, float) and h.is_integer() else h for h in horizons]


def _scale_terms(model: PublishedModel, slope: float) -> dict[str, float]:
    return {term: slope * coefficient for term, coefficient in model.terms.items()}


def _render_updated_model(result: UpdateResult) -> str | None:
    """Return the model file that gives the updated risks of `result`, or None if none can."""
    recalibrator = result.recalibrator
    if (model := recalibrator.model) is None:
        return None
    method, sample = recalibrator.method, recalibrator.sample
    is_cox = method == CoxUpdate.method
    content = _expand_cox_update(result, model) if is_cox else _expand_line(recalibrator, model)
    if content is None:
        return None
    optional_keys = ("levels", "ranges") if is_cox else ("horizon", "levels", "ranges")
    declarations = {key: value for key in optional_keys if (value := getattr(model, key))}
    comments = [
        f"{SIGNATURE} {recalibrator.calcheck_version}: {model.name} after the {method} update",
        f"{recalibrator.equation},",
        "from the training and population prevalences alone."
        if sample.events is None
        else f"fitted on {format_count(sample.n, 'row')} "
        f"with {format_count(sample.events, 'event')}.",
        f"The original's SHA-256 is {model.sha256}.",
    ]
    if reason := recalibrator.rejection_reason:
        comments.append(f"WARNING: This update was rejected, because {reason}.")
    body: str = yaml.safe_dump(
        content | declarations, allow_unicode=True, sort_keys=False, width=math.inf
    )
    return "".join(f"# {strip_control_characters(line)}\n" for line in comments) + body
