"""Folds that depend on where in the source a row lies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom as ls
from lissom.backends import stream
from lissom.crossval.folds import rule


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("source_of", ["stream", "scheduler"], indirect=True)
def test_equal_rows_get_the_same_folds_however_they_are_partitioned(data, source_of, monkeypatch, tmp_path):
    def fold_ids(source):
        options = {"n_folds": 3, "seed": 0, "refit": "coefficients"}
        return ls.cross_validate("answer ~ g", source, family="binomial", **options).fold_ids

    data.loc[::7, "g"] = None
    parted = fold_ids(source_of([data[:1], data[:0], data[1:640], data[640:]]))
    monkeypatch.setattr(stream, "BATCH_ROWS", 2000)
    data.to_parquet(tmp_path / "whole.parquet")
    assert_array_equal(parted, fold_ids(tmp_path / "whole.parquet"))
    for _, equal in data.groupby(["answer", "g"]):
        assert_allclose(np.bincount(parted[equal.index]) / len(equal), 1 / 3, atol=0.15)


@pytest.mark.parametrize("options", [{"seed": 0}, {"folds": "blocked"}])
def test_places_need_a_fixed_order(streamed, data, frame_of, options):
    rng = np.random.default_rng(0)
    frame = frame_of([data[:700], data[700:]], lambda part: part.sample(frac=1, random_state=rng))
    with pytest.raises(ls.InputError, match="changed their order"):
        ls.cross_validate("answer ~ g", frame, family="binomial", refit="smoothing", **options)


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(
    ("source_of", "options"),
    [
        ("stream", {"folds": "blocked", "gap": 20}),
        ("stream", {"folds": "forward", "order": "day", "gap": 3}),
        ("scheduler", {"folds": "blocked", "order": "round", "n_folds": "loo"}),
        ("stream", {"folds": "spatial", "coordinates": ["w", "day"], "gap": 0.5, "seed": 0}),
        ("scheduler", {"folds": "spatial", "coordinates": ["w", "day"], "seed": 0}),
        ("scheduler", {"folds": "forward"}),
        ("cluster", {"folds": "blocked", "gap": 20}),
    ],
    indirect=["source_of"],
)
def test_folds_in_time_and_space_are_those_in_memory(data, source_of, options):
    data = data.assign(day=(40 * data.w).round(), z=data.z.where(data.index % 7 > 0))
    data["round"] = "round " + (data.index % 3 * 5).astype(str)
    sources, options = (source_of([data[:1], data[:0], data[1:640], data[640:]]), data), {"n_folds": 3} | options
    lazy, eager = (ls.cross_validate("y ~ s(z, k=5)", source, refit="smoothing", **options) for source in sources)
    assert_array_equal(lazy.fold_ids, eager.fold_ids)
    assert_allclose(lazy.cv_scores, eager.cv_scores, rtol=1e-6)
    assert lazy.cv_se == pytest.approx(eager.cv_se, rel=1e-5)


def test_too_many_rows_to_sort_are_refused(streamed, monkeypatch, data, write_parts):
    monkeypatch.setattr(rule, "_MOST_GATHERED_TIMES", 1499)
    with pytest.raises(ls.InputError, match="1,500 rows are over the limit of 1,499"):
        ls.cross_validate("y ~ x", write_parts([data]), folds="blocked")
