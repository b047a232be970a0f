"""Small models that between them use every part of the format, and what can be asked of them."""

import warnings
from pathlib import Path

import numpy as np

import lissom as ls

VERSION_1, VERSION_2 = (Path(__file__).with_name(f"version_{number}") for number in (1, 2))
KEPT = sorted([*VERSION_1.glob("*.lissom"), *VERSION_2.glob("*.lissom")])

GCV = {"method": "GCV"}
RING = {j: [(j + 1) % 200] for j in range(200)}
GAMS = {
    "parametric": ("log(amount) ~ g * x + poly(z, 2) + I(2 * x) + flag + factor(month > 6) + s(x, k=4)", {}, GCV),
    "bases": (
        "y ~ s(x, k=4) + s(z, bs='cr', k=4, by=g) + s(month, bs='cc', k=4) + s(day, bs='ps', k=5, sp=2)"
        " + s(u, bs='cp', k=5) + s(amount, bs='cs', k=3) + s(share, bs='ts', k=4, by=x) + s(t, k=3, fx=TRUE)",
        {"knots": {"month": [0.5, 12.5]}},
        {"method": "REML", "select": True, "gamma": 1.2},
    ),
    "surfaces": (
        "count ~ s(x, z, k=6) + ti(x, u, k=3) + te(t, g, bs=c('cr', 're'), k=3) + offset(log(amount))",
        {"family": "negative_binomial"},
        {"weights": "share"},
    ),
    "random": ("flag ~ s(g, bs='re') + s(x, g, bs='re') + s(z, g, bs='fs', k=3)", {"family": "binomial"}, GCV),
    "grouped": (
        "y ~ x + s(site, bs='re') + s(z, site, bs='fs', k=3)",
        {},
        {"method": "NCV", "neighbours": ("t", 2)},
    ),
    "mixed": ("y ~ x + (x + flag | g) + (z | site) + (1 | site:g)", {}, {}),
    "regions": (
        "y ~ s(factor(t), bs='mrf', xt=list(nb=ring)) + s(g, bs='mrf', k=2, xt=list(nb=row))",
        {"objects": {"ring": RING, "row": {"a": ["b"], "b": ["größe"], "größe": ["d"], "d": []}}},
        {},
    ),
    "functions": ("y ~ ns(x, df=3) + bs(z, 4) + s(scale(u), k=3) + cut(t, 3) + relevel(g, 'b')", {}, {}),
    "missing": (
        "flag ~ s(holed, k=3) + z + factor(holed > 0.5) * x + g + s(site, bs='re')",
        {"family": "binomial"},
        {"missing": "indicator"},
    ),
    "overlapping": ("y ~ te(x, z, u, bs='cs', k=3)", {}, {"method": "REML"}),
    "kernels": (
        "y ~ s(x, z, bs='gp', k=5, m=c(2, 0.5, 1.5)) + s(u, bs='ds', k=4, m=1) + s(month, t, bs='sos', k=5)"
        " + s(amount, bs='ad', k=7, m=3) + s(share, bs='bs', k=5)",
        {},
        {},
    ),
    "matrices": ("y ~ te(past, col(past), k=3) + s(x, by=past, k=3) + t2(z, u, k=3) + s(g, t, bs='sz', k=3)", {}, {}),
    "film": (
        "y ~ s(x, z, bs='so', k=4, xt=list(bnd=shore, nmax=10))",
        {"knots": {"x": [0.3, 0.7], "z": [0.4, 0.6]}, "objects": {"shore": {"x": [-1, 2, 2, -1], "z": [0, 0, 1, 1]}}},
        {},
    ),
    "shaped": ("y ~ s(x, shape='concave', k=5) + te(z, u, shape=c('decreasing', 'none'), k=4)", {}, {}),
    "factor_response": ("answer ~ s(x, k=3)", {"family": ls.Binomial(link="probit")}, {"method": "ML"}),
    "neighbours": ("amount ~ s(x, k=4)", {"family": ls.Tweedie(1.3)}, {"method": "NCV", "neighbours": "site"}),
    "serial": ("y ~ s(x, k=4)", {}, {"correlation": ls.AR1("t", "g")}),
    "in_space": ("y ~ s(x, k=4)", {}, {"method": "NCV", "neighbours": (["u", "z"], 0.2, "g")}),
    "empty_cell": ("y ~ g * factor(month > 10) + s(x, k=3)", {}, {"extrapolate": "flat"}),
    "ordinal": ("floor(4 * u) ~ s(x, k=4)", {"family": ls.Ordinal("probit")}, {}),
    "multinomial": ("g ~ s(x, k=3) + flag", {"family": "multinomial"}, {}),
    "weibull": ("Surv(amount, flag) ~ s(z, k=4)", {"family": "weibull"}, {}),
    "zero_inflated": ("count ~ s(x, k=4)", {"family": "zero_inflated_negative_binomial"}, {}),
    "cox": ("Surv(ceiling(amount), flag) ~ s(z, k=4) + u + strata(g)", {"family": "cox"}, {"weights": "share"}),
    "quantiles": ("amount ~ s(x, k=4) + g", {"family": ls.Quantile([0.8, 0.3])}, {}),
    "two_predictors": (["y ~ s(x, k=4)", "~ g + s(z, k=3)"], {"family": "gaussian_location_scale"}, {}),
}
LOCALS = {
    "local_chosen": (["day"], {}),
    "local_loess": (["x", "z"], {"span": 0.6, "degree": 2, "robust": True}),
    "local_each": (["x", "z"], {"bandwidth": "each", "degree": "cv"}),
    "local_groups": (["x"], {"family": "gamma", "bandwidth": 0.4}),
    "local_gap": (["t"], {"bandwidth": "cv"}),
}
NAMES = [*GAMS, *LOCALS]


def table(n=120):
    """Made without a random generator, whose streams may change between releases of NumPy."""
    t = np.arange(n)
    x, z, u, noise = (np.round((t + 1) ** 2 * root**0.5 % 1, 3) for root in (2, 3, 5, 7))
    y = np.sin(5 * x) + z + 0.3 * (t % 3) + noise
    return {
        "t": t,
        "x": x,
        "z": z,
        "u": u,
        "holed": np.where(t % 7 == 3, np.nan, u),
        "past": np.column_stack([np.roll(u, lag) for lag in (1, 2, 3)]),
        "y": np.where(t == 50, np.nan, y),
        "g": np.array(["a", "b", "größe"])[t % 3],
        "site": np.char.add("s", (t % 24).astype(str)),
        "month": t * 5 % 12 + 1,
        "day": np.datetime64("2024-01-01") + t * 7 % 31,
        "flag": x + noise > 1,
        "answer": np.where(x + noise > 1, "yes", "no"),
        "amount": np.round(np.exp(y), 1) + 0.1,
        "share": np.round(0.1 + 0.8 * u * noise, 1),
        "count": np.floor(8 * noise**2 * np.exp(y)),
    }


def label(path):
    return f"{path.parent.name}-{path.stem}"


def fitted(name):
    data = table()
    with warnings.catch_warnings(action="ignore", category=ls.LissomWarning):
        if name in GAMS:
            formula, arguments, options = GAMS[name]
            return ls.GAM(formula, **arguments).fit(data, **options)
        columns, arguments = LOCALS[name]
        left_out = {"local_groups": {"groups": data["site"]}, "local_gap": {"gap": 2}}.get(name, {})
        y = data["amount" if "family" in arguments else "y"]
        return ls.LocalPolynomial(**arguments).fit({c: data[c] for c in columns}, y, data["share"], **left_out)


def answers(model):
    """Numbers that depend on every stored value that a user can see."""
    new = {name: values[:8] for name, values in table().items()}
    if isinstance(model, ls.LocalPolynomial):
        numbers = {"edf": model.edf, "cv_score": model.cv_score, "fitted": model.fitted_values[45:55]}
        return numbers | dict(model.interval(new))
    new |= {"x": 1.5 * new["x"] - 0.2, "site": np.array(["s1", "unseen"] * 4)}
    names = "edf", "deviance", "aic", "scale", "criterion", "n_obs", "smoothing_parameters"
    numbers = {name: getattr(model, name) for name in names} | {"coefficients": model.coefficients[:12]}
    band = {name: values for name, values in model.interval(new).items() if name != "class"}
    if model.family.has_baseline:
        numbers |= {f"survival {name}": values for name, values in model.survival_interval(new, [2, 5]).items()}
    return numbers | band | dict(model.predict_parameters(new)) | dict(model.predict_terms(new))
