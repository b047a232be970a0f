"""How a smooth's margins combine into its functions and their penalties, before any constraint."""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.bases import Basis, Spectrum
from lissom.bases.adaptive import surface_penalties, weight_counts
from lissom.bases.basis import diagonalise
from lissom.design.limits import check_overlap_size
from lissom.design.smooth import Smooth


class Product(NamedTuple):
    """If there are `roots`, the penalties are R'R for each of them, and `spectrum` is that of their sum."""

    to_raw: Floats
    spectrum: Spectrum
    roots: tuple[Floats, ...] = ()


def combine(smooth: Smooth, bases: Sequence[Basis]) -> Product:
    if not bases:
        return Product(np.ones((1, 1)), Spectrum(np.ones((1, 1)), np.ones((1, 1))))
    stated = smooth.stated
    if len(bases) == 1 and stated.kind != "t2":
        return Product(bases[0].to_raw, bases[0].spectrum, bases[0].roots)
    to_raw, spectra = _kron([basis.to_raw for basis in bases]), [basis.spectrum for basis in bases]
    if stated.kind == "t2":
        return _by_component(to_raw, smooth, spectra)
    if stated.margins[0].basis == "sz":
        return _deviations(to_raw, smooth, bases)
    if stated.margins[0].basis == "ad":
        sizes = [basis.to_raw.shape[1] for basis in bases]
        counts = weight_counts(smooth.label, sizes, stated.margins[0].m)
        check_overlap_size(prod(counts), prod(sizes), smooth.label)
        roots, null = surface_penalties(sizes, counts)
        return Product(to_raw, diagonalise(np.vstack(roots), null), roots if len(roots) > 1 else ())
    return Product(to_raw, _along_each(spectra))


def _along_each(margins: list[Spectrum]) -> Spectrum:
    """te() and ti(): each margin's penalty, summed over the coefficients of the others."""
    ones = [np.ones(margin.values.shape[1]) for margin in margins]
    values = [_kron([*ones[:j], margin.values[0], *ones[j + 1 :]]) for j, margin in enumerate(margins)]
    return Spectrum(_kron([margin.vectors for margin in margins]), np.array(values))


def _by_component(to_raw: Floats, smooth: Smooth, margins: list[Spectrum]) -> Product:
    """t2(): a ridge penalty on each product of penalised and unpenalised parts, in mgcv's order."""
    stated, parts = smooth.stated, []
    for (ridge,) in (margin.values for margin in margins):
        free = list(np.eye(len(ridge))[ridge == 0]) if stated.full else [1 - ridge]
        parts.append({True: [ridge], False: free})
    penalties, kept = [], np.zeros(to_raw.shape[1], bool)
    for bends in (pattern[::-1] for pattern in product((True, False), repeat=len(margins))):
        if stated.orders is None or sum(bends) in stated.orders:
            for component in map(_kron, product(*(part[bend] for part, bend in zip(parts, bends, strict=True)))):
                kept |= component > 0
                penalties += [component] * (any(bends) and bool(component.any()))
    values = np.reshape(penalties, (len(penalties), len(kept)))[:, kept]
    return Product(to_raw[:, kept], Spectrum(np.eye(kept.sum()), values))


def _deviations(to_raw: Floats, smooth: Smooth, bases: Sequence[Basis]) -> Product:
    """bs="sz": the curve's penalty for each cell of the factors, or with an id their sum.

    The contrasts are orthonormal, so that sum is the curve's penalty for each contrast.
    """
    *factors, curve = bases
    count = prod(factor.to_raw.shape[1] for factor in factors)
    total = Spectrum(np.kron(np.eye(count), curve.spectrum.vectors), np.tile(curve.spectrum.values, count))
    if smooth.stated.id is not None or not total.values.any():
        return Product(to_raw, total)
    check_overlap_size(prod(len(factor.to_raw) for factor in factors), to_raw.shape[1], smooth.label)
    contrasts, root = _kron([factor.to_raw for factor in factors]), curve.spectrum.root()
    return Product(to_raw, total, tuple(np.kron(cell, root) for cell in contrasts))


def _kron(factors: Sequence[Floats]) -> Floats:
    return reduce(np.kron, factors)
