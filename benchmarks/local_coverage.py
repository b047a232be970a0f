"""How often local regression's 95% bands cover the truth. Run it for the table in docs/accuracy.md."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

import lissom as ls

REPLICATES, ROWS = 300, 500
GRID = np.linspace(0.05, 0.95, 19)  # it holds both peaks
BANDS = {"constant": {"variance": "constant"}, "local": {}, "corrected": {"bias_corrected": True}}


def curve(x):
    return np.sin(2 * np.pi * x)


def draws(rng):
    """By name: the family, x, y, the true mean on the grid, and the options of the fit."""
    x, noise, truth = np.sort(rng.uniform(size=ROWS)), rng.normal(0, 0.3, ROWS), curve(GRID)
    eta, subject = curve(x), rng.integers(25, size=ROWS)
    series = lfilter([np.sqrt(1 - 0.7**2)], [1, -0.7], noise)
    even = np.linspace(0, 1, ROWS)
    return {
        "even noise": ("gaussian", x, eta + noise, truth, {}),
        "noise that grows tenfold": ("gaussian", x, eta + noise * 10**x / 3, truth, {}),
        "25 subjects, `groups`": (
            "gaussian",
            x,
            eta + noise + rng.normal(0, 0.3, 25)[subject],
            truth,
            {"groups": subject},
        ),
        "AR(1) noise of 0.7, `gap` of 8 rows": ("gaussian", even, curve(even) + series, truth, {"gap": 8 / (ROWS - 1)}),
        "binomial, 0 or 1": ("binomial", x, rng.binomial(1, expit(2 * eta)), expit(2 * truth), {}),
        "Poisson": ("poisson", x, rng.poisson(np.exp(eta)), np.exp(truth), {}),
        "gamma": ("gamma", x, rng.gamma(3, np.exp(eta) / 3), np.exp(truth), {}),
    }


def main():
    covered = {}
    for seed in range(REPLICATES):
        for name, (family, x, y, truth, options) in draws(np.random.default_rng(seed)).items():
            model = ls.LocalPolynomial(family=family).fit(x, y, **options)
            bands = (model.interval(GRID, **kind) for kind in BANDS.values())
            covered.setdefault(name, []).append([(b["lower"] <= truth) & (truth <= b["upper"]) for b in bands])
    print("Mean coverage, and in brackets that at the worst point:", *BANDS)
    for name, hits in covered.items():
        print(f"| {name} |", *(f"{100 * each.mean():.0f} ({100 * each.min():.0f}) |" for each in np.mean(hits, axis=0)))


if __name__ == "__main__":
    main()
