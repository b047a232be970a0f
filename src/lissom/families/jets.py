"""Jets: a value with its partial derivatives up to third order, carried forward through arithmetic.

A jet is sparse. A derivative that is zero is absent, and one that is the same in every row stays a scalar, so an
expression costs about the array operations of its derivatives written out by hand. Arrays are shared between jets
and never changed in place.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations, combinations_with_replacement
from typing import Any, TypeAlias

import numpy as np

from lissom.arrays import Booleans, Floats, Integers

Index: TypeAlias = tuple[int, ...]  # the variables to differentiate by, sorted; () stands for the value
Terms: TypeAlias = dict[Index, Any]
_Products: TypeAlias = tuple[tuple[Index, float, tuple[Index, ...]], ...]  # (derivative, multiplicity, factors)


class Jet:
    """A value and its derivatives. All jets in an expression must come from one call of `variables`."""

    __slots__ = ("order", "terms")
    __array_ufunc__ = None  # so that `array * jet` comes to __rmul__

    def __init__(self, terms: Terms, order: int) -> None:
        self.terms = terms
        self.order = order

    @staticmethod
    def variables(values: Sequence[Floats | float], order: int) -> list["Jet"]:
        """Independent variables, numbered by position, whose derivatives are followed up to `order`."""
        # NumPy scalars overflow and divide by zero as arrays do, where Python's floats raise.
        numbers = [value if isinstance(value, np.ndarray) and value.ndim else np.float64(value) for value in values]
        return [Jet({(): x, (i,): 1.0} if order else {(): x}, order) for i, x in enumerate(numbers)]

    @property
    def value(self) -> Any:
        return self.terms[()]

    def derivative(self, *indices: int) -> Any:
        """The partial derivative by the numbered variables: an array, or a float if it is the same in all rows."""
        return self.terms.get(tuple(sorted(indices)), 0.0)

    def map(self, linear: Callable[[Any], Any]) -> "Jet":
        """The jet of a linear operation, such as a sum over rows."""
        return Jet({index: linear(term) for index, term in self.terms.items()}, self.order)

    def increment(self) -> "Jet":
        """This jet less its value: the building block of a Taylor expansion. It has no `value` itself."""
        return Jet({index: term for index, term in self.terms.items() if index}, self.order)

    def compose(self, outer: Sequence[Any]) -> "Jet":
        """The jet of f(self), given f and its derivatives at this value (Faa di Bruno's formula)."""
        terms: Terms = {(): outer[0]}
        for index, multiplicity, factors in _faa_di_bruno(tuple(self.terms), self.order):
            slope = outer[len(factors)]
            if not (isinstance(slope, float) and slope == 0.0):
                _accumulate(terms, index, _product(multiplicity, slope, *[self.terms[factor] for factor in factors]))
        return Jet(terms, self.order)

    def __add__(self, other: "Real") -> "Jet":
        other = as_jet(other)
        terms = self.terms.copy()
        for index, term in other.terms.items():
            _accumulate(terms, index, term)
        return Jet(terms, max(self.order, other.order))

    def __sub__(self, other: "Real") -> "Jet":
        other = as_jet(other)
        terms = self.terms.copy()
        for index, term in other.terms.items():
            terms[index] = terms[index] - term if index in terms else -term
        return Jet(terms, max(self.order, other.order))

    def __mul__(self, other: "Real") -> "Jet":
        if not isinstance(other, Jet):
            return Jet({index: _times(term, other) for index, term in self.terms.items()}, self.order)
        order = max(self.order, other.order)
        terms: Terms = {}
        for index, multiplicity, (left, right) in _leibniz(tuple(self.terms), tuple(other.terms), order):
            _accumulate(terms, index, _product(multiplicity, self.terms[left], other.terms[right]))
        return Jet(terms, order)

    def __pow__(self, exponent: float) -> "Jet":
        x, outer, coefficient = self.value, [], 1.0
        for k in range(self.order + 1):
            power = exponent - k
            outer.append(_times(coefficient, _power(x, power)) if coefficient else 0.0)
            coefficient *= power
        return self.compose(outer)

    def __truediv__(self, other: "Real") -> "Jet":
        return self * (1.0 / other)

    def __rtruediv__(self, other: "Real") -> "Jet":
        return self**-1 * other

    def __rsub__(self, other: "Real") -> "Jet":
        return as_jet(other) - self

    def __neg__(self) -> "Jet":
        return self.map(np.negative)

    __radd__ = __add__
    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"Jet({self.terms}, order={self.order})"


Real: TypeAlias = Jet | Floats | float


def as_jet(x: Real) -> Jet:
    """A jet as it is, and anything else as a constant."""
    return x if isinstance(x, Jet) else Jet({(): x}, 0)


def value_of(x: Real) -> Any:
    """The array or number, without any derivatives."""
    return x.value if isinstance(x, Jet) else x


def weighted(x: Real, w: Floats | None) -> Any:
    """x times the weights, where None stands for ones."""
    return x if w is None else x * w


def sum_rows(x: Real, n_rows: int) -> Real:
    """The sum over rows, in which a scalar counts once for each row."""

    def total(term: Any) -> float:
        return term.sum() if np.ndim(term) else term * n_rows

    return x.map(total) if isinstance(x, Jet) else total(x)


def by_cases(cases: Sequence[tuple[Booleans, Callable[..., Real]]], *arguments: Real) -> Real:
    """Each function of the arguments, in the rows of its mask alone. The masks must cover every row once."""
    n_rows, order = len(cases[0][0]), max(as_jet(argument).order for argument in arguments)
    terms: Terms = {(): np.zeros(n_rows)}
    for mask, function in cases:
        if len(rows := np.flatnonzero(mask)) == n_rows:
            return function(*arguments)
        if len(rows):
            for index, term in as_jet(function(*(take(argument, rows) for argument in arguments))).terms.items():
                if index not in terms:
                    terms[index] = np.zeros(n_rows)
                terms[index][rows] = term
    return Jet(terms, order) if order else terms[()]


def take(x: Real, rows: Integers) -> Real:
    """Some rows of x, in which a scalar stands for every row."""

    def chosen(term: Any) -> Any:
        return term.take(rows) if np.ndim(term) else term

    return x.map(chosen) if isinstance(x, Jet) else chosen(x)


def _times(a: Any, b: Any) -> Any:
    if isinstance(a, float) and a == 1.0:
        return b
    return a if isinstance(b, float) and b == 1.0 else a * b


def _product(scalar: float, *factors: Any) -> Any:
    """Scalars are gathered first, so that they cost one array operation at most."""
    array = None
    for factor in factors:
        if isinstance(factor, float):
            scalar = scalar * factor
        else:
            array = factor if array is None else array * factor
    return scalar if array is None else _times(array, scalar)


def _power(x: Any, exponent: float) -> Any:
    """Small whole powers go by multiplication, which is many times quicker than pow."""
    if exponent not in range(-5, 6):
        return x**exponent
    return _product(1.0, *[x if exponent >= 0 else 1.0 / x] * abs(int(exponent)))


def _accumulate(terms: Terms, index: Index, term: Any) -> None:
    terms[index] = terms[index] + term if index in terms else term


@cache
def _leibniz(left: tuple[Index, ...], right: tuple[Index, ...], order: int) -> _Products:
    """The products that make up each derivative of a product, given which derivatives the two factors have."""
    counts = Counter(
        (index, halves)
        for index in _indices(left + right, order)
        for halves in _splits(index)
        if halves[0] in left and halves[1] in right
    )
    return tuple((index, float(count), halves) for (index, halves), count in counts.items())


@cache
def _faa_di_bruno(inner: tuple[Index, ...], order: int) -> _Products:
    """The products that make up each derivative of a composition, given which derivatives the inner jet has."""
    counts = Counter(
        (index, tuple(sorted(blocks)))
        for index in _indices(inner, order)
        for blocks in _partitions(index)
        if index and all(block in inner for block in blocks)
    )
    return tuple((index, float(count), blocks) for (index, blocks), count in counts.items())


def _indices(present: tuple[Index, ...], order: int) -> Iterator[Index]:
    variables = sorted({variable for index in present for variable in index})
    for length in range(order + 1):
        yield from combinations_with_replacement(variables, length)


def _splits(index: Index) -> Iterator[tuple[Index, Index]]:
    positions = range(len(index))
    for size in range(len(index) + 1):
        for chosen in combinations(positions, size):
            yield tuple(index[i] for i in chosen), tuple(index[i] for i in positions if i not in chosen)


def _partitions(index: Index) -> Iterator[tuple[Index, ...]]:
    if not index:
        yield ()
        return
    for companions, rest in _splits(index[1:]):
        for blocks in _partitions(rest):
            yield ((index[0], *companions), *blocks)
