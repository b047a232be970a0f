"""Bases, as the tables that evaluate them. The kernels index by these tables unchecked, so reading checks them all."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from lissom.bases import Basis, Film, Indicator, Piecewise, Radial, Spectrum
from lissom.bases.basis import RawColumns
from lissom.bases.boundary import Boundary
from lissom.bases.kernels import Correlation, Kernel, Power, Spherical
from lissom.bases.markov import Lookup
from lissom.bases.radial import HIGHEST_ORDER
from lissom.design.limits import MOST_RAW_COLUMNS
from lissom.design.variables import Categorical, Numeric, Variable
from lissom.storage.record import Record

_RANGES = (1e-300, 1e300)  # within these, the range of the breaks and its reciprocal are safe to scale by


def write_basis(basis: Basis) -> dict[str, Any]:
    return {
        "functions": _write_functions(basis.columns),
        "combinations": basis.to_raw,
        "penalty_vectors": basis.spectrum.vectors,
        "penalty_values": basis.spectrum.values,
        "coefficients_are_values": bool(basis.by_values),
    }


def read_basis(record: Record, covariates: tuple[Variable, ...]) -> Basis:
    functions = record["functions"]
    columns = _READERS[functions["kind"].text(_READERS)](functions, covariates)
    combinations = record["combinations"].floats(columns.width, None)
    size = combinations.shape[1]
    record["combinations"].require(1 <= size <= columns.width, "no wider than it is tall, and not empty")
    vectors, values = record["penalty_vectors"].floats(size, size), record["penalty_values"].floats(None, size, low=0)
    record["penalty_values"].require(1 <= len(values) <= size + 1, "one or a few rows")
    return Basis(columns, combinations, Spectrum(vectors, values), record["coefficients_are_values"].flag())


def _write_functions(columns: RawColumns) -> dict[str, Any]:
    if isinstance(columns, Piecewise):
        return {
            "kind": "piecewise",
            "count": int(columns.width),
            "breaks": columns.breaks,
            "polynomials": columns.table[:, :, : columns.lanes],
            "first_function": columns.firsts,
            "cyclic": bool(columns.cyclic),
        }
    if isinstance(columns, Radial):
        return {
            "kind": "radial",
            "order": int(columns.order),
            "kernel": {"kind": type(columns.kernel).__name__.lower(), **asdict(columns.kernel)},
            "centre": columns.centre,
            "knots": columns.knots,
            "weights": columns.weights,
        }
    if isinstance(columns, Film):
        return {
            "kind": "film",
            "loops": list(columns.boundary.loops),
            "origin": columns.origin,
            "step": columns.step,
            "nodes": columns.nodes,
            "values": columns.values,
        }
    if isinstance(columns, Lookup):
        return {"kind": "lookup", "values": columns.values}
    assert isinstance(columns, Indicator), "a new kind of raw columns needs a place in the model format"
    return {"kind": "indicator"}


def _read_piecewise(record: Record, covariates: tuple[Variable, ...]) -> Piecewise:
    _require_numbers(record, covariates, range(1, 2))
    width, breaks = record["count"].integer(1, MOST_RAW_COLUMNS), record["breaks"].floats(None, low=-1e300, high=1e300)
    ascending = len(breaks) > 1 and (np.diff(breaks) >= 0).all() and _RANGES[0] < breaks[-1] - breaks[0] < _RANGES[1]
    record["breaks"].require(ascending, "ascending, with distinct ends")
    table = record["polynomials"].floats(len(breaks) + 1, None, None)
    record["polynomials"].require(table.size and table.shape[2] <= width, "of one or more, but not too many, functions")
    firsts = record["first_function"].integers(len(table), high=width - table.shape[2])
    return Piecewise(breaks, table, firsts, width, record["cyclic"].flag())


def _read_radial(record: Record, covariates: tuple[Variable, ...]) -> Radial:
    _require_numbers(record, covariates, range(1, HIGHEST_ORDER + 1) if record["centre"] else range(2, 3))
    centre = record["centre"].floats(len(covariates)) if record["centre"] else None
    dimension = 3 if centre is None else len(centre)
    order, knots = record["order"].integer(1, HIGHEST_ORDER), record["knots"].floats(None, dimension)
    record["knots"].require(len(knots), "one or more points")
    kernel = _read_kernel(record["kernel"]) if record["kernel"] else Power(2 * order - dimension)
    record.require(not isinstance(kernel, Power) or kernel.exponent > 0, "of a higher order")
    return Radial(centre, knots, record["weights"].floats(len(knots), None), order, kernel)


def _read_kernel(record: Record) -> Kernel:
    kind = record["kind"].text(["power", "spherical", "correlation"])
    if kind == "power":
        return Power(record["exponent"].integer(1, 2 * HIGHEST_ORDER))
    if kind == "spherical":
        return Spherical(record["order"].integer(0, 4))
    return Correlation(record["number"].integer(1, 5), record["reach"].number(*_RANGES), record["power"].number(0, 2))


def _read_film(record: Record, covariates: tuple[Variable, ...]) -> Film:
    _require_numbers(record, covariates, range(2, 3))
    loops = tuple(loop.floats(None, 2) for loop in record["loops"].entries())
    record["loops"].require(loops and min(map(len, loops)) > 3, "one or more loops of three or more corners")
    values = record["values"].floats(None, None)
    nodes = record["nodes"].integers(None, None, low=-1, high=len(values) - 1)
    record.require(values.size and min(nodes.shape) > 1, "a grid with values")
    return Film(Boundary(loops), record["origin"].floats(2), record["step"].number(*_RANGES), nodes, values)


def _require_numbers(record: Record, covariates: tuple[Variable, ...], counts: range) -> None:
    are_numbers = all(isinstance(variable, Numeric) for variable in covariates)
    record.require(len(covariates) in counts and are_numbers, f"of {counts[0]} to {counts[-1]} numeric variables")


def _read_indicator(record: Record, covariates: tuple[Variable, ...]) -> Indicator:
    factors = [variable for variable in covariates if isinstance(variable, Categorical)]
    record.require(len(factors) == len(covariates) == 1, "of one factor")
    return Indicator(len(factors[0].levels))


def _read_lookup(record: Record, covariates: tuple[Variable, ...]) -> Lookup:
    return Lookup(record["values"].floats(_read_indicator(record, covariates).width, None))


_READERS: dict[str, Callable[[Record, tuple[Variable, ...]], RawColumns]] = {
    "piecewise": _read_piecewise,
    "radial": _read_radial,
    "film": _read_film,
    "indicator": _read_indicator,
    "lookup": _read_lookup,
}
