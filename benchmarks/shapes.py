"""What a shape gains, and how often its bands cover the truth: the table in docs/accuracy.md. It is seeded."""

import numpy as np

import lissom as ls

REPLICATES, ROWS, NOISE = 200, 100, 0.3
GRID = np.linspace(0.01, 0.99, 50)
CURVES = {
    "a line": lambda x: x,
    "a logarithm": lambda x: np.log(x + 0.05) / 2,
    "flat, then rising": lambda x: 8 * np.maximum(x - 0.6, 0) ** 1.5,
    "a steep step": lambda x: 1 / (1 + np.exp(-25 * (x - 0.5))),
    "flat": lambda x: 0 * x,
}


def measure(curve, term, seed):
    rng = np.random.default_rng(seed)
    x, truth = rng.uniform(size=ROWS), curve(GRID)
    band = ls.GAM(f"y ~ {term}").fit({"x": x, "y": curve(x) + rng.normal(0, NOISE, ROWS)}).interval({"x": GRID})
    return np.mean((band["fit"] - truth) ** 2), np.mean((band["lower"] <= truth) & (truth <= band["upper"]))


if __name__ == "__main__":
    for name, curve in CURVES.items():
        free, shaped = (
            np.mean([measure(curve, term, seed) for seed in range(REPLICATES)], axis=0)
            for term in ("s(x, bs='bs')", "s(x, shape='increasing')")
        )
        print(f"| {name} | {shaped[0] / free[0]:.2f} | {shaped[1]:.0%} | {free[1]:.0%} |")
