"""A model's query, run by both engines, against its own predictions."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

import lissom as ls

NASTY = 'it\'s "odd"; DROP TABLE rows; --'
pytestmark = pytest.mark.filterwarnings("ignore::lissom.LissomWarning")


def table(n, seed, reach=0.0):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(1 - reach, 3 + reach, (2, n)).round(2)
    eta = np.sin(3 * x) / 2 + z / 3 - 0.5
    columns = {"x": x, "z": z, "g": rng.choice(["a", NASTY, "größe"], n), NASTY: rng.normal(size=n)}
    columns |= {"site": rng.integers(0, 120 + 30 * bool(reach), n), "code": rng.choice(["01", "1", "2"], n)}
    columns |= {
        "month": rng.integers(1, 13, n),
        "flag": rng.random(n) > 0.5,
        "years": rng.integers(0 if reach else 1, 4, n),
    }
    columns |= {"day": pd.Timestamp("2023-11-01") + pd.to_timedelta(np.rint(x * 7e6), "s")}
    columns |= {"y": np.exp(eta + columns["site"] % 3 / 4 + rng.normal(0, 0.3, n)), "hit": rng.logistic(eta) > 0}
    columns |= {
        "count": rng.poisson(2 * np.exp(eta)) * (rng.random(n) > 0.2),
        "grade": np.digitize(rng.logistic(eta), [0, 1]),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def new():
    rows = table(60, 1, reach=0.8).assign(id=np.arange(60))
    return rows.assign(x=rows.x.where(rows.index != 3), g=rows.g.where(rows.index != 5))


def run(query, rows):
    """The result, on which the two engines must agree."""
    with duckdb.connect() as first, closing(sqlite3.connect(":memory:")) as second:
        first.register("my rows", rows)
        rows.to_sql("my rows", second)
        results = [np.array(engine.execute(query).fetchall(), float).squeeze() for engine in (first, second)]
    np.testing.assert_allclose(*results, rtol=1e-9, atol=1e-12)
    return results[0]


MODELS = [
    ("y ~ s(log(x)) + s(z, bs='ps', by=g) + g + s(month, bs='cc', k=5)", None),
    (f"y ~ poly(x, 3) * g + z:`{NASTY}` + flag + code + factor(month)", "gamma"),
    ("y ~ te(x, z, month, k=3, bs=c('cr', 'tp', 'cp')) + ti(x, site, bs=c('cr', 'ps'), k=4)", "inverse_gaussian"),
    ("y ~ t2(x, z, k=3) + s(x, g, bs='sz', k=4) + s(z, bs='bs', by=month, k=5)", None),
    ("y ~ s(factor(site), bs='re') + s(g, code, z, bs='re') + s(x, g, bs='fs', k=4)", None),
    ("y ~ s(day) + I(day >= '2024-03-01')", None),
    (
        "y ~ I(x > 2 & !flag) + ifelse(g == 'a', x^2, -z) + I(month %in% c(1, 2))"
        " + pmin(x, z) + I(site %% 7) + log(z, 2)",
        None,
    ),
    ("y ~ s(x) + s(z) + te(x, z) + g * I(g == 'a' & flag)", None),
    ("y ~ s(hour(day), bs='cc', k=4) + factor(weekday(day)) + yday(day) + month(day) + year(day)", None),
    ("y ~ x + (1 + x + flag | site) + (1 | g/month) + (1 | interaction(code, pmin(z, 1.5) > 1.2))", None),
    ("y ~ s(factor(day), bs='re') + s(interaction(pmin(x, 1.05), flag), bs='re')", None),
    ("y ~ ns(x, 3):flag + bs(z, df=5) + scale(site) + cut(month, 3) + cut(x, c(-Inf, 2, Inf), right=FALSE)", None),
    ("y ~ ordered(g) + s(x, k=4, by=ordered(g)) + ifelse(is.na(x), 0, z)", None),
    ("y ~ 1", None),
    ("count ~ s(x, k=5) + offset(log(years))", "negative_binomial"),
    ("hit ~ s(x, k=5) + z", ls.Binomial(link="probit")),
    ("hit ~ s(x, k=5) + z", ls.Binomial(link="cloglog")),
    ("grade ~ s(x, k=5) + g", "ordinal"),
    ("grade ~ x + g", "multinomial"),
    (["count ~ x", "~ z"], "zero_inflated_poisson"),
    (["count ~ x", "~ z"], "hurdle_poisson"),
    ("y ~ x", "weibull"),
]


@pytest.mark.parametrize(("formula", "family"), MODELS)
def test_the_query_predicts_as_the_model_does(new, formula, family):
    extrapolate = "flat" if "by=" in formula or "g * I" in formula else "linear"
    model = ls.GAM(formula, family).fit(table(400, 0), extrapolate=extrapolate)
    np.testing.assert_allclose(run(model.to_sql("my rows"), new), model.predict(new), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ s(x, k=5) + g * z + factor(month) + s(z, by=code, k=4, bs='cr') + ti(x, z, k=3)",
        "y ~ log(x):code + s(z, by=x, k=4) + s(z, g, bs='fs', k=3) + (1 + x | month) + I(x > 2 & z > 2)",
    ],
)
def test_missing_values(new, formula):
    def with_gaps(rows, names):
        return rows.assign(**{name: rows[name].where(rows.index % (5 + j) > 0) for j, name in enumerate(names)})

    model = ls.GAM(formula).fit(with_gaps(table(400, 0), ["x", "g", "month"]), missing="indicator", extrapolate="flat")
    rows = with_gaps(new, ["code", "z", "month", "g", "x"])
    expected = model.predict(rows)
    assert np.isfinite(expected).mean() > 0.9
    np.testing.assert_allclose(run(model.to_sql("my rows"), rows), expected, rtol=1e-9)


def test_options(new):
    model = ls.GAM("count ~ x + z + s(g, bs='re') + offset(log(years))", "poisson").fit(table(400, 0))
    options = {"scale": "link", "exclude": ["z", "s(g)", "offset"]}
    results = run(model.to_sql(["my rows"], keep="id", **options), new[["id", "x"]])
    np.testing.assert_allclose(results, np.column_stack([new.id, model.predict(new, **options)]))


def test_a_new_level_or_an_empty_cell_has_no_prediction():
    model = ls.GAM("y ~ g * flag").fit(table(400, 0).query("g != 'a' or flag"))
    results = run(model.to_sql("my rows"), pd.DataFrame({"g": ["a", "a", "new"], "flag": [True, False, True]}))
    assert np.isnan(results).tolist() == [False, True, True]


@pytest.mark.parametrize(("formula", "family", "named"), [("y ~ s(x, z)", None, r"s\(x,z\)"), ("y ~ x", "gev", "gev")])
def test_what_sql_cannot_say_is_refused(formula, family, named):
    with pytest.raises(ls.InputError, match=named):
        ls.GAM(formula, family).fit(table(200, 0)).to_sql("rows")


@pytest.mark.parametrize("side", ["I(home == away)", "I(x > 0.8 || x < 0.1)", "s(x, home, bs='re', fx=TRUE)"])
def test_comparisons_of_columns_and_gaps_without_a_direction(side):
    rng = np.random.default_rng(0)
    teams = {name: rng.choice(["a", "b", "c"], 60) for name in ("home", "away")}
    data = pd.DataFrame(teams | {"x": rng.uniform(size=60), "y": rng.normal(size=60)})
    model = ls.GAM(f"y ~ {side}").fit(data)
    with closing(sqlite3.connect(":memory:")) as database:
        data.to_sql("rows", database)
        np.testing.assert_allclose(np.ravel(database.execute(model.to_sql("rows")).fetchall()), model.fitted_values)
