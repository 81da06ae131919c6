"""Selecting the groups whose sums can be published together.

A linear combination of the groups' sums is a weighted sum over rows. It discloses if the rows with
a nonzero weight belong to fewer than `MIN_PATIENT_COUNT` patients. So the question is whether the
span of the groups' indicator vectors contains such a vector.
"""

from itertools import product

import numpy as np

from calcheck.assessment.disclosure.cells import NO_GROUP, CellTable
from calcheck.assessment.disclosure.minimum_sizes import MIN_PATIENT_COUNT
from calcheck.stats.arrays import Floats, Ints, Mask, as_array

# Both lie far above rounding error, and far below the values that 0/1 matrices of this size give.
_EIGENVALUE_TOLERANCE, _WEIGHT_TOLERANCE = 1e-7, 1e-8
# More constraints in one step cost time, and rarely reduce the dimension further.
_MAX_CONSTRAINT_COUNT = 20_000


def select_safe_groups(
    table: CellTable, is_published: Mask, is_required: Mask, costs: Floats
) -> Mask:
    """Return `is_published` without small groups of `table`, and enough others to be safe.

    Groups in `is_required` are known in any case, so they cannot be withheld. Of the others, the
    one with the lowest of `costs` is withheld first.
    """
    if not table.is_in_small_cell.any():
        return is_published
    is_safe, complements = is_published & ~_mark_small_groups(table, len(costs)), []
    while len(candidates := _find_disclosing_groups(table, is_safe, is_required)):
        complements.append(candidates[costs[candidates].argmin()])
        is_safe[complements[-1]] = False
    # A later complement can make an earlier one redundant.
    for index in reversed(complements[:-1]):
        is_safe[index] = True
        is_safe[index] = not can_disclose(table, is_safe)
    return as_array(is_safe | (is_published & is_required))


def can_disclose(table: CellTable, is_published: Mask) -> bool:
    """Return whether a combination of the `is_published` groups isolates too few patients."""
    if (is_published & _mark_small_groups(table, len(is_published))).any():
        return True
    return bool(len(_find_disclosing_groups(table, is_published, np.zeros_like(is_published))))


def _mark_small_groups(table: CellTable, group_count: int) -> Mask:
    patient_counts = table.count_group_patients(group_count)
    return as_array((patient_counts > 0) & (patient_counts < MIN_PATIENT_COUNT))


def _find_disclosing_groups(table: CellTable, is_published: Mask, is_required: Mask) -> Ints:
    """Return the groups of one disclosing combination, other than those that are required.

    No published group may be small by itself.
    """
    groups = np.where(np.r_[is_published, False][table.group_indices], table.group_indices, -1)
    widest = int(np.argmax([len(np.unique(partition)) for partition in groups]))
    is_kept = ~_mark_nested_entries(groups, widest, len(is_published))
    kept = table.select_entries(is_kept)
    used, columns = np.unique(groups[:, is_kept], return_inverse=True)
    if not kept.is_in_small_cell.any() or used[-1] == NO_GROUP:
        return np.zeros(0, int)
    basis: Floats = np.eye(len(used))[:, used != NO_GROUP]
    basis = _restrict_basis(basis, columns[:, ~kept.is_in_small_cell])
    solution = _search_span(basis, columns, kept.patient_ids)
    if solution is None:
        return np.zeros(0, int)
    # The combination of least norm has no component such as "overall minus all of its parts".
    null_space = _restrict_basis(np.eye(len(used)), columns, used == NO_GROUP)
    coefficients = np.zeros(len(is_published) + 1)
    coefficients[used] = solution - null_space @ (null_space.T @ solution)
    nested = groups[:, ~is_kept]
    coefficients[nested[widest]] = -coefficients[nested].sum(axis=0)
    return np.flatnonzero((np.abs(coefficients[:-1]) > _WEIGHT_TOLERANCE) & ~is_required)


def _mark_nested_entries(groups: Ints, partition_index: int, group_count: int) -> Mask:
    """Mark the entries of each group of one partition that no other partition splits.

    Its coefficient can cancel those entries exactly, so neither it nor they need to be searched.
    That leaves almost nothing of a thousand periods.
    """
    group_indices = groups[partition_index]
    examples = np.zeros(group_count + 1, int)
    examples[group_indices] = np.arange(len(group_indices))
    is_split = np.zeros(group_count + 1, bool)
    is_split[group_indices[(groups != groups[:, examples[group_indices]]).any(axis=0)]] = True
    is_split[NO_GROUP] = True
    return as_array(~is_split[group_indices])


def _search_span(basis: Floats, columns: Ints, patient_ids: Ints) -> Floats | None:
    """Return coefficients in the span of `basis` that isolate too few patients, if any do.

    `columns` holds each entry's index into the coefficients, by partition. When the patients are
    divided into `MIN_PATIENT_COUNT` blocks, such a combination is zero on at least one block. So
    recursion into the subspace that is zero on each block is an exhaustive search.
    """
    # A random vector of a subspace is zero only where all of its vectors are.
    rng = np.random.default_rng(0)
    coefficients = basis @ rng.standard_normal(int(basis.shape[1]))
    is_nonzero = np.abs(coefficients[columns].sum(axis=0)) > _WEIGHT_TOLERANCE
    patients, ranks = np.unique(patient_ids[is_nonzero], return_inverse=True)
    if len(patients) < MIN_PATIENT_COUNT:
        return coefficients if len(patients) else None
    columns, blocks = columns[:, is_nonzero], rng.permutation(len(patients))[ranks]
    for block in range(MIN_PATIENT_COUNT):
        entries = np.flatnonzero(blocks % MIN_PATIENT_COUNT == block)
        entries = entries[:: len(entries) // _MAX_CONSTRAINT_COUNT + 1]
        subspace = _restrict_basis(basis, columns[:, entries])
        if (solution := _search_span(subspace, columns, ranks)) is not None:
            return solution
    return None


def _restrict_basis(basis: Floats, columns: Ints, is_zero: Mask | None = None) -> Floats:
    """Return an orthonormal basis of the combinations that are zero on the entries of `columns`.

    The coefficients that `is_zero` marks are constrained to zero too.
    """
    size = len(basis)
    gram = np.zeros((size, size)) if is_zero is None else np.diag(is_zero.astype(float))
    for first, second in product(columns, repeat=2):
        gram += np.bincount(first * size + second, minlength=size**2).reshape(size, size)
    eigenvalues, eigenvectors = np.linalg.eigh(basis.T @ gram @ basis)
    return as_array(basis @ eigenvectors[:, eigenvalues < _EIGENVALUE_TOLERANCE])
