"""NCV's neighbourhoods against refits without them, and its covariance against the cluster jackknife."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import lissom as ls
from lissom.cli import main


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 600
    east, north, g = rng.integers(60, size=n) * 0.1, rng.integers(60, size=n) * 0.1, rng.integers(24, size=n)
    x = rng.normal(size=n)
    return pd.DataFrame({"east": east, "north": north, "g": g, "x": x, "y": x + g % 3 + rng.normal(size=n)})


@pytest.mark.parametrize(
    "neighbours", [("east", 0.3, "g"), (["east", "north"], 0.5), (["east", "north"], 0), (["north", "east"], 1.5, "g")]
)
def test_the_criterion_and_the_sandwich_are_those_of_refits(data, neighbours, tmp_path):
    places = data[np.atleast_1d(neighbours[0])].to_numpy()
    near = cdist(places, places) <= neighbours[1] + 1e-9
    if neighbours[2:]:
        near &= data.g.to_numpy()[:, None] == data.g.to_numpy()
    X, y = np.column_stack([np.ones(len(data)), data.x]), data.y.to_numpy()
    errors = np.array([y[i] - X[i] @ np.linalg.lstsq(X[~out], y[~out])[0] for i, out in enumerate(near)])
    model = ls.GAM("y ~ x").fit(data, method="NCV", neighbours=neighbours)
    assert model.criterion == pytest.approx(errors @ errors)
    moves = X @ np.linalg.inv(X.T @ X) * errors[:, None]
    assert model.covariance[0, 0] == pytest.approx((moves.T @ near @ moves)[0, 0], rel=0.02)
    model.save(tmp_path / "model")
    assert ls.load(tmp_path / "model").fit_options == model.fit_options


def test_clustered_errors_are_the_jackknifes_in_every_direction(data):
    X, y = np.column_stack([np.ones(len(data)), data.x]), data.y.to_numpy()
    moves = [np.linalg.lstsq(X[data.g != g], y[data.g != g])[0] - np.linalg.lstsq(X, y)[0] for g in range(24)]
    model = ls.GAM("y ~ x").fit(data.assign(g=data.g + 10**18), method="NCV", neighbours="g")
    assert_allclose(model.covariance, np.transpose(moves) @ moves, rtol=1e-6)


def test_the_command_takes_every_kind(data, tmp_path):
    data.to_csv(path := tmp_path / "data.csv")
    arguments = ["y ~ x", "--method", "NCV", "--neighbours", "east,north=1.5,g", "--save", str(tmp_path / "model")]
    assert main(["fit", str(path), *arguments]) == 0
    assert ls.load(tmp_path / "model").fit_options["neighbours"] == (("east", "north"), 1.5, "g")


@pytest.mark.parametrize("neighbours", [([], 1), (["east", 2], 1), ("east", 1, 2), ("east", 1, "g", "g")])
def test_other_forms_are_refused(data, neighbours):
    with pytest.raises(ls.InputError, match="neighbours must be"):
        ls.GAM("y ~ x").fit(data, method="NCV", neighbours=neighbours)


def test_a_slope_within_few_groups_keeps_the_jackknifes_error():
    rng = np.random.default_rng(1)
    g, X = np.arange(480) % 12, np.column_stack([np.ones(480), rng.normal(size=(480, 2))])
    y = rng.normal(size=12)[g] + rng.normal(size=480)
    moves = [np.linalg.lstsq(X[g != each], y[g != each])[0] - np.linalg.lstsq(X, y)[0] for each in range(12)]
    model = ls.GAM("y ~ x + z").fit({"x": X[:, 1], "z": X[:, 2], "y": y, "g": g}, method="NCV", neighbours="g")
    assert_allclose(model.covariance.diagonal(), np.square(moves).sum(axis=0), rtol=1e-6)


@pytest.mark.parametrize("term", ["(1 | g)", "(1 + x | g)", "s(x, factor(g), bs='fs', k=4)", "(1 | plot)"])
def test_a_random_term_whose_levels_are_left_out_whole_is_refused(data, term):
    nested = data.assign(plot=2 * data.g + (data.east > 3))
    with pytest.raises(ls.InputError, match=r"'g' leave out each level of .* whole"):
        ls.GAM(f"y ~ x + {term}").fit(nested, method="NCV", neighbours="g")


@pytest.mark.parametrize(("term", "neighbours"), [("(1 | g)", ("east", 0.3, "g")), ("(1 | third)", "g")])
def test_a_random_term_that_other_rows_predict_gives_the_errors_of_reml(data, term, neighbours):
    model, wider = ls.GAM(f"y ~ x + {term}"), data.assign(third=data.g % 3)
    expected = model.fit(wider).summary().parametric["se"][1]
    found = model.fit(wider, method="NCV", neighbours=neighbours).summary().parametric["se"][1]
    assert found == pytest.approx(expected, rel=0.25)
