"""How often a Cox model's 95% bands cover, and how often its test of proportional hazards errs. About a minute."""

import numpy as np

import lissom as ls

FORMULA, TIMES, DATA_SETS = "Surv(time, event) ~ s(x) + s(z) + treated + strata(centre)", np.array([0.2, 0.6, 1.2]), 200


def measure(n_rows, seed):
    """Weibull times with another shape in each of three centres, of which about 40% are censored."""
    rng = np.random.default_rng(seed)
    (x, z), treated, centre = rng.uniform(size=(2, n_rows)), rng.integers(2, size=n_rows), rng.integers(3, size=n_rows)
    curve, shape = np.sin(6 * x), 0.8 + 0.4 * centre
    hazard = np.exp(curve + z**2 - 0.5 * treated)
    life, end = (rng.exponential(size=n_rows) / hazard) ** (1 / shape), rng.uniform(0, 2, n_rows)
    data = {"x": x, "z": z, "treated": treated, "centre": centre, "time": np.minimum(life, end), "event": life < end}
    model = ls.GAM(FORMULA, "cox").fit(data)
    ratio = {name: values[0] for name, values in model.summary().parametric.items()}
    return [
        covered(model.effect("s(x)", at=x), curve - curve.mean()),
        covered(ratio, -0.5),
        covered(model.survival_interval(data, TIMES), np.exp(-hazard[:, None] * TIMES ** shape[:, None]).ravel()),
        np.mean(model.check().proportional_hazards["p_value"] < 0.05),
    ]


def covered(band, truth):
    return np.mean((band["lower"] <= truth) & (truth <= band["upper"]))


if __name__ == "__main__":
    print("| Rows | Curve of `s(x)` | Hazard ratio | Survival | False alarms at 5% |\n" + "| --- " * 5 + "|")
    for n_rows in 200, 2000:
        runs = 100 * np.array([measure(n_rows, seed) for seed in range(DATA_SETS)])
        cells = (f"{run.mean():.1f}% ± {run.std() / DATA_SETS**0.5:.1f}" for run in runs.T)
        print(f"| {n_rows:,} | {' | '.join(cells)} |", flush=True)
