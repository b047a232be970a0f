"""What the search for other minima costs and gains, by held-out deviance on real tables.

python benchmarks/restarts.py [--tables 400] [--method REML]
"""

import argparse
import time
import warnings
from contextlib import nullcontext
from unittest import mock

import numpy as np
from real_tables import cases

import lissom as ls
from lissom.engine import solve


def held_out(case, method):
    """The deviance over three folds, and the seconds that their fits took. Covariates are held to the fitted range."""
    formula, deviance, seconds = "y ~ " + " + ".join(f"s({x})" for x in case.covariates), 0.0, 0.0
    for training, test in case.splits():
        start = time.process_time()
        model = ls.GAM(formula, case.family).fit(training, method=method)
        seconds += time.process_time() - start
        means = model.predict(test.clip(training.min(), training.max(), axis=1))
        deviance += model.family.deviance(test["y"], means)
    return deviance, seconds


def compare(case, method):
    results = []
    for setting in nullcontext(), mock.patch.object(solve, "best_minimum", lambda objective, found, middle: found):
        with setting:
            results.append(held_out(case, method))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=400)
    parser.add_argument("--method", default="REML")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ls.LissomWarning)
    results = []
    for case in cases(options.tables):
        try:
            results.append(compare(case, options.method))
        except ls.InputError as error:
            print(f"{case.name} was refused: {error}")
    (losses, seconds), (plain_losses, plain_seconds) = np.transpose(results, (1, 2, 0))
    ratios = (losses / plain_losses)[plain_losses > 0]
    print(f"With restarts, of {len(ratios)} tables:")
    print(f"  held-out deviance is 1% lower in {np.sum(ratios < 0.99)}, and over 1% higher in {np.sum(ratios > 1.01)}")
    print(f"  its geometric mean is {np.exp(np.nanmean(np.log(ratios))):.4f} times that without")
    print(f"  fits take {seconds.sum() / plain_seconds.sum():.2f} times as long")


if __name__ == "__main__":
    main()
