"""Shape constraints, against a general constrained solver and on fine grids."""

import numpy as np
import pytest
from scipy.optimize import minimize
from simulated import sample

import lissom as ls

DATA = sample(400)
GRID = np.linspace(-0.8, 1.8, 1301)
SIGNS = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}


def worst(curves, shape, axis=0):
    order, sign = SIGNS[shape]
    return (sign * np.diff(curves, order, axis=axis)).min()


@pytest.mark.parametrize("shape", SIGNS)
@pytest.mark.parametrize("basis", ["bs", "cr"])
def test_the_fit_is_the_best_that_has_the_shape(shape, basis):
    """The solver is constrained on a fine grid, which asks slightly less than a shape that holds everywhere."""
    free, shaped = (
        ls.GAM(f"y ~ s(x, bs='{basis}', k=7, sp=0.01{more})").fit(DATA) for more in ("", f", shape='{shape}'")
    )
    order, sign = SIGNS[shape]
    rows = sign * np.diff(free.design_matrix({"x": GRID}), order, axis=0) / 0.002**order
    root = np.linalg.cholesky(free.covariance)
    holds = {
        "type": "ineq",
        "fun": lambda u: rows @ (free.coefficients + root @ u) + 1e-7,
        "jac": lambda u: rows @ root,
    }
    best = minimize(lambda u: u @ u / 400, np.zeros(7), jac=lambda u: u / 200, constraints=holds, tol=1e-12)
    assert np.linalg.norm(np.linalg.solve(root, shaped.coefficients - free.coefficients) - best.x) < 0.3
    assert worst(shaped.predict({"x": GRID}), shape) > -1e-12


@pytest.mark.parametrize("method", ["REML", "ML", "GCV", "NCV"])
@pytest.mark.parametrize(
    ("response", "family"),
    [("y", "gaussian"), ("hit", "binomial"), ("amount", "gamma"), ("spread", "nb"), ("uneven", "gaulss")],
)
def test_two_shapes_hold_for_each_level(response, family, method):
    model = ls.GAM(f"{response} ~ g + s(x, by=g, shape=c('decreasing', 'concave')) + s(z)", family).fit(
        DATA, method=method
    )
    assert model.converged
    for level in np.unique(DATA["g"]):
        curve = model.predict({"x": GRID, "z": 0.0, "g": level}, scale="link")
        assert min(worst(curve, "decreasing"), worst(curve, "concave")) > -1e-11


@pytest.mark.filterwarnings("ignore::lissom.DataWarning")
@pytest.mark.parametrize("kind", ["te", "t2"])
@pytest.mark.parametrize("shapes", [("increasing", "none"), ("decreasing", "increasing"), ("increasing", "convex")])
def test_a_margin_has_its_shape_wherever_the_other_lies(kind, shapes):
    model = ls.GAM(f"y ~ {kind}(x, z, shape=c{shapes})").fit(DATA)
    x, z = np.meshgrid(GRID[::10], np.linspace(-30, 30, 241), indexing="ij")
    surface = model.predict({"x": x.ravel(), "z": z.ravel()}).reshape(x.shape)
    assert all(worst(surface, shape, axis) > -1e-10 for axis, shape in enumerate(shapes) if shape != "none")


def test_a_shape_that_barely_holds_changes_nothing():
    """The B-spline coefficients of this fit are out of order, though the curve is not."""
    x = np.linspace(0, 1, 300)
    data = {"x": x, "y": (x - 0.5) ** 3 + 0.004 * x + 1e-4 * np.sin(1000 * x)}
    free, shaped = (ls.GAM(f"y ~ s(x, bs='bs'{more})").fit(data) for more in ("", ", shape='increasing'"))
    np.testing.assert_allclose(shaped.fitted_values, free.fitted_values, atol=1e-9)
    assert shaped.edf == pytest.approx(free.edf)


def test_the_edf_is_the_divergence_of_the_fit():
    data, formula = sample(60), "y ~ s(x, shape='decreasing', sp=0.001)"
    model = ls.GAM(formula).fit(data)
    nudged = [ls.GAM(formula).fit(data | {"y": data["y"] + step}).fitted_values for step in 1e-7 * np.eye(60)]
    assert model.edf == pytest.approx(np.trace(nudged - model.fitted_values) / 1e-7, abs=1e-3)


def test_a_linear_term_beside_the_smooth_leaves_the_shape_whole():
    alone, beside = (ls.GAM(f"y ~ s(x, shape='decreasing'){more}").fit(DATA) for more in ("", " + x"))
    np.testing.assert_allclose(beside.fitted_values, alone.fitted_values, atol=1e-6)


def test_mgcvs_way_of_writing_it():
    ours, theirs = ("te(x, z, shape=c('concave', NA))", "te(x, z, bs=c('sc', 'cr'), xt=list('c-', NULL))")
    assert ls.GAM(f"y ~ {ours}").fit(DATA).deviance == ls.GAM(f"y ~ {theirs}").fit(DATA).deviance


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("s(x, shape=c('increasing', 'decreasing'))", "at once"),
        ("s(x, shape='rising')", "Unknown shape"),
        ("s(x, bs='cc', shape='increasing')", "cannot take a shape"),
        ("s(x, z, shape='convex')", r"te\(x, z"),
        ("ti(x, z, shape='convex')", "averages to zero"),
        ("te(x, z, v, shape=c('convex', 'none'))", "one for each margin"),
    ],
)
def test_what_has_no_meaning_is_refused(term, message):
    with pytest.raises(ls.FormulaError, match=message):
        ls.GAM(f"y ~ {term}")


@pytest.mark.parametrize("kind", ["confidence", "simultaneous"])
def test_bands_have_the_shape_too(kind):
    model = ls.GAM("count ~ s(x, shape='decreasing') + s(z) + s(plot, bs='re')", "poisson").fit(DATA)
    new = {"x": GRID[::10], "z": 0.5, "plot": DATA["plot"][0]}
    for band in model.interval(new, kind=kind, seed=0), model.effect("s(x)", kind=kind, seed=0):
        assert min(worst(band["lower"], "decreasing"), worst(band["upper"], "decreasing")) > -1e-10
        assert np.all(band["lower"] < band["fit"])
        assert np.all(band["fit"] < band["upper"])
    assert model.derivative("s(x)", kind=kind, seed=0)["upper"].max() < 1e-8
