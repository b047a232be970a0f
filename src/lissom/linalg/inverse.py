"""The inverse V of an Arrow matrix, and products V A V, in forms that stay small however many levels there are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.linalg.arrow import Arrow, times_blocks
from lissom.linalg.factors import NotPositiveDefinite, inverse_root


@dataclass(frozen=True, slots=True)
class Full:
    """A symmetric matrix, stored whole."""

    matrix: Floats

    def __matmul__(self, right: Floats) -> Floats:
        return self.matrix.dot(right)

    def diagonal(self) -> Floats:
        return self.matrix.diagonal()

    def columns(self, indices: Integers) -> Floats:
        return self.matrix[:, indices]

    def sub_blocks(self, indices: Integers) -> Floats:
        """The square part at each row of `indices`."""
        return self.matrix[indices[:, :, None], indices[:, None]]

    def pattern(self) -> Arrow:
        """The entries that meet in some row of data."""
        return Arrow.of_core(self.matrix)

    def sandwich(self, filling: Arrow) -> "Full":
        return Full(self.matrix @ filling.core @ self.matrix)

    def pair_traces(self, other: Any, diagonals: Floats) -> Floats:
        """tr(self D_j other D_k), for the diagonal matrices D whose diagonals are the rows of `diagonals`."""
        return diagonals.dot(self.matrix * other.matrix).dot(diagonals.T)


@dataclass(frozen=True, slots=True)
class Split:
    """The symmetric matrix `left @ right.T`, plus `blocks` along the end of its diagonal. Its methods are Full's."""

    left: Floats
    right: Floats
    blocks: Floats

    @property
    def _core_size(self) -> int:
        return len(self.left) - self.blocks.shape[0] * self.blocks.shape[1]

    def __matmul__(self, right: Floats) -> Floats:
        product = self.left @ (self.right.T @ right)
        product[self._core_size :] += times_blocks(self.blocks, right[self._core_size :])
        return product

    def diagonal(self) -> Floats:
        diagonal = np.einsum("ij,ij->i", self.left, self.right)
        diagonal[self._core_size :] += self.blocks.diagonal(axis1=1, axis2=2).ravel()
        return diagonal

    def columns(self, indices: Integers) -> Floats:
        chosen = np.zeros((len(self.left), len(indices)))
        chosen[indices, np.arange(len(indices))] = 1
        return self @ chosen

    def sub_blocks(self, indices: Integers) -> Floats:
        return self.left[indices] @ self.right[indices].mT

    def pattern(self) -> Arrow:
        size = self._core_size
        edge = self.left @ self.right[:size].T
        border = edge[size:].reshape(*self.blocks.shape[:2], size)
        return Arrow(edge[:size], border, self.blocks + self._low_rank_blocks())

    def sandwich(self, filling: Arrow) -> "Split":
        """For an inverse, whose two factors are the same."""
        size, root = self._core_size, self.left
        filled = filling @ root
        mixed = np.zeros_like(root)
        mixed[size:] = times_blocks(self.blocks, filled[size:])
        left = np.hstack([mixed + root @ (root.T @ filled), root])
        return Split(left, np.hstack([root, mixed]), self.blocks @ filling.blocks @ self.blocks)

    def pair_traces(self, other: Any, diagonals: Floats) -> Floats:
        supports = [np.flatnonzero(diagonal) for diagonal in diagonals]

        def reduced(ours: Floats, theirs: Floats) -> Floats:
            products = [(ours[rows].T * d[rows]) @ theirs[rows] for d, rows in zip(diagonals, supports, strict=True)]
            return np.reshape(products, (len(diagonals), ours.shape[1] * theirs.shape[1]))

        lefts = reduced(self.left, other.left)
        rights = lefts if other is self and self.left is self.right else reduced(self.right, other.right)
        within = self.blocks * (other.blocks + other._low_rank_blocks()) + self._low_rank_blocks() * other.blocks
        tails = diagonals[:, self._core_size :].T
        return lefts @ rights.T + tails.T @ times_blocks(within, tails)

    def _low_rank_blocks(self) -> Floats:
        shape = (*self.blocks.shape[:2], self.left.shape[1])
        left, right = self.left[self._core_size :].reshape(shape), self.right[self._core_size :].reshape(shape)
        return np.einsum("lik,ljk->lij", left, right)


Inverse = Full | Split


def invert(matrix: Arrow, keep: Booleans | None = None) -> tuple[Inverse, float]:
    """The inverse and the log-determinant. Core coordinates outside `keep` are left out, and stay zero."""
    core, size = matrix.core, len(matrix.core)
    if not matrix.blocks.size:
        root, log_determinant = _core_root(core, keep)
        return Full(root @ root.T), log_determinant
    try:
        block_log_determinant = 2 * np.log(np.linalg.cholesky(matrix.blocks).diagonal(axis1=1, axis2=2)).sum()
    except np.linalg.LinAlgError:
        raise NotPositiveDefinite from None
    blocks = 1 / matrix.blocks if matrix.blocks.shape[1] == 1 else np.linalg.inv(matrix.blocks)
    eliminated = times_blocks(blocks, matrix.flat_border)
    root, log_determinant = _core_root(core - matrix.flat_border.T @ eliminated, None if keep is None else keep[:size])
    root = np.vstack([root, -eliminated @ root])
    return Split(root, root, blocks), log_determinant + block_log_determinant


def _core_root(core: Floats, keep: Booleans | None) -> tuple[Floats, float]:
    if keep is None:
        return inverse_root(core)
    root = np.zeros((len(core), np.count_nonzero(keep)))
    root[keep], log_determinant = inverse_root(core[keep][:, keep])
    return root, log_determinant
