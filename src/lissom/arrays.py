"""Names for the array types in signatures, and the limits of what users' arrays may hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]

LARGEST_VALUE = 1e100  # sums of squares of larger numbers overflow
NARROWEST_RANGE = 1e-100  # and those of smaller differences vanish
