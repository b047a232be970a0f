"""Each metric against its definition or scikit-learn, its direction, and what follows from held-out predictions."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn import metrics

import lissom as ls


def by_fold(result, data, score):
    return [score(data[result.fold_ids == k], result.predictions[result.fold_ids == k]) for k in range(result.n_folds)]


def pairs_in_order(lower, upper, predictions, w):
    known = (upper[:, None] < lower) | ((upper[:, None] == lower) & ((lower < upper)[:, None] | (lower < upper)))
    return np.average((np.sign(predictions - predictions[:, None]) + 1) / 2, weights=known * np.outer(w, w))


@pytest.mark.parametrize(("refit", "n_folds"), [("all", 3), ("coefficients", 30)])
@pytest.mark.parametrize(
    ("metric", "score"),
    [
        ("auc", metrics.roc_auc_score),
        ("gini", lambda *a, **k: 2 * metrics.roc_auc_score(*a, **k) - 1),
        ("concordance", metrics.roc_auc_score),
        ("brier", metrics.brier_score_loss),
    ],
)
def test_scores_of_probabilities_with_ties_and_weights(data, metric, score, refit, n_folds):
    options = {"family": "binomial", "weights": "w", "folds": "stratified", "n_folds": n_folds, "refit": refit}
    result = ls.cross_validate("answer ~ g + I(x > 0.5)", data, metric=metric, seed=0, **options)
    expected = by_fold(result, data, lambda rows, p: score(rows.answer == "yes", p, sample_weight=rows.w))
    assert_allclose(result.cv_scores, expected)
    assert result.greater_is_better == (metric != "brier")


@pytest.mark.parametrize(("refit", "n_folds"), [("all", 3), ("smoothing", 3), ("coefficients", 30)])
@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_classes_are_predicted_and_scored(data, family, refit, n_folds):
    data["grade"] = np.digitize(data.y, [0, 0.7])
    options = {"family": family, "folds": "stratified", "n_folds": n_folds, "refit": refit, "seed": 0}
    scores = {
        None: metrics.log_loss,
        "auc": lambda y, p: metrics.roc_auc_score(y, p, multi_class="ovr"),
        "brier": lambda y, p: ((p - np.eye(3)[y]) ** 2).sum(axis=1).mean(),
    }
    for metric, score in scores.items():
        result = ls.cross_validate("grade ~ x + z", data, metric=metric, **options)
        assert_allclose(result.cv_scores, by_fold(result, data, lambda rows, p, f=score: f(rows.grade, p)))
    if refit != "coefficients":
        alone = ls.GAM("grade ~ x + z", family).fit(data[result.fold_ids > 0]).predict(data[result.fold_ids == 0])
        assert_allclose(result.predictions[result.fold_ids == 0], alone, atol=1e-4)
    assert set(result.calibration()["class"]) == {"0", "1", "2"}


def test_concordance_of_censored_times(data):
    data = data.assign(time=np.ceil(3 * data.amount), seen=data.w > 1.2)
    options = {"family": "weibull", "weights": "w", "folds": "stratified", "n_folds": 3, "seed": 0}
    result = ls.cross_validate("Surv(time, seen) ~ g", data, metric="concordance", **options)

    def harrell(rows, p):
        return pairs_in_order(rows.time.to_numpy(), np.where(rows.seen, rows.time, np.inf), p, rows.w)

    assert_allclose(result.cv_scores, by_fold(result, data, harrell))


def test_gini_is_the_ratio_of_lorenz_areas(data):
    def area(y, order):
        return (y[np.argsort(-order)].cumsum() / y.sum()).sum() - (len(y) + 1) / 2

    result = ls.cross_validate("amount ~ x + z", data, metric="gini", n_folds=3, seed=0)
    expected = by_fold(result, data, lambda rows, p: area(y := rows.amount.to_numpy(), p) / area(y, y))
    assert_allclose(result.cv_scores, expected)


@pytest.mark.parametrize(
    ("response", "family", "law"),
    [
        ("y", ls.Gaussian(), lambda mu, scale: stats.norm(mu, scale**0.5)),
        ("amount", ls.Gamma("log"), lambda mu, scale: stats.gamma(1 / scale, scale=mu * scale)),
        ("count", ls.Poisson(), lambda mu, scale: stats.poisson(mu)),
    ],
)
def test_crps_and_pinball_of_the_predicted_distribution(data, response, family, law):
    def crps(y, forecast):
        if family.discrete:
            return ((forecast.cdf(k := np.arange(200)) - (y <= k)) ** 2).sum()
        below = integrate.quad(lambda t: forecast.cdf(t) ** 2, min(forecast.ppf(1e-9), y), y)[0]
        return below + integrate.quad(lambda t: forecast.sf(t) ** 2, y, np.inf)[0]

    model, test = ls.GAM(f"{response} ~ z", family).fit(data[5:]), data[:5]
    laws, folds = [law(mu, model.scale) for mu in model.predict(test)], data.index >= 5
    expected = np.mean(list(map(crps, test[response], laws)))
    assert ls.cross_validate(model, data, folds=folds, metric="crps").cv_scores[0] == pytest.approx(expected, rel=1e-4)
    expected = metrics.mean_pinball_loss(test[response], [each.ppf(0.9) for each in laws], alpha=0.9)
    assert ls.cross_validate(model, data, folds=folds, metric=("pinball", 0.9)).cv_scores[0] == pytest.approx(expected)


def test_crps_of_a_proportion_steps_by_its_trials(data):
    data = data.assign(hits=np.minimum(data["count"], 7), misses=7 - np.minimum(data["count"], 7))
    result = ls.cross_validate("cbind(hits, misses) ~ x", data, family="binomial", metric="crps", folds="g")
    gaps = stats.binom.cdf(k := np.arange(8), 7, result.predictions[:, None]) - (data.hits.to_numpy()[:, None] <= k)
    assert result.cv_score == pytest.approx((gaps**2).sum(axis=1).mean() / 7, rel=1e-5)


@pytest.mark.parametrize(
    ("response", "metric", "rises"),
    [
        ("answer", metrics.roc_auc_score, True),
        ("answer", metrics.average_precision_score, True),
        ("answer", lambda y, p: y == (p > 0.5), True),
        ("answer", metrics.log_loss, False),
        ("y", metrics.r2_score, True),
        ("y", lambda y, p: -np.abs(y - p), True),
        ("y", lambda y, p: stats.spearmanr(y, p).statistic, True),
        ("y", metrics.max_error, False),
        ("count", metrics.mean_poisson_deviance, False),
    ],
)
def test_a_functions_direction_is_found(data, response, metric, rises):
    options = {"family": {"answer": "binomial", "count": "poisson"}.get(response), "metric": metric, "n_folds": 3}
    table = ls.compare({"poor": f"{response} ~ w", "good": f"{response} ~ s(x) + z"}, data, seed=0, **options)
    assert list(table.model) == ["good", "poor"]
    assert (table.difference[1] < 0) == rises
    assert table.within_one_se[0]


def test_a_direction_can_be_stated(data):
    table = ls.compare(["y ~ w", "y ~ s(x)"], data, metric=metrics.max_error, greater_is_better=True, seed=0)
    assert table.model[0] == "y ~ w"
    assert ls.plot_comparison(table).axes[0].lines[-1].get_xdata()[0] == table.cv_score[0] - table.cv_se[0]
    pyplot.close("all")


def test_folds_without_a_score_are_left_out(data):
    data["hit"] = (data.answer == "yes") & (data.g != "a")
    with pytest.warns(ls.DataWarning, match=r"undefined in 1 of 3 folds \(0\)"):
        result = ls.cross_validate("hit ~ x", data, family="binomial", metric="auc", folds="g")
    assert result.cv_score == pytest.approx(np.average(result.cv_scores[1:], weights=result.fold_sizes[1:]))


@pytest.mark.parametrize(
    ("formula", "options", "named"),
    [
        ("y ~ x", {"metric": "auc"}, "cannot be scored by 'auc'"),
        ("g ~ x", {"metric": "mse", "family": "multinomial"}, "cannot be scored by 'mse'"),
        ("y ~ x", {"metric": "pinball"}, "needs a quantile"),
        ("y ~ x", {"metric": "mse", "greater_is_better": True}, "a function"),
        ("y ~ x", {"metric": metrics.make_scorer(metrics.r2_score)}, "failed on a fold"),
        ("y ~ x", {"metric": "gini", "n_folds": "loo", "refit": "coefficients"}, "undefined in every fold"),
    ],
)
def test_a_metric_without_meaning_is_refused(data, formula, options, named):
    with pytest.raises(ls.InputError, match=named):
        ls.cross_validate(formula, data, **options)


@pytest.mark.parametrize("options", [{"seed": 0}, {"n_folds": "loo", "refit": "coefficients"}])
def test_the_interval_of_many_rows_is_that_of_their_mean_loss(sample, options):
    data = sample(20_000)
    result = ls.cross_validate("y ~ x", data, weights="w", metric="mse", **options)
    excess = data.w * ((data.y - result.predictions) ** 2 - result.cv_score)
    expected = np.array([-1.96, 1.96]) * excess.std() / len(data) ** 0.5 / data.w.mean()
    assert_allclose(np.subtract(result.interval(), result.cv_score), expected, rtol=0.03)


def test_the_interval_of_grouped_folds_is_students(data):
    result = ls.cross_validate("y ~ x", data, groups="site", n_folds=6, seed=0)
    assert_allclose(result.interval(0.9), stats.t.interval(0.9, 5, result.cv_score, result.cv_se))


def test_calibration_bins_the_held_out_predictions(data):
    data.loc[:3, "x"] = np.nan
    with pytest.warns(ls.DataWarning, match="Dropped"):
        result = ls.cross_validate("count ~ x + z", data, family="poisson", seed=0)
    table, bins = result.calibration(4), data["count"].groupby(pd.qcut(result.predictions, 4))
    assert_allclose(table.observed, bins.mean())
    assert_allclose(table.upper - table.observed, 1.96 * bins.sem(), rtol=1e-4)
    assert_allclose(result.plot_calibration(4).axes[0].lines[0].get_xydata(), table[["predicted", "observed"]])
    pyplot.close("all")
