"""Columns that have another type at prediction, and times on their own clock."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom as ls
from lissom.data import read_columns
from lissom.formula import parse_formula

ZONE = "America/New_York"
STEPS = np.arange(120) % 12
Y = np.sin(STEPS / 2) + np.random.default_rng(0).normal(0, 0.1, 120)
DAYS = pd.Series(pd.Timestamp("2024-03-05") + pd.to_timedelta(STEPS, "D"))
ZONED = DAYS.dt.tz_localize(ZONE)
WAITS = pd.Series(pd.to_timedelta(7 * STEPS, "h"))
DOSES = pd.Series(STEPS / 10)
TERMS = ["s(t, k=5)", "factor(t)", "s(factor(t), bs='re')"]

SAME = {
    "dates as categories": (DAYS, DAYS.astype("category")),
    "dates as text": (DAYS, DAYS.dt.strftime("%Y-%m-%d")),
    "dates as text with a clock": (DAYS, DAYS.dt.strftime("%Y-%m-%dT%H:%M:%S")),
    "dates as objects": (DAYS, DAYS.dt.date),
    "dates in UTC": (DAYS, DAYS.dt.tz_localize("UTC")),
    "another zone": (ZONED, ZONED.dt.tz_convert("Asia/Tokyo")),
    "zoned text": (ZONED, ZONED.astype(str)),
    "zoned categories": (ZONED, ZONED.astype("category")),
    "durations as categories": (WAITS, WAITS.astype("category")),
    "numbers as categories": (DOSES, DOSES.astype("category")),
    "single precision": (DOSES, DOSES.astype(np.float32)),
    "double precision": (DOSES.astype(np.float32), DOSES),
}
AMBIGUOUS = {
    "lost zone": (ZONED, DAYS),
    "lost zone in text": (ZONED, DAYS.astype(str)),
    "gained zone": (DAYS, ZONED),
    "seconds for durations": (WAITS, WAITS.dt.total_seconds()),
    "durations for seconds": (WAITS.dt.total_seconds(), WAITS),
    "serial numbers": (DAYS, STEPS + 45356),
    "dates for numbers": (DOSES, DAYS),
    "text of unknown order": (DAYS, DAYS.dt.strftime("%m/%d/%Y")),
}


def reloaded(model, folder):
    model.save(folder / "model.lissom")
    return ls.load(folder / "model.lissom")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("term", TERMS)
@pytest.mark.parametrize(("then", "now"), SAME.values(), ids=SAME)
def test_another_type_of_the_same_values(term, then, now, tmp_path):
    model = ls.GAM(f"y ~ {term}").fit({"t": then, "y": Y})
    assert_allclose(reloaded(model, tmp_path).predict({"t": now}), model.fitted_values, atol=1e-6)


@pytest.mark.parametrize("then", [DAYS.astype(str), DAYS.astype("category"), ZONED.astype("category")])
def test_dates_for_a_model_of_their_labels(then):
    model = ls.GAM("y ~ s(t, bs='re')").fit({"t": then, "y": Y})
    now = ZONED if "York" in repr(then.dtype) else DAYS
    assert_allclose(model.predict({"t": now}), model.fitted_values)


@pytest.mark.parametrize("term", [*TERMS, "sqrt(t)", "offset(t / 1e6)"])
@pytest.mark.parametrize(("then", "now"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_what_could_mean_two_things_is_refused(term, then, now):
    with pytest.raises(ls.InputError, match=r"'t' holds .*, but the model was fitted to"):
        ls.GAM(f"y ~ {term}").fit({"t": then, "y": Y}).predict({"t": now})


def test_local_fits_remember_types_too(tmp_path):
    model = reloaded(ls.LocalPolynomial(1, span=0.5).fit(ZONED, Y), tmp_path)
    assert_allclose(model.predict(ZONED.astype(str)), model.fitted_values)
    with pytest.raises(ls.InputError, match=ZONE):
        model.predict(DAYS)


def test_a_random_effect_that_no_row_matches_is_named():
    model = ls.GAM("y ~ s(g, bs='re')").fit({"g": [f"site {step}" for step in STEPS], "y": Y})
    with pytest.warns(ls.LissomWarning, match="No row has a level of 'g'.*'3'.*'site 0'"):
        model.predict({"g": [3, 4]})


def value_of(expression, data):
    [term] = parse_formula(f"y ~ {expression}").terms
    value = term.variables[0].evaluate(read_columns(data, term.variables[0].columns))
    return getattr(value, "codes", value)


HOURS = pd.Series(pd.date_range("2023-10-30", "2024-03-15", freq="97min", tz=ZONE))


@pytest.mark.parametrize("form", [pd.Series, pl.Series, pa.array, list, lambda t: t.astype(str)])
def test_parts_of_dates_are_on_the_columns_own_clock(form):
    shown, data = HOURS.dt, {"t": form(HOURS)}
    parts = {"hour": shown.hour, "weekday": shown.weekday + 1, "yday": shown.dayofyear, "month": shown.month}
    for part, expected in (parts | {"year": shown.year}).items():
        assert_array_equal(value_of(f"{part}(t)", data), expected)
    assert_array_equal(value_of("hour(t, tz='Asia/Kolkata')", data), HOURS.dt.tz_convert("Asia/Kolkata").dt.hour)


def test_a_date_is_compared_on_the_zoned_columns_clock():
    data = {"t": HOURS, "start": dt.date(2024, 3, 11), "midnight": HOURS.dt.normalize()}
    for expression in ('I(t >= "2024-03-11")', 'I("2024-03-11" <= t)', "I(t >= start)", 'I(t >= "2024-03-11 04:00Z")'):
        assert_array_equal(value_of(expression, data), HOURS >= "2024-03-11")
    for expression in ('I(midnight == "2024-03-11")', 'I(midnight %in% c("2024-03-11", "2030-01-01"))'):
        assert_array_equal(value_of(expression, data), data["midnight"] == "2024-03-11")


def test_a_model_keeps_its_clock():
    model = ls.GAM("y ~ hour(t)").fit({"t": HOURS, "y": HOURS.dt.hour + np.sin(np.arange(len(HOURS)))})
    assert_allclose(model.predict({"t": HOURS.dt.tz_convert("UTC")}), model.fitted_values)


def test_parts_need_dates():
    with pytest.raises(ls.InputError, match=r"month\(t\) needs dates"):
        value_of("month(t)", {"t": [1, 2]})
