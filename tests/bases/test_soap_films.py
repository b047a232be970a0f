"""Soap films against Laplace's equation, and what they do at their boundaries."""

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.path import Path

import lissom as ls
from lissom.bases.boundary import Boundary

rng = np.random.default_rng(0)
TURN = np.linspace(0, 2 * np.pi, 200)
RING = [{"x": radius * np.cos(TURN), "z": radius * np.sin(TURN)} for radius in (2, 0.5)]
RADIUS, ANGLE = rng.uniform(0.52, 1.98, 400), rng.uniform(0, 2 * np.pi, 400)
DATA = {"x": RADIUS * np.cos(ANGLE), "z": RADIUS * np.sin(ANGLE)}
DATA["y"] = np.log(RADIUS) + DATA["x"] * DATA["z"] / 2  # harmonic, so its values on the boundary fix it
POSTS = {"x": 1.2 * np.cos(TURN[:-1:20]), "z": 1.2 * np.sin(TURN[:-1:20])}


def film(basis="so", loops=RING, knots=POSTS, options="k=c(20, 10)"):
    formula = f"y ~ s(x, z, bs='{basis}', {options}, xt=list(bnd=loops, nmax=80))"
    return ls.GAM(formula, knots=knots, objects={"loops": loops})


@pytest.fixture(scope="module")
def model():
    return film().fit(DATA)


def test_the_boundary_sets_a_harmonic_function():
    np.testing.assert_allclose(film("sf", knots=None).fit(DATA).fitted_values, DATA["y"], atol=0.04)


def test_a_film_that_is_zero_on_its_boundary():
    fit = film(loops=[loop | {"f": [0] * 200} for loop in RING]).fit(DATA | {"y": (RADIUS - 0.5) * (2 - RADIUS)})
    np.testing.assert_allclose(fit.effect("s(x,z)", at=RING[0])["fit"], 0, atol=0.02)
    assert np.mean(fit.effect("s(x,z)", at=POSTS)["fit"]) > 0.4


def test_nothing_crosses_a_wall():
    shore = {"x": [0, 3, 3, 0.3, 0.3, 3, 3, 0], "z": [0, 0, 0.95, 0.95, 1.05, 1.05, 2, 2]}
    x, z = rng.uniform(0, 3, 500), rng.choice([0, 1.05], 500) + rng.uniform(0, 0.95, 500)
    data = {"x": x, "z": z, "y": np.maximum(x - 1, 0) * np.sign(z - 1) + rng.normal(0, 0.1, 500)}
    fit = film(loops=shore, knots={"x": [1, 2, 1, 2], "z": [0.5, 0.5, 1.5, 1.5]}, options="k=30").fit(data)
    np.testing.assert_allclose(fit.predict({"x": 2.5, "z": [0.94, 1.06]}), [-1.5, 1.5], atol=0.15)


def test_containment_is_that_of_matplotlib():
    corners, points = rng.uniform(size=(30, 2)), rng.uniform(size=(2000, 2))
    loop = np.vstack([corners, corners[:1]])
    np.testing.assert_array_equal(Boundary((loop,)).contains(points), Path(loop).contains_points(points))


def test_outside_there_is_no_answer(model):
    with pytest.warns(ls.DataWarning, match="outside the boundary"):
        assert np.isnan(model.predict({"x": [0, 1, 1.9], "z": [0, 0, 1.9]})).tolist() == [True, False, True]
    assert np.isfinite(model.predict({"x": [0], "z": [0]}, exclude="s(x,z)")).all()
    table = model.effect("s(x,z)")
    assert np.isfinite(table["se"]).all()
    assert 0.4 < np.hypot(table["x"], table["z"]).min() < np.hypot(table["x"], table["z"]).max() < 2.1
    with pytest.raises(ls.InputError, match="outside the boundary, at x = 0, z = 0"):
        film().fit({name: np.append(column, 0) for name, column in DATA.items()})


def test_a_missing_place_is_not_outside():
    data = DATA | {"x": np.where(np.arange(400) % 10, DATA["x"], np.nan)}
    np.testing.assert_allclose(film().fit(data, missing="indicator").predict(data)[::10], DATA["y"][::10].mean())


def test_the_map_ends_at_the_boundary(model):
    (ax, _) = model.plot(rug=False).axes
    radii = np.hypot(*np.vstack([path.vertices for path in ax.collections[0].get_paths()]).T)
    assert (radii.min(), radii.max()) == pytest.approx((0.5, 2), abs=0.1)
    assert len(ax.lines) == 2
    pyplot.close("all")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"knots": None}, "needs knots"),
        ({"knots": {"x": [0, 1], "z": [0, 0.1]}}, r"knot at \(0, 0\)"),
        ({"options": "k=c(5, 6, 7)"}, "one for each loop"),
        ({"loops": [{"a": [0, 1, 1], "b": [0, 0, 1]}]}, "columns 'x' and 'z'"),
        ({"loops": [{"x": [0, 1, None], "z": [0, 0, 1]}]}, "none missing"),
        ({"loops": [RING[0] | {"f": [1] * 200}]}, "must all be zero"),
        ({"loops": 3}, "needs the loops"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(ls.InputError, match=message):
        film(**changes).fit(DATA)
