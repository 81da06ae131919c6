"""An independent search for linear combinations of published sums that isolate few patients.

It shares no code with the disclosure pass.
"""

from itertools import combinations

import numpy as np
from scipy.linalg import null_space

MIN_PATIENT_COUNT = 5


def collect_sums(part, is_member, risk):
    """Yield the rows and the number of events of each sum that an unweighted assessment gives."""
    if part.events is None:
        return
    yield is_member, part.events
    for benefit in part.net_benefit:
        if (per_100 := benefit.true_positives_per_100.estimate) is not None:
            yield is_member & (risk >= benefit.threshold), per_100 * part.n / 100
    if (risk_range := part.risk_range) and risk_range.events is not None:
        yield is_member & (risk >= risk_range.low) & (risk <= risk_range.high), risk_range.events


def collect_binned_sums(model, risk):
    """Yield the rows and events of each risk group and decision curve point of `model`."""
    ordered, start = np.r_[np.sort(risk), np.inf], 0
    for group in model.risk_groups:
        yield (risk >= ordered[start]) & (risk < ordered[start + group.n]), group.events
        start += group.n
    if curve := model.decision_curve:
        for threshold, benefit in zip(curve.threshold, curve.model, strict=True):
            # Net benefit is (TP - (flagged - TP) * odds) / n.
            odds, is_flagged = threshold / (1 - threshold), risk >= threshold
            yield is_flagged, (benefit * model.n + is_flagged.sum() * odds) / (1 + odds)


def collect_histogram_sums(model, risk):
    """Yield the rows and events below each edge at which the event rate changes."""
    histogram = model.distribution
    events, non_events = np.array(histogram.events), np.array(histogram.non_events)
    nonempty = np.flatnonzero(events + non_events)
    ratio = events[nonempty] / (events + non_events)[nonempty]
    for index in nonempty[1:][~np.isclose(ratio[1:], ratio[:-1])]:
        is_below = risk < histogram.edges[index]
        yield is_below, events[:index].sum() * model.events


def check_sums(sums, outcome):
    """Return the masks of `sums`, having checked that the result really gave those numbers."""
    masks, event_counts = map(np.array, zip(*sums, strict=True))
    np.testing.assert_allclose(masks @ np.asarray(outcome, float), event_counts, atol=1e-6)
    return masks


def find_disclosed_rows(masks, patient_ids=None, max_cell_count=3):
    """Return rows of too few patients that a linear combination of `masks` isolates, or None."""
    patient_ids = np.arange(masks.shape[1]) if patient_ids is None else np.asarray(patient_ids)
    patterns, cell_ids = np.unique(masks, axis=1, return_inverse=True)
    kernel = null_space(patterns.astype(float))
    patients = [set(patient_ids[cell_ids == index]) for index in range(patterns.shape[1])]
    small = [index for index, ids in enumerate(patients) if len(ids) < MIN_PATIENT_COUNT]
    for size in range(1, max_cell_count + 1):
        for cells in combinations(small, size):
            if len(set().union(*(patients[index] for index in cells))) >= MIN_PATIENT_COUNT:
                continue
            rows = kernel[list(cells)]
            if np.linalg.eigvalsh(rows @ rows.T)[0] < 1e-12:
                return np.flatnonzero(np.isin(cell_ids, cells))
    return None
