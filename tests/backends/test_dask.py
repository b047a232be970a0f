"""Dask frames, on the local scheduler and on a cluster."""

import contextlib
import itertools
import os
import pickle
import threading

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import lissom as ls
from lissom.backends import cluster, open_partitions
from lissom.models.lazy_prediction import predict_lazily
from lissom.parallel import map_threads


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ s(x) + s(z, bs='cr') + g + poly(w, 2)", "gaussian"),
        ("answer ~ s(x, k=5) + I(g == 'b') + sqrt(x) + s(g, bs='re')", "binomial"),
    ],
)
def test_awkward_partitions_give_the_fit_in_memory(frame_of, awkward_parts, assert_same_fit, formula, family):
    whole = pd.concat(awkward_parts).astype({"x": float})
    with pytest.warns(ls.DataWarning, match="Dropped 300 of 1,500 rows"):
        lazy, eager = (ls.GAM(formula, family).fit(d, method="REML") for d in (frame_of(awkward_parts), whole))
    assert_same_fit(lazy, eager)


def test_an_array_of_weights_follows_the_rows(frame_of, data, assert_same_fit):
    frame = frame_of([data[:100], data[:0], data[100:]])
    assert_same_fit(*(ls.GAM("y ~ s(x)").fit(d, weights=data.w.to_numpy()) for d in (frame, data)))
    with pytest.raises(ls.InputError, match="has 9 values, but the data have 1,500 rows"):
        ls.GAM("y ~ s(x)").fit(frame, weights=np.ones(9))


def test_a_column_that_changes_type_is_named(frame_of, data):
    with pytest.raises(ls.InputError, match="z holds numbers in some parts of the data and text in others"):
        ls.GAM("y ~ z").fit(frame_of([data[:700].assign(z="high"), data[700:]]))


@pytest.mark.parametrize("weights", [None, np.ones(1500)])
def test_a_column_that_one_file_lacks_is_named(data, write_parts, weights):
    frame = dd.read_parquet(write_parts([data[:700], data[700:].drop(columns="z")]))
    with pytest.raises(ls.InputError, match=r"Part of the Dask DataFrame lacks 'z'\."):
        ls.GAM("y ~ x + z").fit(frame, weights=weights)


def test_a_partition_that_changes_is_named(frame_of, streamed, data):
    noise = np.random.default_rng(0)
    frame = frame_of([data[:700], data[700:]], lambda part: part.assign(y=noise.random()) if part.index[0] else part)
    with pytest.raises(ls.InputError, match="partition 1 of the Dask DataFrame changed"):
        ls.GAM("y ~ s(x)").fit(frame)


def test_tasks_start_no_threads(monkeypatch, data):
    def threads_used(_):
        return list(set(map_threads(lambda _: threading.get_ident(), range(8))) - {threading.get_ident()})

    monkeypatch.setenv("LISSOM_THREADS", "2")
    assert threads_used(None)
    assert open_partitions(dd.from_pandas(data, npartitions=3), ["x"], {}).sum(threads_used) == []


def test_sums_and_maps_keep_the_order_of_the_rows(data):
    parts = open_partitions(dd.from_pandas(data, npartitions=21), ["x"], {}).derive(lambda columns: columns["x"])
    assert parts.sum(list) == data.x.tolist()
    np.testing.assert_array_equal(np.concatenate(list(parts.map(np.asarray))), data.x)


def test_prediction_is_lazy_and_aligned(frame_of, data):
    model, new = ls.GAM("y ~ s(x) + g").fit(data), data.set_axis(data.index[::-1] // 2)
    new.iloc[5, 0], reads = np.nan, []
    frame = frame_of([new[:0], new[:700], new[700:]], lambda part: reads.append(1) or part)
    fit = model.predict(frame)
    table = model.interval(frame, level=0.5)
    assert not reads
    pd.testing.assert_series_equal(fit.compute(), pd.Series(model.predict(new), new.index, name="fit"))
    pd.testing.assert_frame_equal(table.compute(), model.interval(new, level=0.5))
    np.testing.assert_allclose(frame.assign(fit=fit).compute().fit, model.predict(new))
    with pytest.raises(ls.InputError, match="Unknown column 'g'"):
        model.predict(frame[["x"]])


def test_prediction_takes_unknown_categories_and_no_columns(data):
    frame = dd.from_pandas(data, npartitions=3).astype({"g": "category"})
    for formula, columns in [("y ~ g", ["g"]), ("y ~ 1", [])]:
        model = ls.GAM(formula).fit(data)
        np.testing.assert_allclose(predict_lazily(model.predict, frame, columns).compute(), model.predict(data))


def test_a_cluster_reads_each_partition_once(frame_of, client, data, tmp_path, assert_same_fit):
    def read(part):
        with (tmp_path / "reads").open("a") as log:
            print(os.getpid(), file=log)
        return part

    frame = frame_of([data[start : start + 300] for start in range(0, 1500, 300)], read)
    lazy, eager = (ls.GAM("y ~ s(x) + g").fit(d) for d in (frame, data))
    assert_same_fit(lazy, eager)
    assert sum(lazy._rows.map(len)) == 1500
    readers = (tmp_path / "reads").read_text().split()
    assert len(readers) == 5
    assert str(os.getpid()) not in readers


def test_an_error_on_a_worker_reaches_the_user_unchanged(client, data):
    data.loc[900, "x"], messages = np.inf, []
    for source in (dd.from_pandas(data, npartitions=3), data):
        with pytest.raises(ls.InputError) as caught:
            ls.GAM("y ~ s(x)").fit(source)
        messages.append((caught.type, str(caught.value)))
    assert messages[0] == messages[1]


def test_a_model_outlives_its_client(workers, data, write_parts):
    with Client(workers):
        model = ls.GAM("y ~ s(x)").fit(dd.read_parquet(write_parts([data[:700], data[700:]])))
        pickled, pickled_rows = pickle.dumps(model), pickle.dumps(model._rows)
    np.testing.assert_allclose(model.fitted_values, pickle.loads(pickled).predict(data))
    assert list(pickle.loads(pickled_rows).map(len)) == [700, 800]


@pytest.fixture
def kill_a_worker(monkeypatch, tmp_path):
    """The first task of the first pass that `is_fatal`, given its partitions and the number of passes before, dies."""

    def arrange(is_fatal):
        run, start_pass, passes, grave = cluster.run, cluster.Cluster._pass, itertools.count(), tmp_path / "died"

        def run_or_die(held, steps, expectation):
            with contextlib.suppress(FileExistsError):
                grave.touch(exist_ok=False)
                os._exit(1)
            return run(held, steps, expectation)

        def watched_pass(self, *arguments, **options):
            monkeypatch.setattr(cluster, "run", run_or_die if is_fatal(self, next(passes)) else run)
            return start_pass(self, *arguments, **options)

        monkeypatch.setattr(cluster.Cluster, "_pass", watched_pass)
        return grave

    return arrange


@pytest.mark.parametrize(
    ("formula", "family", "options", "is_fatal"),
    [
        ("count ~ s(x) + g", "poisson", {"method": "REML"}, lambda parts, passes: passes == 2),
        (
            "y ~ x + g",
            "gaussian",
            {"method": "NCV", "neighbours": ("z", 0.002)},
            lambda parts, passes: isinstance(parts.store, cluster.Exchanged) and passes > 4,
        ),
    ],
)
def test_a_worker_killed_in_the_middle_of_a_fit_changes_nothing(
    client, kill_a_worker, data, write_parts, formula, family, options, is_fatal
):
    frame = dd.read_parquet(write_parts([data[start : start + 300] for start in range(0, 1500, 300)]))
    undisturbed = ls.GAM(formula, family).fit(frame, **options)
    grave = kill_a_worker(is_fatal)
    disturbed = ls.GAM(formula, family).fit(frame, **options)
    assert grave.exists()
    np.testing.assert_array_equal(disturbed.coefficients, undisturbed.coefficients)
    np.testing.assert_array_equal(disturbed.interval(data), undisturbed.interval(data))
