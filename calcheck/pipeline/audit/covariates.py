"""The trends and residual profiles of an audit, named by their covariates."""

from collections.abc import Sequence

import numpy as np

from calcheck.assessment.disclosure.audit import SubgroupMasks, protect_profiles
from calcheck.assessment.imputations.assessment import ScoredCohort
from calcheck.results.audit import AuditTrend, ResidualPoint, ResidualProfile
from calcheck.stats.arrays import Ints
from calcheck.stats.design import Design, count_selected_rows
from calcheck.stats.search.features import Condition, Feature
from calcheck.stats.search.findings import Profile, TrendFinding


def describe_trend(trend: TrendFinding, features: Sequence[Feature]) -> AuditTrend:
    """Return `trend` under the name of its column among `features`."""
    return AuditTrend(
        column=features[trend.feature_index].name,
        shape=trend.shape,
        low=trend.low,
        high=trend.high,
        odds_ratio=trend.odds_ratio,
    )


def describe_profiles(
    profiles: Sequence[Profile],
    features: Sequence[Sequence[Feature]],
    masks: SubgroupMasks,
    imputations: Sequence[ScoredCohort],
) -> list[ResidualProfile]:
    """Return the points of `profiles` that can be published beside the subgroups of `masks`.

    `features` holds the columns of each of `imputations`.
    """
    designs = [imputation.cohort.design for imputation in imputations]
    described = [_describe_profile(profile, features[0], designs[0]) for profile in profiles]
    codes = [[_encode_points(profile, columns) for columns in features] for profile in profiles]
    return protect_profiles(described, codes, masks, designs)


def _describe_profile(
    profile: Profile, features: Sequence[Feature], design: Design
) -> ResidualProfile:
    feature = features[profile.feature_index]
    points = [
        ResidualPoint(
            label=_format_label(point.condition, feature),
            value=point.value,
            n=count_selected_rows(point.rows, design.count),
            odds_ratio=point.odds_ratio,
        )
        for point in profile.points
    ]
    return ResidualProfile(column=feature.name, points=points)


def _encode_points(profile: Profile, features: Sequence[Feature]) -> Ints:
    """Return each row's index in the points of `profile`, or -1."""
    values = features[profile.feature_index].values
    codes = np.full(len(values), -1, np.int32)
    for index, point in enumerate(profile.points):
        codes[point.condition.match_values(values)] = index
    return codes


def _format_label(condition: Condition, feature: Feature) -> str:
    """Return the categories or the range of `condition`, without the name of `feature`."""
    match condition.category_indices, condition.lower, condition.upper:
        case None, None, None:
            parts = ["not missing"]
        case None, None, upper:
            parts = [f"below {upper:.12g}"]
        case None, lower, None:
            parts = [f"{lower:.12g} or more"]
        case None, lower, upper:
            parts = [f"{lower:.12g} to below {upper:.12g}"]
        case indices, _, _:
            parts = [(feature.categories or [])[index] for index in indices or ()]
    return ", ".join([*parts, "missing"] if condition.includes_missing else parts)
