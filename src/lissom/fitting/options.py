"""How smoothing parameters are chosen."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from lissom.errors import InputError, unknown_name
from lissom.families import Family

METHODS = ("REML", "GCV", "ML", "NCV")
EXTRAPOLATIONS = ("linear", "flat")


@dataclass(frozen=True)
class Options:
    method: str = "REML"
    select: bool = False
    gamma: float = 1.0
    neighbours: tuple[str, float] | str | None = None  # a column and a distance in it, or a column of groups
    extrapolate: str = "linear"

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that must travel with the rows."""
        if self.neighbours is None:
            return ()
        return (self.neighbours if isinstance(self.neighbours, str) else self.neighbours[0],)

    @classmethod
    def of(
        cls,
        family: Family,
        method: Any = "REML",
        select: Any = False,
        gamma: Any = 1.0,
        neighbours: Any = None,
        extrapolate: Any = "linear",
    ) -> Self:
        """Checked, and with the method that will really be used."""
        name = str(method).upper().removesuffix(".CP")
        name = {"FREML": "REML", "UBRE": "GCV"}.get(name, name)
        if name not in METHODS:
            raise InputError(unknown_name("method", method, METHODS))
        if name == "GCV" and (family.n_shape or family.n_predictors > 1):
            name = "REML"
        if not isinstance(select, bool | np.bool_):
            raise InputError(f"select must be True or False, not {select!r}.")
        if not isinstance(gamma, Real) or not 0 < float(gamma) < np.inf:
            raise InputError(f"gamma must be a positive number, not {gamma!r}.")
        if neighbours is not None and name != "NCV":
            raise InputError(f"neighbours applies only to method='NCV', but the method is {method!r}.")
        if not isinstance(extrapolate, str) or extrapolate not in EXTRAPOLATIONS:
            raise InputError(unknown_name("extrapolate", extrapolate, EXTRAPOLATIONS))
        return cls(name, bool(select), float(gamma), _read_neighbours(neighbours), extrapolate)


def _read_neighbours(neighbours: Any) -> tuple[str, float] | str | None:
    match neighbours:
        case None | str():
            return neighbours
        case (str() as column, Real() as distance) if 0 <= float(distance) < np.inf:
            return column, float(distance)
    raise InputError(
        f"neighbours must be a column of groups, such as 'site', or a column and a distance of 0 or more (in days, "
        f"for dates), such as ('t', 4), not {neighbours!r}."
    )
