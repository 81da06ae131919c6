"""The findings and notes of `monitor` for model versions."""

from collections.abc import Iterator, Sequence

from calcheck.messages.findings import format_sentence
from calcheck.messages.numbers import format_estimate
from calcheck.results.monitor_targets import ModelVersion, VersionComparison
from calcheck.results.notes import Note
from calcheck.text import format_list, quote_value


def describe_versions(versions: Sequence[ModelVersion]) -> str:
    """Return a sentence on which of `versions` are live and which are retired."""
    live = [f"{quote_value(v.name)} (since {v.start})" for v in versions if not v.retired]
    retired = [f"{quote_value(v.name)} (until {v.end})" for v in versions[::-1] if v.retired]
    sentence = f"Live: {format_list(live, max_count=4)}."
    return f"{sentence} Retired: {format_list(retired, max_count=3)}." if retired else sentence


def describe_version_comparison(comparison: VersionComparison) -> str:
    """Return two sentences on the differences of `comparison` in the Brier score and the AUC."""
    differences = comparison.differences
    first, second = quote_value(differences.first), quote_value(differences.second)
    conclusion = f"neither {first} nor {second} has a clearly better Brier score"
    if side := differences.brier.compare_to(0):
        conclusion = f"{first} has a {'better' if side < 0 else 'worse'} Brier score than {second}"
    patients = "the same" if comparison.paired else "unmatched"
    scope = f"for {quote_value(comparison.target)}, " if comparison.target else ""
    opening = f"{scope}on {patients} patients from {comparison.start} to {comparison.end}"
    return (
        f"{format_sentence(f'{opening}, {conclusion}')} {first} minus {second} is "
        f"{format_estimate(differences.brier, 4)} in that score and "
        f"{format_estimate(differences.auc, 3)} in AUC."
    )


def iter_version_findings(
    versions: Sequence[ModelVersion], comparisons: Sequence[VersionComparison]
) -> Iterator[Note]:
    """Yield a finding on `versions`, and one for each of `comparisons`."""
    yield Note("versions", describe_versions(versions))
    for comparison in comparisons:
        caveat = "" if comparison.paired else " A difference in case mix would also cause that."
        yield Note("versions_compared", describe_version_comparison(comparison) + caveat)


def build_uncharted_version_note(reason: str) -> Note:
    """Return the warning that a version has only feed alarms, because of `reason`."""
    return Note("target_uncharted", f"Only the feed could be monitored. {reason}", "warning")


def build_no_reference_note() -> Note:
    """Return the note of a version that has no usable rows in the reference period."""
    return Note(
        "version_without_reference",
        "The reference period has too few rows of this version, so its charts look for any "
        "departure from calibration.",
    )
