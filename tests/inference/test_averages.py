"""Averages, contrasts and slopes against predictions, with gradients by finite differences."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lissom as ls


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    x, z, g = rng.uniform(1, 9, 500), rng.normal(size=500), rng.choice(list("abc"), 500)
    eta = np.sin(x) / 2 + z / 3 + (g == "b") / 2
    table = {"x": x, "z": z, "g": g, "site": rng.integers(0, 120, 500).astype(str), "years": rng.uniform(1, 3, 500)}
    table |= {
        "hit": rng.logistic(eta) > 0,
        "count": rng.poisson(table["years"] * np.exp(eta)) * (rng.random(500) > 0.2),
    }
    table |= {"y": np.exp(eta + rng.normal(0, 0.4, 500)), "grade": np.digitize(rng.logistic(eta), [-0.5, 1])}
    return pd.DataFrame(table | {"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.rint(30 * x), "D")})


MODELS = {
    "logistic": ("hit ~ s(log(x), k=5) + z * g", "binomial"),
    "random": ("y ~ te(x, z, k=3) + g + s(site, bs='re')", "gamma"),
    "exposure": ("count ~ s(x, by=g, k=4) + g + z + offset(log(years))", "poisson"),
    "inflated": (["count ~ s(x, k=4) + g + z", "~ z"], "zero_inflated_poisson"),
    "classes": ("grade ~ s(x, k=4) + g + z", "multinomial"),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request, rows):
    return ls.GAM(*MODELS[request.param]).fit(rows)


def by_differences(model, quantity):
    """The quantity of a model, and its standard error from its changes along a root of the covariance."""
    fit = model._fit
    values, vectors = np.linalg.eigh(fit.scale * fit.covariance.columns(np.arange(len(fit.solution.coefficients))))

    def moved(step):
        solution = replace(fit.solution, coefficients=fit.solution.coefficients + step)
        return np.ravel(quantity(ls.GAM.from_state(replace(model.state, fit=replace(fit, solution=solution)))))

    centre = moved(0.0)
    changes = [(moved(1e-5 * step) - centre) / 1e-5 for step in (vectors * np.sqrt(values.clip(0))).T]
    return centre, np.linalg.norm(changes, axis=0)


def assert_agrees(table, model, quantity, rtol=1e-4):
    fit, se = by_differences(model, quantity)
    assert_allclose(table["fit"], fit, rtol=rtol / 10)
    assert_allclose(table["se"], se, rtol=rtol)
    assert (table["lower"] < table["fit"]).all()
    assert (table["fit"] < table["upper"]).all()


def test_average_predictions(model, rows):
    table = model.average_prediction(at={"x": [2, 7]}, by="g", population=False)
    assert table.columns[:2].tolist() == ["x", "g"]
    cells = [rows[rows.g == g].assign(x=x) for x in (2, 7) for g in "abc"]
    assert_agrees(table, model, lambda m: [m.predict(cell).mean(axis=0) for cell in cells])


@pytest.mark.parametrize("ratio", [False, True])
def test_contrasts(model, rows, ratio):
    a, b, combine = rows.assign(g="b"), rows.assign(g="a", z=0), np.divide if ratio else np.subtract
    table = model.contrast({"g": "b"}, {"g": "a", "z": 0}, ratio=ratio, population=False)
    assert_agrees(table, model, lambda m: combine(m.predict(a).mean(axis=0), m.predict(b).mean(axis=0)))


def test_slopes(model, rows):
    up, down = rows.assign(x=rows.x + 1e-3), rows.assign(x=rows.x - 1e-3)
    table = model.average_slope("x", population=False)
    assert_agrees(table, model, lambda m: (m.predict(up) - m.predict(down)).mean(0) / 2e-3, 1e-3)


@pytest.mark.parametrize(
    ("formula", "family"), [("grade ~ s(x) + g", "ordinal"), ("y ~ s(x)", "weibull"), MODELS["random"]]
)
def test_the_average_of_one_row_holds_its_interval(rows, formula, family):
    model = ls.GAM(formula, family).fit(rows)
    for unconditional in (False, True):
        band = model.interval(rows[:1], unconditional=unconditional).reset_index(drop=True)
        table = model.average_prediction(rows[:1], unconditional=unconditional)
        pd.testing.assert_frame_equal(table.loc[:, :"se"], band.loc[:, :"se"])
        assert (table["lower"] < band["lower"] + 1e-9).all()
        assert (table["upper"] > band["upper"] - 1e-9).all()


def test_limits_are_the_widest_of_the_lighter_fits_that_the_data_do_not_reject(rows):
    model = ls.GAM("y ~ s(x, bs='cr')").fit(rows[:200])
    [sp], scale = model.smoothing_parameters, model.scale
    bands, scores = [], []
    for factor in np.exp(-np.arange(0, 6, 0.125)):
        lighter = ls.GAM(f"y ~ s(x, bs='cr', sp={factor * sp})").fit(rows[:200])
        slope = lighter.average_slope("x").iloc[0]
        bands.append(slope["fit"] + np.array([-1, 1]) * 1.972 * slope["se"] * (scale / lighter.scale) ** 0.5)
        scores.append(2 * (lighter.criterion - model.criterion))
    likely, table = np.array(bands)[np.array(scores) < 3.84], model.average_slope("x").iloc[0]
    assert_allclose(table[["lower", "upper"]], [likely.min(), likely.max()], atol=0.02 * table["se"])
    assert table["upper"] - table["lower"] > 1.05 * np.ptp(bands[0])


def test_any_source_gives_the_same_table(rows, tmp_path):
    import dask.dataframe as dd

    gappy = rows.assign(z=rows.z.where(rows.index % 7 > 0), band=(rows.index // 200).astype(str))
    with pytest.warns(ls.DataWarning, match="Dropped"):
        model = ls.GAM("hit ~ s(day) + z + g", "binomial").fit(gappy)
    model.save(tmp_path / "model")
    gappy.to_parquet(tmp_path / "rows.parquet")
    options = {"at": {"day": pd.to_datetime(["2024-03-01"])}, "by": ["band", "g"], "weights": "years"}
    expected = model.average_prediction(gappy.dropna(), **options)
    assert expected["day"][0] == pd.Timestamp("2024-03-01")
    own = gappy.dropna().query("band == '0' and g == 'a'")
    assert expected["fit"][0] == pytest.approx(
        np.average(model.predict(own.assign(day=expected["day"][0])), weights=own.years)
    )
    for source in (gappy.drop(columns="day"), tmp_path / "rows.parquet", dd.from_pandas(gappy, npartitions=4)):
        pd.testing.assert_frame_equal(
            pd.DataFrame(ls.load(tmp_path / "model").average_prediction(source, **options)), expected
        )
    assert model.average_prediction()["fit"][0] == pytest.approx(np.nanmean(model.fitted_values))


def test_a_slope_at_the_edge_of_a_function(rows):
    data = rows.assign(x=np.where(rows.index % 2, rows.x, 0))
    model = ls.GAM("y ~ log1p(sqrt(x)^2)").fit(data)
    assert model.average_slope("x")["fit"][0] == pytest.approx(np.mean(model.coefficients[1] / (1 + data.x)), rel=1e-6)


def test_an_average_over_an_empty_cell_is_undefined(rows):
    model = ls.GAM("y ~ g * hit").fit(rows[(rows.g != "c") | rows.hit])
    with pytest.warns(ls.DataWarning, match="empty cell"):
        table = model.contrast({"hit": True}, {"hit": False}, by="g")
    assert table["fit"].isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.average_prediction(at={"X": 1}), "Did you mean 'x'"),
        (lambda m: m.average_prediction(at={"x": []}), "0 combinations"),
        (lambda m: m.average_prediction(at={"x": [1, np.nan]}), "missing"),
        (lambda m: m.average_prediction(at={"g": "a"}, by="g"), "both"),
        (lambda m: m.average_prediction(by="site"), "Pass data"),
        (lambda m: m.contrast({"x": [1, 2]}, {"x": 1}), "one value"),
        (lambda m: m.contrast({"g": "d"}, {"g": "a"}), "level 'd'"),
        (lambda m: m.average_slope("g"), "categories"),
        (lambda m: m.average_slope("count"), "steps"),
    ],
)
def test_refusals(rows, call, message):
    with pytest.raises(ls.InputError, match=message):
        call(ls.GAM("y ~ x + g + floor(count)").fit(rows))
