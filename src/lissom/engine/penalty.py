"""The penalty S: a diagonal, plus dense blocks and sparse fields for the few terms that cannot be made diagonal."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.cached import cached_property
from lissom.engine.inequalities import Inequalities
from lissom.engine.score import Score
from lissom.engine.sparse_penalty import SparsePenalty
from lissom.linalg import Arrow, Inverse, Patch, Repeated

# How far past the data's curvature a penalty may go, on the log scale. There it is within 1e-9 of its limit.
_REACH = 21.0


class Block(Protocol):
    """A small matrix that is a function of some of rho. No other part of S touches its coefficients."""

    @property
    def indices(self) -> Integers:
        """(copies, size): each copy of the matrix penalises one row of these coefficients."""

    @property
    def parameters(self) -> Integers:
        """Its places in rho. The methods take and give those entries alone."""

    @property
    def rank(self) -> int: ...

    def matrix(self, rho: Floats) -> Floats: ...

    def slopes(self, rho: Floats) -> Floats:
        """The matrix's derivative in each parameter."""

    def bends(self, rho: Floats, weights: Floats) -> Floats:
        """The Hessian of the sum of the matrix's entries times `weights`."""

    def log_determinant(self, rho: Floats) -> Score:
        """Of one copy."""

    def moved(self, rho: Floats, step: Floats) -> Floats:
        """Where a search's step leads: to first order, their sum."""

    def search_range(self, curvatures: Floats) -> tuple[Floats, Floats, Floats]:
        """As `Penalties.search_range`, from the curvatures at `indices`."""


@dataclass(slots=True, eq=False)
class Penalty:
    """S at one setting of rho. Each block is its indices and its matrix, and `weights` is the diagonal elsewhere."""

    weights: Floats
    blocks: tuple[tuple[Integers, Floats], ...] = ()
    inequalities: Inequalities | None = None  # outside which the penalty is infinite
    fields: tuple[SparsePenalty, ...] = ()

    def __matmul__(self, right: Floats) -> Floats:
        product = self.weights * right if right.ndim == 1 else self.weights[:, None] * right
        for indices, matrix in self.blocks:
            product[indices] += np.einsum("ij,cj...->ci...", matrix, right[indices])
        for field in self.fields:
            product[field.indices] += field.times(right)
        return product

    def diagonal(self) -> Floats:
        diagonal = self.weights.copy() if self.blocks or self.fields else self.weights
        for indices, matrix in self.blocks:
            diagonal[indices] += matrix.diagonal()
        for field in self.fields:
            diagonal[field.indices] += field.matrix.diagonal()
        return diagonal

    def plus_diagonal(self, diagonal: Floats) -> "Penalty":
        return replace(self, weights=self.weights + diagonal)

    def only(self, kept: Booleans) -> "Penalty":
        """The penalty of some whole terms."""
        blocks = ((indices[kept[indices[:, 0]]], matrix) for indices, matrix in self.blocks)
        fields = tuple(field for field in self.fields if kept[field.indices[0]])
        return Penalty(self.weights * kept, tuple(block for block in blocks if len(block[0])), fields=fields)

    def added_to(self, hessian: Arrow) -> Arrow:
        total = hessian.plus_diagonal(self.weights)
        for indices, matrix in self.blocks:
            total = total.plus_blocks(indices, matrix)
        for field in self.fields:
            total = field.added_to(total)
        return total

    def edf(self, inverse: Inverse) -> Floats:
        """The diagonal of I - V S: each coefficient's effective degrees of freedom."""
        edf = 1 - inverse.diagonal() * self.weights
        for indices, matrix in self.blocks:
            edf[indices] -= (inverse.sub_blocks(indices) * matrix).sum(axis=2)
        for field in self.fields:
            edf[field.indices] -= field.diagonal_of_product(inverse)
        return edf


@dataclass(frozen=True, eq=False)
class Penalties:
    """S as a function of rho: the diagonal `exp(rho) @ diagonals`, the `blocks`, `fields` and a `fixed` part."""

    diagonals: Floats  # (smoothing parameters to estimate, coefficients)
    fixed: Penalty
    blocks: tuple[Block, ...] = ()
    fields: tuple[tuple[int, SparsePenalty], ...] = ()  # each with its place in rho

    @classmethod
    def held_at(cls, penalty: Penalty) -> "Penalties":
        return cls(np.empty((0, len(penalty.weights))), penalty)

    def __len__(self) -> int:
        return len(self.diagonals)

    @cached_property
    def penalised(self) -> Booleans:
        penalised = self.diagonals.any(axis=0) | (self.fixed.diagonal() > 0)
        for block in self.blocks:
            penalised[block.indices] = True
        for field in self._all_fields:
            penalised[field.indices] = True
        return penalised

    @cached_property
    def n_free(self) -> int:
        """The number of unpenalised directions."""
        in_blocks = sum(block.indices.size - len(block.indices) * block.rank for block in self.blocks)
        in_fields = sum(len(field.indices) - field.rank for field in self._all_fields)
        return int(np.count_nonzero(~self.penalised)) + in_blocks + in_fields

    @cached_property
    def identity(self) -> Floats:
        """In rho. A product with it makes a diagonal matrix several times sooner than np.diag."""
        return np.eye(len(self))

    @property
    def _all_fields(self) -> list[SparsePenalty]:
        return [*self.fixed.fields, *(field for _, field in self.fields)]

    def at(self, rho: Floats) -> Penalty:
        blocks = [(block.indices, block.matrix(rho[block.parameters])) for block in self.blocks]
        weights = self.fixed.weights + np.exp(rho).dot(self.diagonals)
        fields = [field.scaled(rho[j]) for j, field in self.fields]
        return Penalty(weights, (*self.fixed.blocks, *blocks), self.fixed.inequalities, (*self.fixed.fields, *fields))

    def moved(self, at: Floats, step: Floats) -> Floats:
        """Where a search's step leads, from parameters that begin with rho."""
        moved = at + step
        for block in self.blocks:
            moved[block.parameters] = block.moved(at[block.parameters], step[block.parameters])
        return moved

    def search_range(self, curvatures: Floats) -> tuple[Floats, Floats, Floats]:
        """Lower bounds, a middle and upper bounds for rho, set by the diagonal of H so that units do not matter."""
        diagonals = self.diagonals.copy() if self.fields else self.diagonals
        for j, field in self.fields:
            diagonals[j, field.indices] = field.matrix.diagonal()
        ranges = multiplier_range(diagonals, curvatures)
        for block in self.blocks:
            for whole, part in zip(ranges, block.search_range(curvatures[block.indices]), strict=True):
                whole[block.parameters] = part
        return ranges


def multiplier_range(diagonals: Floats, curvatures: Floats) -> tuple[Floats, Floats, Floats]:
    """The search range of the log multipliers of penalties that have these diagonals."""
    informed = (diagonals > 0) & (curvatures > 0)
    balances = np.log(np.divide(curvatures, diagonals, out=np.ones(informed.shape), where=informed))
    middle = balances.sum(axis=1) / np.maximum(informed.sum(axis=1), 1)
    balances = np.where(informed, balances, middle[:, None])
    return balances.min(axis=1) - _REACH, middle, balances.max(axis=1) + _REACH


class Slopes:
    """The derivatives S_j of the penalty in each rho, through the few products that criteria need."""

    __slots__ = ("_blocks", "_fields", "_identity", "diagonals")

    def __init__(self, penalties: Penalties, rho: Floats) -> None:
        self.diagonals, self._identity = np.exp(rho)[:, None] * penalties.diagonals, penalties.identity
        self._blocks = [(b, rho[b.parameters], b.slopes(rho[b.parameters])) for b in penalties.blocks]
        self._fields = [(j, field.scaled(rho[j])) for j, field in penalties.fields]

    def __len__(self) -> int:
        return len(self.diagonals)

    def __matmul__(self, vector: Floats) -> Floats:
        """S_j v, as rows."""
        products = self.diagonals * vector
        for block, _, slopes in self._blocks:
            products[block.parameters[:, None, None], block.indices] += vector[block.indices] @ slopes
        for j, field in self._fields:
            products[j, field.indices] += field.times(vector)
        return products

    def of_form(self, left: Floats, right: Floats) -> tuple[Floats, Floats]:
        """The gradient and Hessian of left' S right."""
        on_blocks: list[Floats] = [left[b.indices].T @ right[b.indices] for b, _, _ in self._blocks]
        on_fields = [float(left[field.indices] @ field.times(right)) for _, field in self._fields]
        return self._contract(left * right, on_blocks, on_fields)

    def of_trace(self, inverse: Inverse) -> tuple[Floats, Floats]:
        """The gradient and Hessian of tr(V S), with V held fixed."""
        on_blocks = [inverse.sub_blocks(b.indices).sum(0) for b, _, _ in self._blocks]
        on_fields = [field.diagonal_of_product(inverse).sum() for _, field in self._fields]
        return self._contract(inverse.diagonal(), on_blocks, on_fields)

    def of_log_determinant(self, penalty: Penalty) -> Score:
        """log|S|+ where S is `penalty`. Fixed blocks add a constant, which is left out."""
        weights = penalty.weights + (penalty.weights == 0)
        shares = self.diagonals / weights
        value, gradient = np.log(weights).sum(), shares.sum(axis=1)
        hessian = self._identity * gradient - shares.dot(shares.T)
        for block, rho, _ in self._blocks:
            own, copies = block.log_determinant(rho), len(block.indices)
            value += copies * own.value
            gradient[block.parameters] += copies * own.gradient
            hessian[np.ix_(block.parameters, block.parameters)] += copies * own.hessian
        for j, field in self._fields:
            gradient[j] += field.rank
        return Score(value + sum(field.log_determinant for field in penalty.fields), gradient, hessian)

    def pair_traces(self, first: Inverse, second: Inverse) -> Floats:
        """tr(first S_j second S_k), for each j and k."""
        patches = [
            Patch(j, block.indices.ravel(), Repeated(slope))
            for block, _, slopes in self._blocks
            for j, slope in zip(block.parameters, slopes, strict=True)
        ]
        patches += [Patch(j, field.indices, field.matrix) for j, field in self._fields]
        return first.pair_traces(second, self.diagonals, patches)

    def _contract(self, on_diagonal: Floats, on_blocks: list[Floats], on_fields: list[float]) -> tuple[Floats, Floats]:
        gradient = self.diagonals.dot(on_diagonal)
        for (j, _), value in zip(self._fields, on_fields, strict=True):
            gradient[j] += value
        hessian = self._identity * gradient
        for (block, rho, slopes), weights in zip(self._blocks, on_blocks, strict=True):
            gradient[block.parameters] += (slopes * weights).sum(axis=(1, 2))
            hessian[np.ix_(block.parameters, block.parameters)] += block.bends(rho, weights)
        return gradient, hessian
