"""The rows that some candidates can all use, and the folds that they share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from lissom.backends import FIRST_ROW, InMemory, Partitions, open_partitions, watched
from lissom.crossval.candidate import Candidate
from lissom.crossval.folds.columns import with_places
from lissom.crossval.folds.hashing import Hashes
from lissom.crossval.folds.plan import Plan
from lissom.crossval.folds.rule import FoldRule
from lissom.data import Columns, Factor
from lissom.design import Observations, Specification, Summary, observe
from lissom.design.layout import response_levels
from lissom.design.sketches import LevelCounts
from lissom.design.variables import Categorical
from lissom.fitting.rows import WEIGHTS, report_missing
from lissom.progress import Progress


@dataclass(frozen=True, eq=False)
class Study:
    """One candidate's view. Its response is numeric, so that a fold which lacks one of two classes still fits."""

    candidate: Candidate
    rows: Partitions[Observations]
    n_rows: int
    plan: Plan


def open_studies(candidates: Sequence[Candidate], data: Any, rule: FoldRule, progress: Progress) -> list[Study]:
    """The data are opened once. The candidates must have the same response and weights."""
    models, weights = [candidate.model for candidate in candidates], candidates[0].weights
    travelling = rule.inputs | {name: name for candidate in candidates for name in candidate.options.columns}
    weights_name = weights if weights is None or isinstance(weights, str) else WEIGHTS
    used = {name: name for model in models for name in model.columns}
    if weights_name is not None:
        used[weights_name] = weights
    inputs = {name: given for name, given in used.items() if name not in travelling} | travelling
    arrays = {name: given for name, given in inputs.items() if not isinstance(given, str)}
    columns = watched(open_partitions(data, [name for name in inputs if name not in arrays], arrays), progress)

    hashed = () if isinstance(columns, InMemory) else rule.columns_to_hash(used)
    carry = list(dict.fromkeys([*travelling, *hashed]))
    shared = columns.derive(_observe_together, models, weights_name, carry)
    views: list[Partitions[Any]] = [shared.derive(getitem, index) for index in range(len(models))]
    census, hashes = views[0].sum(_census, hashed)
    report_missing(census)
    assert isinstance(census.response, LevelCounts)
    levels = response_levels(models[0], census) if census.response.counts else None
    views = [rows.derive(_settled, levels) for rows in views]
    if rule.needs_places(hashes):
        views = [rows.derive(with_places, FIRST_ROW) for rows in views]
    plan = rule.plan(views[0], census.n_rows, hashes)
    progress.restart("Cross-validating: folds", len(candidates) * plan.n_fits)
    return [Study(candidate, rows, census.n_rows, plan) for candidate, rows in zip(candidates, views, strict=True)]


def _observe_together(
    columns: Columns, models: list[Specification], weights: str | None, carry: list[str]
) -> list[Observations]:
    """All lack the rows with a missing value, but only a model with an offset lacks those with no exposure."""
    views = [observe(columns, model, weights, carry) for model in models]
    if len(views) == 1 or not (masks := [rows.kept for rows in views if rows.kept is not None]):
        return views
    kept, first = reduce(np.logical_and, masks), views[0]
    shared = (rows.take(kept if rows.kept is None else kept[rows.kept]) for rows in views)
    return [replace(rows, kept=kept, missing=first.missing, n_missing=first.n_missing) for rows in shared]


def _census(rows: Observations, hashed: tuple[str, ...]) -> tuple[Summary, Hashes | None]:
    levels = LevelCounts.of(rows.response) if isinstance(rows.response, Factor) else LevelCounts({}, "text")
    summary = Summary(len(rows), rows.n_missing, Counter(dict(rows.missing)), rows.variables.dates, levels)
    return summary, Hashes.of(rows, hashed) if hashed else None


def _settled(rows: Observations, levels: Categorical | None) -> Observations:
    """With a numeric response, and no missing values left to report."""
    response = rows.response
    if levels is not None and response is not None:
        response = levels.read(Columns({levels.name: response}, len(rows))).astype(float)
    return replace(rows, response=response, missing=(), n_missing=0)
