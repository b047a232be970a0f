"""What a cluster's partitions send so that knots can be placed."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import lissom as ls
from lissom.backends import cluster, cluster_graphs
from lissom.design import Specification, sketches, summarise
from lissom.fitting import open_rows
from lissom.fitting.first_pass import summarise_all

MOST = 20_000


@pytest.fixture
def sent(monkeypatch):
    """The bytes of each partition's result, from tasks that run here, as if on a cluster."""
    sizes, run = [], cluster.run
    monkeypatch.setattr(cluster.Cluster, "is_remote", True)
    monkeypatch.setattr(cluster, "run", lambda *a: sizes.append(sys.getsizeof(held := run(*a))) or held)
    monkeypatch.setattr(sketches, "_MOST_VALUES", MOST)
    monkeypatch.setattr(sketches, "_MOST_POINTS", MOST // 4)
    return sizes


def parts_of(count, size=MOST):
    rng = np.random.default_rng(count)
    columns = [rng.normal(size=(3, size)) for _ in range(count)]
    return [pd.DataFrame({"y": y, "x": x, "tied": z.round(1), "u": z.round(4)}) for y, x, z in columns]


def assert_same_points(source, parts, formula):
    """Returns the passes that the source took."""
    model = Specification.of(formula, None)
    summary, passes = summarise_all(open_rows(source, model, None), model)
    for names, whole in open_rows(pd.concat(parts), model, None).sum(summarise, model).margins.items():
        assert_array_equal(summary.margins[names].points, whole.points)
        assert_array_equal(summary.margins[names].counts, whole.counts)
    return passes


@pytest.mark.parametrize("count", [5, 24])
def test_all_partitions_together_send_about_one_sample(sent, frame_of, count):
    parts = parts_of(count)
    assert assert_same_points(frame_of(parts), parts, "y ~ s(x)") == 2
    assert max(sent[:count]) < 8 * 4096 + 2000
    assert sum(sent[count:]) < 8 * 2.4 * MOST + 2000 * count


@pytest.mark.parametrize("formula", ["y ~ s(tied) + s(u) + s(x)", "y ~ s(tied, x)", "y ~ s(u, tied)"])
def test_ties_and_surfaces_keep_their_points(sent, frame_of, formula):
    parts = parts_of(6)
    assert assert_same_points(frame_of([parts[0][:0], parts[0][:1], *parts]), [parts[0][:1], *parts], formula) == 2


def test_a_sketch_that_misleads_costs_passes_but_changes_nothing(sent, monkeypatch, frame_of):
    monkeypatch.setattr(sketches, "_SKETCH_MARGIN", 8)
    parts = parts_of(5)
    assert assert_same_points(frame_of(parts), parts, "y ~ s(x) + s(u)") == 5


@pytest.mark.parametrize(("formula", "expected"), [("y ~ s(tied)", 2), ("y ~ s(x, bs='cr')", 3)])
def test_a_cluster_counts_its_sketch_as_a_pass(client, monkeypatch, frame_of, formula, expected):
    passes, compute = [], cluster_graphs.Graph.compute
    monkeypatch.setattr(cluster_graphs.Graph, "compute", lambda *a: passes.append(1) or compute(*a))
    parts = parts_of(3, 2000)
    lazy, eager = (ls.GAM(formula).fit(source) for source in (frame_of(parts), pd.concat(parts)))
    assert lazy.passes == len(passes) == expected
    assert lazy.edf == pytest.approx(eager.edf, rel=1e-6)
