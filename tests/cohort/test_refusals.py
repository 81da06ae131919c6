"""A mistaken input is refused with its fix, and never becomes a plausible number."""

import numpy as np
import pandas as pd
import pytest

import calcheck

Y, P = [0, 1, 0, 1, 1, 0], [0.1, 0.8, 0.4, 0.3, 0.6, 0.2]


@pytest.mark.parametrize(
    ("outcome", "prediction", "settings", "pattern"),
    [
        ([1, 2] * 3, P, {}, "event=1 or event=2"),
        ([-1, 1] * 3, P, {}, "event=-1 or event=1"),
        (["dead", "alive"] * 3, P, {"event": "died"}, "no events"),
        (Y, P, {"event": 2}, "no events"),
        ([0, 1, 2] * 2, P, {"event": 1}, "competing=2"),
        ([0, 1, 9] * 2, P, {}, "missing=9"),
        (np.arange(30.5), np.full(31, 0.5), {}, "follow_up="),
        ([1] * 6, P, {}, "only events"),
        ([None] * 6, P, {}, "no usable rows"),
        (Y, [10, 80, 40, 30, 0.5, 20], {}, "scale='percent'"),
        (Y, [-2.0, 1.4, -0.4, -0.8, 0.4, -1.3], {}, "scale='logit'"),
        (Y, [*P[:5], -1], {}, "missing=-1"),
        (Y, [*P[:5], 999], {}, "missing=999"),
        ([*Y * 5, None], [0.2, 0.4, 0.33] * 10 + [9.3], {}, "a row of totals"),
        (Y, [10, 80, 40, 30, 60, 999], {"scale": "percent"}, "missing=999"),
        (Y, [-2.0, 1.4, -0.4, -0.8, 0.4, -99], {"scale": "logit"}, "missing=-99"),
        (Y, [*P[:5], 1.001], {}, r"'1.001' \(position 5\)"),
        (Y, [*P[:5], np.inf], {}, "inf"),
        (Y, Y, {}, "class labels"),
        (Y, Y, {"scale": "percent"}, "class labels"),
        (Y, [-1, 1] * 3, {}, "class labels"),
        (Y, ["True", "False"] * 3, {}, "class labels"),
        (Y, ["10%", "0.8", "40%", "30%", "60%", "20%"], {}, "mixes percentages"),
        (Y, [*P[:5], "not done"], {}, "missing='not done'"),
        (Y, [*P[:5], "<0.01"], {}, "bounds in place of numbers"),
        (Y, [*P[:5], "0_1"], {}, "should hold numbers"),
        (Y, np.c_[P, P], {}, "predict_proba"),
        (Y, P[:5], {}, "differ in length"),
        (pd.Series(Y), pd.Series(P)[::-1], {}, "different orders"),
        (Y, P, {"weight": [1, 1, 1, 1, 1, -9]}, "negative"),
        (Y, P, {"weight": ["1,200", "900"] * 3}, "decimal="),
        (Y, P, {"id": [7] * 6}, "one value"),
        (Y, P, {"treshold": 0.1}, "Did you mean 'threshold'"),
        (Y, P, {"threshold": 10}, "write 0.1"),
    ],
)
def test_refusals_name_the_fix(outcome, prediction, settings, pattern):
    with pytest.raises(calcheck.CalcheckError, match=pattern):
        calcheck.assess(outcome, prediction, **settings)
