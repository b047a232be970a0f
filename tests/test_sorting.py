"""The sort that stands in for NumPy's on one processor is tested on all."""

import numpy as np
import pytest

from lissom.sorting import argsort, sort

rng = np.random.default_rng(0)
COLUMNS = {
    "even": lambda n: rng.uniform(size=n),
    "heavy tails": rng.standard_cauchy,
    "tied": lambda n: rng.integers(24, size=n) * 1.0,
    "partly tied": lambda n: np.maximum(rng.normal(size=n), 0),
    "constant": np.ones,
    "descending timestamps": lambda n: 1.7e9 - np.arange(n) / 1000,
    "every power of ten": lambda n: 10 ** rng.uniform(-320, 308, n),
    "a range that overflows": lambda n: 1.7e308 * rng.uniform(-1, 1, n),
    "a range that underflows": lambda n: 5e-324 * rng.integers(9, size=n),
    "not finite": lambda n: rng.choice([np.nan, np.inf, -np.inf, 0.0, 1.0], n),
    "constant but for a gap": lambda n: np.append(np.nan, np.ones(n - 1))[rng.permutation(n)],
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_it_gives_numpys_order_and_leaves_its_input_alone(kind, monkeypatch):
    monkeypatch.setattr("lissom.sorting._PARTITIONS_SLOWLY", True)
    for n in (5000, 5120, 5247, 5249, 100_003):
        values = COLUMNS[kind](2 * n)[::2]
        before = values.copy()
        np.testing.assert_array_equal(sort(values), np.sort(before))
        np.testing.assert_array_equal(values, before)


@pytest.mark.parametrize("kind", COLUMNS)
def test_the_order_of_finite_numbers_is_a_permutation_that_sorts_them(kind, monkeypatch):
    monkeypatch.setattr("lissom.sorting._PARTITIONS_SLOWLY", True)
    for n in (5000, 8192, 100_003):
        values = np.nan_to_num(COLUMNS[kind](2 * n))[::2]
        order = argsort(values)
        np.testing.assert_array_equal(np.sort(order), np.arange(n))
        np.testing.assert_array_equal(values[order], np.sort(values))
