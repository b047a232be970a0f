"""The search for a criterion that gives values alone, because they are nearly free or its derivatives are dear.

Parameters are on a log scale, and values are in units of log likelihood.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from math import copysign, inf, nan

import numpy as np

from lissom.arrays import Floats
from lissom.engine.score import Score
from lissom.engine.search.newton import Newton
from lissom.parallel import map_threads

_GOLDEN_SHARE = (3 - 5**0.5) / 2
_MOST_VALLEYS = 4
_TIE = 1e-9
_DIFFERENCE = 0.02  # long enough for the rounding error of a large factorisation to vanish beside it


def grid_between(low: float, high: float, spacing: float) -> Floats:
    return np.linspace(low, high, 2 + int((high - low) / spacing))


def global_minimum(
    function: Callable[[float], float], grid: Floats, values: Floats, tolerance: float, *, parabolic: bool = True
) -> float:
    """From the `values` on a grid, narrows each valley that might be the deepest. Ties go to the smoother fit."""
    best = np.flatnonzero(values <= values.min() + _TIE)[-1]
    choice, lowest = float(grid[best]), values[best]
    padded = np.concatenate([values[:1], values, values[-1:]])
    lower, higher = np.minimum(padded[:-2], padded[2:]), np.maximum(padded[:-2], padded[2:])
    # A valley's floor is less far below its lowest grid point than the higher neighbour is above.
    valleys = np.flatnonzero((values <= lower) & (2 * values - higher < lowest - _TIE))
    for valley in valleys[values[valleys].argsort()[:_MOST_VALLEYS]]:
        around = slice(max(valley - 1, 0), valley + 2)
        known = dict(zip(grid[around].tolist(), values[around].tolist(), strict=True))
        point = valley_floor(function, known, tolerance, parabolic=parabolic)
        if known[point] < lowest - _TIE:
            choice, lowest = point, known[point]
    return choice


def valley_floor(
    function: Callable[[float], float], known: dict[float, float], tolerance: float, *, parabolic: bool = True
) -> float:
    """The minimum between the lowest `known` point's neighbours, by golden sections or Brent's (1973) parabolas.

    Unlike SciPy's search it starts from the values at hand, which halves the trials. It adds its own to `known`.
    """
    lowest, steps = sorted(known, key=known.__getitem__)[:3], [inf, inf]
    best = lowest[0]
    low = max((point for point in known if point < best), default=best)
    high = min((point for point in known if point > best), default=best)
    while abs(room := max(low - best, high - best, key=abs)) > tolerance:
        step, shortest = _GOLDEN_SHARE * room, copysign(tolerance / 2, room)
        if best in (low, high):
            step = shortest
        elif parabolic:
            move, error = _vertex(known, *lowest)
            if abs(move) + error < tolerance:
                break
            if low < best + move < high and abs(move) < steps[-2] / 2:
                step = move if abs(move) > tolerance / 2 else shortest
        trial = best + step
        known[trial] = float(function(trial))
        lowest = sorted([*lowest, trial], key=known.__getitem__)[:3]
        best, worse = (trial, best) if lowest[0] == trial else (best, trial)
        low, high = (worse, high) if worse < best else (low, worse)
        steps.append(abs(step))
    return best


def _vertex(known: dict[float, float], best: float, second: float, third: float) -> tuple[float, float]:
    """The move from `best` to the parabola's minimum, and its error if the curvature changes by its own size in 1."""
    near, far = second - best, third - best
    slope = (known[second] - known[best]) / near
    bend = ((known[third] - known[best]) / far - slope) / (far - near)
    return near / 2 - slope / (2 * bend) if 0 < bend < inf else nan, abs(near * far) / 6


def minimum_by_values(
    function: Callable[[Floats], float], start: Floats, lower: Floats, upper: Floats, spacing: float
) -> Floats:
    """Scans each parameter in turn, and then moves them together. `function` is dear, and runs in threads."""
    at = start.copy()

    def along(j: int, point: float) -> float:
        return function(np.where(np.arange(len(at)) == j, point, at))

    for j in [0] if len(at) == 1 else 2 * np.flatnonzero(lower < upper).tolist():
        grid, line = grid_between(lower[j], upper[j], spacing), partial(along, j)
        tolerance = spacing**2 / 500 if len(at) == 1 else spacing / 4
        at[j] = global_minimum(line, grid, np.array(list(map_threads(line, grid))), tolerance)
    if len(at) == 1 or not (first := _differences(function, at)):
        return at
    newton = Newton(lower, upper, exact_hessian=True, tolerance=1e-4, most_steps=30, has_kinks=True)
    return newton.minimise(lambda point, _: _differences(function, point), at, first).at


def _differences(function: Callable[[Floats], float], at: Floats) -> tuple[Score, None] | None:
    count, steps = len(at), _DIFFERENCE * np.eye(len(at))
    first, second = np.transpose(list(combinations(range(count), 2)))
    points = at + np.vstack([np.zeros(count), steps, -steps, steps[first] + steps[second]])
    if not np.isfinite(values := np.array(list(map_threads(function, points)))).all():
        return None
    ahead, behind, both = np.split(values[1:] - values[0], [count, 2 * count])
    hessian = np.diag(ahead + behind)
    hessian[first, second] = hessian[second, first] = both - ahead[first] - ahead[second]
    return Score(values[0], (ahead - behind) / (2 * _DIFFERENCE), hessian / _DIFFERENCE**2), None
