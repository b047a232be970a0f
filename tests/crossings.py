"""Seeded small models that cross families, terms and options, and the questions that each of them must answer."""

import io
import sqlite3
import warnings
from contextlib import closing
from dataclasses import dataclass, field

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from awkward import SHAPES, covariate, response

import lissom as ls

PLAIN = ["gaussian()"] * 4 + ["poisson()", "binomial()", "Gamma('log')", "nb()", "tw()", "betar()", "scat()"]
JOINT = ["gaulss", "gammals", "gevlss", "shash", "ziplss", "zero_inflated_poisson", "zero_inflated_negative_binomial"]
CENSORED = ["cox", "cox", "weibull", "cnorm", "clog"]
FAMILIES = [*PLAIN, *JOINT, *CENSORED, "ordinal", "multinomial", "quantile", "quantiles"]
KINDS_OF_TERM = {
    "basis": [f"s(x0, bs='{basis}', k=6)" for basis in ("tp", "cr", "bs", "gp", "ds", "cc", "cs")]
    + ["s(x0, bs='ad', k=12, m=3)", "s(x0, k=5, pc=0.5)", "s(x0, k=5, id=1) + s(x2, k=5, id=1)"],
    "product": [f"{kind}(x0, x2, k=3)" for kind in ("te", "t2")]
    + ["s(x0, k=5) + ti(x0, x2, k=3)", "s(lat, lon, bs='sos', k=10)", "s(lat, lon, bs='gp', k=10)"],
    "by": [f"{g} + s(x0, by={g}, k=5)" for g in ("h", "ordered(h)")]
    + ["s(x0, by=x2, k=5)", "s(x0, k=5) + s(h, x0, bs='sz', k=4)", "s(x0, h, bs='fs', k=4)"],
    "bar": ["(1 | site)", "(1 + x0 | site)", "(1 + x0 || site)", "(1 | site/h)", "(1 | site) + (1 | many)"],
    "field": [f"s(site, bs='mrf', xt=list(nb=nb){k})" for k in ("", ", k=4")],
    "matrix": ["s(col(m), by=m, k=4)", "te(m, col(m), k=3)", "s(m, k=5)"],
    "shape": [f"s(x0, k=6, shape={shape})" for shape in ("'increasing'", "'concave'", "c('decreasing', 'convex')")]
    + ["h + s(x0, by=h, k=5, shape='increasing')"],
    "function": [
        "ns(x0, 3)",
        "bs(x0, df=4)",
        "poly(x0, 2)",
        "scale(x0) * h",
        "cut(x0, 3)",
        "s(log(abs(x0)), k=5)",
        "interaction(g, h)",
        "relevel(g, 'b')",
        "s(hour(when), bs='cc', k=5)",
        "s(when, k=5)",
        "ridge(x0, x2)",
    ],
}
COMPANIONS = ["s(x1, k=5)", "s(x1, bs='cr', k=5)", "x1", "x1 + g", "x1 + offset(o)"]
CHAIN = {f"s{j}": [f"s{j + 1}"] for j in range(9)} | {"s9": []}


@dataclass
class Case:
    formulas: list
    family: object
    data: pd.DataFrame = field(repr=False)
    options: dict
    rng: np.random.Generator = field(repr=False)

    def unfitted(self):
        return ls.GAM(self.formulas, self.family, objects={"nb": CHAIN})

    def fitted(self, data):
        return self.unfitted().fit(data, **self.options)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_case(seed):
    rng = np.random.default_rng(seed)
    data, eta = _covariates(rng, pick(rng, [60, 100, 150, 300]))
    name = pick(rng, FAMILIES)
    data["y"], data["event"] = _response(rng, name, eta), rng.uniform(size=len(eta)) < 0.7
    kinds = rng.choice(list(KINDS_OF_TERM), pick(rng, [1, 1, 2]), replace=False)
    terms = [pick(rng, KINDS_OF_TERM[kind]) for kind in kinds]
    terms[1:] = [term.replace("x0", "x3") for term in terms[1:]]
    terms.append(pick(rng, COMPANIONS + ["x1 + strata(h)"] * 2 * (name == "cox")))
    formulas = [("Surv(y, event)" if name in CENSORED else "y") + " ~ " + " + ".join(terms)]
    if name in JOINT and rng.uniform() < 0.5:
        formulas.append("~ " + pick(rng, KINDS_OF_TERM[pick(rng, list(KINDS_OF_TERM))]))
    options = _options(rng, name)
    if options.get("missing") or rng.uniform() < 0.15:
        for column in rng.choice(["x0", "x1", "x2", "h", "site", "when"], 2, replace=False):
            data[column] = data[column].mask(rng.uniform(size=len(data)) < 0.1)
    family = {"quantile": ls.Quantile(0.8), "quantiles": ls.Quantile([0.25, 0.75])}.get(name, name)
    return Case(formulas, family, data, options, rng)


def _covariates(rng, n):
    columns = []
    for _ in range(4):
        columns.append(covariate(rng, n, columns))
    site = rng.permutation(np.arange(n) % 10)
    eta = sum(pick(rng, SHAPES)(x.argsort().argsort() / n) for x in columns[:2]) + rng.normal(0, 0.3, 10)[site]
    data = {f"x{j}": x * 10.0 ** pick(rng, [-6, 0, 0, 0, 0, 6]) for j, x in enumerate(columns)} | {
        "g": rng.permutation(np.r_[["a", "b", "rare", "rare"], rng.choice(["a", "b"], n - 4)]),
        "h": rng.choice(["p", "q", "r"], n),
        "site": [f"s{level}" for level in site],
        "many": [f"u{level}" for level in rng.integers(n // 3, size=n)],
        "lat": rng.uniform(-60, 60, n),
        "lon": rng.uniform(-170, 170, n),
        "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10_000, size=n), unit="h"),
        "m": list(rng.normal(size=(n, 5))),
        "step": rng.permutation(n),
        "o": rng.normal(0, 0.2, n),
        "w": rng.choice([0, 1, 2, 3], n, p=[0.05, 0.55, 0.2, 0.2]),
    }
    return pd.DataFrame(data), eta


def _response(rng, family, eta):
    if family in ("ordinal", "multinomial"):
        return np.digitize(eta + rng.logistic(size=len(eta)), [-1, 0.5])
    if family.startswith("z"):
        return response(rng, "nb()", eta) * (rng.uniform(size=len(eta)) < 0.7)
    if family in ("gammals", "cox", "weibull"):
        return response(rng, "Gamma('log')", eta)
    return response(rng, family if family in PLAIN else "gaussian()", eta)


def _options(rng, family):
    chances = [
        ("missing", "indicator", 0.3),
        ("extrapolate", "flat", 0.2),
        ("weights", "w", 0.25),
        ("select", True, 0.15),
        ("method", pick(rng, ["ML", "GCV", "NCV"]), 0.3 if family in PLAIN else 0.15),
        ("correlation", ls.AR1("step", pick(rng, [None, "g"])), 0.4 if family == "gaussian()" else 0.01),
    ]
    return {name: value for name, value, chance in chances if rng.uniform() < chance}


def assert_close(ours, other, share):
    """To a share of the largest value."""
    np.testing.assert_allclose(ours, other, rtol=0, atol=share * np.nanmax(np.abs(other)))


def assert_finite(table):
    """A band may be open, where the rows say nothing of a coefficient."""
    numbers = pd.DataFrame(table).select_dtypes("number")
    assert not numbers.isna().any(axis=None), "a value is NaN"
    assert np.isfinite(numbers.drop(columns=["lower", "upper"], errors="ignore").to_numpy(float)).all()


class Questions:
    """Each public method asks one thing of a fitted case, and asserts what must hold of the answer."""

    RARE = ("plot", "plot_predictions", "plot_diagnostics", "row_order", "stream", "refit_all", "refit_smoothing")

    def __init__(self, case, model, folder):
        self.case, self.model, self.folder = case, model, folder
        is_used = np.isfinite(model.fitted_values).reshape(len(case.data), -1).all(axis=1)
        self.rows = case.data[is_used & (case.data["w"] > 0)].head(30)

    def summary(self):
        assert "nan" not in str(self.model.summary()).lower().split()

    def check(self):
        str(self.model.check())

    def concurvity(self):
        str(self.model.concurvity())

    def predict(self):
        assert_finite(self.model.predict(self.rows, scale="link"))
        assert_close(self.model.predict(self.rows), self.model.fitted_values[self.rows.index], 1e-6)

    def interval(self):
        kind = pick(self.case.rng, ["confidence", "prediction", "simultaneous"])
        band = self.model.interval(self.rows, kind=kind, seed=0, unconditional=self.case.rng.uniform() < 0.3)
        assert np.all(band["lower"] <= band["upper"])

    def effect(self):
        for label in self.model.term_edf:
            assert_finite(self.model.effect(label))

    def residuals(self):
        self.model.residuals(pick(self.case.rng, ["deviance", "pearson", "quantile", "response"]))

    def simulate(self):
        assert not np.isnan(np.asarray(self.model.simulate(self.rows, 2, seed=0), float)).any()

    def quantiles(self):
        low, high = self.model.quantiles(self.rows, [0.25, 0.75]).T
        assert np.all((low <= high) | self.model.family.has_baseline)  # a survival curve may end above a quantile

    def average_prediction(self):
        assert_finite(self.model.average_prediction(self.rows, by="g"))

    def contrast(self):
        low, high = self.case.data["x1"].quantile([0.3, 0.7])
        assert_finite(self.model.contrast({"x1": high}, {"x1": low}))

    def average_slope(self):
        assert_finite(self.model.average_slope("x1"))

    def posterior(self):
        assert not np.isnan(self.model.posterior(self.rows, 5, seed=0)).any()

    def anova(self):
        self.model.anova()

    def explain(self):
        parts = pd.DataFrame(self.model.explain(self.rows))
        assert_finite(parts)
        if self.model.family.n_predictors == 1:
            assert_close(parts.sum(axis=1), self.model.predict(self.rows, scale="link"), 1e-6)

    def importance(self):
        assert_finite(self.model.importance())

    def rating_table(self):
        self.model.rating_table()

    def to_sql(self):
        query = self.model.to_sql("rows")
        with closing(sqlite3.connect(":memory:")) as database:
            self.rows.drop(columns="m").to_sql("rows", database)
            assert_close(pd.read_sql(query, database).astype(float).squeeze(), self.model.predict(self.rows), 1e-6)

    def save(self):
        self.model.save(path := self.folder / "model")
        loaded = ls.load(path)
        assert str(loaded.summary()) == str(self.model.summary())
        assert_close(loaded.predict(self.rows), self.model.predict(self.rows), 1e-9)
        assert_close(loaded.interval(self.rows)["se"], self.model.interval(self.rows)["se"], 1e-6)

    def refit_coefficients(self):
        self._cross_validate("coefficients")

    def refit_smoothing(self):
        self._cross_validate("smoothing")

    def refit_all(self):
        self._cross_validate("all")

    def row_order(self):
        self._assert_same(self.case.fitted(self.case.data[::-1]))

    def stream(self):
        self.case.data.to_parquet(path := self.folder / "rows.parquet", row_group_size=70)
        self._assert_same(self.case.fitted(path))

    def plot(self):
        self.model.plot().savefig(io.BytesIO(), dpi=20)

    def plot_predictions(self):
        self.model.plot_predictions("x1")

    def plot_diagnostics(self):
        self.model.plot_diagnostics()

    def _cross_validate(self, refit):
        case = self.case
        result = ls.cross_validate(case.unfitted(), case.data, n_folds=3, seed=0, refit=refit, **case.options)
        assert not np.isnan(result.cv_score)

    def _assert_same(self, other):
        assert_close(other.predict(self.rows, scale="link"), self.model.predict(self.rows, scale="link"), 1e-2)


def outcomes(seed, folder):
    """Yield (what was asked, what came of it): None, or the first warning that matters, or the exception."""
    case, fitted = random_case(seed), []
    yield "fit", (trouble := _attempt(lambda: fitted.append(case.fitted(case.data))))
    if not fitted:
        return
    questions = Questions(case, fitted[0], folder)
    for name, question in vars(Questions).items():
        if callable(question) and name[0] != "_" and (name not in Questions.RARE or case.rng.uniform() < 0.15):
            outcome = _attempt(getattr(questions, name))
            # A fit that has warned of its convergence must not crash, but its numbers may be wild.
            yield name, trouble if trouble and isinstance(outcome, AssertionError) else outcome


def is_fault(outcome):
    return not isinstance(outcome, ls.LissomError | ls.LissomWarning | None)


def _attempt(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            call()
        except Exception as error:
            return error
        finally:
            plt.close("all")
    notable = [each for each in caught if not issubclass(each.category, ls.DataWarning)]
    for each in notable:
        each.message.add_note(f"{each.filename}:{each.lineno}")
    return max((each.message for each in notable), key=is_fault, default=None)
