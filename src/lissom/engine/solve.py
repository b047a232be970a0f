"""The fit from start to finish."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from math import isfinite

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criteria.criterion import Criterion, Trial
from lissom.engine.likelihood.expansion import Expansion, Mode
from lissom.engine.likelihood.modes import ModeFinder, NoMode, Tether
from lissom.engine.likelihood.protocol import Likelihood
from lissom.engine.likelihood.quadratic import Quadratic
from lissom.engine.problem import Problem, Solution
from lissom.engine.search.fixed_point import fixed_point
from lissom.engine.search.newton import Minimum
from lissom.engine.search.objective import Objective
from lissom.engine.search.restarts import best_minimum
from lissom.engine.search.warm_start import warm_start
from lissom.errors import FitError
from lissom.families import Family
from lissom.linalg import NotPositiveDefinite, invert

_LEAST_SHARE_LEFT = 1e-6  # of a sum of squares, after which the rest is recomputed from the rows
_NOISE_FREE = 1e-13  # the share of the opening loss under which a deviance cannot be told from zero
_FRESH_STARTS = (8, 3, -3)  # shifts of rho from the middle of its range, for when a descent fails
_BARRIERS = [10.0**-power for power in range(2, 9)]
_FLAT = 1e-6  # a curvature of the likelihood under which a shape parameter has run to its bound
_DOUBT = 30.0  # how much lower a descent that stalled must be than a true minimum, to be the better fit
_ROUNDING_IN_SUMS = 1e-15
_ROUNDING = 1e-14  # no response is known more closely than this share of its size


@np.errstate(all="ignore")
def solve(problem: Problem, criterion: Criterion, start: Floats | None = None) -> Solution:
    """`start` are coefficients to begin from. Smoothing parameters always start afresh, so it changes no result."""
    middle = problem.search_range[1]
    try:
        first = problem.opening.mode(problem.penalties.at(middle))
        if problem.likelihood.constant_curvature:
            return _solve_quadratic(problem, criterion, first)
        if problem.soften:
            return _solve_near_edge(problem, problem.soften, criterion, first, middle)
        return _solve_steadily(problem, criterion, first, start, middle)
    except (NoMode, NotPositiveDefinite):
        raise FitError(_describe_failure(problem.family)) from None


def _describe_failure(family: Family) -> str:
    advice = "Try a smaller model, or look for extreme values in the data."
    if family.link.name != family.link_names[0]:
        advice = f"Its default link, {family.link_names[0]}, is steadier."
    elif family.has_baseline:
        advice = (
            "Its likelihood has no maximum if the terms put the events in their exact order, as a column that was "
            "computed from the times does. Drop such a column, or try fewer terms."
        )
    elif family.models_spread:
        advice = (
            "Its likelihood has no maximum if the spread can shrink to zero, as where many responses are tied or the "
            "terms fit some exactly. Try fewer terms, or a family with fewer parameters."
        )
    return f"No valid fit was found for the {family.name} family with the {family.link.name} link. {advice}"


def _solve_quadratic(problem: Problem, criterion: Criterion, first: Mode) -> Solution:
    likelihood, (lower, middle, upper), no_shape = problem.likelihood, problem.search_range, np.empty(0)
    floor, constant = max(_ROUNDING**2 * problem.opening.loss, 1e-250), likelihood.normaliser(no_shape, 0.0).value
    # Rounding can leave H slightly indefinite, and under a very light penalty the criterion would then be noise.
    hessian = problem.opening.hessian.plus_diagonal(_ROUNDING_IN_SUMS * problem.opening.curvatures)
    expansion, mode, rho = replace(problem.opening, hessian=hessian), first, middle
    for _ in range(4):
        while mode.loss < _LEAST_SHARE_LEFT * expansion.loss and expansion.loss > 2 * floor:
            loss, gradient = likelihood.slope(mode.coefficients, no_shape)
            expansion = Expansion(mode.coefficients, loss + floor, gradient, expansion.hessian)
            mode = expansion.mode(mode.penalty)
        anchored = expansion.moved_to(mode.coefficients)
        quadratic = Quadratic(replace(anchored, loss=max(anchored.loss, floor)), likelihood.n_rows, None, constant)
        found = search(Objective.of_quadratic(quadratic, criterion, problem.penalties, lower, upper), rho, middle)
        mode, rho = found.detail.mode, found.at
        if mode.loss >= _LEAST_SHARE_LEFT * expansion.loss or expansion.loss <= 2 * floor:
            break
    noise_free = mode.loss < 1e4 * floor  # every rho is then as good as another
    return _solution(problem, criterion, replace(found, slope=0.0) if noise_free else found, expansion, diverging=False)


def _solve_near_edge(
    problem: Problem, soften: Callable[[float], Likelihood], criterion: Criterion, first: Mode, middle: Floats
) -> Solution:
    """On the edge the information is infinite, so rho and the covariance are those of the fit under a mild barrier."""
    soft = _solve_steadily(replace(problem, likelihood=soften(_BARRIERS[0])), criterion.pilot, first, None, middle)
    coefficients, tether = soft.coefficients, Tether.about(first, problem.penalties.penalised)
    hessian = ModeFinder(soften(_BARRIERS[0]), tether).expand(coefficients, soft.shape).hessian
    for share in _BARRIERS[1:]:
        modes = ModeFinder(soften(share), tether)
        # The last barrier's Hessian steps along the path of the fits, where this one's would step over the edge.
        start = replace(modes.expand(coefficients, soft.shape), hessian=hessian, is_observed=False)
        expansion = modes.find(start, soft.penalty, soft.shape, None)[0].expansion
        coefficients, hessian = expansion.at, expansion.hessian
    free = ModeFinder(problem.likelihood, tether).expand(coefficients, soft.shape)
    with suppress(NoMode, NotPositiveDefinite):
        if isfinite(problem.likelihood.slope(free.mode(soft.penalty).coefficients, soft.shape)[0]):
            inside = _solve_steadily(problem, criterion, first, coefficients, soft.rho)
            if inside.converged:
                return inside
    if criterion.pilot is not criterion:
        raise FitError("The best fit has means on the edge of their range, where NCV is undefined. Use REML.")
    return replace(soft, coefficients=coefficients, loss=free.loss, on_edge=True)


def _solve_steadily(problem: Problem, criterion: Criterion, first: Mode, start: Floats | None, rho: Floats) -> Solution:
    solution = _solve_exact(problem, criterion, first, start, rho)
    if not solution.converged and criterion.fallback and problem.likelihood.has_information:
        with suppress(NoMode, NotPositiveDefinite):
            if (steadier := _solve_exact(problem, criterion.fallback, first, start, rho)).converged:
                return steadier
    return solution


def _solve_exact(problem: Problem, criterion: Criterion, first: Mode, start: Floats | None, rho: Floats) -> Solution:
    likelihood, penalties = problem.likelihood, problem.penalties
    with_information = criterion.needs_information and likelihood.has_information
    modes = ModeFinder(likelihood, Tether.about(first, penalties.penalised), with_information)
    origin, rho, dispersion = warm_start(problem, modes, criterion, first.coefficients if start is None else start, rho)
    shape, log_scale = dispersion[:-1], dispersion[-1]
    lower, middle, upper = penalties.search_range(origin.curvatures)
    if likelihood.scale is None and origin.loss <= (floor := _NOISE_FREE * problem.opening.loss + 1e-250):
        # The exact loss is then all rounding error, and the quadratic is as good as exact.
        working = replace(origin, loss=floor, shape=shape, in_shape=None, mixed=None)
        quadratic = Quadratic(working, likelihood.n_rows, None)
        objective = Objective.of_quadratic(quadratic, criterion.pilot, penalties, lower, upper)
        found = replace(search(objective, rho, middle), slope=0.0)
        return _solution(problem, criterion.pilot, found, working, diverging=False)
    others = [(value, *bounds) for value, bounds in zip(shape, likelihood.shape_bounds, strict=True)]
    if criterion.needs_normaliser and likelihood.scale is None:
        others.append((log_scale, log_scale - 30, log_scale + 30))
    at, lower, upper = np.hstack([[rho, lower, upper], np.transpose(others)]) if others else (rho, lower, upper)
    objective = Objective(modes, origin, criterion, penalties, lower, upper)
    found = search(objective, at, middle)
    if not found.converged and criterion.fallback and problem.family.models_spread:  # which has no expected form
        found = min(found, fixed_point(objective, [rho, middle + 3, middle]) or found, key=_with_doubt)
    mode = found.detail.mode
    expansion = mode.expansion
    if likelihood.has_information and expansion.information is None:
        expansion = modes.expand(mode.coefficients, expansion.shape, observed=False)
    return _solution(problem, criterion, found, expansion, diverging=modes.separates(mode, suspect=not found.converged))


def search(objective: Objective, start: Floats, middle: Floats) -> Minimum[Trial]:
    """The best minimum from `start`. `middle` is the middle of rho's range. Raises NoMode if there is none."""
    criterion, starts = objective.criterion, [start]
    if criterion.pilot is not criterion:
        if objective.likelihood.constant_curvature:
            start = search(replace(objective, criterion=criterion.pilot), start, middle).at
        # A term that the pilot left flat has no gradient to bring it back.
        rho, rest = np.split(start, [len(middle)])
        starts = [np.append(np.minimum(rho + shift, middle + 7), rest) for shift in (0, *criterion.detours)]
    minima = [found for found in map(objective.minimise, starts) if found]
    if len(middle) and not any(found.converged for found in minima):
        afresh = (np.append(middle + shift, start[len(middle) :]) for shift in _FRESH_STARTS)
        minima += filter(None, (objective.minimise(at, most_steps=40) for at in afresh))
    if not minima:
        raise NoMode
    best = min(minima, key=_with_doubt)
    return best_minimum(objective, best, middle)


def _with_doubt(found: Minimum[Trial]) -> float:
    return found.score.value + _DOUBT * (not found.converged)


def _solution(
    problem: Problem, criterion: Criterion, found: Minimum[Trial], expansion: Expansion, *, diverging: bool
) -> Solution:
    mode, information = found.detail.mode, expansion.information or expansion.hessian
    same = information is mode.expansion.hessian
    inverse = mode.inverse if same else invert(mode.penalty.added_to(information))[0]
    edf = mode.penalty.edf(inverse)
    value, scale = criterion.report(found.detail, found.score.value, edf.sum())
    if mode.active is not None:
        moves = inverse @ mode.active
        edf -= (np.linalg.solve(mode.active.T @ moves, moves.T).T * (information @ moves)).sum(axis=1)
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
        shape_root=_shape_root(found.detail),
    )


def _shape_root(trial: Trial) -> Floats | None:
    """From the curvature of the penalised likelihood in the shape parameters, with the coefficients following them."""
    at, count = trial.mode.expansion, len(trial.mode.expansion.shape)
    if at.in_shape is None or at.mixed is None or trial.likelihood.scale is None:
        return None
    drift, normaliser = trial.drift[:, -count:], trial.normaliser or trial.likelihood.normaliser(at.shape, 0.0)
    values, vectors = np.linalg.eigh(at.in_shape.hessian + normaliser.hessian + at.mixed.T @ drift)
    root = vectors / np.sqrt(np.where(values > _FLAT, values, np.inf))
    return np.vstack([drift @ root, root])
