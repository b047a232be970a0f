"""AR(1) errors as the user states them, what a fit learns of them, and how many steps lie between two rows."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.errors import InputError
from lissom.fitting.dependence.regrouping import Nearness, first_coordinate

MILLISECONDS_PER_DAY = 86_400_000
MONTH = 365.2425 / 12  # in days

_UNITS = {"year": 12 * MONTH, "month": MONTH, "day": 1.0, "hour": 1 / 24, "minute": 1 / 1440, "second": 1 / 86_400}
_MOST_STEPS_PER_ROW = 10  # timestamps that share only a finer step than this are on no grid


@dataclass(frozen=True)
class AR1:
    """Gaussian errors with the correlation `rho` between successive rows of a series.

    Args:
        order: The column that orders each series. The rows may come in any order. If it holds whole numbers or
            dates, absent steps count: rows that are three steps apart have the correlation `rho**3`.
        groups: The column that tells the series apart, if there are several.
        rho: Between -1 and 1. By default it is estimated, and `model.correlation.rho` holds it.

    Example:
        ls.GAM("y ~ s(day)").fit(data, correlation=ls.AR1("day", groups="site")).correlation.rho
    """

    order: str
    groups: str | None = None
    rho: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.order, str) or not isinstance(self.groups, str | None) or self.order == self.groups:
            raise InputError("AR1 takes the names of two different columns, as in AR1('day', groups='site').")
        if self.rho is not None and not (isinstance(self.rho, Real) and -1 < float(self.rho) < 1):
            raise InputError(f"rho must lie between -1 and 1, or be None to estimate it, not {self.rho!r}.")
        object.__setattr__(self, "rho", None if self.rho is None else float(self.rho))

    @property
    def nearness(self) -> Nearness:
        """What sorts the rows into their series."""
        return Nearness((self.order,), 0.0, self.groups)


@dataclass(frozen=True)
class Serial:
    """The errors' correlation in a fit."""

    rho: float
    step: float | None  # in the order's units, or days for dates; None where successive rows are one step apart
    log_determinant: float  # of the correlation matrix
    are_dates: bool

    def describe(self, stated: AR1 | None) -> str:
        assert stated is not None
        within = "" if stated.groups is None else f" within {stated.groups}"
        apart = "between successive rows" if self.step is None else f"at a step of {self._step_in_words(self.step)}"
        origin = "estimated" if stated.rho is None else "given"
        return f"AR(1) errors along {stated.order}{within}: rho {self.rho:.3f} ({origin}) {apart}"

    def _step_in_words(self, step: float) -> str:
        if not self.are_dates:
            return f"{step:g}"
        whole = (
            name for name, unit in _UNITS.items() if step / unit > 0.5 and abs(step / unit - round(step / unit)) < 1e-6
        )
        count = step / _UNITS[name := next(whole, "second")]
        return f"{count:g} {name}{'s' * (f'{count:g}' != '1')}"


def time_differences(keys: np.ndarray) -> Floats:
    """From each sorted row to the next; NaN where a new series starts."""
    differences = np.diff(first_coordinate(keys))
    return np.where(np.diff(keys.real) == 0, differences, np.nan) if np.iscomplexobj(keys) else differences


def lags_of(differences: Floats, step: float | None) -> Floats:
    """The steps in each difference; zero where a new series starts."""
    lags = np.ones(len(differences)) if step is None else np.maximum(np.rint(differences / step), 1)
    return np.where(np.isnan(differences), 0.0, lags)


def correlations(lags: Floats, rho: float) -> Floats:
    return np.where(lags > 0, rho**lags, 0.0)


def pair_weights(r: Any) -> tuple[Any, Any]:
    """What two successive rows with this correlation add to the inverse correlation matrix, on its diagonal and off."""
    return r**2 / (1 - r**2), -r / (1 - r**2)


def whitened(errors: Floats, keys: np.ndarray, serial: Serial) -> Floats:
    """Sorted rows' errors, less what the row before predicts of them, and scaled back to the errors' own variance."""
    r = np.append(0.0, correlations(lags_of(time_differences(keys), serial.step), serial.rho))
    return (errors - r * np.roll(errors, 1)) / np.sqrt(1 - r**2)


def find_step(differences: Floats, counts: Integers, *, are_dates: bool) -> float:
    """The longest step of which the differences between successive times are whole multiples.

    Months and, where clocks change, days vary a little in length. Timestamps that lie on no grid take their median.
    """
    if not are_dates:
        return _divisor(differences)
    for unit, slack in ((MONTH, 3.5), (1.0, 1 / 23)):
        multiples = np.rint(differences / unit)
        if multiples.all() and (np.abs(differences - unit * multiples) <= slack).all():
            return unit * _divisor(multiples)
    order = differences.argsort()
    median = differences[order[counts[order].cumsum().searchsorted(counts.sum() / 2)]]
    step = _divisor(differences * MILLISECONDS_PER_DAY) / MILLISECONDS_PER_DAY
    return step if median <= _MOST_STEPS_PER_ROW * step else float(median)


def _divisor(numbers: Floats) -> float:
    return float(np.gcd.reduce(np.rint(numbers).astype(np.int64)))
