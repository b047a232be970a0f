"""Shape parameters: scalars of a distribution that the user fixes or the fit estimates."""

import math
from dataclasses import dataclass
from numbers import Real as Number

from lissom.errors import InputError
from lissom.families.functions import exp, logistic
from lissom.families.jets import Real


@dataclass(frozen=True)
class ShapeParameter:
    """A parameter that is estimated on an unconstrained working scale, which maps onto (`floor`, `ceiling`)."""

    name: str
    working_bounds: tuple[float, float]
    floor: float = 0.0
    ceiling: float = math.inf
    fixed_range: tuple[float, float] = (1e-100, 1e100)

    def natural(self, working: Real) -> Real:
        if math.isinf(self.ceiling):
            return self.floor + exp(working)
        return self.floor + (self.ceiling - self.floor) * logistic(working)

    def checked(self, value: object) -> float:
        """A value that the user has fixed."""
        low, high = self.fixed_range
        if isinstance(value, bool) or not isinstance(value, Number) or not low <= float(value) <= high:
            raise InputError(
                f"{self.name} is {value!r}; give a number from {low:g} to {high:g}, or None to estimate it."
            )
        return float(value)


SIGMA = ShapeParameter("sigma", (math.log(1e-120), math.log(1e120)))
