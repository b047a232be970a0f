"""The result of a cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.cached import cached_property
from lissom.crossval.calibration import calibration_table
from lissom.crossval.uncertainty import Uncertainty
from lissom.data import TableKind, make_table
from lissom.errors import check_level
from lissom.families import Family

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class HeldOut(NamedTuple):
    """An entry for each input row."""

    predictions: Floats
    fold_ids: Integers
    responses: Floats
    weights: Floats | None


@dataclass(frozen=True, eq=False, repr=False)
class CVResult:
    """Scores on held-out rows, as `cross_validate` returns them.

    Attributes:
        cv_scores, fold_sizes: Each fold's score and its number of test rows, through each repeat in turn.
        cv_score, cv_se: The mean of the scores, and its rough standard error.
        metric, greater_is_better: What was scored, and which way it runs.
        formula, n_obs, n_folds, repeats, refit: What was run.
        exact: False if the folds were fitted by one Newton step.

    Example:
        result = ls.cross_validate("y ~ s(x)", data, seed=0)
        print(result.cv_score, result.interval())
    """

    cv_scores: Floats
    fold_sizes: Integers
    cv_score: float
    cv_se: float
    n_folds: int
    repeats: int
    metric: str
    greater_is_better: bool
    refit: str
    exact: bool
    n_obs: int
    formula: str
    _uncertainty: Uncertainty
    _bounds: tuple[float, float]
    _family: Family
    _table_kind: TableKind
    _by_row: HeldOut | Callable[[], HeldOut] | None  # a lazy source's wait for a request

    @property
    def predictions(self) -> Floats:
        """Each input row's prediction by the first fold that held it out, on the response scale; NaN if none did."""
        return self._rows.predictions

    @property
    def fold_ids(self) -> Integers:
        """That fold, as an index into `cv_scores`; -1 if there is none."""
        return self._rows.fold_ids

    @cached_property
    def _rows(self) -> HeldOut:
        assert self._by_row is not None
        return self._by_row() if callable(self._by_row) else self._by_row

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """`(lower, upper)` for the score on new rows of the model that is fitted to all rows.

        Random and stratified folds give it from the rows' own losses. Other folds, and metrics of a whole fold such as
        "auc", give it from the spread of the folds, so that it needs five or more to be of use. `level` is the coverage
        of the limits.

        Example:
            lower, upper = result.interval(0.9)
        """
        check_level(level)
        lower, upper = np.clip(self._uncertainty.interval(self.cv_score, level), *self._bounds)
        return float(lower), float(upper)

    def calibration(self, bins: int | None = None) -> Any:
        """A table of the mean `predicted` and `observed` value, with 95% limits, in bins of held-out predictions.

        Each `class` has bins of its own. For each `quantile`, `observed` is the share of responses at or below it.

        Example:
            result.calibration(bins=5)
        """
        return make_table(self._calibration(bins), self._table_kind)

    def plot_calibration(self, bins: int | None = None, ax: "Axes | None" = None) -> "Figure":
        """A figure of `calibration` in so many `bins`, against the line that it should follow, on `ax` if you give one.

        Example:
            result.plot_calibration(bins=5)
        """
        from lissom.plot.crossval import plot_calibration

        return plot_calibration(self._calibration(bins), self.formula, ax)

    def _calibration(self, bins: int | None) -> dict[str, Any]:
        predictions, _, y, w = self._rows
        known = np.isfinite(predictions.reshape(len(y), -1)).all(axis=1)
        return calibration_table(y[known], None if w is None else w[known], predictions[known], self._family, bins)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the per-row results, as plain Python values.

        Example:
            json.dumps(result.to_dict())
        """
        names = ("formula", "metric", "cv_score", "cv_se", "n_folds", "repeats", "n_obs", "refit", "exact")
        by_fold = {"cv_scores": self.cv_scores.tolist(), "fold_sizes": self.fold_sizes.tolist()}
        return {name: getattr(self, name) for name in (*names, "greater_is_better")} | by_fold

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """A figure of each fold's loss, around their mean and its standard error, on `ax` if you give one.

        Example:
            result.plot().savefig("folds.png")
        """
        from lissom.plot.crossval import plot_scores

        return plot_scores(self.cv_scores, self.cv_score, self.cv_se, self.metric, self.formula, ax)

    def __repr__(self) -> str:
        folds = f"{self.n_folds:,} folds" + (f" x {self.repeats} repeats" if self.repeats > 1 else "")
        return (
            f"CVResult({self.formula!r}: {self.metric} {self.cv_score:.5g} (se {self.cv_se:.2g}), {folds}, "
            f"{self.n_obs:,} rows, refit={self.refit!r}{'' if self.exact else ' by one Newton step'})"
        )
