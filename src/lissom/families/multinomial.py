"""Classes that have no order."""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

import numpy as np

from lissom.arrays import Floats
from lissom.errors import FormulaError
from lissom.families.classes import ClassFamily
from lissom.families.functions import log_sum_exp
from lissom.families.jets import Real, value_of, weighted
from lissom.families.links import Link
from lissom.families.responses import Classes


class Multinomial(ClassFamily):
    """Unordered classes. Each class after the first has a predictor: its log odds against the first.

    The response is a factor, or whole numbers. One formula serves all classes, each with coefficients and smoothing
    parameters of its own; a list gives one to each class after the first.

    Args:
        link: Only "logit".
        softened: Whether each class of n rows shares 1 / (n + 2) of every row among the other classes, as in Platt
            (1999). That keeps the probabilities of separated classes away from 0 and 1.

    Example:
        model = ls.GAM("species ~ s(length) + s(depth)", ls.Multinomial()).fit(data)
        model.predict(data)  # rows by model.classes
    """

    name = "multinomial"
    aliases = ("multinom",)
    link_names = ("logit",)
    response = Classes()
    flags: ClassVar = {"softened": False}

    softened: bool

    def __init__(self, link: str | Link | None = None, *, softened: bool = False) -> None:
        super().__init__(link, softened=softened)

    def for_rows(self, label: str, counts: Mapping[str, int]) -> Self:
        first, *others = counts
        names = tuple(f"{other} vs {first}" for other in others)
        family = super().for_rows(label, counts)
        return family._replace(predictor_names=names, other_links=(self.link,) * (len(others) - 1))

    def assign_formulas(self, n_given: int) -> list[int | None]:
        if not self.classes or n_given == self.n_predictors:
            return list(range(n_given))
        if n_given > 1:
            raise FormulaError(
                f"The response has {len(self.classes)} classes, so the multinomial family takes one formula for all, "
                f"or one for each class after the first ({', '.join(self.classes[1:])}), not {n_given}."
            )
        return [0] * self.n_predictors

    @property
    def predictor_labels(self) -> list[str]:
        return [f"log odds of {name}" for name in self.predictor_names]

    @property
    def null_predictors(self) -> range:
        return range(self.n_predictors)

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        codes, loss = y.astype(np.intp), log_sum_exp([0.0, *eta])
        for odds, targets in zip(eta, self._targets[1:], strict=True):
            loss = loss - odds * targets.take(codes)
        return weighted(loss, w)

    @property
    def _targets(self) -> Floats:
        """Each column is the share that a row of that class has in every class."""
        doubts, own = self.softened / (np.array(self._counts) + 2.0), np.eye(len(self.classes))
        return own * (1.0 - doubts) + (1.0 - own) * doubts / self.n_predictors

    def log_density(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        return -value_of(self._replace(softened=False).loss(y, w, eta, ()))

    def unit_deviance(self, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        return -2.0 * np.minimum(self.log_density(y, w, eta, 1.0), 0.0)

    def log_probabilities(self, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        total = log_sum_exp([0.0, *eta])
        return [odds - total for odds in (0.0, *eta)]

    def neutral(self, mean: float, sd: float) -> list[float]:
        return [math.log(count / self._counts[0]) for count in self._counts[1:]]

    def parameters(self, eta: Sequence[Floats], scale: float) -> dict[str, Floats]:
        """The log odds."""
        return dict(zip(self.predictor_names, eta, strict=True))

    def _direction(self, y: Floats, eta: Sequence[Floats]) -> Floats:
        """Classes have no order, so a deviance residual is positive where the row's class is the likeliest."""
        return np.where(self.mean(eta).argmax(axis=1) == y, 1.0, -1.0)
