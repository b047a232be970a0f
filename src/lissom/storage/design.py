"""Each smooth's constraint and penalties. They are stored by smooth, so a file knows nothing of how runs are packed."""

from dataclasses import replace
from typing import Any

import numpy as np

from lissom.design import Design, Layout, Smooth
from lissom.design.assembly import assemble
from lissom.design.constraints import Constrained
from lissom.design.limits import MOST_CORE_COEFFICIENTS
from lissom.design.random_effects import CorrelatedEffects
from lissom.storage.archive import MOST_BYTES
from lissom.storage.matrices import term_order
from lissom.storage.record import Record


def write_design(design: Design) -> dict[str, Any]:
    smooths = [
        {"constraint": c.to_raw, "penalties": c.penalties, "penalty_roots": c.roots or None}
        for c in design.constrained.values()
    ]
    order = term_order(design)
    gaps = [{"variables": gap.variables, "direction": gap.direction[order]} for gap in design.gaps]
    return {
        "smooths": smooths,
        "aliased": design.aliased[order],
        "gaps": gaps,
        "penalty_units": design.penalty_units,
        "effect_units": list(design.effect_units) or None,
        "tied_islands": list(design.ties) or None,
    }


def read_design(record: Record, layout: Layout) -> Design:
    entries = zip(layout.smooths, record["smooths"].entries(len(layout.smooths)), strict=True)
    constrained = {smooth: _read_smooth(smooth, entry) for smooth, entry in entries}
    sizes = {smooth: smooth.n_fitted_copies * each.to_raw.shape[1] for smooth, each in constrained.items()}
    size = sum(len(predictor.uncentre) for predictor in layout.predictors) + sum(sizes.values())
    n_core = size - sum(sizes[smooth] for smooth in layout.grouped)
    record.require(size > 0 and n_core <= 2 * MOST_CORE_COEFFICIENTS, "of a possible size")
    count = sum(int(c.penalties.any(axis=1).sum()) * len(s.by_levels) for s, c in constrained.items())
    record.require(8 * count * size <= MOST_BYTES, "of fewer penalties")
    aliased, design = record["aliased"].flags(size), assemble(layout, constrained)
    units = record["penalty_units"].floats(len(design.penalties), low=5e-324)
    aliased = aliased[order := term_order(design).argsort()]
    record["aliased"].require(not aliased[n_core:].any(), "false for the random terms of a large factor")
    record["gaps"].require(len(record["gaps"].entries()) <= aliased.sum() + len(design.fields), "few")
    gaps = {gap["variables"].texts(): gap["direction"].floats(size)[order] for gap in record["gaps"].entries()}
    saved = record["effect_units"].entries(len(design.correlated)) if design.correlated else []
    effect_units = tuple(
        each.floats(own.shape[1], low=1e-150, high=1e150)
        for each, own in zip(saved, design.correlated.values(), strict=True)
    )
    saved = record["tied_islands"].entries(len(design.fields)) if design.fields else []
    ties = tuple(each.flags(field.islands.shape[0]) for each, field in zip(saved, design.fields.values(), strict=True))
    return replace(design.with_aliased(aliased, gaps), saved_units=units, effect_units=effect_units, ties=ties)


def _read_smooth(smooth: Smooth, entry: Record) -> Constrained:
    to_raw = entry["constraint"].floats(smooth.copy_width, None)
    size = to_raw.shape[1]
    entry["constraint"].require(int(bool(smooth.random)) <= size <= smooth.copy_width, "no wider than it is tall")
    if isinstance(smooth, CorrelatedEffects):
        entry["constraint"].require(np.array_equal(to_raw, np.eye(len(to_raw))), "the identity")
    penalties = entry["penalties"].floats(0 if isinstance(smooth, CorrelatedEffects) else None, size, low=0)
    entry["penalties"].require(len(penalties) <= size + len(smooth.bases) + 2, "of a few rows")
    roots = [root.floats(None, size) for root in entry["penalty_roots"].entries()] if entry["penalty_roots"] else []
    squares = [(root**2).sum(axis=0) for root in roots]
    matches = not roots or (len(roots) <= len(penalties) and np.allclose(squares, penalties[: len(roots)], 1e-6, 0))
    entry["penalty_roots"].require(matches and all(root.any(axis=1).all() for root in roots), "roots of the penalties")
    return Constrained(to_raw, penalties, tuple(roots))
