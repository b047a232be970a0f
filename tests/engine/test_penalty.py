"""Penalties that are not diagonal, against their definitions."""

from fractions import Fraction
from functools import reduce
from math import log

import numpy as np
import pytest
from simulated import sample

import lissom as ls
from lissom.design.constraints import margins_of
from lissom.engine import Overlapping


def exact_log_determinant(roots, multipliers):
    matrix = sum(
        Fraction(m) * (root.T @ root).astype(int).astype(object) for root, m in zip(roots, multipliers, strict=True)
    )
    total = 0.0
    while matrix.size:
        pivot = matrix[0, 0]
        total += log(pivot.numerator) - log(pivot.denominator)
        matrix = matrix[1:, 1:] - np.outer(matrix[1:, 0], matrix[0, 1:]) / pivot
    return total


@pytest.mark.parametrize("rho", [(0, 0, 0), (40, 0, -40), (-30, 45, 5), (50, 50, -20)])
def test_the_determinant_keeps_light_penalties_beside_heavy_ones(rho):
    rng, rho = np.random.default_rng(0), np.array(rho, float)
    roots = tuple(rng.integers(-3, 4, (rank, 8)).astype(float) for rank in (3, 4, 5))
    block = Overlapping(np.arange(8)[None], np.arange(3), roots, np.full(3, np.nan))
    value, gradient, _ = block.log_determinant(rho)
    assert value == pytest.approx(exact_log_determinant(roots, np.exp(rho)), abs=1e-10)
    ends = [[exact_log_determinant(roots, np.exp(rho + sign * step)) for step in 1e-4 * np.eye(3)] for sign in (1, -1)]
    np.testing.assert_allclose(gradient, np.subtract(*ends) / 2e-4, atol=1e-7)


@pytest.mark.parametrize("bases", ["'cs'", "c('cs', 'cr', 'ts')"])
def test_three_shrinkage_margins_are_penalised_as_their_kronecker_products(bases):
    data = sample(300)
    model = ls.GAM(f"y ~ te(x, z, v, bs={bases}, k=3)").fit(data)
    [smooth], multipliers = model._fit.design.layout.smooths, model._fit.multipliers
    margins = margins_of(smooth, ())
    rows = [basis.at(np.asarray(data[name])[:, None]) for basis, name in zip(margins, "xzv", strict=True)]
    matrix, penalty = np.einsum("ia,ib,ic->iabc", *rows).reshape(300, 27), np.zeros((28, 28))
    for j, (vectors, (values,)) in enumerate(basis.spectrum for basis in margins):
        factors = [(vectors * values) @ vectors.T if k == j else np.eye(3) for k in range(3)]
        penalty[1:, 1:] += multipliers[j] * reduce(np.kron, factors)
    constraint, matrix = np.append(0, matrix.sum(axis=0))[None], np.column_stack([np.ones(300), matrix])
    system = np.block([[matrix.T @ matrix + penalty, constraint.T], [constraint, 0]])
    hat = matrix @ np.linalg.inv(system)[:28, :28] @ matrix.T
    np.testing.assert_allclose(model.fitted_values, hat @ data["y"], atol=1e-6)
    assert model.edf == pytest.approx(hat.trace(), abs=1e-5)
