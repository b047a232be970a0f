import numpy as np
import pytest
from numpy.testing import assert_allclose

import lissom as ls
from lissom.crossval import plot_comparison


def test_differences_are_paired_by_fold(data):
    table = ls.compare({"line": "y ~ x", "curve": ls.GAM("y ~ s(x)")}, data, n_folds=5, seed=2)
    line, curve = (ls.cross_validate(f, data, n_folds=5, seed=2).cv_scores for f in ("y ~ x", "y ~ s(x)"))
    assert list(table["model"]) == ["curve", "line"]
    assert_allclose(table["difference"], [0, np.mean(line - curve)])
    assert_allclose(table["difference_se"], [0, np.std(line - curve, ddof=1) / 5**0.5])
    assert list(table["within_one_se"]) == [True, False]


def test_folds_are_shared_without_a_seed(data):
    table = ls.compare({"one": "y ~ x", "same": "y ~ x"}, data)
    assert_allclose(table["difference_se"], 0)


def test_rows_that_only_one_model_drops_are_dropped_for_all(data):
    data.loc[:9, ["w", "count"]] = 0
    data.loc[10:14, "z"] = np.nan
    with pytest.warns(ls.DataWarning, match="Dropped 5") as caught:
        table = ls.compare(["count ~ x", "count ~ z + offset(log(w))"], data, family="poisson", seed=0)
    alone = ls.cross_validate("count ~ x", data[15:], family="poisson", seed=0)
    assert table.set_index("model")["cv_score"]["count ~ x"] == pytest.approx(alone.cv_score)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("families", "metric"),
    [
        (["poisson", "negative_binomial"], "log_score"),
        ([ls.NegativeBinomial(theta=0.1), ls.NegativeBinomial(theta=3)], "log_score"),
        (["poisson", ls.Poisson("sqrt")], "deviance"),
        (["poisson", "quasi_poisson"], "deviance"),
    ],
)
def test_the_default_metric_is_one_that_all_share(data, families, metric):
    table = ls.compare(
        {j: ls.GAM("spread ~ s(x)", family) for j, family in enumerate(families)}, data, n_folds=3, seed=0
    )
    assert table["metric"][0] == metric
    if metric == "log_score":
        assert table["model"][0] == "1"


@pytest.mark.parametrize(
    ("other", "options", "named"),
    [
        ("log(spread + 1) ~ x", {}, "cannot be compared"),
        (ls.GAM("spread ~ x", "negative_binomial"), {"metric": "deviance"}, "Deviances"),
        (ls.GAM("spread ~ x", "negative_binomial"), {"weights": "w"}, "Weights mean different"),
        ("spread ~ s(g)", {}, "other: .*needs numbers"),
    ],
)
def test_unfair_comparisons_are_refused(data, other, options, named):
    with pytest.raises(ls.InputError, match=named):
        ls.compare({"first": "spread ~ x", "other": other}, data, family="poisson", **options)


def test_models_fitted_with_different_weights_are_refused(data):
    with pytest.raises(ls.InputError, match="different weights"):
        ls.compare({"plain": "y ~ x", "weighted": ls.GAM("y ~ x").fit(data, weights=data["w"])}, data)


def test_the_plot_shows_names_as_text(data):
    from matplotlib import pyplot

    table = ls.compare({r"$\bad{$": "y ~ x", "curve": "y ~ s(x)"}, data.to_dict("list"), n_folds=3, seed=0)
    figure = plot_comparison(table)
    figure.canvas.draw()
    assert_allclose(figure.axes[0].lines[0].get_xdata(), table["cv_score"])
    pyplot.close("all")
