"""The methods paragraph of `monitor`, for the release that computed the result."""

from collections.abc import Iterator

from calcheck.messages.numbers import format_exact_percent
from calcheck.results.monitor import MonitorResult

_CHANGE_POINT_METHODS = (
    "The onset and end of each episode were estimated as change points by penalised likelihood."
)


def describe_monitoring_methods(result: MonitorResult) -> str:
    """Return the paragraph on how drift and feed anomalies were detected in `result`."""
    is_cusum = any(chart.method == "cusum" for chart in result.cusum)
    sentences = _iter_cusum_methods(result) if is_cusum else _iter_e_process_methods(result)
    delay = result.settings.get("outcome_delay")
    delay_text = f", and the last {delay:,} days," if delay else ""
    return (
        f"Each {result.every} was assessed separately. {' '.join(sentences)} "
        f"Dates with plainly incomplete outcomes{delay_text} were left out of the search for drift."
    )


def _iter_e_process_methods(result: MonitorResult) -> Iterator[str]:
    settings = result.settings
    yield (
        f"Drift was sought with e-processes{_describe_scope(result)}: weighted Shiryaev-Roberts "
        "sums (Shin et al. 2024) of risk-adjusted likelihood ratios (Steiner et al. 2000)."
    )
    yield (
        f"They tested odds ratios from {settings['drift_odds'] ** (2 / 3):.2g} to "
        f"{settings['drift_odds'] ** 3:.2g} and slopes of 1.3 and 2, in both directions."
    )
    yield (
        "By Ville's inequality (Ville 1939), the limits hold however often the data are examined."
    )
    yield (
        "All alarms together were allowed a "
        f"{format_exact_percent(settings['false_alarm'])} chance of ever being false."
    )
    yield from _iter_reference_methods(result)
    yield from _iter_design_methods(result)
    if settings.get("treated"):
        yield "Only untreated rows were charted (Feng et al. 2024)."
        yield (
            "This assumes that, given the prediction, treatment was unrelated to the outcome that "
            "a patient would have had untreated."
        )
    yield _CHANGE_POINT_METHODS
    yield "The AUC was followed for a fall of 0.05 and a quarter of its excess over 0.5."
    yield (
        "The feed was checked for missing, stuck or shifted predictions, absent or duplicated "
        "rows, changes of volume, and overdue or pending outcomes."
    )


def _iter_cusum_methods(result: MonitorResult) -> Iterator[str]:
    """Yield the methods of a stored `result` whose control limits were simulated."""
    odds, follow_up = result.settings["drift_odds"], result.overall.follow_up
    step = f"once per {result.every}" if follow_up and follow_up.censored else "by date"
    yield (
        "Drift was sought with risk-adjusted CUSUM charts (Steiner et al. 2000) for odds ratios of "
        f"{odds:g} and 1/{odds:g} and calibration slopes of 1.5 and 1/1.5"
        f"{_describe_scope(result)}, "
        f"updated {step}."
    )
    yield (
        "The limits were simulated to give a "
        f"{format_exact_percent(result.settings['false_alarm'])} chance of any false alarm over "
        "the monitored span."
    )
    yield from _iter_reference_methods(result)
    yield _CHANGE_POINT_METHODS
    yield (
        "Missing and stuck predictions were sought with binomial CUSUM charts, and absent rows "
        "from the gaps between dates."
    )


def _iter_design_methods(result: MonitorResult) -> Iterator[str]:
    overall = result.overall
    if result.settings.get("weight") or overall.patients != overall.n:
        yield "Each date's evidence was divided by the design effect of the rows up to that date."
        yield "That makes the bound on false alarms approximate."
    if result.settings.get("population_prevalence"):
        yield "The rows up to each date were weighted to the stated prevalence."
    if overall.follow_up and overall.follow_up.censored:
        yield (
            "Rows were charted once their horizon had passed, with censoring weights estimated "
            "within consecutive blocks of dates."
        )


def _describe_scope(result: MonitorResult) -> str:
    return ", overall and in each subgroup" if result.settings.get("by") else ""


def _iter_reference_methods(result: MonitorResult) -> Iterator[str]:
    if reference_end := result.settings.get("reference_until"):
        yield (
            f"Change was measured from a logistic recalibration to the data up to {reference_end}, "
            "allowing for its sampling error."
        )
