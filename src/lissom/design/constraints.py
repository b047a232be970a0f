"""From a smooth's bases to its coefficients: centred, and rotated so that its penalties are diagonal if they can be.

The margins' penalties are diagonal together in the product of their eigenvectors, and centring only adds unpenalised
functions to each direction, which changes no penalty. So log|S|+ is a plain sum of logarithms even where penalties
overlap, and a dominant penalty cannot leak rounding error into the others.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.bases import Basis, Spectrum
from lissom.bases.basis import diagonalise, orthonormal
from lissom.design.products import combine
from lissom.design.random_effects import CorrelatedEffects
from lissom.design.smooth import Smooth
from lissom.linalg import symmetric_eigen


class Constrained(NamedTuple):
    """One copy of a smooth, in the coefficients that are fitted."""

    to_raw: Floats  # (raw columns, coefficients)
    penalties: Floats  # (penalties, coefficients): the diagonal of each
    roots: tuple[Floats, ...] = ()  # where the first penalties are not diagonal, each is R'R for one of these


def constrain(smooth: Smooth, sums: Floats, margin_sums: tuple[Floats, ...], select: bool) -> Constrained:
    """`sums` are those of its raw columns over the rows."""
    if isinstance(smooth, CorrelatedEffects):  # whose penalty is no multiple of a fixed matrix
        return Constrained(np.eye(smooth.copy_width), np.empty((0, smooth.copy_width)))
    stated = smooth.stated
    to_raw, spectrum, given_roots = combine(smooth, margins_of(smooth, margin_sums))
    if any(stated.fixed):
        spectrum = Spectrum(spectrum.vectors, spectrum.values[~np.resize(stated.fixed, len(spectrum.values))])
    roots: tuple[Floats, ...] = ()
    if smooth.centred or stated.point is not None:
        sums = (sums if smooth.centred else smooth.raw_at_point()).dot(to_raw).dot(spectrum.vectors)
        if len(spectrum.values) > 2 and _pivot(_unpenalised(spectrum), sums) is None:
            spectrum, roots = _centre_overlapping(spectrum, sums)
        else:
            spectrum = _centre(spectrum, sums)
    vectors, values = spectrum
    if given_roots and not any(stated.fixed):
        roots = tuple(_independent_rows(root @ vectors) * values.any(axis=0) for root in given_roots)
        values = np.array([(root**2).sum(axis=0) for root in roots])
    if select and not all(stated.fixed):
        values = np.vstack([values, ~values.any(axis=0)])
    if stated.margins[0].basis == "mrf":  # so that an island without rows has a column of zeros, not of rounding error
        vectors = np.where(np.abs(vectors) > 1e-12 * np.abs(vectors).max(axis=0), vectors, 0.0)
    return Constrained(to_raw.dot(vectors), values, roots)


def margins_of(smooth: Smooth, margin_sums: tuple[Floats, ...]) -> list[Basis]:
    """Those of ti() are centred, and those of one covariate have values for coefficients."""
    bases = list(smooth.bases)
    if smooth.stated.kind == "ti":
        for j, (margin, sums) in enumerate(zip(smooth.stated.margins, margin_sums, strict=True)):
            if margin.is_centred and bases[j].needs_centring:
                bases[j] = _centred_margin(bases[j], sums)
    return [basis.in_values() for basis in bases]


def _independent_rows(root: Floats) -> Floats:
    """Another root of the same penalty, of full row rank. Rounding must not seem to penalise a coefficient."""
    _, singular, directions = np.linalg.svd(root, full_matrices=False)
    least = 1e-12 * singular[0]
    return (singular[:, None] * directions)[singular > least] * (np.linalg.norm(root, axis=0) > least)


def _unpenalised(spectrum: Spectrum) -> list[int]:
    return (spectrum.values.sum(axis=0) == 0).nonzero()[0].tolist()


def _pivot(null: list[int], sums: Floats) -> int | None:
    """The unpenalised direction that centring takes away, or None if all of them are centred already."""
    sizes = np.abs(sums).tolist()
    # The constant comes first, and is the one to go unless another direction matters far more.
    pivot = max(null, key=lambda j: sizes[j] * (1e3 if j == null[0] else 1), default=None)
    return None if pivot is None or sizes[pivot] <= 1e-9 * max(sizes) else pivot


def _centre(spectrum: Spectrum, sums: Floats) -> Spectrum:
    """The directions that sum to zero over the rows. As in mgcv, the penalised ones are orthogonal to the others."""
    (vectors, values), null = spectrum, _unpenalised(spectrum)
    if (pivot := _pivot(null, sums)) is None:
        return _centre_penalised(spectrum, sums)
    penalised = sorted({*range(len(sums))} - {*null})
    null.remove(pivot)
    kept = np.array(null + penalised, np.intp)
    shifted = (vectors - vectors[:, pivot, None] * (sums / sums[pivot])).take(kept, axis=1)
    free = orthonormal(shifted[:, : len(null)])
    shifted -= free.dot(free.T.dot(shifted))
    shifted[:, : len(null)] = free
    return Spectrum(shifted, values.take(kept, axis=1))


def _centre_penalised(spectrum: Spectrum, sums: Floats) -> Spectrum:
    """Where the constant is penalised too. One or two penalties can always be made diagonal together."""
    vectors, values = spectrum
    penalised = values.any(axis=0)
    shares = values[:, penalised] / values.max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    whiten = shares.sum(axis=0) ** -0.5
    free = whiten[:, None] * _complement(sums[penalised] * whiten, np.abs(sums[penalised] * whiten).argmax())
    if len(values) > 1:
        free = free @ symmetric_eigen((free.T * shares[0]) @ free)[1]
    kept = values[:, penalised] @ free**2
    kept[shares @ free**2 < 1e-13] = 0
    vectors = np.hstack([vectors[:, ~penalised], vectors[:, penalised] @ free])
    return Spectrum(vectors, np.hstack([values[:, ~penalised], kept]))


def _centre_overlapping(spectrum: Spectrum, sums: Floats) -> tuple[Spectrum, tuple[Floats, ...]]:
    """Three or more penalties on the constant leave no basis in which all are diagonal, so this gives their roots too.

    The direction that goes has the largest sum for its penalty. The others then take on only a small share of its
    penalty, and each matrix is close enough to diagonal that no heavy penalty leaks rounding error into a light one.
    """
    vectors, values = spectrum
    weights = (values / values.max(axis=1, keepdims=True)).sum(axis=0)
    pivot = np.divide(sums**2, weights, out=np.zeros(len(sums)), where=weights > 0).argmax()
    free = np.eye(len(sums))
    free[pivot] -= np.where(weights > 0, sums / sums[pivot], 0)
    free = np.delete(free, pivot, axis=1)
    roots = tuple(np.linalg.qr((np.sqrt(row)[:, None] * free)[row > 0]).R for row in values)
    return Spectrum(vectors @ free, values @ free**2), roots


def _complement(direction: Floats, pivot: int | np.intp) -> Floats:
    """An orthonormal basis of the vectors orthogonal to `direction`, by reflecting it onto the axis `pivot`."""
    mirror = direction / (np.linalg.norm(direction) or 1.0)  # it is zero if no row has all of a smooth's variables
    mirror[pivot] += np.copysign(1.0, mirror[pivot])
    return np.delete(np.eye(len(mirror)) - np.outer(mirror, mirror) / abs(mirror[pivot]), pivot, axis=1)


def _centred_margin(basis: Basis, sums: Floats) -> Basis:
    constraint, (vectors, values) = sums @ basis.to_raw, basis.spectrum
    free, centred = _complement(constraint, 0), _centre(basis.spectrum, constraint @ vectors)
    root = (vectors * np.sqrt(values[0])).T @ free
    null = free.T @ centred.vectors[:, centred.values[0] == 0]
    return replace(basis, to_raw=basis.to_raw @ free, spectrum=diagonalise(root, null))
