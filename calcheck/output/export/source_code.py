"""The exported file: a header comment with usage and test cases, then the code."""

import json
from collections.abc import Mapping, Sequence

from calcheck import __version__
from calcheck.errors import CalcheckError
from calcheck.output.export.classes import get_sum_tolerance
from calcheck.output.export.language import Language
from calcheck.output.export.program import compile_program
from calcheck.output.export.python import Python
from calcheck.output.export.r import R
from calcheck.output.export.spreadsheet import Spreadsheet
from calcheck.output.export.sql import Sql
from calcheck.output.export.sql_dialects import DIALECTS
from calcheck.output.files import SIGNATURE
from calcheck.results.recalibrate import Recalibrator
from calcheck.settings.names import format_setting_name
from calcheck.text import format_list, quote_value

_LANGUAGES: dict[str, type[Language]] = {
    "sql": Sql,
    "python": Python,
    "r": R,
    "spreadsheet": Spreadsheet,
}
_SCALE_LABELS = {
    "probability": "from 0 to 1",
    "percent": "from 0 to 100",
    "logit": "as log odds",
    "survival": "as a survival probability from 0 to 1",
}


def select_language(to: str | None, dialect: str | None) -> type[Language]:
    """Return the renderer for the language `to`. A `dialect` implies SQL."""
    languages = format_list(_LANGUAGES, conjunction="or")
    if dialect is None:
        if to is None:
            raise CalcheckError(f"{format_setting_name('to')}: specify the language, {languages}.")
        if to not in _LANGUAGES:
            raise CalcheckError(f"The language must be {languages}, not {quote_value(to)}.")
        return _LANGUAGES[to]
    if to not in {None, "sql"}:
        raise CalcheckError(f"A dialect applies only to SQL, not to {quote_value(to)}.")
    if dialect not in DIALECTS:
        dialects = format_list(DIALECTS, conjunction="or")
        raise CalcheckError(f"The dialect must be {dialects}, not {quote_value(dialect)}.")
    return DIALECTS[dialect]


def render_source_code(
    recalibrator: Recalibrator,
    language_type: type[Language],
    test_cases: Sequence[tuple[Mapping[str, object], float | list[float] | None]],
) -> str:
    """Return `recalibrator` as code in `language_type`, with `test_cases` in its header comment.

    User text enters the comment only as JSON, which keeps it on one line.
    """
    language = language_type(compile_program(recalibrator))
    invalid_input = "a missing, out-of-range or unknown input"
    if recalibrator.terms:
        invalid_input = "no old risk, or an out-of-range or unknown input,"
    outputs = json.dumps(list(language.program.results))
    comments = [
        f"{SIGNATURE} {__version__}: an update by the method {recalibrator.method}.",
        *_describe_verdict(recalibrator),
        *language.describe_usage(),
        *_describe_inputs(recalibrator),
        *([f"The outputs are {outputs}."] if language.has_multiple_results else []),
        *(["A term that needs a missing covariate is 0."] if recalibrator.terms else []),
        f"The new risk is a probability. A row with {invalid_input}",
        "gets none. These made-up rows should give the risks of `calcheck apply`, to 1e-9:",
        *(f"  {json.dumps(cells)} gives {json.dumps(risk)}" for cells, risk in test_cases),
    ]
    header = "".join(f"{language.comment_prefix}{line}\n" for line in comments)
    return f"{header}\n{language.render_program()}\n"


def _describe_inputs(recalibrator: Recalibrator) -> list[str]:
    """Return comment lines that say what the prediction columns of `recalibrator` hold."""
    scale = _SCALE_LABELS[recalibrator.scale]
    if not recalibrator.classes:
        is_confidence = recalibrator.predicted_class
        content = "the confidence in the predicted class" if is_confidence else "the old risk"
        if recalibrator.method == "cox":
            content += " at the last horizon"
        return [f"Column {json.dumps(recalibrator.prediction)} is {content}, {scale}."]
    is_logit = recalibrator.scale == "logit"
    lines = [
        f"Column {json.dumps(column)} is the old {'logit' if is_logit else 'risk'} of the class "
        f"{json.dumps(name)}, {'before the softmax' if is_logit else scale}."
        for column, name in zip(recalibrator.columns, recalibrator.classes, strict=True)
    ]
    limit = f"As probabilities, they must sum to 1 within {get_sum_tolerance(recalibrator):.2g}."
    return lines if is_logit else [*lines, limit]


def _describe_verdict(recalibrator: Recalibrator) -> list[str]:
    """Return comment lines with the verdict and evaluation of `recalibrator`, if any."""
    reason = recalibrator.rejection_reason
    lines = [f"WARNING: This update was rejected, because {reason}."] if reason else []
    verdicts = {"Verdict of its gates": recalibrator.verdict, "Evaluation": recalibrator.evaluation}
    return lines + [f"{label}: {verdict}." for label, verdict in verdicts.items() if verdict]
