"""The terms of a polynomial in up to three covariates."""

import math
from functools import cache
from itertools import product

import numpy as np

from lissom.arrays import Floats, Integers


class Monomials:
    """In order of degree. Monomial k is monomial `parents[k]` times covariate `axes[k]`."""

    def __init__(self, dimension: int, degree: int) -> None:
        self.exponents = sorted((e for e in product(range(degree + 1), repeat=dimension) if sum(e) <= degree), key=sum)
        self.index = {exponent: k for k, exponent in enumerate(self.exponents)}
        self.powers = np.array(self.exponents)
        self.degrees = self.powers.sum(axis=1)
        self.axes = (self.powers > 0).argmax(axis=1)
        self._steps = np.eye(dimension, dtype=int)
        self.parents = np.array([self.index.get(tuple(e), 0) for e in self.powers - self._steps[self.axes]])
        self.raised = np.array([[self.index.get(tuple(e), -1) for e in self.powers + step] for step in self._steps])
        """raised[axis, k] is the index of monomial k times that covariate, or -1 if its degree is too high."""

    def __len__(self) -> int:
        return len(self.exponents)

    def at(self, offsets: Floats) -> Floats:
        """A row for each monomial, given a row for each covariate."""
        values = np.empty((len(self), *offsets.shape[1:]))
        values[0] = 1
        for k in range(1, len(self)):
            np.multiply(values[self.parents[k]], offsets[self.axes[k]], out=values[k])
        return values

    def derivative_at(self, offsets: Floats, orders: tuple[int, ...]) -> Floats:
        """The same for a derivative, which has an order for each covariate."""
        if not any(orders):
            return self.at(offsets)
        lowered, factors = self.derivative(orders)
        return self.at(offsets)[lowered] * factors[:, None]

    def derivative(self, orders: tuple[int, ...]) -> tuple[Integers, Floats]:
        """Each monomial's derivative, as the index of another and a factor."""
        lowered = [self.index.get(tuple(exponent), 0) for exponent in self.powers - orders]
        factors = [math.prod(map(math.perm, exponent, orders)) for exponent in self.exponents]
        return np.array(lowered), np.array(factors, float)


monomials = cache(Monomials)
