"""How often intervals cover the truth, and how often the test of a useless term rejects it.

Run `python benchmarks/calibration.py`. It is seeded, and prints the table in docs/inference.md.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

import lissom as ls

REPLICATES, ROWS, TRIALS, LEVELS = 500, 300, 10, 15
FAMILIES = ("gaussian", "binomial", "poisson")
GRID = np.linspace(0.02, 0.98, 40)


def curve(x: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * x)


def slope(x: np.ndarray) -> np.ndarray:
    return 2 * np.pi * np.cos(2 * np.pi * x)


def draw(family: str, rng: np.random.Generator) -> dict[str, Any]:
    """Only x matters: z and the factor g are noise."""
    x, z = rng.uniform(size=(2, ROWS))
    if family == "gaussian":
        y = rng.normal(1 + curve(x), 0.5)
    elif family == "binomial":
        y = rng.binomial(TRIALS, 1 / (1 + np.exp(-1 - curve(x)))) / TRIALS
    else:
        y = rng.poisson(np.exp(1 + curve(x)))
    weights = np.full(ROWS, TRIALS if family == "binomial" else 1)
    return {"x": x, "z": z, "g": rng.integers(LEVELS, size=ROWS).astype(str), "y": y, "weights": weights}


def covers(table: dict[str, np.ndarray], truth: np.ndarray) -> np.ndarray:
    return (table["lower"] <= truth + 1e-12) & (truth - 1e-12 <= table["upper"])


def replicate(family: str, seed: int) -> Iterator[tuple[str, float]]:
    rng = np.random.default_rng(seed)
    data, new = draw(family, rng), draw(family, rng)
    model = ls.GAM("y ~ s(x) + s(z) + s(g, bs='re')", family).fit(data, method="REML", weights="weights")
    centred = curve(GRID) - curve(data["x"]).mean()
    yield "Confidence interval for the mean", covers(model.interval(new, scale="link"), 1 + curve(new["x"])).mean()
    yield "Confidence band for `s(x)`", covers(model.effect("s(x)", GRID), centred).mean()
    yield "Simultaneous band for `s(x)`", covers(model.effect("s(x)", GRID, kind="simultaneous"), centred).all()
    yield "Simultaneous band for its slope", covers(model.derivative("s(x)", GRID), slope(GRID)).all()
    yield "Prediction interval", covers(model.interval(new, kind="prediction", weights="weights"), new["y"]).mean()
    _, of_smooth, of_random_effect = model.summary().smooth["p_value"]
    yield "Null `s(z)` rejected", of_smooth < 0.05
    yield "Null `s(g, bs='re')` rejected", of_random_effect < 0.05


def main() -> None:
    results: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for family in FAMILIES:
        for seed in range(REPLICATES):
            for name, value in replicate(family, seed):
                results[name][family].append(value)
    print("| | Target | " + " | ".join(family.capitalize() for family in FAMILIES) + " |")
    print("| --- " * (2 + len(FAMILIES)) + "|")
    for name, by_family in results.items():
        cells = (f"{np.mean(v):.1%} ± {100 * np.std(v, ddof=1) / len(v) ** 0.5:.1f}" for v in by_family.values())
        print(f"| {name} | {'5%' if 'rejected' in name else '95%'} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
