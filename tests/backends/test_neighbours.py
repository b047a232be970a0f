"""NCV with neighbours, on rows that must first be regrouped."""

import errno
import io
import tempfile
from types import SimpleNamespace

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom as ls
from lissom.backends import cluster_graphs, open_partitions, spill, stream
from lissom.cli import main
from lissom.engine.criteria import ncv
from lissom.fitting.dependence import neighbours, regrouping


@pytest.fixture
def series(data):
    """Times have ties and rounded gaps, and neither they nor the sites follow the order of the rows."""
    rng = np.random.default_rng(1)
    sites = [f"site {number}" for number in rng.integers(300, size=1500)]
    return data.assign(t=rng.integers(900, size=1500) * 0.1, site=sites, plot=[site[-2:] for site in sites])


@pytest.fixture
def spilled(monkeypatch):
    """The temporary files that were opened for regrouped rows."""
    files = []

    def opener(**options):
        files.append(tempfile.TemporaryFile(**options))  # noqa: SIM115
        return files[-1]

    monkeypatch.setattr(spill, "tempfile", SimpleNamespace(TemporaryFile=opener))
    return files


def uneven(frame):
    return [frame[start:stop] for start, stop in [(0, 0), (0, 1), (1, 450), (450, 450), (450, 1100), (1100, None)]]


def fit_series(source, **options):
    return ls.GAM("y ~ s(x, k=5)").fit(source, method="NCV", **{"neighbours": ("t", 0.3)} | options)


def assert_same_ncv(formula, family, source, frame, **options):
    lazy, eager = (ls.GAM(formula, family).fit(each, method="NCV", **options) for each in (source, frame))
    assert lazy.criterion == pytest.approx(eager.criterion, rel=1e-9)
    assert_allclose(lazy.interval(frame), eager.interval(frame), atol=1e-6)


@pytest.mark.parametrize(
    ("source_of", "formula", "options"),
    [
        ("stream", "y ~ s(x, k=5) + g + offset(z)", {"neighbours": ("t", 0.3), "weights": "w"}),
        ("scheduler", "y ~ x + s(plot, bs='re')", {"neighbours": "site"}),
        ("stream", "y ~ s(x, k=5)", {"neighbours": ("t", 9, "g")}),
        ("stream", "y ~ s(x, k=5)", {"neighbours": (["t", "w"], 0.4)}),
        ("scheduler", "y ~ x + s(plot, bs='re')", {"neighbours": (["t", "w"], 0.8, "g")}),
        ("cluster", "y ~ x + g + offset(z)", {"neighbours": ("t", 0.3), "weights": "w"}),
        ("cluster", "y ~ x + s(plot, bs='re')", {"neighbours": "site"}),
    ],
    indirect=["source_of"],
)
def test_the_fit_and_its_covariance_are_those_in_memory(series, source_of, formula, options):
    assert_same_ncv(formula, "gaussian", source_of(uneven(series)), series, **options)


@pytest.mark.parametrize(
    ("formula", "family"), [("answer ~ x + I(g == 'b')", "binomial"), (["y ~ x", "~ z"], ls.GaussianLocationScale())]
)
def test_other_families_stream(streamed, series, write_parts, formula, family):
    assert_same_ncv(formula, family, write_parts([series]), series, neighbours="t")


@pytest.mark.parametrize(("distance", "is_sorted"), [(0, False), (0.1, True), (2.5, False), (2.5, True), (30, False)])
def test_many_narrow_ranges_give_the_fit_in_memory(streamed, monkeypatch, series, write_parts, distance, is_sorted):
    monkeypatch.setattr(stream, "BATCH_ROWS", 50)
    series = series[:400].sort_values("t") if is_sorted else series[:400]
    assert_same_ncv("y ~ s(x, k=5)", "gaussian", write_parts([series]), series, neighbours=("t", distance))


def test_no_range_grows_with_the_rows(streamed, monkeypatch, write_parts):
    sizes, build = [], neighbours.Stretch.__init__
    monkeypatch.setattr(neighbours.Stretch, "__init__", lambda *a: sizes.append(a[1].n_rows) or build(*a))
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.normal(size=12_000), "t": rng.lognormal(sigma=3, size=12_000)})
    ls.GAM("y ~ 1").fit(write_parts([frame]), method="NCV", neighbours=("t", 1e-4))
    assert max(sizes) < 2 * stream.BATCH_ROWS


def test_every_pass_is_counted(streamed, monkeypatch, series, write_parts):
    passes = []
    for reader in (stream.Reader, spill.Spill):
        monkeypatch.setattr(reader, "batches", lambda *a, real=reader.batches: passes.append(1) or real(*a))
    assert fit_series(write_parts([series])).passes == len(passes)


@pytest.mark.parametrize(
    ("source_of", "refit"),
    [("stream", "all"), ("stream", "coefficients"), ("scheduler", "smoothing")],
    indirect=["source_of"],
)
def test_cross_validation_is_that_in_memory(series, source_of, refit):
    series = series.assign(half=series.z > 0.5)
    options = {"folds": "half", "method": "NCV", "neighbours": ("t", 0.1), "refit": refit}
    sources = source_of([series[:700], series[700:]]), series
    lazy, eager = (ls.cross_validate("y ~ s(x, k=5)", source, **options) for source in sources)
    assert_allclose(lazy.cv_scores, eager.cv_scores, rtol=1e-6)


def test_compare_and_the_command_stream(streamed, series, write_parts, tmp_path):
    path, options = write_parts([series]), {"folds": series.z > 0.5, "method": "NCV", "neighbours": "site"}
    lazy, eager = (ls.compare(["y ~ x", "y ~ z"], source, **options) for source in (path, series))
    assert_allclose(lazy["cv_score"], eager["cv_score"], rtol=1e-6)
    arguments = ["y ~ s(x, k=5)", "--method", "NCV", "--neighbours", "t=0.3", "--save", str(tmp_path / "m.lissom")]
    assert main(["fit", path, *arguments]) == 0
    assert_allclose(ls.load(tmp_path / "m.lissom").interval(series), fit_series(series).interval(series), atol=1e-6)


def test_a_scheduler_of_processes_can_spill(series):
    parts = open_partitions(dd.from_pandas(series, npartitions=3), ["x"], {})
    with dask.config.set(scheduler="processes"), parts.regroup(lambda columns: [(0, columns)], 1) as joined:
        assert_array_equal(joined.sum(lambda columns: columns["x"]), series.x)


def test_an_exchange_in_several_rounds_keeps_the_order_and_is_released(client, monkeypatch, series):
    def cut(columns):
        numbers = (columns["x"] * 7).astype(int)
        return [(int(number), columns.take(numbers == number)) for number in np.unique(numbers)]

    monkeypatch.setattr(cluster_graphs, "_WAYS", 2)
    with open_partitions(dd.from_pandas(series, npartitions=9), ["x"], {}).regroup(cut, 7) as joined:
        for number, values in enumerate(joined.map(lambda columns: columns["x"])):
            assert_array_equal(values, series.x[(series.x * 7).astype(int) == number])
        assert number == 6
        assert sum("lissom-join" in str(key) for key in client.futures) == 7
    client.nthreads()  # the client lets go in its own loop, before it answers this
    assert not any("lissom-join" in str(key) for key in client.futures)


@pytest.mark.parametrize("stop", [None, KeyboardInterrupt, ls.FitError])
def test_the_temporary_file_goes_with_the_fit(streamed, monkeypatch, spilled, series, write_parts, stop):
    def stopped(*arguments):
        raise stop

    if stop:
        monkeypatch.setattr(ncv, "neighbour_sums", stopped)
        with pytest.raises(stop):
            fit_series(write_parts([series]))
    else:
        fit_series(write_parts([series]))
    assert [file.closed for file in spilled] == [True]


def test_a_full_disk_is_named(streamed, monkeypatch, series, write_parts):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    file = io.BufferedRandom(Full())
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: file)
    with pytest.raises(ls.LissomError, match=r"No space left on device.*TMPDIR"):
        fit_series(write_parts([series]))
    assert file.closed


def test_the_limit_on_pairs_grows_with_the_rows(streamed, monkeypatch, series, write_parts):
    monkeypatch.setattr(neighbours, "_MOST_PAIRS", 100)
    monkeypatch.setattr(neighbours, "_MOST_PAIRS_PER_ROW", 10)
    path = write_parts([series])
    assert ls.GAM("y ~ x").fit(path, method="NCV", neighbours=("t", 0.3)).n_obs == 1500
    pairs = sum((abs(series.t - centre) < 1.05).sum() for centre in series.t.unique())
    with pytest.raises(ls.InputError, match=f"hold {pairs:,} rows in all, over the limit"):
        fit_series(path, neighbours=("t", 1))


def test_neighbourhoods_too_large_to_hold_are_refused_unwritten(streamed, monkeypatch, spilled, series, write_parts):
    monkeypatch.setattr(regrouping, "_MOST_EXTRA_ROWS", 100)
    with pytest.raises(ls.InputError, match="need about 1,500 rows in memory at once"):
        fit_series(write_parts([series]), neighbours=("t", 50))
    assert not spilled


@pytest.mark.parametrize(("given", "message"), [(("t", 1e308), "every row"), (("site", 1), "no distances")])
def test_bad_neighbours_are_named(series, source_of, given, message):
    with pytest.raises(ls.InputError, match=message):
        fit_series(source_of(uneven(series)), neighbours=given)


def test_groups_that_change_type_are_named(series, frame_of):
    with pytest.raises(ls.InputError, match="site holds numbers in some parts"):
        fit_series(frame_of([series[:700].assign(site=1), series[700:]]), neighbours="site")
