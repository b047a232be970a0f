"""A Markov random field as a dense basis: of full rank, or cut to its smoothest functions (Wood 2017, 5.4.2)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lissom.arrays import Floats
from lissom.bases.basis import MOST_FUNCTIONS, Basis, Request, Spectrum, fill_dense, orthonormal
from lissom.bases.levels import Indicator
from lissom.linalg import symmetric_eigen
from lissom.matrices import RunMatrix

_MOST_ENTRIES = 50_000_000  # of a table of functions by region
_REGIONS_PER_FUNCTION = 10  # with more, the few eigenvectors are quicker to find than all of them
_NULL = 1e-11  # an eigenvalue, as a share of the largest entry


@dataclass(frozen=True)
class Lookup:
    """Functions of a factor, as a table with a row for each level."""

    values: Floats

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def lanes(self) -> int:
        return self.width

    def fill(self, covariates: Sequence[Floats], out: RunMatrix, run: int, column: int) -> None:
        fill_dense(self.values[covariates[0].astype(np.intp)], out, run, column)


def markov_field(request: Request) -> Basis:
    """The request has a point for each region, and their penalty in `xt`."""
    penalty, count = request.xt["penalty"], len(request.points)
    size = request.size(count, least=2)
    if size > MOST_FUNCTIONS or size * count > _MOST_ENTRIES:
        raise request.error(
            f"{count:,} regions are too many for this form of field. Give a k of at most "
            f"{min(_MOST_ENTRIES // count, MOST_FUNCTIONS):,}, or use a plain s() of neighbours, with an intercept"
        )
    if size == count:
        values, vectors = _smoothest(request, penalty, np.ones(count), size)
        return Basis(Indicator(size), np.eye(size), Spectrum(vectors, values[None]), by_values=True)
    assert request.counts is not None
    scales = np.sqrt(request.counts.clip(1))
    values, vectors = _smoothest(request, penalty / scales / scales[:, None], scales, size)
    return Basis(Lookup(vectors / scales[:, None]), np.eye(size), Spectrum(np.eye(size), values[None]), by_values=True)


def _smoothest(request: Request, penalty: sparse.csr_array, constant: Floats, size: int) -> tuple[Floats, Floats]:
    """The smallest eigenvalues and their vectors, of which the first is the `constant` if that is unpenalised."""
    count, largest = len(constant), abs(penalty).max()
    if count > max(_REGIONS_PER_FUNCTION * size, 500):
        from scipy.sparse.linalg import eigsh

        start = np.random.default_rng(0).standard_normal(count)
        values, vectors = eigsh(sparse.csc_array(penalty), size, sigma=-1e-6 * largest, v0=start)
    else:
        values, vectors = symmetric_eigen(penalty.toarray())
    kept = values.argsort()[:size]
    values, vectors = values[kept], vectors[:, kept]
    if values[0] < -1e-8 * largest:
        raise request.error("its penalty must be positive semi-definite")
    values[is_null := values <= _NULL * largest] = 0
    if is_null.all() and size < count:
        raise request.error(f"k={size} is used up by groups of regions that have no neighbours outside. Raise k")
    if (along := constant @ vectors[:, is_null]).any():
        vectors[:, is_null] = vectors[:, is_null] @ orthonormal(np.c_[along, np.eye(len(along))[:, 1:]])
    return values, vectors
