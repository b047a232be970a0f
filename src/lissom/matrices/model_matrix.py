"""The matrices of all of a model's linear predictors, for some rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations, product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lissom.arrays import Booleans, Floats, Integers
from lissom.matrices.raw import Gram, LevelMap, RawCovariance
from lissom.matrices.runs import RUN, RunMatrix

Pairs = dict[tuple[int, int], Floats]  # a value for each row and each pair (j, k) of predictors with j <= k


class Grouped(NamedTuple):
    """The terms of one predictor that share a large factor. Each level has a block of columns, and a row fills one."""

    predictor: int
    runs: RunMatrix

    @property
    def within(self) -> RunMatrix:
        """The rows' entries, in the columns of their own blocks."""
        width = RUN * self.runs.starts.shape[1]
        return RunMatrix(self.runs.starts % width, self.runs.values, width)

    def entries(self, levels: LevelMap) -> tuple[Integers, Floats]:
        """The coefficients that each row uses, and what it multiplies them by."""
        return levels.indices(self.runs.blocks()), self.runs.values.reshape(-1, len(levels.block)) @ levels.block


@dataclass(frozen=True, slots=True)
class ModelMatrix:
    """Columns run through each predictor's `cores` matrix in turn, and then through the `groups`."""

    cores: tuple[RunMatrix, ...]
    groups: tuple[Grouped, ...] = ()

    def __len__(self) -> int:
        return len(self.cores[0])

    def take(self, rows: slice | Integers | Booleans) -> "ModelMatrix":
        groups = tuple(Grouped(predictor, runs.take(rows)) for predictor, runs in self.groups)
        return ModelMatrix(tuple(core.take(rows) for core in self.cores), groups)

    def times(self, coefficients: Floats) -> list[Floats]:
        """Each linear predictor."""
        spans = self._spans()
        predictors = [core.times(coefficients[span]) for core, span in zip(self.cores, spans, strict=False)]
        for (predictor, runs), span in zip(self.groups, spans[len(self.cores) :], strict=True):
            predictors[predictor] += runs.times(coefficients[span])
        return predictors

    def transpose_times(self, vectors: Sequence[Floats]) -> Floats:
        """X'v, given one v for each predictor."""
        parts = [core.transpose_times(vector) for core, vector in zip(self.cores, vectors, strict=True)]
        return np.concatenate(parts + [runs.transpose_times(vectors[predictor]) for predictor, runs in self.groups])

    def gram(self, weights: Pairs) -> Gram:
        """X'WX. Pairs that are left out have zero weight."""
        if len(self.cores) == 1:
            core = self.cores[0].cross(weights[0, 0], self.cores[0])
        else:
            spans = self._spans()[: len(self.cores)]
            core = np.zeros((spans[-1].stop, spans[-1].stop))
            for (j, k), weight in weights.items():
                core[spans[j], spans[k]] = self.cores[j].cross(weight, self.cores[k])
                core[spans[k], spans[j]] = core[spans[j], spans[k]].T
        if not self.groups:
            return Gram(core)
        blocks = []
        for group in self.groups:
            within, pair = group.within, (group.predictor, group.predictor)
            own = group.runs.cross(weights[pair] if pair in weights else np.zeros(len(self)), within)
            blocks.append(own.reshape(-1, within.n_columns, within.n_columns))
        links = self._links(self, weights, list(combinations(range(len(self.groups)), 2)))
        return Gram(core, self._borders(self, weights), tuple(blocks), links)

    def cross(self, other: "ModelMatrix", weights: Floats) -> Gram:
        """X'WZ + Z'WX, for two matrices of one predictor and one layout. Their rows may be in different levels."""
        core, pairs = self.cores[0].cross(weights, other.cores[0]), {(0, 0): weights}
        borders = map(np.add, self._borders(other, pairs), other._borders(self, pairs))
        widths = [RUN * runs.starts.shape[1] for _, runs in self.groups]
        blocks = (np.zeros((g.runs.n_columns // w, w, w)) for g, w in zip(self.groups, widths, strict=True))
        links = self._links(other, pairs, list(product(each := range(len(self.groups)), each)))
        return Gram(core + core.T, tuple(borders), tuple(blocks), links)

    def quadratic(self, matrix: RawCovariance, pairs: Sequence[tuple[int, int]] = ((0, 0),)) -> Pairs:
        """The diagonal of X_j A X_k', for each pair (j, k) of predictors."""
        spans, forms = self._spans(), {}
        for j, k in pairs:
            forms[j, k] = self.cores[j].quadratic(matrix.core[spans[j], spans[k]], self.cores[k])
            for group, border, blocks in zip(self.groups, matrix.borders, matrix.blocks, strict=True):
                if group.predictor in (j, k):
                    other = j + k - group.predictor
                    form = group.runs.quadratic(border[:, spans[other]], self.cores[other])
                    if j == k:
                        form = 2 * form + group.runs.quadratic(blocks.reshape(-1, blocks.shape[2]), group.within)
                    forms[j, k] += form
        if matrix.whole is not None:
            parts = [(g.predictor, *g.entries(levels)) for g, levels in zip(self.groups, matrix.maps, strict=True)]
            for (j, rows, left), (k, columns, right) in combinations(parts, 2):
                if (pair := (min(j, k), max(j, k))) in forms:
                    between = matrix.whole.entries(rows[:, :, None], columns[:, None])
                    forms[pair] += (1 + (j == k)) * np.einsum("ia,iab,ib->i", left, between, right)
        return forms

    def _spans(self) -> list[slice]:
        """The columns of each core, and then of each group."""
        widths = [core.n_columns for core in self.cores] + [runs.n_columns for _, runs in self.groups]
        return [slice(end - width, end) for width, end in zip(widths, accumulate(widths), strict=True)]

    def _borders(self, other: "ModelMatrix", weights: Pairs) -> tuple[Floats, ...]:
        """Each of these groups against the other's cores."""
        borders = []
        for predictor, runs in self.groups:
            parts = [
                np.zeros((runs.n_columns, core.n_columns)) if weight is None else runs.cross(weight, core)
                for k, core in enumerate(other.cores)
                for weight in [_between(weights, predictor, k)]
            ]
            borders.append(np.hstack(parts) if len(parts) > 1 else parts[0])
        return tuple(borders)

    def _links(self, other: "ModelMatrix", weights: Pairs, pairs: list[tuple[int, int]]) -> sparse.csr_array | None:
        """For each pair, one of these groups against one of the other's."""
        firsts, parts = [0, *accumulate(runs.n_columns for _, runs in self.groups)], []
        for g, h in pairs:
            if (weight := _between(weights, self.groups[g].predictor, other.groups[h].predictor)) is not None:
                (rows, left), (columns, right) = self.groups[g].runs.lanes(), other.groups[h].runs.lanes()
                values = (weight[:, None] * left)[:, :, None] * right[:, None]
                places = np.broadcast_arrays(firsts[g] + rows[:, :, None], firsts[h] + columns[:, None])
                parts.append(sparse.csr_array((values.ravel(), tuple(map(np.ravel, places))), (firsts[-1],) * 2))
        return sum(parts[1:], parts[0]) if parts else None


def _between(weights: Pairs, j: int, k: int) -> Floats | None:
    return weights.get((min(j, k), max(j, k)))
