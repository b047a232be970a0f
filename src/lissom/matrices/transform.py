"""The link between the columns that are quick to evaluate and the coefficients that are fitted."""

from dataclasses import dataclass

import numpy as np

from lissom.arrays import Floats
from lissom.linalg import Arrow
from lissom.matrices.model_matrix import ModelMatrix


@dataclass(frozen=True, slots=True)
class Transform:
    """The model matrix is X T, with X a ModelMatrix of raw columns. T is applied to sums, never to rows.

    T holds the constraints, and the rotations that make every penalty diagonal.
    """

    core: Floats  # (raw core columns, core coefficients)
    block: Floats  # (raw columns of a level, coefficients of a level), the same for all levels
    n_levels: int

    @property
    def size(self) -> int:
        return self.core.shape[1] + self.n_levels * self.block.shape[1]

    def expand(self, coefficients: Floats) -> Floats:
        """T b."""
        return self._apply(self.core, self.block, coefficients)

    def reduce(self, raw: Floats) -> Floats:
        """T' v."""
        return self._apply(self.core.T, self.block.T, raw)

    def expand_matrix(self, matrix: Arrow) -> Arrow:
        """T A T'."""
        return _congruence(self.core, self.block, matrix)

    def reduce_matrix(self, raw: Arrow) -> Arrow:
        """T' A T."""
        return _congruence(self.core.T, self.block.T, raw)

    def rows(self, matrix: ModelMatrix, predictor: int = 0) -> Floats:
        """X T for one predictor, as a dense array."""
        first, core = sum(core.n_columns for core in matrix.cores[:predictor]), matrix.cores[predictor]
        out = np.zeros((len(matrix), self.size))
        out[:, : self.core.shape[1]] = core.dense() @ self.core[first : first + core.n_columns]
        if matrix.grouped is not None and predictor == 0:
            raw_width, width = self.block.shape
            levels = matrix.grouped.blocks()[:, None]
            columns = self.core.shape[1] + levels * width + np.arange(width)
            np.put_along_axis(out, columns, matrix.grouped.values.reshape(-1, raw_width) @ self.block, axis=1)
        return out

    def _apply(self, core: Floats, block: Floats, right: Floats) -> Floats:
        if not self.n_levels:
            return core @ right
        head, tail = np.split(right, [core.shape[1]])
        columns = right.shape[1:]
        tail = np.einsum("ij,lj...->li...", block, tail.reshape(self.n_levels, block.shape[1], *columns))
        return np.concatenate([core @ head, tail.reshape(self.n_levels * len(block), *columns)])


def _congruence(core: Floats, block: Floats, matrix: Arrow) -> Arrow:
    middle = core @ matrix.core @ core.T
    if not matrix.blocks.size:
        return Arrow.of_core(middle)
    if len(block) <= block.shape[1]:
        border = np.tensordot(block @ matrix.border, core.T, 1)
    else:
        border = block @ np.tensordot(matrix.border, core.T, 1)
    return Arrow(middle, border, block @ matrix.blocks @ block.T)
