"""Seeded random models on awkward data: ties, outliers, collinearity, extreme units, rare levels, near-separation."""

import warnings
from unittest import mock

import numpy as np
from mgcv_runner import FAMILIES as FAMILY_OF
from mgcv_runner import fit_lissom

import lissom as ls
from lissom.design import Specification
from lissom.engine import solve as solver
from lissom.fitting import Options, criterion_for, open_rows, set_up

_EQUAL = 0.01
SAMPLE = range(100)  # the seeds that the tests use
_REPORTS = {
    "Separation": "separation reported",
    "converge": "non-convergence reported",
    "floor": "floor on the spread reported",
}
FAMILIES = (
    ["gaussian()"] * 6
    + ["poisson()", "binomial()"] * 3
    + ["Gamma('log')", "nb()", "binomial('probit')", "binomial('cloglog')", "quasipoisson()", "Tweedie(1.4, 'log')"]
    + ["tw()", "betar()", "scat()", "inverse.gaussian('log')", "gaussian('log')", "gaulss(b = 0)"]
)
REML_ONLY = ("nb()", "tw()", "betar()", "scat()", "gaulss(b = 0)")
SHAPES = [
    lambda u: np.sin(2 * np.pi * u),
    lambda u: np.sin(6 * np.pi * u),
    lambda u: 2 * u - 1,
    lambda u: 0 * u,
    lambda u: np.exp(-50 * (u - 0.4) ** 2),
    lambda u: np.sign(u - 0.6) / 2,
]


def covariate(rng, n, earlier):
    kind = rng.choice(
        ["uniform", "normal", "skewed", "tied", "outlier", "collinear"], p=[0.3, 0.2, 0.15, 0.15, 0.1, 0.1]
    )
    x = rng.normal(size=n) if kind in ("normal", "skewed") else rng.uniform(size=n)
    if kind == "skewed":
        x = np.exp(1.5 * x)
    elif kind == "tied":
        x = rng.permutation(np.arange(n) % rng.integers(13, 30)) + 0.5
    elif kind == "outlier":
        x[0] = 30
    elif kind == "collinear" and earlier:
        x = (earlier[-1] - earlier[-1].mean()) / earlier[-1].std() + 0.05 * x
    return x


def response(rng, family, eta):
    n, mu = len(eta), np.exp(np.clip(eta + rng.choice([-1, 1, 4]), -6, 9))
    if family.startswith("binomial"):
        return rng.binomial(1, 1 / (1 + np.exp(-eta * rng.choice([1, 1, 4]))))
    if family == "poisson()":
        return rng.poisson(mu)
    if family in ("nb()", "quasipoisson()"):
        return rng.poisson(mu * rng.gamma(shape := rng.choice([1, 5, 200]), 1 / shape, n))
    if family.lower().startswith("tw"):
        return rng.gamma(1.5 * rng.poisson(mu**0.6), mu**0.4 / 1.5)
    if family == "betar()":
        mean = 1 / (1 + np.exp(-eta))
        return rng.beta(20 * mean, 20 * (1 - mean)).clip(1e-4, 1 - 1e-4)
    if "log" in family:
        return mu * rng.gamma(8, 1 / 8, n) * 10.0 ** rng.choice([-4, 0, 0, 5])
    noise = rng.standard_t(rng.choice([3, 50]), n) * rng.choice([0.01, 0.3, 1])
    return (eta + noise) * 10.0 ** rng.choice([-6, 0, 0, 6])


def random_model(seed):
    """A case for `mgcv_runner`, and its data."""
    rng = np.random.default_rng(seed)
    n, family = int(rng.choice([60, 100, 200, 500, 1500], p=[0.15, 0.3, 0.3, 0.2, 0.05])), str(rng.choice(FAMILIES))
    columns, eta = [], np.zeros(n)
    for _ in range(3):
        columns.append(covariate(rng, n, columns))
    count = int(rng.integers(1, 4 if n > 60 else 3))
    for x in columns[:count]:
        eta += rng.choice(SHAPES)(x.argsort().argsort() / n if rng.uniform() < 0.5 else (x - x.min()) / np.ptp(x))
    data = {f"x{j}": x * 10.0 ** rng.choice([-6, 0, 0, 0, 6]) for j, x in enumerate(columns)}
    data["g"] = rng.permutation(np.r_[["a", "b", "rare", "rare"], rng.choice(["a", "b"], n - 4)])
    site = rng.permutation(np.arange(n) % 10)
    data["site"] = np.array([f"s{level}" for level in site])

    terms = [
        f"s(x{j}, bs='{rng.choice(['tp', 'tp', 'cr', 'cr', 'ps'])}', k={rng.choice([5, 10, 10, 12])})"
        for j in range(count)
    ]
    extra = rng.choice(["none", "factor", "re", "te", "ti", "by", "cyclic", "surface"], p=[0.3, 0.2] + [0.5 / 6] * 6)
    if extra == "factor":
        terms.append("g")
    elif extra == "re":
        terms.append("s(site, bs='re')")
        eta += rng.normal(0, rng.choice([0, 0.5]), 10)[site]
    elif extra == "te":
        terms[:2] = ["te(x0, x1, k=4)"]
    elif extra == "ti":
        terms[:2] = ["ti(x0) + ti(x1) + ti(x0, x1, k=4)"]
    elif extra == "by":
        data["g"] = rng.choice(["a", "b"], n)
        terms[0] = "g + s(x0, by=g, k=6)"
    elif extra == "cyclic":
        terms[0] = f"s(x0, bs='{rng.choice(['cc', 'cp'])}')"
    elif extra == "surface":
        data["x0"], data["x1"], terms[:2] = columns[0], columns[1], ["s(x0, x1, k=15)"]
    data["y"] = response(rng, family, eta)
    formula = "y ~ " + " + ".join(terms)
    methods = ["REML"] if "gaulss" in family else ["REML", "REML", "ML"] + ["GCV"] * 2 * (family not in REML_ONLY)
    case = {"formula": [formula, "~ s(x2, k=5)"] if "gaulss" in family else formula, "family": family}
    if extra == "cyclic":  # without ends, lissom widens the period of whole numbers on purpose
        case["knots"] = {"x0": [data["x0"].min(), data["x0"].max()]}
    return case | {"method": str(rng.choice(methods)), "select": bool(rng.uniform() < 0.1)}, data


def outcome(case, data, theirs):
    """How lissom's fit compares with mgcv's, which is a dict with `criterion` and `sp`, or None."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model = fit_lissom(case, data)
        except ls.LissomError:
            return "refused"
    if trouble := [str(w.message) for w in caught if not issubclass(w.category, ls.DataWarning)]:
        return next(verdict for word, verdict in _REPORTS.items() if word in trouble[0])
    if theirs is None or theirs["criterion"] is None or model.method != case["method"]:
        return "not comparable"
    excess = _excess(model, theirs["criterion"])
    if excess <= _EQUAL:
        return "better" if excess < -_EQUAL else "equal"
    problem, nearby = _solution_from(case, data, theirs["sp"])
    if _excess(model, nearby.criterion) <= _EQUAL:
        return "mgcv's score in error"
    certain = [
        problem.likelihood.rows_at_boundary(each.coefficients, each.shape) for each in (nearby, model._fit.solution)
    ]
    return "mgcv's fit separates the rows" if nearby.diverging or certain[0] > certain[1] else "worse"


def _excess(model, other):
    """In units of log likelihood."""
    if model.method != "GCV":
        return model.criterion - other
    return model.n_obs / 2 * (model.criterion - other if model.family.known_scale else np.log(model.criterion / other))


def _solution_from(case, data, sp):
    """The minimum next to mgcv's smoothing parameters. At extreme ones mgcv's own score can be lost to rounding."""
    model = Specification.of(case["formula"], FAMILY_OF[case["family"]], case.get("knots"))
    options = Options.of(model.family, case["method"], case["select"])
    setup = set_up(open_rows(data, model, None), model, options)
    rho, descend = np.log(np.maximum(sp * setup.design.penalty_units, 1e-300)), solver.search

    def from_mgcv(objective, start, middle):
        return objective.minimise(np.append(rho, start[len(rho) :])) or descend(objective, start, middle)

    with mock.patch.object(solver, "search", from_mgcv):
        return setup.problem, solver.solve(setup.problem, criterion_for(setup, options))
