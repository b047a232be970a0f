"""The global minimum of a cheap, smooth function of one positive number."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Function = Callable[[Any], Any]

_SPACING = 0.2  # of the scan, on the log scale. A component takes about 4 to shrink, so no valley is narrower
_TOLERANCE = 1e-5
_MOST_VALLEYS = 4
_TIE = 1e-12


def golden_section(function: Function, low: float, high: float) -> float:
    ratio = (math.sqrt(5) - 1) / 2
    best = low + ratio * (high - low)
    lowest = function(best)
    while abs(high - low) > _TOLERANCE:  # the ends swap, so that `best` is always nearer to `high`
        trial = high + ratio * (low - high)
        if (value := function(trial)) < lowest:
            high, best, lowest = best, trial, value
        else:
            low, high = high, trial
    return best


def brent(function: Function, low: float, high: float) -> float:
    from scipy.optimize import minimize_scalar

    return minimize_scalar(function, bounds=(low, high), method="bounded", options={"xatol": _TOLERANCE / 10}).x


REFINEMENTS = {"golden": golden_section, "brent": brent}


def global_minimum(function: Function, low: float, high: float, refinement: str) -> float:
    """Scans the log scale, and refines each valley that might be the deepest. Ties go to the larger argument.

    `function` takes a number, or a column of them.
    """
    logs = np.linspace(math.log(low), math.log(high), 2 + int((math.log(high) - math.log(low)) / _SPACING))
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
        refined = math.exp(REFINEMENTS[refinement](lambda at: float(function(math.exp(at))), *map(float, ends)))
        if (value := function(refined)) < lowest * (1 - _TIE):
            choice, lowest = refined, value
    return float(min(max(choice, low), high))
