"""The distinct times of the events in each stratum, which cut the rows into the bins of the partial likelihood."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lissom.arrays import Booleans, Floats, Integers
from lissom.backends import Partitions
from lissom.cached import cached_property
from lissom.data import Columns
from lissom.design import Layout, Observations, Specification
from lissom.design.variables import Categorical
from lissom.errors import InputError
from lissom.families.responses import Ends
from lissom.ties import cancellation_error

Keys = NDArray[np.complex128]  # a stratum and a time, since NumPy sorts complex numbers by their real parts first


@dataclass(frozen=True, eq=False)
class EventTimes:
    """Each stratum opens with a bin at minus infinity, for the rows that leave before its first event."""

    factors: tuple[Categorical, ...]
    keys: Keys  # ascending

    @classmethod
    def of(cls, rows: Partitions[Observations], factors: tuple[Categorical, ...]) -> Self:
        """It takes one pass."""
        if prod(len(factor.levels) for factor in factors) > 2**53:
            raise InputError("strata() has too many combinations of levels. Give one column that names the strata.")
        return cls(factors, rows.sum(_distinct_keys, factors).keys)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def opens_stratum(self) -> Booleans:
        return self.keys.imag == -np.inf

    def bins(self, strata: Integers, times: Floats) -> Integers:
        """The last event time of the stratum that is not after the time, give or take rounding. They broadcast."""
        wanted = as_keys(strata, times + cancellation_error(times))
        return np.maximum(self.keys.searchsorted(wanted, side="right") - 1, 0)

    def bins_of(self, rows: Observations) -> Integers:
        return self.bins(strata_of(rows.variables, self.factors), ends_of(rows).lower)

    def binned(self, rows: Observations) -> Observations:
        """The rows with the response that `PartialLikelihood` reads. They are in order of their bins."""
        order = ends_of(rows).lower.argsort()
        if self.factors:
            order = order[strata_of(rows.variables, self.factors)[order].argsort(kind="stable")]
        rows = rows.take(order)
        return replace(rows, response=np.stack([self.bins_of(rows), ends_of(rows).is_exact], axis=1, dtype=float))


def strata_factors(model: Specification, layout: Layout) -> tuple[Categorical, ...]:
    found = (layout.variables[expression.text] for expression in model.formulas[0].strata)
    return tuple(factor for factor in found if isinstance(factor, Categorical))


def strata_of(variables: Columns, factors: tuple[Categorical, ...]) -> Integers:
    """A number for each combination of levels, the last factor's varying fastest."""
    strata = np.zeros(variables.n_rows, np.int64)
    for factor in factors:
        strata = strata * len(factor.levels) + factor.read(variables)
    return strata


def as_keys(strata: Any, times: Any) -> Keys:
    keys = np.empty(np.broadcast(strata, times).shape, complex)
    keys.real, keys.imag = strata, times  # 1j * inf would have no real part
    return keys


def ends_of(rows: Observations) -> Ends:
    assert isinstance(rows.response, np.ndarray)
    return Ends(*rows.response.T)


@dataclass(frozen=True, eq=False)
class _Distinct:
    keys: Keys

    def __add__(self, other: "_Distinct") -> "_Distinct":
        return _Distinct(_distinct(np.concatenate([self.keys, other.keys])))


def _distinct_keys(rows: Observations, factors: tuple[Categorical, ...]) -> Any:
    if not len(rows):
        return None
    strata, ends = strata_of(rows.variables, factors), ends_of(rows)
    events = np.flatnonzero(ends.is_exact)
    events = events[ends.lower[events].argsort()]
    return _Distinct(_distinct(np.append(as_keys(np.unique(strata), -np.inf), as_keys(strata, ends.lower)[events])))


def _distinct(keys: Keys) -> Keys:
    """The keys come in sorted runs, which a stable sort merges quickly."""
    keys = np.sort(keys, kind="stable")
    return keys[np.append(True, keys[1:] != keys[:-1])]
