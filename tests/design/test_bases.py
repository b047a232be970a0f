"""The bases against their definitions."""

import numpy as np
import pytest
from scipy.interpolate import BSpline, CubicSpline

from lissom.bases import BASES, Request
from lissom.bases.piecewise import b_splines
from lissom.bases.radial import kernel_matrix, kernel_pieces

rng = np.random.default_rng(0)
X = np.sort(rng.lognormal(size=300))
GRID = np.linspace(X[0], X[-1], 20_001)


def basis(name, k=9, m=None, points=X):
    return BASES[name](Request("s(x)", points[:, None], None, k, None, m, None))


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
def test_b_splines_are_those_of_scipy(degree):
    knots = np.sort(rng.uniform(size=2 * degree + 7))
    x, ours = np.linspace(knots[degree], knots[-degree - 1], 500), basis("cr")
    ours = type(ours)(b_splines(knots, degree), ours.to_raw, ours.spectrum)
    np.testing.assert_allclose(ours.raw_at(x[:, None]), BSpline.design_matrix(x, knots, degree).toarray(), atol=1e-10)


@pytest.mark.parametrize(("name", "ends"), [("cr", "natural"), ("cc", "periodic")])
def test_cubic_splines_interpolate_their_coefficients(name, ends):
    cubic, knots = basis(name), np.quantile(X, np.linspace(0, 1, 9))
    values = rng.normal(size=cubic.to_raw.shape[1])
    expected = CubicSpline(knots, np.resize(values, 9), bc_type=ends)(GRID)
    np.testing.assert_allclose(cubic.at(GRID[:, None]) @ values, expected, atol=1e-9)


@pytest.mark.parametrize("name", ["cr", "cc", "tp"])
def test_the_penalty_is_the_integrated_squared_second_derivative(name):
    smooth = basis(name)
    bends = np.diff(smooth.at(GRID[:, None]) @ smooth.spectrum.vectors, 2, axis=0)
    integrals, (values,) = bends.T @ bends, smooth.spectrum.values
    np.testing.assert_allclose(integrals / integrals.max(), np.diag(values) / values.max(), atol=1e-3)


@pytest.mark.parametrize("name", ["cr", "ps", "tp"])
def test_extrapolation_continues_the_tangent(name):
    smooth = basis(name)
    for end, direction in zip(smooth.columns.breaks[[0, -1]], (-1, 1), strict=True):
        inside, edge, near, far = smooth.at(end + direction * np.array([[-1e-6], [0], [1], [1e4]]))
        np.testing.assert_allclose(near - edge, (edge - inside) * 1e6, atol=1e-3)
        np.testing.assert_allclose(far - edge, 1e4 * (near - edge), atol=1e-6)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_linear_time_kernel_product(order):
    weights = rng.normal(size=(300, 2))
    expected = kernel_matrix(X[:, None], X[:, None], order) @ weights
    np.testing.assert_allclose(kernel_pieces(X, weights, order)[1:, 0], expected, rtol=1e-9, atol=1e-7)
