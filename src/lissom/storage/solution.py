"""The fitted coefficients, the information about them, and the outcome of the search."""

from dataclasses import replace
from typing import Any

import numpy as np

from lissom.blas import single_threaded_blas
from lissom.design import Design
from lissom.engine import Penalty, Solution
from lissom.families import Family
from lissom.fitting.penalties import penalties_of
from lissom.linalg import Arrow, Inverse, NotPositiveDefinite, invert
from lissom.storage.matrices import read_symmetric, term_order, write_symmetric
from lissom.storage.record import Damaged, Record, result

_LARGEST_LOG = 709.0
_MOST_INFLATION = 1e60  # of a variance by collinearity; rounding keeps a real one far below this


def write_solution(solution: Solution, design: Design) -> dict[str, Any]:
    order = term_order(design)
    root = solution.shape_root
    return {
        "coefficients": solution.coefficients[order],
        "log_multipliers": solution.rho,
        "shape_estimates": np.asarray(solution.shape, float),
        "shape_root": None if root is None else np.vstack([root[order], root[len(order) :]]),
        "penalty_diagonal": solution.penalty.weights[order],
        "information": write_symmetric(solution.information, design),
        "edf": solution.edf[order],
        "loss": result(solution.loss),
        "criterion": result(solution.criterion),
        "criterion_scale": result(solution.scale),
        "criterion_gradient": solution.gradient,
        "criterion_hessian": solution.hessian,
        "iterations": int(solution.iterations),
        "converged": bool(solution.converged),
        "diverging": bool(solution.diverging),
        "log_floor": solution.log_floor,
    }


def read_solution(record: Record, design: Design, family: Family) -> Solution:
    size, penalties = design.transform.size, penalties_of(design)
    n_estimated = len(penalties)
    shape, gradient = record["shape_estimates"].floats(family.n_shape), record["criterion_gradient"].results(None)
    inside = all(low - 1 <= x <= high + 1 for x, (low, high) in zip(shape, family.shape_bounds, strict=True))
    record["shape_estimates"].require(inside, "within the family's bounds")
    record["criterion_gradient"].require(len(gradient) - n_estimated - len(shape) in (0, 1), "one for each parameter")
    places = term_order(design).argsort()
    rho = record["log_multipliers"].floats(n_estimated, high=_LARGEST_LOG)
    penalty = replace(penalties.at(rho), weights=record["penalty_diagonal"].floats(size, low=0)[places])
    information = read_symmetric(record["information"], design)
    root = record["shape_root"].floats(size + len(shape), len(shape)) if record["shape_root"] else None
    return Solution(
        coefficients=record["coefficients"].floats(size)[places],
        rho=rho,
        shape=shape,
        scale=record["criterion_scale"].result(),
        criterion=record["criterion"].result(),
        loss=record["loss"].result(),
        penalty=penalty,
        information=information,
        inverse=_invert(record["information"], information, penalty),
        edf=record["edf"].floats(size, low=-1e20, high=1e20)[places],
        gradient=gradient,
        hessian=record["criterion_hessian"].floats(len(gradient), len(gradient)),
        iterations=record["iterations"].integer(),
        converged=record["converged"].flag(),
        diverging=record["diverging"].flag(),
        shape_root=None if root is None else np.vstack([root[places], root[size:]]),
        log_floor=read_floor(record["log_floor"], family),
    )


def read_floor(record: Record, family: Family) -> float | None:
    record.require(family.models_spread or not record, "null where no spread is modelled")
    return record.number(-_LARGEST_LOG, _LARGEST_LOG) if record else None


@single_threaded_blas()
def _invert(record: Record, information: Arrow, penalty: Penalty) -> Inverse:
    """The covariance at unit scale. A file leaves it out, since it follows from the rest and may not be sparse."""
    try:
        inverse = invert(penalty.added_to(information))[0]
    except NotPositiveDefinite:
        raise Damaged(f"{record.where} must be positive definite once it is penalised") from None
    inflation = inverse.diagonal() * (abs(information.diagonal()) + penalty.diagonal())
    record.require(((inflation > 0) & (inflation < _MOST_INFLATION)).all(), "far enough from singular")
    return inverse
