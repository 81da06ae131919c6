"""Disclosure of the joint measures, which are sums of the targets' own."""

from collections.abc import Sequence
from dataclasses import replace

from calcheck.messages.disclosure import JOINT_WITHHELD
from calcheck.results.targets import JointAssessment, JointMetrics, TargetAssessments, TargetResult


def protect_joint_measures[T: TargetAssessments](assessments: T) -> T:
    """Return `assessments` without joint measures for rows whose totals a target withholds."""
    targets = [target for target in assessments.targets if target.kind != "top_class"]
    withheld = {
        model.name for target in targets for model in target.models if model.mean_prediction is None
    }
    joint = [
        JointAssessment(name=model.name, notes=[JOINT_WITHHELD])
        if model.name in withheld
        else _protect_subgroups(model, targets)
        for model in assessments.joint
    ]
    comparisons = [
        replace(entry, metrics=JointMetrics()) if {entry.first, entry.second} & withheld else entry
        for entry in assessments.joint_comparisons
    ]
    return replace(assessments, joint=joint, joint_comparisons=comparisons)


def _protect_subgroups(joint: JointAssessment, targets: Sequence[TargetResult]) -> JointAssessment:
    withheld = {
        (group.column, group.level)
        for target in targets
        for model in target.models
        for group in model.subgroups
        if model.name == joint.name and group.events is None
    }
    subgroups = [
        replace(group, metrics=JointMetrics(), notes=[JOINT_WITHHELD])
        if (group.column, group.level) in withheld
        else group
        for group in joint.subgroups
    ]
    return replace(joint, subgroups=subgroups)
