import numpy as np
import pytest
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def without_windows():
    pyplot.switch_backend("agg")


@pytest.fixture(scope="package")
def data():
    """z rises with x, so two corners of their plane are empty."""
    rng, n = np.random.default_rng(0), 400
    x, w = rng.uniform(size=(2, n))
    z, g = x + rng.uniform(-0.2, 0.2, n), rng.choice(["a", r"$\oops$", "_other"], n)
    eta = np.sin(6 * x) + 0.5 * (g == "a") + z * w
    covariates = {"x": x, "z": z, "w": w, "g": g, "site": rng.integers(30, size=n).astype(str)}
    day = np.datetime64("2021-01-01") + rng.integers(1000, size=n)
    return covariates | {"day": day, "y": eta + rng.normal(0, 0.3, n), "count": rng.poisson(np.exp(eta))}
