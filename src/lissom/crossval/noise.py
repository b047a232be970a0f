"""How the size of held-out errors varies from row to row, which conformal intervals follow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import Partitions
from lissom.crossval.validate import cross_validate
from lissom.data import Column, Columns, Factor, concatenate
from lissom.design import Observations
from lissom.errors import FitError, without_warnings
from lissom.families import Gamma
from lissom.models.gam import GAM

PREDICTION = "(prediction)"  # stands among the inputs for the model's own prediction

_MOST_ROWS = 20_000
_MOST_INPUTS = 6
_ROWS_PER_INPUT = 50
_MOST_LEVELS = 100
_BINS = 5
_FALSE_ALARMS = 0.05  # how often noise of one size everywhere is modelled all the same
_LEAST_SIZE = 1e-3  # as a share of the mean error. A gamma response cannot be zero.


@dataclass(frozen=True, eq=False)
class Noise:
    """An additive model of the logarithm of the mean absolute error. Its column `v0` is the first of the `inputs`."""

    model: GAM
    inputs: tuple[str, ...]

    @classmethod
    def learn(
        cls,
        rows: Partitions[Observations],
        predict: Callable[[Observations], Floats],
        held_out: Floats,
        errors: Floats,
        groups: Integers | None,
    ) -> tuple[Self | None, Floats]:
        """The model, unless nothing explains the errors, and each row's expected error.

        That comes from a fit without the row and its group, or else a row would pull its own scale towards itself.
        """
        places, columns = _sample(rows, stride=-(-len(errors) // _MOST_ROWS))
        is_known = np.isfinite(errors[places])
        places, columns = places[is_known], columns.take(is_known)
        sizes, variables = errors[places], {PREDICTION: held_out[places]} | columns.values
        if not (inputs := _informative(variables, sizes)):
            return None, np.ones(len(errors))
        table = _table(variables, inputs) | {"error": sizes + _LEAST_SIZE * sizes.mean()}
        formula = "error ~ " + " + ".join(_term(name, table[name]) for name in table if name != "error")
        folds: dict[str, Any] = {
            "n_folds": "loo",
            "groups": None if groups is None else groups[places],
            "refit": "coefficients",
        }
        try:
            with without_warnings():  # they are not of the user's model
                model = GAM(formula, Gamma("log")).fit(table, extrapolate="flat", missing="indicator", progress=False)
                left_out = cross_validate(model, table, progress=False, **folds).predictions
        except FitError:
            return None, np.ones(len(errors))
        noise = cls(model, inputs)
        expected = np.concatenate(list(rows.map(_expected, noise, predict)))
        expected[places] = np.where(np.isnan(left_out), expected[places], left_out)
        return noise, expected

    def at(self, rows: Observations, predictions: Floats) -> Floats:
        """The expected absolute error of each row."""
        with without_warnings():
            return self.model.predict(_table({PREDICTION: predictions} | rows.variables.values, self.inputs))


def _expected(rows: Observations, noise: Noise, predict: Callable[[Observations], Floats]) -> Floats:
    return noise.at(rows, predict(rows)) if len(rows) else np.empty(0)


def _sample(rows: Partitions[Observations], stride: int) -> tuple[Integers, Columns]:
    """The variables of evenly spaced rows, and the places of those rows."""
    sizes, parts = zip(*rows.map(_every, stride), strict=True)
    places = [np.arange(end - size, end, stride) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]
    return np.concatenate(places), concatenate([part for part in parts if part.n_rows])


def _every(rows: Observations, stride: int) -> tuple[int, Columns]:
    return len(rows), rows.variables.take(np.arange(0, len(rows), stride))


def _informative(variables: dict[str, Column], sizes: Floats) -> tuple[str, ...]:
    """Those whose bins differ in the size of their errors, by Kruskal and Wallis's test; the clearest first."""
    from scipy.special import chdtrc

    _, places, ties = np.unique(sizes, return_inverse=True, return_counts=True)
    ranks, chances = (ties.cumsum() - ties / 2)[places] - len(sizes) / 2, {}
    for name, column in variables.items():
        if isinstance(column, Factor):
            bins = column.codes
        elif column.ndim == 1 and not np.isnan(column).all():
            bins = np.quantile(column[~np.isnan(column)], np.arange(1, _BINS) / _BINS).searchsorted(column)
            bins[np.isnan(column)] = -1
        else:
            continue
        _, bins, counts = np.unique(bins, return_inverse=True, return_counts=True)
        if 1 < len(counts) <= _MOST_LEVELS and ranks.any():
            chances[name] = chdtrc(len(counts) - 1, (np.bincount(bins, ranks) ** 2 / counts).sum() / ranks.var(ddof=1))
    clear = sorted((name for name in chances if chances[name] < _FALSE_ALARMS / len(chances)), key=chances.__getitem__)
    return tuple(clear[: min(len(sizes) // _ROWS_PER_INPUT, _MOST_INPUTS)])


def _table(variables: dict[str, Column], inputs: tuple[str, ...]) -> dict[str, Column]:
    return {f"v{k}": variables[name] for k, name in enumerate(inputs)}


def _term(name: str, column: Column) -> str:
    if isinstance(column, Factor):
        return f"s({name}, bs='re')"
    size = min(len(np.unique(column)), 6)
    return name if size < 3 else f"s({name}, bs='cs', k={size})"
