"""The result of a cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.crossval.folds.plan import Plan

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class CVResult:
    """Losses on held-out rows: lower is better. With repeats, `cv_scores` runs through each repeat's folds in turn."""

    cv_scores: Floats
    fold_sizes: Integers
    cv_score: float
    cv_se: float
    n_folds: int
    repeats: int
    metric: str
    refit: str
    exact: bool
    n_obs: int
    formula: str
    _by_row: tuple[Floats, Integers] | Callable[[], tuple[Floats, Integers]]  # a lazy source's wait for a request

    @property
    def predictions(self) -> Floats:
        """Each input row's prediction by the first fold that held it out, on the response scale; NaN if none did."""
        return self._rows[0]

    @property
    def fold_ids(self) -> Integers:
        """That fold, as an index into `cv_scores`; -1 if there is none."""
        return self._rows[1]

    @cached_property
    def _rows(self) -> tuple[Floats, Integers]:
        return self._by_row() if callable(self._by_row) else self._by_row

    def to_dict(self) -> dict[str, Any]:
        """Everything but the per-row results, as plain Python values."""
        names = ("formula", "metric", "cv_score", "cv_se", "n_folds", "repeats", "n_obs", "refit", "exact")
        by_fold = {"cv_scores": self.cv_scores.tolist(), "fold_sizes": self.fold_sizes.tolist()}
        return {name: getattr(self, name) for name in names} | by_fold

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Each fold's loss, around their mean and its standard error."""
        from lissom.plot.crossval import plot_scores

        return plot_scores(self.cv_scores, self.cv_score, self.cv_se, self.metric, self.formula, ax)

    def __repr__(self) -> str:
        folds = f"{self.n_folds:,} folds" + (f" x {self.repeats} repeats" if self.repeats > 1 else "")
        return (
            f"CVResult({self.formula!r}: {self.metric} {self.cv_score:.5g} (se {self.cv_se:.2g}), {folds}, "
            f"{self.n_obs:,} rows, refit={self.refit!r}{'' if self.exact else ' by one Newton step'})"
        )


@np.errstate(all="ignore")
def mean_and_error(scores: Floats, sizes: Integers, plan: Plan) -> tuple[float, float]:
    """The mean of a value for each fold, and its standard error."""
    spread = scores.std(ddof=1) if len(scores) > 1 else np.nan
    return float(np.average(scores, weights=sizes if plan.weighs_by_size else None)), float(
        spread / plan.n_disjoint**0.5
    )
