"""Knots come from `Distinct`, which must not depend on how the rows are split or ordered."""

import numpy as np
import pytest

from lissom.design import sketches
from lissom.design.sketches import Distinct, Moments


def merged_at_random(parts, rng):
    while len(parts) > 1:
        parts.append(parts.pop(rng.integers(len(parts))) + parts.pop(rng.integers(len(parts))))
    return parts[0]


@pytest.mark.parametrize("dimensions", [1, 2])
@pytest.mark.parametrize(("most", "most_knots"), [(4, 2000), (30, 10), (10_000, 10), (10_000, 2000)])
def test_distinct_points_do_not_depend_on_the_partitioning(monkeypatch, dimensions, most, most_knots):
    for name, value in {"_MOST_VALUES": most, "_MOST_POINTS": most, "MOST_KNOTS": most_knots}.items():
        monkeypatch.setattr(sketches, name, value)
    rng = np.random.default_rng(most)
    for _ in range(60):
        points = rng.normal(size=(rng.integers(12, 400), dimensions)).round(rng.integers(0, 4))  # ties, and -0.0
        whole, (truth, counts) = Distinct.of(list(points.T)), np.unique(points + 0.0, axis=0, return_counts=True)
        if rng.random() < 0.5:
            points = points[np.argsort(points[:, 0])]
        cuts = np.sort(rng.choice(np.arange(1, len(points)), rng.integers(1, 11), replace=False))
        merged = merged_at_random([Distinct.of(list(part.T)) for part in np.split(points, cuts)], rng)

        assert merged.thinning == whole.thinning
        np.testing.assert_array_equal(merged.points, whole.points)
        np.testing.assert_array_equal(merged.points[[0, -1]], truth[[0, -1]])
        assert len(merged.points) <= most
        if len(truth) <= most:
            np.testing.assert_array_equal(merged.points, truth)
        np.testing.assert_array_equal(merged.counts, counts if len(truth) <= min(most, most_knots) else None)


@pytest.mark.parametrize("values", [np.arange(1e5), 1.7e9 + np.arange(1e5) / 8, np.geomspace(1e-9, 1e9, 10**5)])
def test_thinned_values_keep_their_quantiles(monkeypatch, values):
    monkeypatch.setattr(sketches, "_MOST_VALUES", 8000)
    kept, levels = Distinct.of([values]).points[:, 0], np.linspace(0, 1, 11)
    assert 3500 < len(kept) <= 8000
    np.testing.assert_allclose(values.searchsorted(np.quantile(kept, levels)) / len(values), levels, atol=0.03)


def test_moments_of_parts_add_up_to_those_of_the_whole():
    rng = np.random.default_rng(0)
    values = np.sort(1e6 + rng.gamma(2, size=500))
    merged = merged_at_random([Moments.of(part, 4) for part in np.split(values, [1, 90, 400])], rng)
    assert (merged.low, merged.high) == (values[0], values[-1])
    np.testing.assert_allclose(merged.sums[2:], [((values - values.mean()) ** j).sum() for j in (2, 3, 4)], rtol=1e-8)


@pytest.mark.parametrize("dimensions", [1, 2])
def test_thinning_before_sorting_keeps_what_thinning_afterwards_would(monkeypatch, dimensions):
    for name in ("_MOST_VALUES", "_MOST_POINTS"):
        monkeypatch.setattr(sketches, name, 20)
    monkeypatch.setattr("lissom.data.hashes._ROWS_AT_ONCE", 20)
    rng = np.random.default_rng(0)
    for decimals in [0, 1, 2, 9] * 5:
        points = rng.normal(size=(2000, dimensions)).round(decimals)
        truth, level = np.unique(points + 0.0, axis=0), 0
        while len(expected := sketches._thin(truth, level)) > 20:
            level += 1
        for start in range(level + 1):
            np.testing.assert_array_equal(Distinct.of(list(points.T), start).points, expected)
