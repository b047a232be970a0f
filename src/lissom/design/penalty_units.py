"""mgcv's scale for smoothing parameters, so that `sp=` and the reported values mean what they mean there."""

from math import prod

import numpy as np

from lissom.arrays import Floats
from lissom.bases import Basis, Film, Piecewise, Radial
from lissom.bases.basis import raw_values
from lissom.design.constraints import margins_of
from lissom.design.products import combine
from lissom.design.smooth import Smooth
from lissom.design.variables import Categorical, Numeric, Variable


def penalty_units(smooth: Smooth, count: int) -> Floats:
    """What a smoothing parameter of 1 multiplies each of the smooth's first `count` penalties by.

    mgcv gives each penalty the 1-norm of the largest squared absolute row sum of the model matrix.
    """
    probes = list(map(_probe, smooth.bases, smooth.covariates))
    sums = tuple(
        raw_values(basis.columns, points).sum(axis=0) for basis, points in zip(smooth.bases, probes, strict=True)
    )
    bases = margins_of(smooth, sums)
    spans = [np.abs(basis.at(points)).sum(axis=1).max() for basis, points in zip(bases, probes, strict=True)]
    rows = spans[-1] if smooth.stated.margins[0].basis == "sz" else prod(spans)
    if not smooth.bases:
        rows = prod(max(-v.low, v.high) or 1.0 for v in smooth.multipliers if v.name != str(smooth.stated.by))
    norms = [np.linalg.norm(root.T @ root, 1) or 1.0 for root in _roots(smooth, bases)]
    return np.append((rows or 1.0) ** 2 / np.array(norms), 1.0)[:count]


def _roots(smooth: Smooth, bases: list[Basis]) -> list[Floats]:
    """For each penalty, a root of a matrix that has its norm, and is often far smaller."""
    stated = smooth.stated
    if stated.kind in ("te", "ti"):
        return [basis.spectrum.root() for basis, fixed in zip(bases, stated.fixed, strict=True) if not fixed]
    _, spectrum, roots = combine(smooth, bases)
    if stated.margins[0].basis == "sz":
        return [bases[-1].spectrum.root()] * (len(roots) or 1)
    if stated.kind == "t2":
        return [np.ones((1, 1))] * len(spectrum.values)
    return list(roots or map(spectrum.root, range(len(spectrum.values))))


def _probe(basis: Basis, covariates: tuple[Variable, ...]) -> Floats:
    """Points that are spread like the rows, which a fitted model no longer has."""
    columns, first = basis.columns, covariates[0]
    if isinstance(first, Categorical):
        return np.arange(float(len(first.levels)))[:, None]
    if isinstance(columns, Radial):
        return columns.sites
    if isinstance(columns, Film):
        return columns.origin + columns.step * np.argwhere(columns.nodes >= 0)[:: 1 + len(columns.values) // 2000]
    if isinstance(columns, Piecewise) and isinstance(first, Numeric):
        breaks = columns.breaks.clip(first.low, first.high)
        places = np.linspace(0, len(breaks) - 1, (len(breaks) - 1) * max(200 // len(breaks), 1) + 1)
        return np.interp(places, np.arange(len(breaks)), breaks)[:, None]
    return np.arange(float(columns.width))[:, None]
