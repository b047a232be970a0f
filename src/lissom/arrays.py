"""Names for the array types in signatures, and the largest value that users' arrays may hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]

LARGEST_VALUE = 1e100  # sums of squares of larger numbers overflow
