"""How far each way of refitting flatters a model: a seeded simulation. Run `python benchmarks/optimism.py`.

Each data set is cross-validated in all three ways on the same ten folds. The table gives each shortcut's score as a
percentage of that of refit="all", less 100, with its standard error over the data sets. Negative is optimistic.
"""

import warnings

import numpy as np

import lissom as ls

FORMULA = "y ~ s(a) + s(b) + s(c) + s(d)"  # d has no effect
CASES = [  # family, method, rows, data sets
    ("gaussian", "GCV", 100, 60),
    ("gaussian", "REML", 100, 60),
    ("gaussian", "GCV", 400, 30),
    ("gaussian", "REML", 400, 30),
    ("gaussian", "REML", 4000, 10),
    ("poisson", "REML", 100, 30),
    ("poisson", "REML", 400, 20),
    ("binomial", "REML", 400, 20),
    ("binomial", "REML", 4000, 6),
]


def simulate(family: str, n_rows: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    a, b, c, d = rng.uniform(size=(4, n_rows))
    eta = np.sin(2 * np.pi * a) + 4 * (b - 0.5) ** 2 + 0.5 * c
    if family == "gaussian":
        y = rng.normal(eta, 0.5)
    else:
        y = rng.poisson(np.exp(eta)) if family == "poisson" else rng.binomial(1, 1 / (1 + np.exp(-eta)))
    return {"y": y, "a": a, "b": b, "c": c, "d": d}


def optimism(family: str, method: str, n_rows: int, seed: int) -> np.ndarray:
    data = simulate(family, n_rows, np.random.default_rng([n_rows, seed]))
    honest, *shortcuts = (
        ls.cross_validate(FORMULA, data, family=family, method=method, seed=seed, refit=refit).cv_score
        for refit in ("all", "smoothing", "coefficients")
    )
    return 100 * (np.array(shortcuts) / honest - 1)


def main() -> None:
    warnings.simplefilter("ignore", ls.ConvergenceWarning)
    print('| Family | Method | Rows | Data sets | `"smoothing"` | `"coefficients"` |\n' + "| --- " * 6 + "|")
    for family, method, n_rows, count in CASES:
        runs = np.array([optimism(family, method, n_rows, seed) for seed in range(count)])
        errors = runs.std(axis=0, ddof=1) / count**0.5
        cells = [f"{mean:+.2f}% ± {error:.2f}" for mean, error in zip(runs.mean(axis=0), errors, strict=True)]
        print(f"| {family} | {method} | {n_rows:,} | {count} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
