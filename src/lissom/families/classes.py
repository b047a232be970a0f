"""What the families of classes share. y is the position of a row's class in `classes`."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.errors import InputError
from lissom.families.base import Family
from lissom.families.functions import log_sum_exp
from lissom.families.jets import Real
from lissom.families.links import LINKS, Link
from lissom.families.supports import BOUNDARY


def indicators(y: Floats, n_classes: int) -> Floats:
    """Rows by classes, with a one in each row's class."""
    return 1.0 * (y[:, None] == np.arange(n_classes))


class ClassFamily(Family):
    """It learns its classes from the data. The loss is minus the log probability, and a weight counts rows."""

    known_scale = True
    discrete = True
    mean_range = (0.0, 1.0)

    _counts: tuple[int, ...] = ()  # the rows in each class

    @abstractmethod
    def log_probabilities(self, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        """One entry for each class."""

    def for_rows(self, label: str, counts: Mapping[str, int]) -> Self:
        return self._replace(classes=tuple(counts), _counts=tuple(counts.values()))

    @property
    def canonical(self) -> bool:
        return True

    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        return [np.full(len(y), constant) for constant in self.neutral(mean, sd)]

    @property
    def mean_link(self) -> Link:
        return LINKS["logit"]

    def linked_means(self, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        logs = self.log_probabilities(eta, shape)
        return [own - log_sum_exp([*logs[:k], *logs[k + 1 :]]) for k, own in enumerate(logs)]

    def mean(self, eta: Sequence[Floats]) -> Floats:
        if not self.classes:
            raise InputError(f"{self!r} has no classes yet. Use the `family` of a fitted model.")
        with np.errstate(all="ignore"):
            return np.exp(np.stack(np.broadcast_arrays(*self.log_probabilities(eta, self.shape)), axis=-1))  # type: ignore[arg-type]

    def variance(self, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        """Of each class's indicator."""
        return (probabilities := self.mean(eta)) * (1.0 - probabilities)

    def at_boundary(self, y: Floats, eta: Sequence[Floats]) -> Booleans:
        """A class other than the row's own has become impossible."""
        return np.where(indicators(y, len(self.classes)), 1.0, self.mean(eta)).min(axis=1) < BOUNDARY

    def needed_rows(self, y: Floats) -> dict[str, Booleans]:
        return {f"the class {label!r}": y == code for code, label in enumerate(self.classes)}

    def _errors(self, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        return indicators(y, len(self.classes)) - self.mean(eta)

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return np.minimum((self.mean(eta) * (np.arange(len(self.classes)) <= y[:, None])).sum(axis=1), 1.0)

    def cdf_below(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return self.cdf(y - 1.0, w, eta, scale)

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return (self.mean(eta).cumsum(axis=1)[:, :-1] < np.reshape(q, (-1, 1))).sum(axis=1).astype(float)
