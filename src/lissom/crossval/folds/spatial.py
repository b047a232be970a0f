"""Spatial folds: compact blocks of places, with a buffer around each that its fold does not train on."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial import KDTree

from lissom.arrays import Booleans, Floats, Integers
from lissom.crossval.folds.columns import Gathered
from lissom.crossval.folds.plan import Round, cell_type
from lissom.errors import InputError

_MOST_PLACES_CLUSTERED = 20_000
_SLACK = 1 + 1e-12  # a place at exactly the distance `gap` lies within it


def spatial_rounds(
    gathered: Gathered,
    anchors: Floats | None,
    n_folds: int,
    gap: float,
    rng: np.random.Generator,
) -> list[Round]:
    """Each row joins the nearest of the k-means centres, by its place or, if it has one, its anchor.

    With anchors, the rows must be in memory.
    """
    places, cells_of = gathered.values, gathered.cells
    block_of = partial(_nearest, KDTree(_centres(places if anchors is None else anchors, n_folds, rng)), anchors)
    if not gap:
        return [Round.of_partition(cells_of(block_of), n_folds)]
    blocks, rounds = block_of(places), []
    for fold in range(n_folds):
        is_near = partial(_is_near, KDTree(np.unique(places[blocks == fold], axis=0)), gap * _SLACK)
        if is_near(places[blocks != fold]).all():
            raise InputError(f"gap={gap:g} leaves fold {fold} no rows to train on. It is in the coordinates' units.")
        rounds.append(Round.of_one(cells_of(partial(_roles, block_of, fold, is_near))))
    return rounds


def _centres(places: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Of the distinct places, in sorted order, so that neither the order of the rows nor their repeats matter."""
    distinct = np.unique(places, axis=0)
    if len(distinct) < count:
        raise InputError(f"n_folds is {count:,}, but the coordinates have only {len(distinct):,} distinct places.")
    if len(distinct) == count:
        return distinct
    sample = rng.choice(distinct, min(len(distinct), max(_MOST_PLACES_CLUSTERED, 2 * count)), replace=False)
    middle = sample.mean(axis=0)  # distances lose their digits far from the origin, as map grids are
    return kmeans2(sample - middle, count, iter=30, minit="++", seed=rng)[0] + middle


def _nearest(centres: KDTree, anchors: Floats | None, places: Floats) -> Integers:
    return centres.query(places if anchors is None else anchors)[1].astype(cell_type(centres.n))


def _is_near(block: KDTree, gap: float, places: Floats) -> Booleans:
    """Most places lie outside the block's box, which is far quicker to tell."""
    is_near: Booleans = ((block.mins - gap <= places) & (places <= block.maxes + gap)).all(axis=1)
    is_near[is_near] = np.isfinite(block.query(places[is_near], distance_upper_bound=gap)[0])
    return is_near


def _roles(
    block_of: Callable[[Floats], Integers], fold: int, is_near: Callable[[Floats], Booleans], places: Floats
) -> Integers:
    return Round.roles(block_of(places) == fold, is_near(places))
