"""The NumPy array types, and NumPy functions under signatures that mypy checks quickly."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]

# mypy infers an argument again for each overload of the function that takes it. These functions
# have dozens of overloads, so one nested call under NumPy's own signatures can take a minute.
as_array: Callable[[object], NDArray[Any]] = np.asarray
maximum: Callable[..., NDArray[Any]] = np.maximum
minimum: Callable[..., NDArray[Any]] = np.minimum
