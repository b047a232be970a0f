"""A model's coefficients: which term each belongs to, how it is penalised, and which raw columns it combines."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.design.constraints import constrain
from lissom.design.layout import Layout
from lissom.design.parametric import INTERCEPT, Parametric, Plain
from lissom.design.penalty_units import penalty_units
from lissom.design.smooth import Smooth
from lissom.design.variables import Variable
from lissom.errors import InputError, unknown_name
from lissom.linalg import Arrow, dependent_columns
from lissom.matrices import RUN, Transform


@dataclass(frozen=True, eq=False)
class Term:
    """A labelled part of the model. A smooth with a factor `by` makes one term for each `level`."""

    label: str
    predictor: int
    source: Parametric | Smooth
    indices: Integers  # its coefficients
    spare: Integers  # the coefficients that serve new levels, which users do not see
    level: str | None = None
    penalties: tuple[int, ...] = ()  # its rows of Design.penalties
    ranks: tuple[int, ...] = ()  # their places among the penalties that mgcv would give the smooth

    @property
    def variables(self) -> tuple[Variable, ...]:
        if isinstance(self.source, Smooth):
            return self.source.variables
        return (*(slope.variable for slope in self.source.slopes), *self.source.factors)


@dataclass(frozen=True, eq=False)
class Design:
    """Coefficients run: all parametric ones (centred), the smooths of the core, and the grouped smooths by level.

    An aliased coefficient has a zero column in `transform`, and a fixed unit penalty that holds it at zero.
    """

    layout: Layout
    transform: Transform
    terms: tuple[Term, ...]  # in mgcv's order
    penalties: Floats  # (penalties, coefficients): the diagonal of each
    aliased: Booleans

    @property
    def smooth_terms(self) -> list[Term]:
        return [term for term in self.terms if isinstance(term.source, Smooth)]

    def term(self, label: str) -> Term:
        """The term with this label, whatever its spaces."""
        for compare in (str, lambda text: "".join(str(text).split())):
            for term in self.terms:
                if compare(term.label) == compare(label):
                    return term
        raise InputError(unknown_name("term", label, [term.label for term in self.terms]))

    @cached_property
    def penalty_units(self) -> Floats:
        """What turns each of mgcv's smoothing parameters into the multiplier of a row of `penalties`."""
        units = np.ones(len(self.penalties))
        for term in self.terms:
            if isinstance(term.source, Smooth) and term.ranks:
                units[list(term.penalties)] = penalty_units(term.source, term.ranks[-1] + 1)[list(term.ranks)]
        return units

    @cached_property
    def given_smoothing(self) -> Floats:
        """Each penalty's multiplier as the formula fixes it, or NaN where it is to be estimated."""
        given = np.full(len(self.penalties), np.nan)
        for term in self.terms:
            if isinstance(term.source, Smooth) and (sp := term.source.stated.sp):
                for row, rank in zip(term.penalties, term.ranks, strict=True):
                    if rank < len(sp) and sp[rank] >= 0:
                        given[row] = sp[rank] * self.penalty_units[row]
        return given

    @cached_property
    def public_indices(self) -> Integers:
        return np.concatenate([term.indices for term in self.terms])

    @cached_property
    def uncentre(self) -> Floats:
        """Turns the leading, parametric coefficients into R's."""
        blocks = [predictor.uncentre for predictor in self.layout.predictors]
        matrix, first = np.eye(sum(map(len, blocks))), 0
        for block in blocks:
            matrix[first : first + len(block), first : first + len(block)] = block
            first += len(block)
        return matrix

    def uncentred(self, coefficients: Floats) -> Floats:
        """The coefficients (or rows of a matrix) with the parametric ones as R has them, and aliased ones at zero."""
        out, size = (coefficients.T * ~self.aliased).T, len(self.uncentre)
        out[:size] = self.uncentre @ out[:size]
        return out

    def public_columns(self, matrix: Floats) -> Floats:
        """A dense model matrix as it multiplies the public coefficients."""
        matrix, size = matrix.copy(), len(self.uncentre)
        matrix[:, :size] = matrix[:, :size] @ np.linalg.inv(self.uncentre)
        return matrix[:, self.public_indices]

    def transform_for(self, terms: Collection[Term]) -> Transform:
        """The transform that gives the sum of these terms alone."""
        core, block, size = self.transform.core, self.transform.block, len(self.uncentre)
        kept = np.zeros(self.transform.size, bool)
        for term in terms:
            kept[term.indices] = kept[term.spare] = True
        masked = core * kept[: core.shape[1]]
        if not kept[:size].all():
            masked[:, :size] = core[:, :size] @ (np.linalg.inv(self.uncentre) * kept[:size]) @ self.uncentre
            masked[:, :size] *= ~self.aliased[:size]
        return Transform(masked, block * kept[core.shape[1] :][: block.shape[1]], self.transform.n_levels)

    def without_aliases(self, raw_gram: Arrow) -> "Design":
        """Drops each unpenalised column that simpler terms explain: the line in s(x) after x, or in te(x, z) after s(x)."""
        core = self.transform.core
        free = ~self.penalties[self.given_smoothing != 0, : core.shape[1]].any(axis=0)
        ranked = sorted(self.terms, key=lambda t: len(t.variables) if isinstance(t.source, Smooth) else -1)
        order = np.concatenate([indices for term in ranked for indices in (term.indices, term.spare)])
        order = order[order < len(free)]
        order = order[free[order]]
        columns = core[:, order]
        magnitudes = raw_gram.core.diagonal() @ columns**2
        dependent = order[dependent_columns(columns.T @ raw_gram.core @ columns, magnitudes)]
        if not len(dependent):
            return self
        aliased = self.aliased.copy()
        aliased[dependent] = True
        transform = replace(self.transform, core=core * ~aliased[: core.shape[1]])
        return replace(self, transform=transform, aliased=aliased)

    def intercepts(self) -> dict[int, int]:
        """The intercept's coefficient, for each predictor that has one."""
        return {term.predictor: term.indices[0] for term in self.terms if term.label.startswith(INTERCEPT)}


def build_design(layout: Layout, centring_sums: tuple[Floats, tuple[Any, ...]], select: bool) -> Design:
    sums, all_margin_sums = centring_sums
    raw_columns = _raw_columns(layout)
    smooths = [(index, smooth) for index, predictor in enumerate(layout.predictors) for smooth in predictor.smooths]
    shapes = {}
    for (_, smooth), margin_sums in zip(smooths, all_margin_sums, strict=True):
        first = raw_columns.get(smooth, 0)
        own = sums[first : first + smooth.n_copies * smooth.copy_width] if smooth.centred else sums[:0]
        shapes[smooth] = constrain(smooth, own.reshape(-1, smooth.copy_width).sum(axis=0), margin_sums, select)
        _check_smoothing(smooth, len(shapes[smooth][1]))

    n_parametric = sum(len(predictor.uncentre) for predictor in layout.predictors)
    n_core = n_parametric + sum(s.n_copies * shapes[s][0].shape[1] for _, s in smooths if s not in layout.grouped)
    core = np.zeros((len(sums), n_core))
    block = np.zeros((RUN * layout.grouped_runs, sum(shapes[smooth][0].shape[1] for smooth in layout.grouped)))
    transform = Transform(core, block, layout.n_levels)
    terms, position = _place_parametric(layout, raw_columns, core), n_parametric
    penalties: list[Floats] = []
    block_row = block_column = 0
    for predictor, smooth in smooths:
        to_raw, values = shapes[smooth]
        height, size = to_raw.shape
        if smooth in layout.grouped:
            block[block_row : block_row + height, block_column : block_column + size] = to_raw
            firsts = n_core + block_column + block.shape[1] * np.arange(smooth.n_copies)
            block_row, block_column = block_row + RUN * smooth.n_runs, block_column + size
        else:
            firsts = position + size * np.arange(smooth.n_copies)
            for row, first in zip(range(raw_columns[smooth], len(core), height), firsts.tolist(), strict=False):
                core[row : row + height, first : first + size] = to_raw
            position += size * smooth.n_copies
        terms += _smooth_terms(smooth, predictor, firsts[:, None] + np.arange(size), values, penalties, transform.size)
    if not transform.size:
        raise InputError("The model has no coefficients. Add a term, or keep the intercept.")
    terms.sort(key=lambda term: term.predictor)
    stacked = np.reshape(penalties, (len(penalties), transform.size))
    return Design(layout, transform, tuple(terms), stacked, np.zeros(transform.size, bool))


def _raw_columns(layout: Layout) -> dict[Parametric | Smooth, int]:
    """The first raw column of each term of the core."""
    columns: dict[Parametric | Smooth, int] = {}
    origins = accumulate((width for _, width, _ in layout.core_shapes), initial=0)
    for slots, origin in zip(layout.slots, origins, strict=False):
        for piece, _, column in slots:
            if isinstance(piece, Plain):
                firsts = accumulate((term.lanes for term in piece.terms), initial=origin + column)
                columns.update(zip(piece.terms, firsts, strict=False))
            else:
                columns[piece] = origin + column
    return columns


def _place_parametric(layout: Layout, raw_columns: dict[Parametric | Smooth, int], core: Floats) -> list[Term]:
    terms, position = [], 0
    for index, predictor in enumerate(layout.predictors):
        for source in predictor.parametric:
            indices = position + np.arange(len(source.chosen))
            core[raw_columns[source] + source.chosen, indices] = 1
            terms.append(
                Term(f"{source.label}.{index}" if index else source.label, index, source, indices, indices[:0])
            )
            position += len(indices)
    return terms


def _smooth_terms(
    smooth: Smooth, predictor: int, copies: Integers, values: Floats, penalties: list[Floats], size: int
) -> list[Term]:
    """One term for each level of `by`, from the coefficients of each copy. Appends their penalties."""
    terms, ranks = [], tuple(np.flatnonzero(values.any(axis=1)).tolist())
    for j, level in enumerate(smooth.by.levels if smooth.by else [None]):
        own, seen = copies[j * smooth.n_random : (j + 1) * smooth.n_random], smooth.n_random - bool(smooth.random)
        rows = tuple(range(len(penalties), len(penalties) + len(ranks)))
        for rank in ranks:
            penalties.append(np.zeros(size))
            penalties[-1][own] = values[rank]
        label = f"{smooth.label}:{smooth.by.name}{level}" if smooth.by else smooth.label
        terms.append(Term(label, predictor, smooth, own[:seen].ravel(), own[seen:].ravel(), level, rows, ranks))
    return terms


def _check_smoothing(smooth: Smooth, n_penalties: int) -> None:
    sp = smooth.stated.sp
    expected = sum(not fixed for fixed in smooth.stated.fixed) if len(smooth.bases) > 1 else 1
    if sp is not None and not expected <= len(sp) <= n_penalties:
        raise InputError(f"{smooth.label}: sp has {len(sp)} values, but the smooth has {n_penalties} penalties.")
