"""The inverse V of an Arrow matrix, and products V A V, in forms that stay small however many levels there are.

V is F F' + U. The root F has a column for each coefficient of the core, and U, the covariance of the tail given the
core, is the inverse of a sparse matrix. Whitened coordinates are the columns of F, and then those of the tail.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from lissom.arrays import Floats, Integers
from lissom.linalg.arrow import Arrow
from lissom.linalg.patches import Patch


class Symmetric(ABC):
    """A matrix that may be too large to form."""

    __slots__ = ()

    @abstractmethod
    def __matmul__(self, right: Floats) -> Floats: ...

    def __sub__(self, other: "Symmetric") -> "Difference":
        return Difference(self, other)

    @abstractmethod
    def columns(self, indices: Integers) -> Floats: ...

    @abstractmethod
    def entries(self, rows: Integers, columns: Integers) -> Floats:
        """At each pair of a row and a column, which broadcast together. Those that met in a row of data are cheap."""

    def block(self, indices: Integers) -> Floats:
        """The square part at these rows and columns."""
        return self.entries(indices[:, None], indices)

    def sub_blocks(self, indices: Integers) -> Floats:
        """The square part at each row of `indices`."""
        return self.entries(indices[:, :, None], indices[:, None])


class Inverse(Symmetric):
    """V, or a sandwich of it. The methods from `root` on are for V alone."""

    __slots__ = ()

    @abstractmethod
    def diagonal(self) -> Floats: ...

    @abstractmethod
    def pair_traces(self, other: Any, diagonals: Floats, patches: Sequence[Patch] = ()) -> Floats:
        """tr(self S_j other S_k), where S_j is the diagonal matrix of row j of `diagonals`, plus its `patches`."""

    @property
    @abstractmethod
    def has_exact_traces(self) -> bool:
        """Whether `pair_traces` are exact. Otherwise they are good to a few parts in a hundred."""

    @abstractmethod
    def root(self) -> Floats:
        """F."""

    @abstractmethod
    def remainder(self, indices: Integers) -> Floats:
        """The square part of U at each row of `indices`."""

    @abstractmethod
    def remainder_precision(self) -> sparse.coo_array:
        """The lower triangle of the matrix that U inverts. Where it has no entries, U is zero."""

    @abstractmethod
    def with_root(self, root: Floats) -> "Inverse":
        """The same U, with another F."""

    @abstractmethod
    def draws(self, rng: np.random.Generator, count: int) -> Floats:
        """Normal vectors of mean zero and covariance V, as columns."""

    @abstractmethod
    def sandwich(self, filling: Arrow) -> "Inverse":
        """V filling V."""

    @abstractmethod
    def whitened_sandwich(self, filling: Arrow) -> "Inverse":
        """The same, from a filling in whitened coordinates."""


@dataclass(slots=True)
class Full(Inverse):
    """Stored whole, so that U is zero."""

    matrix: Floats
    factor: Any = None  # F, which a sandwich lacks

    @classmethod
    def of_root(cls, root: Floats) -> "Full":
        return cls(root @ root.T, root)

    def __matmul__(self, right: Floats) -> Floats:
        return self.matrix.dot(right)

    def diagonal(self) -> Floats:
        return self.matrix.diagonal()

    def columns(self, indices: Integers) -> Floats:
        return self.matrix.take(indices, axis=1)

    def entries(self, rows: Integers, columns: Integers) -> Floats:
        return self.matrix[rows, columns]

    def pair_traces(self, other: Any, diagonals: Floats, patches: Sequence[Patch] = ()) -> Floats:
        traces = diagonals.dot(self.matrix * other.matrix).dot(diagonals.T)
        ours = [patch.times(self.matrix) for patch in patches]
        theirs = ours if other is self else [patch.times(other.matrix) for patch in patches]
        for patch, product in zip(patches, theirs, strict=True):
            with_diagonals = diagonals.dot(np.einsum("ij,ij->j", self.matrix[patch.support], product))
            traces[patch.j] += with_diagonals
            traces[:, patch.j] += with_diagonals
            for second, second_product in zip(patches, ours, strict=True):
                traces[patch.j, second.j] += np.vdot(product[:, second.support], second_product.T[patch.support])
        return traces

    @property
    def has_exact_traces(self) -> bool:
        return True

    def root(self) -> Floats:
        return self.factor

    def remainder(self, indices: Integers) -> Floats:
        return np.zeros((*indices.shape, indices.shape[1]))

    def remainder_precision(self) -> sparse.coo_array:
        return sparse.coo_array(self.matrix.shape)

    def with_root(self, root: Floats) -> "Full":
        return Full.of_root(root)

    def draws(self, rng: np.random.Generator, count: int) -> Floats:
        return self.factor @ rng.standard_normal((self.factor.shape[1], count))

    def sandwich(self, filling: Arrow) -> "Full":
        return Full(self.matrix @ (filling @ self.matrix))

    def whitened_sandwich(self, filling: Arrow) -> "Full":
        return Full(self.factor @ (filling @ self.factor.T))


@dataclass(frozen=True, slots=True)
class Difference(Symmetric):
    first: Symmetric
    second: Symmetric

    def __matmul__(self, right: Floats) -> Floats:
        return self.first @ right - self.second @ right

    def columns(self, indices: Integers) -> Floats:
        return self.first.columns(indices) - self.second.columns(indices)

    def entries(self, rows: Integers, columns: Integers) -> Floats:
        return self.first.entries(rows, columns) - self.second.entries(rows, columns)
