"""Least squares under several dense penalties, posed as a problem for the engine, which searches for their lambdas."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.engine import (
    Criterion,
    Expansion,
    MarginalLikelihood,
    NeighbourhoodCV,
    Overlapping,
    Penalties,
    Penalty,
    PredictionError,
    Problem,
    Slopes,
)
from lissom.engine.likelihood.quadratic import Quadratic
from lissom.engine.search.objective import Objective
from lissom.engine.solve import search
from lissom.families import Gaussian
from lissom.linalg import Arrow
from lissom.matrices import RUN, ModelMatrix, RunMatrix, Transform, runs_for
from lissom.penalized.directions import Directions, FreeFit, directions_of
from lissom.penalized.fit import Fit
from lissom.penalized.inputs import LeastSquares
from lissom.penalized.reduction import EPSILON, as_dense, reduce_rows, row_blocks, squared_lengths

_OTHER_STARTS = (-6, 6)  # shifts from the middle of the range of each log lambda, since GCV often has several minima


class SeveralPenalties:
    """The `Solver` for dense penalties that are not zero. The engine's coefficients are the columns of `basis`, and it
    fits what the unpenalised directions leave of y."""

    def __init__(self, problem: LeastSquares) -> None:
        self.problem, self.reduced = problem, reduce_rows(problem.rows, problem.response)
        parts = [directions_of(as_dense(penalty), name) for name, penalty in problem.penalties.items()]
        self.free = FreeFit(self.reduced, _together(parts))
        penalised, self.penalties = _as_engine_penalties(parts, len(self.free))
        self.basis = np.hstack([self.free.basis, self.free.projected_out(penalised)])
        self._matrix = self.reduced.matrix @ self.basis
        self._hessian = Arrow.of_core(self._matrix.T @ self._matrix)
        self._floor = max((32 * EPSILON) ** 2 * float(problem.response @ problem.response), 1e-250)
        self.origin = self.expansion(np.zeros(self.basis.shape[1]))
        lower, self._middle, upper = self.penalties.search_range(self.origin.curvatures)
        self.search_range = lower, upper

    def at(self, smoothing: Floats) -> Fit:
        return _Fit(self, np.log(smoothing))

    def search(self, criterion: str, lower: Floats, upper: Floats) -> Floats:
        if self.origin.loss <= 2 * self._floor or len(self.free) >= self.problem.n_rows:
            return upper
        objective, middle = self._objective(criterion, self.origin), self._middle
        best = search(objective, middle, middle).at
        # About the best fit, the loss keeps its digits even where it is a tiny share of the whole.
        anchored = self.expansion(self.origin.mode(self.penalties.at(best)).coefficients)
        objective = replace(self._objective(criterion, anchored), lower=lower, upper=upper)
        minima = list(filter(None, map(objective.minimise, [best, *(middle + shift for shift in _OTHER_STARTS)])))
        return min(minima, key=lambda each: each.score.value).at if minima else best

    def expansion(self, coefficients: Floats) -> Expansion:
        residuals = self.free.remaining_target - self._matrix @ coefficients
        loss = (self.reduced.remainder + residuals @ residuals + self._floor) / 2
        return Expansion(coefficients, loss, -residuals @ self._matrix, self._hessian)

    def _objective(self, name: str, expansion: Expansion) -> Objective:
        likelihood = Quadratic(expansion, self.reduced.n_rows, None)
        criterion: Criterion = MarginalLikelihood() if name == "REML" else PredictionError()
        if name == "LOO":
            rows = _Rows(self.problem.rows, self.problem.residuals(self.free.coefficients))
            transform = Transform(np.pad(self.basis, ((0, -len(self.basis) % RUN), (0, 0))))
            posed = likelihood, rows, transform, self.penalties, Gaussian(), expansion
            criterion = NeighbourhoodCV(Problem(*posed, neutral=expansion.at, shape=np.empty(0)))
        return Objective.of_quadratic(likelihood, criterion, self.penalties, *self.search_range)


class _Fit(Fit):
    def __init__(self, solver: SeveralPenalties, rho: Floats) -> None:
        self.problem, self.n_free, penalty = solver.problem, len(solver.free), solver.penalties.at(rho)
        mode = solver.expansion(solver.origin.mode(penalty).coefficients).mode(penalty)
        self._solver, self._rho, self._mode = solver, rho, mode
        self.coefficients = solver.free.coefficients + solver.basis @ mode.coefficients
        self.loss, self.penalised_loss, self.edf = mode.loss, mode.penalised_loss, mode.edf.sum()

    @property
    def log_volume(self) -> float:
        prior = Slopes(self._solver.penalties, self._rho).of_log_determinant(self._mode.penalty)
        return self._solver.free.log_volume + self._mode.log_determinant - prior.value

    def variances(self, matrix: Any) -> Floats:
        return squared_lengths(matrix, self._solver.basis @ self._mode.inverse.root())


@dataclass(frozen=True, eq=False)
class _Shard:
    matrix: ModelMatrix
    response: Floats
    weights = None
    offsets = (None,)


@dataclass(frozen=True, eq=False)
class _Rows:
    """The engine's `Shards`, made dense a block at a time."""

    matrix: Any
    response: Floats

    def sum(self, function: Callable[..., Any], *arguments: Any) -> Any:
        parts = (function(shard, *arguments) for shard in self._shards())
        return reduce(lambda left, right: tuple(a + b for a, b in zip(left, right, strict=True)), parts)

    def _shards(self) -> Iterator[_Shard]:
        size = self.matrix.shape[1]
        for rows in row_blocks(self.matrix):
            runs = RunMatrix.empty(len(self.response[rows]), runs_for(size), RUN * runs_for(size), np.arange(size))
            runs.starts[:] = np.arange(0, size, RUN)
            runs.values.reshape(len(runs), -1)[:] = np.pad(as_dense(self.matrix[rows]), ((0, 0), (0, -size % RUN)))
            yield _Shard(ModelMatrix((runs,)), self.response[rows])


def _together(parts: list[Directions]) -> Directions:
    """Of the penalties' sum, in which each has the same size."""
    if len(parts) == 1:
        return parts[0]
    return directions_of(np.sum([part.penalty / np.abs(part.penalty).max() for part in parts], axis=0))


def _as_engine_penalties(parts: list[Directions], n_free: int) -> tuple[Floats, Penalties]:
    """A basis of the penalised directions, and the penalties on the coefficients that follow `n_free` others.

    Penalties that share no column are kept apart. Any two that do share some can be made diagonal together.
    """
    from scipy.sparse.csgraph import connected_components

    supports = np.array([part.penalty.any(axis=0) for part in parts])
    count, labels = connected_components(supports @ supports.T, directed=False)
    bases, diagonals, blocks = [], [np.zeros((len(parts), n_free))], []
    for members in (np.flatnonzero(labels == label) for label in range(count)):
        basis = _together([parts[j] for j in members]).penalised
        roots = [parts[j].penalised.T @ parts[j].penalty @ basis for j in members]
        own = np.zeros((len(parts), basis.shape[1]))
        if len(members) > 2:
            indices: Integers = sum(each.shape[1] for each in diagonals) + np.arange(basis.shape[1])[None]
            blocks.append(Overlapping(indices, members, tuple(roots), np.full(len(members), np.nan)))
        else:
            rotation = np.linalg.svd(roots[0])[2].T
            basis, own[members] = basis @ rotation, [_diagonal(root @ rotation) for root in roots]
        bases.append(basis)
        diagonals.append(own)
    together = np.hstack(diagonals)
    return np.hstack(bases), Penalties(together, Penalty(np.zeros(together.shape[1])), tuple(blocks))


def _diagonal(root: Floats) -> Floats:
    """Of root'root, which is diagonal. Beyond its rank, the entries are only rounding error."""
    diagonal = (root**2).sum(axis=0)
    diagonal[diagonal.argsort()[: len(diagonal) - len(root)]] = 0
    return diagonal
