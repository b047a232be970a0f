"""Ctrl-C ends the work wherever it runs, and leaves nothing behind."""

import gc
import itertools
import signal
import tempfile
import threading
import time

import duckdb
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import lissom as ls
from lissom.backends import open_partitions
from lissom.cli import main
from lissom.data import Source, read_columns
from lissom.data.text import reader
from lissom.engine.likelihood import expansion

MINUTES_OF_WORK = "SELECT sum(sin(i)) AS x FROM range(3000000000) t(i)"


def press_ctrl_c():
    """The system may hand the signal to any thread, and the hardest case is one that is not the main thread."""
    signal.pthread_kill(threading.get_ident(), signal.SIGINT)


@pytest.fixture(autouse=True)
def ctrl_c_is_heard():
    """A process that was started in the background ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def losses(monkeypatch):
    """A list of the evaluations of Poisson's loss. The fourth is interrupted, and lasts until that can be noticed."""
    calls, count, loss = [], itertools.count(1), ls.Poisson.loss

    def interrupted(self, *arguments):
        calls.append(number := next(count))
        if number == 4:
            press_ctrl_c()
        if 4 <= number <= 8:
            time.sleep(0.3)
        return loss(self, *arguments)

    monkeypatch.setattr(ls.Poisson, "loss", interrupted)
    return calls


@pytest.fixture(autouse=True)
def nothing_is_left(monkeypatch, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setenv("LISSOM_THREADS", "2")
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        yield
        assert threadpool_info()[: len(before)] == before
    gc.collect()
    assert not list(scratch.iterdir())
    assert not any(thread.name.startswith("lissom-reader") for thread in threading.enumerate())


def test_a_fit_in_memory_stops_and_leaves_the_model_usable(data, losses):
    model = ls.GAM("count ~ s(x)", "poisson")
    with pytest.raises(KeyboardInterrupt):
        model.fit(pd.concat([data] * 100))
    assert len(losses) <= 8
    assert model.fit(data).n_obs == 1500


def test_folds_that_run_side_by_side_stop(data, losses):
    with pytest.raises(KeyboardInterrupt):
        ls.cross_validate("count ~ s(x)", pd.concat([data] * 4), family="poisson", refit="smoothing", seed=0)
    assert len(losses) <= 8


def test_whole_fits_in_other_threads_stop(monkeypatch, data):
    """Gaussian folds make no more passes, so they must stop between the steps of their search."""
    steps, invert = itertools.count(), expansion.invert

    def interrupted(matrix):
        if (step := next(steps)) == 0:
            press_ctrl_c()
        time.sleep(0.3 * (step < 6))
        return invert(matrix)

    monkeypatch.setattr(expansion, "invert", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ls.cross_validate("y ~ s(x) + s(z)", pd.concat([data] * 4), seed=0)
    assert next(steps) <= 6


@pytest.mark.parametrize("run", [ls.GAM.fit, ls.cross_validate])
@pytest.mark.parametrize("source_of", ["stream", "scheduler"], indirect=True)
def test_a_lazy_source_stops(source_of, data, losses, run):
    source = source_of([data[:700], data[700:]])
    with pytest.raises(KeyboardInterrupt):
        run(ls.GAM("count ~ s(x)", "poisson"), source)
    time.sleep(0.4)  # Dask lets the tasks that have started end
    assert len(losses) <= 8


@pytest.mark.parametrize("run", [ls.GAM.fit, ls.cross_validate])
def test_a_cluster_stops_and_lets_go_of_the_rows(client, frame_of, data, run):
    def read(part):
        time.sleep(0.5)
        return part

    frame = frame_of([data[start : start + 75] for start in range(0, 1500, 75)], read)
    threading.Timer(0.3, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        run(ls.GAM("y ~ x"), frame)
    gc.collect()
    client.nthreads()  # the client lets go in its own loop, before it answers this
    assert not client.futures


def test_the_command_stops(streamed, data, write_parts, losses, capsys):
    assert main(["fit", write_parts([data]), "count ~ s(x)", "--family", "poisson"]) == 130
    assert (len(losses), *capsys.readouterr()) == (4, "", "")


def test_a_file_that_is_read_ahead_stops(streamed, data, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_BLOCK", 100)
    data.to_csv(path := tmp_path / "rows.csv")
    ended = []

    class Slow(Source):
        name, names, n_rows = "the file", ("x",), 1500

        def _read(self, names, batch_rows):
            yield read_columns(data, names)
            threading.Timer(0.3, press_ctrl_c).start()
            ended.append([time.sleep(0.01) for _ in reader.text_blocks(path, "utf_8")])

    with pytest.raises(KeyboardInterrupt):
        open_partitions(Slow(), ["x"], {}).sum(lambda columns: columns.n_rows)
    assert not ended


def test_a_relation_raises_what_python_would():
    with duckdb.connect(config={"threads": 1}) as connection:
        threading.Timer(0.5, press_ctrl_c).start()
        with pytest.raises(KeyboardInterrupt):
            ls.GAM("x ~ 1").fit(connection.sql(MINUTES_OF_WORK))
