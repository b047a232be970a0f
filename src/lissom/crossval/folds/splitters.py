"""Folds from a scikit-learn splitter."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lissom.arrays import Booleans, Integers
from lissom.crossval.folds.plan import Plan, Round, cell_type, known_cells
from lissom.crossval.folds.shuffled import strata_of
from lissom.design import Observations
from lissom.errors import InputError


def plan_of_splitter(splitter: Any, rows: Observations, groups: Integers | None) -> Plan:
    """Consecutive splits share a round while they train on all that they do not test, and test no row twice."""
    rounds: list[Round] = []
    times_tested, pending, cells = np.zeros(len(rows), np.intp), 0, np.full(len(rows), -1)

    def close_round() -> None:
        nonlocal pending
        if pending:
            listed = np.where(cells < 0, pending, cells).astype(cell_type(pending))
            rounds.append(Round.of_partition(known_cells(listed), pending, int(cells.min() < 0)))
            pending, cells[:] = 0, -1

    for fold, (train, test) in enumerate(_splits(splitter, rows, groups)):
        if not train.any() or not test.any() or (train & test).any():
            raise InputError(f"Fold {fold} of {splitter!r} needs training rows and test rows, with none in common.")
        times_tested += test
        is_complete = (train | test).all()
        if not is_complete or cells[test].max() >= 0:
            close_round()
        if is_complete:
            cells[test], pending = pending, pending + 1
        else:
            rounds.append(Round.of_one(known_cells(Round.roles(test, ~train))))
    close_round()
    if not rounds:
        raise InputError(f"{splitter!r} gave no folds.")
    n_folds = sum(map(len, rounds))
    return Plan(rounds, n_folds, n_folds / times_tested[times_tested > 0].mean(), weighs_by_size=True)


def _splits(splitter: Any, rows: Observations, groups: Integers | None) -> Iterator[tuple[Booleans, Booleans]]:
    """The splitter sees the usable rows, but a PredefinedSplit was written for the input's."""
    kept = rows.kept if hasattr(splitter, "test_fold") else None

    def mask(indices: Integers) -> Booleans:
        chosen = np.zeros(len(rows) if kept is None else len(kept), bool)
        chosen[indices] = True
        return chosen if kept is None else chosen[kept]

    try:
        for train, test in splitter.split(np.empty((len(rows), 1)), strata_of(rows), groups):
            yield mask(train), mask(test)
    except (ValueError, IndexError) as error:
        raise InputError(f"folds={splitter!r} cannot split the {len(rows):,} usable rows: {error}") from error
