"""Penalised least squares on the user's own matrices: min sum w (y - X b)^2 + the sum of lambda_j b'S_j b."""

import math
from typing import Any, Literal

import numpy as np

from lissom.blas import single_threaded_blas
from lissom.errors import FitError, InputError, unknown_name, warn
from lissom.penalized.fit import CRITERIA, Fit
from lissom.penalized.inputs import read_problem, read_smoothing
from lissom.penalized.solving import solve

_METHODS = ("golden", "brent")
_INTERPOLATING = 0.99  # the edf for each row


def gcv_score(y: Any, X: Any, S: Any, lambda_: Any, weights: Any = None) -> float:
    """m RSS / (m - edf)^2 at these smoothing parameters, or inf where edf reaches m, the rows of positive weight.

    `lambda_` is one number, or one for each of a list of penalties. `y`, `X`, `S` and `weights` are those of
    `select_smoothing_parameter`.

    Example:
        ls.gcv_score(y, X, [S_rows, S_columns], [10.0, 0.1])
    """
    with single_threaded_blas(), np.errstate(all="ignore"):
        problem = read_problem(y, X, S, weights)
        smoothing = read_smoothing(lambda_, "lambda_", len(problem.penalties))
        return solve(problem, smoothing, smoothing)[1].score("GCV")


def select_smoothing_parameter(
    y: Any,
    X: Any,
    S: Any,
    weights: Any = None,
    lambda_min: Any = None,
    lambda_max: Any = None,
    method: str = "golden",
    *,
    criterion: Literal["GCV", "REML", "LOO"] = "GCV",
) -> dict[str, Any]:
    """The smoothing parameters with the lowest score, and the fit that they give.

    Args:
        y: the response.
        X: the model matrix, dense or SciPy sparse. It may lack full column rank.
        S: a positive semi-definite penalty, or a list of them, which may overlap.
        weights: relative precisions. A row of weight 0 is absent, and so, with a warning, is one with a missing value.
        lambda_min, lambda_max: bounds, as one number or one for each penalty. Left out, they cover every edf.
        method: "golden" or "brent", which refines the best points of the scan of one dense penalty.
        criterion: "GCV", "REML", or "LOO" for exact leave-one-out.

    Returns:
        A dict of `lambda_opt` (an array, for a list of penalties), `score`, `gcv_score`, `edf`, `scale`,
        `coefficients`, and for each row `fitted_values`, `standard_errors` and `leverage`.

    Example:
        ls.select_smoothing_parameter(y, X, D.T @ D, criterion="REML")["fitted_values"]
    """
    if (refinement := str(method).lower()) not in _METHODS:
        advice = f" For that criterion, pass criterion={method!r}." if str(method).upper() in CRITERIA else ""
        raise InputError(unknown_name("method", method, _METHODS) + advice)
    if (name := str(criterion).upper()) not in CRITERIA:
        raise InputError(unknown_name("criterion", criterion, CRITERIA))
    with single_threaded_blas(), np.errstate(all="ignore"):
        problem = read_problem(y, X, S, weights)
        count = len(problem.penalties)
        least = read_smoothing(0 if lambda_min is None else lambda_min, "lambda_min", count)
        most = read_smoothing(math.inf if lambda_max is None else lambda_max, "lambda_max", count, may_be_infinite=True)
        if (least > most).any():
            j = (least > most).argmax()
            raise InputError(
                f"lambda_min ({least[j]:g}) is above lambda_max ({most[j]:g}); swap them, or leave one out."
            )
        smoothing, fit = solve(problem, least, most, name, parabolic=refinement == "brent")
        result = _report(fit, name)
    if result["edf"] > _INTERPOLATING * problem.n_rows and not least.any():
        advice = "set lambda_min" if name == "REML" else "use criterion='REML' or set lambda_min"
        warn(
            f"The fit with the lowest {name} score nearly passes through all {problem.n_rows:,} rows, so its scale and "
            f"standard errors mean little. If the data are noisy, {advice}."
        )
    return {"lambda_opt": float(smoothing[0]) if "S" in problem.penalties else smoothing} | result


def _report(fit: Fit, criterion: str) -> dict[str, Any]:
    if (score := fit.score(criterion)) == math.inf:
        rows = "some row" if criterion == "LOO" else "every row"
        raise FitError(
            f"The fit passes through {rows} at every lambda searched, so {criterion} is undefined. "
            "Penalise more of the columns, raise lambda_max, or add rows."
        )
    problem, weights, edf = fit.problem, fit.problem.weights, float(fit.edf)
    scale, variances = float(np.divide(2 * fit.loss, problem.n_rows - edf)), fit.variances(problem.matrix)
    return {
        "score": score,
        "gcv_score": fit.score("GCV"),
        "edf": edf,
        "scale": scale,
        "coefficients": fit.coefficients,
        "fitted_values": problem.matrix @ fit.coefficients,
        "standard_errors": np.sqrt(scale * variances),
        "leverage": variances if weights is None else np.where(weights > 0, weights * variances, 0),
    }
