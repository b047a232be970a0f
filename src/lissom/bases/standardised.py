"""A number in ridge(): one function, in standard deviations from its mean, whose coefficient is penalised."""

import numpy as np

from lissom.bases.basis import Basis, Spectrum
from lissom.bases.piecewise import Piecewise


def standardised(mean: float, sd: float) -> Basis:
    """A constant, whose sd is 0, gives a function that is zero everywhere."""
    breaks = np.array([mean, mean + (sd or max(abs(mean), 1.0))])
    table = np.array([[0.0, 1.0], [0.0, 1.0], [1.0, 1.0]])[:, :, None] * (sd > 0)
    columns = Piecewise(breaks, table, np.zeros(3, np.int32), width=1)
    return Basis(columns, np.eye(1), Spectrum(np.eye(1), np.ones((1, 1))), needs_centring=False)
