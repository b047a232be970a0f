import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from lissom.backends import sources, stream


@pytest.fixture
def streamed(monkeypatch):
    """Every lazy source counts as large, and comes in small batches."""
    monkeypatch.setattr(sources, "MOST_VALUES_IN_MEMORY", 0)
    monkeypatch.setattr(stream, "BATCH_ROWS", 400)


@pytest.fixture(scope="session")
def workers():
    """Even without a dashboard the scheduler serves HTTP, by default on a fixed port."""
    no_dashboard = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **no_dashboard) as workers:
        yield workers


@pytest.fixture
def client(workers):
    with Client(workers) as client:
        yield client


@pytest.fixture
def frame_of():
    def frame(parts, read=lambda part: part):
        """Partitions exactly as `read` returns them."""
        with dask.config.set({"dataframe.convert-string": False}):
            delayed = [dask.delayed(read)(part) for part in parts]
            return dd.from_delayed(delayed, meta=parts[-1][:0], verify_meta=False)

    return frame


@pytest.fixture(params=["stream", "scheduler", "cluster"])
def source_of(request, streamed, write_parts, frame_of):
    """Each kind of source that is not in memory, from its parts."""
    if request.param == "cluster":
        request.getfixturevalue("client")
    return write_parts if request.param == "stream" else frame_of


@pytest.fixture
def data():
    """Sorted, so that no stretch of rows holds every level or the whole range."""
    rng = np.random.default_rng(0)
    x, z = rng.uniform(size=(2, 1500))
    g = rng.choice(list("abcd"), 1500)
    eta = np.sin(5 * x) + z**2 + 0.5 * (g == "b")
    columns = {"x": x, "z": z, "g": g, "w": rng.uniform(0.5, 2, 1500), "y": eta + rng.normal(size=1500)}
    columns |= {"count": rng.poisson(np.exp(eta)), "answer": np.where(columns["y"] > 0.5, "yes", "no")}
    return pd.DataFrame(columns).sort_values(["g", "x"], ignore_index=True)


@pytest.fixture
def awkward_parts(data):
    """Some are empty, one has a single row, and in two a column has no values, and so no type."""
    parts = [data[start:stop] for start, stop in [(0, 0), (0, 1), (1, 300), (300, 450), (450, 450), (450, 600)]]
    parts[3], parts[5] = parts[3].assign(g=None), parts[5].assign(x=None)
    return [*parts, data[600:1100], data[1100:]]


@pytest.fixture
def write_parts(tmp_path):
    def write(parts):
        for index, part in enumerate(parts):
            part.to_parquet(tmp_path / f"part-{index}.parquet", index=False)
        return str(tmp_path / "part-*.parquet")

    return write


@pytest.fixture
def assert_same_fit(data):
    def check(lazy, eager):
        assert lazy.n_obs == eager.n_obs
        assert lazy.edf == pytest.approx(eager.edf, rel=1e-6)
        np.testing.assert_allclose(lazy.predict(data, scale="link"), eager.predict(data, scale="link"), atol=1e-6)

    return check
