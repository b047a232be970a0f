"""Bases, as the tables that evaluate them. The kernels index by these tables unchecked, so reading checks them all."""

from collections.abc import Callable
from math import comb
from typing import Any

import numpy as np

from lissom.bases import Basis, Indicator, Piecewise, Radial, Spectrum
from lissom.bases.basis import RawColumns
from lissom.design.limits import MOST_RAW_COLUMNS
from lissom.design.variables import Categorical, Numeric, Variable
from lissom.storage.record import Record

_HIGHEST_ORDER = 6  # of a thin plate spline, and its most covariates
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
            "centre": columns.centre,
            "knots": columns.knots,
            "weights": columns.weights,
        }
    assert isinstance(columns, Indicator), "a new kind of raw columns needs a place in the model format"
    return {"kind": "indicator"}


def _read_piecewise(record: Record, covariates: tuple[Variable, ...]) -> Piecewise:
    record.require(len(covariates) == 1 and isinstance(covariates[0], Numeric), "of one numeric variable")
    width, breaks = record["count"].integer(1, MOST_RAW_COLUMNS), record["breaks"].floats(None, low=-1e300, high=1e300)
    ascending = len(breaks) > 1 and (np.diff(breaks) >= 0).all() and _RANGES[0] < breaks[-1] - breaks[0] < _RANGES[1]
    record["breaks"].require(ascending, "ascending, with distinct ends")
    table = record["polynomials"].floats(len(breaks) + 1, None, None)
    record["polynomials"].require(table.size and table.shape[2] <= width, "of one or more, but not too many, functions")
    firsts = record["first_function"].integers(len(table), high=width - table.shape[2])
    return Piecewise(breaks, table, firsts, width, record["cyclic"].flag())


def _read_radial(record: Record, covariates: tuple[Variable, ...]) -> Radial:
    dimension, numeric = len(covariates), all(isinstance(variable, Numeric) for variable in covariates)
    record.require(2 <= dimension <= _HIGHEST_ORDER and numeric, f"of 2 to {_HIGHEST_ORDER} numeric variables")
    order, knots = record["order"].integer(dimension // 2 + 1, _HIGHEST_ORDER), record["knots"].floats(None, dimension)
    record["knots"].require(len(knots), "one or more points")
    weights = record["weights"].floats(len(knots), None)
    width = weights.shape[1] + comb(order + dimension - 1, dimension)
    return Radial(record["centre"].floats(dimension), knots, weights, order, width)


def _read_indicator(record: Record, covariates: tuple[Variable, ...]) -> Indicator:
    factors = [variable for variable in covariates if isinstance(variable, Categorical)]
    record.require(len(factors) == len(covariates) == 1, "of one factor")
    return Indicator(len(factors[0].levels))


_READERS: dict[str, Callable[[Record, tuple[Variable, ...]], RawColumns]] = {
    "piecewise": _read_piecewise,
    "radial": _read_radial,
    "indicator": _read_indicator,
}
