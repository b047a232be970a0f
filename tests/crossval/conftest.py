import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def sample():
    """Makes a frame with two covariates, a factor, sites, weights and responses for several families."""

    def make(n=240, seed=0):
        rng = np.random.default_rng(seed)
        x, z, g, site = rng.uniform(size=n), rng.normal(size=n), rng.choice(list("abc"), n), rng.integers(40, size=n)
        eta = np.sin(6 * x) + 0.3 * z + 0.5 * (g == "b") + rng.normal(0, 0.3, 40)[site]
        covariates = {"x": x, "z": z, "g": g, "site": site, "w": rng.uniform(0.5, 3, n), "t": rng.permutation(n)}
        return pd.DataFrame(covariates).assign(
            y=eta + rng.normal(0, 0.4, n),
            count=rng.poisson(np.exp(eta)),
            spread=rng.negative_binomial(3, 3 / (3 + np.exp(1 + eta))),
            amount=rng.gamma(5, np.exp(eta) / 5),
            answer=np.where(rng.uniform(size=n) < 1 / (1 + np.exp(-eta)), "yes", "no"),
        )

    return make


@pytest.fixture
def data(sample):
    return sample()
