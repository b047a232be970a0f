"""What the three ways of refitting share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from lissom.arrays import Floats, Integers
from lissom.backends import InMemory, Partitions
from lissom.crossval.folds.plan import Round
from lissom.crossval.folds.sorted_rows import SortedRows
from lissom.crossval.refit.fold_fit import FoldFit
from lissom.crossval.study import Study
from lissom.engine import Solution
from lissom.errors import FitError
from lissom.fitting import Setup, choose_correlation, choose_smoothing, open_neighbours
from lissom.parallel import map_threads

Item = TypeVar("Item")

# With fewer rows a fit is mostly Python: threads only contend, and a warm start saves nothing.
_FEWEST_ROWS_TO_HURRY = 5000
# With more, a fit keeps the threads busy by itself, and each fold in flight holds a copy of the rows.
_MOST_ROWS_SIDE_BY_SIDE = 400_000


class Refitter(ABC):
    """Fits one candidate to the training rows of folds."""

    def __init__(self, study: Study, with_scale: bool) -> None:
        self.study, self.with_scale = study, with_scale
        self.model, self.options = study.candidate.model, study.candidate.options
        self._starts_warm = study.n_rows >= _FEWEST_ROWS_TO_HURRY and not self.model.family.constant_curvature
        self._first_fit: Any = None  # what the first fold leaves for the others to start from

    @abstractmethod
    def fits(self, parts: Partitions[SortedRows], folds: Round, chosen: Integers) -> Iterator[FoldFit]:
        """The fit of each chosen fold, in order."""

    @property
    def _needs_first_fit(self) -> bool:
        return self._starts_warm and self._first_fit is None

    def _each(self, fit: Callable[[Item], FoldFit], items: Iterable[Item]) -> Iterator[FoldFit]:
        """Side by side where that pays, once there is a first fit to start from."""
        remaining = iter(items)
        if self._needs_first_fit:
            yield fit(next(remaining))
        pays = _FEWEST_ROWS_TO_HURRY <= self.study.n_rows <= _MOST_ROWS_SIDE_BY_SIDE
        yield from (map_threads if pays and isinstance(self.study.rows, InMemory) else map)(fit, remaining)

    def _solve(self, setup: Setup, start: Floats | None) -> Solution:
        """A warm start counts only if it leads to a finite optimum, as other results may depend on the path."""
        if self.options.correlation:
            return choose_correlation(setup, self.options)[0]
        with open_neighbours(setup, self.options) as neighbours:
            if start is not None:
                with suppress(FitError):
                    solution = choose_smoothing(setup, self.options, neighbours, start)[1]
                    if solution.converged and not solution.diverging:
                        return solution
            return choose_smoothing(setup, self.options, neighbours)[1]
