"""Fold rules, metrics and the result."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import model_selection

import lissom as ls


def test_default_folds_follow_the_permutation_over_usable_rows(data):
    data.loc[:4, "x"] = np.nan
    data.loc[5:8, "w"] = 0
    with pytest.warns(ls.DataWarning, match="Dropped 5") as caught:
        result = ls.cross_validate("y ~ x", data, n_folds=7, seed=4, weights="w")
    expected = np.empty(231, int)
    expected[np.random.default_rng(4).permutation(231)] = np.arange(231) * 7 // 231
    assert_array_equal(result.fold_ids, [*[-1] * 9, *expected])
    assert_array_equal(np.isnan(result.predictions), result.fold_ids < 0)
    assert result.cv_score == pytest.approx(result.cv_scores.mean())
    assert result.cv_se == pytest.approx(result.cv_scores.std(ddof=1) / 7**0.5)
    assert len(caught) == 1


@pytest.mark.parametrize("n_folds", [255, 256, 257])
def test_counts_at_the_edge_of_a_byte(sample, n_folds):
    result = ls.cross_validate("y ~ x", sample(600), n_folds=n_folds, refit="coefficients")
    assert_array_equal(np.bincount(result.fold_ids), np.bincount(np.arange(600) * n_folds // 600))


def test_repeats_do_not_shrink_the_standard_error(data):
    once, thrice = (ls.cross_validate("y ~ x", data, n_folds=5, seed=0, repeats=r) for r in (1, 3))
    assert (thrice.n_folds, thrice.repeats, len(set(thrice.cv_scores))) == (5, 3, 15)
    assert_array_equal(thrice.predictions, once.predictions)
    assert thrice.cv_se == pytest.approx(thrice.cv_scores.std(ddof=1) / 5**0.5)


def test_given_folds_are_weighted_by_size(data):
    result = ls.cross_validate("y ~ x", data, folds="g")
    assert_array_equal(result.fold_ids, data["g"].map({"a": 0, "b": 1, "c": 2}))
    assert result.cv_score == pytest.approx(np.mean((data["y"] - result.predictions) ** 2))


def test_stratified_folds_share_out_classes_and_ranges(data):
    data["rare"] = data.index < 10
    result = ls.cross_validate("rare ~ 1", data, family="binomial", folds="stratified", n_folds=5, seed=0)
    assert_array_equal(np.bincount(result.fold_ids, data["rare"]), [2] * 5)
    one, other = (ls.cross_validate("y ~ x", data, folds="stratified", n_folds=5, seed=s).fold_ids for s in (0, 1))
    assert (np.sort(one[np.argsort(data["y"])].reshape(-1, 5)) == np.arange(5)).all()
    assert (one != other).any()


@pytest.mark.parametrize("folds", [None, "stratified", model_selection.GroupKFold(4)])
def test_groups_are_never_parted(data, folds):
    result = ls.cross_validate("y ~ x", data, folds=folds, groups=data["site"].to_numpy(), n_folds=4)
    assert data.assign(fold=result.fold_ids).groupby("site")["fold"].nunique().max() == 1
    assert result.fold_ids.max() == 3


def test_rows_at_one_time_stay_together(data):
    data["year"] = np.repeat([2001, 2002, 2003, 2004], [150, 30, 30, 30])
    result = ls.cross_validate("y ~ x", data, folds="blocked", order="year", n_folds=4)
    assert_array_equal(result.fold_ids, data["year"] - 2001)


def test_forward_folds_are_those_of_scikit_learn(data):
    ours = ls.cross_validate("y ~ x", data, folds="forward", n_folds=6, gap=3)
    theirs = ls.cross_validate("y ~ x", data, folds=model_selection.TimeSeriesSplit(6, gap=3))
    assert_array_equal(ours.fold_ids, theirs.fold_ids)
    assert_allclose(ours.predictions, theirs.predictions)
    assert (ours.cv_score, ours.cv_se) == pytest.approx((theirs.cv_score, theirs.cv_se))


@pytest.mark.parametrize("refit", ["all", "smoothing", "coefficients"])
@pytest.mark.parametrize(
    "splitter",
    [
        model_selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        model_selection.ShuffleSplit(4, test_size=0.2, random_state=0),
        model_selection.ShuffleSplit(3, test_size=0.2, train_size=0.5, random_state=0),
        model_selection.PredefinedSplit(np.arange(240) % 41 - 1),
    ],
)
def test_splitters_are_followed_exactly(data, splitter, refit):
    expected = []
    for train, test in splitter.split(data):
        line = np.polyfit(data["x"][train], data["y"][train], 1)
        expected.append(np.mean((data["y"][test] - np.polyval(line, data["x"][test])) ** 2))
    assert_allclose(ls.cross_validate("y ~ x", data, folds=splitter, refit=refit).cv_scores, expected)


@pytest.mark.filterwarnings("ignore::lissom.DataWarning")
def test_a_predefined_split_counts_the_input_rows(data):
    data.loc[:6, "x"] = np.nan
    result = ls.cross_validate("y ~ x", data, folds=model_selection.PredefinedSplit(np.arange(240) % 3))
    assert_array_equal(result.fold_ids[7:], np.arange(7, 240) % 3)


@pytest.mark.parametrize(("refit", "n_folds"), [("all", 4), ("coefficients", 40)])
def test_metrics_weigh_the_rows(data, refit, n_folds):
    def absolute(y, prediction):
        return np.abs(y - prediction)

    def run(metric):
        return ls.cross_validate("y ~ x", data, weights="w", metric=metric, seed=0, refit=refit, n_folds=n_folds)

    result = run(None)
    ids, errors, w = result.fold_ids, data["y"] - result.predictions, data["w"]
    assert_allclose(result.cv_scores, np.bincount(ids, w * errors**2) / np.bincount(ids))
    assert_allclose(run("mse").cv_scores, np.bincount(ids, w * errors**2) / np.bincount(ids, w))
    for metric in ("mae", absolute):
        assert_allclose(run(metric).cv_scores, np.bincount(ids, w * abs(errors)) / np.bincount(ids, w))
    assert_allclose(run(lambda y, p: max(y - p)).cv_scores, errors.groupby(ids).max())
    assert run(absolute).metric == "absolute"


def test_log_scores_use_the_parameters_of_the_training_rows(data):
    training, test = data[data["g"] != "a"], data[data["g"] == "a"]
    normal = ls.GAM("y ~ s(x)").fit(training)
    expected = -stats.norm.logpdf(test["y"], normal.predict(test), normal.scale**0.5).mean()
    assert ls.cross_validate("y ~ s(x)", data, folds="g", metric="log_score").cv_scores[0] == pytest.approx(expected)

    counts = ls.GAM("spread ~ s(x)", "negative_binomial").fit(training, weights="w")
    theta = counts.family.theta
    losses = -stats.nbinom.logpmf(test["spread"], theta, theta / (theta + counts.predict(test)))
    result = ls.cross_validate(counts, data, folds="g")
    assert result.metric == "log_score"
    assert result.cv_scores[0] == pytest.approx(np.average(losses, weights=test["w"]))


def test_an_impossible_prediction_scores_infinity():
    data = {"x": [0, 1, 2, 3, 4, 5, 40.0], "y": [9, 8.2, 7, 6.1, 5, 4.1, 1]}
    with pytest.warns(ls.DataWarning, match="not finite in 1 of 2"):
        result = ls.cross_validate("y ~ x", data, family=ls.Gamma("identity"), folds=[0, 1, 0, 1, 0, 1, 0])
    assert result.cv_score == np.inf


def test_a_fitted_model_brings_its_options_unless_overridden(data):
    model = ls.GAM("y ~ s(x)").fit(data, method="NCV", neighbours="site", weights="w", gamma=1.5)
    for given, spelled in [({}, {"method": "NCV", "neighbours": "site"}), ({"method": "GCV"}, {"method": "GCV"})]:
        expected = ls.cross_validate("y ~ s(x)", data, folds="g", weights="w", gamma=1.5, **spelled)
        assert ls.cross_validate(model, data, folds="g", **given).cv_score == expected.cv_score


def test_the_result_prints_converts_pickles_and_plots(data):
    from matplotlib import pyplot

    result = ls.cross_validate("y ~ x", data, n_folds=5, seed=0, metric=lambda y, p: np.mean(y - p))
    assert "5 folds, 240 rows" in repr(result)
    assert json.loads(json.dumps(result.to_dict()))["cv_scores"] == result.cv_scores.tolist()
    assert_array_equal(pickle.loads(pickle.dumps(result)).predictions, result.predictions)
    assert_array_equal(result.plot().axes[0].lines[0].get_ydata(), result.cv_scores)
    pyplot.close("all")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"n_folds": 2.5}, "n_folds"),
        ({"n_folds": 241}, "usable rows, 240"),
        ({"groups": "g"}, "groups, 3"),
        ({"folds": 5}, "n_folds=5"),
        ({"folds": "sight"}, "site"),
        ({"folds": [1, 2, 3]}, "3 values"),
        ({"folds": np.zeros(240)}, "two or more labels"),
        ({"folds": "g", "groups": "site"}, "part some of the groups"),
        ({"folds": "g", "repeats": 2}, "repeats"),
        ({"folds": "forward", "gap": 10_000}, "gap=10,000 leaves fold 0"),
        ({"folds": "blocked", "order": np.arange(240) % 3}, "3 distinct"),
        ({"folds": model_selection.StratifiedKFold()}, "cannot split"),
        ({"order": "t"}, "blocked"),
        ({"seed": -1}, "seed"),
        ({"refit": "smooth"}, "smoothing"),
        ({"metric": lambda y, p: "bad"}, "must return a number"),
        ({"nfolds": 3}, "n_folds"),
    ],
)
def test_bad_options_are_named(data, options, named):
    with pytest.raises(ls.InputError, match=named):
        ls.cross_validate("y ~ x", data, **options)
