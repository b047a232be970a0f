"""The rows that some candidates can all use, and the folds that they share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lissom.backends import FIRST_ROW, InMemory, Partitions, open_partitions, watched
from lissom.crossval.candidate import Candidate
from lissom.crossval.folds.columns import with_places
from lissom.crossval.folds.hashing import Hashes
from lissom.crossval.folds.plan import Plan
from lissom.crossval.folds.rule import FoldRule
from lissom.data import Columns, Factor, TableKind, table_kind
from lissom.design import DataSummary, Observations, Specification, observe
from lissom.design.layout import response_levels
from lissom.design.observations import optional_columns
from lissom.design.sketches import LevelCounts
from lissom.design.summary import censoring_of
from lissom.design.variables import Categorical
from lissom.errors import warn
from lissom.fitting.rows import WEIGHTS, report_missing
from lissom.fitting.setup import settle
from lissom.progress import Progress


@dataclass(frozen=True, eq=False)
class Study:
    """One candidate's view. Its response is numeric, so that a fold which lacks one of two classes still fits."""

    candidate: Candidate
    rows: Partitions[Observations]
    n_rows: int
    rule: FoldRule  # as it was applied, with the model's own default
    plan: Plan
    table_kind: TableKind


def open_studies(candidates: Sequence[Candidate], data: Any, rule: FoldRule, progress: Progress) -> Iterator[Study]:
    """The data are opened once, and each candidate's rows only in its turn. All have one response and weights."""
    candidates = [each.for_data(data, rule.folds) for each in candidates]
    models, weights = [candidate.model for candidate in candidates], candidates[0].weights
    needed = {name for model in models for name in set(model.columns) - optional_columns(model)}
    travelling = rule.inputs | {name: name for candidate in candidates for name in candidate.options.columns}
    weights_name = weights if weights is None or isinstance(weights, str) else WEIGHTS
    used = {name: name for model in models for name in model.columns}
    if weights_name is not None:
        used[weights_name] = weights
    optional = set(used) - needed - {*travelling, weights_name}
    inputs = {name: given for name, given in used.items() if name not in travelling} | travelling
    arrays = {name: given for name, given in inputs.items() if not isinstance(given, str)}
    columns = watched(open_partitions(data, [name for name in inputs if name not in arrays], arrays), progress)

    is_lazy = not isinstance(columns, InMemory)
    carry = list(dict.fromkeys([*travelling, *(rule.columns_to_hash(used) if is_lazy else ())]))
    exposed = list({model.formulas[0].offsets: model for model in models if model.formulas[0].offsets}.values())

    def rows_of(model: Specification) -> Partitions[Observations]:
        rivals = [other for other in exposed if other.formulas[0].offsets != model.formulas[0].offsets]
        return columns.derive(_observe_among, model, rivals, weights_name, carry, optional)

    rows = rows_of(models[0])
    nearness = next(filter(None, (candidate.options.dependence for candidate in candidates)), None)
    rule = rule.keeping_apart(nearness, rows) if nearness else rule
    census, hashes = rows.sum(_census, rule.columns_to_hash(used) if is_lazy else ())
    report_missing(census)
    assert isinstance(census.response, LevelCounts)
    census = census if census.response.counts else replace(census, response=None)
    levels = response_levels(models[0], census)
    rows = rows.derive(_settled, levels)
    placed = rule.needs_places(hashes)
    rows = rows.derive(with_places, FIRST_ROW) if placed else rows
    plan = rule.plan(rows, census.n_rows, hashes)
    if plan.has_independent_rows and nearness:
        warn(
            f"Random folds leak where rows that are near in {nearness} depend on each other: a test row's neighbours "
            "are among the training rows, so the score is too good, and favours wiggly models. The default folds keep "
            "them apart, as do groups=, and folds='blocked', 'forward' or 'spatial'."
        )
    progress.restart("Cross-validating: folds", len(candidates) * plan.n_fits)
    for index, candidate in enumerate(candidates):
        if index:
            rows = rows_of(candidate.model).derive(_settled, levels)
            rows = rows.derive(with_places, FIRST_ROW) if placed else rows
        model = settle(candidate.model, census)
        yield Study(replace(candidate, model=model), rows, census.n_rows, rule, plan, table_kind(data))


def _observe_among(
    columns: Columns,
    model: Specification,
    rivals: list[Specification],
    weights: str | None,
    carry: list[str],
    optional: set[str],
) -> Observations:
    """All lack the rows with a missing value, and also those to which a rival's offset gives no exposure."""
    rows = observe(columns, model, weights, carry, optional)
    masks = [observe(columns, rival, weights, (), optional).kept for rival in rivals]
    if all(mask is None for mask in masks):
        return rows
    kept = np.all([mask for mask in (rows.kept, *masks) if mask is not None], axis=0)
    shared = rows.take(kept if rows.kept is None else kept[rows.kept])
    return replace(shared, kept=kept, missing=rows.missing, n_missing=rows.n_missing)


def _census(rows: Observations, hashed: tuple[str, ...]) -> tuple[DataSummary, Hashes | None]:
    levels = LevelCounts.of(rows.response) if isinstance(rows.response, Factor) else LevelCounts({}, "text")
    summary = DataSummary(len(rows), rows.n_missing, Counter(dict(rows.missing)), rows.variables.types, levels)
    summary = replace(summary, censoring=censoring_of(rows.response))
    return summary, Hashes.of(rows, hashed) if hashed else None


def _settled(rows: Observations, levels: Categorical | None) -> Observations:
    """With a numeric response, and no missing values left to report."""
    response = rows.response
    if levels is not None and response is not None:
        response = levels.read(Columns({levels.name: response}, len(rows))).astype(float)
    return replace(rows, response=response, missing=(), n_missing=0)
