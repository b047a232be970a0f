"""The leading eigenpairs of a symmetric matrix that is known only through its products, by Lanczos's method."""

from collections.abc import Callable

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.linalg.factors import symmetric_eigen


def lanczos(times: Callable[[Floats], Floats], size: int, count: int) -> tuple[Floats, Floats]:
    """The `count` eigenvalues of largest magnitude, in ascending order, and their vectors as columns.

    They come from a Krylov space, which grows until they have settled.
    """
    space = np.random.default_rng(0).standard_normal((1, size))
    space /= np.linalg.norm(space)
    diagonal: list[float] = []
    beside: list[float] = []
    steps = min(size, 8 + 3 * count // 2)
    while True:
        space = np.vstack([space, np.empty((steps + 1 - len(space), size))])
        for step in range(len(diagonal), steps):
            known, vector = space[: step + 1], times(space[step])
            overlaps = known[-2:] @ vector  # the others are zero, but for rounding
            vector = vector - overlaps @ known[-2:]
            for _ in range(6):  # once is enough, unless the space has run out and only rounding error is left
                leftover = known @ vector
                vector -= leftover @ known
                if leftover @ leftover <= vector @ vector:
                    break
            diagonal.append(overlaps[-1])
            beside.append(max(float(vector @ vector) ** 0.5, np.finfo(float).tiny))
            space[step + 1] = vector / beside[-1]
        values, vectors = symmetric_eigen(np.diag(diagonal) + np.diag(beside[:-1], 1))
        largest = largest_in_magnitude(values, count)
        errors = beside[-1] * np.abs(vectors[-1, largest])
        if steps == size or (errors <= 1e-10 * np.abs(values[largest]) + 1e-17 * np.abs(values).max()).all():
            return values[largest], space[:steps].T @ vectors[:, largest]
        steps = min(size, steps + 4 + count // 4)


def largest_in_magnitude(values: Floats, count: int) -> Integers:
    """Their positions, in order."""
    return np.sort(np.argsort(np.abs(values))[-count:])
