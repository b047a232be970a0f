"""How often intervals cover the truth, and how often the test of a useless term rejects it.

Run `python benchmarks/calibration.py` for the first table in docs/accuracy.md, and with the argument `bias`,
`averages`, `groups` or `trends` for the next four. All are seeded.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import lissom as ls

REPLICATES, ROWS, TRIALS, LEVELS = 500, 300, 10, 15
FAMILIES = ("gaussian", "binomial", "poisson")
GROUP_SIZES = np.arange(4, 4 + (GROUPS := 8))  # relative
GRID = np.linspace(0.02, 0.98, 40)
SERIES, SERIES_LENGTH, AUTOCORRELATION = 200, 200, 0.7
TREND_FITS: list[dict[str, Any]] = [
    {"method": "GCV"},
    {"method": "REML"},
    {"method": "REML", "correlation": ls.AR1("t")},
    {"method": "NCV", "neighbours": ("t", 4)},
    {"method": "NCV", "neighbours": ("t", 8)},
    {"method": "NCV", "neighbours": "block"},
]
TRUTHS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "a wave, `sin(2 pi x)`": lambda x: np.sin(2 * np.pi * x),
    "a narrow peak, `2 exp(-100 (x - 0.5)^2)`": lambda x: 2 * np.exp(-100 * (x - 0.5) ** 2),
    "a slight bend, `0.6 x^2`": lambda x: 0.6 * x**2,
}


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


def replicate(family: str, seed: int) -> Iterator[tuple[str, Any]]:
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


def mean_of(family: str, eta: np.ndarray) -> np.ndarray:
    return {"gaussian": eta, "binomial": 1 / (1 + np.exp(-eta)), "poisson": np.exp(eta)}[family]


def noisy(family: str, mean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if family == "gaussian":
        return rng.normal(mean, 0.5)
    return rng.binomial(1, mean) if family == "binomial" else rng.poisson(mean)


def replicate_averages(family: str, seed: int) -> Iterator[tuple[str, Any]]:
    """A treatment that is likelier at high x. The binomial has one trial, and the factor g is noise."""
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(size=(2, ROWS))
    treated = rng.uniform(size=ROWS) < 0.25 + x / 2

    def truth(x: Any = x, treated: Any = treated) -> np.ndarray:
        return mean_of(family, 0.5 + curve(x) + z**2 - 0.5 * treated)

    data = {
        "x": x,
        "z": z,
        "treated": treated,
        "g": rng.integers(4, size=ROWS).astype(str),
        "y": noisy(family, truth(), rng),
    }
    small, model, surface = (
        ls.GAM(f"y ~ s(x) + s(z) + treated{more}", family).fit(data) for more in ("", " + g", " + te(x, z)")
    )
    sides, with_it, without = ({"treated": True}, {"treated": False}), truth(treated=1).mean(), truth(treated=0).mean()
    yield "`contrast`, a difference", covers(model.contrast(*sides), with_it - without).all()
    yield "`contrast`, a ratio", covers(model.contrast(*sides, ratio=True), with_it / without).all()
    steep = (truth(x + 1e-6) - truth(x - 1e-6)).mean() / 2e-6
    table = model.contrast({"x": 0.25}, {"x": 0.75})
    yield "`contrast` of the curve's peak and trough", covers(table, (truth(0.25) - truth(0.75)).mean()).all()
    yield "`average_slope` in x", covers(model.average_slope("x"), steep).all()
    table = model.average_prediction(at={"x": GRID[::4]})
    yield "`average_prediction` along x", covers(table, np.array([truth(point).mean() for point in GRID[::4]])).mean()
    yield "Null `g` rejected by `anova()`", model.anova()["p_value"][1] < 0.05
    yield "Null `g` rejected by `ls.anova`", ls.anova(small, model)["p_value"][0] < 0.05
    yield "Null `te(x, z)` rejected", surface.summary().smooth["p_value"][2] < 0.05


def replicate_groups(family: str, seed: int) -> Iterator[tuple[str, Any]]:
    """Few groups of unequal sizes, each with its own intercept and slope. Half are in an arm that has no effect."""
    rng = np.random.default_rng(seed)
    g, x = rng.choice(GROUPS, ROWS, p=GROUP_SIZES / GROUP_SIZES.sum()), rng.uniform(-1, 1, ROWS)
    intercepts, slopes = rng.normal(0, [[0.7], [0.4]], (2, GROUPS))
    data = {
        "g": g,
        "x": x,
        "arm": g % 2 == 1,
        "y": noisy(family, mean_of(family, intercepts[g] + (0.5 + slopes[g]) * x), rng),
    }
    model = ls.GAM("y ~ arm + x + (1 + x | g)", family).fit(data)

    def truth(x: np.ndarray) -> float:
        """The mean over all groups that might have been drawn."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(20)
        return mean_of(family, 0.5 * x + np.hypot(0.7, 0.4 * x) * nodes[:, None]).mean(axis=1) @ weights / weights.sum()

    steep, parametric = (truth(x + 1e-6) - truth(x - 1e-6)) / 2e-6, model.summary().parametric
    yield "`average_prediction`", covers(model.average_prediction(), truth(x)).all()
    yield "`average_slope`", covers(model.average_slope("x"), steep).all()
    yield "`contrast` of the arms", covers(model.contrast({"arm": True}, {"arm": False}), 0).all()
    yield "The coefficient of x", covers(parametric, 0.5)[2]
    yield "Null `arm` rejected", parametric["p_value"][1] < 0.05
    independent = ls.GAM("y ~ arm + x + (1 + x || g)", family).fit(data)
    yield "Null `arm` rejected, without the correlation", independent.summary().parametric["p_value"][1] < 0.05


def print_coverage(replicate: Callable[[str, int], Iterator[tuple[str, Any]]]) -> None:
    results: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for family in FAMILIES:
        for seed in range(REPLICATES):
            for name, value in replicate(family, seed):
                results[name][family].append(value)
    print("| | Target | " + " | ".join(family.capitalize() for family in FAMILIES) + " |")
    print("| --- " * (2 + len(FAMILIES)) + "|")
    for name, by_family in results.items():
        cells = map(share, by_family.values())
        print(f"| {name} | {'5%' if 'rejected' in name else '95%'} | {' | '.join(cells)} |")


def covered_points(truth: Callable[[np.ndarray], np.ndarray], seed: int) -> list[np.ndarray]:
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=ROWS)
    model = ls.GAM("y ~ s(x, k=20)").fit({"x": x, "y": rng.normal(truth(x), 0.5)})
    return [
        covers(model.interval({"x": GRID}), truth(GRID)),
        covers(model.effect("s(x)", GRID), truth(GRID) - truth(x).mean()),
        covers(model.average_prediction(at={"x": GRID}), truth(GRID)),
    ]


def print_bias() -> None:
    """The coverage along each curve: its mean, and that at the worst point."""
    print("| Truth | `interval` | `effect` | `average_prediction` |\n" + "| --- " * 4 + "|")
    for name, truth in TRUTHS.items():
        coverage = np.mean([covered_points(truth, seed) for seed in range(REPLICATES)], axis=0)
        print(f"| {name} | {' | '.join(f'{band.mean():.0%} ({band.min():.0%})' for band in coverage)} |")


def flat_series(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Stationary AR(1) noise about a constant."""
    y = rng.normal(size=SERIES_LENGTH)
    y[0] /= np.sqrt(1 - AUTOCORRELATION**2)
    for t in range(1, SERIES_LENGTH):
        y[t] += AUTOCORRELATION * y[t - 1]
    return {"t": np.arange(float(SERIES_LENGTH)), "block": np.arange(SERIES_LENGTH) // 20, "y": y}


def finds_trend(model: ls.GAM, kind: str) -> bool:
    return not covers(model.derivative("s(t)", kind=kind, seed=0), np.zeros(1)).all()


def dependence(options: dict[str, Any]) -> str:
    if "neighbours" in options:
        return f"`neighbours={options['neighbours']!r}`".replace("'", '"')
    return '`correlation=AR1("t")`' if "correlation" in options else "ignored"


def print_false_trends() -> None:
    series = [flat_series(np.random.default_rng(seed)) for seed in range(SERIES)]
    print("| Method | Dependence | Mean edf | Pointwise band | Simultaneous band |\n" + "| --- " * 5 + "|")
    for options in TREND_FITS:
        models = [ls.GAM("y ~ s(t)").fit(data, **options) for data in series]
        cells = [options["method"], dependence(options), f"{np.mean([m.edf for m in models]):.1f}"]
        cells += [share([finds_trend(model, kind) for model in models]) for kind in ("confidence", "simultaneous")]
        print(f"| {' | '.join(cells)} |")


def share(outcomes: Sequence[float]) -> str:
    """The mean and its standard error, in per cent."""
    return f"{np.mean(outcomes):.1%} ± {100 * np.std(outcomes, ddof=1) / len(outcomes) ** 0.5:.1f}"


if __name__ == "__main__":
    if sys.argv[1:] == ["trends"]:
        print_false_trends()
    elif sys.argv[1:] == ["bias"]:
        print_bias()
    else:
        print_coverage(
            {"averages": replicate_averages, "groups": replicate_groups, "": replicate}["".join(sys.argv[1:])]
        )
