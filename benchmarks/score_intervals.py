"""How often `CVResult.interval()` covers the score on new rows of the model that is fitted to all rows.

Run `python benchmarks/score_intervals.py` for the table in docs/accuracy.md. It is seeded.
"""

import warnings

import numpy as np
from calibration import share
from sklearn.metrics import roc_auc_score

import lissom as ls

REPLICATES, NEW_ROWS, GROUP_SIZE = 300, 50_000, 10
LINES = " + ".join(f"v{j}" for j in range(20))
CASES = [  # what it shows, rows, formula, options
    ("One smooth", 150, "y ~ s(x)", {}),
    ("One smooth", 2000, "y ~ s(x)", {}),
    ("20 linear terms more", 100, f"y ~ s(x) + {LINES}", {}),
    ("Noise from t with 5 df", 300, "heavy ~ s(x)", {}),
    ("Binomial", 300, "hit ~ s(x)", {"family": "binomial"}),
    ("Binomial, by AUC", 300, "hit ~ s(x)", {"family": "binomial", "metric": "auc", "folds": "stratified"}),
    ("40 groups, each with an effect", 400, "grouped ~ s(x)", {"groups": "group"}),
]


def draw(n_rows, rng):
    x, group = rng.uniform(size=n_rows), np.arange(n_rows) // GROUP_SIZE
    signal, noise = np.sin(2 * np.pi * x), 0.5 * rng.normal(size=n_rows)
    return {f"v{j}": rng.normal(size=n_rows) for j in range(20)} | {
        "x": x,
        "group": group,
        "y": signal + noise,
        "heavy": signal + 0.5 * rng.standard_t(5, n_rows),
        "hit": rng.binomial(1, 1 / (1 + np.exp(-1.5 * signal))),
        "grouped": signal + noise + 0.5 * rng.normal(size=n_rows)[group],
    }


def replicate(n_rows, formula, options, new, seed):
    """Whether the interval covers, and its width as a share of the true score."""
    data, y = draw(n_rows, np.random.default_rng(seed)), new[formula.split()[0]]
    model = ls.GAM(formula, options.get("family")).fit(data)
    predictions = model.predict(new)
    true = roc_auc_score(y, predictions) if "metric" in options else model.family.deviance(y, predictions) / len(y)
    lower, upper = ls.cross_validate(formula, data, seed=seed, **options).interval()
    return lower <= true <= upper, (upper - lower) / true


if __name__ == "__main__":
    warnings.simplefilter("ignore", ls.LissomWarning)
    new = draw(NEW_ROWS, np.random.default_rng(REPLICATES))
    print("| Model | Rows | Coverage | Median width |\n" + "| --- " * 4 + "|")
    for name, n_rows, formula, options in CASES:
        covered, widths = zip(*(replicate(n_rows, formula, options, new, s) for s in range(REPLICATES)), strict=True)
        print(f"| {name} | {n_rows:,} | {share(covered)} | {np.median(widths):.0%} |", flush=True)
