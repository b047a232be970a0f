"""What the speed benchmark runs: the data, and each contender's call.

A contender takes the data and returns a function to time. That returns another, which gives the answer to compare.
R's contenders are expressions for peers.R, with the data in `d`.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from datasets import (
    COVARIATES,
    MANY,
    RHO,
    SIDE,
    curves_by_level,
    evaluations,
    irregular,
    lattice,
    many_curves,
    other_responses,
    pupils,
    series,
    simulate,
    survival_times,
)

import lissom as ls

COMPARED = 200  # rows
BANDWIDTHS = np.geomspace(0.005, 0.3, 30)


def smooths(basis="cr"):
    return " + ".join(f"s({name}, bs='{basis}', k=10)" for name in COVARIATES)


@dataclass
class Workload:
    name: str
    rows: int
    target: float  # the least ratio of the fastest peer's time to lissom's
    lissom: object
    python: dict = field(default_factory=dict)
    r: dict = field(default_factory=dict)
    data: object = simulate


def fit(formula, family, data, method="REML", **options):
    def run():
        model = ls.GAM(formula, family).fit(data, method=method, **options)
        return lambda: model.predict(data[:COMPARED], scale="link")

    return run


def predict(data):
    model = ls.GAM(f"y ~ {smooths()}").fit(data, method="REML")

    def run():
        table = model.interval(data)
        return lambda: table["se"][:COMPARED]

    return run


def cross_validate(response, family, data, **options):
    def run():
        result = ls.cross_validate(f"{response} ~ {smooths()}", data, family=family, method="REML", seed=0, **options)
        return lambda: result.predictions[:COMPARED]

    return run


def through_sklearn(data):
    from lissom.sklearn import GAMRegressor

    features, y = data[COVARIATES], data["y"]

    def run():
        model = GAMRegressor(smooths(), method="REML").fit(features, y)
        return lambda: model.predict(features[:COMPARED])

    return run


def bandwidths(data, candidates=None, kernel=None, response="wave", family="gaussian"):
    x, y = data["a"].to_numpy(), data[response].to_numpy()

    def run():
        result = ls.select_bandwidth(x, y, candidates, kernel=kernel, family=family)
        return lambda: [result.cv_score] if candidates is None else result.scores

    return run


def loess(data, covariates="a", response="wave"):
    x, y = data[covariates].to_numpy(), data[response].to_numpy()

    def run():
        fitted = ls.LocalPolynomial(2, span=0.3).fit(x, y).fitted_values
        return lambda: fitted[:COMPARED]

    return run


def whittaker(data):
    from scipy import sparse

    y = _series(data)

    def run():
        differences = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(len(y) - 2, len(y)))
        result = ls.select_smoothing_parameter(
            y, sparse.eye_array(len(y)), differences.T @ differences, criterion="LOO"
        )
        return lambda: result["fitted_values"][:COMPARED]

    return run


def whittaker_eilers(data):
    from whittaker_eilers import WhittakerSmoother

    y = _series(data).tolist()

    def run():
        result = WhittakerSmoother(1, 2, len(y)).smooth_optimal(y, break_serial_correlation=False)
        return lambda: result.get_optimal().get_smoothed()[:COMPARED]

    return run


def _series(data):
    return np.sin(np.arange(len(data)) / 100) + (data["wave"] - np.sin(8 * data["a"])).to_numpy()


def penalized(data):
    from scipy.interpolate import BSpline

    matrix = BSpline.design_matrix(data["a"], np.arange(-3, 21) / 17, 3).toarray()
    y, differences = data["wave"].to_numpy(), np.diff(np.eye(20), 2, axis=0)
    penalty = differences.T @ differences

    def run():
        result = ls.select_smoothing_parameter(y, matrix, penalty)
        return lambda: result["fitted_values"][:COMPARED]

    return run


def gamrs_model(kind, family, method, threads):
    import gamrs

    gamrs.set_blas_threads(threads)
    terms = [gamrs.CrTerm(name, k=10) for name in COVARIATES]
    if kind == "te":
        terms = [gamrs.TeTerm(("a", "c"), k=(10, 10)), terms[1]]
    if kind == "monotone":
        terms[1::2] = [gamrs.ScTerm(name, "increasing") for name in "bd"]
    return gamrs.Gam(terms=terms, family=family, method=method), ["a", "b", "c"] if kind == "te" else COVARIATES


def gamrs_fit(response, setting, data):
    def run():
        model, columns = gamrs_model(*setting)
        model.fit(data[columns], data[response])
        return lambda: model.predict(data[columns][:COMPARED], scale="link")

    return run


def gamrs_loop(response, setting, data):
    folds = np.empty(len(data), int)
    folds[np.random.default_rng(0).permutation(len(data))] = np.arange(len(data)) * 10 // len(data)
    x, y = data[COVARIATES], data[response].to_numpy()

    def run():
        predictions = np.empty(len(data))
        for fold in range(10):
            model = gamrs_model(*setting)[0].fit(x[folds != fold], y[folds != fold])
            predictions[folds == fold] = model.predict(x[folds == fold])
        return lambda: predictions[:COMPARED]

    return run


def with_gamrs(contender, response, family, methods=("fREML",), kind="cr"):
    return {
        f"gamrs {method}, {threads} thread{'s' * (threads > 1)}": partial(
            contender, response, (kind, family, method, threads)
        )
        for method in methods
        for threads in (1, 2)
    }


def with_bam(formula, family="gaussian()"):
    call = f"linked(bam({formula}, family = {family}, data = d, discrete = TRUE, nthreads = THREADS))"
    return {f"bam discrete, {t} thread{'s' * (t > 1)}": call.replace("THREADS", str(t)) for t in (1, 2)}


def standard(response, family, rows, target):
    formula, methods = f"{response} ~ {smooths()}", ("fREML", "REML") if rows <= 10**4 else ("fREML",)
    peers = with_gamrs(gamrs_fit, response, family, methods), with_bam(formula, f"{family}()")
    return Workload(f"{family.capitalize()} fit", rows, target, partial(fit, formula, family), *peers)


def against_bam(name, formula, target, family=None, r_family="gaussian()", **peers):
    return Workload(name, 10**5, target, partial(fit, formula, family), r=with_bam(formula, r_family), **peers)


def untuned(name, formula, family="gaussian", rows=10**5, wide=False, target=1):
    """Default bases on irregular data, where lissom must at least keep up."""
    peers, data = with_bam(formula, f"{family}()"), partial(irregular, wide=wide)
    return Workload(f"Irregular: {name}", rows, target, partial(fit, formula, family), r=peers, data=data)


def location_scale(response, family, r_family):
    formulas = [f"{response} ~ {smooths()}", "~ s(d, bs='cr')"]
    return Workload(
        f"{type(family).__name__} fit", 10**5, 2, partial(fit, formulas, family), r=by_efs(formulas, r_family)
    )


def by_efs(formulas, family):
    return {"gam efs": f"linked(gam(list({', '.join(formulas)}), family = {family}, data = d, optimizer = 'efs'))"}


def other_response(family, formula, peers, target=5):
    name = f"{type(family).__name__} fit"
    return Workload(name, 10**5, target, partial(fit, formula, family), r=peers, data=other_responses)


def other_response_workloads():
    """mgcv has no Weibull or zero-inflated family. Its nearest stands in, so those answers differ."""
    terms, spread = f"~ {smooths()}", "~ s(d, bs='cr')"
    peak, skewed = [f"peak {terms}", spread, "~ 1"], [f"skewed {terms}", spread, "~ 1", "~ 1"]
    censored, log_times = (
        f"cbind(level, ifelse(seen, level, level + 100)) {terms}",
        f"cbind(log(life), ifelse(died, log(life), log(life) + 100)) {terms}",
    )
    counts = [
        (ls.HurdlePoisson(), "visits"),
        (ls.ZeroInflatedPoisson(), "visits"),
        (ls.ZeroInflatedNegativeBinomial(), "spread"),
    ]
    return [
        other_response(ls.Ordinal(), f"grade {terms}", with_bam(f"grade {terms}", "ocat(R = 4)"), 20),
        other_response(ls.Multinomial(), f"kind {terms}", by_efs([f"kind {terms}", terms], "multinom(K = 2)"), 20),
        *(other_response(f, [f"{y} {terms}", terms], by_efs([f"{y} {terms}", terms], "ziplss()")) for f, y in counts),
        other_response(ls.CensoredNormal(), f"Surv(level, seen) {terms}", with_bam(censored, "cnorm()")),
        other_response(ls.CensoredLogistic(), f"Surv(level, seen) {terms}", with_bam(censored, "clog()")),
        other_response(ls.Weibull(), f"Surv(life, died) {terms}", with_bam(log_times, "cnorm()")),
        other_response(ls.GEV(), peak, by_efs(peak, "gevlss()")),
        other_response(ls.SinhArcsinh(), skewed, by_efs(skewed, "shash()")),
    ]


def against_lmer(name, formula, rows, target, data):
    peer = f"linked(lme4::lmer({formula}, d, control = lme4::lmerControl(calc.derivs = FALSE)))"
    return Workload(name, rows, target, partial(fit, formula, None), r={"lmer": peer}, data=data)


def field(data):
    """Each region lists the neighbours after it."""
    nb = {j: [j + 1] * (j % SIDE < SIDE - 1) + [j + SIDE] * (j + SIDE < SIDE**2) for j in range(SIDE**2)}

    def run():
        model = ls.GAM(FIELD.format("nb"), objects={"nb": nb}).fit(data)
        return lambda: model.predict(data[:COMPARED])

    return run


def against_one_fit(name, most_fits, contender, rows=10**6, response="y", family=None):
    one_fit = partial(fit, f"{response} ~ {smooths()}", family)
    return Workload(name, rows, 1 / most_fits, contender, {"one lissom fit": one_fit})


def without_formula(model, name, data, **options):
    from accuracy import estimator

    (X, y), unfitted = data, estimator(name, model).set_params(**options)

    def run():
        fitted = unfitted.fit(X, y)
        predict = getattr(fitted, "predict_proba", fitted.predict)
        return lambda: predict(X[:COMPARED]).ravel()

    return run


def published(name, n_rows, seed=0):
    """The whole table, whatever is asked for."""
    from accuracy import load

    return load(name)


def against_ebm(name, rows):
    """The search of `auto` on a real table. The two models differ, and accuracy.py compares their losses."""
    peers = {"EBM, 2 bags": partial(without_formula, "ebm", name, n_jobs=2)}
    return Workload(
        f"auto on {name}", rows, 3, partial(without_formula, "lissom", name), peers, data=partial(published, name)
    )


FAMILIES = [
    ("spread", ls.QuasiPoisson(), "quasipoisson()"),
    ("hit", ls.QuasiBinomial(), "quasibinomial()"),
    ("amount", ls.Gamma(), "Gamma('log')"),
    ("amount", ls.InverseGaussian(), "inverse.gaussian('log')"),
    ("claim", ls.Tweedie(1.5), "Tweedie(1.5, 'log')"),
    ("claim", ls.Tweedie(None), "tw()"),
    ("spread", ls.NegativeBinomial(), "nb()"),
    ("share", ls.Beta(), "betar()"),
    ("heavy", ls.ScaledT(), "scat()"),
]
FIELD = "y ~ s(g, bs='mrf', xt=list(nb={}))"
BY_LEVEL = "hit ~ g + s(x, by=g)"
HUNDRED = "hit ~ " + " + ".join(f"s(x{j})" for j in range(100))
LCV = "leave_one_out(d, '{}')"
MIXED, TWENTY = "s(income) + s(age) + s(hour) + kind", " + ".join(f"s({name})" for name in MANY)
WORKLOADS = [
    *(standard("y", "gaussian", 10**power, target) for power, target in ((3, 1), (4, 3), (5, 8), (6, 20))),
    against_bam("Gaussian fit, tp basis", f"y ~ {smooths('tp')}", 5),
    *(standard("count", "poisson", 10**power, target) for power, target in ((3, 1), (4, 2.5), (5, 6), (6, 15))),
    *(standard("hit", "binomial", 10**power, target) for power, target in ((4, 1), (5, 3), (6, 5))),
    Workload(
        "Two of the four smooths increasing",
        10**5,
        5,
        partial(fit, "y ~ s(a, bs='cr') + s(b, shape='increasing') + s(c, bs='cr') + s(d, shape='increasing')", None),
        with_gamrs(gamrs_fit, "y", "gaussian", ("REML",), "monotone"),
    ),
    against_bam("s(a, c, k=100)", "surface ~ s(a, c, k=100)", 3),
    Workload(
        "A smooth for each of 50 levels, binomial",
        10**4,
        5,
        partial(fit, BY_LEVEL, "binomial"),
        r=with_bam(BY_LEVEL, "binomial()"),
        data=curves_by_level,
    ),
    against_bam("te(a, c, k=10) + s(b)", "surface ~ te(a, c, k=10) + s(b)", 7),
    against_bam("An adaptive smooth and two plain ones", "y ~ s(c, bs='ad') + s(a, bs='cr') + s(b, bs='cr')", 4),
    against_bam("Random effect of 1,000 levels", f"grouped ~ {smooths()} + s(g, bs='re')", 50),
    against_lmer("Three crossed factors", "y ~ service + (1|s) + (1|d) + (1|dept)", 73_421, 4, evaluations),
    against_lmer("Correlated slopes for 10^4 pupils", "y ~ x + (1 + x | pupil) + (1 | school)", 10**5, 5, pupils),
    Workload("A field of 2,500 regions", 10**5, 50, field, r=with_bam(FIELD.format(f"lattice({SIDE})")), data=lattice),
    Workload(
        "Prediction with standard errors", 10**5, 5, predict, r={"predict.bam": f"predicting(d, y ~ {smooths()})"}
    ),
    *(
        Workload(
            f"10-fold CV, {family}",
            10**5,
            target,
            partial(cross_validate, y, family),
            with_gamrs(gamrs_loop, y, family),
        )
        for y, family, target in (("y", "gaussian", 10), ("count", "poisson", 7))
    ),
    against_one_fit('10-fold CV, refit="smoothing"', 2.5, partial(cross_validate, "y", None, refit="smoothing")),
    against_one_fit(
        '10-fold CV, Poisson, refit="smoothing"',
        3,
        partial(cross_validate, "count", "poisson", refit="smoothing"),
        response="count",
        family="poisson",
    ),
    Workload(
        "AR(1) errors, with rho estimated here and given to the peer",
        10**6,
        8,
        partial(fit, f"y ~ {smooths()}", None, correlation=ls.AR1("t")),
        r=with_bam(f"y ~ {smooths()}, rho = {RHO}"),
        data=series,
    ),
    against_one_fit("Leave-one-out", 3, partial(cross_validate, "y", None, n_folds="loo", refit="coefficients")),
    *(against_one_fit("Fit through scikit-learn", 1.2, through_sklearn, 10**power) for power in (3, 6)),
    Workload(
        "Fit by NCV",
        10**4,
        20,
        partial(fit, f"y ~ {smooths()}", None, method="NCV"),
        r={"gam NCV": f"linked(gam(y ~ {smooths()}, data = d, method = 'NCV', control = list(ncv.threads = 2)))"},
    ),
    Workload("Bandwidth search", 10**4, 500, bandwidths, r={"npregbw": "searching(d)"}),
    Workload("30 bandwidths", 10**5, 90, partial(bandwidths, candidates=BANDWIDTHS), r={"lcvplot": LCV.format("epan")}),
    Workload(
        "30 bandwidths, Gaussian kernel",
        10**5,
        10,
        partial(bandwidths, candidates=BANDWIDTHS / 2.5, kernel="gaussian"),  # locfit's is 2.5 standard deviations
        r={"lcvplot": LCV.format("gauss")},
    ),
    Workload(
        "30 bandwidths, local logistic",
        10**4,
        1,
        partial(bandwidths, candidates=BANDWIDTHS, response="hit", family="binomial"),
        r={"lcvplot": "leave_one_out(d, 'epan', hit ~ a, 'binomial')"},
    ),
    Workload(
        "loess on two covariates",
        10**4,
        10,
        partial(loess, covariates=["a", "c"], response="surface"),
        r={"loess direct": "smoothed(loess(surface ~ a + c, d, span = 0.3, degree = 2, surface = 'direct'))"},
    ),
    Workload("Whittaker smoother", 10**5, 5, whittaker, {"whittaker-eilers": whittaker_eilers}),
    Workload("loess", 10**4, 2, loess, r={"loess": "smoothed(loess(wave ~ a, d, span = 0.3, degree = 2))"}),
    Workload("select_smoothing_parameter", 10**4, 2, penalized, r={"magic": "penalizing(d)"}),
    *(against_bam(f"{family!r} fit", f"{y} ~ {smooths()}", 2, family, r_family) for y, family, r_family in FAMILIES),
    Workload(
        "Cox fit",
        10**5,
        20,
        partial(fit, f"Surv(time, event) ~ {smooths()}", "cox"),
        r={"coxph with pspline": "hazards(d)"},
        data=survival_times,
    ),
    Workload(
        "Quantile(0.9) fit",
        10**5,
        10,
        partial(fit, f"y ~ {smooths()}", ls.Quantile(0.9)),
        r={"qgam discrete": f"linked(qgam::qgam(y ~ {smooths()}, data = d, qu = 0.9, discrete = TRUE))"},
    ),
    *other_response_workloads(),
    location_scale("uneven", ls.GaussianLocationScale(), "gaulss()"),
    location_scale("amount", ls.GammaLocationScale(), "gammals()"),
    untuned("Gaussian", f"cost ~ {MIXED}", rows=10**6),
    *(untuned("Poisson", f"claims ~ {MIXED}", "poisson", 10**power) for power in (2, 4, 6)),
    untuned("s(east, north)", "cost ~ s(east, north) + s(age)"),
    untuned("k=100", "cost ~ s(income, k=100) + s(east, k=100)"),
    untuned("20 smooths", f"cost ~ {TWENTY}", wide=True),
    untuned("20 smooths, binomial", f"lapsed ~ {TWENTY}", "binomial", wide=True, target=3),
    Workload(
        "100 smooths, binomial",
        5000,
        1,
        partial(fit, HUNDRED, "binomial"),
        r=with_bam(HUNDRED, "binomial()"),
        data=many_curves,
    ),
    *(against_ebm(name, rows) for name, rows in (("SwissLabor", 872), ("SaratogaHouses", 1728), ("HMDA", 2380))),
]
