"""Detecting the design columns of NHANES that the settings do not declare."""

import re

from calcheck.cohort.detectors.base import Ask, Decision, Detector, Evidence
from calcheck.settings.names import format_setting, format_settings
from calcheck.text import format_list, quote_value

_NAME_PATTERNS = {
    "strata": re.compile(r"sdmvstra|sdpstra6", re.IGNORECASE),
    "psu": re.compile(r"sdmvpsu|sdppsu6", re.IGNORECASE),
    "weight": re.compile(
        r"wt(mec|int|s[a-z0-9]{1,3}|ph)(\d\d?yr?|prp)|wtdr(d1|2d)(pp)?|wtpf(ex|qx|hx)6",
        re.IGNORECASE,
    ),
}


def _find_undeclared_columns(evidence: Evidence) -> dict[str, list[str]]:
    """Return the candidate names for each undeclared role. Ignoring one declines its role."""
    settings, candidates = evidence.settings, evidence.list_candidate_names()
    if settings.count or settings.total or settings.population_prevalence:
        return {}
    return {
        role: sorted(names, key=lambda name: "mec" not in name.casefold())
        for role, pattern in _NAME_PATTERNS.items()
        if not getattr(settings, role)
        and (names := list(filter(pattern.fullmatch, evidence.table.names)))
        and set(names) <= set(candidates)
    }


def _match_names(evidence: Evidence) -> list[int]:
    names = list(evidence.table.names)
    return [names.index(found[0]) for found in _find_undeclared_columns(evidence).values()]


def _decide(_indices: list[int], evidence: Evidence) -> Decision:
    found = _find_undeclared_columns(evidence)
    first_names = [names[0] for names in found.values()]
    declarations = format_settings(**dict(zip(found, first_names, strict=True)))
    refusal = format_setting("ignore", [*evidence.settings.ignore, *first_names])
    weight_advice = ""
    if len(weights := found.get("weight", [])) > 1:
        weight_advice = (
            f" Of the weights {format_list(map(quote_value, weights), max_count=6)}, choose that "
            "of the smallest subsample that supplied a predictor or the outcome."
        )
    return Ask(
        f"The data have NHANES's survey design in {format_list(map(quote_value, first_names))}. "
        f"For results about the population, add {declarations}.{weight_advice} "
        f"To analyse the rows without it, add {refusal}."
    )


SURVEY_DESIGN: Detector = Detector("columns", _match_names, _decide)
