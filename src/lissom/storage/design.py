"""Each smooth's constraint and penalties. They are stored by smooth, so a file knows nothing of how runs are packed."""

from typing import Any, NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.design import Design, Layout, Smooth
from lissom.design.design import _place_parametric, _raw_columns, _smooth_terms
from lissom.design.limits import MOST_CORE_COEFFICIENTS
from lissom.matrices import RUN, Transform
from lissom.storage.archive import MOST_BYTES
from lissom.storage.record import Record


class _Place(NamedTuple):
    """Where a smooth's copies lie in the transform. Those of a grouped smooth all share the transform's block."""

    rows: list[slice]
    columns: list[slice]
    coefficients: Integers  # (copies, coefficients of a copy)


def write_design(design: Design) -> dict[str, Any]:
    layout, transform = design.layout, design.transform
    sizes, penalties = {}, {}
    for term in design.smooth_terms:
        smooth = term.source
        assert isinstance(smooth, Smooth)
        sizes[smooth] = size = (len(term.indices) + len(term.spare)) // smooth.n_random
        penalties[smooth] = values = np.zeros((max(term.ranks, default=-1) + 1, size))
        values[list(term.ranks)] = design.penalties[list(term.penalties)][:, term.indices[:size]]
    places, smooths = _places(layout, sizes), []
    for smooth in _smooths(layout):
        matrix, constraint = transform.block if smooth in layout.grouped else transform.core, np.zeros(())
        for rows, columns in zip(places[smooth].rows, places[smooth].columns, strict=True):
            constraint = np.where(matrix[rows, columns], matrix[rows, columns], constraint)  # aliased columns are zero
        smooths.append({"constraint": constraint, "penalties": penalties[smooth]})
    return {"smooths": smooths, "aliased": design.aliased, "penalty_units": design.penalty_units}


def read_design(record: Record, layout: Layout) -> Design:
    smooths, constraints, penalties = _smooths(layout), {}, {}
    for smooth, entry in zip(smooths, record["smooths"].entries(len(smooths)), strict=True):
        constraints[smooth] = constraint = entry["constraint"].floats(smooth.copy_width, None)
        least, size = int(bool(smooth.random)), constraint.shape[1]
        entry["constraint"].require(least <= size <= smooth.copy_width, "no wider than it is tall")
        penalties[smooth] = entry["penalties"].floats(None, size, low=0)
        entry["penalties"].require(len(penalties[smooth]) <= size + len(smooth.bases) + 2, "of a few rows")
    sizes = {smooth: constraint.shape[1] for smooth, constraint in constraints.items()}
    n_core, width = _core_size(layout, sizes), sum(sizes[smooth] for smooth in layout.grouped)
    record.require(n_core + width > 0 and n_core <= 2 * MOST_CORE_COEFFICIENTS, "of a possible size")
    aliased = record["aliased"].flags(n_core + layout.n_levels * width)
    record["aliased"].require(not aliased[n_core:].any(), "false for grouped smooths")
    count = sum(int(penalties[s].any(axis=1).sum()) * (s.n_copies // s.n_random) for s in smooths)
    record.require(8 * count * len(aliased) <= MOST_BYTES, "of fewer penalties")
    units = record["penalty_units"].floats(count, low=np.finfo(float).smallest_subnormal)

    core = np.zeros((sum(columns for _, columns, _ in layout.core_shapes), n_core))
    block = np.zeros((RUN * layout.grouped_runs, width))
    terms, places = _place_parametric(layout, _raw_columns(layout), core), _places(layout, sizes)
    diagonals: list[Floats] = []
    for index, predictor in enumerate(layout.predictors):
        for smooth in predictor.smooths:
            place = places[smooth]
            for rows, columns in zip(place.rows, place.columns, strict=True):
                (block if smooth in layout.grouped else core)[rows, columns] = constraints[smooth]
            terms += _smooth_terms(smooth, index, place.coefficients, penalties[smooth], diagonals, len(aliased))
    core[:, aliased[:n_core]] = 0
    terms.sort(key=lambda term: term.predictor)
    stacked = np.reshape(diagonals, (count, len(aliased)))
    design = Design(layout, Transform(core, block, layout.n_levels), tuple(terms), stacked, aliased)
    vars(design)["penalty_units"] = units  # the units in which the smoothing parameters were reported when it was saved
    return design


def _smooths(layout: Layout) -> list[Smooth]:
    return [smooth for predictor in layout.predictors for smooth in predictor.smooths]


def _core_size(layout: Layout, sizes: dict[Smooth, int]) -> int:
    smooth_coefficients = sum(s.n_copies * size for s, size in sizes.items() if s not in layout.grouped)
    return sum(len(predictor.uncentre) for predictor in layout.predictors) + smooth_coefficients


def _places(layout: Layout, sizes: dict[Smooth, int]) -> dict[Smooth, _Place]:
    """The format's order of coefficients: parametric ones, ungrouped smooths copy by copy, then level by level."""
    places, raw_columns = {}, _raw_columns(layout)
    n_core, width = _core_size(layout, sizes), sum(sizes[smooth] for smooth in layout.grouped)
    position, block_row, block_column = _core_size(layout, {}), 0, 0
    for smooth in _smooths(layout):
        height, size, copies = smooth.copy_width, sizes[smooth], np.arange(smooth.n_copies)
        if smooth in layout.grouped:
            tops, lefts, firsts = [block_row], [block_column], n_core + block_column + width * copies
            block_row, block_column = block_row + RUN * smooth.n_runs, block_column + size
        else:
            firsts = position + size * copies
            tops, lefts = (raw_columns[smooth] + height * copies).tolist(), firsts.tolist()
            position += size * smooth.n_copies
        rows, columns = [slice(top, top + height) for top in tops], [slice(left, left + size) for left in lefts]
        places[smooth] = _Place(rows, columns, firsts[:, None] + np.arange(size))
    return places
