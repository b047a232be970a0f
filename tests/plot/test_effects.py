"""Each panel shows the numbers of the table that users can get."""

import io

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import LineCollection, PolyCollection, QuadMesh
from matplotlib.contour import ContourSet

import lissom as ls
from lissom.plot.maps import is_near


def of_type(ax, kind):
    return [collection for collection in ax.collections if isinstance(collection, kind)]


def curves(ax):
    return [line.get_xydata() for line in ax.lines if line.get_linestyle() == "-"]


def dots(ax):
    return [line.get_xydata() for line in ax.lines if line.get_marker() == "o"]


def titles(figure):
    return [ax.get_title("left") for ax in figure.axes if ax.get_label() != "<colorbar>"]


def is_painted(ax, point):
    (filled,) = (contours for contours in of_type(ax, ContourSet) if contours.filled)
    return any(len(path.vertices) and path.contains_point(point) for path in filled.get_paths())


@pytest.mark.parametrize("band", [{"level": 0.8}, {"kind": "simultaneous", "seed": 3}])
def test_a_curve_its_band_rug_and_residuals(data, band):
    model = ls.GAM("y ~ s(x) + s(w)").fit(data)
    ax, other = model.plot(**band).axes
    table = model.effect("s(x)", **band)
    np.testing.assert_allclose(curves(ax)[0], np.column_stack([table["x"], table["fit"]]))
    outline = of_type(ax, PolyCollection)[0].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose(np.unique(outline), np.unique([table["lower"], table["upper"]]))
    np.testing.assert_allclose(dots(ax)[0][:, 1], model.predict_terms(data)["s(x)"] + model.residuals("response"))
    np.testing.assert_array_equal([tick[0, 0] for tick in of_type(ax, LineCollection)[0].get_segments()], data["x"])
    assert ax.get_ylim() == other.get_ylim()


def test_options_turn_parts_off(data):
    ax, other = ls.GAM("y ~ s(x) + s(w)").fit(data).plot(residuals=False, rug=False, same_scale=False, n=30).axes
    assert (dots(ax), of_type(ax, LineCollection), len(curves(ax)[0])) == ([], [], 30)
    assert np.ptp(other.get_ylim()) < np.ptp(ax.get_ylim()) / 2


def test_counts_get_residuals_only_on_request(data):
    model = ls.GAM("count ~ s(x)", "poisson").fit(data)
    assert dots(model.plot().axes[0]) == []
    assert len(dots(ax := model.plot(residuals=True).axes[0])[0]) > 390
    assert ax.get_ylabel() == "effect on log(count)"


def test_so_does_the_location_of_a_skewed_family(data):
    model = ls.GAM("y ~ s(x)", "sinh_arcsinh").fit(data)
    assert dots(model.plot().axes[0]) == []
    assert len(dots(model.plot(residuals=True).axes[0])[0]) > 390


def test_each_level_of_by_has_a_panel_with_its_own_rows(data):
    figure = ls.GAM("y ~ s(x, by=g) + g").fit(data).plot("s(x):g")
    assert len(figure.axes) == 3
    for ax, level in zip(figure.axes, np.unique(data["g"]), strict=True):
        assert ax.get_title("left").startswith(f"s(x):g{level}, edf")
        np.testing.assert_array_equal(dots(ax)[0][:, 0], data["x"][data["g"] == level])


def test_a_numeric_by_shows_the_slope(data):
    model = ls.GAM("y ~ s(x) + s(w, by=z)").fit(data)
    (ax,) = model.plot("s(w):z").axes
    w, slope = curves(ax)[0].T
    np.testing.assert_allclose(2 * slope, model.predict_terms({"x": 0.5, "w": w, "z": 2.0})["s(w):z"])
    assert (ax.get_ylabel(), dots(ax)) == ("y per unit of z", [])


def test_a_slope_in_dates_is_drawn_from_their_mean_on_an_axis_of_dates(data):
    model = ls.GAM("y ~ day").fit(data)
    (ax,) = model.plot().axes
    days, heights = curves(ax)[0].T
    np.testing.assert_allclose(heights, model.coefficients[1] * (days - data["day"].astype(float).mean()))
    np.testing.assert_allclose(dots(ax)[0][:, 1], data["y"] - data["y"].mean(), atol=1e-9)
    ax.figure.draw_without_rendering()
    assert "2022" in [label.get_text() for label in ax.get_xticklabels()]


def test_a_factor_shows_its_contrasts(data):
    model = ls.GAM("y ~ g").fit(data)
    (ax,) = model.plot().axes
    np.testing.assert_allclose(dots(ax)[0][:, 1], [0, *model.coefficients[1:]], atol=1e-12)


@pytest.mark.parametrize("term", ["s(site)", "s(site,w)"])
def test_random_effects_are_ranked(data, term):
    model = ls.GAM(f"y ~ s(x) + {term[:-1]}, bs='re', sp=1)").fit(data)
    np.testing.assert_allclose(dots(model.plot(term).axes[0])[0][:, 1], np.sort(model.effect(term)["fit"]))


def test_smooths_by_level_are_named_when_few_and_bundled_when_many(data):
    few, many = ls.GAM("y ~ s(x, g, bs='fs', k=4) + s(w, site, bs='fs', k=3)").fit(data).plot(rug=False).axes
    assert [text.get_text().strip() for text in few.get_legend().texts] == [r"\$\oops\$", "_other", "a"]
    assert len(of_type(many, LineCollection)[0].get_segments()) == 30


def test_a_surface_is_hidden_far_from_the_data(data):
    model = ls.GAM("y ~ te(x, z)").fit(data)
    assert is_painted(ax := model.plot().axes[0], (0.5, 0.5))
    assert not is_painted(ax, (0.1, 1.0))
    assert is_painted(model.plot(too_far=0).axes[0], (0.1, 1.0))


def test_a_surface_has_its_covariates_on_the_right_axes(data):
    model = ls.GAM("y ~ te(x, w)").fit(data)
    (lines,) = (contours for contours in of_type(model.plot().axes[0], ContourSet) if not contours.filled)
    drawn = [(level, path.vertices) for level, path in zip(lines.levels, lines.get_paths(), strict=True) if len(path)]
    assert len(drawn) > 3
    for level, points in drawn:
        np.testing.assert_allclose(
            model.effect("te(x,w)", {"x": points[:, 0], "w": points[:, 1]})["fit"], level, atol=0.01
        )


def test_three_covariates_are_sliced(data):
    names = titles(ls.GAM("y ~ te(x, w, day, k=3)").fit(data).plot())
    days = np.sort(data["day"])[[40, 200, 359]]
    assert [name.splitlines()[1] for name in names] == [f"day = {day}" for day in days]


def test_a_second_predictor_has_its_own_scale_and_no_residuals(data):
    mean, spread = ls.GAM(["y ~ s(x)", "~ s(x)"], "gaussian_location_scale").fit(data).plot().axes
    assert (spread.get_ylabel(), dots(spread)) == ("effect on log(sigma)", [])
    assert spread.get_ylim() != mean.get_ylim()


def test_a_loaded_model_draws_the_same_curves_and_masks_by_its_knots(data, tmp_path):
    (model := ls.GAM("y ~ s(w) + s(x, z, k=12) + te(w, day, k=3) + g").fit(data)).save(tmp_path / "m")
    curve, surface, *_ = ls.load(tmp_path / "m").plot().axes
    np.testing.assert_allclose(curves(curve)[0], curves(model.plot("s(w)").axes[0])[0], atol=1e-12)
    assert dots(curve) == dots(surface) == []
    assert is_painted(surface, (0.5, 0.5))
    assert not is_painted(surface, (0.1, 1.0))


def test_many_rows_and_levels_make_a_small_figure():
    rng, n = np.random.default_rng(0), 120_000
    x, site = rng.uniform(size=n), np.arange(n) % 10_000
    y = np.sin(6 * x) + rng.normal(size=10_000)[site] + rng.normal(size=n)
    figure = ls.GAM("y ~ s(x) + s(factor(site), bs='re')").fit({"x": x, "site": site, "y": y}, method="REML").plot()
    assert of_type(figure.axes[0], QuadMesh)
    assert len(dots(figure.axes[1])[0]) == 10_000
    figure.savefig(file := io.BytesIO(), format="pdf")
    assert file.tell() < 400_000


def test_names_are_never_read_as_mathematics(data):
    name = r"$\no{$"
    settings = dict(matplotlib.rcParams)
    model = ls.GAM("y ~ s(`$x_$`, by=g) + g + te(`$x_$`, w) + h + w:g").fit(
        data | {"$x_$": data["x"], "h": np.where(data["z"] > 0.5, name * 4, name)}
    )
    model.plot().draw_without_rendering()  # each of these names is faulty as mathematics
    assert dict(matplotlib.rcParams) == settings


@pytest.mark.parametrize("formula", ["flat ~ s(x)", "y ~ s(x) + one", "y ~ te(x, one)", "flat ~ te(x, w) + g"])
def test_flat_terms_are_drawn(data, formula):
    figure = ls.GAM(formula).fit(data | {"flat": np.ones(400), "one": np.ones(400)}).plot()
    figure.draw_without_rendering()
    assert all(np.ptp(ax.get_ylim()) > 0 for ax in figure.axes)


def test_a_lone_panel_goes_into_given_axes(data):
    model, (figure, ax) = ls.GAM("y ~ s(x) + g").fit(data), pyplot.subplots()
    assert model.plot("s(x)", ax=ax) is figure
    with pytest.raises(ls.InputError, match="2 panels"):
        model.plot(ax=ax)


def test_panels_are_limited(data, monkeypatch):
    monkeypatch.setattr("lissom.plot.effects.MOST_PANELS", 2)
    with pytest.warns(ls.LissomWarning, match="first 2 of 3 terms"):
        assert len(ls.GAM("y ~ x + w + g").fit(data).plot().axes) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terms": "s(q)"}, "Unknown term"),
        ({"terms": []}, "no term"),
        ({"level": 95}, "level"),
        ({"kind": "wide"}, "wide"),
        ({"n": 1}, "n is 1"),
        ({"too_far": -1}, "too_far"),
    ],
)
def test_bad_options_leave_no_figure(data, options, message):
    with pytest.raises(ls.InputError, match=message):
        ls.GAM("y ~ s(x)").fit(data).plot(**options)
    assert not pyplot.get_fignums()


def test_a_polynomial_is_shown_against_its_variable():
    x = np.linspace(1, 3, 20)
    model = ls.GAM("y ~ poly(x, 2)").fit({"x": x, "y": np.sin(x)})
    assert model.plot().axes[0].get_xlabel() == "x"
    np.testing.assert_allclose(model.derivative("poly(x, 2)", n=20, variable="x")["x"], x)


def test_a_long_label_keeps_its_level_and_moves_its_note_down():
    x = np.linspace(1, 3, 40)
    model = ls.GAM("y ~ s(age, by=jobclass)").fit(
        {"age": x, "y": np.sin(9 * x), "jobclass": ["Industrial work", "Office"] * 20}
    )
    assert titles(model.plot())[0].startswith("s(age):jobclassIndustrial work\nedf ")
    with pytest.raises(ls.InputError, match="one Matplotlib Axes"):
        model.plot("s(age):jobclassOffice", ax=pyplot.subplots(1, 2)[1])


def test_a_map_hides_gaps_but_not_pinholes():
    mesh = np.indices((50, 50)).reshape(2, -1).T.astype(float)
    gap, pinhole = (np.abs(mesh - centre).max(axis=1) <= half for centre, half in ((12, 5), (40, 1)))
    np.testing.assert_array_equal(is_near(mesh, mesh[~gap & ~pinhole], np.full(2, 0.5)), ~gap)


def test_the_curve_sets_the_axis_and_not_its_residuals_or_a_thin_tail():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(size=2000), [6, 9])
    model = ls.GAM("y ~ s(x, k=20)").fit({"x": x, "y": np.sin(6 * x) + rng.normal(0, 3, 2002)})
    assert 2 < np.ptp(model.plot().axes[0].get_ylim()) < 8
    assert np.ptp(model.plot(residuals=True).axes[0].get_ylim()) > 15


def test_the_levels_of_by_can_share_a_panel(data):
    model = ls.GAM("y ~ s(x, by=g) + g").fit(data)
    (ax,) = model.plot("s(x):g", overlay=True).axes
    np.testing.assert_allclose(np.vstack(curves(ax))[:, 1], model.effect("s(x):g")["fit"])
    assert len(ax.get_legend().texts) == 3


def test_a_logarithm_is_drawn_against_its_column(data):
    (ax,) = ls.GAM("y ~ s(log(x))").fit(data).plot().axes
    assert (ax.get_xlabel(), ax.get_xscale()) == ("x", "log")
    np.testing.assert_allclose(curves(ax)[0][[0, -1], 0], [data["x"].min(), data["x"].max()])
    np.testing.assert_allclose(dots(ax)[0][:, 0], data["x"])


def test_predictions_are_the_table_of_their_averages(data):
    model = ls.GAM("count ~ s(x, by=g) + g + s(site, bs='re')", "poisson").fit(data)
    along_x, by_level = model.plot(scale="response", n=5).axes
    table = model.average_prediction(at={"x": curves(along_x)[0][:, 0]}, by="g")
    np.testing.assert_allclose(np.transpose([curve[:, 1] for curve in curves(along_x)]).ravel(), table["fit"])
    expected = model.average_prediction(at={"g": np.unique(data["g"])})["fit"]
    np.testing.assert_allclose(np.sort(dots(by_level)[0][:, 1]), np.sort(expected))


def test_classes_get_a_panel_each_when_groups_are_overlaid(data):
    model = ls.GAM("factor(pmin(count, 2)) ~ x + day", "multinomial").fit(data)
    assert sum(curve[:, 1] for curve in curves(model.plot_predictions("day").axes[0])) == pytest.approx(1)
    assert titles(model.plot_predictions("x", by="g", data=data)) == ["0 by g", "1 by g", "2 by g"]


def test_a_slope_marks_where_its_band_excludes_zero(data):
    model = ls.GAM("y ~ s(x)").fit(data)
    table, (whole, rising, falling) = model.derivative("s(x)"), curves(model.plot_derivative("s(x)").axes[0])
    np.testing.assert_allclose(whole[:, 1], table["fit"])
    np.testing.assert_array_equal(np.isfinite([rising[:, 1], falling[:, 1]]), [table["lower"] > 0, table["upper"] < 0])


def test_a_map_has_the_units_of_the_data(data):
    ax = ls.GAM("y ~ te(z, log(x))").fit(data).plot().axes[0]
    assert (ax.get_ylabel(), ax.get_yscale(), ax.get_xscale()) == ("x", "log", "linear")
    assert ax.get_ylim() == pytest.approx((np.min(data["x"]), np.max(data["x"])))


def test_long_labels_narrow_only_their_own_panel_and_warnings_name_the_callers_line():
    rng = np.random.default_rng(0)
    data = {f"x{j}": rng.normal(size=300) for j in range(37)}
    data |= {"g": rng.choice([f"a rather long name {j}" for j in range(8)], 300), "y": rng.normal(size=300)}
    with pytest.warns(ls.DataWarning, match="Only the first") as caught:
        figure = ls.GAM(f"y ~ {' + '.join(['g', *list(data)[:37]])}").fit(data).plot()
    assert caught[0].filename == __file__
    figure.draw_without_rendering()
    assert figure.axes[3].bbox.width > 1.2 * figure.axes[0].bbox.width
