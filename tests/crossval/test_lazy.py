"""Sources that are streamed, here by lowering the limits so that small files count as large."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom as ls
from lissom.backends import sources, stream


@pytest.fixture
def streamed(tmp_path, monkeypatch):
    def write(frame, batch_rows=100):
        monkeypatch.setattr(sources, "MOST_VALUES_IN_MEMORY", 0)
        monkeypatch.setattr(stream, "BATCH_ROWS", batch_rows)
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet"
        frame.to_parquet(path, index=False, row_group_size=batch_rows)
        return path

    return write


def test_a_small_file_gets_the_folds_of_a_frame(data, tmp_path):
    data.to_csv(tmp_path / "small.csv", index=False)
    from_file, from_frame = (ls.cross_validate("y ~ x + g", d, seed=0) for d in (tmp_path / "small.csv", data))
    assert_allclose(from_file.cv_scores, from_frame.cv_scores)


@pytest.mark.filterwarnings("ignore::lissom.DataWarning")
@pytest.mark.parametrize("refit", ["all", "smoothing", "coefficients"])
@pytest.mark.parametrize(("formula", "family"), [("y ~ s(x) + g", None), ("answer ~ x + g", "binomial")])
def test_a_stream_equals_memory_on_the_same_folds(data, streamed, refit, formula, family):
    data = data.sort_values(["answer", "g"], ignore_index=True)
    data.loc[:110, "x"] = np.where(np.arange(111) % 4, data["x"][:111], np.nan)
    lazy = ls.cross_validate(formula, streamed(data), family=family, refit=refit, n_folds=3, seed=0)
    eager = ls.cross_validate(formula, data, family=family, refit=refit, folds=lazy.fold_ids)
    assert_allclose(lazy.cv_scores, eager.cv_scores, rtol=1e-6)
    assert_allclose(lazy.predictions, eager.predictions, atol=1e-6)


def test_hashed_folds_ignore_order_and_partitioning_but_not_the_seed(sample, streamed):
    data = sample(2000)

    def folds(frame, batch_rows, seed):
        return ls.cross_validate("y ~ x + g", streamed(frame, batch_rows), seed=seed, refit="smoothing").fold_ids

    first = folds(data, 500, 0)
    assert_array_equal(folds(data[::-1], 700, 0)[::-1], first)
    assert 0.07 < np.mean(folds(data, 500, 1) == first) < 0.13
    assert np.abs(np.bincount(first) - 200).max() < 50


def test_equal_rows_are_spread_over_the_folds(sample, streamed):
    data = sample(2000)
    lazy, eager = (
        ls.cross_validate("answer ~ g", d, family="binomial", seed=0, refit="coefficients")
        for d in (streamed(data, 900), data)
    )
    assert lazy.cv_score == pytest.approx(eager.cv_score, rel=0.005)


def test_groups_are_dealt_as_in_memory_until_they_are_many(sample, streamed):
    data = sample(30_000).assign(person=np.arange(30_000) // 2)
    path, options = streamed(data, 9001), {"seed": 0, "n_folds": 3, "refit": "smoothing"}
    lazy, eager = (ls.cross_validate("y ~ x", source, groups="site", **options) for source in (path, data))
    assert_allclose(lazy.cv_scores, eager.cv_scores)
    fold_ids = ls.cross_validate("y ~ x", path, groups="person", **options).fold_ids
    assert_array_equal(fold_ids[::2], fold_ids[1::2])


def test_gaussian_folds_take_four_passes_and_keep_no_rows(sample, streamed, monkeypatch):
    passes, batches = [], stream.Reader.batches
    monkeypatch.setattr(stream.Reader, "batches", lambda *a, **k: passes.append(1) or batches(*a, **k))
    result = ls.cross_validate("y ~ s(x, bs='cr')", streamed(sample(20_000), 5000), refit="smoothing", seed=0)
    assert len(passes) == 4
    assert len(pickle.dumps(result)) < 20_000


def test_compare_conformal_and_own_metrics_stream(data, streamed):
    path, options = streamed(data), {"folds": "g", "metric": lambda y, p: np.median(abs(y - p))}
    lazy, eager = (ls.compare(["y ~ x", "y ~ s(x) + z"], source, **options) for source in (path, data))
    assert_allclose(lazy["cv_score"], eager["cv_score"], rtol=1e-6)
    lazy, eager = (ls.conformal("y ~ x", source, groups="site", seed=0).interval(data) for source in (path, data))
    assert_allclose(lazy, eager)


@pytest.mark.parametrize("options", [{"n_folds": "loo"}, {"folds": "stratified"}, {"folds": "blocked", "groups": "g"}])
def test_rules_that_need_all_rows_say_so(data, streamed, options):
    with pytest.raises(ls.InputError, match="in memory"):
        ls.cross_validate("y ~ x", streamed(data), **options)
