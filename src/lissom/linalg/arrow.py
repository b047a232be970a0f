"""Symmetric matrices of the shape that a model's cross-products take."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lissom.arrays import Floats, Integers


@dataclass(frozen=True, slots=True)
class Arrow:
    """A dense core, followed by one small block for each level of a grouping factor.

    No row of data belongs to two levels, so the blocks touch the core, through the border, but not each other.
    Most models have no levels, and are all core.
    """

    core: Floats  # (p, p)
    border: Floats  # (levels, b, p)
    blocks: Floats  # (levels, b, b)

    @classmethod
    def of_core(cls, core: Floats) -> Self:
        return cls(core, np.empty((0, 0, len(core))), np.empty((0, 0, 0)))

    @property
    def flat_border(self) -> Floats:
        return self.border.reshape(len(self.blocks) * self.blocks.shape[1], len(self.core))

    def __add__(self, other: "Arrow") -> "Arrow":
        return Arrow(self.core + other.core, self.border + other.border, self.blocks + other.blocks)

    def __sub__(self, other: "Arrow") -> "Arrow":
        return Arrow(self.core - other.core, self.border - other.border, self.blocks - other.blocks)

    def __matmul__(self, right: Floats) -> Floats:
        if not self.blocks.size:
            return self.core.dot(right)
        head, tail = np.split(right, [len(self.core)])
        border = self.flat_border
        return np.concatenate([self.core @ head + border.T @ tail, border @ head + times_blocks(self.blocks, tail)])

    def diagonal(self) -> Floats:
        return np.concatenate([self.core.diagonal(), self.blocks.diagonal(axis1=1, axis2=2).ravel()])

    def plus_diagonal(self, diagonal: Floats) -> "Arrow":
        size, (levels, width, _) = len(self.core), self.blocks.shape
        core, blocks = self.core.copy(), self.blocks
        core.reshape(-1)[:: size + 1] += diagonal[:size]
        if levels:
            blocks = blocks + diagonal[size:].reshape(levels, width, 1) * np.eye(width)
        return Arrow(core, self.border, blocks)

    def plus_blocks(self, indices: Integers, matrix: Floats) -> "Arrow":
        """With `matrix` added at the rows and columns that each row of `indices` names, all in the core."""
        core = self.core.copy()
        core[indices[:, :, None], indices[:, None]] += matrix
        return Arrow(core, self.border, self.blocks)

    def dense(self) -> Floats:
        border = self.flat_border
        return np.block([[self.core, border.T], [border, times_blocks(self.blocks, np.eye(len(border)))]])


def times_blocks(blocks: Floats, right: Floats) -> Floats:
    """A block-diagonal matrix times a vector or matrix."""
    if not right.size:
        return right
    stacked = right.reshape(*blocks.shape[:2], -1)
    return (blocks * stacked if blocks.shape[1] == 1 else blocks @ stacked).reshape(right.shape)
