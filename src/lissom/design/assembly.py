"""Numbers the coefficients, and builds the transform and the penalties from each smooth's own."""

from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.design.constraints import Constrained, constrain
from lissom.design.design import Design, Term
from lissom.design.labels import distinct_labels
from lissom.design.layout import Layout
from lissom.design.parametric import Parametric, Plain
from lissom.design.smooth import Smooth
from lissom.errors import InputError
from lissom.matrices import RUN, LevelMap, Transform

Rows = dict[object, tuple[int, Floats]]  # for each smoothing parameter, its number and its penalty's diagonal


def build_design(layout: Layout, centring_sums: tuple[Floats, tuple[Any, ...]], select: bool) -> Design:
    sums, all_margin_sums = centring_sums
    raw_columns, constrained = first_raw_columns(layout), {}
    for smooth, margin_sums in zip(layout.smooths, all_margin_sums, strict=True):
        own = sums[raw_columns[smooth] :][: smooth.n_copies * smooth.copy_width] if smooth.centred else sums[:0]
        constrained[smooth] = constrain(smooth, own.reshape(-1, smooth.copy_width).sum(axis=0), margin_sums, select)
        _check_smoothing(smooth, len(constrained[smooth].penalties))
    return assemble(layout, constrained)


def assemble(layout: Layout, constrained: dict[Smooth, Constrained]) -> Design:
    """Model files rely on this order of the coefficients."""
    raw_columns, sizes = (
        first_raw_columns(layout),
        {smooth: each.to_raw.shape[1] for smooth, each in constrained.items()},
    )
    position = sum(len(predictor.uncentre) for predictor in layout.predictors)
    n_core = position + sum(s.n_fitted_copies * size for s, size in sizes.items() if s not in layout.grouped)
    core = np.zeros((layout.n_core_columns, n_core))
    maps, level_firsts = _place_groups(layout, constrained, n_core)
    transform = Transform(core, maps)
    if not transform.size:
        raise InputError("The model has no coefficients. Add a term, or keep the intercept.")
    terms = _place_parametric(layout, raw_columns, core)
    penalties: Rows = {}
    for index, smooth in ((i, s) for i, predictor in enumerate(layout.predictors) for s in predictor.smooths):
        (to_raw, values, _), height, size = constrained[smooth], smooth.copy_width, sizes[smooth]
        if smooth in layout.grouped:
            firsts = level_firsts[smooth]
        else:
            firsts = position + size * np.arange(smooth.n_fitted_copies)
            top = raw_columns[smooth] + height * (smooth.n_copies - smooth.n_fitted_copies)
            for row, first in zip(range(top, len(core), height), firsts.tolist(), strict=False):
                core[row : row + height, first : first + size] = to_raw
            position += size * len(firsts)
        terms += _smooth_terms(smooth, index, firsts[:, None] + np.arange(size), values, penalties, transform.size)
    terms.sort(key=lambda term: term.predictor)
    labels = distinct_labels(term.label for term in terms)
    terms = [t if t.label == label else replace(t, label=label) for t, label in zip(terms, labels, strict=True)]
    stacked = np.array([diagonal for _, diagonal in penalties.values()]).reshape(len(penalties), transform.size)
    return Design(layout, constrained, transform, tuple(terms), stacked, np.zeros(transform.size, bool))


def first_raw_columns(layout: Layout) -> dict[Parametric | Smooth, int]:
    """The first raw column of each term of the core."""
    columns: dict[Parametric | Smooth, int] = {}
    origins = accumulate((core.n_columns for core in layout.cores), initial=0)
    for core, origin in zip(layout.cores, origins, strict=False):
        for piece, _, column in core.slots:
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


def _place_groups(
    layout: Layout, constrained: dict[Smooth, Constrained], position: int
) -> tuple[tuple[LevelMap, ...], dict[Smooth, Integers]]:
    """The groups' part of the transform, from the coefficient `position` on, and where each smooth's levels begin."""
    maps, firsts = [], {}
    for group in layout.groups:
        parts, row, column = [constrained[smooth].to_raw for smooth in group.smooths], 0, 0
        block = np.zeros((RUN * group.n_runs, sum(part.shape[1] for part in parts)))
        for smooth, part in zip(group.smooths, parts, strict=True):
            block[row : row + len(part), column : column + part.shape[1]] = part
            firsts[smooth] = position + column + block.shape[1] * np.arange(group.n_levels)
            row, column = row + RUN * smooth.n_runs, column + part.shape[1]
        maps.append(LevelMap(block, group.n_levels, position))
        position = maps[-1].span.stop
    return tuple(maps), firsts


def _smooth_terms(
    smooth: Smooth, predictor: int, copies: Integers, values: Floats, penalties: Rows, size: int
) -> list[Term]:
    """One term for each level of `by`, from the coefficients of each copy. Adds to `penalties`."""
    terms, ranks = [], tuple(rank for rank, row in enumerate(values.tolist()) if any(row))
    for j, level in enumerate(smooth.by_levels):
        own, seen = copies[j * smooth.n_random : (j + 1) * smooth.n_random], smooth.n_random - bool(smooth.random)
        owner, rows = (smooth, level) if smooth.stated.id is None else smooth.stated.id, []
        for rank in ranks:
            row, diagonal = penalties.setdefault((owner, rank), (len(penalties), np.zeros(size)))
            diagonal[own] = values[rank]
            rows.append(row)
        label = f"{smooth.label}:{smooth.by.name}{level}" if smooth.by else smooth.label
        terms.append(Term(label, predictor, smooth, own[:seen].ravel(), own[seen:].ravel(), level, tuple(rows), ranks))
    return terms


def _check_smoothing(smooth: Smooth, n_penalties: int) -> None:
    sp = smooth.stated.sp
    expected = (
        sum(not fixed for fixed in smooth.stated.fixed)
        if smooth.stated.kind in ("te", "ti") and len(smooth.bases) > 1
        else 1
    )
    if sp is not None and not expected <= len(sp) <= n_penalties:
        raise InputError(f"{smooth.label}: sp has {len(sp)} values, but the smooth has {n_penalties} penalties.")
