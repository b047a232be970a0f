"""Rounding error makes ties; real resolution, however fine, does not."""

import numpy as np
import pytest

from lissom.ties import are_tied, merge_ties, ties_are_rare

RNG = np.random.default_rng(0)
STEPS = RNG.integers(0, 7, 500)
STARTS = RNG.integers(0, 100, 500) / 10
DAY = 86_400


@pytest.mark.parametrize(
    "values",
    [
        (STARTS + STEPS / 10).round(1) - STARTS,
        (STARTS + STEPS / 10).astype(np.float32) - STARTS.astype(np.float32),
        (1.7e9 + (STARTS + STEPS / 10)) - (1.7e9 + STARTS),
        ((19_723 + (STARTS + STEPS / 24)) - (19_723 + STARTS)) * 24,
        np.where(STARTS > 5, STEPS / 10, (STEPS / 10).astype(np.float32)),
        STEPS + 1e-15 * RNG.normal(size=500),
        np.where(STEPS, STEPS, (STARTS > 5) * (0.1 + 0.2 - 0.3)),
        (STARTS + STEPS / 10 - STARTS) * 1e-30,
    ],
    ids=["difference", "single", "seconds", "days", "mixed precision", "noise", "zero alone", "tiny units"],
)
def test_rounding_error_is_merged(values):
    values = values.astype(float)
    merged = merge_ties(values)
    assert len(np.unique(values)) > 7
    np.testing.assert_array_equal(np.unique(merged, return_inverse=True)[1], STEPS)
    np.testing.assert_array_equal(merge_ties(values[::-1]), merged[::-1])


@pytest.mark.parametrize(
    "values",
    [
        RNG.uniform(size=100_000),
        RNG.lognormal(0, 15, 1000),
        19_723.5 + np.arange(1000) * 1e-6 / DAY,
        19_723 + np.cumsum(RNG.integers(1, 2000, 1000)) * 1e-6 / DAY,
        19_723 + np.add.outer(np.arange(365), np.arange(50) * 1e-3 / DAY).ravel(),
        np.append(0, 1.7e9 + np.arange(1000) / 1000),
        np.append(RNG.uniform(size=100), 1e30),
        1e15 + np.arange(5.0),
        np.array([0, 1e-9, 1]),
        (45.1234 + np.arange(50) * 4e-6).astype(np.float32).astype(float),
    ],
    ids=["uniform", "long tail", "microseconds", "ticks", "bursts", "stray time", "far value", "ids", "doses", "field"],
)
def test_real_resolution_is_kept(values):
    assert merge_ties(values) is values


def test_constant_columns():
    assert are_tied(0.3, 0.1 + 0.2)
    assert are_tied(0.3, float(np.float32(0.3)))
    assert are_tied(-1 - 4e-16, -1 + 2e-16)
    assert not are_tied(19_723.5, 19_723.5 + 1e-3 / DAY)
    assert not are_tied(0, 1e-20)


def test_a_sample_tells_whether_ties_are_common():
    steps = RNG.integers(0, 7, 200_000)
    assert ties_are_rare(np.unique(RNG.normal(size=50_000)))
    assert not ties_are_rare(np.unique(steps + 1e-15 * RNG.normal(size=len(steps))))
