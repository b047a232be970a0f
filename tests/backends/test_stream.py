"""Sources that are read again on each pass."""

import json
import pickle
import threading
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import lissom as ls
from lissom.backends import InMemory, open_partitions, sources, watched
from lissom.cli import main
from lissom.data import Source, read_columns
from lissom.design import sketches

MODELS = [
    ("y ~ s(x) + s(z, bs='cr') + g + poly(w, 2)", "gaussian"),
    ("count ~ te(x, z, k=4) + s(g, bs='re')", "poisson"),
    ("answer ~ s(x, k=5) + I(g == 'b') + sqrt(x)", "binomial"),
]


class Changing(Source):
    """Whatever `frame` holds at the time."""

    name = "the ledger"

    def __init__(self, frame):
        self.frame, self.names, self.rows_read, self.names_read = frame, list(frame), 0, set()

    def _read(self, names, batch_rows):
        self.names_read |= set(names)
        for start in range(0, len(self.frame), batch_rows):
            self.rows_read += len(part := self.frame[start : start + batch_rows])
            yield read_columns(part, names)


def n_rows(columns):
    return columns.n_rows


@pytest.mark.parametrize(("formula", "family"), MODELS)
def test_awkward_files_give_the_fit_in_memory(streamed, awkward_parts, write_parts, assert_same_fit, formula, family):
    whole = pd.concat(awkward_parts).astype({"x": float})
    with pytest.warns(ls.DataWarning, match="Dropped 300 of 1,500 rows"):
        lazy, eager = (ls.GAM(formula, family).fit(d, method="REML") for d in (write_parts(awkward_parts), whole))
    assert_same_fit(lazy, eager)


@pytest.mark.parametrize("kind", ["csv", "polars", "duckdb"])
def test_each_source_gives_the_fit_in_memory_past_the_thinning_limits(
    streamed, monkeypatch, data, tmp_path, assert_same_fit, kind
):
    monkeypatch.setattr(sketches, "_MOST_VALUES", 100)
    monkeypatch.setattr(sketches, "_MOST_POINTS", 100)
    shuffled = data.sample(frac=1, random_state=0)
    shuffled.to_csv(path := tmp_path / "rows.csv", index=False)
    source = {"csv": path, "polars": pl.scan_csv(path), "duckdb": duckdb.read_csv(str(path))}[kind]
    assert_same_fit(*(ls.GAM("y ~ s(w, bs='cr') + s(x, z, k=12) + g").fit(d) for d in (source, data)))


def test_a_small_source_is_read_once_and_gives_exactly_the_frames_fit(data):
    source = Changing(data)
    lazy, eager = (ls.GAM("count ~ s(x) + g", "poisson").fit(d) for d in (source, data))
    np.testing.assert_array_equal(lazy.coefficients, eager.coefficients)
    assert (source.rows_read, source.names_read) == (1500, {"count", "x", "g"})


@pytest.mark.parametrize(("limit", "in_memory"), [(3000, True), (2999, False)])
def test_the_limit_is_on_rows_times_columns(monkeypatch, data, write_parts, limit, in_memory):
    monkeypatch.setattr(sources, "MOST_VALUES_IN_MEMORY", limit)
    for source in (Changing(data), write_parts([data])):
        assert isinstance(open_partitions(source, ["x", "g"], {}), InMemory) == in_memory


def test_a_gaussian_fit_takes_two_passes(streamed, data):
    source = Changing(data)
    source.n_rows = len(data)
    assert ls.GAM("y ~ s(x) + s(z)").fit(source, method="REML").passes == 2
    assert source.rows_read == 2 * len(data)


def test_the_command_reports_its_passes(streamed, data, write_parts, capsys):
    assert main(["fit", write_parts([data]), "y ~ s(x)", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["passes"] == 2


def test_reading_runs_one_batch_ahead_and_stops_with_the_pass(streamed, data):
    source = Changing(data)
    source.n_rows = len(data)
    results = open_partitions(source, ["x"], {}).map(n_rows)
    assert next(results) == 400
    results.close()
    assert source.rows_read == 800
    assert not any(thread.name.startswith("lissom-reader") for thread in threading.enumerate())


def test_progress_counts_rows(streamed, data, write_parts):
    class Recorder(list):
        restart = advance = lambda self, *arguments: self.append(arguments)
        __bool__ = lambda self: True  # noqa: E731

    watched(open_partitions(write_parts([data]), ["x"], {}), progress := Recorder()).sum(n_rows)
    assert progress == [("Pass 1 over the rows", 1500), *[(375,)] * 4]


def test_an_array_of_weights_follows_the_rows(streamed, data, assert_same_fit):
    weights = data.w.to_numpy() * (data.index % 7 > 0)
    assert_same_fit(*(ls.GAM("y ~ s(x)").fit(d, weights=weights) for d in (Changing(data), data)))
    for length in (500, 1501):
        with pytest.raises(ls.InputError, match=f"has {length:,} values, but the data have 1,500 rows"):
            ls.GAM("y ~ s(x)").fit(Changing(data), weights=np.ones(length))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d[:-1], "had 1,500 rows, and now has 1,499"),
        (lambda d: pd.concat([d, d]), "now has 3,000"),
        (lambda d: d.assign(y=d.y.where(d.index != 700, np.nextafter(d.y, 9))), "values differ"),
        (lambda d: d.assign(y=d.y.to_numpy()[::-1]), "values differ"),
        (lambda d: d.assign(x=-d.x, y=-d.y), "values differ"),
        (lambda d: d.assign(g=d.g.replace("d", "e")), "values differ"),
        (lambda d: d.assign(x=np.inf), "values differ"),
        (lambda d: d[::-1], "their order"),
    ],
)
def test_a_source_that_changed_after_the_fit_is_named(streamed, data, change, message):
    source = Changing(data)
    model = ls.GAM("y ~ s(x) + g").fit(source)
    source.frame = change(data)
    with pytest.raises(ls.InputError, match=f"the ledger changed .*{message}"):
        model.residuals("response")


def test_only_values_for_each_row_need_a_fixed_order(streamed, data):
    source = Changing(data)
    plain, weighted = (open_partitions(source, ["x", "g"], arrays) for arrays in ({}, {"w": data.w}))
    assert plain.sum(n_rows) == weighted.sum(n_rows) == 1500
    source.frame = data.sample(frac=1, random_state=0)
    assert plain.sum(n_rows) == 1500
    with pytest.raises(ls.InputError, match="their order"):
        weighted.sum(n_rows)


def test_a_file_that_changed_is_named(streamed, data, write_parts):
    model = ls.GAM("y ~ s(x)").fit(write_parts([data[:700], data[700:]]))
    pickled = pickle.dumps(model._rows)
    write_parts([data[:700].assign(y=0.0)])
    with pytest.raises(ls.InputError, match=r"part-0\.parquet changed"):
        model.residuals("response")
    with pytest.raises(ls.InputError, match=r"part-\*\.parquet changed"):
        pickle.loads(pickled).sum(len)


def test_values_for_each_row_line_up_with_the_input(streamed, awkward_parts, write_parts):
    whole = pd.concat(awkward_parts).astype({"x": float})
    with pytest.warns(ls.DataWarning, match="Dropped"):
        lazy, eager = (ls.GAM("y ~ s(x) + g").fit(d) for d in (write_parts(awkward_parts), whole))
    np.testing.assert_allclose(lazy.fitted_values, eager.fitted_values, atol=1e-6)
    np.testing.assert_allclose(lazy.leverage, eager.leverage, atol=1e-6)


@pytest.mark.parametrize("scan", [str, pl.scan_parquet, duckdb.read_parquet])
def test_a_pickled_model_works_without_its_source(streamed, data, write_parts, scan):
    model = ls.GAM("y ~ s(x) + g").fit(scan(pattern := write_parts([data])))
    pickled = pickle.dumps(model)
    Path(pattern.replace("*", "0")).unlink()
    np.testing.assert_array_equal(pickle.loads(pickled).predict(data), model.predict(data))


def test_a_pickled_stream_opens_its_files_only_for_a_pass(streamed, data, write_parts):
    pickled = pickle.dumps(open_partitions(pattern := write_parts([data]), ["x"], {}))
    assert pickle.loads(pickle.dumps(pickle.loads(pickled))).sum(n_rows) == 1500
    Path(pattern.replace("*", "0")).unlink()
    copy = pickle.loads(pickled)
    with pytest.raises(ls.InputError, match="No file matches"):
        copy.sum(n_rows)


def test_a_source_that_cannot_be_pickled_is_left_behind(streamed, data, write_parts):
    stream = open_partitions(duckdb.read_parquet(write_parts([data])), ["x"], {})
    copy = pickle.loads(pickle.dumps(stream))
    assert stream.sum(n_rows) == 1500
    with pytest.raises(ls.InputError, match="DuckDB relation, which could not be pickled"):
        copy.sum(n_rows)


def test_a_source_without_rows_is_refused(streamed, data):
    with pytest.raises(ls.InputError, match="no usable rows"):
        ls.GAM("y ~ s(x)").fit(pl.from_pandas(data).lazy().filter(pl.col("x") > 9))
