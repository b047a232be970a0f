"""Sums of weighted powers of z = (x - centre) / scale, shared by the fast paths on a line.

Neighbouring targets form a block with one centre. Sums are taken about it and then moved to each target. The centre
is never more than a bandwidth away, because sums about a far centre lose all their digits.
"""

from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.compiled import kernel, subroutine

GROUP = 5
"""Powers summed in one loop: for the weights and the responses together, as many as the registers hold."""
TILE = 200
"""Targets that pass through the vector loops together, within the first-level cache."""

Sums = tuple[float, float, float, float, float]
ZEROS = (0.0, 0.0, 0.0, 0.0, 0.0)


class Moments(NamedTuple):
    """With u = (x - target) / bandwidth, and one column per target."""

    sums: Floats
    """sums[0, k] adds K(u) u^k weight, up to twice the degree; sums[1, k] adds K(u) u^k response, up to the degree."""
    gross: Floats
    """gross[k] is the size of the terms that went into sums[0, 2k]. Its rounding error is in proportion to that."""

    @classmethod
    def zeros(cls, degree: int, count: int) -> "Moments":
        return cls(np.zeros((2, 2 * degree + 1, count)), np.zeros((degree + 1, count)))


@subroutine
def add_powers(sums: Sums, amount: float, z: float) -> Sums:
    """Add `amount` times the powers 0 to 4 of z."""
    square = z * z
    return (
        sums[0] + amount,
        sums[1] + amount * z,
        sums[2] + amount * square,
        sums[3] + amount * (square * z),
        sums[4] + amount * (square * square),
    )


@subroutine
def move_sums(sums: Floats, highest: int, shifts: Floats, count: int) -> None:
    """Turn sums of z^k, one row for each k up to `highest`, into sums of (z + shift)^k."""
    for stage in range(highest):
        for k in range(highest, stage, -1):
            for j in range(count):
                sums[k, j] += shifts[j] * sums[k - 1, j]


@kernel
def plan_blocks(targets: Floats, bandwidths: Floats, radius: float, current: Floats, blocks: Floats) -> None:
    """Write a centre and a scale for each bandwidth's target. `current` carries the open block to the next call.

    A block reaches `radius` bandwidths from its centre. Where it can, it is centred on its median target, so that a
    tight cluster keeps its digits.
    """
    centre, scale = current[0], current[1]
    for j in range(len(bandwidths)):
        if targets[j] - centre > radius * bandwidths[j]:
            scale, half, step, growing = bandwidths[j], 0, 1, True
            while step:  # a galloping search for the longest half block
                trial = half + step
                fits = (
                    j + 2 * trial < len(targets)
                    and targets[j + trial] - targets[j] <= radius * scale
                    and targets[j + 2 * trial] - targets[j] <= 2 * radius * scale
                )
                half, growing = trial if fits else half, growing and fits
                step = 2 * step if growing else step // 2
            centre = targets[j + half]
        blocks[0, j], blocks[1, j] = centre, scale
    current[0], current[1] = centre, scale


class BlockPlan:
    """Assigns sorted targets to blocks, a chunk at a time."""

    def __init__(self, targets: Floats, radius: float) -> None:
        self._remaining, self._radius = targets, radius
        self._current = np.array([-np.inf, 1.0])

    def take(self, bandwidths: Floats) -> tuple[Floats, Floats]:
        """The next targets, one for each bandwidth, and their centres and scales as two rows."""
        count = len(bandwidths)
        blocks = np.empty((2, count))
        plan_blocks(self._remaining, bandwidths, self._radius, self._current, blocks)
        targets, self._remaining = self._remaining[:count], self._remaining[count:]
        return targets, blocks
