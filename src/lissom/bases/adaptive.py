"""Adaptive smooths: a penalty on second differences, whose weight is itself a spline (Wood 2017, section 5.3.5)."""

from dataclasses import replace

import numpy as np

from lissom.arrays import Floats
from lissom.bases.basis import Basis, Request, Spectrum, orthonormal
from lissom.bases.cubic import cubic, cyclic_cubic
from lissom.bases.pspline import cyclic_pspline, pspline

_CURVES = {"ps": pspline, "cr": cubic, "cp": cyclic_pspline, "cc": cyclic_cubic}
_MOST_WEIGHTS = 50


def adaptive(request: Request) -> Basis:
    """Each penalty is a weighted sum of the same squared differences, so in those all are diagonal."""
    name = request.choice("bs", "ps", _CURVES)
    given = request.knots is not None and len(request.knots) > 2
    curve = _CURVES[name](replace(request, m=None, default_k=None if given else 40))
    size = curve.to_raw.shape[1]
    if size < 3:
        return curve
    count, *others = request.orders(1, _MOST_WEIGHTS) or (None,)
    if others or (count or 0) >= size - 2 > 1:
        raise request.error(f"m is the number of smoothing parameters, which must be under {size - 2}")
    count = count or max(min(5, size - 3), 1)
    if count == 2:
        weights = np.column_stack([np.ones(size - 2), np.arange(1, size - 1) / size])
    else:
        weights = _weights(size - 2, count, degree=min(count - 1, 3), is_cyclic=name in ("cp", "cc"))
    lines = orthonormal(np.vander(np.arange(float(size)), 2, increasing=True))
    bends = np.linalg.pinv(np.diff(np.eye(size), 2, axis=0))
    return replace(curve, spectrum=Spectrum(np.hstack([lines, bends]), np.pad(weights.T, [(0, 0), (2, 0)])))


def _weights(length: int, count: int, degree: int, *, is_cyclic: bool = False) -> Floats:
    """`count` B-splines at `length` even steps."""
    if count == 1:
        return np.ones((length, 1))
    steps = np.arange(float(length))[:, None]
    request = Request("", steps, None, count, None, (degree - 1, 0), steps[[0, -1], 0] if is_cyclic else None)
    return np.maximum((cyclic_pspline if is_cyclic else pspline)(request).at(steps), 0)
