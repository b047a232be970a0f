"""A smooth term's raw columns."""

from dataclasses import dataclass
from functools import reduce
from math import prod

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.bases import Basis, Film
from lissom.bases.basis import fill_dense, raw_matrix, raw_values
from lissom.cached import cached_property
from lissom.data import Columns
from lissom.data.matrix_columns import long_form, width_of
from lissom.design.variables import Categorical, Numeric, Variable
from lissom.errors import InputError
from lissom.formula import SmoothTerm
from lissom.matrices import RUN, RunMatrix, kernels, runs_for

_RUNS_IN_CACHE = 20_000


@dataclass(frozen=True, eq=False)
class Smooth:
    """The tensor product of `bases`, times the `multipliers`, with a copy for each level of `by` and of `random`.

    The levels of `by` each have their own penalties. The levels of `random` share theirs, and have one spare copy
    that no row was fitted to: it serves new levels, for which it gives a zero effect and the prior's variance.
    If some variables are matrices, the smooth is summed over their columns.
    """

    stated: SmoothTerm
    label: str
    bases: tuple[Basis, ...]
    covariates: tuple[tuple[Variable, ...], ...]  # of each basis
    multipliers: tuple[Numeric, ...]
    random: tuple[Categorical, ...]
    by: Categorical | None

    @property
    def variables(self) -> tuple[Variable, ...]:
        return sum(self.covariates, ()) + self.multipliers + self.random + ((self.by,) if self.by else ())

    @cached_property
    def centred(self) -> bool:
        """Whether it must sum to zero as a whole, so as not to contain the intercept."""
        stated = self.stated
        if stated.kind == "ti" or self.random or stated.point is not None or 0 not in (stated.orders or (0,)):
            return False
        return all(basis.needs_centring for basis in self.bases) and not any(m.varies for m in self.multipliers)

    @cached_property
    def matrices(self) -> tuple[Numeric, ...]:
        return tuple(variable for variable in self.variables if isinstance(variable, Numeric) and variable.lags)

    @cached_property
    def films(self) -> dict[int, Film]:
        """The margins that have a boundary."""
        return {j: basis.columns for j, basis in enumerate(self.bases) if isinstance(basis.columns, Film)}

    @property
    def n_random(self) -> int:
        return prod(len(factor.levels) for factor in self.random) + 1 if self.random else 1

    @property
    def n_copies(self) -> int:
        return self.n_random * (len(self.by.levels) if self.by else 1)

    @property
    def by_levels(self) -> tuple[str | None, ...]:
        """Those that have coefficients. The first level of an ordered factor has none: the others differ from it."""
        return self.by.levels[self.by.is_ordered :] if self.by else (None,)

    @property
    def n_fitted_copies(self) -> int:
        """They are the last of the copies. The others only count in the sums that centre the smooth."""
        return self.n_random * len(self.by_levels)

    @cached_property
    def copy_width(self) -> int:
        return prod(basis.columns.width for basis in self.bases)

    @property
    def lanes(self) -> int:
        """How many columns one row uses."""
        return self.copy_width if self.matrices else prod(basis.columns.lanes for basis in self.bases)

    @cached_property
    def n_runs(self) -> int:
        return runs_for(self.copy_width) if self.matrices else self._runs_at_a_point

    @property
    def _runs_at_a_point(self) -> int:
        lanes = [basis.columns.lanes for basis in self.bases] or [1]
        return prod(lanes[:-1]) * runs_for(lanes[-1])

    @property
    def fills_its_runs(self) -> bool:
        """Whether every row uses all the columns of its copy."""
        return self.lanes == self.copy_width and (len(self.bases) < 2 or bool(self.matrices))

    @cached_property
    def dense(self) -> bool:
        return self.n_copies == 1 and self.fills_its_runs

    @property
    def width(self) -> int:
        return RUN * self.n_runs if self.dense else self.copy_width * self.n_copies

    def fill(self, variables: Columns, out: RunMatrix, run: int, column: int, stride: int | None = None) -> None:
        """`stride` is the distance between copies, if they are not adjacent."""
        runs = slice(run, run + self.n_runs)
        if self.matrices:
            fill_dense(self._sums_over_lags(variables), out, run, column)
        else:
            self._fill_at_points(variables, out, run, column)
        if self.n_random > 1 or self.by:
            out.starts[:, runs] += (self._copy(variables) * (stride or self.copy_width))[:, None]

    def outside(self, variables: Columns) -> Booleans | None:
        """Which rows lie outside the boundary of a soap film, if any do."""
        for margin, film in self.films.items():
            if not (covered := film.covers(np.column_stack(self._points(margin, self._entries(variables))))).all():
                return np.asarray(~covered.reshape(variables.n_rows, -1).all(axis=1))
        return None

    def check_inside(self, variables: Columns) -> None:
        if (outside := self.outside(variables)) is not None:
            row = outside.argmax()
            place = (
                f"{v.name} = {np.ravel(v.read(variables)[row])[0]:g}" for margin in self.covariates for v in margin
            )
            raise InputError(f"{self.label}: a row lies outside the boundary, at {', '.join(place)}.")

    def raw_at_point(self) -> Floats:
        """One copy's raw columns at the point where it is to be zero."""
        point = dict(zip(map(str, self.stated.variables), self.stated.point or (), strict=True))
        places = (np.array([[point[variable.name] for variable in margin]]) for margin in self.covariates)
        return reduce(np.kron, [raw_values(b.columns, place)[0] for b, place in zip(self.bases, places, strict=True)])

    def margin_sums(self, variables: Columns) -> tuple[Floats, ...]:
        """Each margin's raw columns, summed over the rows."""
        variables = self._entries(variables)
        ones = np.ones(variables.n_rows)
        return tuple(self._margin(j, variables).transpose_times(ones)[: 1 - RUN] for j in range(len(self.bases)))

    def _entries(self, variables: Columns) -> Columns:
        return long_form(variables, [variable.name for variable in self.variables]) if self.matrices else variables

    def _fill_at_points(self, variables: Columns, out: RunMatrix, run: int, column: int) -> None:
        if not self.bases:
            out.write(run, column, [1.0])
        elif len(self.bases) == 1:
            self.bases[0].columns.fill(self._points(0, variables), out, run, column)
        else:
            self._fill_product(0, variables, out, run, column)
        for multiplier in self.multipliers:
            out.values[:, run : run + self._runs_at_a_point] *= multiplier.read(variables)[:, None, None]

    def _sums_over_lags(self, variables: Columns) -> Floats:
        """One copy's raw columns, a few rows at a time, so that the entries of their matrices stay in the cache."""
        width, runs = width_of(variables, [matrix.name for matrix in self.matrices]), self._runs_at_a_point
        sums, step = np.zeros((variables.n_rows, self.copy_width + RUN - 1)), max(_RUNS_IN_CACHE // (width * runs), 1)
        for first in range(0, variables.n_rows, step):
            entries = self._entries(variables.take(slice(first, first + step)))
            points = RunMatrix.empty(entries.n_rows, runs, sums.shape[1])
            self._fill_at_points(entries, points, 0, 0)
            rows = first + np.arange(len(points) // width).repeat(width)
            kernels.add_to_bins(points.starts, points.values, rows, np.ones(len(rows)), sums)
        return sums[:, : self.copy_width]

    def _points(self, margin: int, variables: Columns) -> list[Floats]:
        return [variable.read(variables).astype(float, copy=False) for variable in self.covariates[margin]]

    def _margin(self, margin: int, variables: Columns) -> RunMatrix:
        return raw_matrix(self.bases[margin].columns, self._points(margin, variables))

    def _fill_product(self, first: int, variables: Columns, out: RunMatrix, run: int, column: int) -> None:
        """The product of the margins from `first` on."""
        left, rest = self._margin(first, variables), [basis.columns for basis in self.bases[first + 1 :]]
        if len(rest) == 1:
            right = self._margin(first + 1, variables)
        else:
            right = RunMatrix.empty(len(out), prod(c.lanes for c in rest[:-1]) * runs_for(rest[-1].lanes), 0)
            self._fill_product(first + 1, variables, right, 0, 0)
        lanes, width = self.bases[first].columns.lanes, prod(columns.width for columns in rest)
        kernels.row_products(
            left.starts, left.values, lanes, right.starts, right.values, width, out.starts, out.values, run, column
        )

    def _copy(self, variables: Columns) -> Integers:
        copy, new = np.zeros(variables.n_rows, np.int32), np.zeros(variables.n_rows, bool)
        for factor in self.random:
            codes = factor.codes(variables)
            copy, new = copy * len(factor.levels) + codes, new | (codes < 0)
        copy[new] = self.n_random - 1
        return copy + self.by.read(variables) * self.n_random if self.by else copy
