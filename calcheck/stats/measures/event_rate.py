"""The observed risk in a whole sample."""

import numpy as np

from calcheck.stats.estimate import Estimate
from calcheck.stats.intervals import compute_wilson_limits
from calcheck.stats.sample import Sample


def estimate_event_rate(sample: Sample, *, confidence_level: float) -> Estimate:
    """Return the weighted event rate of `sample`, with Wilson's limits at `confidence_level`."""
    design, rate = sample.design, min(sample.event_rate, 1)
    if known_rate := design.known_rate:
        return Estimate.from_values(known_rate, known_rate, known_rate)
    variance = sample.compute_standard_error(sample.estimate_mean_by_outcome(1, 0)) ** 2
    lower, upper = compute_wilson_limits(
        np.array([rate]),
        np.array([variance]),
        sample_size=design.effective_patient_count,
        critical_value=design.compute_critical_value(confidence_level),
    )
    return Estimate.from_values(rate, lower[0], upper[0])
