"""Every public feature through each interface, on irregular data of 10^2, 10^4 and 10^6 rows.

    python benchmarks/sweep.py [WORD ...]      # only the features whose names hold one of the words

Calls are timed warm. The command runs in a new process on a CSV file, so its times include starting and reading.
"""

import io
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from datasets import irregular
from workloads import MIXED

import lissom as ls
from lissom.sklearn import GAMClassifier, GAMRegressor, LocalPolynomialRegressor

SIZES = (10**2, 10**4, 10**6)
GAUSSIAN, POISSON, LINEAR = f"cost ~ {MIXED}", f"claims ~ {MIXED}", "cost ~ income + age + kind"
CANDIDATES = ["income", "age", "hour", "kind", "east", "gappy"]
MODELS = {
    "ordinal": (f"grade ~ {MIXED}", "ordinal"),
    "multinomial": (f"grade ~ {MIXED}", "multinomial"),
    "zero-inflated Poisson": (POISSON, "zero_inflated_poisson"),
    "Cox": (f"Surv(months, lapsed) ~ {MIXED}", "cox"),
    "Weibull": (f"Surv(months, lapsed) ~ {MIXED}", "weibull"),
    "quantile": (GAUSSIAN, ls.Quantile(0.9)),
    "increasing": ("cost ~ s(income, shape='increasing') + s(age)", None),
    "random slopes": ("cost ~ s(age) + east + (1 + east | agent)", None),
}


def insured(n_rows):
    """With a response for each kind of model, a factor with 20 rows a level, and a column that has gaps."""
    data, rng = irregular(n_rows), np.random.default_rng(1)
    return data.assign(
        grade=np.digitize(data["cost"], [0, 1, 2]),
        months=np.ceil(24 * rng.exponential(np.exp(-data["cost"] / 4))),
        agent=rng.integers(n_rows // 20, size=n_rows),
        day=np.arange(n_rows),
        gappy=data["north"].where(rng.random(n_rows) > 0.1),
    )


def library(data, folder):
    model, counts = ls.GAM(GAUSSIAN).fit(data), ls.GAM(POISSON, "poisson").fit(data)
    local, saved = ls.LocalPolynomial().fit(data["east"], data["cost"]), folder / "model.lissom"
    model.save(saved)
    return {
        "fit": lambda: ls.GAM(GAUSSIAN).fit(data),
        "fit, Poisson": lambda: ls.GAM(POISSON, "poisson").fit(data),
        "fit, te()": lambda: ls.GAM("cost ~ te(east, north) + s(kind, bs='re')").fit(data, method="REML"),
        "fit, NCV": lambda: ls.GAM(GAUSSIAN).fit(data, method="NCV"),
        **{f"fit, {name}": partial(ls.GAM(*model).fit, data) for name, model in MODELS.items()},
        "fit, AR(1)": lambda: ls.GAM(GAUSSIAN).fit(data, correlation=ls.AR1("day")),
        "fit, missing values": lambda: ls.GAM(f"{GAUSSIAN} + s(gappy)").fit(data, missing="indicator"),
        "auto": lambda: ls.auto(data[[*CANDIDATES, "cost"]], "cost"),
        "fit and summary": lambda: str(ls.GAM(GAUSSIAN).fit(data).summary()),
        "predict": lambda: model.predict(data),
        "predict_terms": lambda: model.predict_terms(data),
        "interval": lambda: model.interval(data),
        "interval, prediction, Poisson": lambda: counts.interval(data, kind="prediction"),
        "interval, simultaneous": lambda: model.interval(data, kind="simultaneous"),
        "derivative": lambda: model.derivative("s(age)"),
        "residuals, quantile, Poisson": lambda: counts.residuals("quantile"),
        "simulate": lambda: counts.simulate(data, 5, 0),
        "quantiles, Poisson": lambda: counts.quantiles(data, [0.1, 0.9]),
        "posterior, 20 draws": lambda: counts.posterior(data, 20, 0),
        "contrast": lambda: counts.contrast({"age": 50}, {"age": 40}),
        "average_slope": lambda: counts.average_slope("income", by="kind"),
        "explain": lambda: counts.explain(data),
        "rating_table": counts.rating_table,
        "to_sql": lambda: counts.to_sql("rows"),
        "check": model.check,
        "concurvity": model.concurvity,
        "plot, to PNG": lambda: model.plot().savefig(io.BytesIO()),
        "plot_diagnostics, to PNG": lambda: model.plot_diagnostics().savefig(io.BytesIO()),
        "save": lambda: model.save(saved),
        "load": lambda: ls.load(saved),
        "cross_validate": lambda: ls.cross_validate(GAUSSIAN, data, seed=0),
        "cross_validate, leave-one-out": lambda: ls.cross_validate(GAUSSIAN, data, n_folds="loo", refit="coefficients"),
        "cross_validate, AUC": lambda: ls.cross_validate(ls.GAM(f"lapsed ~ {MIXED}", "binomial"), data, metric="auc"),
        "cross_validate, spatial": lambda: ls.cross_validate(
            GAUSSIAN, data, folds="spatial", coordinates=["east", "north"], gap=0.01
        ),
        "compare, two models": lambda: ls.compare({"smooth": GAUSSIAN, "linear": LINEAR}, data, seed=0),
        "conformal, 100 intervals": lambda: ls.conformal(model, data, seed=0).interval(data[:100]),
        "LocalPolynomial": lambda: ls.LocalPolynomial().fit(data["east"], data["cost"]),
        "LocalPolynomial, skewed": lambda: ls.LocalPolynomial().fit(data["income"], data["cost"]),
        "LocalPolynomial, tied": lambda: ls.LocalPolynomial().fit(data["age"], data["cost"]),
        "LocalPolynomial, robust loess": lambda: ls.LocalPolynomial(2, span=0.3, robust=True).fit(
            data["income"], data["cost"]
        ),
        "LocalPolynomial, plug-in": lambda: ls.LocalPolynomial(bandwidth="plugin").fit(data["east"], data["cost"]),
        "LocalPolynomial, gap": lambda: ls.LocalPolynomial().fit(data["day"], data["cost"], gap=3),
        "LocalPolynomial, groups": lambda: ls.LocalPolynomial().fit(data["east"], data["cost"], groups=data["agent"]),
        "LocalPolynomial, logistic, tied": lambda: ls.LocalPolynomial(family="binomial").fit(
            data["age"], data["lapsed"]
        ),
        "LocalPolynomial.interval": lambda: local.interval(data["east"]),
    }


def estimators(data, folder):
    features, east = data[["income", "age", "hour", "kind"]], data[["east"]]
    regressor = GAMRegressor().fit(features, data["cost"])
    return {
        "GAMRegressor.fit": lambda: GAMRegressor().fit(features, data["cost"]),
        "GAMRegressor.fit, formula": lambda: GAMRegressor(MIXED).fit(features, data["cost"]),
        "GAMRegressor.predict": lambda: regressor.predict(features),
        "GAMClassifier.fit": lambda: GAMClassifier().fit(features, data["lapsed"]),
        "GAMClassifier.fit, four classes": lambda: GAMClassifier(MIXED).fit(features, data["grade"]),
        "LocalPolynomialRegressor.fit": lambda: LocalPolynomialRegressor().fit(east, data["cost"]),
    }


def commands(data, folder):
    data.to_csv(file := folder / "rows.csv", index=False)
    ls.GAM(GAUSSIAN).fit(data).save(saved := folder / "model.lissom")

    def command(*arguments):
        return lambda: subprocess.run([sys.executable, "-m", "lissom", *arguments], capture_output=True, check=True)

    return {
        "lissom fit": command("fit", file, GAUSSIAN),
        "lissom fit --report": command("fit", file, GAUSSIAN, "--report", folder / "report.html"),
        "lissom fit, Cox": command("fit", file, MODELS["Cox"][0], "--family", "cox"),
        "lissom fit, random slopes": command("fit", file, MODELS["random slopes"][0]),
        "lissom explain": command("explain", saved, file, "--output", folder / "reasons.csv"),
        "lissom cv": command("cv", file, GAUSSIAN),
        "lissom smooth": command("smooth", file, "--x", "east", "--y", "cost"),
        "lissom predict": command("predict", saved, file, "--output", folder / "predictions.csv"),
    }


def seconds(call):
    """The quickest of as many runs as fit in half a second, and of two at least, unless the first takes five."""
    times = []
    while sum(times) < (5 if len(times) < 2 else 0.5):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    warnings.simplefilter("ignore", ls.LissomWarning)
    words, table = [word.lower() for word in sys.argv[1:] or [""]], {}
    for n_rows in SIZES:
        data = insured(n_rows)
        for interface in (library, estimators, commands):
            with tempfile.TemporaryDirectory() as folder:
                for name, call in interface(data, Path(folder)).items():
                    if any(word in name.lower() for word in words):
                        table.setdefault(name, []).append(1e3 * seconds(call))
    print("| Feature | 10^2 rows, ms | 10^4 rows, ms | 10^6 rows, ms |\n" + "| --- " * 4 + "|")
    for name, times in table.items():
        print(f"| {name} |", *(f"{ms:,.{int(ms < 10)}f} |" for ms in times))


if __name__ == "__main__":
    main()
