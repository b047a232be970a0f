"""Linear combinations of the coefficients, one for each row: their values, errors and joint distribution."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.data import Factor
from lissom.design import Observations
from lissom.design.variables import Categorical
from lissom.fitting import Selection
from lissom.linalg import Arrow
from lissom.linalg.arrow import times_blocks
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
    """Some rows of the matrix: entries for the core's coefficients in use, and for those of each row's level."""

    rows: slice
    core: Floats
    levels: Integers
    within: Floats

    def times(self, core: Floats, by_level: Floats) -> Floats:
        product = self.core @ core
        if self.within.size:
            product += np.einsum("ib,ib...->i...", self.within, by_level[self.levels])
        return product


class Combination:
    """A sum of parts, without offsets. The parts have the same number of rows, and the same level in each row."""

    def __init__(self, parts: Sequence[Part], predictor: int | None = None) -> None:
        self._parts, self._fit, self._predictor = parts, parts[0].selection.fit, predictor
        transforms = [part.selection.transform for part in parts]
        self._used = np.flatnonzero(np.any([transform.core.any(axis=0) for transform in transforms], axis=0))
        self._grouped = any(transform.block.any() for transform in transforms)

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
        covariance, coefficients = self._covariance, self._fit.solution.coefficients
        core, border = covariance.core[np.ix_(self._used, self._used)], covariance.border[:, :, self._used]
        by_level = coefficients[len(covariance.core) :].reshape(covariance.blocks.shape[:2])
        values, variances = np.empty(len(self)), np.empty(len(self))
        for block in self._blocks(border.shape[1] * sum(border.shape[1:])):
            values[block.rows] = block.times(coefficients[self._used], by_level)
            variances[block.rows] = (block.times(core, 2 * border) * block.core).sum(axis=1)
            if self._grouped:
                own = covariance.blocks[block.levels]
                variances[block.rows] += np.einsum("ia,iab,ib->i", block.within, own, block.within)
        return values, np.sqrt(self._fit.scale * np.maximum(variances, 0))

    def largest_errors(self, se: Floats, rng: np.random.Generator) -> Floats:
        """For each of many posterior draws, the largest error of any row, in standard errors.

        Each row is first made a unit vector that multiplies standard normal draws. Nothing large cancels after that,
        so the product of all rows with all draws, which is nearly all the work, needs only single precision.
        """
        units = np.sqrt(self._fit.scale) / np.where(se > 0, se, np.inf)
        largest = []
        for root, normal, by_level in self._draws(rng):
            errors = partial(_largest_errors, units, root, normal.astype(np.float32), by_level.astype(np.float32))
            blocks = self._blocks(normal.shape[1] * max(by_level.shape[1], 1))
            largest.append(reduce(np.maximum, map_threads(errors, blocks), np.zeros(normal.shape[1])))
        return np.concatenate(largest)

    @cached_property
    def _covariance(self) -> Arrow:
        return self._fit.covariance.pattern()

    def _draws(self, rng: np.random.Generator) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Batches of errors at unit scale: the core's, as a root and normal draws, and each level's given those."""
        covariance = self._covariance
        if not self._grouped:
            covariance = Arrow.of_core(covariance.core[np.ix_(self._used, self._used)])
        root, whiten = _roots(covariance.core)
        loadings = covariance.border @ whiten.T
        level_roots, _ = _roots(covariance.blocks - loadings @ loadings.swapaxes(1, 2))
        n_tail = loadings.shape[0] * loadings.shape[1]
        size = max(len(root) + n_tail, 1)
        count = int(np.clip(_DRAWS_TIMES_SIZE // max(size, len(self)), _FEWEST_DRAWS, _MOST_DRAWS))
        for first in range(0, count, batch := max(_DRAW_ENTRIES // size, 1)):
            normal = rng.standard_normal((size, min(batch, count - first)))
            head, tail = normal[: len(root)], normal[size - n_tail :]
            tail = times_blocks(level_roots, tail) + loadings.reshape(n_tail, len(root)) @ head
            yield root[self._used] if self._grouped else root, head, tail.reshape(*loadings.shape[:2], normal.shape[1])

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
                yield _Block(slice(first + own.start, first + own.stop), core[own], blocks[0].levels[own], within[own])

    def _evaluate(self, part: Part, to_core: Floats, rows: slice) -> _Block:
        matrix = self._fit.design.layout.matrix(part.rows.variables.take(rows))
        predictor = part.selection.terms[0].predictor if self._predictor is None else self._predictor
        weight, block = np.broadcast_to(part.weight, len(self))[rows, None], part.selection.transform.block
        core = weight * Transform(to_core, block, 0).rows(ModelMatrix(matrix.cores), predictor)
        if matrix.grouped is None or not self._grouped:
            return _Block(rows, core, np.zeros(len(core), int), core[:, :0])
        levels = matrix.grouped.blocks()
        return _Block(rows, core, levels, weight * (matrix.grouped.values.reshape(len(core), -1) @ block))


def _largest_errors(units: Floats, root: Floats, normal: Floats, by_level: Floats, block: _Block) -> Floats:
    unit = units[block.rows, None]
    core, within = ((entries * unit).astype(np.float32) for entries in (block.core @ root, block.within))
    errors = block._replace(core=core, within=within).times(normal, by_level)
    return np.maximum(errors.max(axis=0), -errors.min(axis=0))


def _roots(covariances: Floats) -> tuple[Floats, Floats]:
    """R with R R' = each matrix, and a generalised inverse of R. They vary smoothly with it, whatever its units."""
    if not covariances.size:
        return covariances, covariances
    sizes = np.sqrt(np.maximum(covariances.diagonal(axis1=-2, axis2=-1), 1e-300))[..., None]
    values, vectors = np.linalg.eigh(covariances / sizes / sizes.swapaxes(-1, -2))
    roots = np.sqrt(np.maximum(values, 0))[..., None, :]
    root, inverse = ((vectors * f) @ vectors.swapaxes(-1, -2) for f in (roots, (roots > 1e-7) / roots.clip(1e-7)))
    return sizes * root, inverse / sizes.swapaxes(-1, -2)
