"""How an update is named and stored, for the statistics and the results alike."""

from typing import Literal

type FittedMethod = Literal[
    "none",
    "intercept",
    "logistic",
    "beta",
    "spline",
    "isotonic",
    "revision",
    "multicalibration",
    "temperature",
    "matrix",
    "cox",
]
type Parameters = dict[str, float | list[float]]
