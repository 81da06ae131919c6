"""The search for disclosing combinations agrees with an exhaustive one."""

import numpy as np
import pytest

from calcheck.assessment.disclosure.cells import build_cell_table
from calcheck.assessment.disclosure.span import can_disclose, select_safe_groups
from calcheck.stats.design import Design
from calcheck.stats.outcomes.counted import CountedDesign
from tests.assessment.disclosure.subtraction import find_disclosed_rows


def simulate_layout(seed):
    rng = np.random.default_rng(seed)
    row_count = rng.integers(25, 70)
    base = rng.integers(4, size=row_count)
    partitions, group_count = [np.zeros(row_count, int)], 1
    for _ in range(rng.integers(1, 4)):
        is_changed = rng.random(row_count) < rng.choice([0.03, 0.15, 0.6])
        codes = np.where(is_changed, rng.integers(4, size=row_count), base // rng.integers(1, 3))
        partitions.append(group_count + codes)
        group_count += 4
    patient_ids = rng.integers(30, size=row_count) if seed % 2 else np.arange(row_count)
    table = build_cell_table(Design.from_arrays(row_count, patient=patient_ids), partitions, [])
    masks = np.array([(np.array(partitions) == index).any(axis=0) for index in range(group_count)])
    return table, masks, patient_ids


@pytest.mark.slow
def test_the_selected_groups_are_safe_and_no_other_can_be_added():
    complement_count = 0
    for seed in range(60):
        table, masks, patient_ids = simulate_layout(seed)
        sizes = np.array([len(set(patient_ids[mask])) for mask in masks])
        is_overall = np.arange(len(masks)) == 0
        is_safe = select_safe_groups(table, sizes > 0, is_overall, sizes.astype(float))
        assert find_disclosed_rows(masks[is_safe], patient_ids, 4) is None, seed
        for index in np.flatnonzero(~is_safe & (sizes >= 5)):
            complement_count += 1
            is_extended = is_safe | (np.arange(len(masks)) == index)
            assert can_disclose(table, is_extended), seed
            assert find_disclosed_rows(masks[is_extended], patient_ids, 6) is not None, seed
    assert complement_count > 30


def test_a_table_of_counts_counts_its_patients():
    partitions = [np.zeros(3, int), np.array([1, 2, 3])]
    is_published = np.array([True, True, True, False])
    for last_count, expected in [(4.0, True), (5.0, False)]:
        design = CountedDesign.from_counts(np.array([900, 70, last_count]))
        assert can_disclose(build_cell_table(design, partitions, []), is_published) is expected
