"""Linear combinations of the coefficients, one for each row: their values, errors and joint distribution."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.data import Factor
from lissom.design import Observations
from lissom.design.variables import Categorical
from lissom.fitting import Selection
from lissom.inference.coefficients import shape_errors
from lissom.inference.degrees import residual_df
from lissom.inference.populations import degrees_of, is_typical
from lissom.linalg import scaled_root
from lissom.matrices import ModelMatrix, Transform
from lissom.parallel import map_threads

_BLOCK_ENTRIES = 500_000
_DRAW_ENTRIES = 10_000_000
_DRAWS_TIMES_SIZE = 40_000_000
_FEWEST_DRAWS, _MOST_DRAWS = 1000, 10_000


class Part(NamedTuple):
    """`weight` times the sum of some terms at some rows."""

    selection: Selection
    rows: Observations
    weight: Floats | float = 1.0


class _Block(NamedTuple):
    """Some rows of the matrix: entries for the core's coefficients in use, and for those of each row's levels."""

    rows: slice
    core: Floats
    indices: Integers
    within: Floats

    def times(self, core: Floats, whole: Floats) -> Floats:
        """`whole` has a row for every coefficient, and `core` for those of the core that are in use."""
        product = self.core @ core
        if self.within.size:
            product += np.einsum("ib,ib...->i...", self.within, whole[self.indices])
        return product


class Combination:
    """A sum of parts, without offsets. The parts have the same number of rows, and the same level in each row."""

    def __init__(self, parts: Sequence[Part], predictor: int | None = None) -> None:
        self._parts, self._fit, self._predictor = parts, parts[0].selection.fit, predictor
        transforms = [part.selection.transform for part in parts]
        self._used = np.flatnonzero(np.any([transform.core.any(axis=0) for transform in transforms], axis=0))
        within = [[column.any() for group in each.groups for column in group.block.T] for each in transforms]
        self._is_within = np.array(within, bool).any(axis=0)  # which of the `level_entries` are in use
        self._n_within = int(self._is_within.sum())

    def __len__(self) -> int:
        return len(self._parts[0].rows)

    def count_new_groups(self) -> int:
        """How many combinations of levels that the fit has not seen are among the rows."""
        selection, rows, _ = self._parts[0]
        labels = []
        for factor in {v for term in selection.terms for v in term.variables if isinstance(v, Categorical)}:
            if (is_new := factor.codes(rows.variables) < 0).any():
                column = rows.variables[factor.name]
                labels.append(np.where(is_new, column.codes if isinstance(column, Factor) else column, np.inf))
        return int((np.unique(labels, axis=1) < np.inf).any(axis=0).sum()) if labels else 0

    def moments(self) -> tuple[Floats, Floats]:
        """Each row's value and its standard error."""
        covariance, coefficients = self._fit.covariance, self._fit.solution.coefficients
        edge = covariance.columns(self._used)
        core, edge, values, variances = edge[self._used], 2 * edge, np.empty(len(self)), np.empty(len(self))
        of_shape, added = shape_errors(self._fit), np.empty(len(self))
        for block in self._blocks(self._n_within * (self._n_within + len(self._used))):
            values[block.rows] = block.times(coefficients[self._used], coefficients)
            variances[block.rows] = (block.times(core, edge) * block.core).sum(axis=1)
            added[block.rows] = (block.times(of_shape[self._used], of_shape) ** 2).sum(axis=1)
            if self._n_within:
                own = covariance.sub_blocks(block.indices)
                variances[block.rows] += np.einsum("ia,iab,ib->i", block.within, own, block.within)
        return values, np.sqrt(self._fit.scale * np.maximum(variances, 0) + added)

    def df(self) -> Floats | float:
        """The degrees of freedom of each row's standard error. A group's own effects rest on its own rows."""
        if not all(is_typical(part.selection) for part in self._parts):
            return residual_df(self._fit)
        degrees = degrees_of(self._fit, self._used)
        return np.concatenate([np.empty(0), *(degrees(block.core) for block in self._blocks(len(self._used)))])

    def largest_errors(self, se: Floats, rng: np.random.Generator) -> Floats:
        """For each of many posterior draws, the largest error of any row, in standard errors.

        Without levels, each row is first made a unit vector that multiplies standard normal draws. Nothing large
        cancels after that, so the product of all rows with all draws, which is nearly all the work, needs only single
        precision.
        """
        units = np.sqrt(self._fit.scale) / np.where(se > 0, se, np.inf)
        largest = []
        for root, core, whole in self._draws(rng):
            errors = map_threads(
                partial(_largest_errors, units, root, core, whole), self._blocks(core.shape[1] * max(self._n_within, 1))
            )
            largest.append(reduce(np.maximum, errors, np.zeros(core.shape[1])))
        return np.concatenate(largest)

    def shaped_errors(self) -> Iterator[tuple[slice, Floats]]:
        """Rows, and their errors under each draw that keeps the model's shapes. Nothing if no shape bears on them."""
        shapes = self._fit.solution.penalty.inequalities
        if shapes and np.isin(shapes.indices, self._used).any() and (draws := self._fit.shaped_errors) is not None:
            for block in self._blocks(draws.shape[1] * max(self._n_within, 1)):
                yield block.rows, block.times(draws[self._used], draws)

    def _draws(self, rng: np.random.Generator) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Batches of errors at unit scale: those of the core in use, as a root and draws, and those of all."""
        covariance, used = self._fit.covariance, self._used
        size = self._fit.design.transform.size if self._n_within else max(len(used), 1)
        root = np.eye(len(used)) if self._n_within else scaled_root(covariance.block(used))
        count = int(np.clip(_DRAWS_TIMES_SIZE // max(size, len(self)), _FEWEST_DRAWS, _MOST_DRAWS))
        for first in range(0, count, batch := max(_DRAW_ENTRIES // size, 1)):
            if self._n_within:
                whole = covariance.draws(rng, min(batch, count - first))
                yield root, whole[used], whole
            else:
                normal = rng.standard_normal((len(used), min(batch, count - first))).astype(np.float32)
                yield root, normal, normal

    def _blocks(self, entries_per_row: int) -> Iterator[_Block]:
        """Pieces of the matrix, small enough for the caller to make so many entries from each row."""
        raw_width = len(self._fit.design.transform.core)
        cores = [part.selection.transform.core[:, self._used] for part in self._parts]
        outer = max(_BLOCK_ENTRIES // raw_width, 100)
        for first in range(0, len(self), outer):
            rows = slice(first, first + outer)
            blocks = [self._evaluate(part, core, rows) for part, core in zip(self._parts, cores, strict=True)]
            core, within = np.sum([b.core for b in blocks], axis=0), np.sum([b.within for b in blocks], axis=0)
            for start in range(0, len(core), inner := max(_BLOCK_ENTRIES // max(entries_per_row, 1), 1)):
                own = slice(start, min(start + inner, len(core)))
                yield _Block(slice(first + own.start, first + own.stop), core[own], blocks[0].indices[own], within[own])

    def _evaluate(self, part: Part, to_core: Floats, rows: slice) -> _Block:
        matrix = self._fit.design.layout.matrix(part.rows.variables.take(rows))
        predictor = part.selection.terms[0].predictor if self._predictor is None else self._predictor
        weight = np.broadcast_to(part.weight, len(self))[rows, None]
        core = weight * Transform(to_core).rows(ModelMatrix(matrix.cores), predictor)
        indices, entries = part.selection.transform.level_entries(matrix)
        return _Block(rows, core, indices[:, self._is_within], weight * entries[:, predictor, self._is_within])


def _largest_errors(units: Floats, root: Floats, core: Floats, whole: Floats, block: _Block) -> Floats:
    unit = units[block.rows, None]
    scaled = block._replace(core=(block.core @ root * unit).astype(core.dtype), within=block.within * unit)
    errors = scaled.times(core, whole)
    return np.maximum(errors.max(axis=0), -errors.min(axis=0))
