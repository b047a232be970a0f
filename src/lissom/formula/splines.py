"""ns() and bs(): unpenalised splines, with the columns that R's package splines gives them."""

from dataclasses import dataclass
from math import factorial, isfinite
from typing import Self

import numpy as np

from lissom.arrays import Floats
from lissom.errors import InputError
from lissom.formula.literals import read_flag, read_vector
from lissom.formula.nodes import Call, Mistake, Node
from lissom.formula.options import is_unset, read_integer

_PARAMETERS = {
    "ns": ("x", "df", "knots", "intercept", "Boundary.knots"),
    "bs": ("x", "df", "knots", "degree", "intercept", "Boundary.knots"),
}
_MOST_KNOTS = 1000
_HIGHEST_DEGREE = 10


@dataclass(frozen=True)
class Spline:
    """Inner `knots` that are not given lie at `n_knots` even quantiles, and the `boundary` at the ends of the rows."""

    is_natural: bool
    degree: int
    has_intercept: bool
    n_knots: int
    knots: tuple[float, ...] | None
    boundary: tuple[float, ...] | None

    @classmethod
    def of(cls, call: Call) -> tuple[Self, Node]:
        """The spline and its variable."""
        arguments = {name: node for name, node in call.bind(_PARAMETERS[call.function]).items() if not is_unset(node)}
        is_natural, has_intercept = call.function == "ns", read_flag(arguments, "intercept", default=False)
        degree = read_integer(arguments["degree"], "degree", 1) if "degree" in arguments else 3
        knots, boundary = (
            tuple(sorted(read_vector(arguments[name], name))) if name in arguments else None
            for name in ("knots", "Boundary.knots")
        )
        fewest = (1 if is_natural else degree) + has_intercept
        df = read_integer(arguments["df"], "df", fewest) if "df" in arguments else fewest
        n_knots = df - fewest if knots is None else len(knots)
        if "x" not in arguments or n_knots > _MOST_KNOTS or degree > _HIGHEST_DEGREE:
            limits = f"{_MOST_KNOTS:,} knots and a degree of {_HIGHEST_DEGREE}"
            raise Mistake(f"{call.function}() takes a variable, and at most {limits}.", call.position)
        if not all(map(isfinite, (*(knots or ()), *(boundary or ())))) or len(set(boundary or (0, 1))) != 2:
            raise Mistake("Knots must be finite, and Boundary.knots two different numbers.", call.position)
        return cls(is_natural, degree, has_intercept, n_knots, knots, boundary), arguments["x"]

    @property
    def probabilities(self) -> Floats:
        """Those of the quantiles that it needs."""
        return np.linspace(0, 1, self.n_knots + 2)[1:-1] if self.knots is None else np.empty(0)

    def pieces(self, low: float, high: float, quantiles: Floats, label: str) -> tuple[Floats, Floats]:
        """Where each piece starts, and its polynomials in the distance from there: (pieces, powers, columns).

        The outer pieces go on for ever. Those of a natural spline are straight.
        """
        from scipy.interpolate import BSpline

        low, high = self.boundary or (low, high if high > low else low + max(1.0, abs(low)))
        inner = np.array(self.knots) if self.knots is not None else _off_the_ends(quantiles, low, high)
        if ((inner <= low) | (inner >= high)).any():
            raise InputError(f"{label}: the knots must lie between the boundary knots, {low:g} and {high:g}.")
        knots = np.concatenate([[low] * (self.degree + 1), inner, [high] * (self.degree + 1)])
        columns = np.eye(len(knots) - self.degree - 1)[:, not self.has_intercept :]
        if self.is_natural:
            curvatures = BSpline(knots, columns, self.degree)([low, high], nu=2)
            columns = columns @ np.linalg.qr(curvatures.T, mode="complete")[0][:, 2:]
        starts = np.unique([low, *inner])
        starts = np.array([low, *starts, high]) if self.is_natural else starts
        spline = BSpline(knots, columns, self.degree)
        polynomials = np.stack([spline(starts, nu=j) / factorial(j) for j in range(self.degree + 1)], axis=1)
        if self.is_natural:
            polynomials[[0, -1], 2:] = 0
        return starts, polynomials


def _off_the_ends(knots: Floats, low: float, high: float) -> Floats:
    """Ties can put a quantile on the boundary. It is moved an eighth of the way to the next knot."""
    others = [*knots[(low < knots) & (knots < high)], low, high]
    above, below = min(k for k in others if k > low), max(k for k in others if k < high)
    return np.where(knots <= low, low + (above - low) / 8, np.where(knots >= high, high - (high - below) / 8, knots))
