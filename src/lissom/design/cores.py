"""The raw columns of one predictor's terms, apart from those of large factors."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.bases import Piecewise
from lissom.cached import cached_property
from lissom.design.missing import Filled
from lissom.design.parametric import Parametric, Plain
from lissom.design.smooth import Smooth
from lissom.matrices import FEWEST_COLUMNS_FOR_BLAS, RUN, RunMatrix, TabledMatrix, Tables

Piece = Plain | Parametric | Smooth

FEWEST_ROWS_FOR_TABLES = 6000  # a product with a vector reads each table whole, which costs as much as 2,000 rows


class Slot(NamedTuple):
    piece: Piece
    run: int
    column: int


@dataclass(frozen=True, eq=False)
class Core:
    """Its pieces lie side by side, dense ones first."""

    slots: tuple[Slot, ...]
    n_runs: int
    n_columns: int  # with spare ones that keep the last run inside
    filled: Integers  # the columns of the dense pieces, less their padding

    @classmethod
    def of(cls, pieces: Iterable[Piece]) -> Self:
        run, column, slots, filled = 0, 0, [], list[int]()
        for piece in sorted(pieces, key=lambda piece: not piece.dense):
            slots.append(Slot(piece, run, column))
            filled += range(column, column + piece.lanes * piece.dense)
            run, column = run + piece.n_runs, column + piece.width
        return cls(tuple(slots), run, column + RUN - 1, np.array(filled, np.intp))

    def rows(self, filled: Filled) -> RunMatrix:
        n_rows, slots = filled.variables.n_rows, self.slots
        if tabled := self._tabled_for(n_rows):
            slots, tables = tabled
            held = RunMatrix.empty(n_rows, self.held_runs(n_rows), tables.n_columns)
            out: RunMatrix = TabledMatrix(held.starts, held.values, self.n_columns, self.filled, tables=tables)
        else:
            out = RunMatrix.empty(n_rows, self.n_runs, self.n_columns, self.filled)
        for piece, run, column in slots:
            if isinstance(piece, Smooth):
                filled.fill(piece, out, run, column)
            else:
                piece.fill(filled.variables, out, run, column)
        return out

    def held_runs(self, n_rows: int) -> int:
        """The runs in each row of a matrix of so many rows, which tables make fewer."""
        return sum(piece.n_runs for piece, _, _ in tabled[0]) if (tabled := self._tabled_for(n_rows)) else self.n_runs

    def _tabled_for(self, n_rows: int) -> tuple[tuple[Slot, ...], Tables] | None:
        return self._tabled if n_rows >= FEWEST_ROWS_FOR_TABLES else None

    @cached_property
    def _tabled(self) -> tuple[tuple[Slot, ...], Tables] | None:
        """The slots with B-splines in place of the long thin plates, and the tables that turn them back."""
        if len(self.filled) < FEWEST_COLUMNS_FOR_BLAS:
            return None
        slots, coefficients, run, spline = [], {}, 0, self.n_columns
        for j, (piece, _, column) in enumerate(self.slots):
            if found := _in_b_splines(piece):
                (piece, coefficients[j]), column = found, spline
                spline += piece.width
            slots.append(Slot(piece, run, column))
            run += piece.n_runs
        widths = [piece.lanes for piece, _, _ in self.slots if piece.dense]
        return (tuple(slots), Tables(self.n_runs, self.n_columns, widths, coefficients)) if coefficients else None


def _in_b_splines(piece: Piece) -> tuple[Smooth, Floats] | None:
    if not (isinstance(piece, Smooth) and piece.dense and len(piece.bases) == 1 and not piece.matrices):
        return None
    (basis,) = piece.bases
    if not (piece.lanes > RUN and isinstance(basis.columns, Piecewise) and (found := basis.columns.in_b_splines())):
        return None
    return replace(piece, bases=(replace(basis, columns=found[0]),)), found[1]
