"""Symmetric matrices that touch only some of the coefficients, as the parts of a penalty do."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lissom.arrays import Floats, Integers
from lissom.linalg import sparse_kernels


class Patch(NamedTuple):
    """A part of the j-th of several matrices. `matrix` is anything that multiplies the rows `support` by `@`."""

    j: int
    support: Integers
    matrix: Any

    def rows_of(self, whole: Floats) -> Floats:
        return whole.take(self.support, axis=0)

    def times(self, right: Floats) -> Floats:
        """The rows `support` of the product."""
        return self.matrix @ self.rows_of(right)


@dataclass(frozen=True, slots=True)
class Repeated:
    """A small matrix repeated along the diagonal, or a stack of them."""

    matrix: Floats

    def __matmul__(self, right: Floats) -> Floats:
        width = self.matrix.shape[-1]
        if len(right) == width and self.matrix.ndim == 2:
            return self.matrix @ right
        out, blocks = np.zeros(right.shape), np.ascontiguousarray(self.matrix).reshape(-1, width, width)
        sparse_kernels.times_blocks(blocks, np.ascontiguousarray(right), out)
        return out


@dataclass(frozen=True, slots=True)
class Diagonal:
    values: Floats

    def __matmul__(self, right: Floats) -> Floats:
        return self.values[:, None] * right


def as_run(indices: Integers) -> slice | Integers:
    """As a slice if they are consecutive, which NumPy reads and writes many times as fast."""
    is_run = len(indices) and indices[-1] - indices[0] == len(indices) - 1 and (indices[1:] > indices[:-1]).all()
    return slice(indices[0], indices[-1] + 1) if is_run else indices


def padded(values: Floats, indices: Integers, size: int) -> Floats:
    """`size` rows, of which those at `indices` are `values` and the others zero."""
    whole = np.zeros((size, *values.shape[1:]))
    whole[as_run(indices)] = values
    return whole


def mirrored(lower: Any) -> Any:
    """The symmetric matrix, dense or sparse, that has this lower triangle."""
    if sparse.issparse(lower):
        return (lower + sparse.tril(lower, -1).T).tocsr()
    return np.tril(lower) + np.tril(lower, -1).T


def block_diagonal(*stacks: Floats) -> sparse.csr_array:
    """The matrices of each stack in turn, along the diagonal."""
    columns, lengths, first = [], [], 0
    for count, height, width in (stack.shape for stack in stacks):
        own = np.arange(first, first := first + count * width, dtype=np.int32)
        columns.append(own.reshape(count, width).repeat(height, axis=0).ravel())
        lengths.append(np.full(count * height, width))
    ends = np.concatenate([[0], *lengths]).cumsum(dtype=np.int32)
    values = np.concatenate([stack.ravel() for stack in stacks])
    return sparse.csr_array((values, np.concatenate(columns), ends), (len(ends) - 1, first))
