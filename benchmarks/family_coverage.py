"""How often the 95% intervals of the families of classes, excess zeros, censored rows and skewed responses cover.

Each family has 200 seeded data sets of 500 rows. Usage: python benchmarks/family_coverage.py [DATA SETS]
"""

import sys
import warnings

import numpy as np

import lissom as ls

ROWS = 500
GRID = np.linspace(0.02, 0.98, 25)
CLASSES = {"0": 1, "1": 1, "2": 1, "3": 1}
ONE, TWO, TIMED = "y ~ s(x)", ["y ~ s(x)", "~ s(x)"], "Surv(y, observed) ~ s(x)"


def wave(x):
    return np.sin(2 * np.pi * x)


# The true family, the formulas, and the true predictors.
CASES = [
    (ls.Ordinal().for_rows("y", CLASSES).with_shape([0.2, 0.0]), ONE, lambda x: [1.5 * wave(x)]),
    (ls.Multinomial().for_rows("y", dict.fromkeys("012", 1)), ONE, lambda x: [1.5 * wave(x), 8 * (x - 0.5) ** 2 - 0.5]),
    (ls.HurdlePoisson(), TWO, lambda x: [1 + 0.7 * wave(x), x - 0.5]),
    (ls.ZeroInflatedPoisson(), TWO, lambda x: [1 + 0.7 * wave(x), -2 * x]),
    (ls.ZeroInflatedNegativeBinomial().with_shape([1.0]), TWO, lambda x: [1.5 + 0.7 * wave(x), -2 * x]),
    (ls.CensoredNormal().with_shape([0.0]), TIMED, lambda x: [wave(x)]),
    (ls.CensoredLogistic().with_shape([-0.5]), TIMED, lambda x: [wave(x)]),
    (ls.Weibull().with_shape([0.4]), TIMED, lambda x: [0.7 * wave(x)]),
    (ls.GEV(), TWO, lambda x: [wave(x), x - 0.5, 1.0 + 0 * x]),
    (ls.SinhArcsinh(), TWO, lambda x: [wave(x), x - 0.5, 0.5 + 0 * x, -0.2 + 0 * x]),
]


def covered(band, truth):
    return (band["lower"] <= np.ravel(truth)) & (np.ravel(truth) <= band["upper"])


def trial(family, formula, predictors, rng):
    """The shares of means, new responses and survival probabilities covered, and if the simultaneous band holds."""
    x = rng.uniform(size=ROWS)
    data = {"x": x, "y": family.sample(rng, None, predictors(x), 1.0)}
    if formula == TIMED:  # about half of the rows are censored
        limit = rng.permutation(data["y"])
        data |= {"y": np.minimum(data["y"], limit), "observed": data["y"] <= limit}
    model, grid, truth = ls.GAM(formula, family).fit(data), {"x": GRID}, predictors(GRID)
    mean, new, survival = family.mean(truth), np.nan, np.nan
    if formula == TIMED:
        times = np.quantile(data["y"], [0.1, 0.5, 0.9])
        curves = 1 - family.cdf(times, None, [truth[0][:, None]], 1.0)
        survival = covered(model.survival_interval(grid, times), curves).mean()
    if not family.classes:
        band = model.interval(grid, kind="prediction")
        new = np.mean(family.cdf(band["upper"], None, truth, 1.0) - family.cdf_below(band["lower"], None, truth, 1.0))
    whole = covered(model.interval(grid, kind="simultaneous"), mean).all()
    return covered(model.interval(grid), mean).mean(), whole, new, survival, model.converged


def main(count=200):
    warnings.simplefilter("ignore", ls.LissomWarning)
    print("| Family | Confidence | Simultaneous | Prediction | Survival | Converged |\n" + "| --- " * 6 + "|")
    for case in CASES:
        shares = np.mean([trial(*case, np.random.default_rng(seed)) for seed in range(count)], axis=0)
        cells = ("" if np.isnan(share) else f"{share:.1%}" for share in shares)
        print(f"| `{type(case[0]).__name__}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
