"""Symmetric matrices over the raw columns, in the pieces that rows add to or read from."""

from dataclasses import dataclass
from operator import add
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lissom.arrays import Floats, Integers
from lissom.linalg import Symmetric


class LevelMap(NamedTuple):
    """How a group's raw columns combine its coefficients, which run level by level from `first`."""

    block: Floats  # (raw columns of a level, coefficients of a level)
    n_levels: int
    first: int

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.n_levels * self.block.shape[1])

    def indices(self, levels: Integers) -> Integers:
        """The coefficients of each of these levels."""
        return self.first + self.block.shape[1] * levels[:, None].astype(np.intp) + np.arange(self.block.shape[1])


@dataclass(frozen=True, slots=True)
class Gram:
    """Cross-products. No row is in two levels of a group, so within a group each level has a block of its own."""

    core: Floats
    borders: tuple[Floats, ...] = ()  # for each group: (its raw columns, the core's)
    blocks: tuple[Floats, ...] = ()  # for each group: (levels, raw columns of a level, the same)
    links: sparse.csr_array | None = None  # with its transpose, all else among the groups' raw columns

    def __add__(self, other: "Gram") -> "Gram":
        links = other.links if self.links is None else self.links if other.links is None else self.links + other.links
        borders, blocks = map(add, self.borders, other.borders), map(add, self.blocks, other.blocks)
        return Gram(self.core + other.core, tuple(borders), tuple(blocks), links)

    def __sub__(self, other: "Gram") -> "Gram":
        return self + other * -1.0

    def __mul__(self, factor: float) -> "Gram":
        borders, blocks = (tuple(factor * part for part in parts) for parts in (self.borders, self.blocks))
        return Gram(factor * self.core, borders, blocks, None if self.links is None else factor * self.links)


@dataclass(frozen=True, slots=True)
class RawCovariance:
    """T V T', in the pieces of a Gram. Any two levels of different groups may meet, so those entries come from V."""

    core: Floats
    borders: tuple[Floats, ...] = ()
    blocks: tuple[Floats, ...] = ()
    maps: tuple[LevelMap, ...] = ()
    whole: Symmetric | None = None  # V, if there are several groups
