"""Intervals against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lissom as ls
from lissom.inference.combinations import Combination, Part


def simulated(n=200, seed=0):
    rng = np.random.default_rng(seed)
    x, g = rng.uniform(size=n), rng.integers(8, size=n)
    eta = np.sin(5 * x) + np.linspace(-0.7, 0.7, 8)[g]
    mean, share = np.exp(eta), 1 / (1 + np.exp(-eta))
    return {
        "x": x,
        "g": g.astype(str),
        "h": rng.integers(n // 2, size=n).astype(str),
        "y": eta + rng.normal(0, 0.3, n),
        "heavy": eta + 0.3 * rng.standard_t(3, n),
        "count": rng.poisson(5 * mean),
        "large": rng.poisson(5000 * mean),
        "spread": rng.negative_binomial(3, 3 / (3 + 5 * mean)),
        "amount": rng.gamma(3, mean / 3),
        "rain": rng.gamma(rng.poisson(mean), 1.0),
        "share": rng.beta(10 * share, 10 * (1 - share)),
        "hits": rng.binomial(20, share),
    }


DATA = simulated()
NEW = {"x": np.array([0.3, 0.95, 0.3, 1.1]), "g": np.array(["1", "6", "new", "new"])}


def test_a_linear_model_has_the_textbook_intervals():
    x, y, new = DATA["x"][:12], DATA["y"][:12], np.array([0.1, 2.0])
    line, model = stats.linregress(x, y), ls.GAM("y ~ x").fit({"x": x, "y": y})
    variance = np.sum((y - line.intercept - line.slope * x) ** 2) / 10
    of_mean = variance * (1 / 12 + (new - x.mean()) ** 2 / np.sum((x - x.mean()) ** 2))
    for options, noise in (({}, 0), ({"kind": "prediction"}, 1), ({"kind": "prediction", "weights": 4}, 0.25)):
        table = model.interval({"x": new}, level=0.9, **options)
        reach = stats.t.ppf(0.95, 10) * np.sqrt(of_mean + noise * variance)
        assert_allclose(table["upper"], line.intercept + line.slope * new + reach)
        assert_allclose(table["lower"], line.intercept + line.slope * new - reach)
    everywhere = model.interval({"x": x.mean() + np.tan(np.linspace(-1.57, 1.57, 300))}, kind="simultaneous")
    scheffe = np.sqrt(2 * stats.f.ppf(0.95, 2, 10))
    assert_allclose((everywhere["upper"] - everywhere["fit"]) / everywhere["se"], scheffe, rtol=0.025)


@pytest.mark.parametrize(
    ("formula", "family", "weight"),
    [
        ("count", "poisson", 1),
        ("count", "poisson", 30),
        ("large", "poisson", 1),
        ("spread", "nb", 1),
        ("cbind(hits, 20 - hits)", "binomial", 50),
        ("amount", "gamma", 1),
        ("amount", "inverse_gaussian", 1),
        ("rain", "tweedie", 1),
        ("share", "beta", 1),
        ("heavy", "scat", 1),
        ("y", "gaulss", 1),
        ("amount", "gammals", 1),
    ],
)
def test_prediction_intervals_are_quantiles_of_the_predictive_distribution(formula, family, weight):
    """New levels make the predictor about as uncertain as the response, which is the hard case."""
    formulas = (
        [f"{formula} ~ s(x) + s(g, bs='re')", "~ x"]
        if family in ("gaulss", "gammals")
        else f"{formula} ~ s(x) + s(g, bs='re')"
    )
    model, rng = ls.GAM(formulas, family).fit(DATA, method="REML"), np.random.default_rng(1)
    table, link = model.interval(NEW, kind="prediction", weights=weight), model.interval(NEW, scale="link")
    normal = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    for row, x in enumerate(NEW["x"]):
        eta, weights = [link["fit"][row] + link["se"][row] * normal], np.full(2000, float(weight))
        if family in ("gaulss", "gammals"):
            columns = np.array([1, x])
            sd = np.sqrt(columns @ model.covariance[-2:, -2:] @ columns)
            eta.append(columns @ model.coefficients[-2:] + sd * rng.permutation(normal))
        for end, share in (("lower", 0.025), ("upper", 0.975)):
            arguments = np.full(2000, table[end][row]), weights, eta, model.scale
            assert (
                model.family.cdf_below(*arguments).mean() - 0.003 < share < model.family.cdf(*arguments).mean() + 0.003
            )


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize(("response", "family"), [("count", "poisson"), ("I(y > 0)", "binomial")])
@pytest.mark.parametrize("weight", [1, 25])
def test_far_extrapolation_gives_wide_prediction_intervals(response, family, weight):
    """The link is flat at the fitted mean there, so its slope alone would suggest that the mean is certain."""
    few = {name: values[:25] for name, values in DATA.items()}
    model, new = ls.GAM(f"{response} ~ s(x, k=5, fx=TRUE)", family).fit(few), {"x": np.linspace(-2, 3, 41)}
    table, link = model.interval(new, kind="prediction", weights=weight), model.interval(new, scale="link")
    eta = link["fit"][:, None] + link["se"][:, None] * stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    moderate = link["upper"] < 25  # past that, counts are beyond the precision of their distribution function
    for end, share in (("lower", 0.025), ("upper", 0.975)):
        arguments = table[end][:, None], np.full(1, float(weight)), [eta], 1.0
        assert (model.family.cdf_below(*arguments).mean(axis=1)[moderate] < share + 0.003).all()
        assert (model.family.cdf(*arguments).mean(axis=1)[moderate] > share - 0.003).all()


def test_a_binary_response_is_predicted_as_its_likely_values():
    model = ls.GAM("I(y > 0) ~ x", "binomial").fit(DATA)
    table = model.interval({"x": [-1.0, 0.6, 2.2]}, kind="prediction", level=0.8)
    assert (table["lower"].tolist(), table["upper"].tolist()) == ([1, 0, 0], [1, 1, 0])


@pytest.mark.parametrize("link", ["log", "inverse", "sqrt"])
def test_confidence_limits_are_the_link_limits_mapped(link):
    model, new = ls.GAM("amount ~ x", ls.Gamma(link=link)).fit(DATA), {"x": [0.2, 0.7]}
    response, linear = model.interval(new), model.interval(new, scale="link")
    ends = np.sort([model.family.link.mean(linear[end]) for end in ("lower", "upper")], axis=0)
    assert_allclose([response["lower"], response["upper"]], ends)
    assert_allclose(response["se"], np.abs(model.family.link.slope(linear["fit"])) * linear["se"])


def test_an_inverse_link_that_may_be_zero_has_no_upper_limit():
    model = ls.GAM("amount ~ x", ls.Gamma(link="inverse")).fit(DATA)
    table = model.interval({"x": [-model.coefficients[0] / model.coefficients[1] + 1e-3]})
    assert 0 < table["lower"][0] < table["fit"][0] < table["upper"][0] == np.inf


@pytest.mark.parametrize("terms", ["s(x) + g", "s(x) + s(h, bs='re')", "s(x, h, bs='fs', k=4)"])
def test_simultaneous_bands_match_dense_simulation(terms):
    data = simulated(400)
    model, new = ls.GAM(f"count ~ {terms}", "poisson").fit(data, method="REML"), {k: v[:40] for k, v in data.items()}
    table, matrix = model.interval(new, kind="simultaneous", scale="link"), model.design_matrix(new)
    covariance = matrix @ model.covariance @ matrix.T
    assert_allclose(table["se"], np.sqrt(covariance.diagonal()))
    selection = model.state.whole
    assert_allclose(Combination([Part(selection, selection.observe(new))]).moments(), [table["fit"], table["se"]])
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(40), covariance, 40_000, check_valid="ignore")
    critical = np.quantile(np.abs(draws / table["se"]).max(axis=1), 0.95)
    assert_allclose((table["upper"] - table["fit"]) / table["se"], critical, rtol=0.02)
    assert np.array_equal(table["upper"], model.interval(new, kind="simultaneous", scale="link")["upper"])
    assert not np.array_equal(table["upper"], model.interval(new, kind="simultaneous", scale="link", seed=1)["upper"])


@pytest.mark.parametrize("kind", ["confidence", "prediction", "simultaneous"])
def test_missing_and_absent_rows(kind):
    model = ls.GAM("count ~ s(x)", "poisson").fit(DATA)
    for x in ([], [np.nan], [np.nan, 0.5]):
        for column in model.interval({"x": np.array(x)}, kind=kind).values():
            assert np.array_equal(np.isnan(column), np.isnan(x))


def test_simulated_responses_have_the_fitted_moments():
    model, new = ls.GAM("count ~ s(x)", "poisson").fit(DATA), {"x": [0.3, np.nan, 0.9], "exposure": [1, 1, 10]}
    draws, mean = model.simulate(new, 20_000, 0, weights="exposure"), model.predict(new)
    assert_allclose(draws.mean(axis=1), mean, rtol=0.01)
    assert_allclose(draws.var(axis=1), mean / new["exposure"], rtol=0.05)
    assert_allclose(draws, model.simulate(new, 20_000, 0, weights=new["exposure"]))


def test_a_simultaneous_band_covers_many_new_levels_at_once():
    model = ls.GAM("y ~ s(g, bs='re')").fit(simulated(), method="REML")
    new = {"g": [f"new {i}" for i in range(30)]}
    band = model.interval(new, kind="simultaneous", seed=0)
    rng, shared = np.random.default_rng(0), np.sqrt(model.covariance[0, 0])
    own = np.sqrt(band["se"][0] ** 2 - shared**2)
    errors = rng.normal(0, shared, (5000, 1)) + rng.normal(0, own, (5000, 30))
    assert 0.94 < (np.abs(errors) < band["upper"] - band["fit"]).all(axis=1).mean() < 0.985
    one = model.interval({"g": ["new"] * 30}, kind="simultaneous", seed=0)
    assert_allclose(one["upper"], model.interval({"g": ["new"]})["upper"][0], rtol=0.03)


def test_a_simultaneous_band_does_not_depend_on_the_origin_or_units():
    data = simulated()
    bands = [ls.GAM(f).fit(data).interval(data, kind="simultaneous") for f in ("y ~ x", "I(y / 1e45) ~ I(x + 1e6)")]
    assert_allclose(*((band["upper"] - band["fit"]) / band["se"] for band in bands), rtol=0.02)


def test_new_rows_bring_their_weights_in_the_fitted_column(tmp_path):
    data = simulated() | {"w": np.full(200, 100.0)}
    model, plain = ls.GAM("y ~ s(x)").fit(data, weights="w"), ls.GAM("y ~ s(x)").fit(data)
    model.save(tmp_path / "model")
    (tmp_path / "new.csv").write_text("x,w\n0.5,100\n0.5,0\n0.5,NA\n")
    heavy = plain.interval({"x": [0.5]}, kind="prediction")["upper"][0]
    unit = model.interval({"x": [0.5]}, kind="prediction")["upper"][0]
    for fitted in (model, ls.load(tmp_path / "model")):
        for new in ({"x": [0.5] * 3, "w": [100, 0, None]}, tmp_path / "new.csv"):
            assert_allclose(fitted.interval(new, kind="prediction")["upper"], [heavy, unit, unit], rtol=1e-4)
    assert_allclose(model.interval({"x": [0.5], "w": [100]}, kind="prediction", weights=1)["upper"], unit)
    assert_allclose(model.simulate(data, 2, 0), plain.simulate(data, 2, 0), atol=1e-4)
    with pytest.raises(ls.InputError, match="'w' weighs the rows"):
        model.simulate({"x": [0.5], "w": [-1]})


def test_new_rows_bring_their_trials_in_the_counts():
    data = simulated() | {"size": np.full(200, 80)}
    model = ls.GAM("cbind(count, size - count) ~ s(x)", "binomial").fit(data)
    assert_allclose(model.simulate(data, 2, 0), model.simulate(data, 2, 0, weights=80))
    assert set(model.simulate({"x": data["x"]}, 2, 0).ravel()) == {0, 1}
