"""The inverse of a sparse positive definite matrix, which is never formed: its products, and chosen entries."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from lissom.arrays import Floats, Integers
from lissom.cached import cached_property
from lissom.linalg import sparse_kernels
from lissom.linalg.elimination import Elimination, coordinates
from lissom.linalg.factors import NotPositiveDefinite
from lissom.linalg.patches import mirrored, padded

_ENTRIES_PER_SOLVE = 4_000_000
_COMPLEX_STEP = 1e-30


class Selected(ABC):
    """A symmetric matrix whose entries are at hand on the pattern of a factor, and cost a solve elsewhere."""

    elimination: Elimination

    def __len__(self) -> int:
        return len(self.elimination)

    @abstractmethod
    def __matmul__(self, right: Floats) -> Floats: ...

    @abstractmethod
    def _select(self) -> tuple[Elimination, Floats]:
        """The entries, and the pattern that they lie on."""

    @cached_property
    def _selected(self) -> tuple[Elimination, Floats]:
        return self._select()

    def diagonal(self) -> Floats:
        elimination, values = self._selected
        return values[elimination.diagonal_slots]

    def entries(self, rows: Integers, columns: Integers) -> Floats:
        """At each pair of a row and a column, which broadcast together."""
        shape, (elimination, values) = np.broadcast_shapes(rows.shape, columns.shape), self._selected
        rows, columns = (np.broadcast_to(indices, shape).ravel() for indices in (rows, columns))
        slots = elimination.locate(rows, columns)
        entries, absent = values[slots], np.flatnonzero(slots < 0)
        if len(absent):
            entries[absent], labels = 0, self.elimination.components
            absent = absent[labels[rows[absent]] == labels[columns[absent]]]
            entries[absent] = self._solve_for(rows[absent], columns[absent])
        return entries.reshape(shape)

    def on_pattern(self) -> Floats:
        """The entries where the factorised matrix has its own, in the same order."""
        return self.entries(*self.elimination.coordinates)

    def _solve_for(self, rows: Integers, columns: Integers) -> Floats:
        # Late coordinates belong to the smaller factors, so many entries share their columns.
        is_later = self.elimination.places[rows] > self.elimination.places[columns]
        rows, columns = np.where(is_later, columns, rows), np.where(is_later, rows, columns)
        (needed, which), entries = np.unique(columns, return_inverse=True), np.empty(len(rows))
        for first in range(0, len(needed), step := max(_ENTRIES_PER_SOLVE // len(self), 1)):
            own = (which >= first) & (which < first + step)
            chosen = needed[first : first + step]
            solved = self @ padded(np.eye(len(chosen)), chosen, len(self))
            entries[own] = solved[rows[own], which[own] - first]
        return entries


class SparseInverse(Selected):
    """From `values`, the matrix as `elimination` lays it out, which become its factor."""

    matrix: sparse.csr_array  # the one that was inverted, which `of` alone keeps

    def __init__(self, elimination: Elimination, values: Floats) -> None:
        self.elimination, self._values = elimination, values
        if not _eliminate(elimination, values):
            raise NotPositiveDefinite
        if elimination.n_dense:
            failed = lapack.dpotrf(self._dense, lower=True, overwrite_a=True)[1]
            if failed or not np.isfinite(self._dense.diagonal()).all():
                raise NotPositiveDefinite

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "SparseInverse":
        inverse = cls(plan := Elimination.of(matrix), _laid_out(plan, matrix))
        inverse.matrix = matrix
        return inverse

    @property
    def log_determinant(self) -> float:
        plan = self.elimination
        return float(np.log(self._values[plan.starts[: plan.cut]]).sum() + 2 * np.log(self._dense.diagonal()).sum())

    @property
    def pivots(self) -> Floats:
        """For each coordinate, what is left of its diagonal entry once those before it are eliminated."""
        plan = self.elimination
        return np.append(self._values[plan.starts[: plan.cut]], self._dense.diagonal() ** 2)[plan.places]

    def __matmul__(self, right: Floats) -> Floats:
        plan, out = self.elimination, np.array(right if right.ndim > 1 else right[:, None], float, order="C")
        sparse_kernels.forward(plan.starts, plan.rows, plan.cut, self._values, plan.order, out)
        if plan.n_dense and out.size:
            out[plan.order[plan.cut :]] = lapack.dpotrs(self._dense, out[plan.order[plan.cut :]], lower=True)[0]
        sparse_kernels.backward(plan.starts, plan.rows, plan.cut, self._values, plan.order, out)
        return out.reshape(right.shape)

    def root_times(self, right: Floats) -> Floats:
        """R times the matrix `right`, for an R with R R' the inverse."""
        plan, out = self.elimination, np.array(right, float, order="C")
        out[plan.order[: plan.cut]] /= np.sqrt(self._values[plan.starts[: plan.cut], None])
        if plan.n_dense:
            last = plan.order[plan.cut :]
            out[last] = blas.dtrsm(1.0, self._dense, out[last], lower=True, trans_a=True)
        sparse_kernels.backward(plan.starts, plan.rows, plan.cut, self._values, plan.order, out)
        return out

    def on_pattern(self) -> Floats:
        return self.at_slots(self.elimination.slots)

    def at_slots(self, slots: Integers) -> Floats:
        return self._selected[1].take(slots)

    def quadratic_forms(self, matrix: sparse.csr_array) -> Floats:
        """x'Vx for each row x. Columns that share a row must be linked in the pattern."""
        (plan, known), out = self._selected, np.empty(matrix.shape[0])
        stored = matrix.indptr, matrix.indices, matrix.data
        sparse_kernels.quadratic_forms(plan.starts, plan.rows, plan.cut, plan.places, known, *stored, out)
        return out

    def _solve_for(self, rows: Integers, columns: Integers) -> Floats:
        """A new pair of crossed levels needs no solve: its entry follows from those of the larger factor's partners."""
        plan, entries = self.elimination, np.empty(len(rows))
        early, late = np.sort([plan.places[rows], plan.places[columns]], axis=0)
        known = self._selected[1]
        sparse_kernels.select_beside(plan.starts, plan.rows, plan.cut, self._values, known, early, late, entries)
        if (is_left := np.isnan(entries)).any():
            entries[is_left] = super()._solve_for(rows[is_left], columns[is_left])
        return entries

    @property
    def _dense(self) -> Floats:
        return self.elimination.dense_part(self._values)

    def _select(self) -> tuple[Elimination, Floats]:
        plan, out = self.elimination, np.empty_like(self._values)
        if plan.n_dense:
            plan.dense_part(out)[:] = self._dense
            lapack.dpotri(plan.dense_part(out), lower=True, overwrite_c=True)
        sparse_kernels.select(plan.starts, plan.rows, plan.firsts, self._values, out, np.empty(plan.widest**2))
        return plan, out


class Sandwich(Selected):
    """V A V, for an inverse V and a sparse symmetric filling A. Its entries leave out any of A between components.

    It is minus the derivative of V as its matrix moves along A, so a complex step through the same kernels gives its
    entries to full precision (Squire and Trapp 1998).
    """

    def __init__(self, inverse: SparseInverse, filling: sparse.csr_array) -> None:
        self.elimination, self._inverse, self._filling = inverse.elimination, inverse, filling

    def __matmul__(self, right: Floats) -> Floats:
        return self._inverse @ (self._filling @ (self._inverse @ right))

    def _select(self) -> tuple[Elimination, Floats]:
        filling, labels, (rows, columns) = self._filling, self.elimination.components, coordinates(self._filling)
        within = filling.data * (labels[rows] == labels[columns])
        step = sparse.csr_array((-1j * _COMPLEX_STEP * within, columns, filling.indptr), filling.shape)
        moved = self._inverse.matrix + step
        plan = Elimination.of(moved)
        _eliminate(plan, values := _laid_out(plan, moved))
        out = np.empty_like(values)
        if plan.n_dense:
            schur = plan.dense_part(values)
            inverse = mirrored(lapack.dpotri(lapack.dpotrf(schur.real, lower=True)[0], lower=True)[0])
            plan.dense_part(out)[:] = inverse - 1j * (inverse @ mirrored(schur.imag) @ inverse)
        sparse_kernels.select(plan.starts, plan.rows, plan.firsts, values, out, np.empty(plan.widest**2, complex))
        return plan, out.imag / _COMPLEX_STEP


def _laid_out(plan: Elimination, matrix: sparse.csr_array) -> Floats:
    values = np.zeros(plan.n_entries, matrix.dtype)
    values[plan.slots] = matrix.data
    return values


def _eliminate(plan: Elimination, values: Floats) -> bool:
    return sparse_kernels.eliminate(plan.starts, plan.rows, plan.firsts, values, np.empty(plan.widest, values.dtype))
