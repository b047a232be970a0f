"""Values that differ only by rounding are one value, and text levels rank whatever their letter case."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lissom as ls
from lissom.data import Factor, concatenate, read_batches, read_columns
from lissom.design import Specification, observe, summarise
from lissom.design.variables import learn_variable


@pytest.fixture(params=[np.float64, np.float32])
def data(request):
    """x is an end minus a start: seven values, which rounding splits into dozens."""
    rng = np.random.default_rng(0)
    start, exact = rng.integers(0, 100, 400) / 10, rng.integers(0, 7, 400) / 10
    x = (start + exact).astype(request.param) - start.astype(request.param)
    z = rng.uniform(size=400)
    return pd.DataFrame({"x": x, "exact": exact, "z": z, "y": np.sin(6 * x) + z + rng.normal(0, 0.3, 400)})


@pytest.mark.parametrize(
    "terms", ["s(x, bs='cr')", "s(x)", "s(x, bs='cc')", "te(x, z)", "s(x, z)", "factor(x)", "s(factor(x), bs='re')"]
)
def test_a_fit_is_that_of_the_exact_values(data, terms):
    exact = data.assign(x=data["exact"])
    noisy, clean = (ls.GAM(f"y ~ {terms}").fit(rows) for rows in (data, exact))
    assert len(noisy.coefficients) == len(clean.coefficients)
    np.testing.assert_allclose(noisy.predict(exact), clean.fitted_values, atol=1e-4)
    np.testing.assert_allclose(clean.predict(data), clean.fitted_values, atol=1e-4)


def test_levels_do_not_depend_on_the_partitions(data):
    model = Specification.of("y ~ factor(x)")
    parts = [summarise(observe(part, model, None), model) for part in read_batches(data[::-1], model.columns, 7)]
    variable = learn_variable(model.variables[0], sum(parts[1:], parts[0]), model)
    assert variable.levels == ("0", "0.1", "0.2", "0.3", "0.4", "0.5", "0.6")
    assert variable.counts == tuple(data.groupby("exact").size())


@pytest.mark.parametrize("term", ["c", "s(c)", "c:z", "s(z, by=c)"])
def test_a_column_that_is_constant_but_for_rounding(data, term):
    noisy = data.assign(c=np.where(data["y"] > 1, 0.3, 0.1 + 0.2))
    fits = [ls.GAM(f"y ~ x + {term}").fit(rows).fitted_values for rows in (noisy, data.assign(c=0.3))]
    np.testing.assert_allclose(*fits, atol=1e-6)


def test_timestamps_keep_their_resolution():
    steps = np.arange(500)
    y = np.sin(steps / 50) + np.random.default_rng(0).normal(0, 0.1, 500)
    times = np.datetime64("2024-03-01T12:00") + steps * np.timedelta64(100, "us")
    timed, counted = (ls.GAM("y ~ s(t, bs='cr')").fit({"t": t, "y": y}) for t in (times, steps))
    np.testing.assert_allclose(timed.fitted_values, counted.fitted_values, atol=1e-3)


def test_a_new_number_is_not_taken_for_a_level():
    new = Factor.of_numbers(np.array([0.1001, 20240102, np.float32(0.1), 0.1 + 0.2]))
    assert new.recode(["0.1", "0.3"]).tolist() == [-2, -2, 0, 1]
    assert new.recode(["20240101", "90000000000"]).tolist() == [-2] * 4


@pytest.mark.parametrize("library", [list, np.array, pd.Series, pl.Series, pa.array])
def test_text_levels_are_in_dictionary_order(library):
    ranked = ("apple", "Apple", "Été", "Ewe", "no", "Yes", "zed")
    data = {"g": library(sorted(ranked))}
    assert read_columns(data, ["g"])["g"].levels == ranked
    assert concatenate(list(read_batches(data, ["g"], 2)))["g"].levels == ranked


def test_levels_that_look_alike_are_named():
    with pytest.warns(ls.LissomWarning, match="'Lyon', 'LYON'"):
        ls.GAM("y ~ city").fit({"city": ["Lyon", "LYON", "Graz"] * 3, "y": np.arange(9.0)})


@pytest.mark.parametrize("other", ["OSLO", " Oslo", "Oslo.", "\uff2fslo"])
def test_a_level_in_two_spellings_is_pointed_out(other):
    with pytest.warns(ls.DataWarning, match="spell them alike"):
        ls.GAM("y ~ g").fit({"g": ["Oslo", "Bergen", other] * 4, "y": np.arange(12.0)})
