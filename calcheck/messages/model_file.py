"""Notes and methods text for risks that were computed from a model file."""

from collections.abc import Iterator

import numpy as np

from calcheck.cohort.model.risks import ModelRisks
from calcheck.results.input import Input
from calcheck.results.notes import Note
from calcheck.text import format_count, format_list, quote_value


def iter_model_file_methods(source: Input) -> Iterator[str]:
    """Yield the methods sentence on how risks were computed, if `source` has a model file."""
    if (model := source.model) is None:
        return
    kind, risk = "logistic", "the inverse logit of the intercept plus the linear predictor"
    if (survival := model.baseline_survival) is not None:
        offset = f" - {model.mean_score:.10g}" if model.mean_score else ""
        offset = offset.replace("- -", "+ ")
        kind, power = "Cox", f"^ exp(linear predictor{offset})"
        if isinstance(survival, dict):
            values = format_list(f"{value:.10g} at {key}" for key, value in survival.items())
            risk = f"1 - S {power}, where the baseline survival S is {values}"
        else:
            risk = f"1 - {survival:.10g} {power}"
    yield (
        f"Risks were computed from the coefficients of a {kind} model with "
        f"{format_count(len(model.terms), 'term')} ({model.name}, SHA-256 {model.sha256[:12]}), "
        f"as {risk}."
    )


def build_missing_predictor_notes(risks: ModelRisks) -> list[Note]:
    """Return a note that counts the rows of `risks` without a prediction, by missing column."""
    missing_count = int(np.count_nonzero(np.logical_or.reduce(list(risks.missing_masks.values()))))
    counts = {name: np.count_nonzero(mask) for name, mask in risks.missing_masks.items()}
    reasons = (f"{count:,} without {quote_value(name)}" for name, count in counts.items() if count)
    rows = format_count(missing_count, "row")
    message = f"The prediction is empty in {rows}: {format_list(reasons)}."
    return [Note("missing_predictor", message)] if missing_count else []
