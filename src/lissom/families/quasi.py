"""Quasi-likelihood families: a mean, and a variance that is known up to an estimated scale."""

from collections.abc import Sequence

from lissom.arrays import Floats
from lissom.families.binomial import Binomial
from lissom.families.exponential import ExponentialFamily
from lissom.families.jets import Real
from lissom.families.poisson import Poisson


class Quasi(ExponentialFamily):
    """Frees the scale of a family. Its distribution, at weight w / scale, stands in for draws and quantiles."""

    known_scale = False
    has_density = False

    def row_normaliser(self, y: Floats, w: Floats | None, log_scale: Real, shape: Sequence[Real]) -> Real:
        """The extended quasi-likelihood, less the terms in y alone."""
        return 0.5 * self._log_dispersion(w, log_scale)


class QuasiPoisson(Quasi, Poisson):
    """Counts or rates with variance scale * mu / weight.

    `link` is "log" by default, or "identity", "inverse" or "sqrt".

    Example:
        ls.GAM("visits ~ s(age)", ls.QuasiPoisson())
    """

    name = "quasi_poisson"


class QuasiBinomial(Quasi, Binomial):
    """Proportions with variance scale * mu (1 - mu) / weight.

    `link` is "logit" by default, or "probit", "cloglog", "log" or "identity".

    Example:
        ls.GAM("share ~ s(income)", ls.QuasiBinomial())
    """

    name = "quasi_binomial"
