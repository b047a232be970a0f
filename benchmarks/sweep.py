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
from pathlib import Path

from datasets import irregular
from workloads import MIXED

import lissom as ls
from lissom.sklearn import GAMClassifier, GAMRegressor, LocalPolynomialRegressor

SIZES = (10**2, 10**4, 10**6)
GAUSSIAN, POISSON, LINEAR = f"cost ~ {MIXED}", f"claims ~ {MIXED}", "cost ~ income + age + kind"


def library(data, folder):
    model, counts = ls.GAM(GAUSSIAN).fit(data), ls.GAM(POISSON, "poisson").fit(data)
    local, saved = ls.LocalPolynomial().fit(data["east"], data["cost"]), folder / "model.lissom"
    model.save(saved)
    return {
        "fit": lambda: ls.GAM(GAUSSIAN).fit(data),
        "fit, Poisson": lambda: ls.GAM(POISSON, "poisson").fit(data),
        "fit, te()": lambda: ls.GAM("cost ~ te(east, north) + s(kind, bs='re')").fit(data, method="REML"),
        "fit, NCV": lambda: ls.GAM(GAUSSIAN).fit(data, method="NCV"),
        "fit and summary": lambda: str(ls.GAM(GAUSSIAN).fit(data).summary()),
        "predict": lambda: model.predict(data),
        "predict_terms": lambda: model.predict_terms(data),
        "interval": lambda: model.interval(data),
        "interval, prediction, Poisson": lambda: counts.interval(data, kind="prediction"),
        "interval, simultaneous": lambda: model.interval(data, kind="simultaneous"),
        "derivative": lambda: model.derivative("s(age)"),
        "residuals, quantile, Poisson": lambda: counts.residuals("quantile"),
        "simulate": lambda: counts.simulate(data, 5, 0),
        "check": model.check,
        "concurvity": model.concurvity,
        "plot, to PNG": lambda: model.plot().savefig(io.BytesIO()),
        "plot_diagnostics, to PNG": lambda: model.plot_diagnostics().savefig(io.BytesIO()),
        "save": lambda: model.save(saved),
        "load": lambda: ls.load(saved),
        "cross_validate": lambda: ls.cross_validate(GAUSSIAN, data, seed=0),
        "cross_validate, leave-one-out": lambda: ls.cross_validate(GAUSSIAN, data, n_folds="loo", refit="coefficients"),
        "compare, two models": lambda: ls.compare({"smooth": GAUSSIAN, "linear": LINEAR}, data, seed=0),
        "conformal, 100 intervals": lambda: ls.conformal(model, data, seed=0).interval(data[:100]),
        "LocalPolynomial": lambda: ls.LocalPolynomial().fit(data["east"], data["cost"]),
        "LocalPolynomial, skewed": lambda: ls.LocalPolynomial().fit(data["income"], data["cost"]),
        "LocalPolynomial, tied": lambda: ls.LocalPolynomial().fit(data["age"], data["cost"]),
        "LocalPolynomial, robust loess": lambda: ls.LocalPolynomial(2, span=0.3, robust=True).fit(
            data["income"], data["cost"]
        ),
        "LocalPolynomial.interval": lambda: local.interval(data["east"]),
    }


def estimators(data, folder):
    features, east = data[["income", "age", "hour", "kind"]], data[["east"]]
    regressor = GAMRegressor().fit(features, data["cost"])
    return {
        "GAMRegressor.fit": lambda: GAMRegressor().fit(features, data["cost"]),
        "GAMRegressor.predict": lambda: regressor.predict(features),
        "GAMClassifier.fit": lambda: GAMClassifier().fit(features, data["lapsed"]),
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
        "lissom cv": command("cv", file, GAUSSIAN),
        "lissom smooth": command("smooth", file, "--x", "east", "--y", "cost"),
        "lissom predict": command("predict", saved, file, "--output", folder / "predictions.csv"),
    }


def seconds(call):
    """The quickest of as many runs as fit in a second, and of two at least."""
    times = []
    while len(times) < 2 or sum(times) < 1:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    warnings.simplefilter("ignore", ls.LissomWarning)
    words, table = [word.lower() for word in sys.argv[1:] or [""]], {}
    for n_rows in SIZES:
        data = irregular(n_rows)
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
