"""The fit from start to finish."""

from dataclasses import replace

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.criterion import Criterion, Trial
from lissom.engine.likelihood.exact import Exact, NoMode, Quadratic
from lissom.engine.likelihood.expansion import Expansion, Mode
from lissom.engine.likelihood.row_sums import expansion_sums
from lissom.engine.problem import Problem, Solution
from lissom.engine.search.newton import Minimum
from lissom.engine.search.objective import Objective
from lissom.engine.search.restarts import best_minimum
from lissom.engine.search.warm_start import approach
from lissom.errors import FitError
from lissom.linalg import NotPositiveDefinite, invert

_LEAST_SHARE_LEFT = 1e-6  # of a sum of squares, after which the rest is recomputed from the rows
_NOISE_FREE = 1e-13  # the share of the opening loss under which a deviance cannot be told from zero
_FRESH_STARTS = (8, 3, -3)  # shifts of rho from the middle of its range, for when a descent fails
_ROUNDING = 1e-14  # no response is known more closely than this share of its size


@np.errstate(all="ignore")
def solve(problem: Problem, criterion: Criterion, start: Floats | None = None) -> Solution:
    """`start` are coefficients to begin from. Smoothing parameters always start afresh, so it changes no result."""
    lower, middle, upper = problem.penalties.search_range(problem.opening.curvatures)
    try:
        first = problem.opening.mode(problem.penalties.total(middle))
        if problem.family.constant_curvature:
            return _solve_quadratic(problem, criterion, first, lower, middle, upper)
        return _solve_exact(problem, criterion, first, start, middle)
    except (NoMode, NotPositiveDefinite):
        raise FitError(
            f"No valid fit was found for the {problem.family.name} family with the {problem.family.link.name} link. "
            "Try the family's default link, a smaller model, or look for extreme values in the data."
        ) from None


def _solve_quadratic(
    problem: Problem, criterion: Criterion, first: Mode, lower: Floats, middle: Floats, upper: Floats
) -> Solution:
    floor = max(_ROUNDING**2 * problem.opening.loss, 1e-250)
    expansion, mode, rho = problem.opening, first, middle
    for _ in range(4):
        while mode.loss < _LEAST_SHARE_LEFT * expansion.loss and expansion.loss > 2 * floor:
            expansion = _expand_about(problem, mode.coefficients, floor)
            mode = expansion.mode(mode.penalty)
        anchored = expansion.moved_to(mode.coefficients)
        likelihood = Quadratic(
            replace(anchored, loss=max(anchored.loss, floor)), problem.n_rows, None, problem.normaliser
        )
        found = _search(Objective(likelihood, criterion, problem.penalties, lower, upper), rho, middle)
        mode, rho = found.detail.mode, found.at
        if mode.loss >= _LEAST_SHARE_LEFT * expansion.loss or expansion.loss <= 2 * floor:
            break
    noise_free = mode.loss < 1e4 * floor  # every rho is then as good as another
    return _solution(problem, criterion, replace(found, slope=0.0) if noise_free else found, expansion, diverging=False)


def _expand_about(problem: Problem, coefficients: Floats, floor: float) -> Expansion:
    raw = problem.transform.expand(coefficients)
    (loss, _, _), gradient, *_ = problem.shards.sum(
        expansion_sums, problem.family, raw, np.empty(0), False, False, None
    )
    return Expansion(coefficients, loss + floor, problem.transform.reduce(gradient), problem.opening.hessian)


def _solve_exact(problem: Problem, criterion: Criterion, first: Mode, start: Floats | None, rho: Floats) -> Solution:
    family, exact = problem.family, Exact(problem, first, criterion.needs_information)
    coefficients = first.coefficients if start is None else start
    rho, shape, log_scale = approach(exact, criterion, coefficients, rho)
    lower, middle, upper = problem.penalties.search_range(exact.last.curvatures)
    if not family.known_scale and exact.last.loss <= (floor := _NOISE_FREE * problem.opening.loss + 1e-250):
        # The exact loss is then all rounding error, and the quadratic is as good as exact.
        working = replace(exact.last, loss=floor, shape=shape, in_shape=None, mixed=None)
        found = _search(
            Objective(Quadratic(working, problem.n_rows, None), criterion.pilot, problem.penalties, lower, upper),
            rho,
            middle,
        )
        return _solution(problem, criterion.pilot, replace(found, slope=0.0), working, diverging=False)
    others = [(value, *bounds) for value, bounds in zip(shape, family.shape_bounds, strict=True)]
    if criterion.needs_normaliser and not family.known_scale:
        others.append((log_scale, log_scale - 30, log_scale + 30))
    at, lower, upper = np.hstack([[rho, lower, upper], np.reshape(others, (-1, 3)).T])
    found = _search(Objective(exact, criterion, problem.penalties, lower, upper, len(shape)), at, middle)
    mode = found.detail.mode
    expansion = mode.expansion
    if not family.canonical and family.n_predictors == 1 and expansion.information is None:
        expansion = exact.expand(mode.coefficients, expansion.shape, observed=False, expected=True)[0]
    return _solution(problem, criterion, found, expansion, exact.separates(mode, suspect=not found.converged))


def _search(objective: Objective, start: Floats, middle: Floats) -> Minimum[Trial]:
    criterion, starts = objective.criterion, [start]
    if criterion.pilot is not criterion:
        if isinstance(objective.likelihood, Quadratic):
            start = _search(replace(objective, criterion=criterion.pilot), start, middle).at
        # A term that the pilot left flat has no gradient to bring it back.
        rho, rest = np.split(start, [len(middle)])
        starts = [np.append(np.minimum(rho + shift, middle + 7), rest) for shift in (0, *criterion.detours)]
    minima = [found for found in map(objective.minimise, starts) if found]
    if len(middle) and not any(found.converged for found in minima):
        afresh = (np.append(middle + shift, start[len(middle) :]) for shift in _FRESH_STARTS)
        minima += filter(None, (objective.minimise(at, most_steps=40) for at in afresh))
    if not minima:
        raise NoMode
    return best_minimum(objective, minima, middle)


def _solution(
    problem: Problem, criterion: Criterion, found: Minimum[Trial], expansion: Expansion, diverging: bool
) -> Solution:
    mode, information = found.detail.mode, expansion.information or expansion.hessian
    same = information is mode.expansion.hessian
    inverse = mode.inverse if same else invert(information.plus_diagonal(mode.penalty))[0]
    edf = 1 - inverse.diagonal() * mode.penalty
    value, scale = criterion.report(found.detail, found.score.value, edf.sum())
    return Solution(
        coefficients=mode.coefficients,
        rho=found.at[: len(problem.penalties)],
        shape=mode.expansion.shape,
        scale=scale,
        criterion=value,
        loss=mode.loss,
        penalty=mode.penalty,
        information=information,
        inverse=inverse,
        edf=edf,
        gradient=found.score.gradient,
        hessian=found.score.hessian,
        iterations=found.iterations,
        converged=found.converged,
        diverging=bool(diverging),
        observed_inverse=mode.inverse,
        undercut=found.undercut,
    )
