"""Round risks to publish in place of those of single patients."""

import numpy as np

from calcheck.stats.arrays import Floats, as_array, minimum
from calcheck.stats.prediction_table import PredictionTable

_MAX_STEP = 0.001  # A tenth of a percentage point, as risks are printed.
# Tightly clustered predictions still get this many steps across their middle 90%.
_MIN_STEP_COUNT = 30
_MIN_STEP = 1e-12  # Near 1, floats are not much finer than this.


def round_for_disclosure(risks: Floats, table: PredictionTable) -> Floats:
    """Return `risks` rounded to the nearest step within the range of `table`.

    Steps are a tenth of a point, or the second digit of the distance to 0 or 1 if that is finer.
    """
    first, low, high, last = table.compute_quantiles(np.array([0, 0.05, 0.95, 1]))
    spread = (high - low) or (last - first)
    if not spread:
        return risks

    values = np.append([first, last], risks)
    step_size = minimum(minimum(values, 1 - values) / 10, spread / _MIN_STEP_COUNT)
    scale = 10 ** -np.floor(np.log10(step_size.clip(_MIN_STEP, _MAX_STEP)))
    steps = values * scale
    bounds = sorted([np.ceil(steps[0]) / scale[0], np.floor(steps[1]) / scale[1]])
    return as_array((np.rint(steps) / scale)[2:].clip(*bounds))
