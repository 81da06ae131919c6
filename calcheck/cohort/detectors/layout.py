"""Detecting, from the content of all spare columns, rows that are not one patient each."""

from calcheck.cohort.detectors.aggregates import describe_undeclared_counts
from calcheck.cohort.detectors.base import Ask, Decision, Detector, Evidence, Pass
from calcheck.cohort.detectors.sample import RowSample
from calcheck.cohort.detectors.splits import describe_split
from calcheck.cohort.detectors.stacks import describe_stack
from calcheck.readers.joined import format_event_time_name, format_key_name


def _match_spare_columns(evidence: Evidence) -> list[int]:
    if not evidence.outcome:
        return []
    names = evidence.list_candidate_names(lambda role: role != "by")
    settings = evidence.settings
    declared = {
        settings.model_column,
        format_key_name(settings),
        format_event_time_name(settings),
        "",
    }
    return [index for index, name in enumerate(names) if name not in declared]


def _decide(indices: list[int], evidence: Evidence) -> Decision:
    sample = RowSample.read(evidence, indices)
    message = describe_split(sample) or describe_undeclared_counts(sample) or describe_stack(sample)
    return Ask(message) if message else Pass()


LAYOUT: Detector = Detector("rows", _match_spare_columns, _decide)
