"""A fit with AR(1) errors. For each rho it is a Gaussian problem for the engine, whose criterion then chooses rho."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from math import atanh, inf, log, tanh

import numpy as np

from lissom.arrays import Floats
from lissom.engine import Criterion, Expansion, Problem, Solution
from lissom.engine.likelihood.quadratic import Quadratic
from lissom.engine.search.scan import valley_floor
from lissom.engine.solve import solve
from lissom.errors import warn
from lissom.fitting.dependence.ar1 import Serial, pair_weights
from lissom.fitting.dependence.series import Series
from lissom.fitting.options import Options
from lissom.fitting.setup import Setup

_LARGEST = 0.9999  # correlation of successive rows
# A wiggly trend and a high correlation explain the same runs, so the criterion often has a minimum for each.
_SCANNED = (-0.6, 0.0, 0.5, 0.8, 0.95)
_TOLERANCE = 2e-4  # in atanh of the correlation


@dataclass(frozen=True)
class _SerialLikelihood(Quadratic):
    """The likelihood at one rho. Where its sums cancel, it returns to the rows."""

    independent: Problem = field(kw_only=True)
    series: Series = field(kw_only=True)
    rho: float = field(kw_only=True)

    def slope(self, coefficients: Floats, shape: Floats) -> tuple[float, Floats]:
        transform = self.independent.transform
        loss, gradient = self.independent.likelihood.slope(coefficients, shape)
        correction = self.series.correction(self.rho, transform.expand(coefficients))
        return loss + correction.loss, gradient + transform.reduce(correction.gradient)


def solve_correlated(setup: Setup, series: Series, options: Options, criterion: Criterion) -> tuple[Solution, Serial]:
    """The `setup` is that of independent errors."""
    problem, opening = setup.problem, setup.opening_sums
    assert options.correlation is not None
    assert opening is not None
    (squares, products), lag = series.usual_sums(), series.lags[0]
    constant = problem.likelihood.normaliser(np.empty(0), 0.0).value

    @cache
    def solution_at(rho: float) -> Solution:
        (of_squares, of_products), parts = pair_weights(rho**lag), zip(opening, squares, products, strict=True)
        sums = tuple(own + square * of_squares + product * of_products for own, square, product in parts)
        if unusual := series.unusual_correction(rho):
            sums = tuple(own + more for own, more in zip(sums, unusual, strict=True))
        expansion = Expansion.about_zero(sums, problem.transform)
        normaliser = constant + series.log_determinant(rho) / 2
        likelihood = _SerialLikelihood(
            expansion, problem.n_rows, None, normaliser, independent=problem, series=series, rho=rho
        )
        return solve(replace(problem, likelihood=likelihood, opening=expansion), criterion)

    def score(rho: float) -> float:
        """GCV, which lacks the likelihood's normaliser, takes it as in Wang (1998)."""
        value = solution_at(rho).criterion
        if options.method != "GCV":
            return value
        return problem.n_rows * log(max(value, 1e-300)) + series.log_determinant(rho)

    rho = _best_rho(score, lag) if options.correlation.rho is None else float(options.correlation.rho)
    return solution_at(rho), Serial(rho, series.step, series.log_determinant(rho), series.are_dates)


def _best_rho(score: Callable[[float], float], lag: float) -> float:
    """The search is in the correlation at the commonest lag. If that is over one step, rho's sign is taken as +."""

    def rho_at(point: float) -> float:
        return tanh(point) if lag == 1 else tanh(point) ** (1 / lag)

    scanned = [atanh(r) for r in _SCANNED if r >= 0 or lag == 1]
    known = {point: score(rho_at(point)) for point in scanned}
    known |= {sign * atanh(_LARGEST): inf for sign in ((-1, 1) if lag == 1 else (1,))}
    found = valley_floor(lambda point: score(rho_at(point)), known, _TOLERANCE)
    if abs(found) > atanh(_LARGEST) - 0.01:
        warn(
            f"The errors' correlation ran to its limit of {tanh(found):.4f}, as it does for a random walk, so the "
            "intercept and its standard error mean little. Consider modelling the response's differences."
        )
    return rho_at(found)
