"""Recognising patient numbers that start again at each site."""

import re
from dataclasses import replace

import numpy as np

from calcheck.cohort.detectors.base import Evidence
from calcheck.cohort.detectors.intraclass import compute_column_icc
from calcheck.readers.column_spec import normalise_name
from calcheck.readers.table import Column, ColumnData, ColumnKind
from calcheck.stats.arrays import Ints

_SITE_NAME = re.compile("site|cent(re|er)|hosp|clinic(?!ian|al)|facility|practice|trial|^study$")
_MAX_CANDIDATES = 3  # Each is read in full.
_MAX_SCREENED_ROWS = 200_000
_MIN_SHARED_PROPORTION = 0.7  # Of the other sites' numbers, at the largest site.
_MAX_ICC = 0.25  # The predictions for one patient at several sites agree far more.


def find_numbering_site(patient_id: Column, evidence: Evidence) -> Column | None:
    """Return the column of `evidence` within whose sites `patient_id` numbers patients, if any."""
    centre_names = {column.name for column in evidence.columns.get("centre", ())}
    indices = [
        index
        for index, name in enumerate(evidence.list_candidate_names())
        if name != patient_id.name
        and (name in centre_names or _SITE_NAME.search(normalise_name(name)))
    ][:_MAX_CANDIDATES]
    keys = patient_id.cells.keys[:_MAX_SCREENED_ROWS]
    if not indices or len(np.unique(keys)) == len(patient_id.cells.keys):
        return None
    requests = [(index, ColumnKind.PROFILE) for index in indices]
    for index, sites in zip(indices, evidence.table.read_columns(requests, len(keys)), strict=True):
        site_codes = np.unique(np.where(sites.keys, sites.keys, sites.numbers), return_inverse=True)
        if len(sites.keys) == len(keys) and _is_renumbered(keys, site_codes[1], evidence):
            return evidence.read_columns([index], ColumnKind.KEYS)[0]
    return None


def qualify_by_site(patient_id: Column, site: Column) -> Column:
    """Return `patient_id` with keys that differ between the values of `site`."""
    keys = patient_id.cells.keys
    # Large odd multipliers spread neighbouring numbers, and the last bit reserves key 0.
    hashed = keys * np.uint64(0x9E3779B97F4A7C15) + site.cells.keys * np.uint64(0xC2B2AE3D27D4EB4F)
    combined = hashed | np.uint64(1)
    cells = ColumnData(patient_id.cells.numbers, np.where(keys == 0, keys, combined))
    return replace(patient_id, cells=cells)


def _is_renumbered(keys: Ints, site_codes: Ints, evidence: Evidence) -> bool:
    """Return whether the sites share most `keys`, although the rows of a key are unrelated."""
    id_codes = np.unique(keys, return_inverse=True)[1]
    rows = np.unique(id_codes * (site_codes.max() + 1) + site_codes, return_index=True)[1]
    ids, sites = id_codes[rows], site_codes[rows]
    is_largest = sites == np.bincount(sites).argmax()
    if is_largest.all():
        return False
    if np.isin(ids[~is_largest], ids[is_largest]).mean() < _MIN_SHARED_PROPORTION:
        return False
    roles = "outcome", "prediction"
    columns = (column for role in roles for column in evidence.columns.get(role, ()))
    return all(compute_column_icc(c.cells.select_rows(rows), ids) < _MAX_ICC for c in columns)
