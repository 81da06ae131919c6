"""Estimation for many groups at once, which avoids the Python overhead of one fit per group."""

from collections.abc import Iterable, Iterator, Sequence

from calcheck.stats.measures.declaration import EstimationContext
from calcheck.stats.measures.registry import MEASURES
from calcheck.stats.numerics import BLOCK_SIZE


def iter_precomputed(contexts: Iterable[EstimationContext]) -> Iterator[EstimationContext]:
    """Yield `contexts` in order, after running each measure's `precompute` on batches of them.

    They must share one confidence level. A batch ends at `BLOCK_SIZE` rows, which bounds memory.
    """
    batch, row_count = [], 0
    for context in contexts:
        batch.append(context)
        row_count += context.sample.design.row_count
        if row_count >= BLOCK_SIZE:
            yield from _precompute_batch(batch)
            batch, row_count = [], 0
    yield from _precompute_batch(batch)


def _precompute_batch(contexts: Sequence[EstimationContext]) -> Sequence[EstimationContext]:
    estimable = [context for context in contexts if context.sample.outcome.is_estimable]
    for measure in MEASURES.values():
        eligible = [context for context in estimable if measure.has_limits(context.sample.design)]
        if measure.precompute and len(eligible) > 1:
            measure.precompute(eligible)
    return contexts
