"""What the less usual smooths must do by their definitions."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.polynomial.legendre import legval
from scipy.special import xlogy
from simulated import sample

import lissom as ls
from lissom.bases.basis import raw_values
from lissom.bases.kernels import Correlation, Spherical
from lissom.bases.line_sums import LineSums
from lissom.bases.piecewise import b_splines
from lissom.bases.plane_sums import PlaneSums

DATA = pd.DataFrame(sample(300)).assign(lat=lambda d: 80 * d["v"], lon=lambda d: 360 * d["x"] - 180)


@pytest.mark.parametrize("order", range(5))
def test_spherical_kernels_are_their_legendre_series(order):
    angles, n = np.linspace(0.05, np.pi, 50), np.arange(1.0, 5000)
    weights = 1 / np.prod(n[:, None] + np.arange(1, order + 2), axis=1) if order else (2 * n + 1) / (n * (n + 1)) ** 2
    points = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    np.testing.assert_allclose(
        Spherical(order)(points, np.eye(3)[:1])[:, 0], legval(np.cos(angles), [0, *weights]), atol=1e-7
    )


@pytest.mark.parametrize(
    "terms",
    [
        "s(x, bs='ad', k=15) + s(z, bs='gp')",
        "s(x, v, bs='ds', m=c(1, 0.5)) + s(z, bs='bs', m=c(3, 2, 1))",
        "s(lat, lon, bs='sos', k=15)",
        "t2(x, v, full=TRUE)",
        "s(x, id=1) + s(v, id=1) + s(g, x, bs='sz', k=4)",
        "s(x, site, bs='fs', k=4, xt='cr')",
    ],
)
def test_neither_order_nor_partitions_matter_and_a_file_keeps_all(terms, tmp_path):
    model = ls.GAM(f"y ~ {terms}").fit(DATA)
    ls.GAM(f"y ~ {terms}").fit(dd.from_pandas(DATA[::-1].reset_index(), npartitions=3)).save(tmp_path / "model")
    loaded = ls.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.interval(DATA), model.interval(DATA), atol=1e-5)
    assert len(loaded.plot().axes) == len(model.plot().axes)
    pyplot.close("all")


@pytest.mark.parametrize("number", [2, 3, 4, 5])
@pytest.mark.parametrize("reach", [0.001, 0.3, 50])
def test_sums_on_a_line_are_those_over_all_knots(number, reach):
    knots, weights, kernel = np.sort(DATA["x"]), DATA[["y", "z"]].to_numpy(), Correlation(number, reach, 1)
    x = np.append(np.linspace(-2, 3, 200), knots)
    expected = kernel(x[:, None], knots[:, None]) @ weights
    np.testing.assert_allclose(LineSums(knots, weights, kernel.polynomial, reach).at(x), expected, atol=1e-10)


def test_the_sphere_has_no_edge():
    model = ls.GAM("y ~ s(lat, lon, bs='sos', k=15)").fit(DATA)
    west, east, pole, same_pole = model.predict({"lat": [10, 10, 90, 90], "lon": [-180, 180, 0, 77]})
    assert (west, pole) == pytest.approx((east, same_pole))
    across, up = np.vstack([path.vertices for path in model.plot().axes[0].collections[0].get_paths()]).T
    assert np.max((across / 2) ** 2 + up**2) == pytest.approx(1)  # the map fills an ellipse
    pyplot.close("all")


def test_a_point_constraint_moves_only_the_intercept():
    centred, pinned = (ls.GAM(f"y ~ s(x{option})").fit(DATA) for option in ("", ", pc=0.3"))
    np.testing.assert_allclose(pinned.fitted_values, centred.fitted_values, atol=1e-6)
    np.testing.assert_allclose(pinned.effect("s(x)"), centred.effect("s(x)", reference=0.3), atol=1e-5)


def test_departures_sum_to_zero_over_the_levels():
    table = ls.GAM("y ~ s(x) + s(g, x, bs='sz', k=5)").fit(DATA).effect("s(g,x)")
    np.testing.assert_allclose(table.groupby("x")["fit"].sum(), 0, atol=1e-10)


def test_an_id_does_not_share_a_shape():
    model = ls.GAM("y ~ s(x, bs='bs', id=1) + s(z, shape='decreasing', id=1) + s(v, id=1)").fit(DATA)
    assert np.diff(model.effect("s(z)")["fit"]).max() < 1e-10 < np.diff(model.effect("s(x)")["fit"]).max()


@pytest.mark.parametrize(
    "terms", ["s(x, bs='gp')", "s(x, bs='ds')", "s(x, bs='ad')", "t2(x, v)", "ti(x, v)", "s(x, g, bs='fs')"]
)
@pytest.mark.parametrize("levels", [1, 2])
def test_a_variable_with_no_room_to_bend(terms, levels, tmp_path):
    data = DATA.assign(x=DATA["t"] % levels)
    (model := ls.GAM(f"y ~ {terms}").fit(data)).save(tmp_path / "model")
    np.testing.assert_allclose(ls.load(tmp_path / "model").predict(data), model.fitted_values, atol=1e-10)


def test_random_effects_with_one_id_have_one_variance():
    shared = ls.GAM("y ~ s(site, bs='re', id=1) + s(plot, bs='re', id=1)").fit(DATA)
    (sp,) = shared.smoothing_parameters
    fits = [
        ls.GAM(f"y ~ s(site, bs='re', sp={s}) + s(plot, bs='re', sp={s})").fit(DATA) for s in (sp, sp / 1.1, sp * 1.1)
    ]
    np.testing.assert_allclose(fits[0].fitted_values, shared.fitted_values, atol=1e-8)
    assert fits[0].criterion < min(fits[1].criterion, fits[2].criterion)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("s(lon, lat, bs='sos')", "first variable is the latitude"),
        ("s(lat, bs='sos')", "takes 2 variables"),
        ("s(x, bs='ad', k=8, m=9)", "from 1 to 5"),
        ("s(x, bs='ad', xt='tp')", "Unknown bs in xt"),
        ("te(x, z, bs='ad')", "cannot be a margin"),
        ("te(x, z, bs='bs', m=list(c(3, 2, 1), NA))", "only one penalty"),
        ("s(x, bs='bs', m=c(2, 3))", "up to that degree"),
        ("s(x, bs='gp', m=6)", "from 1 to 5"),
        ("s(x, z, bs='ds', m=c(2, 1))", "multiple of 0.5"),
        ("s(x, k=c(5, 6))", "takes one k"),
        ("s(x, z, bs='sz')", "needs a factor"),
        ("s(plot, x, bs='sz')", "id=1"),
        ("s(x, z, g, bs='fs', xt='cr')", "cannot smooth 2"),
        ("s(x, g, bs='fs', pc=c(0, 1))", "Leave out pc"),
        ("s(x, id=1) + s(v, id=1, shape='convex')", "needs bs='bs' too"),
        ("s(x, id=1) + te(z, v, id=1)", "smooths of one kind"),
    ],
)
def test_mistakes_are_named(terms, message):
    with pytest.raises(ls.InputError, match=message):
        ls.GAM(f"y ~ {terms}").fit(DATA)


@pytest.mark.parametrize("flat_ends", [False, True])
def test_a_long_table_of_cubics_gives_its_own_polynomials(flat_ends):
    rng = np.random.default_rng(0)
    breaks = np.sort(rng.lognormal(size=800))
    spline = b_splines(breaks.repeat([4, *[1] * 798, 4]), 3).combined(rng.normal(size=(802, 7)))
    spline.table[[0, -1], 1] *= not flat_ends
    x = np.concatenate([breaks, (breaks[1:] + 2 * breaks[:-1]) / 3, [-1, 100]])
    pieces = np.searchsorted(breaks, x, side="right")
    t = (x - breaks[np.maximum(pieces - 1, 0)]) / np.ptp(breaks)
    expected = np.einsum("ip,ipj->ij", np.vander(t, 4, increasing=True), spline.table[pieces])
    np.testing.assert_allclose(raw_values(spline, x[:, None]), expected, atol=1e-11)


@pytest.mark.parametrize("layout", ["even", "clustered", "lattice", "thin", "outlier"])
def test_series_in_the_plane_are_the_sums_of_their_kernels(layout):
    rng = np.random.default_rng(0)
    points = {
        "even": rng.uniform(size=(3000, 2)),
        "clustered": rng.normal(size=(3000, 2)) * rng.choice([1e-3, 1, 30], (3000, 1)),
        "lattice": rng.permutation(np.argwhere(np.ones((50, 60))).astype(float)),
        "thin": rng.normal(size=(3000, 2)) * [1e4, 1],
        "outlier": np.vstack([[1e3, 1e3], rng.uniform(size=(2999, 2))]),
    }[layout]
    knots, weights = points[:1000], rng.normal(size=(1000, 3))
    squares = ((points[:, None] - knots) ** 2).sum(axis=2)
    kernels = xlogy(squares, squares)
    errors = np.abs(PlaneSums(knots, weights).at(points) - kernels @ weights)
    assert (errors < 1e-13 * np.abs(kernels) @ np.abs(weights)).all()


def test_a_surface_predicts_many_rows_as_it_does_few():
    data = pd.DataFrame(sample(20_000))
    model = ls.GAM("y ~ s(x, z)").fit(data[:1000])
    np.testing.assert_allclose(model.predict(data)[::100], model.predict(data[::100]), atol=1e-10)
