"""Where a new response will fall, given both its own noise and the uncertainty in its predictors.

A new response is Q(Phi(u); eta + L v), with Q the family's quantile function, L a root of the predictors' covariance,
and u and v standard normal. It stays under y where u < b(v), for the boundary b(v) = Phi^-1(F(y; eta + L v)). If that
boundary is flat, the response's quantile at the normal score z is its value at distance z along the boundary's normal.
The direction of the normal is refined by differences, and z is corrected for the boundary's curvature. This is the
second-order reliability method: exact for a normal response, and a few evaluations of Q and F a row for any other.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard
from lissom.design import Observations
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.errors import InputError
from lissom.families import Family, pairs_of
from lissom.families.links import Link
from lissom.fitting import Selection, evaluate
from lissom.inference.means import mean_slopes
from lissom.matrices import RawCovariance

_REFINED_ABOVE = (0.1, 0.4)  # a row is refined once for each of these shares of its noise that its error exceeds
_STEEPEST = 1e8
_FORM_REACH = 0.3


def prediction_band(selection: Selection, rows: Observations, score: float) -> list[Floats]:
    """The mean, the standard error of a new response about it, and the quantiles at the normal scores -+`score`."""
    fit = selection.fit
    if fit.family.classes:
        raise InputError("A class has no prediction interval. Use its probabilities, from predict() or interval().")
    estimates = selection.raw_coefficients, selection.raw_covariance, fit.scale, fit.noise_scale
    return evaluate(fit, rows, _band, fit.family, *estimates, score)


def on_same_branch(link: Link, eta: Floats, moved: Floats) -> Floats:
    """`moved`, stopped at zero if it has crossed from `eta` and the mean is monotone only on each side of zero."""
    if link.name not in ("inverse", "sqrt"):
        return moved
    return np.where(np.signbit(moved) == np.signbit(eta), moved, 0 * eta)


@np.errstate(all="ignore")
def _band(
    shard: DataShard, family: Family, raw: Floats, covariance: RawCovariance, fit_scale: float, scale: float, z: float
) -> list[Floats]:
    """`fit_scale` multiplies the covariance, and `scale` is that of the response."""
    eta, root = linear_predictors(shard, raw), np.sqrt(fit_scale) * _predictor_roots(shard, covariance)
    mean, noise = family.mean(eta), np.sqrt(family.variance(shard.weights, eta, scale))
    errors = _errors_of_mean(family, eta, root)
    se = np.sqrt(noise**2 + (errors**2).sum(axis=0))
    if family.constant_curvature or np.isnan(scale):
        return [mean, se, mean - z * se, mean + z * se]
    if family.models_spread and family.n_predictors > 2:
        errors = _errors_of_mean(family, eta, root := _with_near_forms(root))
    response = _NewResponse(family, scale, shard.weights, np.array(eta), root)
    return [mean, se, response.quantile(-z, errors, noise), response.quantile(z, errors, noise)]


def _with_near_forms(root: Floats) -> Floats:
    """As if a prior kept each predictor after the spread's near its estimate.

    With few rows, skewness, tails and location trade off along a curved ridge, on which the distribution hardly
    changes. A long straight step would leave that ridge for absurd distributions.
    """
    for form in range(2, len(root)):
        own, length = root[form], _length(root[form] / _FORM_REACH)
        root = root - np.einsum("jki,ki->ji", root, own)[:, None] * own / (_FORM_REACH**2 * length * (length + 1))
    return root


def _errors_of_mean(family: Family, eta: list[Floats], root: Floats) -> Floats:
    if family.mean_follows_link:
        return root[0] * family.link.slope(eta[0])
    linked, slopes = mean_slopes(family, eta)
    return np.einsum("ji,jki->ki", slopes[: len(eta), :, 0], root) * family.mean_link.slope(linked[:, 0])


def _predictor_roots(shard: DataShard, covariance: RawCovariance) -> Floats:
    """The Cholesky factor of each row's covariance of its predictors, with the rows on the last axis."""
    count = len(shard.offsets)
    root = np.zeros((count, count, len(shard.rows)))
    for (j, k), form in shard.matrix.quadratic(covariance, pairs_of(count)).items():
        rest = form - (root[j, :j] * root[k, :j]).sum(axis=0)
        root[k, j] = np.sqrt(np.maximum(rest, 0)) if j == k else rest / np.where(root[j, j] > 0, root[j, j], np.inf)
    return root


@dataclass(frozen=True)
class _NewResponse:
    """A `tilt` is minus the boundary's gradient in v."""

    family: Family
    scale: float
    weights: Floats | None
    eta: Floats
    root: Floats

    def quantile(self, z: float, errors: Floats, noise: Floats) -> Floats:
        """`errors` are the mean's slopes in v, and `noise` is the standard deviation of the response."""
        if self.family.mean_follows_link:
            tilt = self._first_tilt(z, noise)
        else:
            tilt = np.nan_to_num(errors / noise).clip(-_STEEPEST, _STEEPEST)
        y, v = self._along(z, tilt)
        uncertainty = np.maximum(np.abs(tilt[0]), 4 * np.abs(self.root[1:]).max(axis=(0, 1), initial=0))
        for least in _REFINED_ABOVE:
            if (rows := np.flatnonzero(uncertainty > least)).size:
                weights = None if self.weights is None else self.weights[rows]
                part = replace(self, weights=weights, eta=self.eta[:, rows], root=self.root[:, :, rows])
                tilt[:, rows], curvature = part._shape(z, tilt[:, rows], y[rows], v[:, rows])
                y[rows], v[:, rows] = part._along(z - (curvature / 2).clip(-0.5, 0.5), tilt[:, rows])
        return y

    def _first_tilt(self, z: float, noise: Floats) -> Floats:
        """The mean's error over the noise. A chord notices where the link is flat at eta but steep within reach."""
        link, eta, tilt = self.family.link, self.eta[0], np.zeros_like(self.eta)
        tangent = self.root[0, 0] * link.slope(eta)
        reached = on_same_branch(link, eta, eta + z * np.copysign(self.root[0, 0], tangent))
        error = np.fmax(np.abs(tangent), (link.mean(reached) - link.mean(eta)) / z)
        tilt[0] = np.copysign(np.fmin(np.where(error == 0, 0.0, error / noise), _STEEPEST), tangent)
        return tilt

    def _shape(self, z: float, tilt: Floats, y: Floats, v: Floats) -> tuple[Floats, Floats]:
        """The boundary's tilt and curvature at v. Where it lies at infinity, the old tilt stands."""
        at_or_below, below_only = self.family.cdf, self.family.cdf_below
        inner, outer = (at_or_below, below_only) if z < 0 else (below_only, at_or_below)
        centre, step = self._boundary(inner, y, v), np.maximum(1 / _length(tilt), 1e-4)
        # A count has a boundary on each side. The one that faces the mean is used, if there is a count beyond it.
        has_inner = np.isfinite(centre)

        def boundary(at: Floats) -> Floats:
            found = self._boundary(inner, y, at)
            return found if has_inner.all() else np.where(has_inner, found, self._boundary(outer, y, at))

        centre, moves = centre if has_inner.all() else boundary(v), np.eye(len(v))[:, :, None] * step
        above, below = (np.array([boundary(v + sign * move) for move in moves]) for sign in (1, -1))
        usable = np.isfinite(above + below + centre).all(axis=0)
        tilt = np.where(usable, (below - above) / (2 * step), tilt)
        bends = np.where(usable, (above + below - 2 * centre) / step**2, 0.0)
        return tilt, (bends * (1 - (tilt / _length(tilt)) ** 2)).sum(axis=0) / _length(tilt)

    def _along(self, z: Floats | float, tilt: Floats) -> tuple[Floats, Floats]:
        """The response, and v, at distance z along the normal."""
        from scipy.special import ndtr

        u = z / _length(tilt)
        share = ndtr(u).clip(1e-16, 1 - 1e-16)
        return self.family.quantile(share, self.weights, self._predictors(u * tilt), self.scale), u * tilt

    def _boundary(self, cdf: Callable[..., Floats], y: Floats, v: Floats) -> Floats:
        from scipy.special import ndtri

        return ndtri(cdf(y, self.weights, self._predictors(v), self.scale))

    def _predictors(self, v: Floats) -> list[Floats]:
        moved = self.eta + np.einsum("jki,ki->ji", self.root, v)
        return [on_same_branch(self.family.link, self.eta[0], moved[0]), *moved[1:]]


def _length(tilt: Floats) -> Floats:
    return np.sqrt(1 + (tilt**2).sum(axis=0))
