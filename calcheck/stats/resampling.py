"""Cross-validation folds and bootstrap samples that keep a patient's rows together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calcheck import limits
from calcheck.progress import track_progress
from calcheck.stats.arrays import Floats, Ints, Mask
from calcheck.stats.design import Design

type _Column = Floats | Ints | Mask

# This many blocks estimate a variance to about 5%, which is below the resampling error.
_MAX_BLOCK_COUNT = 1000
# A long table of very many patients gets fewer blocks, but enough for the maximum fold count.
MIN_BLOCK_COUNT = 100
# Bounds the memory of splitting a table of counts to some tens of megabytes at a time.
_CHUNK_SIZE = 2_000_000
# 2^64 over the golden ratio, the multiplier of Knuth's multiplicative hashing.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class ResamplingBlocks:
    """Patients assigned at random to equal blocks, which are then resampled.

    A small sample has one patient in each block. In a large one the blocks are still independent
    and identically distributed, and a resample costs the same however many rows there are.
    """

    block_index: Ints
    block_count: int

    @classmethod
    def assign_patients(
        cls, design: Design, key_columns: Sequence[_Column], rng: np.random.Generator
    ) -> ResamplingBlocks:
        """Assign the patients of `design` to blocks with `rng`, and return the blocks.

        Patients are first sorted by a hash of `key_columns`, so the row order has no effect. A
        survey's sampling units are kept whole.
        """
        keys = _compute_row_keys(design, key_columns)
        if design.cluster is not None:
            keys, row_keys = np.zeros(design.cluster_count, np.uint64), keys
            np.add.at(keys, design.cluster, row_keys)
        block_count = min(design.cluster_count, _MAX_BLOCK_COUNT)
        block = np.empty(design.cluster_count, np.int16)
        block[np.argsort(keys, kind="stable")] = _draw_block_indices(len(keys), block_count, rng)
        return cls(block if design.cluster is None else block[design.cluster], block_count)

    def iter_folds(self, fold_count: int) -> Iterator[tuple[Ints, Ints]]:
        """Yield the training count of each block and the held-out rows, for `fold_count` folds."""
        fold = np.arange(self.block_count) % fold_count
        for held_out in track_progress(range(min(fold_count, self.block_count)), "Folds"):
            is_training = fold != held_out
            yield is_training.astype(int), np.flatnonzero(~is_training[self.block_index])

    def predict_out_of_fold(
        self, fold_count: int, predict: Callable[[Ints, Ints], Floats]
    ) -> Floats:
        """Return each row's prediction under cross-validation in `fold_count` folds (Stone 1974).

        `predict` takes one item of `iter_folds`, and returns the values for the held-out rows.
        """
        predictions = np.empty(len(self.block_index))
        for counts, held_out in self.iter_folds(fold_count):
            predictions[held_out] = predict(counts, held_out)
        return predictions

    def select_row_indices(self, counts: Ints) -> Ints:
        """Return the row indices of a resample that contains each block `counts` times."""
        return np.arange(len(self.block_index)).repeat(counts[self.block_index])

    def iter_bootstrap_counts(
        self, resample_count: int, rng: np.random.Generator
    ) -> Iterator[Ints]:
        """Yield the count of each block in `resample_count` bootstrap samples drawn with `rng`.

        This is the cluster bootstrap (Field and Welsh 2007), which takes patients as independent.
        """
        probabilities = np.full(self.block_count, 1 / self.block_count)
        for _ in track_progress(range(resample_count), "Resamples"):
            yield rng.multinomial(self.block_count, probabilities)


class SplitRows(NamedTuple):
    """A table of counts split by block: `patient_counts` patients from each of `row_indices`."""

    row_indices: Ints
    patient_counts: Floats
    blocks: ResamplingBlocks


def split_counts_into_blocks(
    design: Design, key_columns: Sequence[_Column], rng: np.random.Generator
) -> SplitRows:
    """Return the table of counts in `design`, with each row split among the blocks by `rng`.

    The assignment equals that of `ResamplingBlocks.assign_patients` on the expanded rows and
    `key_columns`. Above `limits.ROWS` patients, each row is split by one multinomial draw.
    """
    order = np.argsort(_compute_row_keys(design, key_columns), kind="stable")
    count = design.apply_counts()[order].astype(np.int64)
    if design.expanded_row_count <= limits.ROWS:
        block_count = min(design.expanded_row_count, _MAX_BLOCK_COUNT)
        block = _draw_block_indices(design.expanded_row_count, block_count, rng)
        pairs, sizes = _count_row_block_pairs(count, block, block_count)
    else:
        block_count = min(max(_CHUNK_SIZE // design.row_count, MIN_BLOCK_COUNT), _MAX_BLOCK_COUNT)
        sizes = rng.multinomial(count, np.full(block_count, 1 / block_count)).ravel()
        pairs = np.flatnonzero(sizes)
        sizes = sizes[pairs]
    rows, block = np.divmod(pairs, block_count)
    blocks = ResamplingBlocks(block.astype(np.int16), block_count)
    return SplitRows(order[rows], sizes.astype(float), blocks)


def _count_row_block_pairs(count: Ints, block: Ints, block_count: int) -> tuple[Ints, Ints]:
    """Return each distinct `row * block_count + block`, and its number of patients."""
    ends, chunk_counts = count.cumsum(), []
    for start in range(0, len(block), _CHUNK_SIZE):
        chunk = block[start : start + _CHUNK_SIZE]
        rows = np.searchsorted(ends, np.arange(start, start + len(chunk)), "right")
        chunk_counts.append(np.unique(rows * block_count + chunk, return_counts=True))
    pairs, sizes = map(np.concatenate, zip(*chunk_counts, strict=True))
    return pairs, sizes


def _draw_block_indices(patient_count: int, block_count: int, rng: np.random.Generator) -> Ints:
    block = np.resize(np.arange(block_count, dtype=np.int16), patient_count)
    rng.shuffle(block)
    return block


def _compute_row_keys(design: Design, key_columns: Sequence[_Column]) -> Ints:
    # Single precision hides the rounding that rescaling leaves in weights.
    weight = design.patient_weight
    return _hash_rows([*key_columns, *([] if weight is None else [weight.astype(np.float32)])])


def _hash_rows(columns: Sequence[_Column]) -> Ints:
    """Return a hash of each row. Distinct rows, and distinct sums of rows, rarely collide."""
    hashes = np.ones(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= column.astype(float).view(np.uint64)
        hashes *= _HASH_MULTIPLIER
        # Multiplying mixes only upward, so fold the top half down.
        hashes ^= hashes >> np.uint64(32)
    return hashes
