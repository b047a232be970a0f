"""AR(1) errors against dense generalised least squares."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import optimize, stats

import lissom as ls
from lissom.cli import main
from lissom.sklearn import GAMRegressor


def correlation_of(data, rho):
    t, series = data.t.to_numpy(), data.id.to_numpy()
    return (series[:, None] == series) * rho ** np.abs(t[:, None] - t)


@pytest.fixture(scope="module")
def data():
    """Four shuffled series with absent steps, and a factor that changes within them."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"id": np.repeat(list("abcd"), 90), "t": np.tile(np.arange(90), 4)}).sample(300, random_state=0)
    data = data.assign(x=rng.uniform(size=300), w=rng.uniform(0.5, 2, 300), g=rng.integers(40, size=300).astype(str))
    errors = np.linalg.cholesky(correlation_of(data, 0.7)) @ rng.normal(size=300) / data.w**0.5
    return data.assign(y=np.sin(6 * data.x) + rng.normal(size=40)[data.g.astype(int)] / 2 + errors).reset_index(
        drop=True
    )


def precision_of(data, rho):
    return np.linalg.inv(correlation_of(data, rho)) * np.sqrt(np.outer(data.w, data.w))


@pytest.mark.parametrize("rho", [0.7, 0.0, -0.5, 0.999])
def test_a_linear_model_is_generalised_least_squares(data, rho):
    model = ls.GAM("y ~ x + offset(w)").fit(data, weights="w", correlation=ls.AR1("t", "id", rho))
    X, y, precision = model.design_matrix(data), (data.y - data.w).to_numpy(), precision_of(data, rho)
    covariance = np.linalg.inv(X.T @ precision @ X)
    errors = y - X @ covariance @ X.T @ precision @ y
    squares = errors @ precision @ errors
    assert_allclose(model.coefficients, covariance @ X.T @ precision @ y, rtol=1e-7)
    assert_allclose(model.covariance, covariance * squares / 298, rtol=1e-7)
    law = stats.multivariate_normal(cov=np.linalg.inv(precision) * squares / 300)
    assert model.log_likelihood == pytest.approx(law.logpdf(errors))
    order = np.lexsort((data.t, data.id))
    root = np.linalg.cholesky(correlation_of(data.iloc[order], rho))
    assert_allclose(model.residuals("whitened")[order], np.linalg.solve(root, (errors * data.w**0.5)[order]), atol=1e-7)


@pytest.mark.parametrize("method", ["REML", "ML"])
def test_rho_and_a_variance_maximise_the_dense_likelihood(data, method):
    X, Z, y = np.column_stack([np.ones(300), data.x]), pd.get_dummies(data.g).to_numpy(float), data.y.to_numpy()

    def criterion(point):
        inverse = np.linalg.inv(np.linalg.inv(precision_of(data, np.tanh(point[0]))) + np.exp(point[1]) * Z @ Z.T)
        errors, n = y - X @ np.linalg.solve(X.T @ inverse @ X, X.T @ inverse @ y), 300 - 2 * (method == "REML")
        restricted = np.linalg.slogdet(X.T @ inverse @ X)[1] * (method == "REML")
        return (
            n * (np.log(2 * np.pi * (errors @ inverse @ errors) / n) + 1) - np.linalg.slogdet(inverse)[1] + restricted
        ) / 2

    best = optimize.minimize(criterion, [0.7, -1.0])
    model = ls.GAM("y ~ x + s(g, bs='re')").fit(data, method=method, weights="w", correlation=ls.AR1("t", "id"))
    assert model.correlation.rho == pytest.approx(np.tanh(best.x[0]), abs=2e-4)
    assert model.criterion == pytest.approx(best.fun, abs=1e-4)
    assert model.fit_options["correlation"].rho is None


def test_a_smooth_is_the_fit_to_whitened_rows(data):
    model = ls.GAM("y ~ s(x) + s(g, bs='re')").fit(data, weights="w", correlation=ls.AR1("t", "id", 0.7))
    X, precision, inverse = model.design_matrix(data), precision_of(data, 0.7), model.covariance / model.scale
    assert_allclose(model.coefficients, inverse @ X.T @ precision @ data.y, atol=1e-8)
    assert model.edf == pytest.approx(np.trace(inverse @ X.T @ precision @ X))


def test_nested_models_are_tested_by_their_likelihoods(data):
    plain, serial = (ls.GAM("y ~ x").fit(data, method="ML", correlation=c) for c in (None, ls.AR1("t", "id")))
    test = ls.anova(plain, serial).iloc[0]
    assert (test.df, test.statistic) == pytest.approx((1, 2 * (plain.criterion - serial.criterion)))
    with pytest.raises(ls.InputError, match="not nested"):
        ls.anova(serial, plain)


def test_gcv_estimates_rho_too(data):
    model = ls.GAM("y ~ s(x) + s(g, bs='re')").fit(data, method="GCV", weights="w", correlation=ls.AR1("t", "id"))
    assert model.correlation.rho == pytest.approx(0.7, abs=0.1)


def test_a_response_far_from_zero_keeps_its_digits(data):
    near, far = (ls.GAM("y ~ s(x)").fit(data.assign(y=data.y + c), correlation=ls.AR1("t", "id")) for c in (0, 1e8))
    assert far.correlation.rho == pytest.approx(near.correlation.rho, abs=1e-3)
    assert far.scale == pytest.approx(near.scale, rel=2e-3)


@pytest.mark.parametrize(
    "times",
    [
        np.arange(90) * 5 + 1950,
        pd.to_timedelta(np.arange(90), "h"),
        *(pd.date_range("2020-01-31", periods=90, freq=step) for step in ("D", "W", "ME", "QS", "YE", "h", "250ms")),
        pd.date_range("2020-03-01", periods=90, tz="Europe/London"),
        pd.date_range("2020-03-01", periods=90).strftime("%Y-%m-%d"),
        pd.date_range("2020", periods=90, freq="min") + pd.to_timedelta(np.arange(90) ** 2 % 997, "ms"),
    ],
)
def test_absent_steps_count_on_any_grid(data, times):
    fits = [ls.GAM("y ~ x").fit(d, correlation=ls.AR1("t", "id", 0.7)) for d in (data, data.assign(t=times[data.t]))]
    assert fits[1].criterion == pytest.approx(fits[0].criterion, rel=1e-10)


def test_other_numbers_only_order_the_rows(data):
    ranked, spread = data.assign(t=data.groupby("id").t.rank()), data.assign(t=np.sqrt(data.t))
    fits = [ls.GAM("y ~ x").fit(d, correlation=ls.AR1("t", "id", 0.7)) for d in (ranked, spread)]
    assert fits[1].criterion == pytest.approx(fits[0].criterion, rel=1e-10)


def test_rho_is_per_step_where_most_rows_are_further_apart(data):
    sparse = data[(data.t % 3 == 0) | (data.t == 1)]
    model = ls.GAM("y ~ s(x)").fit(sparse, correlation=ls.AR1("t", "id"))
    for rho in np.add(model.correlation.rho, [-0.02, 0.02]):
        assert ls.GAM("y ~ s(x)").fit(sparse, correlation=ls.AR1("t", "id", rho)).criterion > model.criterion


def test_checks_use_the_whitened_residuals(data):
    series = data.sort_values(["id", "t"])
    assert ls.GAM("y ~ s(x) + s(g, bs='re')").fit(series).check().autocorrelated
    model = ls.GAM("y ~ s(x) + s(g, bs='re')").fit(series, weights="w", correlation=ls.AR1("t", "id"))
    assert abs(model.check().autocorrelation) < 0.1
    plotted = model.plot_diagnostics().axes[0].lines[-1].get_ydata()
    assert_allclose(plotted, np.sort(model.residuals("whitened")) / model.scale**0.5, atol=1e-8)
    pyplot.close("all")


def test_the_command_files_and_scikit_learn_agree(data, tmp_path):
    model, new = ls.GAM("y ~ s(x)").fit(data, correlation=ls.AR1("t", "id")), data[["x"]]
    data.to_csv(source := tmp_path / "data.csv")
    assert main(["fit", str(source), "y ~ s(x)", "--correlation", "t,id", "--save", str(tmp_path / "model")]) == 0
    loaded = ls.load(tmp_path / "model")
    assert_allclose(loaded.interval(new), model.interval(new), rtol=1e-4)
    assert loaded.correlation.rho == pytest.approx(model.correlation.rho, abs=1e-4)
    assert f"rho {model.correlation.rho:.3f}" in str(loaded.summary())
    estimator = GAMRegressor("s(x)", correlation=ls.AR1("t", "id")).fit(data.drop(columns="y"), data.y)
    assert_allclose(estimator.predict(data.drop(columns="y")), model.predict(new))


@pytest.mark.parametrize("refit", ["all", "smoothing"])
def test_folds_fit_the_correlation_and_random_ones_warn(data, refit):
    model, held = ls.GAM("y ~ x").fit(data, correlation=ls.AR1("t", "id")), data.id == "a"
    result = ls.cross_validate(model, data, folds="id", refit=refit)
    assert_allclose(
        result.predictions[held], ls.GAM("y ~ x").fit(data[~held], **model.fit_options).predict(data[held]), atol=1e-4
    )
    with pytest.warns(ls.DataWarning, match=r"leak.*'t' and 'id'"):
        ls.cross_validate(model, data, n_folds=2, folds="random", refit=refit)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda d: ls.AR1("t", rho=1), "between -1 and 1"),
        (lambda d: ls.AR1(d.t), "names of two"),
        (lambda d: ls.GAM("y ~ x").fit(d, correlation=0.7), "AR1"),
        (lambda d: ls.GAM("y ~ x").fit(d, correlation=ls.AR1("t")), "Two rows have the same 't'"),
        (lambda d: ls.GAM("y ~ x").fit(d, correlation=ls.AR1("t", "x")), "No series has two rows"),
        (lambda d: ls.GAM("y ~ x").fit(d, correlation=ls.AR1("id")), "order in time"),
        (lambda d: ls.GAM("w ~ x", "gamma").fit(d, correlation=ls.AR1("t", "id")), "Gaussian"),
        (lambda d: ls.GAM("y ~ x").fit(d, method="NCV", correlation=ls.AR1("t", "id")), "NCV"),
        (lambda d: ls.GAM("y ~ x").fit(d, correlation=ls.AR1("t", "id")).leverage, "leverage"),
        (lambda d: ls.GAM("y ~ x").fit(d).residuals("whitened"), "AR1"),
        (
            lambda d: ls.cross_validate("y ~ x", d, folds="id", refit="coefficients", correlation=ls.AR1("t", "id")),
            "refit",
        ),
    ],
)
def test_what_has_no_meaning_is_named(data, call, named):
    with pytest.raises(ls.InputError, match=named):
        call(data)
