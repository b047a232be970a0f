"""Quantiles of the response, with no model of its distribution."""

from collections.abc import Sequence
from numbers import Real as Number
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.errors import FormulaError, InputError, unknown_name
from lissom.families.base import Family
from lissom.families.jets import Real, value_of, weighted
from lissom.families.links import Link

MOST_QUANTILES = 20
_NOISES = ("varying", "constant")


class Quantile(Family):
    """Additive quantile regression, with calibrated smoothing and bands (Fasiolo et al. 2021).

    Args:
        q: The probability, between 0 and 1. For a list of them, `predict` gives rows by quantiles, which never cross.
        noise: "varying" lets the spread of the response depend on the formula's terms, and trusts the quieter rows
            more. With "constant", all rows count alike.
        link: Only "identity". A quantile of log(y) is the logarithm of that of y, so transform the response instead.

    Example:
        ls.GAM("load ~ s(hour, bs='cc') + s(temperature)", ls.Quantile([0.1, 0.5, 0.9])).fit(data).predict(data)
    """

    name = "quantile"
    aliases = ("elf", "qgam")
    link_names = ("identity",)
    canonical_link = "identity"
    residual_kinds = ("deviance", "response", "working")
    known_scale = True
    has_density = False
    has_row_losses = False
    default_metric = "pinball"

    q: float | tuple[float, ...]
    noise: str

    def __init__(
        self, q: float | Sequence[float] = 0.5, *, noise: str = "varying", link: str | Link | None = None
    ) -> None:
        super().__init__(link)
        is_list = isinstance(q, list | tuple) or (isinstance(q, np.ndarray) and q.ndim == 1)
        given: list[Any] = list(q) if is_list else [q]  # type: ignore[arg-type]
        if not given or not all(isinstance(level, Number) and 0 < float(level) < 1 for level in given):
            raise InputError(f"q is {q!r:.80}; give a probability between 0 and 1, such as 0.9, or a list of them.")
        if len(set(levels := tuple(map(float, given)))) < len(levels) or len(levels) > MOST_QUANTILES:
            raise InputError(f"q must list up to {MOST_QUANTILES} different probabilities, not {q!r:.80}.")
        if not isinstance(noise, str) or noise not in _NOISES:
            raise InputError(unknown_name("noise", noise, _NOISES))
        names, others = tuple(f"quantile {level:g}" for level in levels), (self.link,) * (len(levels) - 1)
        vars(self).update(q=levels if is_list else levels[0], noise=noise, predictor_names=names, other_links=others)

    @property
    def quantile_levels(self) -> tuple[float, ...]:
        return self.q if isinstance(self.q, tuple) else (self.q,)

    @property
    def outputs(self) -> tuple[str, np.ndarray] | None:
        return ("quantile", np.array(self.q)) if isinstance(self.q, tuple) else None

    def assign_formulas(self, n_given: int) -> list[int | None]:
        if n_given > 1:
            raise FormulaError("The quantile family takes one formula. It serves every quantile, and the noise too.")
        return [0] * self.n_predictors

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        """The pinball loss, summed over the quantiles. A fit minimises a smoothed and calibrated form of it."""
        pairs = zip(self.quantile_levels, self.linked_means(eta, shape), strict=True)
        first, *others = ((y - fit) * (level - (y < value_of(fit))) for level, fit in pairs)
        return weighted(sum(others, first), w)

    def start(self, y: Floats, w: Floats | None, mean: float, sd: float) -> list[Floats]:
        return [np.full(len(y), mean)] * self.n_predictors

    @property
    def mean_follows_link(self) -> bool:
        return self.outputs is None

    def linked_means(self, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        """Each row's predictors in order, which can only bring them nearer the truth (Chernozhukov et al. 2010)."""
        order = np.argsort(np.broadcast_arrays(*map(value_of, eta)), axis=0)
        places = order[np.argsort(np.argsort(self.quantile_levels))]
        return [sum(predictor * (1.0 * (place == k)) for k, predictor in enumerate(eta)) for place in places]

    def parameters(self, eta: Sequence[Floats], scale: float) -> dict[str, Floats]:
        return dict(zip(self.predictor_names, map(value_of, self.linked_means(eta, ())), strict=True))

    def residuals(self, kind: str, y: Floats, w: Floats | None, eta: Sequence[Floats]) -> Floats:
        """The "working" ones are of the first predictor, and the "response" ones of each quantile."""
        if kind == "deviance":
            return np.sign(self.excess(y, eta)) * np.sqrt(self.unit_deviance(y, w, eta))
        return y - eta[0] if kind == "working" else (y - self.mean(eta).T).T

    def excess(self, y: Floats, eta: Sequence[Floats]) -> Floats:
        """How many more of the quantiles lie under each response than are expected to."""
        return sum(self.quantile_levels) - np.sum([y < fit for fit in eta], axis=0, dtype=float)

    def to_dict(self) -> dict[str, Any]:
        q = list(self.q) if isinstance(self.q, tuple) else self.q
        return super().to_dict() | {"parameters": {"q": q, "noise": self.noise}}

    def __repr__(self) -> str:
        return f"Quantile(q={self.to_dict()['parameters']['q']}, noise={self.noise!r})"

    def _no_distribution(self) -> InputError:
        return InputError(
            "A quantile model knows only the quantiles that it was fitted to, which predict() gives. For an interval "
            "that covers new responses, fit two, as in Quantile([0.05, 0.95]); for a whole distribution, SinhArcsinh."
        )
