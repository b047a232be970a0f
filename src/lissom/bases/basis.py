"""What a basis is built from, and what it provides."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from lissom.arrays import Floats, Integers
from lissom.errors import InputError, unknown_name, warn
from lissom.linalg.factors import checked
from lissom.matrices import RUN, RunMatrix, runs_for

MOST_FUNCTIONS = 5000


class RawColumns(Protocol):
    """Functions that are quick to evaluate, and whose combinations make a basis."""

    @property
    def width(self) -> int:
        """The number of functions."""

    @property
    def lanes(self) -> int:
        """How many of them, all adjacent, can be non-zero at one point."""

    def fill(self, covariates: Sequence[Floats], out: RunMatrix, run: int, column: int) -> None:
        """Write the functions' values into `out`, from the given run and column on."""


@dataclass(frozen=True)
class Request:
    """A margin of a smooth as the formula asks for it, with what is known of its covariates."""

    label: str
    points: Floats  # (distinct points, covariates), sorted
    counts: Integers | None  # rows at each point, if the points are few and some repeat
    k: int | None
    default_k: int | None  # set for the margins of a tensor product
    m: tuple[float | None, ...] | None  # an entry is None where it is left to the basis
    knots: Floats | None
    xt: Mapping[str, Any] = field(default_factory=dict)
    further_k: tuple[int, ...] = ()  # for a basis that takes a vector
    names: tuple[str, ...] = ()  # of the covariates

    @property
    def values(self) -> Floats:
        return self.points[:, 0]

    def size(self, default: int, least: int, most: int | None = None) -> int:
        """k, lowered to the number of distinct points. A result under `least` means that there is no room to bend."""
        if self.k is not None and self.k > MOST_FUNCTIONS:
            raise self.error(f"k={self.k} is over the limit of {MOST_FUNCTIONS}")
        if self.k is not None and self.k < least:
            warn(f"{self.label}: k={self.k} is too small for this basis, and was raised to {least}.")
        wanted, most = max(self.k or self.default_k or default, least), most or len(self.points)
        if self.k is not None and wanted > most:
            warn(f"{self.label}: k={self.k} was lowered to {most}, the number of distinct values to place knots at.")
        return min(wanted, most)

    def sizes(self, count: int, part: str) -> tuple[int | None, ...]:
        """k for each of several parts."""
        if self.further_k and len(self.further_k) != count - 1:
            raise self.error(f"give one k, or one for each {part}")
        return (self.k, *(self.further_k or [self.k] * (count - 1)))

    def orders(self, least: int, most: int) -> tuple[int | None, ...]:
        """m, for a basis that takes whole numbers."""
        if not all(order is None or (order % 1 == 0 and least <= order <= most) for order in self.m or ()):
            raise self.error(f"m must hold whole numbers from {least} to {most}")
        return tuple(None if order is None else int(order) for order in self.m or ())

    def setting(self, name: str, default: int, least: int, most: int) -> int:
        """A whole number in `xt`."""
        value = self.xt.get(name, default)
        if not (isinstance(value, int | float) and value % 1 == 0 and least <= value <= most):
            raise self.error(f"{name} must be a whole number from {least:,} to {most:,}")
        return int(value)

    def choice(self, name: str, default: str, known: Collection[str]) -> str:
        """A name in `xt`."""
        value = self.xt.get(name, default)
        if not isinstance(value, str) or value not in known:
            raise InputError(f"{self.label}: {unknown_name(f'{name} in xt', value, known)}")
        return value

    def period(self) -> tuple[float, float]:
        """The two ends that a cyclic basis joins."""
        if self.knots is not None:
            return self.knots.min(), self.knots.max()
        # Months and hours name intervals, so December must not fall on January.
        margin = 0.5 if (self.values == np.rint(self.values)).all() else 0.0
        return self.values[0] - margin, self.values[-1] + margin

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.label}: {problem}.")


class Spectrum(NamedTuple):
    """Directions in which penalties are diagonal. The unpenalised ones come first, the constant first of all."""

    vectors: Floats  # (k, directions)
    values: Floats  # (penalties, directions)

    def root(self, penalty: int = 0) -> Floats:
        """R such that the penalty is R'R."""
        values = self.values[penalty]
        return (np.linalg.inv(self.vectors) * np.sqrt(values)[:, None])[values > 0]


@dataclass(frozen=True)
class Basis:
    """k functions, scaled and combined as mgcv's are, since ML, `select` and tensor products depend on that."""

    columns: RawColumns
    to_raw: Floats  # (columns.width, k)
    spectrum: Spectrum
    by_values: bool = False  # the coefficients are values of the function, as a tensor product wants them
    needs_centring: bool = True  # not so for a random effect, or for functions that cannot be constant
    roots: tuple[Floats, ...] = ()  # of penalties that are not diagonal together; `spectrum` is then of their sum
    ends: tuple[float, float] | None = None  # set if a tensor product is to use the basis `in_values`

    def at(self, points: Floats) -> Floats:
        """The k functions at each of a few points."""
        return raw_values(self.columns, points) @ self.to_raw

    def shrunk(self, shares: Sequence[float]) -> "Basis":
        """With the null space penalised too, by these shares of the smallest eigenvalue (Marra and Wood 2011)."""
        vectors, values = self.spectrum.vectors.copy(), self.spectrum.values[0].copy()
        null = values == 0
        vectors[:, null] = vectors[:, null] @ staircase(vectors[:, null])
        values[null] = np.resize(shares, null.sum()) * (1.0 if null.all() else values[~null].min())
        return replace(self, spectrum=Spectrum(vectors, values[None]))

    def in_values(self) -> "Basis":
        """With the values at evenly spaced points as coefficients, so that a tensor product's penalties are even."""
        if self.by_values or self.ends is None:
            return self
        values = self.at(np.linspace(*self.ends, self.to_raw.shape[1])[:, None])
        if np.linalg.cond(values) > 2e10:
            return self
        inverse, (vectors, (penalty,)) = np.linalg.inv(values), self.spectrum
        root = (vectors * np.sqrt(penalty)).T[penalty > 0] @ inverse
        spectrum = diagonalise(root, values @ vectors[:, penalty == 0])
        return replace(self, to_raw=self.to_raw @ inverse, spectrum=spectrum, by_values=True)


def raw_matrix(columns: RawColumns, covariates: Sequence[Floats]) -> RunMatrix:
    out = RunMatrix.empty(len(covariates[0]), runs_for(columns.lanes), columns.width + RUN - 1)
    columns.fill(covariates, out, 0, 0)
    return out


def raw_values(columns: RawColumns, points: Floats) -> Floats:
    """The raw columns at each of a few points."""
    matrix, width = raw_matrix(columns, [np.array(column) for column in points.T]), columns.width
    return (matrix.values.reshape(len(points), -1) if columns.lanes == width else matrix.dense())[:, :width]


def fill_dense(entries: Floats, out: RunMatrix, run: int, column: int) -> None:
    """Write rows that use every one of their columns."""
    dense_entries(entries.shape[1], out, run, column)[:] = entries


def dense_entries(width: int, out: RunMatrix, run: int, column: int) -> Floats:
    """The view of `out` that such rows are to be written to."""
    runs = runs_for(width)
    out.starts[:, run : run + runs] = column + RUN * np.arange(runs)
    out.values[:, run + runs - 1] = 0
    return out.values.reshape(len(out), RUN * out.values.shape[1], copy=False)[:, RUN * run : RUN * run + width]


def diagonalise(root: Floats, null: Floats) -> Spectrum:
    """The spectrum of the penalty root'root, whose null space is spanned by the columns of `null`.

    Working from the root keeps the small eigenvalues when knots are very uneven.
    """
    size, nullity = null.shape
    values = np.zeros((1, size))
    if size == nullity:
        return Spectrum(orthonormal(null), values)
    _, singular, directions = checked(lapack.dgesvd, root, full_matrices=False)
    rank = size - nullity
    values[0, nullity:] = np.maximum(singular[:rank], 1e-15 * singular[0])[::-1] ** 2
    return Spectrum(orthonormal(np.concatenate([null, directions[rank - 1 :: -1].T], axis=1)), values)


def orthonormal(columns: Floats) -> Floats:
    """Each column made orthogonal to the earlier ones, and of unit length."""
    if not columns.size:
        return columns
    if columns.shape[1] == 1:
        return columns / np.vdot(columns, columns) ** 0.5
    packed, reflectors, _, _ = lapack.dgeqrf(columns)
    return lapack.dorgqr(packed, reflectors)[0] * np.copysign(1.0, packed.diagonal())


def staircase(matrix: Floats) -> Floats:
    """The rotation that leaves only the first column with an entry in the first row, and so on.

    No penalty says how its null space is to be split. This is the split that mgcv's results mostly show.
    """
    count = matrix.shape[1]
    return np.linalg.qr(matrix[:count].T)[0] if matrix[:count].any() else np.eye(count)
