"""Fits the same case with lissom and, where R is installed, with mgcv.

A case is a dict with `formula`, `family` (a key of FAMILIES), `method`, and perhaps select, gamma, weights and knots.
"""

import csv
import json
import os
import subprocess
import tempfile
from pathlib import Path

import lissom as ls

FAMILIES = {
    "gaussian()": ls.Gaussian(),
    "gaussian('log')": ls.Gaussian(link="log"),
    "poisson()": ls.Poisson(),
    "poisson('sqrt')": ls.Poisson(link="sqrt"),
    "quasipoisson()": ls.QuasiPoisson(),
    "binomial()": ls.Binomial(),
    "binomial('probit')": ls.Binomial(link="probit"),
    "binomial('cloglog')": ls.Binomial(link="cloglog"),
    "quasibinomial()": ls.QuasiBinomial(),
    "Gamma('log')": ls.Gamma(),
    "Gamma('inverse')": ls.Gamma(link="inverse"),
    "Gamma('identity')": ls.Gamma(link="identity"),
    "inverse.gaussian('log')": ls.InverseGaussian(),
    "Tweedie(1.4, 'log')": ls.Tweedie(p=1.4),
    "tw()": ls.Tweedie(p=None),
    "nb()": ls.NegativeBinomial(),
    "negbin(3)": ls.NegativeBinomial(theta=3),
    "betar()": ls.Beta(),
    "scat()": ls.ScaledT(),
    "gaulss(b = 0)": ls.GaussianLocationScale(),
    "gammals(b = -30)": ls.GammaLocationScale(),
}


def fit_lissom(case, data):
    options = {key: case[key] for key in ("method", "select", "gamma", "weights") if key in case}
    return ls.GAM(case["formula"], FAMILIES[case["family"]], knots=case.get("knots")).fit(data, **options)


def fit_mgcv(pairs):
    """A result for each (case, data), or None where mgcv fails. RSCRIPT names R's program if it is not on the path."""
    with tempfile.TemporaryDirectory() as name:
        folder, cases = Path(name), []
        for index, (case, data) in enumerate(pairs):
            with open(path := folder / f"{index}.csv", "w", newline="") as file:
                csv.writer(file).writerows([list(data), *zip(*(c.tolist() for c in data.values()), strict=True)])
            formulas = [case["formula"]] if isinstance(case["formula"], str) else case["formula"]
            cases.append(case | {"data": str(path), "formula": formulas})
        (folder / "cases.json").write_text(json.dumps(cases))
        script = Path(__file__).parent / "mgcv" / "fit.R"
        command = [os.environ.get("RSCRIPT", "Rscript"), script, folder / "cases.json", folder / "results.json"]
        subprocess.run(command, check=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
        return json.loads((folder / "results.json").read_text())
