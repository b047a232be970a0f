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
    places = gathered.values
    block_of = partial(_nearest, KDTree(_centres(places if anchors is None else anchors, n_folds, rng)), anchors)
    if not gap:
        return [Round.of_partition(gathered.cells(block_of), n_folds)]
    blocks, rounds = block_of(places), []
    for fold in range(n_folds):
        block = KDTree(distinct_places(places[blocks == fold]), balanced_tree=False)
        if (roles := _roles(block, gap, blocks == fold, places)).all():
            raise InputError(f"gap={gap:g} leaves fold {fold} no rows to train on. It is in the coordinates' units.")
        rounds.append(Round.of_one(gathered.cells(partial(_roles_in_fold, block, gap, block_of, fold), known=roles)))
    return rounds


def _centres(places: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Of the distinct places, in sorted order, so that neither the order of the rows nor their repeats matter."""
    distinct = distinct_places(places)
    if len(distinct) < count:
        raise InputError(f"n_folds is {count:,}, but the coordinates have only {len(distinct):,} distinct places.")
    if len(distinct) == count:
        return distinct
    sample = rng.choice(distinct, min(len(distinct), max(_MOST_PLACES_CLUSTERED, 2 * count)), replace=False)
    middle = sample.mean(axis=0)  # distances lose their digits far from the origin, as map grids are
    return kmeans2(sample - middle, count, iter=30, minit="++", seed=rng)[0] + middle


def distinct_places(places: Floats) -> Floats:
    """As `np.unique(places, axis=0)`, which compares rows field by field and is far slower."""
    keys: Floats | Integers = places[:, 0]
    for values in places.T[1:-1]:
        keys = np.unique(keys + 1j * values, return_inverse=True)[1]
    return places[np.unique(keys + 1j * places[:, -1], return_index=True)[1]]


def _nearest(centres: KDTree, anchors: Floats | None, places: Floats) -> Integers:
    return centres.query(places if anchors is None else anchors)[1].astype(cell_type(centres.n))


def _roles(block: KDTree, gap: float, is_tested: Booleans, places: Floats) -> Integers:
    """Most places lie in the block or outside its box, which is far quicker to tell than their distance."""
    is_near, reach = ~is_tested, gap * _SLACK
    for values, low, high in zip(places.T, block.mins - reach, block.maxes + reach, strict=True):
        is_near &= (low <= values) & (values <= high)
    is_near[is_near] = np.isfinite(block.query(places[is_near], distance_upper_bound=reach)[0])
    return Round.roles(is_tested, is_near)


def _roles_in_fold(
    block: KDTree, gap: float, block_of: Callable[[Floats], Integers], fold: int, places: Floats
) -> Integers:
    return _roles(block, gap, block_of(places) == fold, places)
