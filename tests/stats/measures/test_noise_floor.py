"""The ICI that noise alone gives."""

import numpy as np
import pytest

import calcheck
from tests.support import simulate


@pytest.mark.slow
def test_noise_floor_equals_the_mean_ici_of_a_calibrated_model():
    _, risk = simulate(300)
    rng = np.random.default_rng(5)
    results = [calcheck.assess(rng.random(300) < risk, risk, draws=200) for _ in range(100)]
    mean_ici = np.mean([result.metrics.ici.estimate for result in results])
    assert results[0].ici_noise_floor == pytest.approx(mean_ici, rel=0.12)
    assert sum(result.metrics.ici.lower == 0 for result in results) >= 93
