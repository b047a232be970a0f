"""From the values of an expression, such as log(x), back to those of its column.

It needs no rule for each function: the expression is tried on numbers of every size, and then solved by bisection.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.data import Columns, Factor
from lissom.errors import InputError
from lissom.formula.evaluation import evaluate
from lissom.formula.expressions import Expression
from lissom.formula.nodes import Name

_SIZES = np.geomspace(1e-100, 1e100, 4001)
_TRIALS = np.concatenate([-_SIZES[::-1], [0.0], _SIZES])
_HALVINGS = 60
_MOST_BRANCHES = 3  # an expression with more is periodic
_DIGITS = 13


@dataclass(frozen=True, eq=False)
class Branch:
    """A stretch of a column along which an expression rises or falls throughout."""

    expression: Expression
    points: Floats  # of the column, in the order in which the expression rises
    values: Floats

    @property
    def column(self) -> str:
        return self.expression.columns[0]

    def forward(self, points: Floats) -> Floats:
        return _values_at(self.expression, points)

    @np.errstate(all="ignore")
    def inverse(self, values: Floats) -> Floats:
        """The points at which the expression has these values, rounded so that 95 comes back as 95."""
        above = np.searchsorted(self.values, values).clip(1, len(self.values) - 1)
        points = _bisect(lambda x: self.forward(x) < values, self.points[above - 1], self.points[above])
        unit = 10 ** (_DIGITS - np.floor(np.log10(np.abs(points))))
        is_zero = (points == 0) | (values == self.forward(np.zeros(1)))
        return np.where(np.isnan(values), np.nan, np.where(is_zero, 0.0, np.rint(points * unit) / unit))


@np.errstate(all="ignore")
def branches(expression: Expression, low: float, high: float) -> list[Branch]:
    """The stretches along which an expression of one numeric column passes through all values from `low` to `high`.

    log(x) has one, and I(x^2) two. floor(x), x %% 24 and expressions of several columns have none.
    """
    if isinstance(expression.tree, Name) or len(expression.columns) > 1 or not low < high:
        return []
    points = np.union1d(_TRIALS, _ends_of_domain(expression))
    values = _values_at(expression, points)
    is_new = np.append(True, values[1:] != values[:-1])  # rounding makes log(x + 1) flat near zero
    points, values, found = points[is_new], values[is_new], []
    slopes = np.nan_to_num(np.sign(np.diff(values)))
    for run in np.split(np.arange(len(slopes)), np.flatnonzero(np.diff(slopes)) + 1) if len(slopes) else []:
        own = np.append(run, run[-1] + 1)[:: int(slopes[run[0]]) or 1]
        if slopes[run[0]] and values[own[0]] <= low and high <= values[own[-1]]:
            found.append(Branch(expression, points[own], values[own]))
    return [branch for branch in found if _has_no_steps(branch, low, high)] if len(found) <= _MOST_BRANCHES else []


def _ends_of_domain(expression: Expression) -> Floats:
    """The last points at which it is defined, such as 1990 for log(year - 1990)."""
    undefined = np.isnan(_values_at(expression, _TRIALS))
    edges = np.flatnonzero(undefined[1:] != undefined[:-1])
    inside, outside = _TRIALS[edges + undefined[edges]], _TRIALS[edges + ~undefined[edges]]
    return _bisect(lambda points: np.isnan(_values_at(expression, points)), outside, inside)


def _bisect(falls_short: Callable[[Floats], Booleans], short: Floats, enough: Floats) -> Floats:
    for _ in range(_HALVINGS):
        middle = short / 2 + enough / 2
        is_short = falls_short(middle)
        short, enough = np.where(is_short, middle, short), np.where(is_short, enough, middle)
    return enough


def _has_no_steps(branch: Branch, low: float, high: float) -> bool:
    wanted = low + (high - low) * np.linspace(0, 1, 8) ** np.sqrt(2)
    return bool(np.abs(branch.forward(branch.inverse(wanted)) - wanted).max() < 1e-6 * (high - low))


@np.errstate(all="ignore")
def _values_at(expression: Expression, points: Floats) -> Floats:
    """NaN where the expression is undefined, and everywhere if it does not turn numbers into numbers."""
    try:
        values = evaluate(expression.tree, Columns({expression.columns[0]: points}, len(points)))
    except InputError:
        return np.full(len(points), np.nan)
    return np.full(len(points), np.nan) if isinstance(values, Factor) else values
