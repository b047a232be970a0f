"""The matrices of all of a model's linear predictors, for some rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.linalg import Arrow
from lissom.matrices.runs import RUN, RunMatrix

Pairs = dict[tuple[int, int], Floats]  # a value for each row and each pair (j, k) of predictors with j <= k


@dataclass(frozen=True, slots=True)
class ModelMatrix:
    """Columns run through each predictor's `cores` matrix in turn, and then through `grouped`.

    `grouped` belongs to the first predictor. It has one block of columns per level, and each row fills one block.
    """

    cores: tuple[RunMatrix, ...]
    grouped: RunMatrix | None = None

    def __len__(self) -> int:
        return len(self.cores[0])

    def take(self, rows: slice | Integers | Booleans) -> "ModelMatrix":
        grouped = None if self.grouped is None else self.grouped.take(rows)
        return ModelMatrix(tuple(core.take(rows) for core in self.cores), grouped)

    def times(self, coefficients: Floats) -> list[Floats]:
        """Each linear predictor."""
        spans = self._spans()
        predictors = [core.times(coefficients[span]) for core, span in zip(self.cores, spans, strict=True)]
        if self.grouped is not None:
            predictors[0] += self.grouped.times(coefficients[spans[-1].stop :])
        return predictors

    def transpose_times(self, vectors: Sequence[Floats]) -> Floats:
        """X'v, given one v for each predictor."""
        parts = [core.transpose_times(vector) for core, vector in zip(self.cores, vectors, strict=True)]
        if self.grouped is not None:
            parts.append(self.grouped.transpose_times(vectors[0]))
        return np.concatenate(parts)

    def gram(self, weights: Pairs) -> Arrow:
        """X'WX. Pairs that are left out have zero weight."""
        spans = self._spans()
        size = spans[-1].stop
        if len(spans) == 1:
            core = self.cores[0].cross(weights[0, 0], self.cores[0])
        else:
            core = np.zeros((size, size))
            for (j, k), weight in weights.items():
                core[spans[j], spans[k]] = self.cores[j].cross(weight, self.cores[k])
                core[spans[k], spans[j]] = core[spans[j], spans[k]].T
        if self.grouped is None:
            return Arrow.of_core(core)
        border = np.zeros((self.grouped.n_columns, size))
        for (j, k), weight in weights.items():
            if j == 0:
                border[:, spans[k]] = self.grouped.cross(weight, self.cores[k])
        within = _within_block(self.grouped)
        blocks, width = self.grouped.cross(weights[0, 0], within), within.n_columns
        return Arrow(core, border.reshape(-1, width, size), blocks.reshape(-1, width, width))

    def quadratic(self, matrix: Arrow, pairs: Sequence[tuple[int, int]] = ((0, 0),)) -> Pairs:
        """The diagonal of X_j A X_k', for each pair (j, k) of predictors."""
        spans, forms = self._spans(), {}
        for j, k in pairs:
            forms[j, k] = self.cores[j].quadratic(matrix.core[spans[j], spans[k]], self.cores[k])
            if self.grouped is not None and j == 0:
                border = self.grouped.quadratic(matrix.flat_border[:, spans[k]], self.cores[k])
                if k == 0:
                    within = _within_block(self.grouped)
                    border = 2 * border + self.grouped.quadratic(matrix.blocks.reshape(-1, within.n_columns), within)
                forms[j, k] += border
        return forms

    def _spans(self) -> list[slice]:
        ends = accumulate(core.n_columns for core in self.cores)
        return [slice(end - core.n_columns, end) for core, end in zip(self.cores, ends, strict=True)]


def _within_block(grouped: RunMatrix) -> RunMatrix:
    width = RUN * grouped.starts.shape[1]
    return RunMatrix(grouped.starts % width, grouped.values, width)
