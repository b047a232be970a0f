"""The leading eigenpairs of a symmetric matrix that is known only through its products, by Lanczos's method."""

from collections.abc import Callable
from functools import cache

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.linalg.factors import symmetric_eigen

_TINY = np.finfo(float).tiny


def lanczos(times: Callable[[Floats], Floats], size: int, count: int) -> tuple[Floats, Floats]:
    """The `count` eigenvalues of largest magnitude, in ascending order, and their vectors as columns.

    They come from a Krylov space, which grows until they have settled.
    """
    start = _normals(1 << size.bit_length())[:size]
    space = start[None] / start.dot(start) ** 0.5
    diagonal: list[float] = []
    beside: list[float] = []
    steps = min(size, 8 + 3 * count // 2)
    while True:
        space = np.concatenate([space, np.empty((steps + 1 - len(space), size))])
        for step in range(len(diagonal), steps):
            known, latest, vector = space[: step + 1], space[max(step - 1, 0) : step + 1], space[step + 1]
            vector[:] = times(space[step])
            overlaps = latest.dot(vector)  # the others are zero, but for rounding
            vector -= overlaps.dot(latest)
            for _ in range(6):  # once is enough, unless the space has run out and only rounding error is left
                leftover = known.dot(vector)
                vector -= leftover.dot(known)
                if leftover.dot(leftover) <= (square := float(vector.dot(vector))):
                    break
            diagonal.append(overlaps[-1])
            beside.append(max(square**0.5, _TINY))
            vector /= beside[-1]
        values, vectors = symmetric_eigen(np.diag(diagonal) + np.diag(beside[:-1], 1))
        largest = largest_in_magnitude(values, count)
        errors = beside[-1] * np.abs(vectors[-1, largest])
        if steps == size or (errors <= 1e-10 * np.abs(values[largest]) + 1e-17 * np.abs(values).max()).all():
            return values[largest], space[:steps].T @ vectors[:, largest]
        steps = min(size, steps + 4 + count // 4)


def largest_in_magnitude(values: Floats, count: int) -> Integers:
    """Their positions, in order."""
    return np.sort(np.abs(values).argsort()[-count:])


@cache
def _normals(count: int) -> Floats:
    """Always the same ones. Seeding a generator takes as long as several steps."""
    return np.random.default_rng(0).standard_normal(count)
