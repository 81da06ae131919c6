"""Notes and methods text for censored follow-up."""

from collections.abc import Iterator, Sequence

from calcheck.messages.numbers import format_number, format_percent
from calcheck.results.assessment import Assessment
from calcheck.results.notes import Note
from calcheck.settings.names import format_setting
from calcheck.stats.follow_up import FollowUp
from calcheck.stats.measures.registry import MEASURES
from calcheck.text import format_list, quote_value

HORIZON_PAST_FOLLOW_UP = Note(
    "past_follow_up", "No measures: nobody here was followed up to the horizon."
)


def build_excluded_centres_note(
    names: Sequence[str], excluded_count: int, centre_count: int
) -> Note:
    """Return the note that pooling excludes `excluded_count` of `centre_count` centres.

    `names` lists those that are large enough to be named.
    """
    labels = list(map(quote_value, names))
    if labels and (unnamed_count := excluded_count - len(names)):
        labels.append(f"{unnamed_count:,} too small to name")
    return Note(
        "centres_left_out",
        f"Pooling leaves out {excluded_count:,} of {centre_count:,} centres, where nobody was "
        f"followed up to the horizon{f': {format_list(labels)}' if labels else ''}.",
    )


def describe_follow_up(follow_up: FollowUp) -> str:
    """Return the counts censored and at risk in `follow_up`, and the risk by its horizon."""
    risk, competing_count = follow_up.cumulative_incidence, follow_up.competing
    states = [f"{follow_up.censored:,} were censored", f"{follow_up.at_risk:,} were still at risk"]
    estimator = "Aalen-Johansen" if competing_count else "Kaplan-Meier"
    if competing_count:
        states.insert(1, f"{competing_count:,} had a competing event")
    return (
        f"By time {follow_up.horizon:g}, {format_list(states)}. The {estimator} "
        f"risk is {format_percent(risk.estimate or 0)} ({format_percent(risk.lower or 0)} to "
        f"{format_percent(risk.upper or 0)})"
    )


def iter_censoring_notes(model: Assessment) -> Iterator[Note]:
    """Yield a note if the other censoring method moves a measure of `model` by over one SE."""
    changes = [
        f"the {MEASURES[key].name} is {format_number(other, 3)}, not {format_number(estimate, 3)}"
        for key, other in (model.follow_up.other_censoring if model.follow_up else {}).items()
        if other is not None
        and (estimate := getattr(model.metrics, key).estimate) is not None
        and (error := model.standard_errors.get(key))
        and abs(other - estimate) > error
    ]
    if changes and model.follow_up:
        other = "independent" if model.follow_up.groups > 1 else "by_risk"
        yield Note(
            "censoring_matters",
            f"With {format_setting('censoring', other)}, {format_list(changes)}. Censoring may "
            "depend on risk here. The setting by_risk allows for that, while independent, which "
            "many papers report, does not.",
            "info" if other == "independent" else "warning",
        )


def describe_censoring_methods(
    follow_up: FollowUp, *, has_several_models: bool = False, has_several_horizons: bool = False
) -> str:
    """Return the methods text for `follow_up`. `has_several_models` selects the grouping score.

    If `has_several_horizons`, the text covers all of them.
    """
    cox_score = "the linear predictor of a Cox model of censoring on all the models' log odds"
    score = cox_score if has_several_models else "predicted risk"
    strata = f" within {follow_up.groups} groups of {score}" if follow_up.groups > 1 else ""
    competing = " Competing events counted as non-events." if follow_up.competing else ""
    time = "each horizon" if has_several_horizons else f"time {follow_up.horizon:g}"
    return (
        f"Outcomes were assessed at {time}, with inverse probability of "
        f"censoring weights from reverse Kaplan-Meier estimates{strata}. Variances allowed for the "
        f"estimation of the weights by the infinitesimal jackknife.{competing}"
    )
