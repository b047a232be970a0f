"""Fits that lie on the edge of the mean's range, and losses that are not convex."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import xlogy

import lissom as ls
from lissom.engine.likelihood.softened import reaches_an_edge


def risks(rng, x):
    y = 1.0 * (rng.uniform(size=len(x)) < np.exp(-2.5 * (1 - x) ** 1.5))
    return (
        ls.Binomial(link="log"),
        y,
        -1,
        lambda eta: -np.sum(y * eta + xlogy(1 - y, -np.expm1(eta).clip(None, -1e-300))),
    )


def counts(rng, x):
    y = rng.poisson(5 * np.maximum(x - 0.2, 0))
    return ls.Poisson(link="identity"), y, 1, lambda eta: np.sum(eta - xlogy(y, eta.clip(1e-300)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("draw", [risks, counts])
def test_an_optimum_on_the_edge_is_that_of_a_constrained_solver(draw, seed):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(size=(2, 300))
    (family, y, side, loss), matrix = draw(rng, x), np.column_stack([np.ones(300), x, z])
    inside = {"type": "ineq", "fun": lambda b: side * matrix @ b}
    best = minimize(lambda b: loss(matrix @ b) / 300, [side, 0, 0], method="SLSQP", constraints=inside, tol=1e-13)
    with pytest.warns(ls.ConvergenceWarning, match="on the edge"):
        model = ls.GAM("y ~ x + z", family).fit({"x": x, "z": z, "y": y})
    np.testing.assert_allclose(model.coefficients, best.x, atol=1e-4)
    assert model.converged


def test_an_optimum_inside_the_range_is_exact_and_silent():
    data = {"g": np.repeat(["a", "b"], 10), "y": np.r_[[1.0] * 9, 0, [1.0] * 3, [0.0] * 7]}
    model = ls.GAM("y ~ g", ls.Binomial(link="log")).fit(data)
    np.testing.assert_allclose(np.exp(model.coefficients), [0.9, 1 / 3], rtol=1e-7)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", [1, 15])
def test_a_log_link_converges_with_negative_responses(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=300)
    mean = np.exp(3 * np.sin(6 * x) - 1.5)
    model = ls.GAM("y ~ s(x)", ls.Gaussian(link="log")).fit({"x": x, "y": mean + rng.normal(size=300)})
    assert np.mean(np.abs(model.fitted_values - mean)) < 0.2


def test_an_exposure_that_was_not_logged_is_named():
    rng = np.random.default_rng(0)
    x, exposure = rng.uniform(size=200), rng.uniform(10, 3000, 200)
    with pytest.raises(ls.InputError, match=r"offset\(log\(exposure\)\)"):
        ls.GAM("y ~ s(x) + offset(e)", "poisson").fit({"x": x, "e": exposure, "y": rng.poisson(exposure / 50)})


@pytest.mark.parametrize("family", [ls.Poisson(), ls.Binomial(), ls.Tweedie(), ls.Gamma(link="identity"), ls.Beta()])
def test_other_links_take_no_barrier(family):
    assert not reaches_an_edge(family)
