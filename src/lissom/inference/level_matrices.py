"""Square matrices over the coefficients of one grouped term, in a form that stays small however many levels it has."""

from dataclasses import dataclass

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.linalg import Split
from lissom.linalg.arrow import times_blocks


def level_part(blocks: Floats, first: int, indices: Integers) -> tuple[Integers, Integers]:
    """The levels that hold these coefficients, and their places in each, given that the blocks start at `first`."""
    levels, places = np.divmod(indices - first, blocks.shape[1])
    return np.unique(levels), np.unique(places)


@dataclass(frozen=True)
class LevelMatrix:
    """The block-diagonal matrix of `blocks`, plus `left @ right.T`."""

    blocks: Floats
    left: Floats
    right: Floats

    @classmethod
    def part_of(cls, matrix: Split, indices: Integers) -> "LevelMatrix":
        n_levels, width, _ = matrix.blocks.shape
        levels, places = level_part(matrix.blocks, len(matrix.left) - n_levels * width, indices)
        return cls(matrix.blocks[np.ix_(levels, places, places)], matrix.left[indices], matrix.right[indices])

    def times(self, right: Floats) -> Floats:
        return times_blocks(self.blocks, right) + self.left @ (self.right.T @ right)

    def plus(self, other: "LevelMatrix", factor: float) -> "LevelMatrix":
        left, right = np.hstack([self.left, factor * other.left]), np.hstack([self.right, other.right])
        return LevelMatrix(self.blocks + factor * other.blocks, left, right)

    def __matmul__(self, other: "LevelMatrix") -> "LevelMatrix":
        left = np.hstack([self.times(other.left), self.left])
        right = np.hstack([other.right, times_blocks(other.blocks.swapaxes(1, 2), self.right)])
        return LevelMatrix(self.blocks @ other.blocks, left, right)

    def inverse(self) -> "LevelMatrix":
        """By Woodbury's identity."""
        blocks = np.linalg.inv(self.blocks)
        left, right = times_blocks(blocks, self.left), times_blocks(blocks.swapaxes(1, 2), self.right)
        return LevelMatrix(blocks, -left @ np.linalg.inv(np.eye(left.shape[1]) + self.right.T @ left), right)

    def traces(self) -> tuple[float, float]:
        """Of the matrix, and of its square."""
        small, mixed = self.right.T @ self.left, np.vdot(self.right, times_blocks(self.blocks, self.left))
        squares = np.einsum("lij,lji->", self.blocks, self.blocks) + 2 * mixed + np.vdot(small, small.T)
        return np.einsum("lii->", self.blocks) + small.trace(), squares
