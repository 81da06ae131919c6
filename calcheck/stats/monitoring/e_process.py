"""An e-process for a change at an unknown time: a weighted Shiryaev-Roberts statistic.

With the likelihood ratio `L_t` of step t and start weights `w_t`, `M_t = (M_{t-1} + w_t) L_t`. If
no `L_t` has a conditional mean above 1, and the weights of all charts and steps sum to at most 1,
the probability that any chart ever reaches `1 / alpha` is at most alpha (Ville's inequality).
"""

import numpy as np

from calcheck.stats.arrays import Floats, Ints, as_array

# Half of the start weight is spent within this many days.
_MEDIAN_START_DAYS = 730
# The first step has the weight of this many days, since a model is often wrong from the start.
_FIRST_STEP_DAYS = 30


def compute_log_start_weights(day_numbers: Ints) -> Floats:
    """Return the log prior probability that a change starts at each of the steps.

    `day_numbers` are the steps' strictly increasing dates, in days from any origin. A weight
    depends on no later step, and the weights sum to less than 1.
    """
    elapsed_days = np.r_[0, day_numbers - day_numbers[:1] + _FIRST_STEP_DAYS]
    return as_array(np.log(-np.diff(_MEDIAN_START_DAYS / (_MEDIAN_START_DAYS + elapsed_days))))


def compute_log_evidence(log_ratios: Floats, log_start_weights: Floats) -> Floats:
    """Return `log M_t` along the last axis of the finite log likelihood ratios `log_ratios`.

    `log_start_weights` broadcasts against them, and is `-inf` where no change may start.
    """
    cumulative = log_ratios.cumsum(axis=-1)
    starts = log_start_weights - (cumulative - log_ratios)
    return as_array(cumulative + np.logaddexp.accumulate(starts, axis=-1))


def find_change_start(log_ratios: Floats, log_start_weights: Floats) -> int:
    """Return the index of the most probable start of a change that lasts to the last step.

    `log_ratios` is indexed by alternative and step, and `log_start_weights` broadcasts against it.
    """
    remaining = log_ratios[:, ::-1].cumsum(axis=1)[:, ::-1]
    return int(np.logaddexp.reduce(remaining + log_start_weights, axis=0).argmax())
