"""How smoothing parameters are chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from lissom.errors import InputError, unknown_name
from lissom.families import Family
from lissom.fitting.dependence.ar1 import AR1
from lissom.fitting.dependence.regrouping import Nearness

METHODS = ("REML", "GCV", "ML", "NCV")
EXTRAPOLATIONS = ("linear", "flat")
MISSING_RULES = ("drop", "indicator")

# A column of groups; or one or more columns, a distance in them, and perhaps a column of groups.
Neighbours = str | tuple[str | Sequence[str], float] | tuple[str | Sequence[str], float, str]


@dataclass(frozen=True)
class Options:
    method: str = "REML"
    select: bool = False
    gamma: float = 1.0
    neighbours: Neighbours | None = None
    extrapolate: str = "linear"
    correlation: AR1 | None = None
    missing: str = "drop"

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that must travel with the rows."""
        return self.dependence.columns if self.dependence else ()

    @property
    def dependence(self) -> Nearness | None:
        """Which rows depend on each other, by `correlation` or by `neighbours`."""
        return self.correlation.nearness if self.correlation else self.nearness

    @property
    def estimates_rho(self) -> bool:
        return self.correlation is not None and self.correlation.rho is None

    @property
    def nearness(self) -> Nearness | None:
        """What `neighbours` says."""
        if not isinstance(self.neighbours, tuple):
            return None if self.neighbours is None else Nearness((), 0.0, self.neighbours)
        columns, distance, *groups = self.neighbours
        return Nearness((columns,) if isinstance(columns, str) else tuple(columns), distance, next(iter(groups), None))

    @classmethod
    def of(
        cls,
        family: Family,
        method: Any = "REML",
        select: Any = False,
        gamma: Any = 1.0,
        neighbours: Any = None,
        extrapolate: Any = "linear",
        correlation: Any = None,
        missing: Any = "drop",
    ) -> Self:
        """Checked, and with the method that will really be used."""
        name = str(method).upper().removesuffix(".CP")
        name = {"FREML": "REML", "UBRE": "GCV"}.get(name, name)
        if name not in METHODS:
            raise InputError(unknown_name("method", method, METHODS))
        if name == "GCV" and (family.n_shape or family.n_predictors > 1 or not family.has_information):
            name = "REML"
        if name == "NCV" and not family.has_row_losses:
            raise InputError(f"method='NCV' cannot leave single rows out of a {family.name} model. Use 'REML'.")
        if not isinstance(select, bool | np.bool_):
            raise InputError(f"select must be True or False, not {select!r}.")
        if not isinstance(gamma, Real) or not 0 < float(gamma) < np.inf:
            raise InputError(f"gamma must be a positive number, not {gamma!r}.")
        if neighbours is not None and name != "NCV":
            raise InputError(f"neighbours applies only to method='NCV', but the method is {method!r}.")
        if not isinstance(extrapolate, str) or extrapolate not in EXTRAPOLATIONS:
            raise InputError(unknown_name("extrapolate", extrapolate, EXTRAPOLATIONS))
        if not isinstance(missing, str) or missing not in MISSING_RULES:
            raise InputError(unknown_name("missing", missing, MISSING_RULES))
        _check_correlation(correlation, family, name)
        return cls(name, bool(select), float(gamma), _read_neighbours(neighbours), extrapolate, correlation, missing)


def _check_correlation(correlation: Any, family: Family, method: str) -> None:
    if correlation is None:
        return
    if not isinstance(correlation, AR1):
        raise InputError(f"correlation must be an AR1, as in correlation=AR1('day', rho=0.7), not {correlation!r}.")
    if not family.constant_curvature:
        raise InputError(
            "AR(1) errors need the Gaussian family with the identity link. With others, allow for dependence by "
            f"method='NCV' and neighbours=({correlation.order!r}, distance)."
        )
    if method == "NCV":
        raise InputError("NCV and AR(1) errors are two ways to allow for the same dependence. Choose one of them.")


def _read_neighbours(neighbours: Any) -> Any:
    match neighbours:
        case None | str():
            return neighbours
        case (str() | [str(), *_] as columns, Real() as distance, *groups) if 0 <= float(distance) < np.inf:
            names = [columns] if isinstance(columns, str) else list(columns)
            if len(groups) <= 1 and all(isinstance(name, str) for name in [*names, *groups]):
                return tuple(names) if names[1:] else names[0], float(distance), *groups
    raise InputError(
        "neighbours must be a column of groups, such as 'site'; or columns and a distance of 0 or more (in days, for "
        f"dates), such as ('t', 4), ('t', 4, 'subject') or (['east', 'north'], 0.5). It is {neighbours!r}."
    )
