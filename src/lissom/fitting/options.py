"""How smoothing parameters are chosen."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from lissom.errors import InputError, unknown_name
from lissom.families import Family

METHODS = ("GCV", "REML", "ML", "NCV")


@dataclass(frozen=True)
class Options:
    method: str = "GCV"
    select: bool = False
    gamma: float = 1.0

    @classmethod
    def of(cls, family: Family, method: Any = "GCV", select: Any = False, gamma: Any = 1.0) -> Self:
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
        return cls(name, bool(select), float(gamma))
