"""Where a new response will fall, given both its own noise and the uncertainty in its predictors.

A new response is Q(Phi(u); eta + L v), with Q the family's quantile function, L a root of the predictors' covariance,
and u and v standard normal. It stays under y where u < b(v), for the boundary b(v) = Phi^-1(F(y; eta + L v)). If that
boundary is flat, the response's quantile at the normal score z is its value at distance z along the boundary's normal.
The direction of the normal is refined by differences, and z is corrected for the boundary's curvature. This is the
second-order reliability method: exact for a normal response, and a few evaluations of Q and F a row for any other.
"""

from dataclasses import dataclass

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard
from lissom.design import Observations
from lissom.engine.shards import linear_predictors
from lissom.families import Family
from lissom.families.links import Link
from lissom.fitting import Selection, evaluate
from lissom.linalg import Arrow

_REFINEMENTS = 2
_SLIGHT = 0.1  # predictors with an error under this share of the noise need no refinement


def prediction_band(selection: Selection, rows: Observations, score: float) -> list[Floats]:
    """The mean, the standard error of a new response about it, and the quantiles at the normal scores -+`score`."""
    fit = selection.fit
    return evaluate(
        fit, rows, _band, fit.family, selection.raw_coefficients, selection.raw_covariance, fit.scale, score
    )


def on_same_branch(link: Link, eta: Floats, moved: Floats) -> Floats:
    """`moved`, stopped at zero if it has crossed from `eta` and the mean is monotone only on each side of zero."""
    if link.name not in ("inverse", "sqrt"):
        return moved
    return np.where(np.signbit(moved) == np.signbit(eta), moved, 0 * eta)


@np.errstate(all="ignore")
def _band(shard: DataShard, family: Family, raw: Floats, covariance: Arrow, scale: float, z: float) -> list[Floats]:
    eta, root = linear_predictors(shard, raw), np.sqrt(scale) * _predictor_roots(shard, covariance)
    mean, noise = family.mean(eta), np.sqrt(family.variance(shard.weights, eta, scale))
    error = root[0, 0] * family.link.slope(eta[0])
    se = np.hypot(noise, error)
    if family.constant_curvature or np.isnan(scale):
        return [mean, se, mean - z * se, mean + z * se]
    tilt = np.zeros((len(eta), len(mean)))
    tilt[0] = np.nan_to_num(error / noise).clip(-1e8, 1e8)
    response = _NewResponse(family, scale, shard.weights, np.array(eta), root)
    return [mean, se, response.quantile(-z, tilt), response.quantile(z, tilt)]


def _predictor_roots(shard: DataShard, covariance: Arrow) -> Floats:
    """The Cholesky factor of each row's covariance of one or two predictors, with the rows on the last axis."""
    count = len(shard.offsets)
    forms = shard.matrix.quadratic(covariance, [(j, k) for k in range(count) for j in range(k + 1)])
    root = np.zeros((count, count, len(shard.rows)))
    root[0, 0] = np.sqrt(np.maximum(forms[0, 0], 0))
    if count == 2:
        root[1, 0] = forms[0, 1] / np.where(root[0, 0] > 0, root[0, 0], np.inf)
        root[1, 1] = np.sqrt(np.maximum(forms[1, 1] - root[1, 0] ** 2, 0))
    return root


@dataclass(frozen=True)
class _NewResponse:
    """A `tilt` is minus the boundary's gradient in v."""

    family: Family
    scale: float
    weights: Floats | None
    eta: Floats
    root: Floats

    def quantile(self, z: float, tilt: Floats) -> Floats:
        y, _ = self._along(z, tilt)
        rough = (np.abs(tilt[0]) > _SLIGHT) | (np.abs(self.root[1:]) > _SLIGHT / 4).any(axis=(0, 1))
        weights = None if self.weights is None else self.weights[rough]
        if rough.any():
            part = _NewResponse(self.family, self.scale, weights, self.eta[:, rough], self.root[:, :, rough])
            y[rough] = part._refined(z, tilt[:, rough], y[rough])
        return y

    def _refined(self, z: float, tilt: Floats, y: Floats) -> Floats:
        v = z * tilt / _length(tilt)
        for _ in range(_REFINEMENTS):
            step, centre = 1 / _length(tilt), self._boundary(y, v, z)
            moves = np.eye(len(v))[:, :, None] * step
            above, below = (np.array([self._boundary(y, v + sign * move, z) for move in moves]) for sign in (1, -1))
            usable = np.isfinite(above + below + centre).all(axis=0)
            tilt = np.where(usable, (below - above) / (2 * step), tilt)
            bends = np.where(usable, (above + below - 2 * centre) / step**2, 0.0)
            curvature = (bends * (1 - (tilt / _length(tilt)) ** 2)).sum(axis=0) / _length(tilt)
            y, v = self._along(z - (curvature / 2).clip(-0.5, 0.5), tilt)
        return y

    def _along(self, z: Floats | float, tilt: Floats) -> tuple[Floats, Floats]:
        """The response, and v, at distance z along the normal."""
        from scipy.special import ndtr

        u = z / _length(tilt)
        share = ndtr(u).clip(1e-16, 1 - 1e-16)
        return self.family.quantile(share, self.weights, self._predictors(u * tilt), self.scale), u * tilt

    def _boundary(self, y: Floats, v: Floats, z: float) -> Floats:
        """On the side of y that faces the mean, which exists even where y is at the edge of the support."""
        from scipy.special import ndtri

        cdf = self.family.cdf if z < 0 else self.family.cdf_below
        return ndtri(cdf(y, self.weights, self._predictors(v), self.scale))

    def _predictors(self, v: Floats) -> list[Floats]:
        moved = self.eta + np.einsum("jki,ki->ji", self.root, v)
        return [on_same_branch(self.family.link, self.eta[0], moved[0]), *moved[1:]]


def _length(tilt: Floats) -> Floats:
    return np.sqrt(1 + (tilt**2).sum(axis=0))
