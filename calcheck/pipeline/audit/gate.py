"""The gate that represents the setting `fail_on_finding`."""

from calcheck.messages.numbers import format_exact_percent
from calcheck.results.audit import AuditResult
from calcheck.results.gates import Gate, GateCheck, Verdict
from calcheck.results.input import MAX_DROPPED_PROPORTION
from calcheck.settings.names import format_setting
from calcheck.stats.estimate import Estimate


def build_finding_gate(result: AuditResult, withheld_count: int) -> Gate:
    """Return a gate that fails if `result` has a subgroup or a trend.

    Without one it passes, unless the search could not have shown an error. `withheld_count` is
    the number of subgroups that the disclosure pass removed.
    """
    finding_count = len(result.subgroups) + len(result.trends)
    reason = None if finding_count else _explain_inconclusive(result, withheld_count)
    verdict: Verdict = "fail" if finding_count else "pass"
    value = Estimate(finding_count, finding_count, finding_count)
    return Gate(
        expression="fail_on_finding",
        verdict="inconclusive" if reason else verdict,
        minimum=None,
        maximum=0,
        checks=[GateCheck(subject="findings", value=value, verdict=verdict)],
        reason=reason,
    )


def _explain_inconclusive(result: AuditResult, withheld_count: int) -> str | None:
    """Return why the absence of findings in `result` is no pass, or None."""
    if result.input.has_material_loss:
        return (
            f"More than {format_exact_percent(MAX_DROPPED_PROPORTION)} of the rows, events or "
            "weight were lost, and the search did not see them. Supply the values that they lack."
        )
    if withheld_count:
        return "A subgroup was found, but its figures would isolate too few patients to publish."
    if set(result.covariates) <= {*result.input.predictions, result.model}:
        return (
            "The data have no usable covariate, so there was no subgroup to search. Add the "
            f"patients' characteristics as columns, or name one with {format_setting('covariate')}."
        )
    if all(limit.odds_ratio is None for limit in result.detection_limits):
        return "The data have too few patients or events to search. Audit a larger sample."
    return None
