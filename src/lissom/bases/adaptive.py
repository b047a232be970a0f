"""Adaptive smooths: a penalty on second differences, whose weight is itself a spline (Wood 2017, section 5.3.5)."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from lissom.arrays import Floats
from lissom.bases.basis import Basis, Request, Spectrum, orthonormal
from lissom.bases.cubic import cubic, cyclic_cubic
from lissom.bases.pspline import cyclic_pspline, pspline
from lissom.errors import InputError

_CURVES = {"ps": pspline, "cr": cubic, "cp": cyclic_pspline, "cc": cyclic_cubic}


def adaptive(request: Request) -> Basis:
    """Of one covariate. The penalties are weighted sums of the same squared differences, so diagonal in those."""
    (k,) = request.sizes(1, "variable")
    curve = _curve(replace(request, k=k), default_k=40)
    size = curve.to_raw.shape[1]
    if size < 3:
        return curve
    (count,) = weight_counts(request.label, [size], request.m)
    if count == 2:
        weights = np.column_stack([np.ones(size - 2), np.arange(1, size - 1) / size])
    else:
        weights = _weights(size - 2, count, degree=min(count - 1, 3), is_cyclic=request.xt.get("bs") in ("cp", "cc"))
    lines = orthonormal(np.vander(np.arange(float(size)), 2, increasing=True))
    bends = np.linalg.pinv(np.diff(np.eye(size), 2, axis=0))
    return replace(curve, spectrum=Spectrum(np.hstack([lines, bends]), np.pad(weights.T, [(0, 0), (2, 0)])))


def surface_margins(request: Request) -> list[Basis]:
    """Of two covariates: the bases whose products it is made of."""
    margins = []
    for axis, k in enumerate(request.sizes(2, "variable")):
        values, knots = np.unique(request.points[:, axis]), None if request.knots is None else request.knots[:, axis]
        margins.append(_curve(replace(request, points=values[:, None], counts=None, k=k, knots=knots), default_k=15))
        if margins[-1].to_raw.shape[1] < 3:
            raise request.error(f"{request.names[axis]!r} has too few distinct values")
    return margins


def surface_penalties(sizes: Sequence[int], counts: Sequence[int]) -> tuple[tuple[Floats, ...], Floats]:
    """Their roots, and their null space. Unweighted, they are a thin plate's penalty on the grid of coefficients."""
    same, bend = [np.eye(size) for size in sizes], [np.diff(np.eye(size), 2, axis=0) for size in sizes]
    slope, inner = [(each[2:] - each[:-2]) / 2 for each in same], slice(1, -1)
    differences = np.vstack([np.kron(bend[0], same[1]), np.kron(same[0], bend[1]), 2**0.5 * np.kron(*slope)])
    first, second = (_weights(size, count, degree=min(count - 1, 2)) for size, count in zip(sizes, counts, strict=True))
    weights = np.vstack(
        [np.kron(first[inner], second), np.kron(first, second[inner]), np.kron(first[inner], second[inner])]
    )
    roots = tuple((np.sqrt(weight)[:, None] * differences)[weight > 0] for weight in weights.T)
    return roots, np.column_stack([np.ones(prod(sizes)), *np.indices(sizes).reshape(2, -1)])


def weight_counts(label: str, sizes: Sequence[int], m: Sequence[float | None] | None) -> list[int]:
    """How many functions the penalty's weight has along each covariate."""
    given = list(m or [None]) * (len(sizes) if len(m or [None]) == 1 else 1)
    usual, limits = 5 if len(sizes) == 1 else 3, [max(size - 3, 1) for size in sizes]
    if len(given) != len(sizes) or any(
        n not in (None, *range(1, most + 1)) for n, most in zip(given, limits, strict=True)
    ):
        raise InputError(
            f"{label}: m counts smoothing parameters along a variable, from 1 to {min(limits)} for this k."
        )
    return [int(n or min(usual, most)) for n, most in zip(given, limits, strict=True)]


def _curve(request: Request, default_k: int) -> Basis:
    has_knots = request.knots is not None and len(request.knots) > 2
    build = _CURVES[request.choice("bs", "ps", _CURVES)]
    return build(replace(request, m=None, default_k=None if has_knots else default_k))


def _weights(length: int, count: int, degree: int, *, is_cyclic: bool = False) -> Floats:
    """`count` B-splines at `length` even steps."""
    if count == 1:
        return np.ones((length, 1))
    steps = np.arange(float(length))[:, None]
    request = Request("", steps, None, count, None, (degree - 1, 0), steps[[0, -1], 0] if is_cyclic else None)
    return np.maximum((cyclic_pspline if is_cyclic else pspline)(request).at(steps), 0)
