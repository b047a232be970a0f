"""Working-model steps, which bring a non-Gaussian fit close to its optimum at one pass each.

Each step chooses rho for the current quadratic expansion, which costs no passes, and then moves the coefficients.
"""

import numpy as np

from lissom.arrays import Floats
from lissom.engine.criterion import Criterion, add_normaliser
from lissom.engine.expansion import Expansion, Score
from lissom.engine.likelihood import Exact, NoMode, Quadratic
from lissom.engine.newton import newton_step
from lissom.engine.objective import Objective

_MOST_STEPS = 15
_MOST_HALVINGS = 20
_CLOSE = 3e-3  # the root mean square move of the predictors, in standard deviations, at which exact steps take over


def approach(exact: Exact, criterion: Criterion, coefficients: Floats, rho: Floats) -> tuple[Floats, Floats, float]:
    """Starting values of rho, the shape parameters and the log scale. Leaves its last expansion in `exact`."""
    problem, penalties = exact.problem, exact.problem.penalties
    n_shape, n_rows = len(problem.shape), problem.n_rows
    bounds = np.array([*problem.family.shape_bounds, (-np.inf, np.inf)]).T
    origin, previous = problem.neutral, None
    dispersion = settled = np.append(problem.shape, 0.0)  # the shape parameters, then the log scale
    edf = float(penalties.n_free)
    for _ in range(_MOST_STEPS):
        penalty = penalties.total(rho)
        for _ in range(_MOST_HALVINGS):
            log_scale = dispersion[-1] if n_shape else None
            point = exact.expand(coefficients, dispersion[:-1], log_scale, observed=False, expected=True)
            now = _objective(*point, penalty, dispersion[-1] if n_shape else 0.0)
            before = np.inf if previous is None else _objective(*previous, penalty, settled[-1] if n_shape else 0.0)
            if now < np.inf and now <= before + 1e-6 * abs(before):
                break
            coefficients, dispersion = (coefficients + origin) / 2, (dispersion + settled) / 2
        else:
            if previous is None:
                raise NoMode
            return rho, settled[:-1], settled[-1]
        (expansion, normaliser), origin, settled = point, coefficients, dispersion
        exact.last, is_first, previous = expansion, previous is None, point

        if exact.scale is None and (is_first or not n_shape):
            log_scale = np.log(max(2 * expansion.loss, 1e-300) / max(n_rows - edf, 1))
            dispersion, previous = np.append(dispersion[:-1], log_scale), None if n_shape else point
        elif normaliser and n_shape:
            dispersion = np.clip(dispersion + _dispersion_step(expansion, normaliser, dispersion[-1]), *bounds)
        scale = float(np.exp(dispersion[-1]))
        working = Quadratic(Expansion(origin, expansion.loss, expansion.gradient, expansion.hessian), n_rows, scale)
        lower, _, upper = penalties.search_range(expansion.curvatures)
        objective = Objective(working, criterion.pilot, penalties, lower, upper)
        found = objective.minimise(rho, tolerance=1e-2, most_steps=3)
        if found is None:
            break
        rho, mode = found.at, found.detail.mode
        coefficients, edf = mode.coefficients, mode.edf.sum()
        steady = not n_shape or np.abs(dispersion - settled).max() < 0.05
        if mode.decrement < _CLOSE**2 * n_rows * scale and steady:
            rho = (objective.minimise(rho, most_steps=20) or found).at
            break
    return rho, dispersion[:-1], dispersion[-1]


def _objective(expansion: Expansion, normaliser: Score | None, penalty: Floats, log_scale: float) -> float:
    return expansion.penalised_loss(penalty) * np.exp(-log_scale) + (normaliser.value if normaliser else 0.0)


def _dispersion_step(expansion: Expansion, normaliser: Score, log_scale: float) -> Floats:
    """A Newton step on the likelihood in the shape parameters and an unknown scale, with the coefficients held."""
    assert expansion.in_shape is not None
    loss = expansion.in_shape._replace(value=expansion.loss)
    scale_is_known = len(normaliser.gradient) == len(loss.gradient)
    _, gradient, hessian = add_normaliser(loss, normaliser, None if scale_is_known else log_scale)
    step = newton_step(gradient, hessian, list(range(len(gradient))), longest=1.5)
    return np.append(step, 0.0) if scale_is_known else step
