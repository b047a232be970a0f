"""lissom's threads and BLAS's, in one process and across a fork."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from lissom import blas, parallel
from lissom.blas import single_threaded_blas


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_blas_is_restored_by_a_fit_that_outlasts_the_first():
    first, second = single_threaded_blas(), single_threaded_blas()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert other.submit(blas_threads).result() == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == {2}
        with threadpool_limits(1, "blas"):  # the other thread has kept no hold on the setting
            assert blas_threads() == {1}


class LikeMKL(threading.local):
    internal_api, num_threads = "mkl", 8

    def set_num_threads(self, count):
        self.num_threads = count


def test_a_limit_for_each_thread_is_set_and_restored_in_each(monkeypatch):
    library = LikeMKL()
    monkeypatch.setattr(blas, "_all_libraries", lambda: [library])
    monkeypatch.setattr(blas, "_libraries", blas._libraries.__wrapped__)
    monkeypatch.setenv("LISSOM_THREADS", "2")
    second = single_threaded_blas()
    with ThreadPoolExecutor(1) as other:
        with single_threaded_blas():
            other.submit(second.__enter__).result()
            assert list(parallel.map_threads(lambda _: library.num_threads, range(4))) == [1] * 4
        assert (library.num_threads, other.submit(lambda: library.num_threads).result()) == (8, 1)
        other.submit(second.__exit__, None, None, None).result()
        assert other.submit(lambda: library.num_threads).result() == 8


def test_threads_keep_within_a_quota_unless_asked(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    monkeypatch.setattr(parallel, "_usable_cores", parallel._usable_cores.__wrapped__)
    monkeypatch.delenv("LISSOM_THREADS", raising=False)
    assert parallel.thread_count() == 3
    monkeypatch.setenv("LISSOM_THREADS", "5")
    assert parallel.thread_count() == 5


FORKS = """
import atexit, gc, os, signal, threading
import numpy as np, pandas as pd, lissom as ls
from threadpoolctl import threadpool_info, threadpool_limits
from lissom import blas
from lissom.backends import sources

sources.MOST_VALUES_IN_MEMORY = 0
pd.DataFrame(np.random.default_rng(0).random((150_000, 2)), columns=["x", "y"]).to_csv("rows.csv", index=False)
model = ls.GAM("y ~ x").fit("rows.csv")
residuals, _ = model.residuals(), threadpool_limits(2, "blas")
other = threading.Thread(target=(held := blas.single_threaded_blas()).__enter__)
other.start(), other.join()
with blas._shared._lock:
    child = os.fork()
if not child:
    signal.alarm(60)
    assert {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"} == {2}
    assert np.array_equal(model.residuals(), residuals)
    assert ls.GAM("y ~ x").fit("rows.csv").deviance == model.deviance
    del model
    gc.collect(), atexit._run_exitfuncs(), os._exit(0)  # the libraries' own ends are not at issue
assert os.waitpid(child, 0)[1] == 0
assert np.array_equal(model.residuals(), residuals)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_forked_child_can_fit_and_leaves_its_parent_whole(tmp_path):
    """The fork comes while another thread holds BLAS."""
    run = subprocess.run([sys.executable, "-c", FORKS], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
