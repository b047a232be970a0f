"""What must hold of every fit: invariances, degenerate data, clear errors, threads."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from simulated import sample
from threadpoolctl import threadpool_info, threadpool_limits

import lissom as ls

DATA = sample(400)
TERMS = ["s(x) + s(z, bs='cr') + g * v", "te(x, z) + s(v, bs='ps', by=g)", "s(x, bs='cc') + s(plot, bs='re') + z"]
MODELS = [("y", "gaussian"), ("count", "poisson"), ("amount", "gamma"), ("heavy", "scaled_t")]


def rows(data, chosen):
    return {name: column[chosen] for name, column in data.items()}


def fitted(formula, data=DATA, family=None, **options):
    return ls.GAM(formula, family).fit(data, **options).fitted_values


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize(("response", "family"), MODELS)
def test_units_and_row_order_do_not_matter(response, family, terms):
    formula, order = f"{response} ~ {terms}", np.random.default_rng(0).permutation(400)
    base, factor = fitted(formula, family=family), 1 if family == "poisson" else 1e-7
    np.testing.assert_allclose(fitted(formula, rows(DATA, order), family), base[order], atol=1e-5)
    moved = {
        "x": 1.7e9 + 1e4 * DATA["x"],
        "z": 1e-9 * DATA["z"],
        "v": 1e8 + DATA["v"],
        response: factor * DATA[response],
    }
    np.testing.assert_allclose(fitted(formula, DATA | moved, family) / factor, base, atol=2e-4)


@pytest.mark.parametrize(("response", "family"), MODELS[:2])
def test_shards_and_threads_do_not_matter(response, family, monkeypatch):
    data, formula = sample(5000), f"{response} ~ s(x) + te(z, v) + g + s(plot, bs='re')"
    whole = fitted(formula, data, family)
    monkeypatch.setattr("lissom.backends.shards._SHARD_BYTES", 1)
    results = []
    for threads in "13":
        monkeypatch.setenv("LISSOM_THREADS", threads)
        results.append(fitted(formula, data, family))
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(results[0], whole, atol=1e-6)


def test_concurrent_fits_agree_and_leave_blas_as_it_was():
    data = sample(30_000)
    with threadpool_limits(2, "blas"):
        expected, before = fitted("count ~ s(x) + s(z)", data, "poisson"), threadpool_info()
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda _: fitted("count ~ s(x) + s(z)", data, "poisson"), range(4)))
        assert threadpool_info() == before
    np.testing.assert_array_equal(results, [expected] * 4)


def test_an_interrupted_fit_leaves_the_last_one_in_place(monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    model = ls.GAM("count ~ s(x)", "poisson").fit(DATA)
    monkeypatch.setattr(ls.Poisson, "loss", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(sample(100))
    assert model.n_obs == 400


def test_results_do_not_follow_later_changes_to_the_data():
    data = {name: column.copy() for name, column in DATA.items()}
    model = ls.GAM("y ~ s(x)").fit(data)
    data["x"][:], data["y"][:] = 0, 0
    np.testing.assert_allclose(model.residuals("response"), DATA["y"] - model.predict(DATA))


def test_rows_that_say_nothing_are_as_if_absent():
    exposure = np.where(np.arange(400) < 50, 0, DATA["w"])
    data = DATA | {"e": exposure, "count": DATA["count"] * (exposure > 0), "trials": DATA["trials"] * (exposure > 0)}
    data["wins"] = np.minimum(DATA["wins"], data["trials"])
    for formula, family, weights in [
        ("count ~ s(x) + offset(log(e))", "poisson", None),
        ("I(count / e) ~ s(x)", "poisson", "e"),
        ("cbind(wins, trials - wins) ~ s(x)", "binomial", None),
    ]:
        expected = fitted(formula, rows(data, slice(50, None)), family, weights=weights)
        np.testing.assert_allclose(fitted(formula, data, family, weights=weights), np.r_[[np.nan] * 50, expected])


@pytest.mark.parametrize("method", ["GCV", "REML", "ML", "NCV"])
@pytest.mark.parametrize("truth", [lambda x: 0 * x, lambda x: 1e9 + 0 * x, lambda x: 3 * x - 1])
def test_noise_free_responses(method, truth):
    model = ls.GAM("y ~ s(x) + s(z)").fit(DATA | {"y": truth(DATA["x"])}, method=method)
    assert model.converged
    np.testing.assert_allclose(model.fitted_values, truth(DATA["x"]), rtol=1e-12, atol=1e-9)


@pytest.mark.parametrize("method", ["GCV", "REML"])
@pytest.mark.parametrize("family", ["gamma", "inverse_gaussian", "quasi_poisson", "tweedie", "tw", "poisson", "nb"])
@pytest.mark.parametrize("truth", [lambda x: 3 + 0 * x, lambda x: 1 + 0 * x, lambda x: np.exp(2 * x)])
def test_noise_free_responses_under_a_log_link(method, family, truth):
    ours = fitted("y ~ s(x)", DATA | {"y": truth(DATA["x"])}, family, method=method)
    np.testing.assert_allclose(ours, truth(DATA["x"]), rtol=1e-6)


@pytest.mark.parametrize("basis", ["tp", "cr", "ps", "ts", "cs", "cc", "cp"])
@pytest.mark.parametrize("distinct", [1, 2, 3, 4])
def test_few_distinct_values_give_the_group_means(basis, distinct):
    x = np.arange(120.0) % distinct
    y = x**2 + np.random.default_rng(0).normal(0, 0.01, 120)
    np.testing.assert_allclose(fitted(f"y ~ s(x, bs='{basis}')", {"x": x, "y": y}), x**2, atol=0.01)


@pytest.mark.parametrize("terms", ["s(x)", "s(x, k=30)", "s(x, bs='ts')", "s(x) + s(x, site, bs='fs')"])
@pytest.mark.parametrize("far", [30, 999, 99_999, 1e9])
def test_a_far_outlier_leaves_the_curve_through_the_other_rows(terms, far):
    truth = np.sin(6 * DATA["x"])
    data = DATA | {"x": np.r_[far, DATA["x"][1:]], "y": truth + np.random.default_rng(1).normal(0, 0.1, 400)}
    np.testing.assert_allclose(fitted(f"y ~ {terms}", data)[1:], truth[1:], atol=0.1)


def test_a_lowered_k_is_reported_only_if_the_user_set_it():
    data = {"x": np.arange(60.0) % 5, "y": DATA["y"][:60]}
    with pytest.warns(ls.LissomWarning, match="k=8 was lowered to 5"):
        assert len(ls.GAM("y ~ s(x, k=8)").fit(data).coefficients) == 5


def test_whole_numbers_get_a_period_one_longer_than_their_range():
    month = np.arange(240.0) % 12 + 1
    model = ls.GAM("y ~ s(month, bs='cc')").fit({"month": month, "y": np.sin(np.pi * month / 6) + DATA["y"][:240] / 99})
    np.testing.assert_allclose(model.predict({"month": [12, 1, 13]}), [0, 0.5, 0.5], atol=0.02)


@pytest.mark.parametrize("n", [1, 2, 3, 12])
def test_gcv_gives_way_to_reml_rather_than_interpolate(n):
    data, formula = rows(sample(50, seed=3), slice(n)), "y ~ s(x) + s(z) + s(v) + s(w) + s(t)"
    with pytest.warns(ls.LissomWarning, match="REML was used"):
        model = ls.GAM(formula).fit(data, method="GCV")
    assert model.method == "REML"
    np.testing.assert_allclose(model.fitted_values, fitted(formula, data))


@pytest.mark.parametrize("method", ["GCV", "REML"])
@pytest.mark.parametrize(("response", "family"), [("hit", "binomial"), ("count", "poisson")])
@pytest.mark.parametrize("level", ["a", "c"])
def test_a_separated_level_warns_and_leaves_the_others_alone(response, family, method, level):
    others = DATA["g"] != level
    with pytest.warns(ls.ConvergenceWarning, match="Separation"):
        ours = fitted(f"{response} ~ x + g", DATA | {response: DATA[response] * others}, family, method=method)
    np.testing.assert_allclose(ours[others], fitted(f"{response} ~ x + g", rows(DATA, others), family), rtol=1e-5)
    assert ours[~others].max() < 1e-6


@pytest.mark.parametrize("level", "abc")
def test_a_separated_level_adds_no_noise_to_the_search(level):
    with pytest.warns(ls.ConvergenceWarning, match="Separation"):
        model = ls.GAM("count ~ s(x) + s(z) + g", "poisson").fit(DATA | {"count": DATA["count"] * (DATA["g"] != level)})
    assert np.abs(model._fit.solution.gradient).max() < 3e-6
    assert model._fit.passes < 28


def test_a_fit_that_does_not_converge_says_so(monkeypatch):
    monkeypatch.setattr("lissom.engine.search.newton.Newton._search_line", lambda *arguments: None)
    with pytest.warns(ls.ConvergenceWarning, match="did not converge"):
        assert not ls.GAM("y ~ s(x)").fit(DATA).converged


def test_a_grouped_random_effect_equals_the_dense_one(monkeypatch):
    formula, new = "count ~ s(x) + s(plot, bs='re') + s(z, plot, bs='fs', k=3)", DATA | {"plot": DATA["site"]}
    grouped = ls.GAM(formula, "poisson").fit(DATA, method="ML")
    monkeypatch.setattr("lissom.design.layout._FEWEST_GROUPED_COLUMNS", 10**9)
    dense = ls.GAM(formula, "poisson").fit(DATA, method="ML")
    for data in (DATA, new):
        np.testing.assert_allclose(grouped.interval(data)["upper"], dense.interval(data)["upper"], rtol=1e-3)


@pytest.mark.parametrize("neighbours", [None, ("t", 3), "site", "g"])
@pytest.mark.parametrize("terms", ["s(x) + z", "s(x) + s(plot, bs='re')"])
def test_ncv_is_the_loss_of_really_leaving_the_neighbours_out(terms, neighbours):
    data = rows(DATA, slice(250))
    model = ls.GAM(f"y ~ {terms}").fit(data, method="NCV", neighbours=neighbours)
    fit, y = model._fit, data["y"]
    matrix = fit.design.transform.rows(fit.design.layout.matrix(model._rows.part.variables))
    column, reach = ("t", 0) if neighbours is None else (neighbours, 0) if neighbours in data else neighbours
    positions, total = np.unique(data[column], return_inverse=True)[1], 0
    for position in np.unique(positions):
        kept, own = np.abs(positions - position) > reach, positions == position
        b = np.linalg.solve(
            matrix[kept].T @ matrix[kept] + np.diag(fit.solution.penalty.diagonal()), matrix[kept].T @ y[kept]
        )
        total += np.sum((y[own] - matrix[own] @ b) ** 2)
    assert model.criterion == pytest.approx(total, rel=1e-6)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ s(X)", {}, "Did you mean 'x'"),
        ("y ~ s(g)", {}, "'g' holds text"),
        ("y ~ s(x, bs='re')", {}, r"factor\(x\)"),
        ("y ~ s(x, z, bs='cr')", {}, "takes one variable"),
        ("y ~ s(x, bs='fs')", {}, "one factor"),
        ("y ~ te(x, z, sp=1)", {}, "sp has 1 values"),
        ("g ~ x", {}, "must be numeric"),
        ("y ~ log(count)", {}, "infinite"),
        ("y ~ x + offset(log(count))", {}, "Zero exposure"),
        ("y ~ poly(hit, 2)", {}, "distinct values"),
        ("y ~ 0", {}, "no coefficients"),
        ("~ x", {}, "no response"),
        ("y ~ s(x, k=100000)", {}, "limit"),
        ("y ~ te(x, z, v, k=40)", {}, "limit"),
        ("y ~ plot:site:g:factor(count)", {}, "limit"),
        ("y ~ x", {"weights": "z"}, "negative"),
        ("y ~ x", {"weights": np.ones(3)}, "^weights has 3 values.* 400"),
        ("y ~ x", {"weights": np.zeros(400)}, "no usable rows"),
        ("y ~ x", {"method": "RMEL"}, "REML"),
        ("y ~ x", {"gamma": 0}, "gamma"),
        ("y ~ x", {"neighbours": "site"}, "NCV"),
        ("y ~ x", {"method": "NCV", "neighbours": ("g", 1)}, "no distances"),
        ("y ~ x", {"method": "NCV", "neighbours": ("t", 1e9)}, "every row"),
    ],
)
def test_bad_input_names_its_cause(formula, options, message):
    with pytest.raises(ls.InputError, match=message):
        ls.GAM(formula).fit(DATA, **options)


@pytest.mark.parametrize("term", ["te(x, z)", "ti(z, x)", "s(x, z)", "s(z, x)", "te(x, z, v, d=c(2, 1))"])
@pytest.mark.parametrize("code", [-99999, 1e9])
def test_a_smooth_of_several_variables_refuses_a_code_for_missing(term, code):
    with pytest.raises(ls.InputError, match=re.escape(f"'x' holds {code:g}")):
        ls.GAM(f"y ~ {term}").fit(DATA | {"x": np.append(DATA["x"][1:], code)})


def test_numbers_are_not_taken_for_dates():
    days = np.datetime64("2020-01-01") + np.arange(400)
    additive, local = ls.GAM("y ~ s(day)").fit(DATA | {"day": days}), ls.LocalPolynomial().fit(days, DATA["y"])
    for call in (lambda x: additive.predict({"day": x}), lambda x: additive.effect("s(day)", x)["fit"], local.predict):
        assert np.isfinite(call(days[:2])).all()
        with pytest.raises(ls.InputError, match="fitted to dates"):
            call(np.array([43831.0]))
