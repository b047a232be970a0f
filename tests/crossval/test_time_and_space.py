"""Folds that follow time or place never train on what they must not see."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import lissom as ls


@pytest.fixture
def panel():
    """Twelve sites on each of thirty days, sorted by site."""
    rng, t = np.random.default_rng(0), np.tile(np.arange(30), 12)
    day = pd.Timestamp("2019-12-20") + pd.to_timedelta(t, "D")
    return pd.DataFrame({"site": np.repeat(np.arange(12), 30), "t": t, "day": day, "y": rng.normal(size=360)})


def training_rows(data, **options):
    """The folds, and each fold's training rows: those whose response moves its mean."""
    marks = np.eye(len(data))
    ids = ls.cross_validate("y ~ 1", data, **options).fold_ids
    firsts = [np.flatnonzero(ids == k)[0] for k in range(ids.max() + 1)]
    means = [
        ls.cross_validate("y ~ 1", data.assign(y=mark), refit="smoothing", **options).predictions for mark in marks
    ]
    return ids, np.transpose(means)[firsts] > 1e-9


@pytest.mark.parametrize(
    "spell",
    [
        lambda d: d.day.dt.strftime("%Y-%m-%d"),
        lambda d: d.t.astype(str),
        lambda d: "day " + d.t.astype(str),
        lambda d: (2000 + d.t // 12).astype(str) + "M" + (d.t % 12 + 1).astype(str),
        lambda d: pd.Categorical(text := d.day.dt.strftime("%d %b"), text.unique(), ordered=True),
    ],
)
def test_text_is_ordered_by_what_it_spells(panel, spell):
    ours, true = (ls.cross_validate("y ~ 1", panel, folds="forward", order=o).fold_ids for o in (spell(panel), "t"))
    assert_array_equal(ours, true)


@pytest.mark.parametrize("form", ["%m/%d/%Y", "%d%m%Y", "%m%d%Y"])
@pytest.mark.parametrize("kind", [str, "category"])
def test_text_of_unknown_order_is_refused(panel, kind, form):
    with pytest.raises(ls.InputError, match="order in time is not known"):
        ls.cross_validate("y ~ 1", panel, folds="blocked", order=panel.day.dt.strftime(form).astype(kind))


def test_rows_that_do_not_follow_their_dates_need_an_order(panel):
    newest_first = panel.sort_values("day", ascending=False)
    for data, folds in [(panel, "forward"), (panel, "blocked"), (newest_first, "forward")]:
        with pytest.raises(ls.InputError, match="Pass order='day'"):
            ls.cross_validate("y ~ day", data, folds=folds)
    assert ls.cross_validate("y ~ day", newest_first, folds="blocked").n_folds == 10


@pytest.mark.parametrize("gap", [3, "3 days", "72h", timedelta(days=3.5), pd.Timedelta("3D"), np.timedelta64(3, "D")])
def test_a_panel_is_cut_at_the_same_times_with_a_gap_in_time(panel, gap):
    result = ls.cross_validate("y ~ 1", panel, folds="forward", order=panel.day, n_folds=2, gap=gap)
    assert_array_equal(result.fold_ids, panel.t // 10 - 1)
    assert_allclose(result.predictions[[10, 20]], [panel.y[panel.t < end].mean() for end in (7, 17)])
    elapsed = ls.cross_validate("y ~ 1", panel, folds="forward", order=panel.day - panel.day[0], n_folds=2, gap=gap)
    assert elapsed.cv_score == result.cv_score


@pytest.mark.parametrize("folds", ["forward", "blocked"])
def test_groups_that_overlap_leak_neither_times_nor_groups(panel, folds):
    data = panel[(panel.t % 5 == 0) & (panel.site < 8)].reset_index(drop=True)
    ids, trained = training_rows(data, folds=folds, order="day", groups="site", n_folds=2, gap=1, seed=0)
    for fold, train in enumerate(trained):
        test = data[ids == fold]
        apart = (data.t < test.t.min() - 5) | ((folds == "blocked") & (data.t > test.t.max() + 5))
        assert test.site.nunique() == 4
        assert_array_equal(train, apart & ~data.site.isin(test.site))


def test_groups_that_follow_one_another_are_tested_whole(panel):
    groups = np.repeat(np.arange(8), [20, 70, 45, 45, 10, 80, 50, 40])
    ids = ls.cross_validate("y ~ 1", panel, folds="blocked", groups=groups, n_folds=4).fold_ids
    assert_array_equal(ids, groups // 2)


@pytest.mark.parametrize("groups", [None, "site"])
def test_spatial_folds_train_on_all_rows_beyond_the_gap(groups):
    rng = np.random.default_rng(0)
    places = rng.uniform(size=(15, 2)).repeat(3, axis=0) + rng.normal(0, 0.05, (45, 2)) + 5e6
    data = pd.DataFrame(places, columns=["e", "n"]).assign(y=0.0, site=np.arange(45) // 3)
    options = {"folds": "spatial", "coordinates": ["e", "n"], "n_folds": 3, "seed": 0, "groups": groups}
    ids, trained = training_rows(data, gap=0.15, **options)
    for fold, train in enumerate(trained):
        assert_array_equal(train, cdist(places, places[ids == fold]).min(axis=1) > 0.15)
    assert_array_equal(ls.cross_validate("y ~ 1", data[::-1], **options).fold_ids[::-1], ids)
    assert data.groupby(ids)[["e", "n"]].var().sum(axis=1).mean() < 0.6 * places.var(axis=0).sum()
    assert groups is None or (np.ptp(ids.reshape(15, 3), axis=1) == 0).all()


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
@pytest.mark.parametrize("option", ["groups", "folds"])
def test_long_identifiers_stay_apart(panel, table, option):
    columns = {"y": panel.y.to_numpy(), "id": 10**18 + panel.site.to_numpy()}
    for given in ("id", columns["id"], columns["id"].tolist()):
        result = ls.cross_validate("y ~ 1", table(columns), n_folds=12, seed=0, **{option: given})
        assert_array_equal(
            result.fold_ids, ls.cross_validate("y ~ 1", panel, n_folds=12, seed=0, **{option: "site"}).fold_ids
        )


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"groups": 1e18 + np.arange(360.0)}, "beyond 2"),
        ({"folds": "forward", "order": "t", "gap": "2d"}, "must hold dates"),
        ({"folds": "forward", "order": "day", "gap": "soon"}, "duration"),
        ({"folds": "forward", "order": "day", "gap": np.timedelta64(-1, "D")}, "duration"),
        ({"folds": "spatial"}, "coordinates"),
        ({"coordinates": ["t"]}, "spatial"),
        ({"folds": "spatial", "coordinates": ["t", "site"], "gap": 99}, "no rows to train on"),
        ({"folds": "spatial", "coordinates": ["site"], "n_folds": 13}, "12 distinct places"),
    ],
)
def test_bad_options_are_named(panel, options, named):
    with pytest.raises(ls.InputError, match=named):
        ls.cross_validate("y ~ 1", panel, **options)
