"""The result of an internal validation, and the measures that it corrects."""

from dataclasses import dataclass

from calcheck.results.assessment import Assessment, format_key_metrics
from calcheck.results.notes import Note
from calcheck.stats.instability import Instability
from calcheck.stats.measures.declaration import Measure
from calcheck.stats.measures.registry import Metrics, get_measures


@dataclass(frozen=True, kw_only=True)
class InternalValidation:
    """`metrics` come from `cross_validated` predictions, or are corrected by the bootstrap."""

    design: str
    apparent: Assessment
    metrics: Metrics
    optimism: dict[str, float | None]
    cross_validated: Assessment | None
    notes: list[Note]
    instability: Instability | None = None

    def __repr__(self) -> str:
        parts = self.design, self.apparent.counts, format_key_metrics(self.metrics)
        return f"<calcheck validate_internally: {'; '.join(parts)}>"


def select_corrected_measures(metrics: Metrics) -> dict[str, Measure]:
    """Return the measures of `metrics` that have an optimism, by key."""
    # The bootstrap would count a distance's noise as optimism. The null model has no optimism.
    return {
        key: measure
        for key, measure in get_measures(metrics).items()
        if measure.ideal is not None and not measure.is_distance
    }
