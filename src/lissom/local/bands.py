"""The variance of a local fit, for pointwise confidence bands.

An estimate adds up shares l of the rows' weighted scores, which in least squares are their weighted residuals. Its
variance is the sum of l^2 times each score's variance, or with dependent rows a sum of squares over clusters.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.cached import cached_property
from lissom.local.deletion import deleted_fits
from lissom.local.queries import BINOMIAL, GAUSSIAN, Estimates, Targets
from lissom.local.smoother import Smoother

if TYPE_CHECKING:
    from scipy.sparse import csr_array

VARIANCES = ("local", "constant")

_LEAST_FREEDOM = 1e-8
"""A row with less is one that the fit passes through. Its residual says nothing, so it takes the pooled noise."""
_VAGUE = 4.0
"""A variance on the link scale that puts the limits a factor of 50 from the mean."""
_PRIOR_ROWS = 4
"""The variance that a count's mean implies, times any overdispersion, is worth so many rows of each window."""
_BLOCK_GAPS = 3
_BLOCK_SHIFTS = 4


class Spread(NamedTuple):
    """Estimates, their variances, and the degrees of freedom of those."""

    fits: Estimates
    variance: Floats
    freedom: Floats


class Bands:
    """With S the smoother matrix, the residuals have `n - 2 tr(S) + tr(S'S)` degrees of freedom. A robust fit is an
    M-estimate, so it has the plain fit's variance with Huber's pseudo-residuals as the scores."""

    def __init__(self, smoother: Smoother) -> None:
        rows = self._rows = smoother.rows
        self._smoother = smoother
        self._plain = smoother if smoother.robustness is None else smoother.reweighted(None)
        self._information = rows.weight * self._plain.row_terms.information
        fitted_variance = rows.spread(self._plain.estimate(smoother.site_targets, noise=self._information).variance)
        self._row_freedom = np.maximum(1 - 2 * self._plain.leverage + self._information * fitted_variance, 0)
        self._scores = self._weighted(smoother.row_terms.score)
        self._prior_rows = _PRIOR_ROWS * rows.response.has_known_scale
        self.freedom = float(self._row_freedom.sum())
        if rows.response.has_known_scale:
            self.scale = 1 / rows.weight_unit
        elif self.freedom < _LEAST_FREEDOM * len(rows):
            self.scale = math.nan
        else:
            self.scale = float(np.sum(self._scores**2 / self._information)) / self.freedom

    def at(self, targets: Targets, derivative: tuple[int, ...], variance: str, *, with_bias: bool) -> Spread:
        """`with_bias`, a local variance becomes a mean squared error. The bias is how far the fit moves when the
        fitted values are smoothed again, as the bootstrap would estimate it."""
        if math.isnan(self.scale):
            fits = self._smoother.estimate(targets, derivative)
            return Spread(fits, np.full(len(targets), np.nan), np.ones(len(targets)))
        if variance == "constant":
            return self._constant(targets, derivative)
        again = None
        if not self._rows.are_independent:
            spread = self._clustered(targets, derivative)
        elif self._is_binary:
            spread = self._constant(targets, derivative)
        else:
            # The freedom is how many equally noisy rows would have a mean as precise as the fit.
            again = self._of_fitted.estimate(targets, noise=self._information**2)
            freedom = np.minimum(1 / again.variance, self.freedom) + self._prior_rows
            spread = Spread(*self._sandwich(targets, derivative, self._local_noise), freedom)
        if not with_bias:
            return spread
        if again is None or derivative:
            again = self._of_fitted.estimate(targets, derivative)
        return spread._replace(variance=spread.variance + np.fmax((again.value - spread.fits.value) ** 2, 0))

    def without_events(self, targets: Targets) -> tuple[Integers, Floats]:
        """The targets whose windows have so few events that limits on the link scale say nothing, and how many
        trials or how much exposure each has seen."""
        smoother, unit = self._smoother, self._rows.weight_unit
        chosen = np.flatnonzero(smoother.estimate(targets).influence > _VAGUE * unit)
        recipe = smoother.recipe._replace(loss=GAUSSIAN, with_variance=True)
        counts = unit / smoother.sites.with_noise(smoother.sites.weight).estimate(targets[chosen], recipe).variance
        return chosen[counts > 0], counts[counts > 0]

    def _constant(self, targets: Targets, derivative: tuple[int, ...]) -> Spread:
        fits, variance = self._sandwich(targets, derivative, self._information)
        freedom = math.inf if self._rows.response.has_known_scale else self.freedom
        return Spread(fits, self.scale * variance, np.full(len(targets), freedom))

    def _sandwich(self, targets: Targets, derivative: tuple[int, ...], noise: Floats) -> tuple[Estimates, Floats]:
        """The estimates, and their variances if each row's weighted score has this one."""
        fits = self._plain.estimate(targets, derivative, noise)
        own = fits if self._plain is self._smoother else self._smoother.estimate(targets, derivative)
        return own, fits.variance

    @cached_property
    def _is_binary(self) -> bool:
        """A 0/1 response has no noise to estimate: its variance follows from its mean."""
        return self._rows.response.loss == BINOMIAL and not (self._rows.response.y % 1).any()

    @cached_property
    def _of_fitted(self) -> Smoother:
        """The plain smoother of the fitted values."""
        response, fitted = self._rows.response, self._smoother.fitted
        means = fitted if response.loss == GAUSSIAN else response.mean(fitted)
        return Smoother(self._rows.with_response(means), self._smoother.setting)

    @cached_property
    def _local_noise(self) -> Floats:
        """Each squared score, over the share of its variance that fitting leaves it (MacKinnon and White 1985)."""
        own = self._scores**2 / np.maximum(self._row_freedom, _LEAST_FREEDOM)
        prior = self._prior_rows * self._plain.leverage
        pooled = np.sum(self._scores**2 / self._information) / max(self.freedom, _LEAST_FREEDOM)
        usual = max(self.scale, pooled) * self._information
        return np.where(self._row_freedom > _LEAST_FREEDOM, (own + prior * usual) / (1 + prior), usual)

    @np.errstate(all="ignore")  # in empty and separated windows
    def _clustered(self, targets: Targets, derivative: tuple[int, ...]) -> Spread:
        """With the scores of the deleted fits, this is close to the jackknife over clusters. Its degrees of freedom
        are Satterthwaite's, if the rows of a cluster moved as one."""
        from scipy.sparse import csr_array

        recipe = self._plain.recipe._replace(derivative=derivative, with_variance=True)
        scores, sizes, copies = self._by_cluster
        variance, freedom = np.empty((2, len(targets)))
        for chosen, sites, shares in self._plain.sites.smoother_weights(targets, recipe):
            starts = np.arange(len(chosen) + 1) * sites.shape[1]
            weights = csr_array((shares.ravel(), sites.ravel(), starts), (len(chosen), scores.shape[0]))
            variance[chosen] = ((weights @ scores) ** 2).sum(axis=1) / copies
            squares = (weights @ sizes) ** 2
            freedom[chosen] = squares.sum(axis=1) ** 2 / (squares**2).sum(axis=1) / copies
        return Spread(self._smoother.estimate(targets, derivative), variance, np.minimum(freedom, scores.shape[1] - 1))

    @cached_property
    def _by_cluster(self) -> tuple["csr_array", "csr_array", int]:
        """The scores and the information, by site and cluster, and the number of clusters that each row is in."""
        from scipy.sparse import csr_array

        rows, deleted = self._rows, deleted_fits(self._smoother)
        scores = self._weighted(
            rows.response.row_terms(np.where(np.isnan(deleted), self._smoother.fitted, deleted)).score
        )
        clusters = self._blocks() if rows.groups is None else rows.groups[None]
        places = np.tile(rows.site_of_row, len(clusters)), clusters.ravel()
        summed, sizes = (csr_array((np.tile(each, len(clusters)), places)) for each in (scores, self._information))
        return summed, sizes, len(clusters)

    def _blocks(self) -> Integers:
        """Blocks of x on several shifted grids, which together weigh pairs of rows much as Newey and West (1987) do."""
        steps = (self._rows.x - self._rows.x[0]) * self._rows.scales / (_BLOCK_GAPS * self._rows.gap)
        shifts = (np.arange(_BLOCK_SHIFTS) + 0.37) / _BLOCK_SHIFTS  # so that no edge falls on evenly spaced rows
        cells = [np.column_stack([np.floor(steps + shift), np.full(len(steps), shift)]) for shift in shifts]
        return np.unique(np.vstack(cells), axis=0, return_inverse=True)[1].reshape(_BLOCK_SHIFTS, -1)

    def _weighted(self, scores: Floats) -> Floats:
        if (robustness := self._smoother.robustness) is None:
            return self._rows.weight * scores
        root = np.sqrt(robustness)
        return self._smoother.weight * scores / np.mean(root * (5 * root - 4))  # the bisquare's mean slope
