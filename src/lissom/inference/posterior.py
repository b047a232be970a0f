"""The posterior of the coefficients: draws from it, and its widening for the choice of smoothing parameters.

S is the penalty, V the covariance at unit scale, b the coefficients and rho the log smoothing parameters.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard
from lissom.design import Observations
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.errors import InputError
from lissom.families import Family
from lissom.fitting import Fit, Selection, evaluate
from lissom.inference.arguments import check_count, generator
from lissom.inference.coefficients import check_dense_size, shape_errors
from lissom.inference.degrees import covariance_for_roots, has_marginal_likelihood, outer_covariance
from lissom.inference.means import mean_slopes
from lissom.inference.smoothness import MOST_FOR_DOUBT
from lissom.linalg import scaled_root

_ENTRIES_AT_ONCE = 5_000_000


def unconditional_fit(fit: Fit) -> Fit:
    """The fit with the covariance of Wood, Pya and Säfken (2016, section 4), which allows for the error in rho."""
    if not (count := len(fit.solution.rho)):
        return fit
    if not has_marginal_likelihood(fit):
        raise InputError(f"unconditional=True needs a fit by REML or ML, not by {fit.options.method}.")
    drift = fit.solution.inverse @ (fit.penalty_slopes @ fit.tied_coefficients).T
    of_mean = drift @ scaled_root(outer_covariance(fit)[:count, :count]) / np.sqrt(fit.scale or np.inf)
    root = np.hstack([fit.tied_covariance.root(), of_mean, _moves_of_root(fit)])
    return replace(fit, dependent_covariance=fit.tied_covariance.with_root(root))


def _moves_of_root(fit: Fit) -> Floats:
    """A root R of V moves by -V S_j R / 2 in rho_j. The result times its transpose is the variance of that."""
    terms, rho_root = fit.design.smooth_terms, scaled_root(covariance_for_roots(fit))
    small = [term.indices for term in terms if len(term.indices) <= MOST_FOR_DOUBT]
    columns = fit.solution.inverse.columns(indices := np.concatenate([np.empty(0, np.intp), *small]))
    middle, direction = np.zeros((len(indices), len(indices))), np.zeros(len(columns))
    for column in scaled_root(columns[indices]).T:
        direction[indices] = column
        moves = rho_root.T @ (fit.penalty_slopes @ direction)[:, indices]
        middle += moves.T @ moves
    return columns @ scaled_root(middle) / 2


def posterior_means(selection: Selection, rows: Observations, n: int, seed: Any) -> Floats:
    """The mean of each row under each of n draws of the coefficients, which are on the last axis."""
    check_count("n", n, 1)
    fit, family = selection.fit, selection.fit.family
    check_dense_size("The draws", len(rows) * family.n_outputs, n, "Lower n.")
    rng, size = np.random.default_rng() if seed is None else generator(seed), len(fit.solution.coefficients)
    batches = []
    for first in range(0, n, count := max(_ENTRIES_AT_ONCE // len(selection.raw_coefficients), 1)):
        errors = np.zeros((size + family.n_shape, min(count, n - first)))
        if (shaped := fit.shaped_errors) is None:
            errors[:size] = np.sqrt(fit.scale) * fit.covariance.draws(rng, errors.shape[1])
        else:
            errors[:size] = shaped[:, np.resize(rng.permutation(shaped.shape[1]), errors.shape[1])]
        root = shape_errors(fit)
        errors += root @ rng.standard_normal((root.shape[1], errors.shape[1]))
        raw = np.ascontiguousarray(selection.raw_coefficients + selection.transform.expand(errors[:size]).T)
        if family.n_predictors > 1 and not (family.mean_follows_link or family.outputs):
            batches += evaluate(fit, rows, _drawn_linked_means, raw, family, selection.raw_coefficients)
        else:
            families = [family.with_shape(family.shape + move) if move.any() else family for move in errors[size:].T]
            batches += evaluate(fit, rows, _drawn_means, raw, families)
    return rows.aligned(np.concatenate(batches, axis=-1))


def _drawn_means(shard: DataShard, raw: Floats, families: list[Family]) -> list[Floats]:
    means = [family.mean(linear_predictors(shard, draw)) for draw, family in zip(raw, families, strict=True)]
    return [np.stack(means, axis=-1)]


@np.errstate(all="ignore")
def _drawn_linked_means(shard: DataShard, raw: Floats, family: Family, estimates: Floats) -> list[Floats]:
    """Linear in the errors, as the bands are. A predictor that the mean hardly feels can have an error in thousands."""
    linked, slopes = mean_slopes(family, linear_predictors(shard, estimates))
    moves = ((slopes[: family.n_predictors, :, 0] * shard.matrix.times(draw - estimates)).sum(axis=0) for draw in raw)
    return [family.mean_link.mean(linked + np.column_stack(list(moves)))]
