"""The bases against their definitions."""

import numpy as np
import pytest
from scipy.interpolate import BSpline, CubicSpline

from lissom.bases import BASES, Request, in_b_splines
from lissom.bases.basis import raw_values
from lissom.bases.kernels import Power
from lissom.bases.line_sums import kernel_pieces
from lissom.bases.piecewise import b_splines

rng = np.random.default_rng(0)
X = np.sort(rng.lognormal(size=300))
GRID = np.linspace(X[0], X[-1], 20_001)


def basis(name, k=9, m=None, points=X):
    return BASES[name].build(Request("s(x)", points[:, None], None, k, None, m, None))


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
def test_b_splines_are_those_of_scipy(degree):
    knots = np.sort(rng.uniform(size=2 * degree + 7))
    x = np.linspace(knots[degree], knots[-degree - 1], 500)
    ours = raw_values(b_splines(knots, degree), x[:, None])
    np.testing.assert_allclose(ours, BSpline.design_matrix(x, knots, degree).toarray(), atol=1e-10)


@pytest.mark.parametrize(("name", "ends"), [("cr", "natural"), ("cc", "periodic")])
def test_cubic_splines_interpolate_their_coefficients(name, ends):
    cubic, knots = basis(name), np.quantile(X, np.linspace(0, 1, 9))
    values = rng.normal(size=cubic.to_raw.shape[1])
    expected = CubicSpline(knots, np.resize(values, 9), bc_type=ends)(GRID)
    np.testing.assert_allclose(cubic.at(GRID[:, None]) @ values, expected, atol=1e-9)


@pytest.mark.parametrize("name", ["cr", "cc", "tp", "bs"])
def test_the_penalty_is_the_integrated_squared_second_derivative(name):
    smooth = basis(name)
    grid = np.linspace(*smooth.columns.breaks[[0, -1]], len(GRID))
    bends = np.diff(smooth.at(grid[:, None]) @ smooth.spectrum.vectors, 2, axis=0)
    integrals, (values,) = bends.T @ bends, smooth.spectrum.values
    np.testing.assert_allclose(integrals / integrals.max(), np.diag(values) / values.max(), atol=1e-3)


@pytest.mark.parametrize("name", ["cr", "ps", "tp", "bs"])
def test_extrapolation_continues_the_tangent(name):
    smooth = basis(name)
    for end, direction in zip(smooth.columns.breaks[[0, -1]], (-1, 1), strict=True):
        inside, edge, near, far = smooth.at(end + direction * np.array([[-1e-6], [0], [1], [1e4]]))
        np.testing.assert_allclose(near - edge, (edge - inside) * 1e6, atol=1e-3)
        np.testing.assert_allclose(far - edge, 1e4 * (near - edge), atol=1e-6)


def test_the_kernel_of_two_covariates_to_rounding():
    points = np.column_stack([np.geomspace(1e-70, 1e70, 5001), np.zeros(5001)])
    squares = points[:, 0] ** 2
    np.testing.assert_allclose(Power(2)(points, np.zeros((1, 2)))[:, 0], squares * np.log(squares), rtol=1e-15)


def test_b_splines_give_the_same_functions_where_rows_share_their_values():
    values = np.cumsum(rng.uniform(0.1, 3, 40))
    request = Request("s(x)", values[:, None], np.full(40, 500), None, None, None, None)
    dense, grid = BASES["tp"].build(request), np.linspace(-50, 150, 999)[:, None]
    sparse = in_b_splines(dense, request)
    assert sparse.columns.lanes == 4
    np.testing.assert_allclose(sparse.at(grid), dense.at(grid), atol=1e-10)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_linear_time_kernel_product(order):
    weights = rng.normal(size=(300, 2))
    expected = Power(2 * order - 1)(X[:, None], X[:, None]) @ weights
    np.testing.assert_allclose(kernel_pieces(X, weights, order)[1:, 0], expected, rtol=1e-9, atol=1e-7)
