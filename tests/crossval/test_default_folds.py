"""A model that says which rows depend on each other is cross-validated on folds that keep them together."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import lfilter

import lissom as ls


def panel(n_series, length):
    """Flat series of AR(1) noise."""
    rng = np.random.default_rng(0)
    series, t = np.divmod(np.arange(n_series * length), length)
    y = lfilter([1], [1, -0.9], rng.normal(size=(n_series, length))).ravel()
    return pd.DataFrame({"id": series, "t": t, "x": rng.uniform(size=len(t)), "y": y})


@pytest.mark.parametrize(
    ("n_series", "options", "folds"),
    [
        (1, {"correlation": ls.AR1("t")}, {"folds": "blocked", "order": "t"}),
        (4, {"correlation": ls.AR1("t", "id")}, {"folds": "blocked", "order": "t"}),
        (40, {"correlation": ls.AR1("t", "id")}, {"groups": "id"}),
        (1, {"neighbours": ("t", 3)}, {"folds": "blocked", "order": "t"}),
        (4, {"neighbours": ("t", 3, "id")}, {"folds": "blocked", "order": "t"}),
        (40, {"neighbours": ("t", 1, "id")}, {"groups": "id"}),
        (4, {"neighbours": "id"}, {"groups": "id", "n_folds": 4}),
        (10, {"neighbours": (["t", "id"], 1)}, {"folds": "spatial", "coordinates": ["t", "id"]}),
    ],
)
def test_default_folds_follow_the_dependence(n_series, options, folds):
    data, method = panel(n_series, 200 // n_series), "NCV" if "neighbours" in options else "REML"
    result = ls.cross_validate("y ~ x", data, seed=0, method=method, **options)
    assert_array_equal(result.fold_ids, ls.cross_validate("y ~ x", data, seed=0, **folds).fold_ids)


def test_a_panels_noise_is_not_ranked_as_signal():
    data = panel(4, 150)
    flat = ls.GAM("y ~ 1").fit(data, correlation=ls.AR1("t", "id"))
    models = {"flat": flat, "wiggly": "y ~ factor(id) + s(t, by=factor(id), k=30, bs='cr')"}
    assert ls.compare(models, data, n_folds=5, seed=0)["model"][0] == "flat"
    with pytest.warns(ls.DataWarning, match="Random folds leak"):
        assert ls.compare(models, data, n_folds=5, seed=0, folds="random")["model"][0] == "wiggly"


def test_a_dask_frame_gets_the_same_folds():
    data, options = panel(40, 5), {"correlation": ls.AR1("t", "id", 0.9), "n_folds": 3, "seed": 0}
    lazy, eager = (
        ls.cross_validate("y ~ x", source, **options) for source in (dd.from_pandas(data, npartitions=3), data)
    )
    assert lazy.cv_score == pytest.approx(eager.cv_score)


def test_conformal_intervals_count_each_default_group_once():
    data, options = panel(40, 5)[3:], {"correlation": ls.AR1("t", "id", 0.9), "seed": 0}
    default, given = (ls.conformal("y ~ x", data, **options, **more) for more in ({}, {"groups": "id"}))
    pd.testing.assert_frame_equal(default.interval(data), given.interval(data))


def test_random_folds_can_be_asked_for_by_name():
    data = panel(1, 53)
    named, default = (ls.cross_validate("y ~ x", data, seed=0, folds=folds) for folds in ("random", None))
    assert named.cv_score == default.cv_score
