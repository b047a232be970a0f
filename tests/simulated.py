"""Seeded data that tests across the project share."""

import numpy as np


def sample(n=300, seed=0):
    """Covariates of each kind, and a response for each family."""
    rng = np.random.default_rng(seed)
    x, z, v = rng.uniform(size=n), rng.normal(size=n), rng.uniform(-1, 1, n)
    g, site, plot = rng.choice(["a", "b", "c"], n), rng.integers(12, size=n), rng.integers(110, size=n)
    eta = np.sin(2 * np.pi * x) + 0.5 * np.tanh(2 * z) + 0.4 * (g == "b") + 0.6 * x * v
    eta += rng.normal(0, 0.3, 12)[site] + rng.normal(0, 0.2, 110)[plot]
    mu, probability = np.exp(0.6 * eta + 1), 1 / (1 + np.exp(-eta))
    trials = rng.integers(1, 9, n)
    return {
        "x": x,
        "z": z,
        "v": v,
        "g": g,
        "site": np.array([f"s{level:02}" for level in site]),
        "plot": np.array([f"p{level:03}" for level in plot]),
        "t": np.arange(float(n)),
        "w": rng.uniform(0.5, 3, n),
        "y": eta + rng.normal(0, 0.4, n),
        "uneven": eta + rng.normal(0, 0.2 + 0.6 * x**2, n),
        "heavy": eta + 0.3 * rng.standard_t(4, n),
        "count": rng.poisson(mu),
        "spread": rng.negative_binomial(3, 3 / (3 + mu)),
        "hit": (rng.uniform(size=n) < probability).astype(int),
        "trials": trials,
        "wins": rng.binomial(trials, probability),
        "amount": rng.gamma(5, mu / 5),
        "claim": rng.gamma(2 * rng.poisson(mu / 2), 1),
        "share": rng.beta(12 * probability, 12 * (1 - probability)),
    }
