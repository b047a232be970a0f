"""Splines on the sphere, of latitude and longitude in degrees (Wahba 1981)."""

import numpy as np

from lissom.bases.basis import Basis, Request, raw_values
from lissom.bases.kernels import Kernel, Power, Spherical
from lissom.bases.low_rank import constrained, penalised, representative_points, size_and_knots
from lissom.bases.radial import Radial


def sphere(request: Request) -> Basis:
    """Orders -1 and -2 are Duchon splines of the surrounding space, with second and first derivatives."""
    order, *others = request.orders(-2, 4) or (0,)
    if others or order is None:
        raise request.error("m must be one whole number")
    if (latitude := max(request.values[[0, -1]], key=abs)) and abs(latitude) > 90:
        raise request.error(f"its first variable is the latitude in degrees, from -90 to 90, but holds {latitude:g}")
    size, knots = size_and_knots(request, default=50, nullity=4 if order == -1 else 1)
    kernel: Kernel = Spherical(order) if order >= 0 else Power(3 + order)
    columns, penalty = constrained(Radial.at(knots, None, kernel, order=2 if order == -1 else 1), size)
    sample, shares = representative_points(request)
    values = raw_values(columns, sample)
    scales = np.sqrt(shares @ (values - shares @ values) ** 2)
    scales[len(penalty)] = 1
    return penalised(columns, penalty, scales)
