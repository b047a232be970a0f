"""The families of classes, excess zeros, censored rows and skewed responses: their calculus, and their awkward data."""

import warnings
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import lissom as ls
from lissom.families import Family, Jet, as_jet, exp, log1p, pairs_of
from lissom.families.supports import UnboundedFamily

COUNTS = {"a": 5, "b": 9, "c": 3, "d": 7}
CENSORED = [ls.CensoredNormal(), ls.CensoredNormal(link="log"), ls.CensoredLogistic(), ls.Weibull()]
CLASSES = [ls.Multinomial(), ls.Multinomial(softened=True), *map(ls.Ordinal, ls.Ordinal.link_names)]
ZEROS = [ls.HurdlePoisson(), ls.ZeroInflatedPoisson(), ls.ZeroInflatedNegativeBinomial()]
SKEWED = [ls.GEV(), ls.GEV("log"), ls.SinhArcsinh()]
INF = np.inf
INTERVALS = np.array([[1, 1], [0.4, INF], [-INF, 2], [0.2, 0.9], [2, 5], [1.2, 1.2 + 1e-6], [4, 4], [7, 8]])


def example(family, n=8):
    """A fitted family, with predictors and a response."""
    rng = np.random.default_rng(0)
    family = family.for_rows("y", COUNTS) if family in CLASSES else family
    family = family.with_shape([0.3, -0.4][: family.n_shape])
    eta = list(rng.uniform(-0.3, 0.9, (family.n_predictors, n)))
    return family, eta, family.sample(rng, None, eta, 1.0)


def assert_derivatives(function, point, highest):
    for order in range(1, highest + 1):
        jet = as_jet(function(Jet.variables(point, order)))
        assert_allclose(jet.value, function(point), rtol=1e-11, atol=1e-14)
        for last, *others in combinations_with_replacement(range(len(point)), order):
            moved = ([x + h * (i == last) for i, x in enumerate(point)] for h in (1e-5, -1e-5))
            up, down = (as_jet(function(Jet.variables(at, order - 1))).derivative(*others) for at in moved)
            assert_allclose(jet.derivative(last, *others), (up - down) / 2e-5, rtol=2e-6, atol=1e-6)


@pytest.mark.parametrize("stated", CENSORED + CLASSES + ZEROS + SKEWED, ids=repr)
def test_derivatives_match_finite_differences(stated):
    (family, eta, y), w = example(stated), np.arange(1.0, 9)
    y, k = INTERVALS if stated in CENSORED else y, family.n_predictors
    if stated in SKEWED:  # a form beyond its range, and GEV's xi at zero
        eta[2][:2], y[:2] = (4.2, np.log(2)), 2.5
    assert_derivatives(lambda v: family.loss(y, w, v[:k], v[k:]), [*eta, *family.shape], 3)
    assert_derivatives(lambda v: family.normaliser(y, w, 0.0, v), list(family.shape), 3)
    eta = [predictor[2:] for predictor in eta]
    for mean in range(len(family.classes) or 1):
        assert_derivatives(lambda v, m=mean: family.linked_means(v[:k], v[k:])[m], [*eta, *family.shape], 1)


@pytest.mark.parametrize("stated", CENSORED + CLASSES + ZEROS + SKEWED, ids=repr)
def test_the_density_the_cdf_and_the_moments_agree(stated):
    family, eta, _ = example(stated, 1)
    t = np.linspace(-14, 14, 6001)
    q = 1 / (1 + np.exp(-2 * t))
    y = np.arange(len(family.classes) or 200.0) * 1.0 if family.discrete else family.quantile(q, None, eta, 1.0)
    eta = [np.full(len(y), predictor[0]) for predictor in eta]
    density = np.exp(family.log_density(np.c_[y, y] if stated in CENSORED else y, None, eta, 1.0))
    cdf = family.cdf(y, None, eta, 1.0)
    if family.discrete:
        mass = density
        assert_allclose(cdf, mass.cumsum(), atol=1e-12)
        assert_allclose(family.quantile((cdf - mass / 2), None, eta, 1.0)[:4], y[:4])
    else:
        mass = q * (1 - q) / np.sum(q * (1 - q))
        assert_allclose(cdf, q, atol=1e-10)
        assert_allclose((density * np.gradient(y, t))[1000:-1000], 2 * (q * (1 - q))[1000:-1000], rtol=1e-4)
    assert_allclose(family.mean(eta)[0], mass if family.classes else mass @ y, rtol=1e-6)
    if not family.classes:
        assert_allclose(family.variance(None, eta, 1.0)[0], mass @ (y - mass @ y) ** 2, rtol=1e-4)
    if family.has_information:  # exact for the counts, and from a table for the others
        curvatures, information = (
            family.curvatures(y, None, eta, family.shape),
            family.information(None, eta, family.shape),
        )
        expected = np.array([np.sum(mass * curvatures[pair]) for pair in pairs_of(len(eta))])
        found = np.array([information[pair][0] for pair in pairs_of(len(eta))])
        assert_allclose(found, expected, atol=1e-9 if family.discrete else 0.12 * np.abs(expected).max())


def test_distributions_match_scipy():
    y, eta = np.array([0.3, 1.0, 4.0]), [np.full(3, 0.5), np.full(3, 0.2), np.full(3, 1.5)]
    xi = 1.5 / (1 + np.exp(-1.5)) - 1
    assert_allclose(ls.GEV().log_density(y, None, eta, 1.0), stats.genextreme(-xi, 0.5, np.exp(0.2)).logpdf(y))
    assert ls.GEV().log_density(y - 20, None, eta, 1.0).tolist() == [-INF] * 3
    assert ls.GEV().cdf(y - 20, None, eta, 1.0).tolist() == [0] * 3
    weibull = stats.weibull_min(1.7, scale=np.exp(0.5))
    assert_allclose(
        ls.Weibull(1.7).log_density(np.c_[y, 2 * y], None, eta[:1], 1.0), np.log(weibull.sf(y) - weibull.sf(2 * y))
    )
    far = np.array([[40.0, 41], [-41, -40]])
    assert_allclose(ls.CensoredNormal(1).log_density(far, None, [np.zeros(2)], 1.0), stats.norm.logsf(40))


@pytest.mark.parametrize("stated", [*CENSORED, *ZEROS, ls.GEV()], ids=repr)
def test_the_deviance_is_zero_at_the_best_predictors(stated):
    family, eta, _ = example(stated, 1)
    y = np.array([[0.5, 2.0]]) if stated in CENSORED else np.array([3.0])
    first = np.linspace(-1, 4, 5001)
    others = [np.full(5001, {ls.HurdlePoisson(): 9.0, ls.GEV(): 0.5}.get(stated, -30.0))] * (len(eta) - 1)
    deviance = family.unit_deviance(y.repeat(5001, axis=0), None, [first, *others])
    assert np.nanmin(deviance) < 1e-5
    assert np.count_nonzero(deviance == 0) <= 1


# Fits


def test_classes_keep_their_labels_and_the_table_has_a_row_for_each(rows):
    names = np.array(["cat", "ant", "bee"])
    for response, classes in (rows.kind + 7, [7, 8, 9]), (names[rows.kind.astype(int)], ["ant", "bee", "cat"]):
        model = ls.GAM("y ~ x", "multinom").fit(data := rows.assign(y=response))
        new = data[10:13].assign(x=[0.2, np.nan, 0.9])
        table, draws = model.interval(new), model.simulate(new, 4000, seed=0)
        assert model.classes.tolist() == classes
        assert (table["class"].tolist(), table.index.tolist()) == (classes * 3, [10] * 3 + [11] * 3 + [12] * 3)
        assert_allclose(table["fit"], model.predict(new).ravel())
        assert_allclose([np.mean(draws[0] == label) for label in classes], table["fit"][:3], atol=0.03)
        assert pd.isna(draws[1]).all()


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_two_classes_are_the_binomial_model(family, rows):
    model, binomial = (ls.GAM("kind > 0 ~ s(x) + z", each).fit(rows) for each in (family, "binomial"))
    assert model.classes.tolist() == [False, True]
    assert_allclose(model.interval(rows)[1::2].iloc[:, 1:], binomial.interval(rows), atol=1e-5)
    assert model.summary().deviance_explained == pytest.approx(binomial.summary().deviance_explained)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_the_null_deviance_is_that_of_the_shares_of_the_classes(family, rows):
    totals = rows.groupby("grade").w.sum()
    summary = ls.GAM("grade ~ s(x)", family).fit(rows, weights="w").summary()
    assert summary.null_deviance == pytest.approx(-2 * totals @ np.log(totals / totals.sum()))


def test_a_fitted_family_learns_the_classes_of_other_rows(rows):
    for family in "multinomial", "ordinal":
        again = ls.GAM("kind ~ x", ls.GAM("grade ~ x", family).fit(rows).family).fit(rows)
        assert_allclose(again.predict(rows), ls.GAM("kind ~ x", family).fit(rows).predict(rows))


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_a_class_that_the_data_lack_is_named_and_left_out(family, rows):
    with pytest.warns(ls.DataWarning, match="has the class '9'"):
        model = ls.GAM("factor(grade, levels=c(1, 2, 9, 3, 4)) ~ x", family).fit(rows)
    assert_allclose(model.predict(rows), ls.GAM("grade ~ x", family).fit(rows).predict(rows))


@pytest.mark.parametrize("refit", ["all", "smoothing", "coefficients"])
@pytest.mark.parametrize(
    ("family", "rare"), [("multinomial", 0), ("multinomial", 9), *(("ordinal", k) for k in (0, 5, 9))]
)
def test_a_class_that_a_fold_lacks_keeps_its_column(family, rare, refit, rows):
    data = rows.assign(y=np.where(rows.index == 0, rare, 2 * rows.grade))
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = ls.cross_validate("y ~ x + z", data, family=family, folds=rows.index % 2, refit=refit)
    rest = ls.cross_validate("y ~ x + z", data[1:], family=family, folds=rows.index[1:] % 2)
    assert result.predictions[0, np.searchsorted([2, 4, 6, 8], rare)] < 1e-5
    assert any(f"rules out ('{rare}')" in str(warning.message) for warning in caught)
    assert np.isfinite(result.cv_score)
    others = np.delete(result.predictions[2::2], np.searchsorted([2, 4, 6, 8], rare), axis=1)
    # Given that it is not the rare one, a row's class is predicted as if that class had never been.
    assert_allclose(others / others.sum(axis=1, keepdims=True), rest.predictions[1::2], atol=0.02)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_separated_classes_get_a_finite_fit_and_a_warning(family, rows):
    classes = np.digitize(rows.z, [-0.505, 0.505])
    with pytest.warns(ls.ConvergenceWarning, match="Separation.* by z"):
        model = ls.GAM("y ~ z + x", family).fit(rows.assign(y=classes))
    assert (model.predict(rows).argmax(axis=1) == classes).all()
    assert np.isfinite(model.interval(rows).iloc[:, 1:]).all(axis=None)


def test_rows_that_come_class_by_class_are_not_called_autocorrelated(rows):
    model = ls.GAM("kind ~ x", "multinomial").fit(rows.sort_values("kind", key=lambda kind: (kind + 1) % 3))
    assert "sorted" in str(model.check())


def test_formulas_that_are_left_out_are_constants(rows):
    short, whole = (ls.GAM(f, "gev").fit(rows) for f in ("peak ~ x", ["peak ~ x", "~ 1", "~ 1"]))
    assert short.formula == "peak ~ x"
    assert_allclose(short.coefficients, whole.coefficients)


def test_counts_without_extra_zeros_get_the_poisson_fit():
    rng = np.random.default_rng(1)
    data = {"x": (x := rng.uniform(size=400)), "y": rng.binomial(6, 0.2 + 0.4 * x)}
    model = ls.GAM("y ~ x", "zero_inflated_poisson").fit(data)
    assert_allclose(
        model.interval(data)["upper"], ls.GAM("y ~ x", "poisson").fit(data).interval(data)["upper"], rtol=1e-3
    )
    assert_allclose(model.posterior(data, 2000, seed=0).std(axis=1), model.interval(data)["se"], rtol=0.1)


@pytest.mark.parametrize("seed", [3, 9, 25])
def test_a_barely_known_skewness_leaves_normal_rows_their_intervals_and_draws(seed):
    rng = np.random.default_rng(seed)
    x, z = rng.random((2, 60))
    data = {"x": x, "z": z, "y": 2 + np.sin(5 * x) + rng.normal(0, 0.5, 60)}
    model = ls.GAM("y ~ s(x) + s(z)", "sinh_arcsinh").fit(data)
    band = model.interval(data, kind="prediction")
    assert_allclose(band["upper"] - band["lower"], 2 * 1.96 * 0.5, rtol=0.4)
    assert_allclose(model.posterior(data, 2000, seed=0).std(axis=1), model.interval(data)["se"], rtol=0.1)


@pytest.mark.parametrize("seed", range(8))
def test_reml_finds_the_share_of_extra_zeros_that_the_likelihood_does(seed):
    """Overdispersion can stand in for them, and REML must not favour it for their lack of information at zero."""
    rng = np.random.default_rng(seed)
    y = rng.negative_binomial(1, 1 / 3, 500) * (rng.uniform(size=500) > 0.2)

    def loss(at):
        mean, theta, extra = at
        return -np.log(extra * (y == 0) + (1 - extra) * stats.nbinom.pmf(y, theta, theta / (theta + mean))).sum()

    best = optimize.minimize(loss, [2, 1, 0.2], bounds=[(0.1, 9), (0.1, 9), (0, 0.9)]).x
    model = ls.GAM("y ~ 1", "zinb").fit({"y": y})
    assert model.converged
    assert model.predict_parameters({"y": [0]})["extra_zero"] == pytest.approx(best[2], abs=0.04)


@pytest.mark.parametrize("family", ["zero_inflated_poisson", "zinb"])
@pytest.mark.parametrize("seed", range(3))
def test_counts_that_are_nearly_all_zero(family, seed):
    rng = np.random.default_rng(seed)
    y = rng.poisson(8, 400) * (np.arange(400) < 12)
    model = ls.GAM("y ~ x", family).fit({"x": rng.uniform(size=400), "y": y})
    assert model.predict_parameters({"x": [0.5]})["extra_zero"] == pytest.approx(0.97, abs=1e-3)


def test_a_response_that_is_never_censored_is_gaussian(rows):
    censored, plain = (ls.GAM("peak ~ s(x)", family).fit(rows) for family in ("censored_normal", "gaussian"))
    assert_allclose(censored.predict(rows), plain.predict(rows), atol=1e-4)
    assert censored.family.sigma**2 == pytest.approx(plain.scale, rel=1e-4)


def test_an_interval_is_missing_only_if_both_its_ends_are(rows):
    formula = "Surv(low, high, type='interval2') ~ x"
    data = rows.assign(low=rows.low.fillna(-INF).mask(rows.index < 2), high=rows.high.mask(rows.index < 2))
    with pytest.warns(ls.DataWarning, match="Dropped 2 of 300"):
        model = ls.GAM(formula, "censored_normal").fit(data)
    assert_allclose(model.coefficients, ls.GAM(formula, "censored_normal").fit(rows[2:]).coefficients)


def test_a_time_that_is_censored_at_zero_says_nothing(rows):
    data = pd.concat([rows, rows[:5].assign(time=0, died=0)])
    with_zeros, without = (ls.GAM("Surv(time, died) ~ x", "weibull").fit(each) for each in (data, rows))
    assert_allclose(with_zeros.coefficients, without.coefficients, atol=1e-6)
    assert with_zeros.survival(rows[:1], [-1, 0, 1e9]).tolist() == [[1, 1, 0]]
    assert np.isfinite(with_zeros.residuals("response")).all()
    assert with_zeros.summary().deviance_explained == pytest.approx(without.summary().deviance_explained)


@pytest.mark.parametrize("family", ["weibull", "censored_logistic", "gev", "sinh_arcsinh"])
@pytest.mark.parametrize("unit", [1e-8, 1e9])
def test_units_do_not_matter(family, unit, rows):
    formula = ["peak ~ s(x)", "~ z"] if family in ("gev", "sinh_arcsinh") else "Surv(time, died) ~ s(x)"
    fits = [ls.GAM(formula, family).fit(rows.assign(peak=rows.peak * u, time=rows.time * u)) for u in (1, unit)]
    assert_allclose(fits[1].interval(rows) / unit, fits[0].interval(rows), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("formula", "family"),
    [(["count ~ z", "~ x"], "hurdle_poisson"), ("Surv(time, died) ~ x + z", "weibull"), (["peak ~ x", "~ z"], "gev"),
     (["skewed ~ s(x)", "~ z"], "sinh_arcsinh")],
)  # fmt: skip
def test_a_prediction_interval_is_that_of_simulated_posterior_draws(formula, family, rows):
    model, rng = ls.GAM(formula, family).fit(rows[:120]), np.random.default_rng(0)
    new, fit = rows[:1], model._fit
    draws = rng.multivariate_normal(model.coefficients, model.covariance, 40_000) * model.design_matrix(new)
    owners = np.concatenate([[term.predictor] * len(term.indices) for term in fit.design.terms])
    eta = [draws[:, owners == k].sum(axis=1) for k in range(model.family.n_predictors)]
    [[lower, upper]] = model.interval(new, kind="prediction", level=0.9)[["lower", "upper"]].to_numpy()
    for end, share in (lower, 0.05), (upper, 0.95):
        below, at = (each.mean() for each in model.family.cdf_range(np.full(40_000, end), None, eta, 1.0))
        assert below - 0.004 < share < at + 0.004


def test_a_simultaneous_band_of_a_joint_mean(rows):
    """With two classes the probabilities mirror each other, so the band is the binomial model's."""
    grid = {"x": np.linspace(0, 1, 40)}
    ours, theirs = (ls.GAM("kind > 0 ~ s(x)", family).fit(rows) for family in ("multinomial", "binomial"))
    found, expected = (model.interval(grid, kind="simultaneous", seed=0)["upper"] for model in (ours, theirs))
    assert_allclose(found[1::2], expected, atol=0.006)
    assert (found > ours.interval(grid)["upper"] + 0.006).all()


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("Surv(time, died < 0) ~ x", "weibull", "Every row .* censored on the right"),
        ("Surv(time, died < 0, type='left') ~ x", "cnorm", "censored on the left"),
        ("Surv(time - 1, died) ~ x", "weibull", "a time above zero.* holds -"),
        ("Surv(high, low, type='interval2') ~ x", "clog", "interval is reversed"),
        ("Surv(time, died + 1) ~ x", "weibull", "holds 2. Write a comparison"),
        ("Surv(x, time, died) ~ z", "weibull", "time of entry"),
        ("Surv(time, died, type='middle') ~ z", "weibull", "Unknown type of censoring"),
        ("Surv(time, died) ~ x", "gaussian", "takes a plain response"),
        ("time ~ Surv(x, died)", "weibull", "only be the whole response"),
        ("x ~ z", "ordinal", "factor or whole numbers"),
        ("label ~ z", "ordinal", "does not say how its classes are ordered"),
        ("0 * kind ~ z", "multinomial", "only the class '0'"),
        ("factor(x) ~ z", "multinomial", "over the limit of 30"),
        (["grade ~ z", "~ x"], "multinomial", r"after the first \(2, 3, 4\), not 2"),
        ("kind ~ z + offset(x)", "multinomial", "offset cannot serve every class"),
        (["count ~ z", "~ x", "~ 1"], "hurdle_poisson", "2 formulas, for rate, presence, not 3"),
        ("x ~ z", "zero_inflated_poisson", "a whole number"),
        ("0 * x ~ z", "zinb", "Every count is zero"),
        ("Surv(0 * x + 2, died) ~ z", "cnorm", "same value or limit, 2"),
        ("0 * x ~ z", "gev", "no spread"),
    ],
)
def test_bad_responses_are_named(formula, family, message, rows):
    with pytest.raises(ls.LissomError, match=message):
        ls.GAM(formula, family).fit(rows.assign(label=np.where(rows.x > 0.5, "high", "low")))


def test_questions_without_a_meaning_are_refused(rows):
    classes, plain = ls.GAM("kind ~ x", "multinomial").fit(rows), ls.GAM("peak ~ x").fit(rows)
    for ask, message in [
        (lambda: classes.quantiles(rows, 0.5), "without an order"),
        (lambda: classes.interval(rows, kind="prediction"), "no prediction interval"),
        (lambda: plain.survival(rows, 1), "no survival curves"),
        (lambda: plain.classes, "has no classes"),
        (lambda: plain.quantiles(rows, [0.5, 1]), "between 0 and 1"),
    ]:
        with pytest.raises(ls.InputError, match=message):
            ask()


# A family of one's own


class Cauchy(UnboundedFamily):
    """A loss that is not convex, with neither an information nor a distribution."""

    name = "test_cauchy"
    known_scale = True
    predictor_names = ("mu", "sigma")
    other_links = ls.GaussianLocationScale.other_links

    def loss(self, y, w, eta, shape):
        return log1p(((y - eta[0]) * exp(-eta[1])) ** 2) + eta[1]

    def start(self, y, w, mean, sd):
        return [np.full(len(y), mean), np.full(len(y), np.log(sd))]


def test_a_family_needs_only_a_loss_and_a_start(rows):
    model = ls.GAM("peak ~ 1", Cauchy()).fit(rows)
    location, spread = stats.cauchy.fit(rows.peak)
    assert isinstance(model.family, Family)
    assert_allclose(model.coefficients, [location, np.log(spread)], atol=1e-3)
    assert ls.GAM(["peak ~ s(x)", "~ z"], Cauchy()).fit(rows).converged
    with pytest.raises(ls.InputError, match="does not describe the whole distribution"):
        model.simulate(rows)


# Tweedie's weights


@pytest.fixture(scope="module")
def policies():
    """Pure premiums with p = 1.5 and a scale of 8 at unit exposure."""
    rng = np.random.default_rng(0)
    x, years = rng.uniform(size=3000), rng.uniform(0.05, 2, 3000)
    root = np.sqrt(20 * np.exp(x))
    return {"x": x, "years": years, "y": rng.gamma(rng.poisson(years * root / 4), 4 * root) / years}


@pytest.mark.parametrize(("p", "method"), [(None, "REML"), (1.5, "REML"), (1.5, "GCV"), (1.5, "NCV")])
def test_a_tweedie_weight_is_an_exposure(p, method, policies):
    model = ls.GAM("y ~ s(x)", ls.Tweedie(p)).fit(policies, weights="years", method=method)
    assert model.predict_parameters(policies)["scale"][0] == pytest.approx(8, rel=0.06)
    is_short, draws = policies["years"] < 0.5, model.simulate(policies, 20, seed=0)
    for chosen in is_short, ~is_short:
        assert np.mean(draws[chosen] == 0) == pytest.approx(np.mean(policies["y"][chosen] == 0), abs=0.03)


def test_a_tweedie_weight_may_count_copies(policies):
    data = pd.DataFrame(policies)[:400].assign(copies=np.arange(400) % 3 + 1)
    weighted = ls.GAM("y ~ x", ls.Tweedie(None, exposure=False)).fit(data, weights="copies", method="ML")
    repeated = ls.GAM("y ~ x", ls.Tweedie(None)).fit(data.loc[data.index.repeat(data.copies)], method="ML")
    assert (weighted.family.p, weighted.scale) == pytest.approx((repeated.family.p, repeated.scale), rel=1e-4)


@pytest.mark.parametrize("method", ["REML", "GCV"])
def test_a_fixed_power_gives_the_distribution_of_an_estimated_one(method, rows):
    data = rows.assign(y=np.exp(rows.peak / 1.5) * rows.died)  # whose Pearson scale is far from the likelihood's
    free = ls.GAM("y ~ z", "tw").fit(data)
    fixed = ls.GAM("y ~ z", ls.Tweedie(free.family.p)).fit(data, method=method)
    assert fixed.scale > 1.5 * free.scale
    assert_allclose(fixed.quantiles(data, [0.6, 0.95]), free.quantiles(data, [0.6, 0.95]), rtol=0.01)
    scores = [ls.cross_validate(model, data, metric="log_score", n_folds=3, seed=0).cv_score for model in (fixed, free)]
    assert scores[0] == pytest.approx(scores[1], abs=0.02)


def test_a_version_1_file_keeps_weights_that_count_copies():
    """The limits are those that release 0.1.0 gave for this weighted fit with p estimated."""
    model = ls.load(Path(__file__).with_name("tweedie_version_1.lissom"))
    assert not model.family.exposure
    assert_allclose(model.interval({"x": [0.2, 0.8], "w": [1, 3]}, kind="prediction")["upper"], [9.2571007, 12.9656109])


def test_cut_points_move_with_the_coefficients():
    """In turns, they would take twice the passes."""
    rng = np.random.default_rng(0)
    x = rng.uniform(size=3000)
    grade = np.digitize(3 * np.sin(6 * x) + rng.logistic(size=3000), np.linspace(-3, 3, 6))
    assert ls.GAM("grade ~ s(x)", "ordinal").fit({"x": x, "grade": grade}).passes <= 14


def test_a_response_far_below_the_others_does_not_derail_the_first_step():
    """Under the Gumbel distribution that the fit starts from, its pull on xi is enormous."""
    rng = np.random.default_rng(0)
    x = rng.uniform(size=200)
    y = np.append(-40.0, x[1:] + 0.1 * rng.gumbel(size=199))
    model = ls.GAM(["y ~ s(x, k=5)", "~ x"], "gev").fit({"x": x, "y": y})
    assert model.converged
    assert model.log_likelihood > ls.GAM("y ~ x").fit({"x": x, "y": y}).log_likelihood + 100


@pytest.mark.parametrize("family", ["zero_inflated_poisson", "zinb"])
def test_a_zero_inflated_model_of_counts_without_zeros_says_so(rows, family):
    with pytest.warns(ls.ConvergenceWarning, match="no row has a count of zero"):
        ls.GAM("grade ~ x", family).fit(rows)


def test_a_hurdle_model_of_counts_without_zeros_says_so(rows):
    with pytest.warns(ls.ConvergenceWarning, match="no row has a count of zero"):
        model = ls.GAM(["grade ~ x", "~ z"], "hurdle_poisson").fit(rows)
    assert model.fitted_values.mean() == pytest.approx(rows.grade.mean())
