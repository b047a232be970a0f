"""Least squares under several dense penalties, posed as a problem for the engine, which searches for their lambdas."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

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
from lissom.penalized.criteria import Fit, deleted_squares, search_bounds
from lissom.penalized.directions import FreeFit, directions_of
from lissom.penalized.inputs import LeastSquares
from lissom.penalized.line_search import Refinement
from lissom.penalized.reduction import EPSILON, as_dense, reduce_rows, row_blocks, squared_lengths

_OTHER_STARTS = (-6, 6)  # shifts from the middle of the range of each log lambda, since GCV often has several minima


class SeveralPenalties:
    """The `Fits` of dense penalties that are not zero. The engine's coefficients are the columns of `basis`, and it
    fits what the unpenalised directions leave of y."""

    def __init__(self, problem: LeastSquares, penalties: list[Floats]) -> None:
        self.problem, self.reduced = problem, reduce_rows(problem.rows, problem.response)
        total = _balanced_sum(penalties)
        self.free = FreeFit(self.reduced, total, directions_of(total))
        penalised, self.penalties = _as_engine_penalties(penalties, len(self.free))
        self.basis = np.hstack([self.free.basis, self.free.projected_out(penalised)])
        self._matrix = self.reduced.matrix @ self.basis
        self._hessian = Arrow.of_core(self._matrix.T @ self._matrix)
        self._floor = max((32 * EPSILON) ** 2 * float(problem.response @ problem.response), 1e-250)

    def at(self, smoothing: Floats) -> Fit:
        totals = _Totals(self, np.log(smoothing))
        coefficients = self.free.coefficients + self.basis @ totals.mode.coefficients
        return Fit(totals, coefficients, partial(squared_lengths, root=totals.root))

    def choose(self, criterion: str, least: Floats, most: Floats, refine: Refinement) -> Floats:
        origin = self.expansion(np.zeros(self.basis.shape[1]))
        lower, middle, upper = self.penalties.search_range(origin.curvatures)
        low, high = search_bounds(least, most, np.exp(lower), np.exp(upper))
        if origin.loss <= 2 * self._floor or len(self.free) >= self.reduced.n_rows:
            return high
        objective = self._objective(criterion, origin)
        minima = [search(objective, middle, middle).at, *(middle + shift for shift in _OTHER_STARTS)]
        # About the best fit, the loss keeps its digits even where it is a tiny share of the whole.
        objective = self._objective(criterion, self.expansion(origin.mode(self.penalties.at(minima[0])).coefficients))
        found = filter(None, map(replace(objective, lower=np.log(low), upper=np.log(high)).minimise, minima))
        rho = min(found, key=lambda each: each.score.value, default=None)
        return np.clip(np.exp(minima[0] if rho is None else rho.at), low, high)

    def expansion(self, coefficients: Floats) -> Expansion:
        residuals = self.free.remaining_target - self._matrix @ coefficients
        loss = (self.reduced.remainder + residuals @ residuals + self._floor) / 2
        return Expansion(coefficients, loss, -residuals @ self._matrix, self._hessian)

    def _objective(self, name: str, expansion: Expansion) -> Objective:
        likelihood = Quadratic(expansion, self.reduced.n_rows, None)
        criterion: Criterion = MarginalLikelihood() if name == "REML" else PredictionError()
        if name == "LOO":
            rows = _Rows(self.problem.rows, self.problem.response - self.problem.rows @ self.free.coefficients)
            transform = Transform(np.pad(self.basis, ((0, -len(self.basis) % RUN), (0, 0))))
            posed = likelihood, rows, likelihood.n_rows, transform, self.penalties, Gaussian(), expansion
            criterion = NeighbourhoodCV(Problem(*posed, neutral=expansion.at, shape=np.empty(0)))
        return Objective.of_quadratic(likelihood, criterion, self.penalties)


class _Totals:
    def __init__(self, fits: SeveralPenalties, rho: Floats) -> None:
        self._fits, self._rho, self.n_rows, self.n_free = fits, rho, fits.reduced.n_rows, len(fits.free)
        penalty = fits.penalties.at(rho)
        first = fits.expansion(np.zeros(fits.basis.shape[1])).mode(penalty)
        self.mode = fits.expansion(first.coefficients).mode(penalty)
        self.squares, self.penalised_squares = 2 * self.mode.loss, 2 * self.mode.penalised_loss
        self.edf = self.mode.edf.sum()

    @cached_property
    def root(self) -> Floats:
        return self._fits.basis @ self.mode.inverse.root()

    @property
    def log_volume(self) -> float:
        prior = Slopes(self._fits.penalties, self._rho).of_log_determinant(self.mode.penalty)
        return self._fits.free.log_volume + self.mode.log_determinant - prior.value

    @property
    def deleted_squares(self) -> float:
        fits, (_, rows, response, *_) = self._fits, self._fits.problem
        residuals = response - rows @ (fits.free.coefficients + fits.basis @ self.mode.coefficients)
        return deleted_squares(residuals, squared_lengths(rows, self.root))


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


def _balanced_sum(penalties: list[Floats]) -> Floats:
    return np.sum([penalty / np.abs(penalty).max() for penalty in penalties], axis=0)


def _as_engine_penalties(penalties: list[Floats], n_free: int) -> tuple[Floats, Penalties]:
    """A basis of the penalised directions, and the penalties on the coefficients that follow `n_free` others.

    Penalties that share no column are kept apart. Any two that do share some can be made diagonal together.
    """
    supports = np.array([penalty.any(axis=0) for penalty in penalties])
    count, labels = connected_components(supports @ supports.T, directed=False)
    bases, diagonals, blocks = [], [np.zeros((len(penalties), n_free))], []
    for members in (np.flatnonzero(labels == label) for label in range(count)):
        basis = directions_of(_balanced_sum([penalties[j] for j in members])).penalised
        roots = [directions_of(penalties[j]).penalised.T @ penalties[j] @ basis for j in members]
        own = np.zeros((len(penalties), basis.shape[1]))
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
