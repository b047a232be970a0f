"""Classes that have no order."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from lissom.arrays import Floats
from lissom.errors import FormulaError
from lissom.families.classes import ClassFamily
from lissom.families.functions import log_sum_exp
from lissom.families.jets import Real, weighted
from lissom.families.responses import Classes


class Multinomial(ClassFamily):
    """Unordered classes. Each class after the first has a predictor: its log odds against the first.

    The response is a factor, or whole numbers. One formula serves all classes, each with coefficients and smoothing
    parameters of its own; a list gives one to each class after the first.

    Args:
        link: Only "logit".

    Example:
        model = ls.GAM("species ~ s(length) + s(depth)", ls.Multinomial()).fit(data)
        model.predict(data)  # rows by model.classes
    """

    name = "multinomial"
    aliases = ("multinom",)
    link_names = ("logit",)
    response = Classes()
    residual_kinds = ("deviance", "pearson", "response", "quantile")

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
        loss = log_sum_exp([0.0, *eta])
        for k, odds in enumerate(eta, 1):
            loss = loss - odds * (y == k).astype(float)
        return weighted(loss, w)

    def log_probabilities(self, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        total = log_sum_exp([0.0, *eta])
        return [odds - total for odds in (0.0, *eta)]

    def neutral(self, mean: float, sd: float) -> list[float]:
        return [math.log(share / self._shares[0]) for share in self._shares[1:]]

    def parameters(self, eta: Sequence[Floats], scale: float) -> dict[str, Floats]:
        """The log odds."""
        return dict(zip(self.predictor_names, eta, strict=True))

    def _pull(self, y: Floats, eta: Sequence[Floats]) -> Floats:
        """Classes have no direction, so a deviance residual is positive where the row's class is the likeliest."""
        return np.where(self.mean(eta).argmax(axis=1) == y, 1.0, -1.0)
