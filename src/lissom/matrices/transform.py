"""The link between the columns that are quick to evaluate and the coefficients that are fitted."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lissom.arrays import Floats, Integers
from lissom.cached import cached_property
from lissom.linalg import Arrow, Symmetric, block_diagonal
from lissom.matrices.model_matrix import ModelMatrix
from lissom.matrices.raw import Gram, LevelMap, RawCovariance

_BLOCK_WIDTH = 32


@dataclass(frozen=True, eq=False)
class Transform:
    """The model matrix is X T, with X a ModelMatrix of raw columns. T is applied to sums, never to rows.

    T holds the constraints, and the rotations that make every penalty diagonal.
    """

    core: Floats  # (raw core columns, core coefficients)
    groups: tuple[LevelMap, ...] = ()

    @property
    def size(self) -> int:
        return self.groups[-1].span.stop if self.groups else self.core.shape[1]

    def expand(self, coefficients: Floats) -> Floats:
        """T b."""
        if not self.groups:
            return self.core.dot(coefficients)
        head, rest = np.split(coefficients, [self.core.shape[1]])
        return np.concatenate([self.core @ head, self._tail @ rest])

    def reduce(self, raw: Floats) -> Floats:
        """T' v."""
        if not self.groups:
            return self.core.T.dot(raw)
        head, rest = np.split(raw, [len(self.core)])
        return np.concatenate([self.core.T @ head, self._tail_transposed @ rest])

    def expand_matrix(self, matrix: Symmetric) -> RawCovariance:
        """T A T'."""
        edge = matrix.columns(np.arange(size := self.core.shape[1]))
        core, borders, blocks = _between(self.core.T, edge[:size], self._blocks_transposed), [], []
        for group in self.groups:
            own = group.indices(np.arange(group.n_levels))
            borders.append(_each_level(group.block, edge[group.span] @ self.core.T))
            blocks.append(_congruent(group.block, matrix.entries(own[:, :, None], own[:, None])))
        return RawCovariance(core, tuple(borders), tuple(blocks), self.groups, matrix if self.groups[1:] else None)

    def reduce_matrix(self, raw: Gram) -> Arrow:
        """T' A T."""
        core = _between(self.core, raw.core, self._blocks)
        if not self.groups:
            return Arrow.of_core(core)
        pieces = list(zip(self.groups, raw.borders, raw.blocks, strict=True))
        border = np.vstack([_each_level(group.block.T, border) for group, border, _ in pieces]) @ self.core
        tail = block_diagonal(*(_congruent(group.block.T, blocks) for group, _, blocks in pieces))
        if raw.links is not None:
            links = self._tail_transposed @ raw.links @ self._tail
            links.sort_indices()
            tail = tail + links + links.T
        return Arrow(core, border, tail)

    def rows(self, matrix: ModelMatrix, predictor: int = 0) -> Floats:
        """X T for one predictor, as a dense array."""
        first, core = sum(core.n_columns for core in matrix.cores[:predictor]), matrix.cores[predictor]
        out = np.zeros((len(matrix), self.size))
        out[:, : self.core.shape[1]] = core.dense() @ self.core[first : first + core.n_columns]
        if self.groups:
            indices, values = self.level_entries(matrix)
            np.put_along_axis(out, indices, values[:, predictor], axis=1)
        return out

    def level_entries(self, matrix: ModelMatrix) -> tuple[Integers, Floats]:
        """The groups' coefficients that each row uses, and their entries in X T, as (rows, predictors, entries)."""
        width, first = sum(group.block.shape[1] for group in self.groups), 0
        indices, values = np.empty((len(matrix), width), np.intp), np.zeros((len(matrix), len(matrix.cores), width))
        for rows, group in zip(matrix.groups, self.groups, strict=True):
            own = slice(first, first := first + group.block.shape[1])
            indices[:, own], values[:, rows.predictor, own] = rows.entries(group)
        return indices, values

    @cached_property
    def _blocks(self) -> list[tuple[slice, slice]]:
        """For runs of the core's columns, the rows that they fill. Each term's fill only its own raw columns."""
        if self.core.shape[1] < 3 * _BLOCK_WIDTH:
            return []
        blocks = []
        for first in range(0, self.core.shape[1], _BLOCK_WIDTH):
            columns = slice(first, first + _BLOCK_WIDTH)
            filled = np.flatnonzero(self.core[:, columns].any(axis=1))
            blocks.append((slice(filled.min(initial=len(self.core)), filled.max(initial=0) + 1), columns))
        return blocks

    @cached_property
    def _blocks_transposed(self) -> list[tuple[slice, slice]]:
        return [(columns, rows) for rows, columns in self._blocks]

    @cached_property
    def _tail(self) -> sparse.csr_array:
        tail = block_diagonal(*(np.broadcast_to(g.block, (g.n_levels, *g.block.shape)) for g in self.groups))
        tail.eliminate_zeros()
        return tail

    @cached_property
    def _tail_transposed(self) -> sparse.csr_array:
        return self._tail.T.tocsr()


def _between(outer: Floats, middle: Floats, blocks: list[tuple[slice, slice]]) -> Floats:
    """outer' middle outer, for a symmetric `middle`. If there are `blocks`, `outer` is zero outside them."""
    if not blocks:
        return outer.T.dot(middle).dot(outer)
    for _ in range(2):
        product = np.zeros((outer.shape[1], middle.shape[1]))
        for rows, columns in blocks:
            product[columns] += outer[rows, columns].T @ middle[rows]
        middle = product.T
    return product


def _each_level(block: Floats, right: Floats) -> Floats:
    """`block` times each level's rows of `right`."""
    n_levels, width = len(right) // block.shape[1], right.shape[1]
    stacked = right.reshape(n_levels, block.shape[1], width)
    return (block * stacked if block.shape[1] == 1 else block @ stacked).reshape(n_levels * len(block), width)


def _congruent(block: Floats, matrices: Floats) -> Floats:
    """B A B' for each symmetric A, by two large products, which are quicker than many small ones."""
    return np.tensordot(np.tensordot(matrices, block, (1, 1)), block, (1, 1))
