"""A response with heavy tails, whose outliers have little pull on the fit."""

import math
from collections.abc import Sequence

import numpy as np

from lissom.arrays import Floats
from lissom.families.functions import HALF_LOG_TWO_PI, exp, log1p, stirling_error
from lissom.families.jets import Real, weighted
from lissom.families.links import Link
from lissom.families.shapes import SIGMA, ShapeParameter
from lissom.families.supports import UnboundedFamily


class ScaledT(UnboundedFamily):
    """(y - mu) / sigma follows Student's t. `None` estimates a parameter, df at 3 or more. A weight counts rows.

    `link` is "identity" by default, or "log", "logit", "probit", "cloglog", "inverse" or "sqrt".

    Example:
        ls.GAM("y ~ s(x)", ls.ScaledT(df=4))
    """

    name = "scaled_t"
    aliases = ("scat",)
    shape_parameters = (ShapeParameter("df", (math.log(1e-6), math.log(1e8)), floor=3.0), SIGMA)
    known_scale = True

    df: float | None
    sigma: float | None

    def __init__(self, df: float | None = None, sigma: float | None = None, link: str | Link | None = None) -> None:
        super().__init__(link, df=df, sigma=sigma)

    def loss(self, y: Floats, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> Real:
        df = self._natural("df", shape)
        return weighted(0.5 * (df + 1.0) * log1p((self.link.mean(eta[0]) - y) ** 2 * (self._precision(shape) / df)), w)

    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        half = 0.5 * self._natural("df", shape)
        beyond_normal = 0.5 - half * log1p(0.5 / half) + stirling_error(half) - stirling_error(half + 0.5)
        return weighted(HALF_LOG_TWO_PI + self._logarithm("sigma", shape) + beyond_normal, w)

    def information(self, w: Floats | None, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
        df = self._natural("df", shape)
        return [weighted((df + 1.0) / (df + 3.0) * self._precision(shape) * self.link.slope(eta[0]) ** 2, w)]

    def _precision(self, shape: Sequence[Real]) -> Real:
        return exp(-2.0 * self._logarithm("sigma", shape))

    def _start_values(self, mean: float, sd: float) -> dict[str, float]:
        return {"df": math.log(4.0), "sigma": math.log(0.8 * (sd or abs(mean) or 1.0))}

    def variance_function(self, mu: Real) -> Real:
        df, sigma = self._df_and_sigma()
        return sigma**2 * df / (df - 2.0) if df > 2.0 else math.inf

    def cdf(self, y: Floats, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        from scipy.special import stdtr

        df, sigma = self._df_and_sigma()
        return stdtr(df, (y - self.mean(eta)) / sigma)

    def quantile(self, q: Floats | float, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        from scipy.special import stdtrit

        df, sigma = self._df_and_sigma()
        return self.mean(eta) + sigma * stdtrit(df, q)

    def sample(self, rng: np.random.Generator, w: Floats | None, eta: Sequence[Floats], scale: float) -> Floats:
        df, sigma = self._df_and_sigma()
        return self.mean(eta) + sigma * rng.standard_t(df, np.shape(eta[0]))

    def _df_and_sigma(self) -> tuple[float, float]:
        return self._natural("df", self.shape), self._natural("sigma", self.shape)
