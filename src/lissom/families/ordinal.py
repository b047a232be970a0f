"""Classes in an order, such as grades."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from lissom.arrays import Floats
from lissom.families.censored import interval_loss
from lissom.families.classes import ClassFamily
from lissom.families.functions import log1mexp, softplus
from lissom.families.jets import Real, by_cases, take, value_of, weighted
from lissom.families.links import PROBABILITY_LINKS
from lissom.families.responses import Classes
from lissom.families.shapes import ShapeParameter

_FIRST_CUT = -1.0  # as in mgcv. The intercept makes up for it
_GAP_BOUNDS = (math.log(1e-7), math.log(200.0))
_FAR = 1e100  # the outer cut of the first and the last class


class Ordinal(ClassFamily):
    """Ordered classes: the predictor plus noise falls between two cut points. A higher predictor means a higher class.

    The response is a factor in its declared order, or whole numbers. The first cut point is -1, and the others are
    estimated.

    Args:
        link: Of P(class or lower) = link⁻¹(cut point - predictor). "logit" gives proportional odds; the others are
            "probit" and "cloglog".

    Example:
        model = ls.GAM("grade ~ s(hours)", ls.Ordinal()).fit(data)
        model.predict(data)  # rows by model.classes
        model.family.cut_points
    """

    name = "ordinal"
    aliases = ("ocat",)
    link_names = PROBABILITY_LINKS
    predictor_names = ("latent",)
    response = Classes(ordered=True)

    @property
    def cut_points(self) -> Floats:
        """Between each class and the next."""
        return self._cuts(self.shape)[1][:-1]

    @property
    def predictor_labels(self) -> list[str]:
        return ["log odds of a higher class" if self.link.name == "logit" else "the latent variable"]

    def for_rows(self, label: str, counts: Mapping[str, int]) -> Self:
        """The shape parameters are the gaps between the cut points."""
        gaps = tuple(ShapeParameter(f"gap_{k}", _GAP_BOUNDS) for k in range(1, len(counts) - 1))
        settled = super(Ordinal, type(self)(self.link)).for_rows(label, counts)
        return settled._replace(shape_parameters=gaps, _estimated=gaps, _shape=None if gaps else ())

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        return weighted(self._loss(y.astype(np.intp), eta[0], shape), w)

    def log_probabilities(self, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        return [-self._loss(np.array(k), eta[0], shape) for k in range(len(self.classes))]

    def _loss(self, codes: Any, eta: Real, shape: Sequence[Real]) -> Real:
        lower, upper = self._cuts(shape)
        below, above = take(lower, codes) - eta, take(upper, codes) - eta
        if self.link.name == "logit":  # a difference of logistic functions is a product, which needs no cases
            return softplus(below) + softplus(-above) - take(log1mexp(upper - lower), codes)
        is_first, is_last = (np.broadcast_to(codes == k, np.shape(value_of(eta))) for k in (0, len(self.classes) - 1))
        cases = [
            (is_first, lambda _, z: -self.link.log_mean(z)),
            (is_last, lambda z, _: self.link.hazard(z)),
            (~is_first & ~is_last, lambda low, high: interval_loss(self.link, low, high)),
        ]
        return by_cases(cases, below, above)

    def _cuts(self, shape: Sequence[Real]) -> tuple[Any, Any]:
        """The lower and the upper cut point of each class."""
        positions = np.arange(len(self.classes))
        lower: Real = _FIRST_CUT - _FAR * (positions == 0)
        upper: Real = _FIRST_CUT + _FAR * (positions == positions[-1])
        for k, parameter in enumerate(self.shape_parameters, 1):
            gap = self._natural(parameter.name, shape)
            lower, upper = lower + gap * (1.0 * (positions > k)), upper + gap * (1.0 * (positions >= k))
        return lower, upper

    @property
    def _cuts_without_covariates(self) -> Floats:
        return self.link.link(np.cumsum(self._counts[:-1]) / sum(self._counts))

    def neutral(self, mean: float, sd: float) -> list[float]:
        return [_FIRST_CUT - float(self._cuts_without_covariates[0])]

    def _start_values(self, mean: float, sd: float) -> dict[str, float]:
        gaps = np.log(np.diff(self._cuts_without_covariates))
        return {parameter.name: gap for parameter, gap in zip(self.shape_parameters, gaps.tolist(), strict=True)}

    def parameters(self, eta: Sequence[Floats], scale: float) -> dict[str, Floats]:
        cuts = {f"cut_{k}": np.full(len(eta[0]), cut) for k, cut in enumerate(self.cut_points, 1)}
        return {"latent": eta[0]} | cuts

    def to_dict(self) -> dict[str, Any]:
        """The cut points are learned from rows, and cannot be stated."""
        return super().to_dict() | {"parameters": {}, "shape": None}

    def __repr__(self) -> str:
        is_fitted = self.classes and self._shape is not None
        cuts = f"cut_points=[{', '.join(f'{cut:.6g}' for cut in self.cut_points)}], " if is_fitted else ""
        return f"Ordinal({cuts}link={self.link.name!r})"
