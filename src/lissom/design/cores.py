"""The raw columns of one predictor's terms, apart from those of large factors."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from lissom.arrays import Integers
from lissom.bases import Piecewise
from lissom.cached import cached_property
from lissom.design.missing import Filled
from lissom.design.parametric import Parametric, Plain
from lissom.design.smooth import Smooth
from lissom.design.variables import Numeric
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
    filled: Integers
    repeats: Integers  # these two as in `RunMatrix`

    @classmethod
    def of(cls, plain: Plain, by_factors: list[Parametric], smooths: list[Smooth]) -> Self:
        has_intercept = bool(plain.terms) and not plain.terms[0].slopes
        run, column, slots, filled, repeats = 0, 0, [], list[int](), []
        pieces: list[Piece] = [plain, *by_factors, *smooths]
        for piece in sorted(pieces, key=lambda piece: not piece.dense):
            slots.append(Slot(piece, run, column))
            if piece.dense:
                filled += range(column, column + piece.lanes)
                if has_intercept and _ends_in_ones(piece):
                    repeats.append(filled.pop())
            run, column = run + piece.n_runs, column + piece.width
        return cls(tuple(slots), run, column + RUN - 1, np.array(filled, np.intp), np.array(repeats, np.intp))

    def rows(self, filled: Filled) -> RunMatrix:
        n_rows, slots, dense = filled.variables.n_rows, self.slots, (self.filled, self.repeats)
        if tabled := self._tabled_for(n_rows):
            slots, tables = tabled
            held = RunMatrix.empty(n_rows, self.held_runs(n_rows), tables.n_columns)
            out: RunMatrix = TabledMatrix(held.starts, held.values, self.n_columns, *dense, tables=tables)
        else:
            out = RunMatrix.empty(n_rows, self.n_runs, self.n_columns, *dense)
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
        slots, filled, coefficients, run, spline = [], [], {}, 0, self.n_columns
        for j, (piece, _, column) in enumerate(self.slots):
            if piece.dense:
                filled.append(range(column, column + piece.lanes - (column + piece.lanes - 1 in self.repeats)))
            if isinstance(piece, Smooth) and (curve := _dense_curve(piece)) and (found := curve.in_b_splines()):
                piece, column = replace(piece, bases=(replace(piece.bases[0], columns=found[0]),)), spline
                coefficients[j], spline = found[1][:, : len(filled[j])], spline + piece.width
            slots.append(Slot(piece, run, column))
            run += piece.n_runs
        return (tuple(slots), Tables(self.n_runs, self.n_columns, filled, coefficients)) if coefficients else None


def _dense_curve(smooth: Smooth) -> Piecewise | None:
    """The functions of a dense smooth of one number, if they take more than a run."""
    if not (smooth.dense and len(smooth.bases) == 1 and not smooth.matrices and smooth.lanes > RUN):
        return None
    return columns if isinstance(columns := smooth.bases[0].columns, Piecewise) else None


def _ends_in_ones(piece: Piece) -> bool:
    """Whether its last column is 1 in every row. That run must hold another, or the dense part could end before it."""
    if not (isinstance(piece, Smooth) and (curve := _dense_curve(piece)) and piece.lanes % RUN != 1):
        return False
    (variable, *multipliers), last = piece.variables, curve.table[:, :, piece.lanes - 1]
    is_always_on = not multipliers and isinstance(variable, Numeric) and variable.mean is None
    return is_always_on and bool((last == np.eye(1, last.shape[1])).all())
