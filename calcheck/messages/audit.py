"""Sentences and labels about an audit's trends, detection limits, columns and methods."""

from collections.abc import Iterator

from calcheck.messages.model_file import iter_model_file_methods
from calcheck.messages.numbers import format_exact_percent, format_number
from calcheck.messages.sampling import iter_sampling_methods
from calcheck.results.audit import AuditResult, AuditTrend, ExclusionReason
from calcheck.text import quote_value

EXCLUSION_LABELS: dict[ExclusionReason, str] = {
    "identifier": "identifiers",
    "free_text": "free text",
    "time": "times",
    "reveals_outcome": "revealing the outcome",
    "constant": "constant",
    "too_many_categories": "having too many categories",
}
SHAPE_LABELS = {
    "increasing": "Rising",
    "decreasing": "Falling",
    "u_shaped": "U-shaped",
    "inverted_u": "Inverted U",
}


def format_odds_ratio(value: float | None) -> str:
    """Return the odds ratio `value` with two decimals, or one from 2 upwards."""
    return format_number(value, 1 if value and value >= 2 else 2)


def format_covariate_value(value: float) -> str:
    """Return `value` with four significant digits, or as an integer if it has more."""
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:z.4g}"


def describe_trend(trend: AuditTrend) -> str:
    """Return a sentence that compares the odds at the two reference values of `trend`."""
    low, high = map(format_covariate_value, (trend.low, trend.high))
    is_monotone = trend.shape in {"increasing", "decreasing"}
    return (
        f"At the same predicted risk, the odds are {format_odds_ratio(trend.odds_ratio.estimate)} "
        f"times as high when {quote_value(trend.column)} is {high} rather than {low}"
        f"{'' if is_monotone else f' ({SHAPE_LABELS[trend.shape]})'}."
    )


def describe_detection_limit(result: AuditResult) -> str:
    """Return a sentence on the size of error that the search in `result` would have found."""
    limits = [limit for limit in result.detection_limits if limit.odds_ratio is not None]
    if not limits:
        return "The data are too few to reveal even a large error in a subgroup."
    limit = min(limits, key=lambda limit: abs(limit.proportion - 0.05))
    return (
        f"It would usually find odds {format_odds_ratio(limit.odds_ratio)} times as high in "
        f"a subgroup with {format_exact_percent(limit.proportion)} of the rows; smaller errors may "
        "remain."
    )


def describe_audit_methods(result: AuditResult) -> str:
    """Return the paragraph on how the findings of `result` were sought and tested."""
    alpha = format_exact_percent(1 - result.settings["level"])
    sentences = [
        f"Strong calibration (Van Calster et al. 2016) was audited with calcheck "
        f"{result.calcheck_version}.",
        "Residuals were taken from the overall calibration curve, so that an error shared by all "
        "rows was not reported as a subgroup.",
        "A beam search proposed rules of up to three conditions, and lines and restricted cubic "
        "splines in numeric covariates were proposed as trends.",
        "They were added stepwise, by likelihood ratio tests against other rows at the same "
        "predicted risk.",
        f"An error rate of {alpha} was divided among all the hypotheses that the search could "
        "propose (Dunn 1961), and the findings' intervals are simultaneous over them.",
        "The intervals of the curves and of the errors by covariate are pointwise.",
        *_iter_design_methods(result),
    ]
    return " ".join(sentences)


def _iter_design_methods(result: AuditResult) -> Iterator[str]:
    source = result.input
    if result.tolerance > 1:
        yield f"Only odds ratios above {result.tolerance:g} or below its reciprocal were sought."
    yield from iter_model_file_methods(source)
    if source.rows_dropped:
        yield f"Rows that lacked a needed value were left out ({source.rows_dropped:,})."
    if source.follow_up:
        yield "Censoring was allowed for by inverse probability of censoring weights."
    yield from iter_sampling_methods(result.settings)
    if source.weight:
        yield "Estimates used sampling weights, and tests allowed for their design effect."
    if source.id:
        yield "Variances allowed for any repeated rows per patient (Liang and Zeger 1986)."
    if source.imputations:
        yield f"Tests were pooled over {source.imputations} imputed data sets by Rubin's rules."
