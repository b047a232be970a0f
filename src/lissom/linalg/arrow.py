"""Symmetric matrices of the shape that a model's cross-products take."""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from lissom.arrays import Floats, Integers
from lissom.linalg import sparse_kernels
from lissom.linalg.patches import block_diagonal, mirrored


@dataclass(slots=True)
class Arrow:
    """A dense core, and a sparse tail for the levels of large factors, joined by a dense border.

    Most models have no such levels, and are all core.
    """

    core: Floats  # (p, p)
    border: Floats  # (q, p)
    tail: sparse.csr_array | None  # (q, q)

    @classmethod
    def of_core(cls, core: Floats) -> Self:
        return cls(core, core[:0], None)

    @classmethod
    def from_entries(cls, entries: sparse.coo_array, n_core: int) -> Self:
        """From those of the lower triangle."""
        lower = entries.tocsr()
        edge, tail = lower[:, :n_core].toarray(), lower[n_core:, n_core:]
        return cls(mirrored(edge[:n_core]), edge[n_core:], mirrored(tail) if tail.shape[0] else None)

    def __len__(self) -> int:
        return len(self.core) + len(self.border)

    def __add__(self, other: "Arrow") -> "Arrow":
        tail = None if self.tail is None else self.tail + other.tail
        return Arrow(self.core + other.core, self.border + other.border, tail)

    def __sub__(self, other: "Arrow") -> "Arrow":
        return self + other * -1.0

    def __mul__(self, factor: float) -> "Arrow":
        return Arrow(self.core * factor, self.border * factor, None if self.tail is None else self.tail * factor)

    def __matmul__(self, right: Floats) -> Floats:
        if self.tail is None:
            return self.core.dot(right)
        head, rest = right[: len(self.core)], right[len(self.core) :]
        return np.concatenate([self.core @ head + self.border.T @ rest, self.border @ head + self.tail @ rest])

    def diagonal(self) -> Floats:
        return self.core.diagonal() if self.tail is None else np.append(self.core.diagonal(), self.tail.diagonal())

    def plus_diagonal(self, diagonal: Floats) -> "Arrow":
        size, core = len(self.core), self.core.copy()
        core.reshape(-1)[:: size + 1] += diagonal[:size]
        if (tail := self.tail) is not None:
            tail, rest = copy(tail), diagonal[size:].astype(float)  # SciPy's own sum takes ten times as long
            tail.data = tail.data.copy()
            if not sparse_kernels.add_to_diagonal(tail.indptr, tail.indices, tail.data, rest):
                tail = self.tail + block_diagonal(rest[:, None, None])
        return Arrow(core, self.border, tail)

    def plus_blocks(self, indices: Integers, matrix: Floats) -> "Arrow":
        """With `matrix` added at the rows and columns that each row of `indices` names. They are of one term."""
        rows, columns, values = np.broadcast_arrays(indices[:, :, None], indices[:, None], matrix)
        return self.plus_entries(rows.ravel(), columns.ravel(), values.ravel())

    def plus_entries(self, rows: Integers, columns: Integers, values: Floats) -> "Arrow":
        """They are distinct, symmetric and of one term."""
        size = len(self.core)
        if self.tail is not None and rows[0] >= size:
            places = (rows - size).astype(np.int32), (columns - size).astype(np.int32)
            return Arrow(self.core, self.border, self.tail + sparse.csr_array((values, places), self.tail.shape))
        core = self.core.copy()
        core[rows, columns] += values
        return Arrow(core, self.border, self.tail)

    def block(self, indices: Integers) -> Floats:
        """The square part at these rows and columns."""
        if self.tail is None or indices.max(initial=-1) < len(self.core):
            return self.core[np.ix_(indices, indices)]
        return self._sparse()[indices][:, indices].toarray()

    def dense(self) -> Floats:
        return self.block(np.arange(len(self)))

    def entries(self) -> sparse.coo_array:
        """Those of the lower triangle that are not zero."""
        entries = sparse.tril(self._sparse(), format="coo")
        entries.eliminate_zeros()
        return entries

    def _sparse(self) -> sparse.csr_array:
        if self.tail is None:
            return sparse.csr_array(self.core)
        return sparse.block_array([[self.core, self.border.T], [self.border, self.tail]], format="csr")
