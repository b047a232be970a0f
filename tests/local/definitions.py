"""Local regression straight from its definition, in 120-digit arithmetic, so that no window is too hard for it."""

from decimal import Decimal, localcontext
from itertools import product
from math import factorial

import numpy as np

KERNELS = {
    "uniform": lambda u: 1.0 * (u <= 1),
    "triangular": lambda u: np.clip(1 - u, 0, None),
    "epanechnikov": lambda u: np.clip(1 - u**2, 0, None),
    "biweight": lambda u: np.clip(1 - u**2, 0, None) ** 2,
    "triweight": lambda u: np.clip(1 - u**2, 0, None) ** 3,
    "tricube": lambda u: np.clip(1 - u**3, 0, None) ** 3,
    "gaussian": lambda u: np.exp(-(u**2) / 2) * (u <= 8),
}

_exact = np.vectorize(Decimal, otypes=[object])


def kernel_weights(kernel, u):
    """A row that only rounding keeps off the edge is on it."""
    return KERNELS[kernel](np.where(np.abs(u - 1) < 1e-9, 1, u))


def smoother_row(x, weights, target, h, degree, kernel, derivative=0):
    """The vector l with estimate l @ y, for one covariate. None if the window has too few distinct x."""
    u = np.abs(x - target) / h if h else np.where(x == target, 0, 9.0)
    weight = weights * kernel_weights(kernel, u)
    inside = weight > 0
    if len(np.unique(x[inside])) <= degree:
        return None
    with localcontext(prec=120):
        columns = [_exact(np.ones(inside.sum())), _exact(x[inside]) - Decimal(target)]
        while len(columns) <= degree:
            columns.append(columns[-1] * columns[1])
        design = np.array(columns[: degree + 1])
        weighted = design * _exact(weight[inside])
        system = np.column_stack([weighted @ design.T, _exact(np.eye(degree + 1)[derivative])])
        for k in range(degree + 1):
            pivot_row = system[k] / system[k, k]
            system = system - np.outer(system[:, k], pivot_row)
            system[k] = pivot_row
        row = np.zeros(len(x))
        row[inside] = system[:, -1] @ weighted
    return row * factorial(derivative)


def span_bandwidth(x, target, span):
    distances = np.linalg.norm((x - target).reshape(len(x), -1), axis=1)
    return np.sort(distances)[int(span * len(x) + 1e-5) - 1]


def deleted_residual(x, y, weights, i, h, degree, kernel):
    others = np.arange(len(x)) != i
    row = smoother_row(x[others], weights[others], x[i], h, degree, kernel)
    return np.nan if row is None else row @ (y[i] - y[others])


def coefficients_in_space(x, y, weights, target, h, degree, kernel):
    """The local polynomial's coefficients by exponent, in ordinary arithmetic. None without full rank."""
    exponents = [e for e in product(range(degree + 1), repeat=x.shape[1]) if sum(e) <= degree]
    root = np.sqrt(weights * KERNELS[kernel](np.linalg.norm(x - target, axis=1) / h))
    design = np.column_stack([np.prod((x - target) ** e, axis=1) for e in exponents])
    if not root.any() or np.linalg.matrix_rank(design[root > 0]) < len(exponents):
        return None
    return dict(zip(exponents, np.linalg.lstsq(design * root[:, None], y * root)[0], strict=True))


def trimmed_deviations(x):
    cut = -(-len(x) // 10)
    return np.sort(x, axis=0)[cut:-cut].std(axis=0, ddof=1)


def wave(n, seed=0, noise=0.2):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=n)
    return x, np.sin(2 * np.pi * x) + rng.normal(scale=noise, size=n)
