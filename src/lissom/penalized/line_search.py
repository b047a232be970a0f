"""The global minimum of a smooth, positive function of one positive number."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Function = Callable[[Any], Any]
Refinement = Callable[[Function, float, float, float], float]

_SPACING = 0.2  # of the scan, on the log scale. A component takes about 4 to shrink, so no valley is narrower
_TOLERANCE = 1e-5
_MOST_VALLEYS = 4
_MOST_ROUNDS = 20
_TIE = 1e-12


def golden_section(function: Function, low: float, high: float, tolerance: float) -> float:
    ratio = (math.sqrt(5) - 1) / 2
    best = low + ratio * (high - low)
    lowest = function(best)
    while abs(high - low) > tolerance:  # the ends swap, so that `best` is always nearer to `high`
        trial = high + ratio * (low - high)
        if (value := function(trial)) < lowest:
            high, best, lowest = best, trial, value
        else:
            low, high = high, trial
    return best


def brent(function: Function, low: float, high: float, tolerance: float) -> float:
    from scipy.optimize import minimize_scalar

    return minimize_scalar(function, bounds=(low, high), method="bounded", options={"xatol": tolerance / 10}).x


def paired_parabolas(function: Function, low: float, high: float, tolerance: float) -> float:
    """For a dear function, which remembers its values and shares a column of points among threads. Each round tries
    a point on either side of the vertex of a parabola through the lowest point and its neighbours."""
    points = np.array([low, (low + high) / 2, high])
    for _ in range(_MOST_ROUNDS):
        values = function(points[:, None])
        first = int(np.clip(values.argmin() - 1, 0, len(points) - 3))
        near, best = points[first : first + 3], points[values.argmin()]
        slopes = np.diff(values[first : first + 3]) / np.diff(near)
        vertex = np.interp(0, slopes, (near[1:] + near[:-1]) / 2) if -np.inf < slopes[0] < slopes[1] < np.inf else best
        if np.abs(near - vertex).max() < 3 * tolerance:
            return float(vertex if near[0] < best < near[2] else best)
        step = max(abs(vertex - best) / 2, tolerance)
        points = np.union1d(points, np.clip([vertex - step, vertex + step], low, high))
    return float(best)


REFINEMENTS = {"golden": golden_section, "brent": brent}


def global_minimum(
    function: Function,
    low: float,
    high: float,
    refine: Refinement,
    *,
    spacing: float = _SPACING,
    tolerance: float = _TOLERANCE,
) -> float:
    """Scans the log scale, and refines each valley that might be the deepest. Ties go to the larger argument.

    `function` takes a number, or a column of them.
    """
    if low == high:
        return low
    logs = np.linspace(math.log(low), math.log(high), 2 + int((math.log(high) - math.log(low)) / spacing))
    grid = np.exp(logs).clip(low, high)
    grid[[0, -1]] = low, high
    values = function(grid[:, None])
    best = np.flatnonzero(values <= values.min() * (1 + _TIE))[-1]
    choice, lowest = grid[best], values[best]

    padded = np.concatenate([values[:1], values, values[-1:]])
    lower, higher = np.minimum(padded[:-2], padded[2:]), np.maximum(padded[:-2], padded[2:])
    # A valley's floor is less far below its lowest grid point than the higher neighbour is above.
    valleys = np.flatnonzero((values <= lower) & (2 * values - higher < lowest * (1 - _TIE)))
    for valley in valleys[np.argsort(values[valleys])[:_MOST_VALLEYS]]:
        ends = logs[max(valley - 1, 0)], logs[min(valley + 1, len(logs) - 1)]
        refined = math.exp(refine(lambda at: function(np.exp(at)), ends[0], ends[1], tolerance))
        if (value := function(refined)) < lowest * (1 - _TIE):
            choice, lowest = refined, value
    return float(min(max(choice, low), high))
