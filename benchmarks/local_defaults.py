"""The held-out error of the automatic local fit on real tables, with its bridges across gaps and without them.

Run `python benchmarks/local_defaults.py` for the figures in docs/accuracy.md. Only held-out rows within the
range of the training rows count. Where a window is empty, the fit without bridges is given the training mean.
"""

import warnings

import numpy as np
import pandas as pd
from real_tables import cases

import lissom as ls

TABLES = 300
_EXACT = 1e-12  # of the variance of y. Errors below this are all rounding


def errors(case):
    """Held-out sums of squares, and over a grid: the empty windows, and the farthest swing in ranges of y."""
    found = []
    for train, test in case.splits():
        x, y = train[case.covariates], train["y"]
        test = test[((test[x.columns] >= x.min()) & (test[x.columns] <= x.max())).all(axis=1)]
        chosen = ls.LocalPolynomial().fit(x, y)
        given = ls.LocalPolynomial(chosen.degree, chosen.kernel, chosen.bandwidth, chosen.span).fit(x, y)
        grid = np.random.default_rng(0).uniform(x.min(), x.max(), (400, x.shape[1]))
        for name, model in (("bridged", chosen), ("plain", given)):
            squares = np.sum((test["y"] - np.nan_to_num(model.predict(test), nan=y.mean())) ** 2)
            curve = model.predict(grid)
            swing = np.nanmax(np.maximum(curve - y.max(), y.min() - curve)) / (np.ptp(y) or 1)
            found.append(
                {"fit": name, "squares": squares / case.data["y"].var(), "holes": np.isnan(curve).any(), "swing": swing}
            )
    return pd.DataFrame(found).groupby("fit").agg({"squares": "sum", "holes": "any", "swing": "max"})


def main():
    warnings.simplefilter("ignore", ls.LissomWarning)
    for covariates, count in ((1, TABLES), (2, TABLES // 3)):
        results = pd.concat({case.name: errors(case) for case in cases(count, covariates)}).unstack()
        ratios = (results["squares", "bridged"] + _EXACT) / (results["squares", "plain"] + _EXACT)
        print(f"{count} tables of up to {covariates} covariate(s)")
        print(f"  error over 1% lower with bridges: {(ratios < 0.99).sum()}; higher: {(ratios > 1.01).sum()}")
        print(f"  ratios from {ratios.min():.3g} to {ratios.max():.3g}")
        print("  with holes:", results["holes"].sum().to_dict())
        print("  beyond the responses by over their range:", (results["swing"] > 1).sum().to_dict())


if __name__ == "__main__":
    main()
