"""Each way of refitting, against fits that really lack the held-out rows."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lissom as ls

REFITS = ["all", "smoothing", "coefficients"]


def by_hand(formula, data, fold_ids, family=None, knots=None, **options):
    predictions = np.full(len(data), np.nan)
    for fold in np.unique(fold_ids):
        model = ls.GAM(formula, family, knots=knots).fit(data[fold_ids != fold], **options)
        predictions[fold_ids == fold] = model.predict(data[fold_ids == fold])
    return predictions


def penalised_refits(model, y, matrix, fold_ids, weights=1.0, poisson=False):
    """Dense Newton iterations without each fold, under the penalty that the model's covariance implies."""
    weights = np.broadcast_to(weights, y.shape)
    information = matrix.T @ (matrix * (weights * (model.fitted_values if poisson else 1))[:, None])
    penalty = np.linalg.inv(model.covariance / model.scale) - information
    steps, converged = np.empty(len(y)), np.empty(len(y))
    for fold in np.unique(fold_ids):
        held, b = fold_ids == fold, np.array(model.coefficients)
        x, w = matrix[~held], weights[~held]
        for iteration in range(12 if poisson else 1):
            mean = np.exp(x @ b) if poisson else x @ b
            hessian = x.T @ (x * (w * (mean if poisson else 1))[:, None]) + penalty
            b = b + np.linalg.solve(hessian, x.T @ (w * (y[~held] - mean)) - penalty @ b)
            converged[held] = np.exp(matrix[held] @ b) if poisson else matrix[held] @ b
            if not iteration:
                steps[held] = converged[held]
    return steps, converged


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("y ~ s(x) + s(z, bs='cr') + g", None, {"weights": "w", "gamma": 1.4}),
        ("y ~ s(x) + s(factor(site), bs='re')", None, {"method": "REML", "select": True}),
        ("y ~ s(x)", None, {"method": "NCV", "neighbours": ("t", 2)}),
        ("answer ~ s(x, k=5) + z", "binomial", {"method": "ML"}),
        ("spread ~ s(x) + offset(log(w))", "negative_binomial", {}),
        (["y ~ s(x)", "~ z"], "gaussian_location_scale", {}),
    ],
)
def test_refitting_all_is_a_loop_of_fit_and_predict(data, formula, family, options):
    result = ls.cross_validate(formula, data, family=family, n_folds=3, seed=1, **options)
    assert_allclose(result.predictions, by_hand(formula, data, result.fold_ids, family, **options), atol=1e-5)


@pytest.mark.parametrize("formula", ["count ~ s(x) + s(z, bs='cr') + g", "count ~ te(x, z, k=4) + offset(log(w))"])
def test_warm_starts_and_threads_change_nothing(sample, monkeypatch, formula):
    data, results = sample(6000), []
    for threads in "12":
        monkeypatch.setenv("LISSOM_THREADS", threads)
        results.append(ls.cross_validate(formula, data, family="poisson", n_folds=3, seed=0))
    assert (results[0].predictions == results[1].predictions).all()
    assert_allclose(results[0].predictions, by_hand(formula, data, results[0].fold_ids, "poisson"), rtol=1e-4)


@pytest.mark.parametrize(
    ("response", "family", "n", "options"),
    [
        ("y", None, 240, {"weights": "w"}),
        ("y", None, 240, {"method": "NCV", "neighbours": "site"}),
        ("I(y + 1e9)", None, 240, {"method": "REML"}),
        ("count", "poisson", 6000, {"method": "REML"}),
        ("spread", "negative_binomial", 240, {}),
    ],
)
def test_refitting_smoothing_is_a_loop_with_given_knots(sample, response, family, n, options):
    data, formula, knots = sample(n), f"{response} ~ s(x, bs='cr', k=7) + g", {"x": np.linspace(0, 1, 7)}
    result = ls.cross_validate(
        formula, data, family=family, knots=knots, n_folds=4, refit="smoothing", seed=0, **options
    )
    assert result.exact
    assert_allclose(result.predictions, by_hand(formula, data, result.fold_ids, family, knots, **options), atol=2e-4)


@pytest.mark.parametrize(
    "folds", [{"n_folds": 4}, {"n_folds": 60}, {"n_folds": "loo"}, {"groups": "site", "n_folds": "loo"}]
)
@pytest.mark.parametrize("random", ["", "+ s(factor(site), bs='re')"])
def test_refitting_coefficients_is_exact_for_gaussian_models(data, folds, random):
    model = ls.GAM(f"y ~ s(x) + g {random}").fit(data, weights="w", method="REML")
    result = ls.cross_validate(model, data, refit="coefficients", seed=0, **folds)
    y, w = data["y"].to_numpy(), data["w"].to_numpy()
    expected, _ = penalised_refits(model, y, model.design_matrix(data), result.fold_ids, w)
    assert result.exact
    assert_allclose(result.predictions, expected, atol=1e-6)
    assert_allclose(
        result.cv_scores, np.bincount(result.fold_ids, w * (y - expected) ** 2) / result.fold_sizes, atol=1e-5
    )


@pytest.mark.parametrize("n_folds", [8, 60, "loo"])
def test_other_families_take_one_newton_step(data, n_folds):
    model = ls.GAM("count ~ s(x) + g", "poisson").fit(data, method="REML")
    result = ls.cross_validate(model, data, refit="coefficients", n_folds=n_folds, seed=0)
    y = data["count"].to_numpy()
    step, converged = penalised_refits(model, y, model.design_matrix(data), result.fold_ids, poisson=True)
    assert not result.exact
    assert_allclose(result.predictions, step, rtol=1e-5)
    assert_allclose(result.predictions, converged, rtol=0.05)


@pytest.mark.parametrize("n_folds", [8, "loo"])
def test_a_row_of_high_leverage_is_really_refitted(data, n_folds):
    data.loc[0, ["z", "count"]] = 12.0, 400
    result = ls.cross_validate("count ~ z", data, family="poisson", refit="coefficients", n_folds=n_folds, seed=0)
    refitted = ls.GAM("count ~ z", "poisson").fit(data[result.fold_ids != result.fold_ids[0]])
    assert result.predictions[0] == pytest.approx(refitted.predict(data[:1])[0], rel=1e-5)


@pytest.mark.parametrize("refit", REFITS)
@pytest.mark.parametrize("n_folds", [3, "loo"])
@pytest.mark.parametrize("level", ["_", "z"], ids=["reference level", "last level"])
def test_a_level_that_training_lacks_gets_the_average_effect(data, refit, n_folds, level):
    data = data[:60].copy()
    data.loc[5, "g"] = level
    with pytest.warns(ls.DataWarning, match=r"average effect") as caught:
        result = ls.cross_validate("y ~ x * g", data, n_folds=n_folds, seed=0, refit=refit)
    training = data[result.fold_ids != result.fold_ids[5]]
    expected = ls.GAM("y ~ x * g").fit(training).predict(training.assign(x=data["x"][5])).mean()
    assert result.predictions[5] == pytest.approx(expected)
    assert len(caught) == 1


@pytest.mark.parametrize("refit", REFITS)
def test_two_new_levels_in_one_row_and_a_smooth_by_level(data, refit):
    data["h"] = np.where(data["z"] > 0, "high", "low")
    held = data["g"] == "c"
    data.loc[held & (data["t"] % 2 == 0), "h"] = "new"
    formula, folds = "y ~ g + h + s(x, by=g, fx=TRUE, k=3, bs='cr')", np.where(held, 0, 1 + data["t"] % 2)
    knots = {"x": [0, 0.5, 1]}
    with pytest.warns(ls.DataWarning, match="g: .*h: "):
        result = ls.cross_validate(formula, data, folds=folds, refit=refit, knots=knots)
    row = data.index[data["h"] == "new"][0]
    expected = ls.GAM(formula, knots=knots).fit(data[~held]).predict(data[~held].assign(x=data["x"][row])).mean()
    assert result.predictions[row] == pytest.approx(expected)


@pytest.mark.parametrize("refit", REFITS)
def test_a_column_that_only_the_held_out_rows_vary(data, refit):
    data["spike"] = (data.index == 7) * 1e6
    result = ls.cross_validate("y ~ x + spike", data, n_folds=4, seed=0, refit=refit)
    assert_allclose(result.predictions, by_hand("y ~ x + spike", data, result.fold_ids), atol=1e-8)


@pytest.mark.parametrize("refit", REFITS)
@pytest.mark.parametrize("folds", ["blocked", "forward"])
@pytest.mark.parametrize("n_folds", [4, 40])
def test_gaps_are_left_out_of_training(data, refit, folds, n_folds):
    result = ls.cross_validate("y ~ x", data, folds=folds, order="t", gap=7, n_folds=n_folds, refit=refit)
    for fold in (0, 2, n_folds - 1):
        times = data["t"][result.fold_ids == fold]
        training = (data["t"] < times.min() - 7) | ((data["t"] > times.max() + 7) & (folds == "blocked"))
        expected = ls.GAM("y ~ x").fit(data[training]).predict(data[result.fold_ids == fold])
        assert_allclose(result.predictions[result.fold_ids == fold], expected, atol=1e-7)


@pytest.mark.parametrize("refit", REFITS[:2])
def test_an_outlier_does_not_reach_its_own_prediction(data, refit):
    before = ls.cross_validate("y ~ s(x)", data, seed=0, refit=refit)
    after = ls.cross_validate("y ~ s(x)", data.assign(y=data["y"] + 1e12 * (data.index == 3)), seed=0, refit=refit)
    held = before.fold_ids == before.fold_ids[3]
    assert_allclose(after.predictions[held], before.predictions[held], atol=1e-7)


@pytest.mark.parametrize("refit", REFITS)
def test_separation_is_reported_once(data, refit):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ls.cross_validate("I(x > 0.5) ~ x", data, family="binomial", seed=0, refit=refit)
    assert [str(warning.message)[:28] for warning in caught] == ["Separation in 10 of 10 folds"]


def test_a_fold_may_lack_a_class_of_the_response(data):
    data["answer"] = np.where(data.index < 10, "yes", "no")
    with pytest.warns(ls.ConvergenceWarning, match="1 of 3 folds"):
        result = ls.cross_validate("answer ~ 1", data, family="binomial", folds=np.arange(240) // 80)
    assert_allclose(result.predictions[[0, 100]], [0, 10 / 160], atol=1e-6)


def test_a_fold_that_cannot_be_fitted_is_named(data):
    data["dose"] = np.where(data.index < 80, data["x"], data.index % 2)
    with pytest.raises(ls.InputError, match=r"Fold 0 cannot be fitted.*poly\(dose, 3\)"):
        ls.cross_validate("y ~ poly(dose, 3)", data, folds=np.arange(240) // 80)


@pytest.mark.parametrize(
    ("refit", "n_folds"), [*((refit, 3) for refit in REFITS), ("coefficients", 40), ("coefficients", 120)]
)
@pytest.mark.parametrize(
    ("family", "usual", "rare", "named"),
    [
        ("multinomial", (0, 1), 2, "the class '2'"),
        ("binomial", (0,), 1, "a success"),
        ("binomial", (1,), 0, "a failure"),
        ("poisson", (0,), 2, "a response above zero"),
        ("tweedie", (0,), 2, "a response above zero"),
        ("hurdle_poisson", (1, 2), 0, "a count of zero"),
        ("hurdle_poisson", (0, 1), 2, "a count above 1"),
    ],
)
def test_a_fold_that_takes_every_row_of_a_kind_knows_nothing_of_it(family, usual, rare, named, refit, n_folds):
    rng = np.random.default_rng(0)
    data = {"x": np.append(0.0, rng.normal(size=119)), "y": np.append(rare, rng.choice(usual, 119))}
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = ls.cross_validate(
            "y ~ x", data, family=family, folds=np.arange(120) % n_folds, refit=refit, metric="log_score"
        )
    assert any(f"in 1 of {n_folds} folds (0): no row has {named}," in str(warning.message) for warning in caught)
    assert result.cv_scores[0] * result.fold_sizes[0] > -np.log(1e-6) + (120 // n_folds - 1) * np.log(len(usual)) - 1


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("n_folds", [4, 40, 120])
def test_a_fold_that_takes_every_event_of_a_level_is_refitted(family, n_folds):
    rows = np.arange(120)
    data = {"g": np.array(["a", "b", "c"])[rows % 3], "y": 1.0 * ((rows == 0) | ((rows % 3 > 0) & (rows % 7 < 3)))}
    with pytest.warns(ls.ConvergenceWarning, match=r"folds \(0\): some responses are predicted perfectly by g"):
        result = ls.cross_validate("y ~ g", data, family=family, folds=rows % n_folds, refit="coefficients")
    assert result.predictions[0] < 1e-6


@pytest.mark.parametrize(("refit", "n_folds"), [("smoothing", 3), ("coefficients", 3), ("coefficients", 60)])
def test_a_fold_that_takes_every_event_is_reported(refit, n_folds):
    data = {"time": np.random.default_rng(0).exponential(size=60), "event": np.arange(60) == 0}
    with pytest.warns(ls.ConvergenceWarning, match=r"folds \(0\): no row has an event"):
        ls.cross_validate(
            "Surv(time, event) ~ 1", data, family=ls.Weibull(1.0), folds=np.arange(60) % n_folds, refit=refit
        )
