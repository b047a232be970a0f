"""Weights, offsets, orders, labels and ranges in other units or forms than the model expects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lissom as ls
from lissom.backends import sources
from lissom.errors import DataWarning, InputError
from lissom.sklearn import GAMRegressor

pytestmark = pytest.mark.filterwarnings("error")

N = 200
RNG = np.random.default_rng(0)
X, YEARS = RNG.uniform(size=N), RNG.uniform(0.1, 1, N)
Y = np.sin(6 * X) + RNG.normal(0, 0.3, N)
DAYS = pd.date_range("2023-01-01", periods=N, freq="3D")
DATA = pd.DataFrame(
    {"x": X, "z": X[::-1], "y": Y, "n": RNG.poisson(5 * YEARS * np.exp(np.sin(6 * X))), "years": YEARS, "day": DAYS}
).assign(logged=np.log(YEARS), share=1 / (1 + np.exp(-Y)), is_high=Y > 0, w=1 / N)


@pytest.mark.parametrize(
    ("family", "response"), [("scat", "y"), ("poisson", "n"), ("nb", "n"), ("betar", "share"), ("gaulss", "y")]
)
def test_a_regressors_weights_may_add_up_to_one(family, response):
    fits = [GAMRegressor("s(x)", family=family).fit(DATA[["x"]], DATA[response], w) for w in (None, DATA["w"])]
    assert_allclose(*(fit.predict(DATA[["x"]]) for fit in fits), atol=1e-5)


def test_a_regressors_exposures_stay_as_they_are():
    rates = GAMRegressor("s(x)", family="poisson").fit(DATA[["x"]], DATA["n"] / YEARS, YEARS)
    counts = ls.GAM("n ~ s(x) + offset(log(years))", "poisson").fit(DATA)
    assert_allclose(rates.predict(DATA[["x"]]) * YEARS, counts.fitted_values, rtol=1e-4)


@pytest.mark.parametrize("weights", ["w", DATA["w"]], ids=["name", "array"])
def test_autos_weights_may_add_up_to_one(weights):
    plain = ls.auto(DATA[["x", "is_high"]], "is_high")
    weighted = ls.auto(DATA[["x", "is_high", "w"]], "is_high", weights=weights)
    assert_allclose(weighted.predict(DATA), plain.predict(DATA), atol=1e-4)


def test_a_gam_says_that_such_weights_count_as_one_row():
    with pytest.warns(DataWarning, match="add up to 1.*divide them by their mean"):
        ls.GAM("y ~ s(x)", "scat").fit(DATA, weights="w")
    ls.GAM("y ~ s(x)").fit(DATA, weights="w")


def test_an_offset_that_was_not_logged_is_pointed_out(tmp_path):
    ls.GAM("n ~ s(x) + offset(logged)", "poisson").fit(DATA, extrapolate="flat").save(tmp_path / "model")
    model = ls.load(tmp_path / "model")
    with pytest.warns(DataWarning, match=r"logged is 12 in row 2 .* that it is a logarithm"):
        model.predict({"x": 0.5, "logged": [0, 12]})
    model.predict({"x": 0.5, "logged": [-20, np.log(100)]})
    model.predict({"x": [0.5], "logged": [12]}, exclude="offset")


def test_an_exposure_may_be_much_larger_than_those_fitted():
    model = ls.GAM("n ~ s(x) + offset(log(years))", "poisson").fit(DATA)
    one, many = model.predict({"x": 0.5, "years": [1, 100_000]})
    assert many == pytest.approx(100_000 * one)
    with pytest.warns(DataWarning, match="its units"):
        model.predict({"x": [0.5], "years": [365 * 86_400]})


@pytest.mark.parametrize(
    ("formula", "column", "unit"),
    [
        *((f"y ~ {term}", "x", 1e-305) for term in ("s(x)", "x", "s(z, by=x)", "te(x, z)")),
        ("y ~ s(x)", "y", 1e-200),
        ("y ~ poly(x, 6)", "x", 1e-30),
        ("y ~ poly(x, 6)", "x", 1e40),
    ],
)
def test_a_range_whose_squares_cannot_be_held_is_refused(formula, column, unit):
    with np.errstate(over="ignore", invalid="ignore"), pytest.raises(InputError, match=r"span .* the limit"):
        ls.GAM(formula).fit(DATA.assign(**{column: DATA[column] * unit}))


@pytest.mark.parametrize(
    ("family", "column", "unit"),
    [*(("gaussian", column, unit) for column in "xy" for unit in (1e-99, 1e99)), ("scat", "y", 1e-99)],
)
def test_a_range_within_the_limits_is_fitted_saved_and_loaded(family, column, unit, tmp_path):
    scaled = DATA.assign(**{column: DATA[column] * unit})
    ls.GAM("y ~ s(x)", family).fit(scaled).save(tmp_path / "model")
    found = ls.load(tmp_path / "model").predict(scaled) / (unit if column == "y" else 1)
    assert_allclose(found, ls.GAM("y ~ s(x)", family).fit(DATA).fitted_values, atol=1e-3)


@pytest.mark.parametrize("unit", [1e-12, 1e16])
@pytest.mark.parametrize("term", ["s(x, bs='gp')", "te(x, z, bs='gp')"])
def test_a_gaussian_process_takes_nanoseconds(term, unit):
    found, expected = (ls.GAM(f"y ~ {term}").fit(DATA.assign(x=X * each)).fitted_values for each in (unit, 1))
    assert_allclose(found, expected, atol=1e-3)


def test_scale_does_not_make_a_variable_of_rounding_error():
    model = ls.GAM("y ~ x + scale(step)").fit(data := DATA.assign(step=(10 * X + 0.7) - 10 * X))
    assert_allclose(model.predict(data), ls.GAM("y ~ x").fit(DATA).fitted_values)


def test_a_share_of_close_predictions_is_better_when_higher():
    table = ls.compare(["y ~ years", "y ~ s(x)"], DATA, metric=lambda y, fit: np.mean(abs(y - fit) < 0.05), seed=0)
    assert table["model"][0] == "y ~ s(x)"


def test_a_random_effects_level_in_other_letters_is_pointed_out():
    model = ls.GAM("y ~ (1 | site)").fit(DATA.assign(site=np.array(["IBM", "Acme", "Shell"])[(3 * X).astype(int)]))
    with pytest.warns(DataWarning, match="'ACME '.*knows 'Acme'"):
        model.predict({"site": ["IBM", "ACME "]})
    model.predict({"site": ["IBM", "Esso"]})


def test_groups_are_not_guessed_from_the_size_of_numbers_alone():
    with pytest.raises(InputError, match=r"Put factor\(\) round the one"):
        ls.GAM("y ~ s(age, tree, bs='re')").fit(DATA.assign(age=np.arange(N) // 5 * 30, tree=np.arange(N) % 5))


def test_serial_numbers_and_dates_are_not_mixed_in_a_formula():
    serials = DATA.assign(day=44927.0 + 3 * np.arange(N))
    for data, other in (DATA, serials), (serials, DATA):
        with pytest.raises(InputError, match="knots lie to one side"):
            ls.GAM("y ~ s(day, bs='cr', k=4)", knots={"day": other["day"].iloc[[0, 50, 100, -1]]}).fit(data)
    for data, formula in (DATA, "y ~ I(day > 45000)"), (serials, "y ~ I('2023-06-01' < day)"):
        with pytest.raises(InputError, match="is compared with the"):
            ls.GAM(formula).fit(data)


@pytest.mark.parametrize("form", ["%d%m%Y", "%m%d%Y", "%m%Y", "%m.%Y", "%d%m%Y%H%M", "%d%m%y", "%m%d%y"])
def test_an_order_with_the_year_last_is_refused_as_a_number(form, tmp_path):
    DATA.assign(t=DAYS.strftime(form)).to_csv(path := tmp_path / "rows.csv")
    for data in path, pd.read_csv(path), pd.read_csv(path, dtype={"t": str}):
        with pytest.raises(InputError, match=r"Convert .* to dates"):
            ls.cross_validate("y ~ x", data, folds="forward", order="t")
    with pytest.raises(InputError, match="year last"):
        ls.GAM("y ~ x").fit(path, method="NCV", neighbours=("t", 2))


def test_such_an_order_is_refused_in_a_stream_of_single_days(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MOST_VALUES_IN_MEMORY", 0)
    for day, rows in DATA.groupby(np.arange(N) % 8):
        rows.assign(t=1_012_023 + day * 1_000_000).to_parquet(tmp_path / f"{day}.parquet")
    with pytest.raises(InputError, match="year last"):
        ls.cross_validate("y ~ x", tmp_path, folds="forward", order="t")


@pytest.mark.parametrize(
    "times",
    [
        *(first + np.arange(N) for first in (1900, 10_100, 19_900, 1_011_900)),
        *(DAYS.strftime(form).astype(int) for form in ("%Y%m%d", "%y%m%d", "%Y%j", "%Y%m%d%H%M")),
        *(DAYS.as_unit(unit).asi8 for unit in ("s", "ms")),
        2000 + np.arange(N) / 12,
        [f"{2000 + row // 12}.{row % 12 + 1}" for row in range(N)],
    ],
    ids=lambda times: str(times[1]),
)
def test_values_that_rise_with_time_are_an_order(times):
    found, expected = (ls.cross_validate("y ~ x", DATA.assign(t=t), folds="forward", order="t") for t in (times, DAYS))
    assert_allclose(found.predictions, expected.predictions)
